"""The saved episodes of the piper track."""
