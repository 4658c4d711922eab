"""`simwire replay`."""
