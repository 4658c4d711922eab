"""`simwire replay`: check that a run's files agree, play its episodes again, and say what was confirmed."""

import os
import platform
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from simwire_bus.errors import UsageError
from simwire_bus.stored.layout import RunDirectory
from simwire_bus.stored.summary.schema import Row
from simwire_evidence.manifest import Manifest, read_manifest, read_run
from simwire_evidence.record.restore_pngs import copy_run, mark_restored
from simwire_harness.check.replay._pixels import DEPTH_TOLERANCE_M, PixelTally, add_up
from simwire_harness.check.replay.episode import EpisodeReplay, Replayed, ReplayRequest
from simwire_harness.check.verify import verify_run
from simwire_harness.console import counted, say, some_of, with_progress
from simwire_harness.process.family_python import start_replay_process
from simwire_harness.process.jobs import in_pool
from simwire_harness.process.own_env import find_envs_to_replay
from simwire_harness.report.replay_videos import cameras_to_draw, replay_video_path
from simwire_harness.report.terminal import score_lines
from simwire_node.replay.replayer import filmed
from simwire_node.spec.plan import Plan
from simwire_node.spec.resolve import plan_of
from simwire_node.spec.tasks import Catalog


@dataclass(frozen=True)
class Selection:
    """Which of a run's episodes to replay."""

    tasks: str | None = None
    episode: int | None = None

    def apply(self, manifests: dict[str, Manifest], catalog: Catalog) -> dict[str, Manifest]:
        tasks = catalog.tasks if self.tasks is None else catalog.select(self.tasks, catalog.tasks)
        slots = {name: manifest.start.claim.slot for name, manifest in manifests.items() if manifest.start}
        return {
            name: manifests[name]
            for name, slot in slots.items()
            if slot.task in tasks and self.episode in (None, slot.episode)
        }


def replay(request: ReplayRequest, selection: Selection, workers: int, beside: Path) -> int:
    """Returns the exit status: 0 if all that was asked for is confirmed. A film's folder is named after `beside`."""
    directory = RunDirectory(Path(request.root))
    plan = plan_of(run := read_run(directory))
    find_envs_to_replay(run)
    if request.camera is not None:
        name = filmed(plan, request.camera).cameras[0].name
        request = replace(request, camera=name, output=request.output or f"{beside}-{name}")
    if request.output:
        _check_output(directory, Path(request.output))
    findings = verify_run(directory, decode=request.mode in ("pixels", "restore"))
    sound = {v.folder.name: v.manifest for v in findings.episodes if v.manifest and not v.problems}
    # An attempt that broke down before its first frame and control left nothing to confirm.
    sound = {name: m for name, m in sound.items() if m.has_outcome or m.counters.controls or m.counters.frames}
    chosen = selection.apply(sound, plan.family.catalog)
    if request.camera is not None:
        chosen = _seen_by(request.camera, chosen, plan)
    findings.show()
    if findings.problems and (request.output or not chosen):
        return 1
    if not chosen:
        among = "" if selection == Selection() else " among those that --tasks and --episode select"
        raise UsageError(f"{directory.root} has no episode to replay{among}")
    everything = len(chosen) == len(sound) and selection == Selection()
    if request.mode == "restore":
        _begin_copy(request, chosen, everything)
    answers = dict(_replay_each(request, chosen, workers))
    _show(request, chosen, answers)
    if findings.problems or any(answer.problem or answer.pixel_problem for answer in answers.values()):
        return 1
    for line in score_lines(findings.summary) if findings.summary and everything else ():
        say(line)
    return 0


def draw_videos(directory: RunDirectory, rows: Sequence[Row], page_in: Path) -> int:
    """Draw the videos that these rows' episodes did not keep, for a report. Returns how many did not replay."""
    run, chosen = read_run(directory), {}
    find_envs_to_replay(run)
    for row in rows:
        if row.recorded_here and (row.frames or (run.settings.envs and row.controls)) and not row.video:
            manifest = read_manifest(directory, folder := directory.root / str(row.evidence))
            if (start := manifest.start) and not replay_video_path(page_in, start, cameras_to_draw(start)[-1]).exists():
                chosen[folder.name] = manifest
    request = ReplayRequest(str(directory.root), "videos", output=str(page_in))
    failed = sum(bool(answer.problem) for _, answer in _replay_each(request, chosen, min(os.cpu_count() or 1, 16)))
    say(f"Drew the videos of {counted(len(chosen) - failed, 'episode')}.")
    return failed


