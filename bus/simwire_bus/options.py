"""The options of a run, as one record for the flags, the parameter file and the keywords of `simwire.evaluate`.

Each field is declared once, with its flag. Those that run.json stores are inherited from `Settings`.
"""

import difflib
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any, TypeVar

from simwire_bus.errors import UsageError
from simwire_bus.flags import (
    AGAIN,
    ENV,
    EPISODES,
    PLACE,
    POLICY,
    RECORD,
    Flag,
    count,
    flag_of,
    flags_of,
    read_integer,
    read_seconds,
    seconds,
)
from simwire_bus.stored.files import user_path
from simwire_bus.stored.layout import owning_run
from simwire_bus.stored.run import Settings

PathLike = str | os.PathLike[str]
MAX_BRANCHES = 100
_FREE_IN_A_RERUN = ("oracle", "geometry", "evidence", "renderer", "cameras", "clip_actions")
"""None of these settings moves the simulator."""
FIXED_IN_A_RERUN = (
    *(each.name for each in fields(Settings) if each.name not in _FREE_IN_A_RERUN),
    *("workers", "ray", "connect", "manifest"),
)
_Options = TypeVar("_Options", bound="RunOptions")


def read_path(text: str, *, exists: bool, folder: bool | None) -> Path:
    """A path as it was typed: one that `exists`, to read, or else one to write at. `folder=None` takes either kind."""
    if not text.strip():
        raise ValueError("the path is empty")
    if "\0" in text:
        raise ValueError("a path cannot hold a NUL character")
    path = user_path(text)
    if os.access(path, os.F_OK):
        if folder not in (None, path.is_dir()):
            raise ValueError(f"{path} is a file, not a folder" if folder else f"{path} is a folder, not a file")
        if not os.access(path, os.R_OK):
            raise ValueError(f"{path} is not readable")
    elif exists:
        raise ValueError(f"{path} does not exist")
    if exists and folder is False:
        return path  # a pipe, such as /dev/stdin, has no real path
    path = Path(os.path.realpath(path))
    if not exists and (run := owning_run(path)):
        raise ValueError(f"that would write among the files of the run in {run}: choose another path")
    return path


read_folder = partial(read_path, exists=False, folder=True)
read_new_file = partial(read_path, exists=False, folder=False)
read_file = partial(read_path, exists=True, folder=False)
read_run_path = partial(read_path, exists=True, folder=None)


def read_controls(text: str) -> list[int]:
    """The controls that a rerun branches from, in order."""
    controls = sorted({read_integer(word, range(10**9)) for word in text.replace(",", " ").split()})
    if not 0 < len(controls) <= MAX_BRANCHES:
        raise ValueError(f"it must name from 1 to {MAX_BRANCHES} controls, such as 24 or 0,20,40")
    return controls


@dataclass(frozen=True, kw_only=True)
class RunOptions(Settings):
    """What every command that makes a run takes."""

    output_dir: Annotated[Path | None, Flag(RECORD, "Where the results go.", "DIR", read_folder)] = None
    overwrite: Annotated[bool, Flag(RECORD, "Discard the unscored run that --output-dir holds, and start anew.")] = (
        False
    )
    continue_: Annotated[bool, Flag(RECORD, "Go on with an earlier command's run: the policy is the same.")] = False
    env_python: Annotated[
        str | None, Flag(ENV, "Run the env in this Python, which has the base install.  [default: yours]", "PATH")
    ] = None
    env_timeout: Annotated[
        float | None, Flag(ENV, "For one call into the env.  [default: 300]", "S", partial(read_seconds, most=500))
    ] = None
    given: tuple[str, ...] = ()
    """The names of those that were given, and not left to their defaults."""

    def updated(self: _Options, values: Mapping[str, object], source: str | None = None) -> _Options:
        """Return a copy with these values, each checked.

        None restores a default. `source` is where they stand, if not in flags.
        """
        flags, checked = flags_of(type(self)), dict[str, object]()
        names, where = {name.rstrip("_"): name for name in flags}, f" in {source}" if source else ""
        for key, value in values.items():
            word = re.sub(r"[\s_-]+", "_", key.strip().lstrip("-")).lower().rstrip("_")
            if word not in names:
                nearest = difflib.get_close_matches(word[:80], flags, n=1)
                advice = f"Did you mean {nearest[0]}?" if nearest else f"The options are {', '.join(flags)}."
                raise UsageError(f"unknown option {key[:80]!r}{where}. {advice}")
            if (name := names[word]) in checked:
                raise UsageError(f"{word} is set twice{where}")
            try:
                checked[name] = None if value is None else flags[name].read(value)
            except ValueError as error:
                raise UsageError(f"invalid value for {name + where if source else flag_of(name)}: {error}") from None
        stated: dict[str, Any] = {name: value for name, value in (self.stated() | checked).items() if value is not None}
        return type(self)(**stated, given=tuple(stated))

    def stated(self) -> dict[str, object]:
        """The options that were given, with their values."""
        return {name: getattr(self, name) for name in self.given}

    def over(self, settings: Settings) -> Settings:
        """Return `settings`, with the options that were given here in place of its own."""
        return replace(settings, **{f.name: getattr(self, f.name) for f in fields(Settings) if f.name in self.given})

    @property
    def settings(self) -> Settings:
        return self.over(Settings())


