"""The commands that check something: a run, a trajectory, a client or this machine."""
