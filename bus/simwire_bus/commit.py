"""The git commit that this simwire is. A build runs this file too, so it imports nothing of simwire."""

import subprocess
from contextlib import suppress
from functools import cache
from pathlib import Path

COMMIT_FILE = "commit.txt"
"""In this package, of a wheel or of any other copy that has left its checkout."""


@cache
def own_commit() -> str | None:
    """Its first 12 digits, followed by `-dirty` if a tracked file differs from it. None if it is unknown."""
    package = Path(__file__).resolve().parent
    with suppress(OSError):
        return (package / COMMIT_FILE).read_text().strip()
    if package.parent.name != "bus" or not (package.parents[1] / ".git").exists():
        return None
    command = ["git", "--no-optional-locks", "describe", "--always", "--dirty", "--abbrev=12", "--exclude=*"]
    with suppress(OSError, subprocess.SubprocessError):
        return subprocess.run(command, cwd=package, capture_output=True, text=True, check=True).stdout.strip()
    return None
