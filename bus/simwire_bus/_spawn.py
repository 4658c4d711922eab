"""The command line of a child Python process."""

import sys

# Unlike `python -m`, this keeps the working directory off the path, where a user's files could shadow any module.
_BOOTSTRAP = (
    "import sys; sys.path[:] = filter(None, sys.path); "
    "import pkgutil; sys.exit(pkgutil.resolve_name(sys.argv.pop(1))())"
)


def python_command(function: str, *arguments: str, python: str = sys.executable) -> list[str]:
    """Call `module:function`, which finds `arguments` in sys.argv and returns the exit status."""
    return [python, "-c", _BOOTSTRAP, function, *arguments]
