"""Static pages and tables, made from a summary and the evidence that it names."""
