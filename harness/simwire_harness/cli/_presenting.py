"""Where for_python.py finds the command."""

from simwire_harness.cli.compare import compare_command

__all__ = ["compare_command"]
