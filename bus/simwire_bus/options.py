"""The options of an evaluation, declared once for the command line, the parameter file and `simwire.evaluate`.

Each class is one purpose, which its docstring names. An option that is left out takes the default that its help states.
"""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal, TypedDict, get_args, get_type_hints

Kind = Literal["count", "seconds", "folder", "run", "several"]
PathLike = str | os.PathLike[str]


@dataclass(frozen=True)
class Offer:
    """How the command line offers an option. `kind` narrows its type, and `most` is the limit of a count."""

    help: str
    metavar: str | None = None
    kind: Kind | None = None
    most: int = 10**9


def _count(text: str, most: int = 10**9) -> Offer:
    return Offer(text, "N", "count", most)


def _seconds(text: str) -> Offer:
    return Offer(text, "S", "seconds")


class PolicyOptions(TypedDict, total=False):
    """The policy"""

    policy_args: Annotated[dict[str, Any] | str, Offer("The factory's keyword arguments. They are recorded.", "JSON")]
    policy_python: Annotated[PathLike, Offer("Run the policy in this Python, which has the base install.", "PATH")]
    policy_timeout: Annotated[float, _seconds("For one decision.  [default: 300]")]
    seed_policy: Annotated[bool, Offer("Seed random, NumPy and torch from each episode's policy seed.")]
    pdb: Annotated[bool, Offer("Let breakpoint() work, and open the debugger on an exception.")]


class EpisodeOptions(TypedDict, total=False):
    """Which episodes"""

    track: Annotated[str, Offer("The protocol; docs/reference/tracks.md lists them.  [default: mt50]", "NAME")]
    tasks: Annotated[str | Sequence[str], Offer("Names, buckets or sets such as MT10.  [default: all]", "A,B|SET|all")]
    schedule: Annotated[Literal["fast", "full"], Offer("")]
    seed: Annotated[int, Offer("The simulator's seed.  [default: the track's; 4042 on mt50]")]
    episodes: Annotated[int, _count("Episodes a task; on adapt and piper, an instance's first N.")]
    instances: Annotated[
        str | Sequence[int], Offer("On adapt and piper, only these of each task. Never scored.", "0,1")
    ]
    shard: Annotated[str, Offer("Play share I of N, from 0. `simwire merge` joins the shares.", "I/N")]


class LimitOptions(TypedDict, total=False):
    """An episode's limits"""

    max_steps: Annotated[int, _count("Lower the horizon to this many controls.")]
    max_policy_calls: Annotated[int, _count("End an episode after this many calls.")]
    replan_interval: Annotated[int, _count("Run at most this many actions of a chunk.")]
    budget_mode: Annotated[Literal["horizon"], Offer("The horizon binds, however many calls are left.")]
    episode_seconds: Annotated[float, _seconds("An episode's wall clock, on a track that has one.")]
    task_seconds: Annotated[float, _seconds("A task's wall clock, on a track that has one.")]
    clip_actions: Annotated[bool, Offer("Clip actions in the policy host, and count it.")]


class SightOptions(TypedDict, total=False):
    """What the policy sees"""

    renderer: Annotated[Literal["native", "raster"], Offer("OpenGL, or the CPU.  [default: native]")]
    image_orientation: Annotated[Literal["rot180", "native"], Offer("[default: the track's]")]
    oracle: Annotated[bool, Offer("Show the policy privileged state. Never scored.")]
    state_only_smoke: Annotated[bool, Offer("Check the pipeline: no images, no score.")]


class ConditionOptions(TypedDict, total=False):
    """Conditions"""

    delay: Annotated[
        int | str, Offer("Each decision arrives this many controls, or this long, late.", "3|100ms|measured")
    ]
    perturb: Annotated[
        str | Sequence[str],
        Offer("camera, light, texture, noise, wording, no-instruction; at level 1, 2 or 3.", "KIND[:2],..", "several"),
    ]
    cameras: Annotated[
        str | Sequence[str], Offer("Show these, in place of the track's.", "NAME[:WxH][:depth],..", "several")
    ]


class RecordOptions(TypedDict, total=False):
    """What is kept"""

    profile: Annotated[str, Offer("Score the run: each episode gets one attempt under this name.", "NAME")]
    output_dir: Annotated[PathLike, Offer("Where the results go.", "DIR", "folder")]
    overwrite: Annotated[bool, Offer("Discard the unscored run that --output-dir holds, and start anew.")]
    continue_: Annotated[bool, Offer("Go on with an earlier command's run: the policy is the same.")]
    evidence: Annotated[Literal["frames", "video", "actions"], Offer("video: no PNGs. actions: no MP4s too.")]
    geometry: Annotated[bool, Offer("Record the true geometry of every transition.")]
    construction: Annotated[Literal["cached", "literal"], Offer("literal is the slow reference reset.")]


class WorkerOptions(TypedDict, total=False):
    """Where it runs"""

    workers: Annotated[int, _count("Policy processes at once.", 1024)]
    batch: Annotated[int, _count("Envs for each policy process, by act_batch.", 256)]
    ray: Annotated[str, Offer("Run the workers on this Ray cluster, which shares the storage.", "ADDRESS")]
    connect: Annotated[str, Offer("Use a node that `simwire serve` started.", "ENDPOINT")]
    view: Annotated[bool, Offer("Watch the first worker in a window.")]


class AgainOptions(TypedDict, total=False):
    """After an earlier run"""

    retry_interrupted: Annotated[bool, Offer("Replay infrastructure errors, where the track allows.")]
    manifest: Annotated[PathLike, Offer("Play the schedule of an earlier run again.", "RUN.JSON", "run")]


class Options(
    PolicyOptions,
    EpisodeOptions,
    LimitOptions,
    SightOptions,
    ConditionOptions,
    RecordOptions,
    WorkerOptions,
    AgainOptions,
    total=False,
):
    """All that `simwire eval` takes beside the policy."""


NODE_GROUPS: tuple[type, ...] = (EpisodeOptions, LimitOptions, SightOptions, ConditionOptions, RecordOptions)
"""Those that `serve` and `teleop` take too."""
ALL_GROUPS: tuple[type, ...] = (PolicyOptions, *NODE_GROUPS, WorkerOptions, AgainOptions)


def declared(group: type) -> dict[str, tuple[Any, Offer]]:
    """Each option's type and flag, by its name in Python."""
    hints = get_type_hints(group, include_extras=True)
    return {name: (get_args(hint)[0], get_args(hint)[1]) for name, hint in hints.items()}


def flag_of(name: str) -> str:
    """A name that is a keyword of Python ends in an underscore there."""
    return "--" + name.rstrip("_").replace("_", "-")
