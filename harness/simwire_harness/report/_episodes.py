"""One episode as a page shows it: its row of the summary, and what its evidence adds."""

import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from simwire_bus.errors import shortened
from simwire_bus.stored.action_space import ActionSpace
from simwire_bus.stored.events import EpisodeStart
from simwire_bus.stored.policy_names import policy_name
from simwire_bus.stored.records import STAGES, Stage
from simwire_bus.stored.summary.schema import NOT_ATTEMPTED, Row, Summary
from simwire_bus.stored.versioned import Unreadable
from simwire_evidence.manifest import evidence_of
from simwire_evidence.trace import Trace, read_trace
from simwire_harness.console import counted, milliseconds
from simwire_harness.report import _videos
from simwire_harness.report._logs import Shown, shown_logs
from simwire_harness.report._site import Site
from simwire_harness.report.replay_videos import cameras_to_draw

_DECIMALS = 3
"""As many as plots.js shows, so that a value is rounded once."""
_BRIEF_LINES, _BRIEF_CHARACTERS = 6, 700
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
class EpisodeLink:
    """An episode's square in a page's table. Choosing it loads `source`, which must state the same `key`."""

    name: str
    short_name: str
    """As commands take it."""
    title: str
    verdict: str
    points: float | None
    grade: str
    """The verdict, with the points if there are any."""
    ending: str
    practice: bool
    stage: Stage | None
    source: str
    key: str

    @property
    def for_player(self) -> dict[str, object]:
        return {**vars(self), "ending": _brief(self.ending)}


class ErrorGroup(NamedTuple):
    """An error, whole, and by its title the name in the link of each episode that ended in it. Some have no link."""

    text: str
    episodes: dict[str, str | None]

    @property
    def brief(self) -> str:
        return _brief(self.text)


@dataclass(frozen=True)
class _Video:
    """A video as the player knows it.

    One that `follows` the plots has a picture for each recorded frame, or for each control `since` a restart. Any other
    is played on its own.
    """

    name: str
    url: str
    integrity: str
    frames: int
    follows: bool
    since: int | None = None


@dataclass
class _Details:
    """What the player loads of an episode."""

    facts: Facts
    problem: str | None
    actions: ActionSpace | None = None
    instruction: str = ""
    wording: str = ""
    """What a condition did to the instruction."""
    note: str = ""
    provenance: Facts = field(default_factory=list)
    videos: list[_Video] = field(default_factory=list)
    trace: Trace = field(default_factory=Trace)
    log: list[tuple[str, list[Shown]]] = field(default_factory=list)
    branch: int | None = None
    """Of a rerun, the control at which its policy took over."""


def errors_among(episodes: Iterable[tuple[Row, str, str | None]], summary: Summary) -> list[ErrorGroup]:
    """Group the errors by their text. Each episode comes with what its title begins with, and the name in its link."""
    found: dict[str, dict[str, str | None]] = {}
    for row, context, name in episodes:
        if row.verdict == "error":
            found.setdefault(_ending(row), {}).setdefault(context + _title(row, summary), name)
    return [ErrorGroup(*item) for item in found.items()]


def _brief(text: str) -> str:
    """A long message's beginning and end, in a few lines."""
    lines, kept = text.splitlines(), _BRIEF_LINES // 2
    if len(lines) > _BRIEF_LINES + 1:
        text = "\n".join([*lines[:kept], f"[... {len(lines) - 2 * kept:,} lines left out ...]", *lines[-kept:]])
    return shortened(text, _BRIEF_CHARACTERS)


def _title(row: Row, summary: Summary) -> str:
    if row.group:
        return f"{row.group}, {row.phase} {row.phase_index}"
    return f"{summary.short_name(row.task)}, episode {row.episode}"


def add_episode(site: Site, row: Row, summary_in: Path, summary: Summary) -> EpisodeLink:
    scoring, verdict = summary.scoring, summary.verdict_of(row)
    details = _Details(_facts(row), row.evidence_problem, branch=summary.protocol.branch)
    if row.evidence is not None:
        try:
            _add_evidence(details, site, row, summary_in)
        except (Unreadable, OSError, ValueError) as error:
            details.problem = row.evidence_problem or str(error)
    points = None if row.success is None else row.points
    grade = verdict if points is None else f"{verdict}, {points:.4g} points"
    if scoring.measure == "return" and row.success is not None:
        grade += f", return {row.earned(scoring):,.2f}"
    names = row.name, f"{summary.short_name(row.task)}-{row.episode}", _title(row, summary)
    ending = _ending(row) + (f". It {STAGES[row.stage]}." if row.stage else "")
    kind = not scoring.counts(row), row.stage
    return EpisodeLink(*names, verdict, points, grade, ending, *kind, *site.add_episode(details))


