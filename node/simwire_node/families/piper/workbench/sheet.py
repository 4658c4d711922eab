"""A contact sheet: some moments of an episode, a row for each, from every camera."""

import time
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw

from simwire_node.families.piper import FAMILY
from simwire_node.families.piper.set_ups import OUTSIDE
from simwire_node.families.piper.task import PiperTask, SavedState


def contact_sheet(task: PiperTask, moments: Sequence[SavedState], name: str, shrink: int = 1) -> Image.Image:
    renderer, rows = FAMILY.graphics.new_renderer(name, "native"), []
    renderer.begin(task, (OUTSIDE, *task.SET_UP.cameras))
    for moment in moments:
        task.restore(moment)
        images = renderer.render(renderer.capture(task)).images.values()
        row = Image.fromarray(np.hstack(list(images))).reduce(shrink)
        caption = (
            f"{task.seconds:.2f} s, {task.points:g} points. {task.reason or (task.round and task.round.text) or ''}"
        )
        ImageDraw.Draw(row).text((4, 2), caption, "yellow", font_size=14, stroke_width=1, stroke_fill="black")
        rows.append(np.asarray(row))
    renderer.close()
    return Image.fromarray(np.vstack(rows))


def frame_seconds(task: PiperTask, moments: Sequence[SavedState]) -> float:
    """The processor time in which `raster` draws what a policy sees, as a mean over all moments but the first."""
    renderer, times = FAMILY.graphics.new_renderer("raster", "native"), []
    renderer.begin(task, task.SET_UP.cameras)
    for moment in moments:
        task.restore(moment)
        began = time.process_time()
        renderer.render(renderer.capture(task))
        times.append(time.process_time() - began)
    return float(np.mean(times[1:] or times))
