"""The one life cycle of a run, and the ways to play it."""
