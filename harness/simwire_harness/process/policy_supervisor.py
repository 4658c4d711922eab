"""Having a policy play its nodes' schedule: starting its process, and ending the episodes of one that hangs or dies."""

import math
import subprocess
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from simwire_bus.errors import Refusal, SimwireError, UsageError
from simwire_bus.stored.policy_names import changes
from simwire_bus.wire.hosting import start_host
from simwire_bus.wire.limits import ACTOR_KEY_VARIABLE, ENDPOINT_VARIABLE, EXIT_CANNOT_LOAD
from simwire_bus.wire.messages import Status
from simwire_harness.console import warn
from simwire_harness.policy.spec import DEFAULT_TIMEOUT, LiveSession, PolicySpec, needs_oracle, policy_environment
from simwire_harness.process._stop_notices import StopNotices
from simwire_harness.process.children import Children, Process, Role, how_it_ended
from simwire_harness.process.family_python import family_python
from simwire_harness.process.harness_client import HarnessClient
from simwire_harness.process.jobs import family_variables

ERRORS_IN_A_ROW = 3
_POLL_SECONDS = 0.25
"""Between requests for the nodes' status, each of which may hold up a control."""
_END_POLL_SECONDS = 0.025
_LONGEST_POLL_SECONDS = 0.5
_FAREWELL_SECONDS = 2.0
"""A bridge cannot know that no episode is left, and would wait for a server that nobody needs."""

Session = Process | LiveSession


class PolicyChanged(SimwireError):
    """The run cannot go on until the policy that began it is back."""


class LiveModelFailed(SimwireError):
    """A live model raised an exception, which its caller raises again."""