def _seen_by(camera: str, chosen: dict[str, Manifest], plan: Plan) -> dict[str, Manifest]:
    """A camera that only some of the track's tasks have, such as a second wrist's, is not in the others' scenes."""
    observations = {task: plan.track.observation_of(task) for task in plan.track.schedule.tasks}
    owners = [task for task, shown in observations.items() if any(each.name == camera for each in shown.cameras)]
    kept = {name: m for name, m in chosen.items() if not owners or (m.start and m.start.claim.slot.task in owners)}
    if chosen and not kept:
        raise UsageError(f"only {some_of(owners, 10)} have the camera {camera}: choose another --camera")
    if len(kept) < len(chosen):
        say(f"Left out, because their task has no {camera}: {counted(len(chosen) - len(kept), 'episode')}", "yellow")
    return kept


def _check_output(directory: RunDirectory, output: Path) -> None:
    if any(RunDirectory(folder).run_file.exists() for folder in output.parents):
        raise UsageError(f"{output} is inside a run, which is never changed: choose another --output-dir")
    if output == directory.root or any(output.glob("*")):
        raise UsageError(f"{output} is not empty: choose a new --output-dir")


def _begin_copy(request: ReplayRequest, chosen: dict[str, Manifest], everything: bool) -> None:
    if any(manifest.start and manifest.start.evidence == "actions" for manifest in chosen.values()):
        raise UsageError("--evidence actions left no frames to restore: `simwire report --videos all` draws videos")
    source = RunDirectory(Path(request.root))
    if source.lacks_pngs and not everything:
        raise UsageError("a bundle's PNGs are restored all at once: leave out --tasks and --episode")
    if not source.lacks_pngs and all(manifest.start and manifest.start.keep_images for manifest in chosen.values()):
        raise UsageError("these episodes have their PNGs already: only a run with --evidence video drops them")
    assert request.output is not None
    copy_run(source, copy := RunDirectory(Path(request.output)))
    if everything:
        mark_restored(copy)


def _replay_each(request: ReplayRequest, chosen: dict[str, Manifest], workers: int) -> Iterator[tuple[str, Replayed]]:
    episodes = EpisodeReplay(request)
    answers = in_pool(partial(start_replay_process, episodes.plan.track.name), episodes.replay, list(chosen), workers)
    shown = with_progress(answers, "Replaying", len(chosen))
    for name, answer in zip(chosen, shown, strict=True):
        if problem := answer.problem or answer.pixel_problem:
            say(f"FAILED: {name}: {problem}", "red")
        yield name, answer


def _show(request: ReplayRequest, chosen: dict[str, Manifest], answers: dict[str, Replayed]) -> None:
    confirmed = {name: answer for name, answer in answers.items() if not answer.problem}
    outcomes = sum(chosen[name].has_outcome for name in confirmed)
    controls = sum(answer.controls for answer in confirmed.values())
    errors = f"; attempts that ended in an error, as far as they ran: {len(confirmed) - outcomes}"
    counts = f"{counted(outcomes, 'outcome')} with the exact final state, in {counted(controls, 'control')}"
    failed = len(answers) - len(confirmed)
    say(f"Confirmed: {counts}{errors * (len(confirmed) > outcomes)}", None if failed else "green")
    if failed:
        say(f"NOT CONFIRMED: {failed} of {len(answers)}.{_other_platform(chosen)}", "red")
    tallies = [answer.pixels for answer in confirmed.values() if answer.pixels]
    if request.mode == "physics":
        say("Pixels: not compared. --pixels draws every frame again.")
    elif tallies:
        say(f"Pixels: {_describe_pixels(tallies)}")
    if request.output:
        done = sum(not answer.pixel_problem for answer in confirmed.values())
        verb = "Filmed" if request.mode == "film" else "Restored the PNGs of"
        say(f"{verb} {done} of {len(answers)} episodes in {request.output}")


def _other_platform(chosen: dict[str, Manifest]) -> str:
    recorded = next((m.start.provenance["runtime"]["platform"] for m in chosen.values() if m.start), None)
    if recorded == platform.platform():
        return ""
    return f" The run states the platform {recorded!s:.100}; another kind of CPU or system can change the physics."


def _describe_pixels(tallies: Sequence[PixelTally]) -> str:
    total = add_up(tallies)
    text = f"{total.identical:,} of {total.pictures:,} pictures are identical."
    if total.images_measured:
        text += (
            f" The other images differ from the {'lossy video' if total.against_video else 'stored PNGs'} by "
            f"{total.colour_sum / total.images_measured:.2f} of 255 levels on average, and the worst by "
            f"{total.colour_worst:.2f}."
        )
    if total.depth_maps_measured:
        share = total.depth_sum / total.depth_maps_measured
        text += f" In the other depth maps, {share:.2%} of the pixels differ by over {DEPTH_TOLERANCE_M * 1000:g} mm."
    return text
