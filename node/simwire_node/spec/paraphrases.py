"""Reading a family's paraphrases of its instructions."""

from collections import defaultdict
from functools import cache
from pathlib import Path


@cache
def read_paraphrases(path: Path | None) -> dict[tuple[str, int], list[str]]:
    """By task and level. A line that starts with # is a comment."""
    texts = defaultdict(list)
    for line in path.read_text("utf-8-sig").splitlines() if path else ():
        if line.strip() and not line.startswith("#"):
            task, level, text = line.split("\t")
            texts[task, int(level)].append(text.strip())
    return dict(texts)
