"""A recorded episode as arrays. What the run kept is read, and the rest is made by replay."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, NamedTuple, TypeVar, get_args

import msgspec
import numpy as np
from numpy.typing import NDArray

from simwire._frames import Frames, FrameSource
from simwire._replays import replay
from simwire_bus.errors import SimwireError, UsageError
from simwire_bus.stored.event_lines import MAX_EVENT_BYTES
from simwire_bus.stored.events import Frame, LoggedImage
from simwire_bus.stored.layout import EVENTS, GEOMETRY
from simwire_bus.stored.run import RendererName
from simwire_bus.stored.summary.schema import Row
from simwire_bus.stored.versioned import Unreadable
from simwire_bus.wire.calling import Moment, Turn
from simwire_evidence.frames import stored_frames
from simwire_evidence.manifest import evidence_of, file_hash, inside
from simwire_evidence.trace import read_trace

_Value = TypeVar("_Value")
_RENDERERS = get_args(RendererName)
_OPEN_EPISODES = 8


class _Named(dict[str, _Value]):
    """A dict whose KeyError lists its keys."""

    def __missing__(self, name: str) -> _Value:
        raise KeyError(f"{name!r} is none of {list(self)}" if self else f"there is no {name!r}, nor any other here")


class _States(dict[str, NDArray[Any]]):
    """The fields of the state that the policy was shown."""

    def __missing__(self, name: str) -> NDArray[Any]:
        shown = f"only {', '.join(self)}" if self else "no state"
        raise KeyError(f"the policy was shown {shown}. `geometry` has true positions, such as the hand's: point:tcp")


class Geometry(Mapping[str, NDArray[np.float64]]):
    """The position of each body and point by its ID, with a row for each state. What is unknown is NaN.

    `quaternions` has their orientations in the same way, and `records` each state's whole record.
    """

    def __init__(self, records: list[dict[str, Any]]) -> None:
        self.records = records
        self._positions = self._arrays("position", 3)

    @cached_property
    def quaternions(self) -> Mapping[str, NDArray[np.float64]]:
        return self._arrays("quaternion", 4)

    def __getitem__(self, name: str) -> NDArray[np.float64]:
        return self._positions[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._positions)

    def __len__(self) -> int:
        return len(self._positions)

    def _arrays(self, key: str, size: int) -> _Named[NDArray[np.float64]]:
        arrays = _Named[NDArray[np.float64]]()
        for index, record in enumerate(self.records):
            for entity in record["entities"]:
                if entity["id"] not in arrays:
                    arrays[entity["id"]] = np.full((len(self.records), size), np.nan)
                arrays[entity["id"]][index] = entity[key] or np.nan
        return arrays


class RecordedEpisode:
    """One episode's evidence. It is shared by all who ask, so each of its arrays is handed out as a copy."""

    def __init__(self, root: Path, row: Row) -> None:
        if row.evidence is None:
            raise UsageError(f"{row.task} episode {row.episode} was not played, so there is nothing to read")
        self._directory, self._folder, self._manifest = evidence_of(row, root)
        if (start := self._manifest.start) is None:
            raise Unreadable(f"{self._folder} does not say which episode it holds")
        self._check(EVENTS)
        self._contracts, self._trace = start.task_spec, read_trace(self._directory, self._folder)
        self._count = len(self._trace.actions) + 1
        self._cameras: dict[tuple[str, str | None, bool], Frames] = {}

    @property
    def actions(self) -> NDArray[Any]:
        contract = self._contracts["action"]
        return np.array(self._trace.actions, contract["dtype"]).reshape(-1, contract["size"])

    @property
    def rewards(self) -> NDArray[np.float64]:
        return np.array(self._trace.rewards, np.float64)

    @property
    def decisions(self) -> NDArray[np.int64]:
        return np.array(self._trace.decisions, np.int64)

    @property
    def log(self) -> Mapping[str, Any]:
        logs = self._trace.logs
        names = dict.fromkeys(name for log in logs for name in log)
        return _Named({name: _series([log.get(name) for log in logs]) for name in names})

    @property
    def states(self) -> Mapping[str, NDArray[Any]]:
        return _States({name: array.copy() for name, array in self._states.items()})

    @property
    def geometry(self) -> Geometry:
        return Geometry(self._geometry)

    def frames(self, camera: str | None, renderer: str | None, *, depth: bool) -> Frames:
        shown = self._contracts["observation"]
        cameras = [name for name, contract in shown["cameras"].items() if contract["depth"] or not depth]
        names = {name.lower(): name for name in cameras} | shown.get("aliases", {})
        if camera is None and not cameras:
            raise UsageError("the policy was shown no " + ("depth" if depth else "camera: name one to film it from"))
        name = cameras[0] if camera is None else names.get(camera.strip().lower(), camera)
        if depth and name not in cameras:
            raise UsageError(f"{name[:80]!r} is no camera with depth. This episode has {', '.join(cameras) or 'none'}.")
        if (renderer := renderer and renderer.strip().lower()) not in (None, *_RENDERERS):
            raise UsageError(f"renderer must be {' or '.join(_RENDERERS)}")
        if (key := (name, renderer, depth)) not in self._cameras:
            pictures = {control: frame.depth if depth else frame.images for control, frame in self._frames.items()}
            recorded = {control: each[name] for control, each in pictures.items() if name in each and not renderer}
            source = FrameSource(self._directory, self._folder, name, depth, renderer, recorded, self._count)
            self._cameras[key] = Frames(source)
        return self._cameras[key]

    @cached_property
    def _frames(self) -> dict[int, Frame]:
        """By control, each frame of the state in which the next action was taken: not one from before a restart."""
        restarts = np.array(self._trace.restarts)
        frames = stored_frames(self._folder)
        return {each.control: each for each in frames if each.counters.restarts == (restarts <= each.control).sum()}

    @cached_property
    def _states(self) -> dict[str, NDArray[Any]]:
        if not (names := self._contracts["observation"]["state"]):
            return {}
        is_kept = len(self._frames) == self._count
        moments = list(self._frames.values()) if is_kept else self._replayed(geometry=False)
        return {name: _rows([moment.state[name] for moment in moments]) for name in names}

    @cached_property
    def _geometry(self) -> list[dict[str, Any]]:
        records = {}
        if GEOMETRY in self._manifest.files:
            with self._check(GEOMETRY).open("rb") as file:
                lines = map(msgspec.json.decode, iter(lambda: file.readline(MAX_EVENT_BYTES), b""))
                records = {line.pop("control"): line for line in lines}
        if len(records) == self._count:
            return list(records.values())
        return [moment.geometry or {} for moment in self._replayed(geometry=True)]

    def _replayed(self, *, geometry: bool) -> list[Moment]:
        moments: dict[int, Moment] = {}

        def keep(answer: Turn) -> None:
            assert isinstance(answer, Moment)
            moments[answer.control] = answer

        replay(self._folder, keep, geometry=geometry)
        if len(moments) < self._count:
            raise SimwireError(f"{self._folder.name} broke before its first state")
        return list(moments.values())[: self._count]

    def _check(self, name: str) -> Path:
        if file_hash(path := inside(self._directory, self._folder / name)) != self._manifest.files.get(name):
            raise Unreadable(f"{path} does not match its hash in the manifest")
        return path


class EvidenceLink(NamedTuple):
    """An episode of the run in `root`. It holds nothing of the evidence, since a run may have thousands."""

    root: Path
    row: Row

    def open(self) -> RecordedEpisode:
        return _opened(self.root, msgspec.json.encode(self.row))


@lru_cache(maxsize=_OPEN_EPISODES)
def _opened(root: Path, row: bytes) -> RecordedEpisode:
    return RecordedEpisode(root, msgspec.json.decode(row, type=Row))


def _rows(values: Sequence[Any]) -> NDArray[Any]:
    """One array of them all. If their lengths differ, it is an array of arrays."""
    arrays = [np.asarray(value) for value in values]
    if len({array.shape for array in arrays}) > 1:
        ragged = np.empty(len(arrays), object)
        ragged[:] = arrays
        return ragged
    stacked: NDArray[Any] = np.stack(arrays)
    return stacked.astype(np.float64) if stacked.dtype == object else stacked  # JSON has null for NaN


def _series(values: Sequence[Any]) -> Any:
    if all(value is None or isinstance(value, float) for value in values):
        return np.array(values, np.float64)
    return [value.array().copy() if isinstance(value, LoggedImage) else value for value in values]
