"""A camera's pictures of a recorded episode, as a sequence that loads or draws each when it is asked for."""

import operator
import os
import tempfile
import weakref
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, SupportsIndex

import numpy as np
from numpy.typing import DTypeLike, NDArray

from simwire._replays import replay
from simwire_bus.errors import SimwireError
from simwire_bus.stored.layout import RunDirectory
from simwire_bus.stored.pixels import pixel_hash
from simwire_bus.wire.calling import DrawnPicture, Turn
from simwire_evidence.images import ImageHashes, decode_picture, has_png, load_image


@dataclass(frozen=True)
class FrameSource:
    """Where a camera's pictures come from. `recorded` has the hashes that the record states, by control."""

    directory: RunDirectory
    folder: Path
    camera: str
    depth: bool
    renderer: str | None
    recorded: Mapping[int, ImageHashes]
    count: int


class _Place(NamedTuple):
    """Of a drawn PNG, in a temporary file that has no name."""

    descriptor: int
    length: int
    offset: int


class Frames(Sequence[NDArray[Any]]):
    """A camera's pictures: item k is the one after k controls. A slice, or a list of indices, gives one array.

    A stored PNG is loaded. Any other picture is drawn by replay, and must have its hash if the record states one.
    """

    def __init__(self, source: FrameSource) -> None:
        self._source = source
        self._drawn: dict[int, _Place] = {}

    def __len__(self) -> int:
        return self._source.count

    def __getitem__(self, index: SupportsIndex | slice | Sequence[int]) -> NDArray[Any]:  # type: ignore[override]
        controls = range(len(self))
        if isinstance(index, slice):
            return self._stacked(controls[index])
        try:
            if np.ndim(index):  # type: ignore[arg-type]
                return self._stacked([controls[each] for each in index])  # type: ignore[union-attr]
            control = controls[operator.index(index)]  # type: ignore[arg-type]
        except IndexError:
            raise IndexError(f"this episode has the frames 0 to {len(self) - 1}") from None
        self._draw([control])
        return self._picture(control)

    def __iter__(self) -> Iterator[NDArray[Any]]:
        self._draw(range(len(self)))
        return map(self._picture, range(len(self)))

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return np.asarray(self[:], dtype)

    def __reduce__(self) -> tuple[type, tuple[FrameSource]]:
        return Frames, (self._source,)

    def __repr__(self) -> str:
        return f"<Frames: {len(self)} of {self._source.camera}, in {self._source.folder.name}>"

    def _stacked(self, controls: Sequence[int]) -> NDArray[Any]:
        self._draw(controls)
        return np.stack(list(map(self._picture, controls))) if controls else self[:1][:0]

    def _is_missing(self, control: int) -> bool:
        hashes = self._source.recorded.get(control)
        return control not in self._drawn and not (hashes and has_png(self._source.directory, hashes))

    def _draw(self, controls: Sequence[int]) -> None:
        """The first replay draws only what is asked for. A second draws all the rest, so that a loop needs no more."""
        if not any(map(self._is_missing, controls)):
            return
        source, places = self._source, dict[int, _Place]()
        missing = list(filter(self._is_missing, range(len(self)) if self._drawn else controls))
        file = tempfile.TemporaryFile()  # noqa: SIM115 - it lives as long as this sequence
        weakref.finalize(self, file.close)

        def keep(answer: Turn) -> None:
            assert isinstance(answer, DrawnPicture)
            places[answer.control] = _Place(file.fileno(), len(answer.png), file.tell())
            file.write(answer.png)

        wanted = {"camera": source.camera, "depth": source.depth, "renderer": source.renderer}
        replay(source.folder, keep, controls=missing, **wanted)
        file.flush()
        if lacking := set(missing) - places.keys():
            raise SimwireError(f"{source.folder.name} broke before its frame {min(lacking)}")
        self._drawn |= places

    def _picture(self, control: int) -> NDArray[Any]:
        source, hashes = self._source, self._source.recorded.get(control)
        if hashes and has_png(source.directory, hashes):
            return load_image(source.directory, hashes)
        picture = decode_picture(os.pread(*self._drawn[control]))
        assert picture is not None
        if hashes and pixel_hash(picture) != hashes.pixels:
            raise SimwireError(
                f"frame {control} of {source.camera} was not kept, and this machine draws other pixels than the policy "
                'saw, as another GL driver does. To take those that it draws, pass renderer="native".'
            )
        return picture
