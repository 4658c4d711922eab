"""Plates with digits and capital letters on them. They need no font, so their bytes are the same on every machine."""

from functools import cache
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simwire_node.families.piper.scene.builder import Colour, Point, SceneBuilder

FLAT, UPRIGHT = (0, -1, 0, 1, 0, 0), (0, -1, 0, 0, 0, 1)
"""A plate's directions to the right and to its top, for a reader who looks along +x: lying, and standing."""
BLACK, WHITE = (0.05, 0.05, 0.06), (0.97, 0.97, 0.95)

# Each word is a stroke, and each pair of digits a corner of it: 0 to 4 from the left, then 0 to 8 from the foot.
_OVAL, _LOOP = "100107183847413010", "00083847453404"
_STROKES = {
    "0": "100206183846423010", "1": "162820 1030", "2": "0718384745010040", "3": "07183847453424 344341301001",
    "4": "30380242", "5": "480805354441301001", "6": "38281705011030414435150304", "7": "084810",
    "8": "1405071838474534140301103041 414334", "9": "102031434738180704133345",
    "A": "002840 1232", "B": f"{_LOOP} 3443413000", "C": "4738180701103041", "D": "00082846422000",
    "E": "48080040 0434", "F": "480800 0434", "G": "47381807011030414424", "H": "0008 4048 0444", "I": "1030 2028 1838",
    "J": "484130100102", "K": "0008 4803 1440", "L": "080040", "M": "0008234840", "N": "00084048", "O": _OVAL,
    "P": _LOOP, "Q": f"{_OVAL} 2240", "R": f"{_LOOP} 2440", "S": "473818070514344341301001", "T": "0848 2820",
    "U": "080110304148", "V": "082048", "W": "0810253048", "X": "0048 0840", "Y": "082448 2420", "Z": "08480040",
    "-": "1434", ".": "2021", " ": "",
}  # fmt: skip
_ROWS, _MARGIN, _ADVANCE, _PEN = 64, 14, 36, 3.5  # pixels
_THICKNESS = 0.001


def add_label(
    scene: SceneBuilder,
    body: Any,
    text: str,
    pos: Point,
    height: float,
    axes: Point = FLAT,
    *,
    ink: Colour = BLACK,
    paper: Colour = WHITE,
) -> Any:
    """A plate that is only seen, with its middle at `pos`. It is square for one character, and wider for more.

    It is 1 mm thick, so it may be put right on a surface. To be read, it needs about 12 pixels of height.
    """
    image = label_image(text, ink, paper)
    name = f"label {text} {tuple(ink)} {tuple(paper)}"
    if scene.spec.material(name) is None:
        scene.picture(name, image)
    half = height / 2 * image.shape[1] / _ROWS, height / 2, _THICKNESS / 2
    return scene.box(body, half, pos, name, solid=False, xyaxes=axes)


def label_image(text: str, ink: Colour = BLACK, paper: Colour = WHITE) -> NDArray[np.uint8]:
    cover = _cover(text)[..., None]
    image: NDArray[np.uint8] = np.rint(255 * (cover * ink[:3] + (1 - cover) * paper[:3])).astype(np.uint8)
    return image


@cache
def _cover(text: str) -> Any:
    """The share of each pixel that the pen covers. Every operation here is one that IEEE 754 rounds exactly."""
    if unknown := sorted(set(text) - set(_STROKES)):
        raise ValueError(f"a label cannot show {''.join(unknown)!r}. It has these characters: {''.join(_STROKES)!r}")
    rows, columns = np.mgrid[:_ROWS, : 2 * _MARGIN + _ADVANCE * len(text)] + 0.5
    nearest = np.full(rows.shape, np.inf)
    for place, character in enumerate(text):
        left = _MARGIN + 6 + _ADVANCE * place
        for stroke in _STROKES[character].split():
            corners = [(left + 6 * int(x), 52 - 5 * int(y)) for x, y in zip(stroke[::2], stroke[1::2], strict=True)]
            for (x, y), (end_x, end_y) in pairwise(corners):
                across, down, way_x, way_y = columns - x, rows - y, end_x - x, end_y - y
                along = np.clip((across * way_x + down * way_y) / (way_x**2 + way_y**2), 0, 1)
                nearest = np.minimum(nearest, np.square(across - along * way_x) + np.square(down - along * way_y))
    return np.clip(_PEN + 0.5 - np.sqrt(nearest), 0, 1)
