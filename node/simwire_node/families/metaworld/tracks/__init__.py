"""Meta-World's tracks."""
