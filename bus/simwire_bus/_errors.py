class SimwireError(Exception):
    """The root of every error that simwire raises. The message names the cause and, where there is one, the fix."""
