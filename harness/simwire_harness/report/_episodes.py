"""One episode as a page shows it: its row of the summary, and what its evidence adds."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from blake3 import blake3

from simwire_bus.stored.events import EpisodeStart
from simwire_bus.stored.layout import RunDirectory
from simwire_bus.stored.run import ActionSpace
from simwire_bus.stored.versioned import Unreadable
from simwire_evidence.manifest import Manifest, inside, read_manifest
from simwire_evidence.trace import Trace, read_trace
from simwire_evidence.video import count_frames
from simwire_harness.console import counted, milliseconds
from simwire_harness.report._site import Site
from simwire_harness.report.drawn import drawn_video
from simwire_harness.results.players import policy_name
from simwire_harness.results.rows import NOT_ATTEMPTED, Row

_DECIMALS = 3
"""As many as plots.js shows, so that a value is rounded once."""
_ENDINGS = {
    "success": "the success check passed",
    "terminated": "the simulator terminated the episode",
    "truncated": "the simulator truncated the episode",
    "horizon": "the horizon was reached",
    "call_cap": "the policy calls were used up",
    "stop": "the policy stopped",
    "wall_clock": "the wall clock ran out",
}
Facts = list[tuple[str, str]]


@dataclass(frozen=True)
class Chip:
    """What a page holds of an episode before it loads `source`, which must then state the same `key`."""

    name: str
    title: str
    verdict: str
    points: float | None
    grade: str
    """The verdict, with the points if there are any."""
    ending: str
    practice: bool
    source: str
    key: str


@dataclass(frozen=True)
class _Video:
    """One that `follows` has a picture for each recorded frame. Any other is played on its own."""

    name: str
    url: str
    integrity: str
    frames: int | None
    follows: bool


@dataclass
class _Details:
    facts: Facts
    problem: str | None
    actions: ActionSpace | None = None
    instruction: str = ""
    note: str = ""
    provenance: Facts = field(default_factory=list)
    videos: list[_Video] = field(default_factory=list)
    trace: Trace = field(default_factory=Trace)


def add_episode(site: Site, row: Row, summary_in: Path, *, practice: bool = False) -> Chip:
    details = _Details(_facts(row), row.evidence_problem)
    if row.evidence is not None:
        try:
            _add_evidence(details, site, row, summary_in / row.evidence)
            if row.video is not None and Path(row.video).parent != Path(row.evidence):
                details.videos.insert(0, _demo(site, RunDirectory(summary_in), summary_in / row.video))
        except (Unreadable, OSError, ValueError) as error:
            details.problem = row.evidence_problem or str(error)
    place = f"{row.group}, {row.phase} {row.phase_index}" if row.group else f"{row.task}, episode {row.episode}"
    points = None if row.success is None else row.points
    grade = row.verdict if points is None else f"{row.verdict}, {points:.4g} points"
    return Chip(row.name, place, row.verdict, points, grade, _ending(row), practice, *site.add_episode(details))


def _ending(row: Row) -> str:
    reason = row.end_reason.replace("_", " ")
    if row.success is None:
        return f"{reason}: {row.error.message}" if row.error else reason
    after = f"after {counted(row.controls, 'control')}"
    if row.reason and row.end_reason in ("success", "terminated"):
        return f"{row.reason}, {after}"
    return f"{_ENDINGS.get(row.end_reason, reason)} {after}" + f": {row.reason}" * bool(row.reason)


def _add_evidence(details: _Details, site: Site, row: Row, folder: Path) -> None:
    directory = RunDirectory(folder.parent.parent)
    manifest = read_manifest(directory, folder)
    if not _is_of(row, manifest):
        raise Unreadable(f"{row.evidence} holds another episode")
    cameras: list[str] = []
    if start := manifest.start:
        details.instruction, details.actions = (
            start.task_spec["instruction"],
            site.run_in(directory).actions_of(row.task),
        )
        cameras = [f"{name}.mp4" for name in start.task_spec["observation"]["cameras"]]
        details.facts += [("horizon", counted(limit, "control")) for limit in [start.claim.budgets.max_steps] if limit]
        details.provenance = [("episode ID", start.claim.episode_id), ("claimed", start.claim.claimed)]
        details.provenance += [*_flattened(start.provenance), *_flattened({"BLAKE3": manifest.files})]
    trace = details.trace = read_trace(directory, folder)
    trace.actions = [[round(value, _DECIMALS) for value in action] for action in trace.actions]
    trace.rewards = [round(reward, _DECIMALS) for reward in trace.rewards]
    if start and start.evidence == "actions":
        _add_drawn_videos(details, site, directory, start)
    for name in dict.fromkeys([*cameras, *manifest.videos]):
        if name in manifest.videos:
            details.videos.append(_recorded_video(site, directory, folder / name, manifest))


def _add_drawn_videos(details: _Details, site: Site, directory: RunDirectory, start: EpisodeStart) -> None:
    """Such a video has a picture for every control if the track does, also where the policy was sent none."""
    trace = details.trace
    for camera in start.task_spec["observation"]["cameras"]:
        holders = (
            RunDirectory(root) for root in (site.root, directory.root) if drawn_video(root, start, camera).exists()
        )
        if holder := next(holders, None):
            path = inside(holder, drawn_video(holder.root, start, camera))
            if (frames := count_frames(path)) == len(trace.actions) + 1:
                trace.frames = list(range(frames))
            link = site.add_video(path, path.read_bytes(), holder)
            details.videos.append(_Video(f"{camera}, drawn afterwards", *link, frames, frames == len(trace.frames)))
    if trace.frames and not details.videos:
        details.note = "This run kept no video. `simwire report DIR --videos all` draws it from the actions."


def _recorded_video(site: Site, directory: RunDirectory, path: Path, manifest: Manifest) -> _Video:
    data, frames = inside(directory, path).read_bytes(), manifest.videos[path.name]
    if blake3(data).hexdigest() != manifest.files.get(path.name):
        raise Unreadable(f"{path.name} is not the video that was recorded")
    return _Video(path.stem, *site.add_video(path, data, directory), frames, frames == manifest.counters.frames)


def _demo(site: Site, directory: RunDirectory, path: Path) -> _Video:
    data = inside(directory, path).read_bytes()
    return _Video("demo", *site.add_video(path, data, directory), frames=None, follows=False)


def _is_of(row: Row, manifest: Manifest) -> bool:
    """A retained row names a folder of an earlier run, which may since have been used again."""
    result = manifest.result
    if "another episode" in (row.evidence_problem or ""):
        return False
    if result is None or not row.wall_s:
        return True
    return (result.final_state_sha256, result.wall_s) == (row.final_state_sha256, row.wall_s)


def _facts(row: Row) -> Facts:
    if row.end_reason == NOT_ATTEMPTED:
        return []
    latency = row.latency
    facts = {
        "end reason": row.end_reason,
        "task's reason": row.reason,
        "points": None if row.points is None else f"{row.points:.4g}",
        "policy": policy_name(row.policy),
        "provider": row.provider,
        "usage": row.usage and json.dumps(row.usage, ensure_ascii=False),
        "policy calls": f"{row.policy_calls:,}",
        "controls": f"{row.controls:,}, and {row.setup_controls} of setup",
        "clipped actions": row.clipped_actions,
        "restarts": row.restarts,
        "inference": latency and f"median {milliseconds(latency.median_s)}, longest {milliseconds(latency.max_s)}",
        "wall clock": row.wall_s and f"{row.wall_s:,.2f} s",
        "attempt": row.attempts > 1 and row.attempts,
        "retained": row.retained and "played by an earlier command",
        "clean-up error": row.cleanup_error,
        "goal": row.goal and ", ".join(f"{value:.4f}" for value in row.goal),
        "initial state": row.initial_state_sha256,
        "final state": row.final_state_sha256,
        "evidence": row.evidence,
    }
    return [*((name, str(value)) for name, value in facts.items() if value), *_flattened(row.notes)]


def _flattened(fields: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for name, value in fields.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{name} ")
        elif value is not None:
            yield f"{prefix}{name}", str(value)
