"""The attempts ledger: one file for each attempt, created before its reset and completed when it ends.

Creating a file is atomic, on shared storage too, so the ledger is also the queue that a run's nodes draw from. A
scored run's entries hold the slot's notes, the goal and the return, so they are sealed while their slot is in play.
"""

from collections.abc import Callable, Iterable
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path

from simwire_bus.stored.files import draft_of, write_whole
from simwire_bus.stored.layout import RunDirectory, scored_ledger, scored_ledgers
from simwire_bus.stored.presence import is_held, other_hosts, remove_lock, try_hold
from simwire_bus.stored.records import FORMAT_VERSION, Attempt, Claim, Counters, Failure, Result, Slot
from simwire_bus.stored.run import Run
from simwire_bus.stored.sealing import is_sealed, make_key, read_key, seal_in_place, unseal_in_place
from simwire_bus.stored.versioned import read_record, write_record
from simwire_node.spec.plan import Plan

INTERRUPTED = Result(
    None,
    "infrastructure_error",
    Counters(),
    error=Failure("infrastructure", "interrupted", "the node died in mid-episode"),
)
_MANY_SLOTS = 100
"""For more than this, one listing of the folder is quicker than asking for each file."""


class Ledger:
    """The attempts of a run, as a folder with a file for each. `output_dir` is given for a scored run alone."""

    def __init__(self, folder: Path, output_dir: Path | None = None) -> None:
        self.folder = folder
        self._output_dir = str(output_dir) if output_dir else None
        self._locks: dict[str, ExitStack] = {}
        self._key: bytes | None = None
        self._key_made = False

    @classmethod
    def of(cls, run: Plan | Run, directory: RunDirectory) -> "Ledger":
        if (profile := run.settings.profile) is None:
            return cls(directory.ledger)
        return cls(scored_ledger(profile, run.protocol_id, run.seed), directory.root)

    def make_key(self) -> bytes | None:
        """The key that seals a scored run, in a ledger that no other user can enter. None for an unscored run."""
        if self._output_dir and not self._key_made:
            scored_ledgers().mkdir(mode=0o700, parents=True, exist_ok=True)
            self._key, self._key_made = make_key(self.folder), True
            for folder in (scored_ledgers(), self.folder):
                with suppress(PermissionError):  # some storage has no modes
                    folder.chmod(0o700)
        return self._key

    def seal(self, slots: Iterable[Slot]) -> None:
        """Seal the earlier attempts at slots that are about to be played."""
        if key := self.make_key():
            paths = (self._path(slot, number) for slot in slots for number in range(1, self._count(slot) + 1))
            self._change_ended(paths, lambda path: seal_in_place(path, key))

    def unseal(self) -> None:
        """Unseal every entry, unless another command is playing from this ledger. That one then does so at its end."""
        if (key := self._known_key()) and not any(map(is_held, self.folder.glob("*.lock"))):
            self._change_ended(filter(is_sealed, self.folder.glob("*.json")), lambda path: unseal_in_place(path, key))

    def attempts(self, slots: Iterable[Slot]) -> list[Attempt]:
        """Every attempt at these slots, in order. One whose node died has an infrastructure error as its result."""
        slots = list(slots)
        if len(slots) > _MANY_SLOTS:
            names = {path.name for path in self.folder.iterdir()} if self.folder.is_dir() else set()
            slots = [slot for slot in slots if f"{slot.name}.1.json" in names]
        return [self._read(slot, number) for slot in slots for number in range(1, self._count(slot) + 1)]

    def open_attempt(self, slot: Slot) -> int | None:
        """The number of the attempt that may be claimed now, if any."""
        number = self._count(slot) + 1
        return number if number == 1 or self._path(slot, number, "retry").exists() else None

    def claim(self, claim: Claim) -> bool:
        """Take an attempt, durably. False if another node was first."""
        self.folder.mkdir(parents=True, exist_ok=True)
        lock = try_hold(self._path(claim.slot, claim.attempt, "lock"))
        if lock is None:
            return False
        try:
            self._write(claim, None, exclusive=True)
        except OSError as error:
            lock.close()  # its file stays, since the winner may hold it on another host
            if isinstance(error, FileExistsError):
                return False
            raise
        self._locks[claim.episode_id] = lock
        return True

    def take_up(self, broken: Claim, claim: Claim, make_room: Callable[[], None]) -> bool:
        """Put `claim` in the place of one that ended in an error. False if another node was first."""
        path = self._path(claim.slot, claim.attempt, "lock")
        with ExitStack() as held:
            if (lock := try_hold(path)) is None:
                return False
            held.enter_context(lock)
            if other_hosts(path) or not self.still_holds(broken):
                return False
            make_room()
            self._write(claim, None, exclusive=False)
            self._locks[claim.episode_id] = held.pop_all()
        return True

    def still_holds(self, broken: Claim) -> bool:
        """Whether the attempt is as it was when it broke."""
        attempt = self._entry(broken.slot, broken.attempt)
        return attempt.claim == broken and (attempt.result is None or attempt.result.error is not None)

    def enter(self, attempt: Attempt) -> None:
        """Note an attempt that has ended elsewhere."""
        self.folder.mkdir(parents=True, exist_ok=True)
        self._write(attempt.claim, attempt.result, exclusive=False)

    def finish(self, claim: Claim, result: Result) -> None:
        with self._locks.pop(claim.episode_id):
            self._write(claim, result, exclusive=False)
        self._path(claim.slot, claim.attempt, "lock").unlink(missing_ok=True)

    def reopen_interrupted(self, slots: Iterable[Slot]) -> int:
        """Allow one more attempt at each slot whose last ended in an infrastructure error, and count them."""
        latest = {attempt.claim.slot.name: attempt for attempt in self.attempts(slots)}
        claims = [a.claim for a in latest.values() if a.result and a.result.end_reason == "infrastructure_error"]
        for claim in claims:
            self._path(claim.slot, claim.attempt + 1, "retry").touch()
        return len(claims)

    def note_out_of_time(self, task: str) -> None:
        """The task's clock has run out. If that was between two episodes, no attempt would record it."""
        if not self.is_out_of_time(task):
            write_whole(self.folder / f"{task}.out-of-time", b"")

    def is_out_of_time(self, task: str) -> bool:
        return (self.folder / f"{task}.out-of-time").exists()

    def tidy(self) -> None:
        """Remove what killed nodes left beside their claims."""
        for lock in self.folder.glob("*.lock"):
            entry = lock.with_suffix(".json")
            if entry.exists() and not is_held(lock):
                draft_of(entry).unlink(missing_ok=True)
                remove_lock(lock)

    def _change_ended(self, paths: Iterable[Path], change: Callable[[Path], None]) -> None:
        """Apply `change` to each entry that is not in play, under its lock, so that no node takes it up meanwhile."""
        for path in list(paths):
            if lock := try_hold(lock_path := path.with_suffix(".lock")):
                with lock:
                    if not other_hosts(lock_path):
                        change(path)
        self.tidy()

    def _known_key(self) -> bytes | None:
        if self._output_dir and self._key is None:
            self._key = read_key(self.folder)
        return self._key

    def _entry(self, slot: Slot, number: int) -> Attempt:
        return read_record(self._path(slot, number), Attempt, self._known_key())

    def _count(self, slot: Slot) -> int:
        count = 0
        while self._path(slot, count + 1).exists():
            count += 1
        return count

    def _read(self, slot: Slot, number: int) -> Attempt:
        attempt = self._entry(slot, number)
        if attempt.result is None and not is_held(self._path(slot, number, "lock")):
            attempt = self._entry(slot, number)  # it may have finished just now
            return replace(attempt, result=attempt.result or INTERRUPTED)
        return attempt

    def _write(self, claim: Claim, result: Result | None, *, exclusive: bool) -> None:
        attempt = Attempt(FORMAT_VERSION, claim, result, self._output_dir)
        in_play = claim.slot.group or result is None or result.error
        key = self.make_key() if in_play else None
        write_record(self._path(claim.slot, claim.attempt), attempt, exclusive=exclusive, key=key)

    def _path(self, slot: Slot, number: int, suffix: str = "json") -> Path:
        return self.folder / f"{slot.name}.{number}.{suffix}"