@dataclass(frozen=True, kw_only=True)
class Options(RunOptions):
    """What `simwire eval` and `simwire.evaluate` take."""

    policy: Annotated[
        str,
        Flag(
            POLICY,
            "Required: module:factory, expert, random, zero, mailbox, lerobot:CHECKPOINT, exec:COMMAND, or URLs.",
            "SPEC",
        ),
    ] = ""
    policy_args: Annotated[
        str | None, Flag(POLICY, "The factory's keyword arguments. They are recorded.", "JSON", shape="json")
    ] = None
    policy_python: Annotated[
        str | None, Flag(POLICY, "Run the policy in this Python, which has the base install.", "PATH")
    ] = None
    policy_timeout: Annotated[
        float | None, seconds(POLICY, "For one decision.  [default: the track's clock, or 300]")
    ] = None
    seed_policy: Annotated[bool, Flag(POLICY, "Seed random, NumPy and torch from each episode's policy seed.")] = False
    pdb: Annotated[bool, Flag(POLICY, "Let breakpoint() work, and open the debugger on an exception.")] = False
    workers: Annotated[int, count(PLACE, "Policy processes at once.", 1024)] = 1
    batch: Annotated[int | None, count(PLACE, "Envs for each policy process, by act_batch.", 256)] = None
    ray: Annotated[
        str | None, Flag(PLACE, "Run the workers on this Ray cluster, which shares the storage.", "ADDRESS")
    ] = None
    connect: Annotated[str | None, Flag(PLACE, "Use a node that `simwire serve` started.", "ENDPOINT")] = None
    view: Annotated[bool, Flag(PLACE, "Watch the first worker in a window.")] = False
    retry_interrupted: Annotated[bool, Flag(AGAIN, "Replay infrastructure errors, where the track allows.")] = False
    manifest: Annotated[
        Path | None, Flag(AGAIN, "Play the schedule of an earlier run again.", "RUN.JSON", read_run_path)
    ] = None


@dataclass(frozen=True, kw_only=True)
class ServeOptions(RunOptions):
    """What `simwire serve` takes."""

    port: Annotated[
        int, Flag(PLACE, "On 127.0.0.1.  [default: any free one]", "N", partial(read_integer, allowed=range(65536)))
    ] = 0
    ipc: Annotated[
        Path | None, Flag(PLACE, "Listen on sockets in this private folder, not on TCP.", "DIR", read_folder)
    ] = None
    dev: Annotated[bool, Flag(EPISODES, "No schedule and no score: reset to any task and seed, at any time.")] = False
    no_recorder: Annotated[bool, Flag(PLACE, "Start no recorder, since `simwire record` is run apart.")] = False
    key_file: Annotated[
        Path | None,
        Flag(PLACE, "Where the actor key goes, with mode 0600.  [default: a temporary one]", "FILE", read_new_file),
    ] = None
