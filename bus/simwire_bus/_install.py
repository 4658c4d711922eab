"""The command that installs a package into this very environment, for messages that advise one."""

import shlex
import shutil
import sys
from importlib.util import find_spec
from pathlib import Path


def install_command(*arguments: str) -> str:
    """A bare `pip` may belong to another Python, and the environment that `quickstart` makes with uv has none."""
    if find_spec("pip"):
        return shlex.join([sys.executable, "-m", "pip", "install", *arguments])
    uv = shutil.which(Path(sys.prefix).parent / ".tools/bin/uv") or "uv"
    return shlex.join([str(uv), "pip", "install", "--python", sys.executable, *arguments])