@dataclass(frozen=True)
class PolicySupervisor:
    """Runs a policy on one worker's nodes, and ends the episodes of one that hangs or dies.

    Each env has a client. `watch` raises when the run cannot go on, and `on_status` hears how it goes.
    `lease_s` is for a node that would outlive us: after that long without a word, it ends the episode itself.
    `local_endpoints` are for our own host. The variables name the clients' endpoints, which any program can reach.
    """

    children: Children
    clients: Sequence[HarnessClient]
    policy: PolicySpec
    worker: int
    watch: Callable[[], None]
    on_status: Callable[[Status], None]
    lease_s: float | None = None
    local_endpoints: Sequence[str] = ()

    def play_schedule(self) -> None:
        """Start fresh policy processes until nothing is left: after a crash, and for each group of episodes."""
        fruitless = [0] * len(self.clients)
        run = self.clients[0].view()["run"]
        grouped = any(slot.group for slot in run.schedule)
        while self.clients[0].status()["remaining"]:
            if ERRORS_IN_A_ROW in fruitless:
                raise SimwireError(f"stopped after {ERRORS_IN_A_ROW} errors in a row, to spend no more attempts")
            self._check_unchanged(scored=run.profile is not None)
            process = self._start_policy(run.settings.track, grouped)
            statuses = self._supervise(process)
            self._check_session(process, statuses)
            for env, status in enumerate(statuses):
                lost_its_group = grouped and (process.returncode or status["started"] > status["outcomes"])
                if status["started"]:
                    fruitless[env] = 0 if status["outcomes"] and not lost_its_group else fruitless[env] + 1

    def _check_session(self, process: Session, statuses: Sequence[Status]) -> None:
        """Raise if another process of the policy would do no better."""
        if self.policy.live and process.returncode:
            raise LiveModelFailed("the model raised an exception")
        for status in statuses:
            if status["problem"]:
                raise SimwireError(status["problem"])
        if not any(status["started"] for status in statuses) and (statuses[0]["remaining"] or process.returncode):
            cannot_load = self.policy.python and process.returncode == EXIT_CANNOT_LOAD
            raise (UsageError if cannot_load else SimwireError)(
                f"the policy {self.policy.identity.spec} {how_it_ended(process.returncode)} before starting an "
                "episode, so it spent no attempt"
            )
        if self.policy.attended and (process.returncode or any(s["started"] > s["outcomes"] for s in statuses)):
            raise SimwireError("stopped at the first error, to spend no more attempts")
        if self.policy.servers and process.returncode == 1 and statuses[0]["remaining"]:
            raise SimwireError("stopped for want of the model server, to spend no more attempts")

    def _check_unchanged(self, *, scored: bool) -> None:
        """Each process loads the policy anew, and training may have overwritten its weights since the last."""
        first = self.policy.identity
        if different := changes(first, self.policy.files.identify(first)):
            anew = "under another --profile" if scored else "in another --output-dir or with --overwrite"
            raise PolicyChanged(
                f"the policy changed during the run ({'; '.join(different)}). Put back what it was, or evaluate a copy "
                f"that stays as it is, {anew}."
            )

    def _start_policy(self, track: str, grouped: bool) -> Session:
        policy = self.policy

        def open_session(client: HarnessClient) -> str:
            session = (policy.identity, ERRORS_IN_A_ROW, self.lease_s)
            return client.open(*session, credentials=policy.credentials, ask_again=policy.can_be_asked_again)

        endpoints = [client.endpoint for client in self.clients]
        nodes = list(zip(self.local_endpoints or endpoints, map(open_session, self.clients), strict=True))
        if policy.live:
            return policy.live.play(nodes, grouped)
        environment = policy_environment() | {ENDPOINT_VARIABLE: endpoints[0], ACTOR_KEY_VARIABLE: nodes[0][1]}
        stdin = None if policy.pdb else subprocess.DEVNULL
        if not policy.calls:
            return self.children.start(Role.POLICY, policy.command, environment, stdin=stdin)
        python = str(policy.python)
        if needs_oracle(policy.identity.spec):  # the expert, which imports its simulator
            python, environment = family_python(track), family_variables(environment)
        start = partial(self.children.start, Role.POLICY, environment=environment, stdin=stdin)
        return start_host(policy.host_config(self.worker, nodes), python, start)

    def _supervise(self, process: Session) -> list[Status]:
        """Wait until the process has ended or must be ended, and leave no episode running."""
        reason = self._await_end(process)
        if isinstance(process, subprocess.Popen):
            self.children.stop(process, at_once=True)  # first, or a late answer could still start the next episode
        return [_left_idle(client, reason) for client in self.clients]

    def _await_end(self, process: Session) -> str:
        """The policy is late only while all its nodes wait: until then, one env may be waiting for another's step."""
        waited, last_look, stops = 0.0, time.monotonic(), StopNotices()
        while True:
            ended = process.poll() is not None
            debugging = self.policy.pdb or (not isinstance(process, subprocess.Popen) and process.debugging)
            statuses = [client.status(untimed=debugging) for client in self.clients]
            idle = min(status["idle_s"] for status in statuses)
            # A node or a whole job that was suspended for a while is not the policy's fault.
            waited = min(idle, waited + min(time.monotonic() - last_look, _LONGEST_POLL_SECONDS))
            last_look = time.monotonic()
            self.watch()
            if isinstance(process, subprocess.Popen):
                stops.look_at("the policy", process.pid)
            self.on_status(shown := next((status for status in statuses if status["playing"]), statuses[0]))
            started = any(status["started"] for status in statuses)
            needless = started and not shown["playing"] and not shown["remaining"]
            if self.policy.servers and needless and waited > _FAREWELL_SECONDS:
                return "no episode is left"
            limit = self.policy.timeout if started else max(self.policy.timeout, DEFAULT_TIMEOUT)
            if ended or waited > (math.inf if self.policy.attended else limit):
                late = f"did not answer in {limit:g} s (--policy-timeout)"
                reason = f"the policy {how_it_ended(process.returncode) if ended else late}"
                crashed = process.returncode and started and not any(status["problem"] for status in statuses)
                if not shown["playing"] and (crashed or not ended) and not self.policy.attended:
                    warn(f"{reason}, outside an episode")
                return reason
            while process.poll() is None and time.monotonic() < last_look + _POLL_SECONDS:
                time.sleep(_END_POLL_SECONDS)


def _left_idle(client: HarnessClient, reason: str) -> Status:
    while (status := client.status())["playing"]:
        with suppress(Refusal):  # a last request was still on its way
            client.end_episode(status["playing"], reason, "policy")
    return status
