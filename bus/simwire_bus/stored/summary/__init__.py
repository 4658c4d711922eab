"""summary.json: its schema, the figures that follow from its rows, and reading and writing it."""
