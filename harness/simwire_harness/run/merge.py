"""`simwire merge`: the shards of a run, made into one run that needs none of them."""

import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from simwire_bus.errors import SimwireError, UsageError
from simwire_bus.stored.journal import holds_events
from simwire_bus.stored.layout import RunDirectory, entries
from simwire_bus.stored.policy_names import changes, model_of
from simwire_bus.stored.records import FORMAT_VERSION, Attempt, Claim, PolicyIdentity
from simwire_bus.stored.run import Run, differences
from simwire_bus.stored.summary.intervals import split
from simwire_bus.stored.summary.schema import Row
from simwire_evidence.check.agreement import part_differences
from simwire_evidence.check.episode import changed_files
from simwire_evidence.manifest import episode_folders, holds, read_manifest, read_run
from simwire_evidence.record.adopt import adopt
from simwire_harness.console import counted, note, some_of, with_progress
from simwire_harness.run.directory import take_merged_directory
from simwire_harness.run.life_cycle import OpenRun
from simwire_node.attempts.ledger import INTERRUPTED, Ledger
from simwire_node.spec.plan import Plan
from simwire_node.spec.resolve import plan_of
from simwire_node.spec.shard import Shard

_MOST_NAMED = 20


class _ShardAttempt(NamedTuple):
    directory: RunDirectory
    attempt: Attempt


def merge(roots: Sequence[Path], output_dir: Path) -> int:
    """Returns the exit status. Nothing is written unless the parts belong together."""
    target = RunDirectory(output_dir)
    directories = [RunDirectory(root) for root in dict.fromkeys([*roots, *[output_dir] * target.run_file.exists()])]
    runs = {directory: read_run(directory) for directory in directories}
    plan = _whole_plan(runs)
    if any(directory.root == output_dir and run.settings.shard for directory, run in runs.items()):
        raise UsageError(f"{output_dir} holds a shard: give --output-dir a folder of its own")
    found = _latest([each for directory, run in runs.items() for each in _attempts_in(directory, run)])
    if not found:
        raise UsageError("none of these runs has played an episode")
    _check_one_policy(found)
    with take_merged_directory(plan, target) as run:
        for directory, attempt in with_progress(found, "Merging", len(found)):
            if holds(directory, attempt.claim) and not holds(target, attempt.claim):
                adopt(directory, attempt.claim, target)
            if run.profile is None:
                Ledger(target.ledger).enter(attempt)
        attempts = [each.attempt for each in found]
        opened = OpenRun(plan, run, output_dir, output_dir, lambda _: attempts, lambda: None)
        status, rows = opened.conclude(attempts, None)
    for line in _advice(rows, runs, run, output_dir):
        note(line, "bold")
    return status


def _whole_plan(runs: dict[RunDirectory, Run]) -> Plan:
    (first_directory, first), *others = runs.items()
    if first.settings.dev:
        raise UsageError(f"{first_directory.root} is from a development node, which has no schedule")
    if first.settings.branch:
        raise UsageError(f"{first_directory.root} is a rerun, and no shard: `simwire compare` shows it with its run")
    for directory, run in others:
        chosen = (
            {name: getattr(r.settings, name) for name in ("tasks", "episodes", "instances")} for r in (run, first)
        )
        if different := part_differences(first, run) or differences(*chosen):
            raise UsageError(
                f"{directory.root} was played under other conditions than {first_directory.root} ({different:.400}), "
                "and such results are never merged"
            )
    return plan_of(first, shard=None)


def _attempts_in(directory: RunDirectory, run: Run) -> Iterator[_ShardAttempt]:
    """From the evidence, since a scored run's ledger stays on its machine, and from the ledger of any other."""
    if directory.lacks_pngs:
        restore = f"simwire replay {shlex.quote(str(directory.root))} --restore-frames"
        raise UsageError(
            f"{directory.root} is a bundle, which has no PNGs: merge the whole copy that `{restore}` makes"
        )
    if any(map(holds_events, entries(directory.journals))):
        raise UsageError(
            f"{directory.root} is still being played, or was killed. Wait for it, --continue it, or store what "
            f"it has with: simwire record {shlex.quote(str(directory.root))}"
        )
    attempts = {each.claim.folder: each for each in Ledger(directory.ledger).attempts(run.schedule)}
    for folder in episode_folders(directory):
        manifest = read_manifest(directory, folder)
        if changed := next(changed_files(directory, folder, manifest), None):
            raise SimwireError(f"{changed}: copy that shard again")
        if manifest.start:
            claim = manifest.start.claim
            if claim.slot not in run.schedule or claim.folder != folder.name:
                raise SimwireError(f"{folder} holds an episode that its run does not schedule")
            attempts.setdefault(claim.folder, Attempt(FORMAT_VERSION, claim, manifest.result or INTERRUPTED))
    return (_ShardAttempt(directory, attempt) for attempt in attempts.values())


