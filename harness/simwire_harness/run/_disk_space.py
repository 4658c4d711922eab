"""Whether a run will fit on its disk."""

import shutil
from statistics import fmean

from rich.filesize import decimal

from simwire_bus.stored.layout import RunDirectory
from simwire_node.spec.plan import Plan

_BYTES_A_PIXEL = {"png": 0.85, "depth": 2.0, "video": 0.05}
_BYTES_A_NOISY_PIXEL = _BYTES_A_PIXEL | {"png": 2.5, "video": 0.4}
_EVENT_BYTES_A_CONTROL = 1500
_UNLIMITED_CONTROLS = 2000


def space_warning(plan: Plan, directory: RunDirectory, episodes: int) -> str | None:
    """Says so if this many episodes, none of them ending early, may not fit on the disk."""
    needed = episodes * _episode_bytes(plan, plan.settings.evidence)
    free = shutil.disk_usage(directory.root).free
    if needed <= free:
        return None
    least = episodes * _episode_bytes(plan, "video")
    advice = f", or start it with --evidence video, which keeps no PNGs and needs about {decimal(round(least))}"
    return (
        f"if no episode ends early, this run needs about {decimal(round(needed))}, and {directory.root} has "
        f"{decimal(round(free))} free. Make room{advice * (least < needed)}."
    )


def _episode_bytes(plan: Plan, evidence: str) -> float:
    """The mean over the tasks, which all have the same number of episodes."""
    return fmean(
        ((plan.budgets_of(task).max_steps or _UNLIMITED_CONTROLS) + 1) * _frame_bytes(plan, task, evidence)
        for task in plan.tasks
    )


def _frame_bytes(plan: Plan, task: str, evidence: str) -> float:
    keeps_images = evidence == "frames"
    sizes = _BYTES_A_NOISY_PIXEL if "noise" in plan.conditions.levels else _BYTES_A_PIXEL
    first = plan.cameras_of(task)[0] if plan.has_composite_video(task) else None
    composite = 1.5 * first.width * first.height * sizes["video"] if first else 0
    return (
        _EVENT_BYTES_A_CONTROL
        + composite
        + sum(
            camera.width * camera.height * sizes[kind]
            for camera in plan.cameras_of(task) * (plan.track.observation_of(task).frames != "on_request")
            for kind, kept in (
                ("video", evidence != "actions"),
                ("png", keeps_images),
                ("depth", keeps_images and camera.depth),
            )
            if kept
        )
    )
