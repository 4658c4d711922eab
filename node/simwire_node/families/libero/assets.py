"""LIBERO's meshes and textures, copied from a folder of the user's or downloaded from the hub."""

import os
import shutil
from pathlib import Path

from simwire_bus.errors import SimwireError
from simwire_bus.stored.files import user_path
from simwire_node.spec.family import Assets
from simwire_pins.libero.files import INVENTORY_SHA256, differences, pinned

FOLDER_VARIABLE = "SIMWIRE_LIBERO_ASSETS"
DATA_SET = "lerobot/libero-assets"
_PLACES = (".", "assets", "libero/assets", "libero/libero/assets")
"""Where the assets may be in the folder that the user names, which may be any level of a LIBERO clone."""


def _fetch(folder: Path) -> None:
    if named := os.environ.get(FOLDER_VARIABLE, "").strip():
        _copy(user_path(named), folder)
        return
    from simwire_node.families.libero._download import download

    try:
        download(DATA_SET, pinned("assets"), folder, ASSETS.folder.with_name(f".{ASSETS.name}-download"))
    except SimwireError as error:
        raise SimwireError(
            f"{error} Or set {FOLDER_VARIABLE} to a clone of LIBERO's repository, which has the same files."
        ) from None


def _copy(named: Path, folder: Path) -> None:
    files = pinned("assets")
    source = next((named / place for place in _PLACES if (named / place / "scenes").is_dir()), None)
    if source is None:
        raise SimwireError(
            f"{FOLDER_VARIABLE} is {named}, which has no LIBERO assets: give a clone of LIBERO's repository or its "
            f"folder libero/libero/assets, or unset it to download them"
        )
    for path in files:
        if (source / path).is_file():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source / path, folder / path)
    if wrong := differences(folder, files):
        raise SimwireError(
            f"the assets in {source} differ from those that scores are defined on: {wrong}. Restore them, or unset "
            f"{FOLDER_VARIABLE} to download them."
        )


ASSETS = Assets(f"libero-{INVENTORY_SHA256[:12]}", _fetch)
