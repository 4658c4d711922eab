"""The recorder, the evidence store and its check. Private."""
