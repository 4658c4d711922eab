"""What the other packages agree on: the wire, and what is stored. The formats are public; the modules are not."""
