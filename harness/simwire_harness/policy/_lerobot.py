"""What follows `--policy lerobot:`, as the checkpoint that it names."""

import re

from simwire_bus.errors import UsageError
from simwire_bus.stored.files import user_path

PREFIX = "lerobot:"
FACTORY = "simwire_client.lerobot.policy:LeRobotPolicy"
_INSIDE_A_TRAINING_RUN = ("", "pretrained_model", "last/pretrained_model", "checkpoints/last/pretrained_model")
_HUB_NAME = re.compile(r"\w[\w.-]*/[\w.-]+", re.ASCII)


def find_checkpoint(text: str) -> str:
    """The folder that has config.json, at or below the one named, or else a Hub name."""
    path = user_path(text)
    if text and path.is_dir():
        for inside in _INSIDE_A_TRAINING_RUN:
            if (path / inside / "config.json").is_file():
                return str(path / inside)
        raise UsageError(f"{path} has no config.json: name a checkpoint's pretrained_model folder")
    if not _HUB_NAME.fullmatch(text):
        raise UsageError(
            f"{text!r} is no folder: after {PREFIX} give a checkpoint's, or a Hub name such as lerobot/smolvla_libero"
        )
    return text
