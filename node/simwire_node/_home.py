"""SIMWIRE_HOME: what outlives a run, whatever the working directory."""

import os
from pathlib import Path

import platformdirs


def simwire_home() -> Path:
    return (
        Path(os.environ.get("SIMWIRE_HOME", "").strip() or platformdirs.user_data_dir("simwire")).expanduser().resolve()
    )
