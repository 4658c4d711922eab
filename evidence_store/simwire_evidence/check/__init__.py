"""Checking stored evidence against itself."""
