"""Whether a run will fit on its disk."""

import shutil

from simwire_bus._layout import RunDirectory
from simwire_node._plan import Plan

_BYTES_A_PIXEL = {"png": 0.85, "depth": 2.0, "video": 0.05}
_EVENT_BYTES_A_CONTROL = 1500
_UNLIMITED_CONTROLS = 2000


def space_warning(plan: Plan, directory: RunDirectory, episodes: int) -> str | None:
    """Says so if this many episodes, none of them ending early, may not fit on the disk."""
    keeps_images = plan.settings.evidence == "frames"
    frame_bytes = _EVENT_BYTES_A_CONTROL + sum(
        camera.width * camera.height * _BYTES_A_PIXEL[kind]
        for camera in plan.cameras * (plan.track.frames != "on_request")
        for kind, kept in (("video", True), ("png", keeps_images), ("depth", keeps_images and camera.depth))
        if kept
    )
    needed = episodes * ((plan.budgets.max_steps or _UNLIMITED_CONTROLS) + 1) * frame_bytes
    free = shutil.disk_usage(directory.root).free
    if needed <= free:
        return None
    advice = ", or pass --evidence video, which keeps no PNGs" if keeps_images else ""
    return (
        f"if no episode ends early, this run needs about {needed / 1e9:.1f} GB, and {directory.root} has "
        f"{free / 1e9:.1f} GB free. Make room{advice}."
    )
