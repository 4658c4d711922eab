"""The file that a privileged agent hands in: a .npz with `actions`, and optionally the instance that they are for."""

import io
import math
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from tokenize import TokenError
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from simwire_bus.errors import UsageError
from simwire_bus.stored.action_space import ActionSpace
from simwire_bus.stored.files import write_whole

_FORMAT = 1
MAX_FILE_BYTES = 2**20
_SAVE = "save it with np.savez(FILE, actions=actions)"
_DAMAGE = (zipfile.BadZipFile, zlib.error, ValueError, TypeError, EOFError, RuntimeError, OSError, TokenError)


class TrajectoryFormat(NamedTuple):
    """What a trajectory for `task` must be. `instances` has the hash of each task's instance."""

    task: str
    actions: ActionSpace
    horizon: int | None
    instances: Mapping[str, str]


def write_trajectory(path: Path, actions: NDArray[np.float64], instance_sha256: str) -> None:
    if path.is_dir():
        raise UsageError(f"save takes the path of a file, such as solution.npz, and {path.resolve()} is a folder")
    path.parent.mkdir(parents=True, exist_ok=True)
    data = io.BytesIO()
    np.savez(data, actions=actions, instance_sha256=instance_sha256, format_version=_FORMAT)
    write_whole(path, data.getvalue())


def read_trajectory(path: Path, form: TrajectoryFormat) -> NDArray[np.float64]:
    """The actions of a file that anyone may have made, clipped, one to a row. Nothing is unpickled."""
    try:
        arrays = _read_arrays(path)
        _check_labels(arrays, form)
        return _actions(arrays, form)
    except UsageError as error:
        raise UsageError(f"{path} is refused: {error}") from None


def _read_arrays(path: Path) -> dict[str, NDArray[Any]]:
    with path.open("rb") as file:
        data = file.read(MAX_FILE_BYTES + 1)
    if len(data) > MAX_FILE_BYTES:
        raise _oversized()
    if data.startswith(b"\x80"):
        raise UsageError(f"it is a pickle, which is never loaded; {_SAVE}")
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            members = [member for member in archive.infolist() if member.filename.endswith(".npy")]
            if sum(member.file_size for member in members) > MAX_FILE_BYTES:
                raise _oversized()
            return {member.filename.removesuffix(".npy"): _read_array(archive, member) for member in members}
    except _DAMAGE:
        raise UsageError(f"it is not a .npz file, or it is damaged; {_SAVE}") from None


def _read_array(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> NDArray[Any]:
    """The header is read first, since NumPy makes room for whatever shape it claims."""
    npy: Any = np.lib.format
    with archive.open(member) as file:
        content = io.BytesIO(file.read(MAX_FILE_BYTES))
    read_header = npy.read_array_header_1_0 if npy.read_magic(content) == (1, 0) else npy.read_array_header_2_0
    shape, _, dtype = read_header(content)
    if dtype.hasobject:
        raise UsageError(f"{member.filename:.80} is a pickle (an array of objects), which is never loaded")
    if math.prod(abs(length) or 1 for length in shape) * (dtype.itemsize or 1) > MAX_FILE_BYTES:
        raise _oversized()
    content.seek(0)
    array: NDArray[Any] = npy.read_array(content, allow_pickle=False)
    return array


def _check_labels(arrays: dict[str, NDArray[Any]], form: TrajectoryFormat) -> None:
    if "format_version" in arrays and arrays["format_version"].ravel().tolist() != [_FORMAT]:
        raise UsageError(f"its format_version is not {_FORMAT}, which is all that this simwire reads: upgrade it")
    if (label := arrays.get("instance_sha256")) is None:
        return
    value = label.item() if label.size == 1 else None
    stated = (value.decode("latin-1") if isinstance(value, bytes) else str(value)).strip().lower()
    if stated != form.instances[form.task]:
        owner = next((name for name, sha256 in form.instances.items() if sha256 == stated), "no pinned task")
        raise UsageError(f"its instance_sha256 is the hash of another instance: that of {owner}, not of {form.task}")


def _actions(arrays: dict[str, NDArray[Any]], form: TrajectoryFormat) -> NDArray[np.float64]:
    actions, size = arrays.get("actions"), len(form.actions.columns)
    if actions is None:
        raise UsageError(f"it has no array named actions (it has {', '.join(arrays)[:200] or 'none'}); {_SAVE}")
    if actions.dtype.kind not in "fiu":
        raise UsageError(f"its actions have the dtype {actions.dtype!s:.80}, and must be floats or integers")
    if actions.ndim != 2 or actions.shape[1] != size:
        raise UsageError(f"its actions have the shape {actions.shape}, and must have (T, {size})")
    if form.horizon and len(actions) > form.horizon:
        raise UsageError(f"it has {len(actions)} actions, and the limit is {form.horizon}")
    if not np.isfinite(actions).all():
        row, column = np.argwhere(~np.isfinite(actions))[0]
        raise UsageError(f"value {column} of action {row} is {actions[row, column]}, which is not finite")
    return np.asarray(np.clip(actions, form.actions.lows, form.actions.highs), np.float64)


def _oversized() -> UsageError:
    return UsageError(f"it is too large: the limit is {MAX_FILE_BYTES // 2**20} MiB, packed or unpacked")
