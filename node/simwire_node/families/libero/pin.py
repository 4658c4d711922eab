"""The check that the installed LIBERO, and its assets, are the ones that scores are defined on."""

from simwire_bus.errors import SimwireError, install_command
from simwire_bus.stored.contracts import PinReceipt
from simwire_node.families.libero.assets import ASSETS
from simwire_pins.libero import files


def check_pin() -> PinReceipt:
    versions = files.BARE_VERSIONS | files.VERSIONS
    for name, version in versions.items():
        if (found := files.installed_version(name)) != version:
            advice = install_command("--no-deps", f"{name}=={version}")
            raise SimwireError(f"{name} is {found}, and scores are defined on {version}. Run: {advice}")
    try:
        count = sum(_check_package(package, name) for package, name in files.PACKAGES.items()) + _check_assets()
    except ValueError as error:
        raise SimwireError(str(error)) from None
    compiler = {"numba": files.installed_version("numba")}
    return {"versions": versions | compiler, "inventory_sha256": files.INVENTORY_SHA256, "files": count}


def _check_package(package: str, distribution: str) -> int:
    folder, pinned = files.package_folder(package), files.pinned(package)
    if wrong := files.differences(folder, pinned):
        advice = install_command(
            "--force-reinstall", "--no-deps", f"{distribution}=={files.BARE_VERSIONS[distribution]}"
        )
        raise SimwireError(
            f"the {package} package in {folder} differs from its pin: {wrong}. If that is a copy of your own, take it "
            f"off PYTHONPATH. Otherwise run: {advice}"
        )
    return len(pinned)


def _check_assets() -> int:
    pinned = files.pinned("assets")
    if wrong := files.differences(ASSETS.folder, pinned):
        raise SimwireError(
            f"LIBERO's assets in {ASSETS.folder} differ from their pin: {wrong}. Delete that folder, and run "
            "`simwire setup --track libero`."
        )
    return len(pinned)
