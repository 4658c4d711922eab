"""Running uv with only those of the user's settings that say how to reach packages, and explaining its failures."""

import errno
import os
import re
import subprocess
import tempfile
import textwrap
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import platformdirs

from simwire_bus.caller import CallerPython
from simwire_bus.errors import SimwireError

_ABOUT_THE_NETWORK = re.compile(
    "index|find.links|mirror|proxy|cert|tls|insecure.host|keyring|credentials|token|endpoint|timeout|retries|concurrent"
    "|offline|python.downloads",
    re.IGNORECASE,
)
"""Matches variables and keys of uv.toml alike. Any other setting could change what is installed, or where."""
_STORAGE_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EROFS, errno.EACCES)


def run_uv(root: Path, *arguments: str | Path, failure: str, **variables: str) -> str:
    """Run uv in `root`, which holds its cache. A fault of the storage raises OSError, and any other `failure`."""
    environment = {"UV_CACHE_DIR": os.environ.get("UV_CACHE_DIR") or str(root / "uv-cache"), **variables}
    for name, value in os.environ.items():
        if not name.startswith(("UV_", "PYTHON")) or _ABOUT_THE_NETWORK.search(name):
            environment[name] = value
    with tempfile.NamedTemporaryFile("w", suffix=".toml") as config:
        print(_network_config(), file=config, flush=True)
        command = [CallerPython.find().uv, "--color", "never", "--config-file", config.name, *map(str, arguments)]
        done = subprocess.run(
            command, cwd=root, env=environment, stdin=subprocess.DEVNULL, capture_output=True, errors="replace"
        )
    if not done.returncode:
        return done.stdout
    said = textwrap.indent("\n".join(done.stderr.strip().splitlines()[-12:]), "    ")
    for number in _STORAGE_ERRORS:
        if f"(os error {number})" in said and "error sending request" not in said:
            raise OSError(number, f"{os.strerror(number)}. uv said:\n{said}")
    raise SimwireError(f"{failure}\nuv said:\n{said}")


def _network_config() -> str:
    """The user's and the system's uv.toml as one, in which the user's settings come first."""
    import tomlkit

    folders = (platformdirs.user_config_path("uv"), platformdirs.site_config_path("uv"), Path("/etc/uv"))
    files = [] if os.environ.get("UV_NO_CONFIG") else [folder / "uv.toml" for folder in folders]
    if named := os.environ.get("UV_CONFIG_FILE"):
        files = [Path(named)]
    config: dict[str, Any] = {}
    for file in filter(os.path.isfile, files):
        try:
            _merge(config, tomlkit.loads(file.read_text()).unwrap())
        except (OSError, ValueError) as error:
            raise SimwireError(f"cannot read uv's settings in {file} ({error})") from None
    return tomlkit.dumps(config)


def _merge(config: dict[str, Any], later: Mapping[str, Any]) -> None:
    for key, value in later.items():
        if key == "pip":
            _merge(config.setdefault(key, {}), value)
        elif _ABOUT_THE_NETWORK.search(key):
            config[key] = config.get(key, []) + value if isinstance(value, list) else config.get(key, value)
