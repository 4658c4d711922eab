"""The checked conditions of a run. Nothing here loads the simulator, until `build`."""

import pkgutil
import secrets
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

from simwire_bus.stored.contracts import ActionContract, ObservationContract, TaskSpec
from simwire_bus.stored.records import Budgets, Slot, now
from simwire_bus.stored.run import ActionSpace, Orientation, Run, Settings
from simwire_bus.wire.limits import MAX_CHUNK
from simwire_node.spec.camera import Camera
from simwire_node.spec.family import Family
from simwire_node.spec.simulator import Placement, Simulator
from simwire_node.spec.track import Track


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

    @cached_property
    def protocol_id(self) -> str:
        settings, track, budgets = self.settings, self.track, self.budgets
        modifiers = {
            "+raster-v1": settings.renderer == "raster" and not settings.state_only_smoke,
            "+oracle": settings.oracle,
            "+clip": settings.clip_actions,
            f"+steps{budgets.max_steps}": budgets.max_steps != track.clock.horizon,
            f"+wall{budgets.episode_seconds or 0:.15g}": budgets.episode_seconds != track.clock.episode_seconds,
            "+state-only": settings.state_only_smoke,
            f"+seed{self.seed}": track.schedule.seed_by_episode and self.seed != track.schedule.seed,
        }
        return track.protocol_ids[self.orientation] + "".join(name for name, applies in modifiers.items() if applies)

    @property
    def cameras(self) -> tuple[Camera, ...]:
        return () if self.settings.state_only_smoke else self.track.observation.cameras

    @property
    def frame_every_control(self) -> bool:
        """Otherwise only the frames that a policy is sent are drawn."""
        wanted = self.track.observation.frames == "every_control" and self.settings.evidence != "actions"
        return wanted and bool(self.cameras)

    @cached_property
    def observation_contract(self) -> ObservationContract:
        return {
            "cameras": {
                c.name: {"width": c.width, "height": c.height, "depth": c.depth, "orientation": self.orientation}
                for c in self.cameras
            },
            "images": "on_request" if self.track.observation.frames == "on_request" else "always",
            "state": {name: list(field.shape) for name, field in self.track.observation.state.items()},
        }

    def actions_of(self, task: str) -> ActionSpace:
        return self.track.schedule.tasks[task].actions

    def action_contract(self, task: str) -> ActionContract:
        space = self.actions_of(task)
        return {
            "size": len(space.columns),
            "dtype": self.track.actions.dtype,
            "low": space.low,
            "high": space.high,
            "clip": "host" if self.settings.clip_actions else self.track.actions.clip,
            "max_chunk": MAX_CHUNK,
            "control_hz": space.hz,
        }

    def task_spec(self, name: str) -> TaskSpec:
        task, action = self.track.schedule.tasks[name], self.action_contract(name)
        seen = self.observation_contract
        return {"instruction": task.instruction, "observation": seen, "action": action, "varying": list(task.varying)}

    def new_run(self) -> Run:
        track, usual = self.track, self.actions_of(self.tasks[0])
        whole, buckets = (len(track.schedule.tasks), track.schedule.episodes), self.family.catalog.buckets
        return Run(
            format_version=Run.FORMAT,
            run_id=secrets.token_hex(8),
            created=now(),
            track=track.name,
            protocol_id=self.protocol_id,
            profile=self.settings.profile,
            seed=self.seed,
            budgets=self.budgets,
            settings=self.settings,
            scoring=replace(track.scoring, hand_in=track.hand_in is not None, buckets=buckets, whole=whole),
            actions=usual,
            task_actions={name: task.actions for name, task in track.schedule.tasks.items() if task.actions != usual},
            schedule=self.slots,
        )

    def build(self, slot: Slot, seed: int) -> Simulator:
        task, literal = self.track.schedule.tasks[slot.task], self.settings.construction == "literal"
        builder: Callable[[Placement], Simulator] = pkgutil.resolve_name(self.track.builder)
        return builder(Placement(task, slot, seed, self.track.actions.dtype, literal))
