"""The runs of a comparison, and the one thing in which they differ."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from pathlib import Path

from simwire_bus.errors import UsageError
from simwire_bus.stored.comparison import Varied
from simwire_bus.stored.conditions import Conditions
from simwire_bus.stored.layout import RunDirectory
from simwire_bus.stored.policy_names import WEIGHTS, changes, model_of
from simwire_bus.stored.records import PolicyIdentity
from simwire_bus.stored.run import Settings
from simwire_bus.stored.summary.file import without_lost_outcomes
from simwire_bus.stored.summary.schema import Summary
from simwire_bus.stored.summary.tallies import tallies_of
from simwire_bus.stored.versioned import Unreadable
from simwire_evidence.manifest import read_manifest, read_run
from simwire_harness.results.summary import read_summary


@dataclass(frozen=True)
class ComparedRun:
    """A run's summary with its folder. One that `eval --connect` wrote has no `settings`."""

    summary: Summary
    root: Path
    settings: Settings | None = None

    @classmethod
    def read(cls, root: Path) -> "ComparedRun":
        directory = RunDirectory(root)
        settings = read_run(directory).settings if directory.run_file.exists() else None
        return cls(without_lost_outcomes(read_summary(directory), directory), root, settings)

    @property
    def conditions(self) -> Conditions:
        return self.settings.imposed if self.settings else Conditions()

    @property
    def renderer(self) -> str:
        return "raster" if self.summary.protocol.rasteriser else "native"

    @cached_property
    def identities(self) -> list[PolicyIdentity]:
        return list(dict.fromkeys(row.policy for row in self.summary.episodes if row.policy))

    @property
    def has_known_weights(self) -> bool:
        """Whether its identity has a digest of a live model's weights, or of a file of them."""
        files = (name for each in self.identities for name, _ in each.named_files or each.files or ())
        return any(each.weights for each in self.identities) or any(name.lower().endswith(WEIGHTS) for name in files)

    @cached_property
    def models(self) -> set[str]:
        providers = {row.provider for row in self.summary.episodes if row.provider}
        return {model_of(provider).name for provider in providers}

    @cached_property
    def machines(self) -> list[str]:
        """The machines on which a delay was measured."""
        return list(dict.fromkeys(self._machines())) if self.summary.protocol.measured_delay else []

    def _machines(self) -> Iterator[str]:
        for folder in (self.root / row.evidence for row in self.summary.episodes if row.evidence):
            with suppress(Unreadable):
                if start := read_manifest(RunDirectory.holding(folder), folder).start:
                    yield str(start.provenance.get("machine", "an unnamed machine"))


def beside_reruns(runs: Sequence[ComparedRun]) -> list[ComparedRun]:
    """The runs as they are compared. Beside a rerun, each of the others is only the episode that was played again."""
    first = next((run for run in runs if run.summary.branch), None)
    if first is None:
        return list(runs)
    rerun, conditions = first.summary, replace(first.conditions, cameras=())

    def narrowed(run: ComparedRun) -> ComparedRun:
        name = rerun.episodes[0].name
        if not (rows := [row for row in run.summary.episodes if row.name == name]):
            raise UsageError(f"a rerun is compared only in its own episode, {name}, and {run.root} does not have that")
        if (own := replace(run.conditions, cameras=())) != conditions:
            both = f"{run.root} has {own or 'none'}, and {first.root} has {conditions or 'none'}"
            raise UsageError(f"a rerun is compared only under its own conditions: {both}")
        whole = replace(run.summary, episodes=rows, scoring=rerun.scoring, complete=rows[0].success is not None)
        label = f"{rerun.short_name(rows[0].task)}, episode {rows[0].episode}"
        return replace(run, summary=replace(whole, label=label, **tallies_of(whole, rows, has_headline=False)))

    return list(map(narrowed, runs))


def what_varies(runs: Sequence[ComparedRun]) -> Varied:
    """The one thing in which the runs differ. The pairing refuses any other difference by name."""
    clean = {replace(run.summary.protocol, rasteriser=None, seed=None, conditions="").id for run in runs}
    if len(clean) > 1 or not all(run.settings for run in runs) or any(run.summary.branch for run in runs):
        return "policy"
    conditions, renderers = {run.conditions for run in runs}, {run.renderer for run in runs}
    if len(conditions) > 1 and len(renderers) > 1:
        raise _two_things("their conditions", "the renderer")
    if len(conditions) == len(renderers) == 1:
        return "policy"
    for run in runs[1:]:
        if differing := policy_changes(runs[0], run, trusting=True):
            ours = "their conditions" if len(conditions) > 1 else "the renderer"
            raise _two_things(ours, f"the policy (in {run.root}, {differing[0]})")
    return "conditions" if len(conditions) > 1 else "renderer"


def policy_changes(a: ComparedRun, b: ComparedRun, *, trusting: bool = False) -> list[str]:
    """How the two runs' policies differ. If `trusting`, a live model is taken to have kept its weights."""

    def identities(run: ComparedRun) -> list[PolicyIdentity | None]:
        return [replace(each, call=None) if trusting else each for each in run.identities]

    pairs = product(identities(a) or [None], identities(b) or [None]) if {*identities(a)} != {*identities(b)} else ()
    found = [change for old, new in pairs for change in changes(old, new)]
    if a.models and b.models and a.models != b.models:
        found.append("its provider names another model")
    return found


def is_one_policy(a: ComparedRun, b: ComparedRun, varies: Varied) -> bool:
    """Whether two runs are more episodes of one policy.

    Checkpoints behind one server or one config file have one identity. So unless their weights are known, two profiles
    are two policies.
    """
    profiles = {run.summary.profile.casefold() for run in (a, b) if run.summary.profile}
    named_apart = len(profiles) > 1 and not (a.has_known_weights and b.has_known_weights)
    return not (named_apart or policy_changes(a, b, trusting=varies != "policy"))


def is_taken_on_trust(runs: Sequence[ComparedRun]) -> bool:
    return any(policy_changes(runs[0], run) for run in runs[1:])


def _two_things(first: str, second: str) -> UsageError:
    return UsageError(
        f"these runs cannot be compared: they differ both in {first} and in {second}, so a change in the result "
        "could come from either. Compare runs that differ in one of the two."
    )
