"""Naming the processors that a measured delay depends on."""

import os
import platform
import re
from collections import Counter
from functools import cache
from pathlib import Path


@cache
def this_machine() -> str:
    """Such as `AMD EPYC 7763, 8 cores, 2 x NVIDIA A100`. A run is published, so the host's name is left out."""
    cpu = next(iter(_stated("cpuinfo", "model name")), platform.machine())
    cards = Counter(_stated("driver/nvidia/gpus/*/information", "Model"))
    cores = os.cpu_count() or 1
    return ", ".join([cpu, f"{cores} core{'s' * (cores > 1)}", *(f"{n} x {card}" for card, n in cards.items())])


def _stated(files: str, key: str) -> list[str]:
    texts = (path.read_text(errors="replace") for path in Path("/proc").glob(files))
    return [value.strip() for text in texts for value in re.findall(rf"^{key}\s*:(.+)", text, re.MULTILINE)]
