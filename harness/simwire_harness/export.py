"""From a run to a training dataset: which episodes go in, and what of each."""

import math
import re
import shutil
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from simwire_bus.errors import SimwireError, UsageError
from simwire_bus.stored.layout import RunDirectory
from simwire_bus.stored.records import FORMAT_VERSION
from simwire_bus.stored.run import Run
from simwire_bus.stored.versioned import Unreadable
from simwire_evidence.export.demonstration import Demonstration, NotADemonstration, read_demonstration
from simwire_evidence.export.lerobot import Column, LeRobotWriter
from simwire_evidence.manifest import episode_folders, read_parts, read_run
from simwire_harness.console import counted, with_progress
from simwire_harness.process.children import Children
from simwire_harness.process.family_python import ReplayProcess, replay_in, start_replay_process
from simwire_harness.process.own_env import find_envs_to_replay
from simwire_harness.results.summary import read_summary
from simwire_node.replay.jobs import ConfirmEpisode, ReplaySetup
from simwire_node.spec.plan import Plan
from simwire_node.spec.resolve import plan_of
from simwire_node.spec.track import Track

_SCORED = "the track is scored on their goals (--scored-goals exports them)"


@dataclass
class Export:
    """One export of a run: its options, and what came of it.

    `left_out` has the names of episodes by the reason. `warnings` are for whoever trains on the dataset.
    A dataset has one form of action, rate and observation. A run with several gives one for each, in `datasets`.
    """

    successes_only: bool
    privileged: bool
    image_key: str | None = None
    scored_goals: bool = False
    """Whether episodes on the goals that the track scores may go in."""
    warnings: list[str] = field(default_factory=list)
    episodes: list[dict[str, Any]] = field(default_factory=list)
    frames: int = 0
    datasets: list[Path] = field(default_factory=list)
    left_out: defaultdict[str, list[str]] = field(default_factory=lambda: defaultdict(list))

    def write(self, directory: RunDirectory, output_dir: Path) -> None:
        run, parts = read_run(directory), read_parts(directory)
        plan = plan_of(run, construction="cached", geometry=False)
        self._check_image_key(plan)
        if self.privileged:
            find_envs_to_replay(run)
        folders, places = list(self._folders(directory, run)), _places(plan, privileged=self.privileged)
        writers: dict[str, LeRobotWriter] = {}
        with _whole_or_nothing(output_dir) as draft, Children() as children:
            replaying = start_replay_process(plan.track.name, children) if self.privileged else None
            for folder in with_progress(folders, "Exporting", len(folders)):
                if demonstration := self._choose(folder, parts, plan.track):
                    place, robot = places[demonstration.task], plan.family.dataset.robot_type
                    if place not in writers:
                        writers[place] = LeRobotWriter(draft / place, robot, demonstration.start.hz, self.image_key)
                    writers[place].add(demonstration, self._columns(demonstration, plan, replaying))
                    self.episodes.append(_origin(demonstration))
            if not self.episodes and (count := len(self.left_out.get(_SCORED, ()))):
                raise UsageError(f"{_leak(plan.track, count)} To export this run all the same, pass --scored-goals.")
            if not self.episodes:
                reasons = [f"{len(names)} because {reason}" for reason, names in self.left_out.items()]
                raise SimwireError(f"there is nothing to export. Episodes left out: {'; '.join(reasons) or 'none'}.")
            about = {"run_id": run.run_id, "protocol_id": run.protocol_id, "seed": run.seed}
            chosen = {name: getattr(self, name) for name in ("successes_only", "privileged", "scored_goals")}
            for place, writer in writers.items():
                episodes = [episode for episode in self.episodes if places[episode["task"]] == place]
                writer.finish({"format_version": FORMAT_VERSION, **about, **chosen, "episodes": episodes})
        self.frames = sum(writer.frames for writer in writers.values())
        self.datasets = [output_dir / place for place in writers]
        if count := sum(_is_scored_goal(plan.track, each["seed"], each["episode"]) for each in self.episodes):
            self.warnings.append(_leak(plan.track, count))

    def _check_image_key(self, plan: Plan) -> None:
        if self.image_key is None:
            return
        if not re.fullmatch(r"observation\.(image|images\.\w{1,60})", self.image_key, re.ASCII):
            raise UsageError("--image-key is observation.image or observation.images.NAME, with letters, digits or _")
        if any(len(plan.track.observation_of(task).cameras) > 1 for task in plan.tasks):
            raise UsageError(
                f"the {plan.track.name} track has several cameras, each with its own key: leave out --image-key"
            )

    def _folders(self, directory: RunDirectory, run: Run) -> Iterator[Path]:
        if not run.schedule:  # a development node's run has no summary
            yield from episode_folders(directory)
            return
        for row in read_summary(directory).episodes:
            if row.success is None or row.evidence is None:
                self.left_out["they have no outcome"].append(row.name)
            elif self.successes_only and not row.success:
                self.left_out["they did not succeed"].append(row.name)
            elif not row.recorded_here:
                self.left_out["another run holds their evidence"].append(row.name)
            else:
                yield directory.root / row.evidence

    def _choose(self, folder: Path, parts: Collection[str], track: Track) -> Demonstration | None:
        try:
            demonstration = read_demonstration(folder)
            if self.successes_only and not demonstration.result.success:
                raise NotADemonstration("they did not succeed")
            claim = demonstration.start.claim
            if not self.scored_goals and _is_scored_goal(track, claim.seed, claim.slot.episode):
                raise NotADemonstration(_SCORED)
        except NotADemonstration as reason:
            self.left_out[str(reason)].append(folder.name)
            return None
        if claim.run_id not in parts:
            raise Unreadable(f"{folder} holds an episode of another run")
        return demonstration

    def _columns(self, demonstration: Demonstration, plan: Plan, replaying: ReplayProcess | None) -> dict[str, Column]:
        """The state is what the track shows a policy, unless that is itself privileged."""
        shown = plan.track.observation_of(demonstration.task)
        columns = _privileged_columns(demonstration, plan, replaying) if replaying else {}
        fields = {name: field for name, field in shown.state.items() if -1 not in field.shape and not shown.privileged}
        if fields:
            names = [n for k, f in fields.items() for n in f.names or [f"{k}_{i}" for i in range(math.prod(f.shape))]]
            columns["observation.state"] = Column(np.hstack([demonstration.state(name) for name in fields]), names)
        names = [plan.family.dataset.actions.get(name, name) for name in plan.actions_of(demonstration.task).columns]
        return columns | {"action": Column(demonstration.actions, names)}


