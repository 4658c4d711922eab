"""Downloading pinned files from a data set on the Hugging Face hub, in a way that a later call resumes."""

import os
import shutil
import sys
import time
from collections.abc import Mapping
from http import HTTPStatus
from http.client import HTTPException
from pathlib import Path
from typing import Any
from urllib.error import HTTPError
from urllib.parse import quote
from urllib.request import Request, urlopen

from tqdm import tqdm

from simwire_bus.errors import SimwireError, explain
from simwire_pins.libero.files import Content

_HUB = "https://huggingface.co"
_PAUSES_S = (0.0, 0.5, 2.0, 5.0)
"""Before each try of a file. A try that gets further starts the count again."""
_SILENCE_S = 60
_BLOCK_BYTES = 1 << 16
_REFUSALS = (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN, HTTPStatus.NOT_FOUND)


def download(data_set: str, files: Mapping[str, Content], folder: Path, kept: Path) -> None:
    """Fill `folder` with `files`. Until all are there, `kept` holds what has arrived, named by its hash."""
    endpoint = os.environ.get("HF_ENDPOINT", "").strip().rstrip("/") or _HUB
    paths = {content: path for path, content in files.items()}
    kept.mkdir(exist_ok=True)
    total, done = sum(each.size_bytes for each in paths), sum(_size(kept / each.blake3) for each in paths)
    seconds = 0.1 if sys.stderr.isatty() else 10
    with tqdm(desc=data_set, total=total, initial=done, unit="B", unit_scale=True, mininterval=seconds) as progress:
        for content, path in paths.items():
            url = f"{endpoint}/datasets/{data_set}/resolve/main/{quote(path)}"
            _complete(kept / content.blake3, url, content, progress)
    for path, content in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(kept / content.blake3, folder / path)
    shutil.rmtree(kept)


def _complete(part: Path, url: str, content: Content, progress: Any) -> None:
    """Download the rest of a file, and check it. What an earlier call left may be damaged, and is then replaced."""
    inherited = part.exists()
    if _size(part) < content.size_bytes:
        _download_with_retries(part, url, content.size_bytes, progress)
    if Content.of(part.read_bytes()) == content:
        return
    progress.update(-_size(part))
    part.unlink()
    if not inherited:
        raise SimwireError(f"{url} is not the file that scores are defined on: check HF_ENDPOINT and your proxy.")
    _complete(part, url, content, progress)


def _download_with_retries(part: Path, url: str, size: int, progress: Any) -> None:
    pauses, furthest = list(_PAUSES_S), _size(part)
    while True:
        time.sleep(pauses.pop(0))
        try:
            return _append(part, url, size, progress)
        except (OSError, HTTPException, ValueError) as error:
            if _size(part) > furthest:
                pauses, furthest = list(_PAUSES_S), _size(part)
            if (
                not pauses
                or isinstance(error, ValueError)
                or (isinstance(error, HTTPError) and error.code in _REFUSALS)
            ):
                raise SimwireError(
                    f"cannot download {url} ({explain(error)}). `simwire setup --track libero` goes on from here, on "
                    "any machine that has a network and shares this SIMWIRE_HOME."
                ) from None


def _append(part: Path, url: str, size: int, progress: Any) -> None:
    start = _size(part)
    request = Request(url, headers={"Range": f"bytes={start}-"} if start else {})
    if token := os.environ.get("HF_TOKEN", "").strip():
        request.add_unredirected_header("Authorization", f"Bearer {token}")
    with urlopen(request, timeout=_SILENCE_S) as reply, part.open("ab", buffering=0) as file:
        if reply.status != HTTPStatus.PARTIAL_CONTENT:
            progress.update(-start)
            file.truncate(0)
        while _size(part) <= size and (block := reply.read1(_BLOCK_BYTES)):
            progress.update(file.write(block))
        if reply.length and _size(part) < size:
            raise ConnectionError("the connection closed early")


def _size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0