def _latest(found: Sequence[_ShardAttempt]) -> list[_ShardAttempt]:
    """List each attempt once, as far as it was continued, in the order of the attempts at a slot."""
    latest = []
    for copies in split(found, lambda each: each.attempt.claim.folder).values():
        furthest = max(copies, key=lambda each: len(each.attempt.claim.breaks))
        for other in copies:
            if not _leads_to(other.attempt.claim, furthest.attempt.claim):
                raise _twice(other, furthest)
        latest.append(furthest)
    latest.sort(key=lambda each: each.attempt.claim.attempt)
    for *earlier, last in split(latest, lambda each: each.attempt.claim.slot.name).values():
        for other in earlier:
            if other.attempt.result and not other.attempt.result.error:
                raise _twice(other, last)
    return latest


def _leads_to(earlier: Claim, later: Claim) -> bool:
    return earlier.episode_id in (later.episode_id, *(each.episode_id for each in later.breaks))


def _twice(one: _ShardAttempt, other: _ShardAttempt) -> UsageError:
    slot = one.attempt.claim.slot
    return UsageError(
        f"{slot.task} episode {slot.episode} was played both in {one.directory.root} and in {other.directory.root}. "
        "An episode has one outcome, so these runs are never merged."
    )


def _check_one_policy(found: Sequence[_ShardAttempt]) -> None:
    """A server's address differs between hosts, and so do the times by which `files` knew large files.

    So those alone refuse nothing, and the summary calls the run mixed.
    """
    outcomes = [each for each in found if each.attempt.result and not each.attempt.result.error]
    outcomes.sort(key=lambda each: _model(each.attempt) is None)
    for other in outcomes[1:]:
        first, second = outcomes[0].attempt, other.attempt
        another_model = _model(second) not in (None, _model(first))
        if different := changes(_policy(first), _policy(second)) + ["its model differs"] * another_model:
            raise UsageError(
                f"{other.directory.root} was played by another policy than {outcomes[0].directory.root} "
                f"({'; '.join(different)}), and such results are never merged"
            )


def _policy(attempt: Attempt) -> PolicyIdentity | None:
    policy = attempt.claim.policy
    return policy and replace(policy, spec=re.sub(r"^(\w+://).*", r"\1", policy.spec), files=())


def _model(attempt: Attempt) -> str | None:
    """None unless a server answered in this attempt."""
    model = model_of((attempt.result and attempt.result.provider) or "")
    return model.name if model.server else None


def _advice(rows: Sequence[Row], runs: dict[RunDirectory, Run], whole: Run, output_dir: Path) -> Iterator[str]:
    lacking = {row.name for row in rows if row.success is None}
    if not lacking:
        return
    shards = {directory: run for directory, run in runs.items() if run.settings.shard}
    for directory, run in shards.items():
        if count := len(lacking & {slot.name for slot in run.schedule}):
            yield f"{directory.root} lacks {counted(count, 'outcome')}: repeat its command, with --continue."
    if unseen := lacking - {slot.name for run in shards.values() for slot in run.schedule}:
        totals = {Shard.read(run.settings.shard).total for run in shards.values() if run.settings.shard}
        which = some_of(sorted(unseen), _MOST_NAMED)
        if len(totals) == 1:
            which = f"--shard {some_of(list(_shards_with(unseen, whole, *totals)), _MOST_NAMED)}"
        yield f"No part was given that has {counted(len(unseen), 'episode')}: play {which}."
    yield f"To finish the run, do that, and merge those folders into {output_dir} too."


def _shards_with(names: set[str], whole: Run, total: int) -> Iterator[str]:
    for shard in (str(Shard(number, total)) for number in range(total)):
        if any(slot.name in names for slot in plan_of(whole, shard=shard).slots):
            yield shard