def _places(plan: Plan, *, privileged: bool) -> dict[str, str]:
    """The folder of each task's dataset, within the output directory. It is empty if all go into one.

    The simulator's whole observation may have another length in each task of a family whose tasks differ in form.
    """
    tasks = list(plan.track.schedule.tasks) if plan.settings.dev else plan.tasks
    forms = {task: (plan.actions_of(task), plan.observation_of(task)) for task in plan.track.schedule.tasks}
    if privileged and any(form != forms[tasks[0]] for form in forms.values()):
        return {task: task if len(tasks) > 1 else "" for task in tasks}
    distinct = [forms[task] for n, task in enumerate(tasks) if forms[task] not in [forms[t] for t in tasks[:n]]]
    names = [f"{len(actions.columns)}-actions-{actions.hz:g}hz" for actions, _ in distinct]
    names = [f"{name}-{names[: n + 1].count(name)}" if names.count(name) > 1 else name for n, name in enumerate(names)]
    return {task: names[distinct.index(forms[task])] if len(distinct) > 1 else "" for task in tasks}


def _is_scored_goal(track: Track, seed: int, episode: int) -> bool:
    """Whether a policy that is trained on this episode has seen a part of the track's test."""
    return track.schedule.draws_own_goal(seed, episode) and not track.schedule.trains_on_own_goals


def _leak(track: Track, episodes: int) -> str:
    seed = track.schedule.training_seed
    advice = "The track has no other goals." if seed is None else f"Record training data with --seed {seed}."
    return (
        f"the {track.name} track is scored on the goals of {counted(episodes, 'episode')} of this run, so a policy "
        f"that is trained on them has seen that test. {advice}"
    )


def _privileged_columns(demonstration: Demonstration, plan: Plan, process: ReplayProcess) -> dict[str, Column]:
    """Evidence holds no object's pose, so the episode is played again to get them."""
    start, own = demonstration.start, plan.family.dataset.own_state
    job = ConfirmEpisode(ReplaySetup(plan.settings), demonstration.folder, start, demonstration.result, True)
    if (ended := replay_in(process, job)).problem:
        raise SimwireError(f"{start.claim.slot.name} does not replay here: {ended.problem}")
    native = np.array(ended.observations, np.float32)[demonstration.controls]
    return {
        "observation.state": Column(native[:, : len(own)], own),
        "observation.environment_state": Column(native),
        "next.reward": Column(np.array(demonstration.trace.rewards[demonstration.controls], np.float32)),
        "next.success": Column(np.array(demonstration.trace.successes[demonstration.controls])),
    }


def _origin(demonstration: Demonstration) -> dict[str, Any]:
    claim = demonstration.start.claim
    return {
        "task": claim.slot.task,
        "episode": claim.slot.episode,
        "seed": claim.seed,
        "success": demonstration.result.success,
        **{name: value for name in ("points", "reason") if (value := getattr(demonstration.result, name)) is not None},
        "policy": claim.policy and claim.policy.spec,
        "final_state_sha256": demonstration.result.final_state_sha256,
    }


@contextmanager
def _whole_or_nothing(folder: Path) -> Iterator[Path]:
    """The folder itself stays, since it may be a mount or someone's working directory. `meta` arrives last."""
    existed = folder.exists()
    if existed and any(folder.iterdir()):
        raise UsageError(f"{folder} is not empty: remove it, or choose another --output-dir")
    draft = folder / ".partial"
    draft.mkdir(parents=True)
    try:
        yield draft
        for part in sorted(draft.iterdir(), key=lambda part: part.name == "meta"):
            part.rename(folder / part.name)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
        if not (existed or any(folder.iterdir())):
            folder.rmdir()
