"""Rules that several graders have. Each is made in a task's `start`, and updated once in each `grade`."""

import math

import numpy as np
from numpy.typing import ArrayLike

from simwire_node.families.piper.physics.handles import Body, Vector
from simwire_node.families.piper.task import PiperTask

_WIDER = 0.001


class DwellTimer:
    """Whether something has been true without a break for some seconds, as in "at rest for 0.5 s"."""

    def __init__(self, task: PiperTask, seconds: float) -> None:
        self._needed, self._count = max(math.ceil(seconds * task.HZ - 1e-9), 1), 0

    def update(self, true_now: bool) -> bool:
        self._count = self._count + 1 if true_now else 0
        return self.met

    @property
    def met(self) -> bool:
        return self._count >= self._needed


class SteadyTimer:
    """As `DwellTimer`, while a value also stays put. The count starts again when it strays.

    It may go `drift` from where it was when the count began, and its least and greatest may be `band` apart. The value
    is a number, a position, or a row for each of several positions.
    """

    def __init__(self, task: PiperTask, seconds: float, *, drift: float = math.inf, band: float = math.inf) -> None:
        self._lasting, self._drift, self._band = DwellTimer(task, seconds), drift, band
        self._seen: tuple[Vector, Vector, Vector] | None = None

    def update(self, true_now: bool, value: ArrayLike) -> bool:
        if not true_now:
            self._seen = None
            return self._lasting.update(False)
        now = np.array(value, np.float64, ndmin=1)
        first, least, most = self._seen or (now, now, now)
        self._seen = first, least, most = first, np.minimum(least, now), np.maximum(most, now)
        if np.square(now - first).sum(axis=-1).max() > self._drift**2 or (most - least).max() > self._band:
            self._seen = now, now, now
            self._lasting.update(False)
        return self._lasting.update(True)

    @property
    def met(self) -> bool:
        return self._lasting.met


class GraspTracker:
    """A thing is held, lifted, and let go. Each flag stays set once it is.

    It is `held` after `hold` seconds between both fingers of a hand, and `lifted` once that grip has raised it by
    `lift`. When a lifted thing has then been clear of the robot for a whole control, it was `released` if the gripper
    had been told to open, and otherwise it `slipped`. One that is put down before it was lifted may be taken again.
    """

    def __init__(self, task: PiperTask, thing: Body, *, hold: float = 0.1, lift: float = 0.06) -> None:
        self.held = self.lifted = self.released = self.slipped = self.touched_again = False
        self.release_pos, self.release_velocity = np.zeros(3), np.zeros(3)
        """Of the thing as it left the robot."""
        self._thing, self._height = thing, float(thing.pos[2]) + lift
        self._grips = [DwellTimer(task, hold) for _ in task.arms]
        self._holder, self._width, self._opened = 0, 0.0, False

    @property
    def release_speed(self) -> float:
        return math.hypot(*self.release_velocity)

    def flags(self) -> dict[str, bool]:
        return {name: bool(getattr(self, name)) for name in ("held", "lifted", "released", "slipped", "touched_again")}

    def update(self, task: PiperTask) -> None:
        touch = task.touch(self._thing.name, "robot")
        if self.released or self.slipped:
            self.touched_again |= touch.ever
        elif touch.ever:
            self._watch_grips(task)
            if self.lifted:
                self._note_parting(task, touch.ticks_since)
        elif self.lifted:
            self.released, self.slipped = self._opened, not self._opened
        else:
            for grip in self._grips:
                grip.update(False)

    def _watch_grips(self, task: PiperTask) -> None:
        for index, (arm, grip) in enumerate(zip(task.arms, self._grips, strict=True)):
            if grip.update(arm.pinches(self._thing.name)):
                self.held, self._holder = True, index
                self.lifted |= bool(self._thing.pos[2] >= self._height)
                if arm.wanted_opening < arm.opening:
                    self._width = arm.opening

    def _note_parting(self, task: PiperTask, ticks_since: int) -> None:
        """In case this control's contact was the last. What gravity has added to a flight since then is taken off."""
        thing, option = self._thing, task.model.opt
        self._opened = task.arms[self._holder].wanted_opening > self._width + _WIDER
        self.release_pos, self.release_velocity = thing.pos.copy(), thing.velocity
        if ticks_since and (flight := task.touch(thing.name).ticks_since * option.timestep):
            self.release_pos -= (self.release_velocity - option.gravity * flight / 2) * flight
            self.release_velocity -= option.gravity * flight
