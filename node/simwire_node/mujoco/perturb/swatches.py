"""Grey patterns that tile, as the materials of a model that holds nothing else. Integer arithmetic makes them."""

from collections.abc import Callable
from functools import cache
from typing import Any

import mujoco
import numpy as np

from simwire_node.spec.looks import PATTERNS

_SIZE, _METRES = 128, 0.4
_ROWS, _COLUMNS = np.mgrid[:_SIZE, :_SIZE]


def _clouds(rows: int, columns: int) -> Any:
    """From 0 to 255, with this many random values each way, and slopes between them."""
    values = np.random.RandomState([rows, columns]).randint(0, 256, (rows, columns))
    for count in (rows, columns):
        cell, rest = np.divmod(np.arange(_SIZE)[:, None] * count, _SIZE)
        values = ((values[cell[:, 0]] * (_SIZE - rest) + values[(cell[:, 0] + 1) % count] * rest) // _SIZE).T
    return values


def _two_tones(light: Any) -> Any:
    return np.where(light, 255, 110)


_SHADES: dict[str, Callable[[], Any]] = {
    "grain": lambda: 175 + _clouds(48, 3) // 5 + _clouds(6, 2) // 9,
    "marble": lambda: 170 + np.minimum(2 * abs((_ROWS + _COLUMNS + _clouds(5, 5) // 3) % 64 - 32) * 3, 85),
    "cloth": lambda: 190 + 20 * (_ROWS // 8 % 2) + 20 * (_COLUMNS // 8 % 2) + _clouds(64, 64) // 11,
    "gravel": lambda: 150 + _clouds(32, 32) // 3 + _clouds(8, 8) // 13,
    "checks": lambda: _two_tones((_ROWS // 32 + _COLUMNS // 32) % 2),
    "stripes": lambda: _two_tones((_ROWS + _COLUMNS) // 16 % 2),
    "dots": lambda: _two_tones((_ROWS % 32 - 16) ** 2 + (_COLUMNS % 32 - 16) ** 2 > 90),
    "blotches": lambda: _two_tones(_clouds(8, 8) + _clouds(16, 16) // 2 > 185),
}


@cache
def swatches() -> Any:
    """Material n wears pattern n, along a geom's own x and y, and repeats it every 0.4 m."""
    assets = "".join(
        f'<texture name="{name}" type="2d" builtin="flat" width="{_SIZE}" height="{_SIZE}"/>'
        f'<material name="{name}" texture="{name}" texuniform="true" texrepeat="{2 / _METRES} {2 / _METRES}"/>'
        for name in PATTERNS
    )
    no_buffers = '<visual><global offwidth="16" offheight="16"/><quality shadowsize="0" offsamples="0"/></visual>'
    model = mujoco.MjModel.from_xml_string(f"<mujoco>{no_buffers}<asset>{assets}</asset></mujoco>")
    model.tex_data[:] = np.repeat([_SHADES[name]() for name in PATTERNS], 3)
    return model
