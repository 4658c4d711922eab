"""From evidence to a training dataset."""
