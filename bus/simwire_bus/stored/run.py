"""run.json: all that is needed to judge a run, with no simulator and no track installed."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Annotated, ClassVar, Literal

from simwire_bus.flags import CONDITIONS, ENV, EPISODES, LIMITS, OBSERVATION, RECORD, Flag, count, read_integer, seconds
from simwire_bus.stored.action_space import ActionSpace
from simwire_bus.stored.conditions import PERTURBATIONS, Conditions, read_conditions
from simwire_bus.stored.env import EnvDescription, read_env_args, read_env_ids, read_text
from simwire_bus.stored.protocol import ProtocolSpec
from simwire_bus.stored.records import Budgets, Slot, fields_of

RendererName = Literal["native", "raster"]
Orientation = Literal["rot180", "native", "vflip", "hflip"]


@dataclass(frozen=True, kw_only=True)
class Branch:
    """Where the one episode of a rerun comes from: it repeats an episode of another run for `control` controls."""

    run_id: str
    task: str
    episode: int
    episode_id: str
    control: int
    policy: str
    """The name of the policy that played those."""


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The schedule options. None stands for the track's own value."""

    track: Annotated[str, Flag(EPISODES, "The protocol. docs/reference/tracks.md lists them.", "NAME")] = "mt50"
    tasks: Annotated[str, Flag(EPISODES, "Names, buckets or sets such as MT10.", "A,B|SET|all", shape="names")] = "all"
    schedule: Annotated[Literal["fast", "full"] | None, Flag(EPISODES, "")] = None
    seed: Annotated[
        int | None,
        Flag(
            EPISODES,
            "The simulator's seed. On adapt and piper, any but 0 draws unscored instances.  [default: the track's]",
            "N",
            read_integer,
        ),
    ] = None
    episodes: Annotated[int | None, count(EPISODES, "Episodes a task; on adapt and piper, an instance's first N.")] = (
        None
    )
    instances: Annotated[
        str | None, Flag(EPISODES, "On adapt and piper, only these of each task. Never scored.", "0,1", shape="numbers")
    ] = None
    max_steps: Annotated[int | None, count(LIMITS, "Lower the horizon to this many controls, or set an env's.")] = None
    max_policy_calls: Annotated[int | None, count(LIMITS, "End an episode after this many calls.")] = None
    replan_interval: Annotated[int | None, count(LIMITS, "Run at most this many actions of a chunk.")] = None
    budget_mode: Annotated[Literal["horizon"], Flag(LIMITS, "The horizon binds, whatever calls are left.")] = "horizon"
    episode_seconds: Annotated[float | None, seconds(LIMITS, "An episode's wall clock, on a track with one.")] = None
    task_seconds: Annotated[float | None, seconds(LIMITS, "A task's wall clock, on a track with one.")] = None
    image_orientation: Annotated[Orientation | None, Flag(OBSERVATION, "[default: the track's]")] = None
    renderer: Annotated[RendererName, Flag(OBSERVATION, "OpenGL, or the CPU.")] = "native"
    delay: Annotated[
        str | None,
        Flag(CONDITIONS, "Each decision arrives this many controls, or this long, late.", "3|100ms|measured"),
    ] = None
    perturb: Annotated[
        str | None,
        Flag(CONDITIONS, f"{', '.join(PERTURBATIONS)}; at level 1, 2 or 3.", "KIND[:2],..", shape="repeatable"),
    ] = None
    cameras: Annotated[
        str | None,
        Flag(CONDITIONS, "Show these, in place of the track's.", "NAME[:WxH][:depth],..", shape="repeatable"),
    ] = None
    construction: Annotated[Literal["cached", "literal"], Flag(RECORD, "literal is the slow reference reset.")] = (
        "cached"
    )
    evidence: Annotated[
        Literal["frames", "video", "actions"], Flag(RECORD, "video: no PNGs. actions: no MP4s too.")
    ] = "frames"
    clip_actions: Annotated[bool, Flag(LIMITS, "Clip actions in the policy host, and count it.")] = False
    oracle: Annotated[bool, Flag(OBSERVATION, "Show the policy privileged state. Never scored.")] = False
    geometry: Annotated[bool, Flag(RECORD, "Record the true geometry of every transition.")] = False
    state_only_smoke: Annotated[bool, Flag(OBSERVATION, "Check the pipeline: no images, no score.")] = False
    shard: Annotated[str | None, Flag(EPISODES, "Play share I of N, from 0. `simwire merge` joins them.", "I/N")] = None
    profile: Annotated[
        str | None, Flag(RECORD, "Score the run: each episode gets one attempt under this name.", "NAME")
    ] = None
    env: Annotated[
        str | None, Flag(ENV, "Play these Gymnasium envs, in place of a track.", "MODULE:ID,..", read_env_ids, "names")
    ] = None
    env_args: Annotated[
        str | None, Flag(ENV, "The keywords of gymnasium.make. They are recorded.", "JSON", read_env_args, "json")
    ] = None
    instruction: Annotated[str | None, Flag(ENV, "The policy's prompt.  [default: none]", "TEXT", read_text)] = None
    success_key: Annotated[
        str | None, Flag(ENV, "The key of info.  [default: is_success or success]", "KEY", str.strip)
    ] = None
    dev: bool = False
    envs: tuple[EnvDescription, ...] = ()
    """What was found out about each of `env` before the run."""
    branch: Branch | None = None

    @property
    def imposed(self) -> Conditions:
        return read_conditions(self.delay, self.perturb, self.cameras)

    @property
    def shows_geometry(self) -> bool:
        return self.oracle and self.geometry

    def overrides(self, stated: "Settings") -> list[str]:
        """Of the settings that change no outcome, and so may vary within a run, those that are not as `stated`."""
        return [
            name for name in ("construction", "evidence", "geometry") if getattr(self, name) != getattr(stated, name)
        ]


