"""What scores on LIBERO are defined on: its tasks, and the content of every file that they use."""
