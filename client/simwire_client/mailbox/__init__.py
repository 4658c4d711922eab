"""A policy that asks through files."""
