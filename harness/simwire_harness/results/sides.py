"""The runs of a comparison, and the one thing in which they differ."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import NamedTuple

from simwire_bus.errors import UsageError
from simwire_bus.stored.conditions import Conditions
from simwire_bus.stored.layout import RunDirectory
from simwire_bus.stored.lineup import Varied
from simwire_bus.stored.records import PolicyIdentity
from simwire_bus.stored.run import Run
from simwire_bus.stored.versioned import Unreadable
from simwire_evidence.manifest import read_manifest, read_run
from simwire_harness.results.players import changes, model_of
from simwire_harness.results.summary import Summary, read_summary


class Side(NamedTuple):
    """A folder that `eval --connect` wrote has no `run`, and is compared only with runs of its own protocol."""

    summary: Summary
    root: Path
    run: Run | None = None

    @classmethod
    def read(cls, root: Path) -> "Side":
        directory = RunDirectory(root)
        return cls(read_summary(directory), root, read_run(directory) if directory.run_file.exists() else None)

    @property
    def imposed(self) -> Conditions:
        return self.run.settings.imposed if self.run else Conditions()

    @property
    def renderer(self) -> str:
        return "raster" if "+raster-" in self.summary.protocol_id else "native"

    @property
    def identities(self) -> list[PolicyIdentity]:
        return list(dict.fromkeys(row.policy for row in self.summary.episodes if row.policy))

    @property
    def machines(self) -> list[str]:
        """Those on which a delay was measured."""
        return list(dict.fromkeys(self._machines())) if "+delay-measured" in self.summary.protocol_id else []

    def _machines(self) -> Iterator[str]:
        for folder in (self.root / row.evidence for row in self.summary.episodes if row.evidence):
            with suppress(Unreadable):
                if start := read_manifest(RunDirectory(folder.parent.parent), folder).start:
                    yield str(start.provenance.get("machine", "an unnamed machine"))


def without_seed(protocol_id: str, seed: int) -> str:
    return "+".join(part for part in protocol_id.split("+") if part != f"seed{seed}")


def what_varies(sides: Sequence[Side]) -> Varied:
    """Other differences between the protocols are left to the pairing, which refuses them by name."""
    clean = {side.run and without_seed(side.run.clean_protocol_id, side.run.seed) for side in sides}
    if None in clean or len(clean) > 1:
        return "policy"
    conditions, renderers = ({getattr(side, name) for side in sides} for name in ("imposed", "renderer"))
    if len(conditions) > 1 and len(renderers) > 1:
        raise _two_things("their conditions", "the renderer")
    if len(conditions) == len(renderers) == 1:
        return "policy"
    for side in sides[1:]:
        if differing := policy_changes(sides[0], side, trusting=True):
            ours = "their conditions" if len(conditions) > 1 else "the renderer"
            raise _two_things(ours, f"the policy (in {side.root}, {differing[0]})")
    return "conditions" if len(conditions) > 1 else "renderer"


def policy_changes(a: Side, b: Side, *, trusting: bool = False) -> list[str]:
    """If `trusting`, a live model is taken to have kept its weights from one call to the next."""

    def identities(side: Side) -> list[PolicyIdentity | None]:
        return [replace(each, call=None) if trusting else each for each in side.identities]

    def models(side: Side) -> set[str]:
        return {model_of(row.provider).name for row in side.summary.episodes if row.provider}

    pairs = product(identities(a) or [None], identities(b) or [None]) if {*identities(a)} != {*identities(b)} else ()
    found = [change for old, new in pairs for change in changes(old, new)]
    return found + ["its provider names another model"] * bool(models(a) and models(b) and models(a) != models(b))


def is_taken_on_trust(sides: Sequence[Side]) -> bool:
    return any(policy_changes(sides[0], side) for side in sides[1:])


def _two_things(first: str, second: str) -> UsageError:
    return UsageError(
        f"these runs cannot be compared: they differ both in {first} and in {second}, so a change in the result "
        "could come from either. Compare runs that differ in one of the two."
    )
