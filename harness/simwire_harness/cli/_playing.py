"""Where for_python.py finds the command."""

from simwire_harness.cli.eval import eval_command

__all__ = ["eval_command"]
