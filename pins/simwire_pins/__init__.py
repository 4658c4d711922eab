"""The Meta-World package pin and the task catalog. Private."""
