"""Who may take up what earlier commands earned: only a command with --continue, whose policy is not known to differ."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

from simwire_bus.errors import UsageError
from simwire_bus.stored.layout import RunDirectory
from simwire_bus.stored.records import Attempt, PolicyIdentity
from simwire_harness.console import counted
from simwire_harness.policy.same_policy import known_changes
from simwire_harness.run._advice import Again
from simwire_node.attempts.ledger import INTERRUPTED


@dataclass(frozen=True)
class Admission:
    """Decides whether a command may play in a run that has earlier attempts.

    `policy` is today's, if the command plays one. It is `connected` if it plays on a node that is not its own.
    """

    profile: str | None
    policy: PolicyIdentity | None
    continue_: bool
    again: Again
    connected: bool = False

    def check(self, root: Path, attempts: Sequence[Attempt]) -> None:
        """Refuse what the ledger alone shows to be wrong. It writes nothing, and so comes before all else."""
        certain = [attempt for attempt in attempts if _has_earned(attempt)]
        if self.policy and (different := known_changes(certain, self.policy)):
            self.refuse_another_policy(root, certain, different)
        if not self.continue_ and (earned := [attempt for attempt in attempts if may_have_earned(attempt)]):
            episodes = counted(len({attempt.claim.slot.name for attempt in earned}), "episode")
            ways = [
                f"{self._holder(root)} holds {episodes} that an earlier command played, and simwire cannot always see "
                "whether a policy has changed since.",
                f"If it is the same policy, go on: {self.again(root, [])}",
                f"If it is another, {self._anew}.",
                *self._look(root, earned),
            ]
            raise UsageError("\n".join(ways))

    def refuse_another_policy(self, root: Path, attempts: Sequence[Attempt], different: Sequence[str]) -> NoReturn:
        ways = [
            f"{self._holder(root)} holds a run of another policy: {'; '.join(different)}.",
            f"One score is one policy's. To evaluate this one, {self._anew}.",
            *self._look(root, attempts),
        ]
        raise UsageError("\n".join(ways))

    def _holder(self, root: Path) -> str:
        return str(root) if self.profile is None else f"the profile {self.profile}"

    @property
    def _anew(self) -> str:
        if self.connected:
            other = "another --output-dir or --overwrite" if self.profile is None else "another --profile"
            return f"start `simwire serve` anew, with {other}"
        if self.profile is None:
            return "choose another --output-dir, or discard that run with --overwrite"
        return "choose another --profile, and another --output-dir if you gave one"

    def _look(self, root: Path, attempts: Sequence[Attempt]) -> list[str]:
        """A scored run's earlier results may be in another folder, and a command that was killed left no summary."""
        for folder in (root, *(Path(each.output_dir) for each in reversed(attempts) if each.output_dir)):
            if RunDirectory(folder).summary_file.exists():
                return [f"To only look: simwire report {shlex.quote(str(folder))}, or simwire.load({str(folder)!r})"]
        return []


def may_have_earned(attempt: Attempt) -> bool:
    """Whether any control of the attempt ran.

    Also true where the ledger cannot tell: the attempt is being played, or its node died and left no counters.
    """
    return _has_earned(attempt) or attempt.result in (None, INTERRUPTED)


def _has_earned(attempt: Attempt) -> bool:
    """Whether it has an outcome, or controls are known to have run in it."""
    result = attempt.result
    ended_with_some = result is not None and (result.success is not None or result.counters.controls > 0)
    return ended_with_some or any(each.controls for each in attempt.claim.breaks)
