"""Which episode comes next: the first that the ledger allows or, on a development node, whichever is asked for."""

import math
import secrets
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from functools import partial
from itertools import groupby

from simwire_bus.errors import Code, Refusal, UsageError
from simwire_bus.stored.layout import RunDirectory
from simwire_bus.stored.records import Attempt, BrokenAttempt, Claim, PolicyIdentity, Result, Resumption, Slot, now
from simwire_bus.stored.run import Run
from simwire_bus.wire.messages import Reset
from simwire_node.attempts.ledger import Ledger
from simwire_node.spec.plan import Plan
from simwire_node.spec.resolve import MAX_SEED

MAX_DEV_INDEX = 10_000


class Attempts(ABC):
    """Where a node gets its episodes. The defaults are those of a node with no ledger."""

    def __init__(self, run: Run, plan: Plan) -> None:
        self._run, self._plan = run, plan
        self.untimed = False

    def begin_session(self) -> None:  # noqa: B027
        """A fresh policy is about to play."""

    @abstractmethod
    def claim(self, request: Reset, policy: PolicyIdentity | None, pause_s: float = 0.0) -> Claim:
        """Claim the next episode. `pause_s` is how long the policy has taken since the end of its last episode."""

    def look_up(self, name: str) -> tuple[str, int]:
        """The task that a reset with this name would play, and how many episodes of it there are to choose from."""
        raise Refusal(Code.FORBIDDEN, "the schedule is fixed: only `serve --dev` describes a task of your choice")

    def seconds_for(self, slot: Slot) -> float:
        """The seconds that the slot's episode may take."""
        return math.inf if self.untimed else self._seconds_left(slot)

    def _seconds_left(self, slot: Slot) -> float:
        return self._run.budgets_of(slot.task).episode_seconds or math.inf

    def resumption_of(self, claim: Claim) -> tuple[Resumption, RunDirectory] | None:
        """If the claim takes up an episode or a group that broke, or is a rerun: how, and where its record is."""
        return None

    def finish(self, claim: Claim, result: Result) -> None: ...  # noqa: B027

    def remaining(self) -> bool:
        """Whether a fresh policy would find something to play."""
        return True

    def attempts(self) -> list[Attempt]:
        return []


class FixedSchedule(Attempts):
    """Hands out slots in their declared order. A session plays one group, and an error gives up the rest of it.

    An episode that has an attempt, and a group that has begun, go on only from one of the `resumptions`.
    """

    def __init__(self, run: Run, plan: Plan, directory: RunDirectory, resumptions: Iterable[Resumption]) -> None:
        super().__init__(run, plan)
        self._directory, self._ledger = directory, Ledger.of(plan, directory)
        self._resumptions = {each.slot: each for each in resumptions}
        self._taken: Resumption | None = None
        groups = [list(slots) for _, slots in groupby(run.schedule, lambda slot: slot.group or slot.name)]
        self._groups_of: dict[str, list[list[Slot]]] = {}
        for group in groups:
            self._groups_of.setdefault(group[0].task, []).append(group)
        self._queue = [
            group[next((n for n, s in enumerate(group) if s.name in self._resumptions), 0) :] for group in groups
        ]
        self._finished: dict[str, list[Attempt]] = {}
        self.begin_session()

    def begin_session(self) -> None:
        self._cursor = 0
        self._rest_of_group: list[Slot] | None = None
        """None until the session has a group."""

    def claim(self, request: Reset, policy: PolicyIdentity | None, pause_s: float = 0.0) -> Claim:
        if (request.task, request.seed, request.index) != (None, None, None) or request.play_on:
            raise Refusal(Code.FORBIDDEN, "the schedule is fixed: only `serve --dev` lets a client choose an episode")
        if self._rest_of_group:
            slot = self._rest_of_group[0]
            if not self.untimed and self._task_seconds_left(slot.task) <= pause_s:
                self._ledger.note_out_of_time(slot.task)
            claim = self._try(slot, policy, pause_s)
            self._rest_of_group = self._rest_of_group[1:] if claim else []
            if claim:
                return claim
        while self._rest_of_group is None and self.remaining():
            first, *rest = self._queue[self._cursor]
            if first.group:
                self._try_building(first)
            claim = self._try(first, policy, 0.0)
            self._cursor += 1
            if claim:
                self._rest_of_group = rest if first.group else None
                return claim
        raise Refusal(Code.SCHEDULE_DONE, "no episode is left for this policy")

    def _seconds_left(self, slot: Slot) -> float:
        return min(self._task_seconds_left(slot.task), super()._seconds_left(slot))

    def resumption_of(self, claim: Claim) -> tuple[Resumption, RunDirectory] | None:
        taken = self._taken or (Resumption(claim.slot.name) if self._run.settings.branch else None)
        return (taken, self._directory) if taken else None

    def finish(self, claim: Claim, result: Result) -> None:
        rest, self._rest_of_group = self._rest_of_group, [] if claim.slot.group else None
        self._ledger.finish(claim, result)
        if result.success is not None:
            self._rest_of_group = rest

    def remaining(self) -> bool:
        while self._cursor < len(self._queue) and not self._open_attempt(self._queue[self._cursor][0]):
            self._cursor += 1
        return self._cursor < len(self._queue)

    def attempts(self) -> list[Attempt]:
        return self._ledger.attempts(self._run.schedule)

    def _open_attempt(self, slot: Slot) -> int | None:
        number, resumption = self._ledger.open_attempt(slot), self._resumptions.get(slot.name)
        if resumption and resumption.broken and self._ledger.still_holds(resumption.broken.claim):
            return resumption.broken.claim.attempt
        if number and self.seconds_for(slot) <= 0:
            self._ledger.note_out_of_time(slot.task)
            return None
        return number

    def _try(self, slot: Slot, policy: PolicyIdentity | None, pause_s: float) -> Claim | None:
        number = self._open_attempt(slot)
        if number is None:
            return None
        claim = replace(_new_claim(self._run, slot, number, self._run.seed, policy), pause_s=pause_s)
        self._taken = self._resumptions.pop(slot.name, None)
        if self._taken and self._taken.broken:
            return self._take_up(self._taken.broken, claim)
        return claim if self._ledger.claim(claim) else None

    def _take_up(self, broken: BrokenAttempt, claim: Claim) -> Claim | None:
        if claim.attempt != broken.claim.attempt or (broken.latest.controls and claim.policy != broken.policy):
            return None
        claim = replace(claim, breaks=(*broken.claim.breaks, broken.latest), pause_s=broken.claim.pause_s)
        make_room = partial(self._directory.set_aside, claim.folder, broken.claim.episode_id)
        return claim if self._ledger.take_up(broken.claim, claim, make_room) else None

    def _try_building(self, slot: Slot) -> None:
        """Build and reset an episode that nobody sees. What its builder refuses then costs no group."""
        with closing(self._plan.build(slot, self._run.seed)) as simulator:
            simulator.reset()

    def _task_seconds_left(self, task: str) -> float:
        """Read from the ledger, so that it is the same for every worker, and after a restart.

        The task's clock runs between a group's episodes too, where a policy may be learning.
        """
        if not (limit := self._run.budgets_of(task).task_seconds):
            return math.inf
        if self._ledger.is_out_of_time(task):
            return 0.0
        attempts = (attempt for group in self._groups_of[task] for attempt in self._attempts_in(group))
        return limit - sum(attempt.claim.pause_s + _seconds_charged(attempt.result) for attempt in attempts)

    def _attempts_in(self, group: list[Slot]) -> Iterator[Attempt]:
        """Yield the attempts in a group.

        Those that are finished are read only once: the harness asks what remains ten times a second.
        """
        for slot in group:
            attempts = self._finished.get(slot.name) or self._ledger.attempts([slot])
            if not attempts:
                return
            if attempts[-1].result and not attempts[-1].result.error:  # an error may yet be continued
                self._finished[slot.name] = attempts
            yield from attempts


