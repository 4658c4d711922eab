"""What one episode looks like under the perturbations: the draws, and how far each level goes.

A kind's draw depends on the seed, the task and the episode alone. So it is the same beside any other kind, and goes
the same way at every level. Each number is rounded, so that no maths library's last bit can reach a pixel.
"""

import colorsys
import math
import random
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from simwire_bus.stored.conditions import LOOKS
from simwire_bus.stored.records import Slot

Colour = tuple[float, ...]
SUBTLE, BOLD = ("grain", "marble", "cloth", "gravel"), ("checks", "stripes", "dots", "blotches")
PATTERNS = SUBTLE + BOLD


class Viewpoint(NamedTuple):
    """Degrees by which a camera goes round and over the objects, and then turns. `zoom` scales what it takes in."""

    around: float
    over: float
    pan: float
    tilt: float
    roll: float
    zoom: float


class Lighting(NamedTuple):
    """Degrees by which the lights turn about the vertical and lean, and the factors of their red, green and blue."""

    turn: float
    lean: float
    gain: Colour


class SurfaceTexture(NamedTuple):
    """A surface's new pattern and colour. With no pattern it keeps its own, and the colour is a factor."""

    pattern: str | None
    colour: Colour


class Sensor(NamedTuple):
    """The noise's standard deviation in levels of 255, how often a 3 by 3 binomial blur runs, and the noise's seed."""

    sigma: int
    blurs: int
    seed: int


_VIEWPOINTS = {
    1: Viewpoint(3, 2, 1.5, 1.5, 1.5, 0.04),
    2: Viewpoint(8, 5, 3, 3, 3, 0.08),
    3: Viewpoint(16, 9, 5, 5, 6, 0.16),
}
_TURN, _LEAN = {1: 20, 2: 50, 3: 110}, {1: 4, 2: 8, 3: 14}
_DIMMER, _BRIGHTER, _TINT = {1: 0.15, 2: 0.3, 3: 0.55}, {1: 0.1, 2: 0.2, 3: 0.4}, {1: 0.05, 2: 0.11, 3: 0.2}
_SATURATION = {1: 0.3, 2: 0.35, 3: 0.6}
_SENSORS = {1: (4, 1), 2: (10, 2), 3: (22, 5)}


class EpisodeLooks:
    """The visual perturbations that were drawn for one episode.

    `lighting` and `sensor` are None, and `coverings` is empty, where that kind is not among the `levels`.
    """

    def __init__(self, levels: Mapping[str, int], seed: int, slot: Slot, surfaces: Iterable[str]) -> None:
        self.levels = {kind: level for kind, level in levels.items() if kind in LOOKS}
        self._seed, self._slot = seed, slot
        self.lighting = self._lighting(levels["light"]) if "light" in levels else None
        self.coverings = {name: self._covering(name, levels["texture"]) for name in surfaces if "texture" in levels}
        self.sensor = self._sensor(levels["noise"]) if "noise" in levels else None

    def viewpoint(self, camera: str) -> Viewpoint | None:
        if "camera" not in self.levels:
            return None
        draws = self._draws(f"camera {camera}")
        *angles, zoom = (most * _share(draws) for most in _VIEWPOINTS[self.levels["camera"]])
        return Viewpoint(*_rounded([*angles, 1 + zoom]))

    def stated(self, cameras: Iterable[str]) -> dict[str, dict[str, Any]]:
        """The drawn values, as the evidence records them."""
        drawn = {
            "camera": {"cameras": {name: view._asdict() for name in cameras if (view := self.viewpoint(name))}},
            "light": self.lighting._asdict() if self.lighting else {},
            "texture": {"surfaces": {name: covering._asdict() for name, covering in self.coverings.items()}},
            "noise": self.sensor._asdict() if self.sensor else {},
        }
        return {kind: {"level": level, **drawn[kind]} for kind, level in self.levels.items()}

    def _lighting(self, level: int) -> Lighting:
        draws = self._draws("light")
        turn, lean, strength, hue = _share(draws), _share(draws), _share(draws), draws.random()
        strength = 1 + strength * (_BRIGHTER if strength > 0 else _DIMMER)[level]
        gain = [strength * (1 + _TINT[level] * math.cos(math.tau * (hue - channel / 3))) for channel in range(3)]
        turn, lean = _rounded([turn * _TURN[level], lean * _LEAN[level]])
        return Lighting(turn, lean, _rounded(gain))

    def _covering(self, surface: str, level: int) -> SurfaceTexture:
        draws = self._draws(f"texture {surface}")
        hue, saturation, value, pattern = draws.random(), abs(_share(draws)), abs(_share(draws)), draws.random()
        patterns = {1: [None], 2: SUBTLE, 3: BOLD}[level]
        colour = colorsys.hsv_to_rgb(hue, saturation * _SATURATION[level], 1 if level == 1 else 0.8 * value)
        return SurfaceTexture(patterns[int(pattern * len(patterns))], _rounded(colour))

    def _sensor(self, level: int) -> Sensor:
        return Sensor(*_SENSORS[level], int(self._draws("noise").random() * 2**32))

    def _draws(self, what: str) -> random.Random:
        return episode_draws(what, self._seed, self._slot)


def episode_draws(what: str, seed: int, slot: Slot) -> random.Random:
    """Use only its `random`, which is the same in every Python."""
    return random.Random(f"{what} {seed} {slot.task} {slot.episode}")


def _share(draws: random.Random) -> float:
    """Of the most that a level allows, either way. It is at least half, so that no episode is all but clean."""
    value = draws.random()
    return value if value >= 0.5 else value - 1


def _rounded(values: Iterable[float]) -> tuple[float, ...]:
    return tuple(round(value, 3) for value in values)
