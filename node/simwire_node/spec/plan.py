"""The checked conditions of a run. Nothing here loads the simulator, until `task_spec` or `build`."""

import pkgutil
import secrets
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

from simwire_bus.stored.action_space import ActionSpace
from simwire_bus.stored.conditions import Conditions
from simwire_bus.stored.contracts import ActionContract, BridgePresets, Limits, ObservationContract, TaskSpec
from simwire_bus.stored.protocol import ProtocolSpec
from simwire_bus.stored.records import Budgets, Slot, now
from simwire_bus.stored.run import Orientation, Run, Scoring, Settings
from simwire_bus.wire.limits import MAX_CHUNK
from simwire_node.spec.camera import Camera
from simwire_node.spec.family import Family
from simwire_node.spec.simulator import EpisodeSpec, Simulator
from simwire_node.spec.track import Track


def _one_or_each(bounds: tuple[float, ...]) -> float | list[float]:
    return bounds[0] if len(set(bounds)) == 1 else list(bounds)


@dataclass(frozen=True)
class Plan:
    """Resolving `settings` again gives an equal plan."""

    settings: Settings
    family: Family
    track: Track
    tasks: tuple[str, ...]
    seed: int
    orientation: Orientation
    budgets: Budgets
    slots: tuple[Slot, ...]
    is_excerpt: bool = False

    @cached_property
    def protocol(self) -> ProtocolSpec:
        settings, track, budgets, clock = self.settings, self.track, self.budgets, self.track.shared_clock
        return ProtocolSpec(
            base=track.protocol_ids[self.orientation],
            rasteriser="raster-v1" if settings.renderer == "raster" and not settings.state_only_smoke else None,
            oracle=settings.oracle,
            clip_actions=settings.clip_actions,
            max_steps=budgets.max_steps if budgets.max_steps != clock.horizon else None,
            episode_seconds=budgets.episode_seconds or 0 if budgets.episode_seconds != clock.episode_seconds else None,
            state_only=settings.state_only_smoke,
            seed=self.seed if track.schedule.is_another_protocol(self.seed) else None,
            fresh_instances=track.schedule.fresh_under(self.seed) is not None,
            excerpt=self.is_excerpt,
            branch=settings.branch.control if settings.branch else None,
            conditions=self.conditions.modifiers,
            measured_delay=self.measures_delay,
            repeats=all(env.repeats for env in settings.envs),
        )

    @cached_property
    def protocol_id(self) -> str:
        return self.protocol.id

    @cached_property
    def conditions(self) -> Conditions:
        return self.settings.imposed

    @property
    def training_seed(self) -> int | None:
        """The run's seed if the user chose other goals than the track's, and otherwise the track's for training."""
        schedule = self.track.schedule
        return schedule.training_seed if self.seed == schedule.seed or schedule.saved_goals else self.seed

    @property
    def bridge_presets(self) -> BridgePresets:
        """The family's. Unless it names one, the warm-up has the instruction of the track's first task."""
        first = next(iter(self.track.schedule.tasks.values()))
        return {"settings": {}, "warm_up_instruction": first.instruction, **self.family.bridge_presets}

    @property
    def measures_delay(self) -> bool:
        return self.conditions.delay is not None and self.conditions.delay.unit == "measured"

    @property
    def cameras(self) -> tuple[Camera, ...]:
        """Those of all the selected tasks."""
        return tuple(dict.fromkeys(camera for task in self.tasks for camera in self.cameras_of(task)))

    def change_notice(self, task: str) -> str | None:
        """What to tell the user, if a task is no longer as it was on this version of the track."""
        if (release := self.track.release) is None:
            return None
        if task in release.changed or (task in release.reworded and "wording" in self.conditions.levels):
            return f"{task} has changed since this version of the {self.track.name} track: use simwire {release.name}"
        return None

    def cameras_of(self, task: str) -> tuple[Camera, ...]:
        return () if self.settings.state_only_smoke else self.track.observation_of(task).cameras

    def frame_every_control(self, task: str) -> bool:
        """Otherwise only the frames that a policy is sent are drawn."""
        wanted = self.track.observation_of(task).frames == "every_control" and self.settings.evidence != "actions"
        return wanted and bool(self.cameras_of(task))

    def has_composite_video(self, task: str) -> bool:
        wanted = self.track.observation_of(task).composite_video and self.settings.evidence != "actions"
        return wanted and len(self.cameras_of(task)) > 1

    def budgets_of(self, task: str) -> Budgets:
        """`--max-steps` lowers the horizons that are above it, and a wall clock that is given holds for every task."""
        given, own = self.budgets, self.track.clock_of(task)
        return replace(
            given,
            max_steps=min(filter(None, (given.max_steps, own.horizon)), default=None),
            episode_seconds=given.episode_seconds or own.episode_seconds,
            task_seconds=given.task_seconds or own.task_seconds,
        )

    def limits_of(self, task: str) -> Limits:
        budgets = self.budgets_of(task)
        return {
            "max_steps": budgets.max_steps,
            "max_policy_calls": budgets.max_policy_calls,
            "replan_interval": budgets.replan_interval,
            "episode_seconds": budgets.episode_seconds,
        }

    @property
    def observation_contract(self) -> ObservationContract:
        """The first task's."""
        return self.observation_of(self.tasks[0])

    def observation_of(self, task: str) -> ObservationContract:
        shown = self.track.observation_of(task)
        contract: ObservationContract = {
            "cameras": {
                c.name: {
                    "width": c.width,
                    "height": c.height,
                    "depth": c.depth,
                    "orientation": c.turn or self.orientation,
                }
                for c in self.cameras_of(task)
            },
            "images": "on_request" if shown.frames == "on_request" else "always",
            "state": {name: list(field.shape) for name, field in shown.state.items()},
        }
        if aliases := {alias: name for alias, name in shown.camera_aliases.items() if name in contract["cameras"]}:
            contract["aliases"] = aliases
        if shown.running_feedback:
            contract["feedback"] = list(shown.running_feedback)
        if shown.structured_prompt:
            contract["structured_prompt"] = True
        return contract

    def actions_of(self, task: str) -> ActionSpace:
        return self.track.schedule.tasks[task].actions

    def action_contract(self, task: str) -> ActionContract:
        space = self.actions_of(task)
        contract: ActionContract = {
            "size": len(space.columns),
            "dtype": self.track.actions.dtype,
            "low": _one_or_each(space.lows),
            "high": _one_or_each(space.highs),
            "clip": "host" if self.settings.clip_actions else self.track.actions.clip,
            "max_chunk": MAX_CHUNK,
            "control_hz": int(space.hz) if space.hz == int(space.hz) else space.hz,
            "columns": list(space.columns),
            "hold": list(map(float, space.hold)),
            "absolute": list(space.absolute),
            "grippers": [{"column": g.column, "open": g.open, "closed": g.closed} for g in space.grippers],
            "description": space.description,
        }
        if space.discrete:
            contract["discrete"] = True
        return contract

    def task_spec(self, name: str) -> TaskSpec:
        task = self.track.schedule.tasks[name]
        spec: TaskSpec = {
            "instruction": task.instruction,
            "observation": self.observation_of(name),
            "action": self.action_contract(name),
            "varying": list(task.varying),
        }
        if self.track.clocks:
            spec["limits"] = self.limits_of(name)
        if self.track.full_action:
            spec["full_action"] = pkgutil.resolve_name(self.track.full_action)(name)
        return spec

    def new_run(self) -> Run:
        track, usual = self.track, self.actions_of(self.tasks[0])
        playable = track.schedule.tasks if self.settings.dev else self.tasks
        return Run(
            format_version=Run.FORMAT,
            run_id=secrets.token_hex(8),
            created=now(),
            track=track.name,
            protocol_id=self.protocol_id,
            protocol=self.protocol,
            profile=self.settings.profile,
            seed=self.seed,
            budgets=self.budgets,
            settings=self.settings,
            scoring=self._scoring(),
            actions=usual,
            task_actions={name: task.actions for name, task in track.schedule.tasks.items() if task.actions != usual},
            schedule=tuple(replace(slot, notes={}) if slot.notes else slot for slot in self.slots),
            task_budgets={name: own for name in playable if (own := self.budgets_of(name)) != self.budgets},
            shared_seeds=track.schedule.seed_by_episode,
            short_names={name: short for name, short in self.family.catalog.short_names.items() if name in playable},
        )

    def _scoring(self) -> Scoring:
        """An excerpt and a rerun have no headline. With no exam, they show their practice in its place."""
        track, scoring = self.track, self.track.scoring
        if self.is_excerpt or self.settings.branch:
            uncounted = scoring.uncounted_phases if any(map(scoring.counts, self.slots)) else ()
            label = "an excerpt for development, of {tasks} with {episodes} each"
            if branch := self.settings.branch:
                label = f"one episode, played again from control {branch.control}"
            scoring = replace(scoring, label=label, needs_whole=True, uncounted_phases=uncounted)
        if self.protocol.fresh_instances:
            scoring = replace(scoring, label=f"{scoring.label}, drawn afresh outside the bank")
        whole = (len(self.family.catalog.whole(self.tasks, track.schedule.tasks)), track.schedule.episodes)
        return replace(scoring, hand_in=track.hand_in is not None, buckets=self.family.catalog.buckets, whole=whole)

    def build(self, slot: Slot, seed: int) -> Simulator:
        task, literal = self.track.schedule.tasks[slot.task], self.settings.construction == "literal"
        source = self.track.schedule.fresh_under(seed) or self.track
        builder: Callable[[EpisodeSpec], Simulator] = pkgutil.resolve_name(source.builder)
        return builder(EpisodeSpec(task, slot, seed, self.track.actions.dtype, literal, self.cameras_of(slot.task)))
