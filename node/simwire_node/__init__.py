"""The simulator node: tracks, the episode state machine, renderers and the server. Private."""
