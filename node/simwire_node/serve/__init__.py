"""The node's process: its sockets, its keys and the dispatch of requests."""
