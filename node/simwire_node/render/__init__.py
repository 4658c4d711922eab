"""From a simulator to pixels."""
