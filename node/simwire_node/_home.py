"""SIMWIRE_HOME: what outlives a run, whatever the working directory."""

import os
from pathlib import Path

import platformdirs

from simwire_bus._files import user_path


def simwire_home() -> Path:
    return user_path(os.environ.get("SIMWIRE_HOME", "").strip() or platformdirs.user_data_dir("simwire")).resolve()
