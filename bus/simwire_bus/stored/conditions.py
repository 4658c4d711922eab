"""The conditions that a run may be played under: a delay, perturbations and other cameras, and how they are written."""

import hashlib
import math
import re
from dataclasses import dataclass
from fractions import Fraction
from typing import Literal

from simwire_bus.errors import UsageError
from simwire_bus.stored.action_space import exact_rate

LOOKS = ("camera", "light", "texture", "noise")
PERTURBATIONS = (*LOOKS, "wording", "no-instruction")
LEVELS, DEFAULT_LEVEL = (1, 2, 3), 2
MAX_DELAY = {"controls": 1000, "ms": 60_000}
SIDES = range(16, 2049, 2)
"""Of an image, in pixels. They are even because video halves them."""
_VERSION = "v1"
"""Of what the perturbations draw. It changes if they do."""
_LONGEST_NAMED = 64
"""A protocol ID names a folder, so a longer choice of cameras stands in it as a digest."""


@dataclass(frozen=True)
class DelaySpec:
    """How long after its observation a decision arrives. A measured one has no `amount`."""

    unit: Literal["controls", "ms", "measured"]
    amount: float = 0

    def __str__(self) -> str:
        return self.unit if self.unit == "measured" else f"{self.amount:.15g}{'ms' * (self.unit == 'ms')}"

    def controls(self, hz: float, latency_s: float = 0.0) -> int:
        """The delay in controls, for a call that took `latency_s`. A time is rounded up."""
        if self.unit == "controls":
            return int(self.amount)
        seconds = Fraction(repr(latency_s)) if self.unit == "measured" else Fraction(repr(self.amount)) / 1000
        return math.ceil(seconds * exact_rate(hz))


@dataclass(frozen=True)
class Perturbation:
    """A kind of perturbation, at a level. `no-instruction` has no level."""

    kind: str
    level: int | None

    def __str__(self) -> str:
        return f"{self.kind}:{self.level}" if self.level else self.kind


@dataclass(frozen=True)
class CameraChoice:
    """A camera that the user asked for.

    `size` is width and height. None stands for the camera's own, and a stored run has none.
    """

    name: str
    size: tuple[int, int] | None = None
    depth: bool | None = None

    def __str__(self) -> str:
        kind = {None: "", True: "depth", False: "rgb"}[self.depth]
        return ":".join(filter(None, [self.name, "x".join(map(str, self.size or ())), kind]))


@dataclass(frozen=True)
class Conditions:
    """The delay, perturbations and cameras of a run.

    None of them changes which episodes are played, how they begin, or what an action does.
    """

    delay: DelaySpec | None = None
    perturbations: tuple[Perturbation, ...] = ()
    cameras: tuple[CameraChoice, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.delay or self.perturbations or self.cameras)

    def __str__(self) -> str:
        """As the options that give them, such as `--delay 3 --perturb light:2`."""
        return " ".join(f"--{name} {text}" for name, text in self.as_options().items() if text) or "none"

    def as_options(self) -> dict[str, str | None]:
        """The one spelling of each, which a run's settings hold."""
        parts = {"delay": [self.delay] if self.delay else (), "perturb": self.perturbations, "cameras": self.cameras}
        return {name: ",".join(map(str, items)) or None for name, items in parts.items()}

    @property
    def levels(self) -> dict[str, int]:
        """Each perturbation's level by its kind, with 0 for a kind that has no levels."""
        return {each.kind: each.level or 0 for each in self.perturbations}

    @property
    def modifiers(self) -> str:
        """What they add to the end of a protocol ID."""
        names = [f"delay{'-' * (self.delay.unit == 'measured')}{self.delay}"] if self.delay else []
        names += [f"{each.kind}{each.level}-{_VERSION}" if each.level else each.kind for each in self.perturbations]
        if cameras := "-".join(str(each).replace(":", ".") for each in self.cameras):
            digest = hashlib.sha256(cameras.encode()).hexdigest()[:12]
            names.append(f"cameras-{cameras if len(cameras) <= _LONGEST_NAMED else digest}")
        return "".join(f"+{name}" for name in names)


def read_conditions(delay: str | None = None, perturb: str | None = None, cameras: str | None = None) -> Conditions:
    """From the options of these names, as they were typed. `none` asks for none."""
    return Conditions(_read_delay(delay), _perturbations(perturb), tuple(map(_camera, _words("--cameras", cameras))))


def _read_delay(text: str | None) -> DelaySpec | None:
    word = "none" if text is None else text.strip().lower()
    if word in ("none", "measured"):
        return DelaySpec("measured") if word == "measured" else None
    match = re.fullmatch(r"([0-9]{1,9})|([0-9]{0,9}\.?[0-9]{1,6})\s*(ms|s)", word)
    if not match:
        raise UsageError(f"--delay is {word[:80]!r}: give whole controls, as in 3, a time, as in 100ms, or measured")
    delay = DelaySpec("controls", int(match[1] or 0))
    if match[2]:
        delay = DelaySpec("ms", float(Fraction(match[2]) * (1000 if match[3] == "s" else 1)))
    if delay.amount > MAX_DELAY[delay.unit]:
        raise UsageError(f"--delay is {word}, and the limit is {MAX_DELAY[delay.unit]} {delay.unit}")
    if 0 < delay.amount < 1:
        raise UsageError(f"--delay is {word}, and the least time is 1ms: for no delay, give 0")
    return delay if delay.amount else None


def _perturbations(text: str | None) -> tuple[Perturbation, ...]:
    levels: dict[str, int] = {}
    for word in _words("--perturb", text):
        kind, colon, level = word.lower().replace("_", "-").partition(":")
        if kind not in PERTURBATIONS:
            raise UsageError(f"--perturb has no kind {kind[:80]!r}: choose from {', '.join(PERTURBATIONS)}")
        if colon and level not in map(str, LEVELS):
            raise UsageError(f"the level in --perturb {word[:80]} must be 1, 2 or 3")
        if kind in levels:
            raise UsageError(f"--perturb has {kind} twice: a run has one level of each kind")
        levels[kind] = int(level or DEFAULT_LEVEL)
    if {"wording", "no-instruction"} <= levels.keys():
        raise UsageError("--perturb no-instruction leaves no wording to change: leave out one of the two")
    chosen = (kind for kind in PERTURBATIONS if kind in levels)
    return tuple(Perturbation(kind, None if kind == "no-instruction" else levels[kind]) for kind in chosen)


def _camera(word: str) -> CameraChoice:
    match = re.fullmatch(r"([^:]+)(?::([0-9]{1,9})(?:x([0-9]{1,9}))?)?(?::(rgb|depth))?", word, re.IGNORECASE)
    if not match:
        raise UsageError(
            f"--cameras has {word[:80]!r}: write a name, then if you wish a size, then if you wish depth or rgb, "
            "as in corner2,gripperPOV:224,topview:320x240:depth"
        )
    name, width, height, kind = match.groups()
    size = (int(width), int(height or width)) if width else None
    if size and not all(side in SIDES for side in size):
        raise UsageError(f"each side in --cameras {word[:80]} must be an even number from {SIDES[0]} to {SIDES[-1]}")
    return CameraChoice(name, size, kind.lower() == "depth" if kind else None)


def _words(option: str, text: str | None) -> list[str]:
    if text is None or text.strip().lower() == "none":
        return []
    words: list[str] = re.findall(r"[^,\s]+", ":".join(part.strip() for part in text.split(":")))
    if not words:
        raise UsageError(f"{option} is empty: leave it out, or give none")
    return words
