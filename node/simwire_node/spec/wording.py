"""What one episode's policy is told under the perturbations of words, and the paraphrases that a family brings."""

from collections import defaultdict
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

from simwire_bus.errors import SimwireError
from simwire_bus.stored.records import Slot
from simwire_node.spec.looks import episode_draws
from simwire_node.spec.simulator import Round


@cache
def read_paraphrases(path: Path | None) -> dict[tuple[str, int], list[str]]:
    """Read a file of paraphrases, by task and level. A line that starts with # is a comment."""
    texts = defaultdict(list)
    for line in path.read_text("utf-8-sig").splitlines() if path else ():
        if line.strip() and not line.startswith("#"):
            task, level, text = line.split("\t")
            texts[task, int(level)].append(text.strip())
    return dict(texts)


class EpisodeWording:
    """The wording of one episode's instruction.

    `instruction` stands for the task's own. What a round adds to that is never reworded.
    """

    def __init__(
        self, levels: Mapping[str, int], seed: int, slot: Slot, original: str, paraphrases: Path | None
    ) -> None:
        self._original, self._level, self._silent = original, levels.get("wording"), "no-instruction" in levels
        self.instruction = "" if self._silent else original
        if self._level:
            if not (texts := read_paraphrases(paraphrases).get((slot.task, self._level))):
                raise SimwireError(f"{slot.task} has no paraphrase at level {self._level}")
            self.instruction = texts[int(episode_draws("wording", seed, slot).random() * len(texts))]

    def told(self, asked: str, parts: Round | None) -> tuple[str, Round | None]:
        """The instruction that the policy is given for what a simulator asks now, as a whole and in its parts."""
        if self._silent:
            return "", parts and Round("", "", parts.index)
        if not self._level:
            return asked, parts
        if self._original not in asked:
            raise SimwireError(f"the instruction {asked!r} lacks the task's own, so it has no paraphrase")
        return self._reworded(asked), parts and parts._replace(task=self._reworded(parts.task))

    def stated(self) -> dict[str, dict[str, Any]]:
        """The wording, as the evidence records it."""
        if self._level:
            texts = {"original": self._original, "text": self.instruction}
            return {"wording": {"level": self._level, **texts, "written_by": "model"}}
        return {"no-instruction": {}} if self._silent else {}

    def _reworded(self, text: str) -> str:
        return text.replace(self._original, self.instruction, 1)
