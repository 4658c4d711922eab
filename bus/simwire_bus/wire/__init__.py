"""What crosses a socket: messages, their codec and their limits."""
