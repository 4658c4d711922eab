"""From the journal to evidence."""
