"""The folder that one mailbox owns: which it is, what an earlier run left in it, and how files get into it."""

import json
import re
from itertools import count
from pathlib import Path
from typing import Any, BinaryIO

from simwire_bus.errors import UsageError
from simwire_bus.stored.files import locked, try_lock, write_whole

FORMAT_VERSION = 1
_MARKER, _OWNER = ".simwire-mailbox", ".owner"


class MailboxFolder:
    """The folder of one mailbox: the first of `root`, `root/worker-2`, ... that no living mailbox owns."""

    def __init__(self, root: Path) -> None:
        try:
            root.mkdir(parents=True, exist_ok=True)
            _check_private(root)
            with locked(root / _MARKER):
                _close_abandoned(root)
                self.path, self._lock = _first_free(root)
            (self.path / "frames").mkdir(exist_ok=True)
        except OSError as error:
            raise UsageError(f"cannot use {root} as the mailbox ({error.strerror}): name another directory") from None
        self.answer = self.path / "answer.json"

    def write(self, name: str, data: bytes) -> str:
        write_whole(self.path / name, data)
        return name

    def write_observation(self, status: str, **fields: Any) -> None:
        _write_observation(self.path, status, fields)

    def clear(self, status: str) -> None:
        """Take back the observation, and then its frames and its answer."""
        self.write_observation(status)
        _delete_frames_and_answer(self.path)


def _check_private(root: Path) -> None:
    """Refuse a folder with a user's own files, or with a run's results, which name its seed and its outcomes."""
    if any(root.iterdir()) and not (root / _MARKER).exists():
        raise UsageError(f"{root} holds other files: give the mailbox a new or empty directory, apart from the results")
    for path in root.rglob("run.json"):
        if path.is_file() and b'"protocol_id"' in path.read_bytes():
            raise UsageError(f"the actor could read the results in {path.parent}: keep them outside the mailbox")


def _close_abandoned(root: Path) -> None:
    for folder in (root, *root.glob("worker-*")):
        if (folder / _OWNER).exists() and (lock := try_lock(folder / _OWNER)):
            with lock:
                _write_observation(folder, "closed", {})
                _delete_frames_and_answer(folder)


def _first_free(root: Path) -> tuple[Path, BinaryIO]:
    numbers, folder = count(2), root
    while not (lock := try_lock(folder / _OWNER)):
        folder = root / f"worker-{next(numbers)}"
        folder.mkdir(exist_ok=True)
    return folder, lock


def _write_observation(folder: Path, status: str, fields: dict[str, Any]) -> None:
    """Write observation.json with one field a line, since an indented matrix costs an agent many tokens."""
    record = {"format_version": FORMAT_VERSION, "status": status, **fields}
    lines = (f'  "{name}": {json.dumps(value, default=lambda array: array.tolist())}' for name, value in record.items())
    write_whole(folder / "observation.json", ("{\n" + ",\n".join(lines) + "\n}\n").encode())


def _delete_frames_and_answer(folder: Path) -> None:
    frames = [path for path in folder.glob("frames/*") if re.fullmatch(r"[0-9a-f]{6}-\d+-.+\.(png|npy)", path.name)]
    for path in (*frames, folder / "answer.json"):
        if not path.is_dir():
            path.unlink(missing_ok=True)