def _ending(row: Row) -> str:
    reason = row.end_reason.replace("_", " ")
    if row.success is None:
        return f"{reason}: {row.error.message}" if row.error else reason
    after = f"after {counted(row.controls, 'control')}"
    if row.reason and row.end_reason in ("success", "terminated"):
        return f"{row.reason}, {after}"
    return f"{_ENDINGS.get(row.end_reason, reason)} {after}" + (f": {row.reason}" if row.reason else "")


def _add_evidence(details: _Details, site: Site, row: Row, summary_in: Path) -> None:
    directory, folder, manifest = evidence_of(row, summary_in)
    if start := manifest.start:
        site.made_by.add(str(manifest.made_by))
        details.instruction, details.actions = (
            start.task_spec["instruction"],
            site.run_in(directory.root).actions_of(row.task),
        )
        details.wording = _wording(details.instruction, start.provenance.get("perturbations") or {})
        details.facts += [("horizon", counted(limit, "control")) for limit in [start.claim.budgets.max_steps] if limit]
        details.provenance = [("episode ID", start.claim.episode_id), ("claimed", start.claim.claimed)]
        details.provenance += [*_flattened(start.provenance), *_flattened({"BLAKE3": manifest.files})]
    trace = details.trace = read_trace(directory, folder)
    trace.actions = [[round(value, _DECIMALS) for value in action] for action in trace.actions]
    trace.rewards = [round(reward, _DECIMALS) for reward in trace.rewards]
    details.log, trace.logs = shown_logs(trace.logs), []
    trace.decisions = trace.decisions if details.log else []
    trace.distances = trace.distances if any(trace.distances) else []
    if any(trace.delayed):
        details.facts.append(("delayed controls", f"{sum(trace.delayed):,}"))
    else:
        trace.delayed = []

    def add(name: str, video: _videos.Video, follows: bool, since: int | None = None) -> None:
        link = site.add_video(video.path, video.data, video.holder)
        details.videos.append(_Video(name, *link, video.frames, follows, since if follows else None))

    for video in _videos.replayed(manifest, [site.root, directory.root]):
        if video.frames == len(trace.actions) + 1:  # also of the controls at which the policy was sent none
            trace.frames = list(range(video.frames))
        add(f"{video.name}, drawn afterwards", video, video.frames == len(trace.frames))
    for video in _videos.recorded(directory, folder, manifest):
        add(video.name, video, video.frames == manifest.counters.frames)
    for video in _videos.demo(row, summary_in):
        add(video.name, video, video.frames == len(trace.actions) - trace.last_start + 1, trace.last_start)
        details.videos.insert(0, details.videos.pop())
    if start and not details.videos:
        details.note = _why_no_video(start, len(trace.frames))


def _why_no_video(start: EpisodeStart, frames: int) -> str:
    shown, draw = start.task_spec["observation"], "`simwire report DIR --videos all` draws it from the actions."
    if start.settings and start.settings.state_only_smoke:
        return "There is no video, since --state-only-smoke draws no images."
    if not shown["cameras"]:
        advice = draw if cameras_to_draw(start) else "`simwire replay DIR --camera NAME` films it."
        return f"There is no video, since the policy was shown no camera. {advice}"
    if frames:
        return f"This run kept no video. {draw}"
    if shown["images"] == "on_request":
        return "There is no video, since the policy asked for no image."
    return "There is no video, since the episode ended before its first frame."


def _wording(instruction: str, perturbations: Mapping[str, Any]) -> str:
    if isinstance(wording := perturbations.get("wording"), dict):
        return f"A model-written paraphrase of: {wording.get('original')}"
    return "" if instruction else "The policy was given no instruction."


def _facts(row: Row) -> Facts:
    if row.end_reason == NOT_ATTEMPTED:
        return []
    latency = row.latency
    facts = {
        "end reason": row.end_reason,
        "task's reason": row.reason,
        "points": None if row.points is None else f"{row.points:.4g}",
        "return": None if row.total_reward is None else f"{row.total_reward:,.1f}",
        "top reward": None if row.max_reward is None else f"{row.max_reward:.2f}",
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
