"""The saved episodes of the adapt track."""
