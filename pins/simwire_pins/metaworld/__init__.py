"""Meta-World's pin, catalog and banks."""
