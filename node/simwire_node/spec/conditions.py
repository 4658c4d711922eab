"""Checking the conditions that were asked for against a track, and giving it the cameras that were chosen."""

from collections.abc import Sequence
from dataclasses import replace

from simwire_bus.errors import UsageError
from simwire_bus.stored.conditions import LOOKS, CameraChoice, Conditions
from simwire_bus.stored.run import Settings
from simwire_node.spec.camera import Camera
from simwire_node.spec.family import Family
from simwire_node.spec.track import Track
from simwire_node.spec.wording import read_paraphrases


def apply_conditions(
    settings: Settings, family: Family, track: Track, tasks: Sequence[str]
) -> tuple[Conditions, Track]:
    """The conditions with nothing left to a default, and the track as they have it."""
    conditions = settings.imposed
    cameras = _chosen_cameras(conditions.cameras, family, track)
    shown = _with_cameras(track, cameras) if cameras else track
    if all(shown.observation_of(task) == track.observation_of(task) for task in track.schedule.tasks):
        cameras, shown = [], track
    conditions = replace(conditions, cameras=tuple(CameraChoice(c.name, (c.width, c.height), c.depth) for c in cameras))
    _check(conditions, settings, family, shown, tasks)
    return conditions, shown


def _chosen_cameras(choices: Sequence[CameraChoice], family: Family, track: Track) -> list[Camera]:
    """One that the track has is as the track has it, in all that was not chosen. Any other is upright."""
    offered = {camera.name.lower(): replace(camera, turn=turn) for camera, turn in family.views.items()}
    offered |= {camera.name.lower(): camera for camera in _own_cameras(track)}
    aliases = {
        a.lower(): name.lower()
        for t in track.schedule.tasks
        for a, name in track.observation_of(t).camera_aliases.items()
    }
    chosen: dict[str, Camera] = {}
    for choice in choices:
        if (camera := offered.get(aliases.get(choice.name.lower(), choice.name.lower()))) is None:
            names = ", ".join(each.name for each in offered.values()) or "none"
            raise UsageError(f"the {track.name} track has no camera {choice.name[:80]!r}; it offers {names}")
        if camera.name in chosen:
            raise UsageError(f"--cameras has {camera.name} twice: name it once")
        width, height = choice.size or (camera.width, camera.height)
        depth = camera.depth if choice.depth is None else choice.depth
        if (width, height) != (camera.width, camera.height) and not family.graphics.any_size:
            size = f"{camera.width}x{camera.height}"
            raise UsageError(f"the {family.name} family draws {camera.name} only at {size}: leave out the size")
        if depth and not family.graphics.has_depth:
            raise UsageError(f"the {family.name} family draws no depth: leave it out of --cameras")
        chosen[camera.name] = replace(camera, width=width, height=height, depth=depth)
    return list(chosen.values())


def _with_cameras(track: Track, cameras: Sequence[Camera]) -> Track:
    """A camera that the track shows on only some tasks, such as a second wrist's, is not in the others' scenes."""
    own, observations = {camera.name for camera in _own_cameras(track)}, {}
    for task in track.schedule.tasks:
        lacking = own - {camera.name for camera in track.observation_of(task).cameras}
        observations[task] = replace(
            track.observation_of(task), cameras=tuple(c for c in cameras if c.name not in lacking)
        )
    return replace(track, observations=observations)


def _own_cameras(track: Track) -> list[Camera]:
    return [camera for task in track.schedule.tasks for camera in track.observation_of(task).cameras]


def _check(conditions: Conditions, settings: Settings, family: Family, track: Track, tasks: Sequence[str]) -> None:
    levels = conditions.levels
    seen = [f"--perturb {kind}" for kind in levels if kind in LOOKS] + ["--cameras"] * bool(conditions.cameras)
    if seen and settings.state_only_smoke:
        raise UsageError(f"--state-only-smoke draws no images: leave out {', '.join(seen)}")
    if seen and (blind := [task for task in tasks if not track.observation_of(task).cameras]):
        if conditions.cameras:
            raise UsageError(f"{blind[0]} has none of those --cameras: add one that it has, or leave out the task")
        raise UsageError(f"{blind[0]} has no camera on the {track.name} track: leave out {', '.join(seen)}")
    if lacking := [kind for kind in levels if kind in LOOKS and kind not in family.graphics.perturbations]:
        possible = " and ".join(family.graphics.perturbations)
        raise UsageError(
            f"the {family.name} family draws its own pictures, which only {possible} "
            f"can change: leave out --perturb {','.join(lacking)}"
        )
    if "texture" in levels and not family.graphics.surface_names:
        raise UsageError(f"the {family.name} family names no surfaces to change: leave out --perturb texture")
    if level := levels.get("wording"):
        known = read_paraphrases(family.paraphrases)
        if lacking := [task for task in tasks if (task, level) not in known]:
            raise UsageError(f"{lacking[0]} has no paraphrase at level {level}: leave it out, or --perturb wording")
