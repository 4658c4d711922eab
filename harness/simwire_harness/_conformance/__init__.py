"""Checking a node, or a client, against docs/protocol.md."""
