"""How close the CPU rasteriser's pictures are to native rendering, along the expert's trajectories.

Run as `python -m benchmarks.fidelity`. Exits with 1 if a target is missed.
"""

import os

os.environ.setdefault("MUJOCO_GL", "egl")

import sys
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from typing import NamedTuple

import click
import numpy as np
from PIL import Image

from benchmarks._scenes import (
    CORNER2,
    CORNER4,
    PLUS,
    TASKS,
    WRIST,
    capture,
    expert_episode,
    make_env,
    native,
    psnr,
    worst_geom_error,
)
from simwire_node.render.raster import RasterRenderer, warm_up

MEDIAN_PSNR, WORST_PSNR, GEOM_ERROR, DEPTH_ERROR = 40, 36, 12, 0.001
CAMERAS = (CORNER2, CORNER4, WRIST, *PLUS)


class Frame(NamedTuple):
    task: str
    camera: str
    psnr: float
    geom_error: float
    depth_error: float | None


def compare(task: str, index: int, corner2_frames: int) -> Iterator[Frame]:
    """`corner2` at evenly spaced states. The other cameras at one state, which varies from task to task."""
    env = make_env(task)
    states = [[capture(env.model, env.data, camera) for camera in CAMERAS] for _ in expert_episode(env, task)]
    chosen = [(state, 0) for state in np.linspace(0, len(states) - 1, corner2_frames, dtype=int)]
    chosen += [((len(states) - 1) * ((index + view) % 5) // 4, view) for view in range(1, len(CAMERAS))]
    renderer = RasterRenderer(env.model)
    with native(env.model) as reference:
        for state, view in chosen:
            scene, camera = states[state][view], CAMERAS[view]
            ours, theirs = renderer.draw(scene, camera), reference.draw(scene, camera)
            geom_error = worst_geom_error(ours.rgb, theirs.rgb, reference.geom_ids(scene, camera))
            depth_error = None
            if camera.depth:
                depth_error = float(np.abs(ours.depth - theirs.depth)[reference.away_from_edges(scene, camera)].max())
            yield Frame(task, camera.name, psnr(ours.rgb, theirs.rgb), geom_error, depth_error)
    renderer.close()


def report(name: str, frames: list[Frame]) -> bool:
    """Print a row, and say whether it meets the targets."""
    middle, worst = median(frame.psnr for frame in frames), min(frames, key=lambda frame: frame.psnr)
    geom = max(frame.geom_error for frame in frames)
    depth = max((frame.depth_error for frame in frames if frame.depth_error is not None), default=None)
    met = middle >= MEDIAN_PSNR and worst.psnr >= WORST_PSNR and geom < GEOM_ERROR and (depth or 0) <= DEPTH_ERROR
    millimetres = "" if depth is None else f"{depth * 1e3:.2f} mm"
    click.echo(
        f"{name:12}{len(frames):7}{middle:10.1f} dB{worst.psnr:9.1f} dB{geom:12.1f}{millimetres:>13}"
        f"  {worst.task}{'' if met else '  MISSED'}"
    )
    return met


def save_picture(path: Path, task: str = "window-open-v3", control: int = 60) -> None:
    """Native, raster, and eight times their difference, turned upright as a policy gets them."""
    env = make_env(task)
    *_, scene = (capture(env.model, env.data, CORNER2) for _ in expert_episode(env, task, control))
    with native(env.model) as reference:
        theirs = reference.draw(scene, CORNER2).rgb
    ours = RasterRenderer(env.model).draw(scene, CORNER2).rgb
    difference = np.minimum(8 * np.abs(ours.astype(int) - theirs), 255).astype(np.uint8)
    Image.fromarray(np.hstack([image[::-1, ::-1] for image in (theirs, ours, difference)])).save(path, optimize=True)


@click.command(help=__doc__)
@click.option("--every", type=click.IntRange(min=1), default=1, help="Take every Nth task.")
@click.option("--frames", type=click.IntRange(min=1), default=3, help="corner2 frames for each task.")
@click.option("--picture", type=click.Path(path_type=Path), help="Only write the side-by-side picture to this file.")
def main(every: int, frames: int, picture: Path | None) -> None:
    warm_up(lambda: click.echo("Compiling the rasteriser...", err=True))
    if picture:
        save_picture(picture)
        return
    results = [frame for index, task in enumerate(TASKS[::every]) for frame in compare(task, index, frames)]
    click.echo(
        f"{'':12}{'frames':>7}{'median PSNR':>13}{'worst PSNR':>12}{'worst geom':>12}{'worst depth':>13}  worst PSNR in"
    )
    met = [report(camera.name, [frame for frame in results if frame.camera == camera.name]) for camera in CAMERAS]
    click.echo(f"{'target':19}{MEDIAN_PSNR:10.1f} dB{WORST_PSNR:9.1f} dB{GEOM_ERROR:12.1f}{DEPTH_ERROR * 1e3:10.2f} mm")
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
