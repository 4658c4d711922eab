"""The setting `save_inputs`: requests written to disk, so that a user can see what the model is sent."""

import json
import math
import re
import secrets
from typing import Any

import numpy as np
from PIL import Image

from simwire_bus.errors import SimwireError, UsageError
from simwire_bus.stored.files import check_writable, user_path
from simwire_bus.wire.messages import Array
from simwire_client.bridges._adapter import Request
from simwire_client.bridges._provider import FORMAT_VERSION, as_json_types


class InputSaver:
    """Keeps the first `calls` requests of each episode, or all for None. Several workers may share the folder."""

    def __init__(self, root: str, calls: int | None) -> None:
        self._root = user_path(root)
        self._calls = math.inf if calls is None else calls
        self._folder = self._root
        self._saved = 0
        try:
            self._root.mkdir(parents=True, exist_ok=True)
            check_writable(self._root)
        except OSError as error:
            raise UsageError(f"save_inputs must be a folder that can be written: {error}") from None

    def begin(self, instruction: str, episode_index: int) -> None:
        words = "-".join(re.findall("[a-z0-9]+", instruction.lower()))[:60]
        self._folder = self._root / f"{words}-{episode_index}-{secrets.token_hex(4)}"
        self._saved = 0

    def save(self, request: Request, step: int, provider: str) -> None:
        if self._saved >= self._calls:
            return
        self._saved += 1
        images: dict[str, Array] = {}

        def describe(array: Array) -> dict[str, Any]:
            header = {"dtype": array.dtype.name, "shape": list(array.shape)}
            if array.dtype != np.uint8:
                return {**header, "values": array.tolist()}
            frames = array.reshape(-1, *array.shape[-3:])
            named = {f"step-{step:04}-{number}.png": frame for number, frame in enumerate(frames, len(images))}
            images.update(named)
            return {**header, "files": list(named)}

        fields = as_json_types(request, describe)
        record = {"format_version": FORMAT_VERSION, "step": step, "request": fields, "provider": json.loads(provider)}
        try:
            self._folder.mkdir(exist_ok=True)
            for name, image in images.items():
                Image.fromarray(image).save(self._folder / name, compress_level=1)
            (self._folder / f"step-{step:04}.json").write_text(json.dumps(record, indent=2) + "\n")
        except OSError as error:
            raise SimwireError(f"cannot save the model's inputs in {self._folder}: {error}") from None
