"""What `--policy` names: how it is started, and what its identity is."""