@dataclass(frozen=True, kw_only=True)
class Scoring:
    """How outcomes become a result."""

    label: str
    """What the result is called. `{tasks}` and `{episodes}` stand for the schedule's counts."""
    grading: Literal["first_success", "final_state", "any_step"] = "first_success"
    """End at the first success, or play on: and grade the last state, or count a success at any step."""
    measure: Literal["success", "points", "return"] = "success"
    """What the headline is a mean of: successes, from 0 to 1, points, from 0 to 100, or returns."""
    has_success: bool = True
    """False for an env that was not seen to report success. No rate is then shown, unless an episode did succeed."""
    headline: Literal["pooled", "buckets", "groups"] = "pooled"
    cluster: Literal["goal", "group", "episode"] = "goal"
    """What the episodes share that are not independent samples."""
    uncounted_phases: tuple[str, ...] = ()
    """The phases that are left out of the figures, such as practice."""
    needs_whole: bool = False
    """Whether only the whole schedule has a headline."""
    control_only: bool = False
    """Whether results are a control, to be reported apart from scores."""
    hand_in: bool = False
    """Whether each outcome's last trajectory is saved, and confirmed as `simwire grade` would."""
    buckets: tuple[str, ...] = ()
    whole: tuple[int, int] = (0, 0)
    """The track's own number of tasks, and of episodes a task. A plan fills in this and the two above."""

    def counts(self, slot: Slot) -> bool:
        return slot.phase not in self.uncounted_phases

    def cluster_of(self, slot: Slot, goal: Sequence[float] | None) -> Hashable:
        """What `slot` shares with the episodes that it is not independent of. None if there are none."""
        if self.cluster == "goal" and goal:
            return (slot.task, *goal)
        return slot.group if self.cluster == "group" else None


@dataclass(frozen=True)
class Run:
    """The contents of run.json.

    Written when the run begins, and never again. `settings` are enough to set up the same conditions.
    """

    FORMAT: ClassVar[int] = 3
    format_version: int
    run_id: str
    created: str
    track: str
    protocol_id: str
    protocol: ProtocolSpec
    profile: str | None
    seed: int
    budgets: Budgets
    settings: Settings
    scoring: Scoring
    actions: ActionSpace
    task_actions: dict[str, ActionSpace]
    """Of the tasks whose actions are not as above."""
    schedule: tuple[Slot, ...]
    task_budgets: dict[str, Budgets] = field(default_factory=dict)
    """Of the tasks with limits of their own. `budgets` then has None for a limit that is left to each task."""
    shared_seeds: bool = False
    """Whether episode i of every task is reset under the seed plus i, so that the tasks share their random draws."""
    short_names: dict[str, str] = field(default_factory=dict)
    """What tables call the tasks whose names are too long for them."""

    @cached_property
    def slots(self) -> dict[str, Slot]:
        """The schedule, by name."""
        return {slot.name: slot for slot in self.schedule}

    def budgets_of(self, task: str) -> Budgets:
        return self.task_budgets.get(task, self.budgets)

    def actions_of(self, task: str) -> ActionSpace:
        return self.task_actions.get(task, self.actions)

    def conditions(self) -> dict[str, object]:
        """What two runs must share for their results to be merged. A scored run's folder is named by their hash."""
        names = {"track": self.track, "protocol": self.protocol_id, "profile": self.profile and self.profile.casefold()}
        return {
            **names,
            "seed": self.seed,
            **fields_of(self.budgets),
            **({"task_budgets": sorted(self.task_budgets.items())} if self.task_budgets else {}),
            **({"original episode": branch.episode_id} if (branch := self.settings.branch) else {}),
            "schedule": [slot.name for slot in self.schedule],
        }


def differences(first: Mapping[str, object], second: Mapping[str, object]) -> str:
    """The keys on which two sets of conditions differ, with both values where they are short."""
    return "; ".join(
        f"{key} differs" if isinstance(first.get(key, []), list) else f"{key} {first[key]}, not {second[key]}"
        for key in {**first, **second}
        if first.get(key) != second.get(key)
    )
