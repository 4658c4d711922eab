"""What is kept on disk: records, events, the journal and a run's layout."""
