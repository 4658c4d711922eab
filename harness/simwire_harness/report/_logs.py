"""What a policy logged, in the form that the player shows."""

import base64
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from simwire_bus.stored.events import LoggedImage, LoggedValue
from simwire_evidence.images import encode_png

_HEAT = np.array([(13, 8, 70), (120, 30, 130), (225, 85, 80), (252, 180, 45), (255, 255, 200)])
"""The colours of a map, from its lowest value to its highest."""


@dataclass(frozen=True)
class ShownImage:
    """A PNG as a data URL. A map's `caption` gives the values that its colours span."""

    url: str
    caption: str = ""


Shown = float | str | ShownImage | None


def shown_logs(logs: Sequence[Mapping[str, LoggedValue]]) -> list[tuple[str, list[Shown]]]:
    """Each name, with its value at each decision."""
    names = dict.fromkeys(name for log in logs for name in log)
    return [(name, [_shown(log.get(name)) for log in logs]) for name in names]


def _shown(value: LoggedValue) -> Shown:
    if not isinstance(value, LoggedImage):
        return value
    pixels, caption = value.array(), ""
    if pixels.ndim == 2:
        known = pixels[np.isfinite(pixels)].astype(np.float64)
        low, high = (known.min(), known.max()) if known.size else (0.0, 0.0)
        levels = np.nan_to_num((pixels - low) / ((high - low) or 1)) * (len(_HEAT) - 1)
        pixels = np.dstack([np.interp(levels, range(len(_HEAT)), channel) for channel in _HEAT.T])
        caption = f"{low:.3g} to {high:.3g}"
    png = base64.b64encode(encode_png(pixels.astype(np.uint8))).decode()
    return ShownImage(f"data:image/png;base64,{png}", caption)
