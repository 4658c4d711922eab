"""A contact sheet: some moments of an episode, a row for each, from every camera."""

import time
from collections.abc import Sequence
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from simwire_node.families.piper.set_ups import OUTSIDE
from simwire_node.families.piper.task import Moment, PiperTask
from simwire_node.render.native.gl import choose_backend
from simwire_node.render.photographer import Photographer
from simwire_node.spec.camera import Renderer


def contact_sheet(task: PiperTask, moments: Sequence[Moment], renderer: str, shrink: int = 1) -> Image.Image:
    photographer, rows = Photographer((OUTSIDE, *task.SET_UP.cameras), "native", _RENDERERS[renderer]), []
    for moment in moments:
        task.restore(moment)
        images = photographer.develop(photographer.snapshot(task)).images.values()
        row = Image.fromarray(np.hstack(list(images))).reduce(shrink)
        caption = (
            f"{task.seconds:.2f} s, {task.points:g} points. {task.reason or (task.round and task.round.text) or ''}"
        )
        ImageDraw.Draw(row).text((4, 2), caption, "yellow", font_size=14, stroke_width=1, stroke_fill="black")
        rows.append(np.asarray(row))
    photographer.close()
    return Image.fromarray(np.vstack(rows))


def frame_seconds(task: PiperTask, moments: Sequence[Moment]) -> float:
    """The processor time in which `raster` draws what a policy sees, as a mean over all moments but the first."""
    photographer, times = Photographer(task.SET_UP.cameras, "native", _raster), []
    for moment in moments:
        task.restore(moment)
        began = time.process_time()
        photographer.develop(photographer.snapshot(task))
        times.append(time.process_time() - began)
    return float(np.mean(times[1:] or times))


def _raster(model: Any) -> Renderer:
    from simwire_node.render.raster import RasterRenderer

    return RasterRenderer(model)


def _native(model: Any) -> Renderer:
    from simwire_node.render.native.renderer import NativeRenderer

    return NativeRenderer(model, choose_backend(0))


_RENDERERS = {"raster": _raster, "native": _native}
