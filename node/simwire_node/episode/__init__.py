"""The one state machine, with what it observes and records."""
