"""A user's own Gymnasium env as a simulator. It runs in the user's Python, with the Gymnasium that is there."""
