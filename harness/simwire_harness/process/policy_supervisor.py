"""Having a policy play a node's schedule: starting its process, and ending the episode of one that hangs or dies."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from simwire_bus.errors import Refusal, SimwireError, UsageError
from simwire_bus.stored.records import PolicyIdentity
from simwire_bus.wire.limits import ACTOR_KEY_VARIABLE, ENDPOINT_VARIABLE, EXIT_CANNOT_LOAD
from simwire_bus.wire.messages import Status
from simwire_harness.console import warn
from simwire_harness.policy.spec import DEFAULT_TIMEOUT, PolicySpec
from simwire_harness.process.children import Children, Process, Role, how_it_ended
from simwire_harness.process.evaluator import Evaluator
from simwire_harness.results.players import changes

ERRORS_IN_A_ROW = 3
_POLL_SECONDS = 0.1
_LONGEST_POLL_SECONDS = 0.5


class PolicyChanged(SimwireError):
    """The run cannot be taken up again, since the policy that began it is gone."""


@dataclass(frozen=True)
class PolicySupervisor:
    """`watch` raises when the run cannot go on, and `on_status` hears how it is going.

    `lease_s` is for a node that would outlive us: after that long without a word, it ends the episode itself.
    """

    children: Children
    evaluator: Evaluator
    policy: PolicySpec
    worker: int
    watch: Callable[[], None]
    on_status: Callable[[Status], None]
    lease_s: float | None = None

    def play_schedule(self) -> None:
        """Start fresh policy processes until nothing is left: after a crash, and for each group of episodes."""
        fruitless = 0
        run, absent = self.evaluator.view()["run"], self.policy.files.absent()
        grouped = any(slot.group for slot in run.schedule)
        while self.evaluator.status()["remaining"]:
            if fruitless == ERRORS_IN_A_ROW:
                raise SimwireError(f"stopped after {fruitless} errors in a row, to spend no more attempts")
            process = self._start_policy(self._identity(absent, scored=run.profile is not None))
            status = self._supervise(process)
            if status["problem"]:
                raise SimwireError(status["problem"])
            if not status["started"] and (status["remaining"] or process.returncode):
                cannot_load = self.policy.python and process.returncode == EXIT_CANNOT_LOAD
                raise (UsageError if cannot_load else SimwireError)(
                    f"the policy {self.policy.identity.spec} {how_it_ended(process)} before starting an episode, "
                    "so it spent no attempt"
                )
            lost_its_group = grouped and (process.returncode or status["started"] > status["outcomes"])
            fruitless = 0 if status["outcomes"] and not lost_its_group else fruitless + 1

    def _identity(self, absent: set[str], *, scored: bool) -> PolicyIdentity:
        """Each process loads the policy anew, and training may have overwritten its weights since the last."""
        first, files = self.policy.identity, self.policy.files
        present = files.but_for_outputs(first, files.identify(first), absent)
        if (different := changes(first, present)) and not scored:
            raise PolicyChanged(
                f"the policy changed during the run ({'; '.join(different)}). Evaluate a copy that stays as it is, "
                "in another --output-dir or with --overwrite."
            )
        return present

    def _start_policy(self, identity: PolicyIdentity) -> Process:
        key = self.evaluator.open(identity, ERRORS_IN_A_ROW, self.lease_s)
        environment = self.policy.environment() | {ENDPOINT_VARIABLE: self.evaluator.endpoint, ACTOR_KEY_VARIABLE: key}
        commands = self.policy.commands
        return self.children.start(Role.POLICY, commands[self.worker % len(commands)], environment)

    def _supervise(self, process: Process) -> Status:
        """Wait until the process has ended or must be ended, and leave no episode running."""
        waited, last_look = 0.0, time.monotonic()
        while True:
            ended = process.poll() is not None
            status = self.evaluator.status()
            # A node or a whole job that was suspended for a while is not the policy's fault.
            waited = min(status["idle_s"], waited + min(time.monotonic() - last_look, _LONGEST_POLL_SECONDS))
            last_look = time.monotonic()
            self.watch()
            self.on_status(status)
            limit = self.policy.timeout if status["started"] else max(self.policy.timeout, DEFAULT_TIMEOUT)
            if ended or waited > limit:
                late = f"did not answer in {limit:g} s (--policy-timeout)"
                reason = f"the policy {how_it_ended(process) if ended else late}"
                crashed = process.returncode and status["started"] and not status["problem"]
                if not status["playing"] and (crashed or not ended):
                    warn(f"{reason}, outside an episode")
                break
            time.sleep(_POLL_SECONDS)
        self.children.stop(process, at_once=True)  # first, or a late answer could still start the next episode
        while (status := self.evaluator.status())["playing"]:
            with suppress(Refusal):  # a last request was still on its way
                self.evaluator.end_episode(status["playing"], reason, "policy")
        return status
