"""From what the user asked for to the conditions of a run. Nothing here loads the simulator."""

import re
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

from simwire_bus._errors import UsageError
from simwire_bus._limits import MAX_CHUNK
from simwire_bus._messages import ActionContract, ObservationContract, TaskSpec
from simwire_bus._records import Budgets, Slot
from simwire_node._camera import Camera
from simwire_node._track import ACTION_HIGH, ACTION_LOW, ACTION_SIZE, CONTROL_HZ, Orientation, Track
from simwire_node._tracks import find_track
from simwire_pins._catalog import select_tasks

MAX_SEED = 2**32 - 1


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The schedule options. None stands for the track's own value."""

    track: str = "mt50"
    tasks: str = "all"
    schedule: Literal["fast", "full"] | None = None
    seed: int | None = None
    episodes: int | None = None
    max_steps: int | None = None
    max_policy_calls: int | None = None
    replan_interval: int | None = None
    budget_mode: Literal["horizon"] = "horizon"
    episode_seconds: float | None = None
    task_seconds: float | None = None
    image_orientation: Orientation | None = None
    renderer: Literal["native", "raster"] = "native"
    construction: Literal["cached", "literal"] = "cached"
    evidence: Literal["frames", "video"] = "frames"
    clip_actions: bool = False
    oracle: bool = False
    geometry: bool = False
    state_only_smoke: bool = False
    profile: str | None = None
    dev: bool = False


@dataclass(frozen=True)
class Plan:
    """Checked conditions. Resolving `settings` again gives an equal plan."""

    settings: Settings
    track: Track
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
            f"+steps{budgets.max_steps}": budgets.max_steps != track.horizon,
            f"+wall{budgets.episode_seconds or 0:.15g}": budgets.episode_seconds != track.episode_seconds,
            "+state-only": settings.state_only_smoke,
            f"+seed{self.seed}": track.seed_by_episode and self.seed != track.seed,
        }
        return track.protocol_ids[self.orientation] + "".join(name for name, applies in modifiers.items() if applies)

    @property
    def cameras(self) -> tuple[Camera, ...]:
        return () if self.settings.state_only_smoke else self.track.cameras

    @property
    def frame_every_control(self) -> bool:
        return self.track.frames == "every_control" and bool(self.cameras)

    @cached_property
    def observation_contract(self) -> ObservationContract:
        return {
            "cameras": {
                c.name: {"width": c.width, "height": c.height, "depth": c.depth, "orientation": self.orientation}
                for c in self.cameras
            },
            "images": "on_request" if self.track.frames == "on_request" else "always",
            "state": {name: list(field.shape) for name, field in self.track.state.items()},
        }

    @cached_property
    def action_contract(self) -> ActionContract:
        return {
            "size": ACTION_SIZE,
            "dtype": self.track.action_dtype,
            "low": ACTION_LOW,
            "high": ACTION_HIGH,
            "clip": "host" if self.settings.clip_actions else self.track.clip,
            "max_chunk": MAX_CHUNK,
            "control_hz": CONTROL_HZ,
        }

    def task_spec(self, task: str) -> TaskSpec:
        return {
            "instruction": self.track.instruction(task),
            "observation": self.observation_contract,
            "action": self.action_contract,
            "varying": list(self.track.varying.get(task, ())),
        }


def resolve(settings: Settings) -> Plan:
    """Fill in the track's values, and refuse what the track does not allow."""
    track = find_track(settings.track)
    episodes = _episodes(settings, track)
    try:
        tasks = select_tasks(settings.tasks, track.tasks)
    except ValueError as error:
        raise UsageError(str(error)) from None
    orientation = settings.image_orientation or next(iter(track.protocol_ids))
    if orientation not in track.protocol_ids:
        raise UsageError(f"the {track.name} track has only --image-orientation {' or '.join(track.protocol_ids)}")
    if settings.clip_actions and not track.may_clip:
        raise UsageError(f"the {track.name} track never clips an action: leave out --clip-actions")
    seed, budgets = _seed(settings, track, episodes), _budgets(settings, track)
    resolved = replace(
        settings,
        track=track.name,
        tasks=",".join(tasks),
        schedule=None,
        seed=seed,
        episodes=episodes,
        image_orientation=orientation,
        clip_actions=settings.clip_actions and track.clip == "none",
        profile=_profile(settings),
        **vars(budgets),
    )
    slots = () if settings.dev else tuple(track.layout(tasks, episodes))
    return Plan(resolved, track, seed, orientation, budgets, slots)


def _episodes(settings: Settings, track: Track) -> int:
    episodes = settings.episodes or track.episodes
    longer = f" For several episodes a task, use --track {track.longer_track}." if track.longer_track else ""
    if track.episodes == 1 and (settings.schedule == "full" or settings.tasks.strip().lower() == "full"):
        option = "--schedule" if settings.schedule == "full" else "--tasks"
        raise UsageError(
            f"the {track.name} track has no full schedule, and plays one episode a task: leave out {option}.{longer}"
        )
    if track.max_episodes is None and episodes != track.episodes:
        raise UsageError(
            f"the {track.name} track plays exactly {track.episodes} a task, not {episodes}: "
            f"leave out --episodes.{longer}"
        )
    if track.max_episodes is not None and episodes > track.max_episodes:
        raise UsageError(f"--episodes is {episodes}, and the limit is {track.max_episodes}")
    return episodes


def _seed(settings: Settings, track: Track, episodes: int) -> int:
    if settings.seed is None:
        return track.seed
    if not track.any_seed and settings.seed != track.seed:
        raise UsageError(f"the {track.name} track fixes its own seeds: leave out --seed")
    if not 0 <= settings.seed <= MAX_SEED:
        raise UsageError(f"the seed must be from 0 to {MAX_SEED}")
    if overlap := track.overlap(settings.seed, range(episodes)):
        raise UsageError(overlap)
    return settings.seed


def _budgets(settings: Settings, track: Track) -> Budgets:
    if settings.max_steps and track.horizon and settings.max_steps > track.horizon:
        raise UsageError(
            f"--max-steps is {settings.max_steps}, and the {track.name} track's horizon of {track.horizon} "
            "controls can be lowered but not raised"
        )
    for name in ("episode_seconds", "task_seconds"):
        if getattr(settings, name) and not getattr(track, name):
            raise UsageError(f"the {track.name} track has no such limit: leave out --{name.replace('_', '-')}")
    return Budgets(
        max_steps=settings.max_steps or track.horizon,
        max_policy_calls=settings.max_policy_calls,
        replan_interval=settings.replan_interval or track.replan_interval,
        episode_seconds=settings.episode_seconds or track.episode_seconds,
        task_seconds=settings.task_seconds or track.task_seconds,
    )


def _profile(settings: Settings) -> str | None:
    if settings.profile is None:
        return None
    for name in ("oracle", "dev", "state_only_smoke"):
        if getattr(settings, name):
            raise UsageError(f"a run with --{name.replace('_', '-')} is never scored: leave out --profile")
    profile = settings.profile.strip()
    if not re.fullmatch(r"\w[\w.+ -]{0,59}", profile):
        raise UsageError(
            f"the profile {profile[:80]!r} names a folder: use up to 60 letters, digits, spaces and . _ + -, "
            "starting with a letter or a digit"
        )
    return profile