class FreePlay(Attempts):
    """No schedule and no ledger: any task, seed and episode, as often as asked."""

    def __init__(self, run: Run, plan: Plan) -> None:
        super().__init__(run, plan)
        self._played: Counter[str] = Counter()

    def claim(self, request: Reset, policy: PolicyIdentity | None, pause_s: float = 0.0) -> Claim:
        own = self._plan.track.schedule
        seed = self._run.seed if request.seed is None else request.seed
        if not 0 <= seed <= MAX_SEED or not (own.any_seed or seed == own.seed):
            allowed = f"from 0 to {MAX_SEED}" if own.any_seed else "left out: this track fixes its own"
            raise Refusal(Code.BAD_REQUEST, f"the seed must be {allowed}")
        slot = self._slot(request.task or "", request.index or 0, seed)
        if overlap := own.overlap(seed, [slot.episode]):
            raise Refusal(Code.BAD_REQUEST, overlap)
        self._played[slot.name] += 1
        claim = _new_claim(self._run, slot, self._played[slot.name], seed, policy)
        return replace(claim, play_on=bool(request.play_on))

    def look_up(self, name: str) -> tuple[str, int]:
        catalog, own = self._plan.family.catalog, self._plan.track.schedule
        try:
            (task,) = catalog.select(name or self._plan.tasks[0], own.tasks)
        except (UsageError, ValueError):
            raise Refusal(Code.BAD_REQUEST, f"this track has no such task. {catalog.suggestion(name)}") from None
        slots = own.layout([own.tasks[task]], own.episodes)
        return task, len(slots) if slots[0].group else MAX_DEV_INDEX

    def _slot(self, name: str, index: int, seed: int) -> Slot:
        own, (task, count) = self._plan.track.schedule, self.look_up(name)
        slots = own.slots([task], own.episodes, seed)
        if not 0 <= index < count:
            raise Refusal(Code.BAD_REQUEST, f"the episode's index must be from 0 to {count - 1}")
        return slots[index] if index < len(slots) else replace(slots[0], episode=index)


def _new_claim(run: Run, slot: Slot, attempt: int, seed: int, policy: PolicyIdentity | None) -> Claim:
    return Claim(slot, attempt, seed, run.budgets_of(slot.task), secrets.token_hex(12), run.run_id, now(), policy)


def _seconds_charged(result: Result | None) -> float:
    """Formats 1 and 2 have only the wall clock, and an episode that is running or whose node died has neither."""
    return 0.0 if result is None else (result.wall_s if result.charged_s is None else result.charged_s) or 0.0
