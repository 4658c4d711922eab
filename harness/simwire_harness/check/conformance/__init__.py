"""Checking a node, or a client, against docs/reference/protocol.md."""
