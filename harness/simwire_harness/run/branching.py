"""The episode of an earlier run that a rerun branches from: the rerun's plans, and the copy that it keeps."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from simwire_bus.errors import SimwireError, UsageError
from simwire_bus.flags import flag_of
from simwire_bus.options import FIXED_IN_A_RERUN, Options
from simwire_bus.stored.files import write_whole
from simwire_bus.stored.layout import EVENTS, MANIFEST, RunDirectory
from simwire_bus.stored.policy_names import policy_name
from simwire_bus.stored.records import Claim
from simwire_bus.stored.run import Branch, Run, Settings
from simwire_bus.stored.summary.schema import Row
from simwire_evidence.check.episode import changed_files
from simwire_evidence.manifest import evidence_of, read_run
from simwire_evidence.trace import Trace, read_trace
from simwire_harness.process.own_env import find_envs_to_replay
from simwire_harness.results.summary import read_summary, row_named
from simwire_node.spec.plan import Plan
from simwire_node.spec.resolve import plan_of, resolve

_OPEN_ENDINGS = ("stop", "wall_clock", "policy_error", "infrastructure_error")
"""After these the simulator could have gone on."""


@dataclass(frozen=True)
class Original:
    """A recorded episode. `directory` is the run that was named, and `folder` has the evidence."""

    directory: RunDirectory
    run: Run
    row: Row
    claim: Claim
    folder: Path

    @classmethod
    def find(cls, root: Path, episode: str) -> "Original":
        run = read_run(directory := RunDirectory(root))
        if (row := row_named(read_summary(directory), episode)).evidence is None:
            raise UsageError(f"{row.name} was not played, so there is nothing to branch from")
        holder, folder, manifest = evidence_of(row, root)
        if problem := next(changed_files(holder, folder, manifest), None if manifest.start else "it has no start"):
            raise SimwireError(f"{row.name} cannot be played again: {problem}")
        assert manifest.start is not None
        return cls(directory, run, row, manifest.start.claim, folder)

    def plan(self, control: int, options: Options) -> Plan:
        """The run's conditions, for this one episode. What is kept, and --oracle, are for the rerun to say."""
        if fixed := [flag_of(name) for name in options.given if name in FIXED_IN_A_RERUN]:
            raise UsageError(f"a rerun plays one episode, under its run's conditions: leave out {', '.join(fixed)}")
        self._check(control)
        row, claim = self.row, self.claim
        named = {"run_id": self.run.run_id, "episode_id": claim.episode_id, "policy": policy_name(claim.policy)}
        branch = Branch(task=row.task, episode=row.episode, control=control, **named)
        stated = replace(plan_of(self.run).settings, profile=None, shard=None, oracle=False, evidence=Settings.evidence)
        find_envs_to_replay(self.run, options)
        return resolve(options.over(replace(stated, tasks=row.task, construction="cached", branch=branch)))

    def keep_in(self, rerun: RunDirectory) -> None:
        rerun.original.mkdir(exist_ok=True)
        for name in (EVENTS, MANIFEST):
            write_whole(rerun.original / name, (self.folder / name).read_bytes())

    @cached_property
    def _trace(self) -> Trace:
        return read_trace(RunDirectory.holding(self.folder), self.folder)

    def _check(self, control: int) -> None:
        name, count = self.row.name, len(self._trace.actions)
        if control > (last := count if self.row.end_reason in _OPEN_ENDINGS else max(count - 1, 0)):
            raise UsageError(f"{name} ended after {count} controls: branch from a control between 0 and {last}")
        if cap := self.claim.budgets.max_policy_calls:
            spent = sum(each < control for each in self._trace.decisions) + self._trace.restarts.count(control)
            if spent >= cap:
                last = self._trace.decisions[cap - 1]
                last -= last in self._trace.restarts
                raise UsageError(f"by then {name} had used its {cap} calls: branch from a control between 0 and {last}")
        asked = {0, *self._trace.decisions}
        if self.run.settings.imposed.delay and control not in asked:
            before, after = [each for each in asked if each < control], [each for each in asked if each > control]
            nearest = " or ".join(map(str, [max(before), *([min(after)] if after else [])]))
            raise UsageError(f"under a delay, {name} branches only where its policy was asked, such as at {nearest}")
