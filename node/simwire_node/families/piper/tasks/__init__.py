"""One module for each task, named as the task is. Its `TASK` is a subclass of `PiperTask`."""
