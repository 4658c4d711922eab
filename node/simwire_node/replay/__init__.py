"""Recorded episodes, played again through the state machine."""
