"""One module for each task, named as the task is. Its `WITNESS` is a subclass of `Witness`."""
