"""How close the CPU rasteriser's pictures are to native rendering, along the expert's trajectories.

Run as `python -m benchmarks.fidelity`. Exits with 1 if a target is missed.
"""

import os

os.environ.setdefault("MUJOCO_GL", "egl")

import json
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from statistics import median

import click
import numpy as np
from PIL import Image

from benchmarks._native import Frame, capture, judge, native, side_by_side
from benchmarks._scenes import CORNER2, CORNER4, PLUS, TASKS, WRIST, expert_episode, make_env
from simwire_harness.process.family_python import family_python
from simwire_node.families.libero.catalog import CATALOG as LIBERO_CATALOG
from simwire_node.families.libero.catalog import TASKS as LIBERO_TASKS
from simwire_node.render.raster import RasterRenderer, warm_up

MEDIAN_PSNR, WORST_PSNR, GEOM_ERROR, DEPTH_ERROR = 40, 36, 12, 0.001
CAMERAS = (CORNER2, CORNER4, WRIST, *PLUS)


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
            yield judge(task, renderer.draw(scene, camera), reference, scene, camera)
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
    Image.fromarray(np.hstack([image[::-1, ::-1] for image in side_by_side(theirs, ours)])).save(path, optimize=True)


def compare_libero(tasks: str, every: int, picture: Path | None) -> list[Frame]:
    names = LIBERO_CATALOG.select(tasks, LIBERO_TASKS)[::every]
    command = [family_python("libero"), "-m", "benchmarks._libero_frames", picture or "", *names]
    lines = subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout.splitlines()
    return [Frame(*json.loads(line)) for line in lines]


@click.command(help=__doc__)
@click.option("--libero", metavar="TASKS", help="Compare on these of LIBERO's tasks, such as all, not on Meta-World.")
@click.option("--every", type=click.IntRange(min=1), default=1, help="Take every Nth task.")
@click.option("--frames", type=click.IntRange(min=1), default=3, help="corner2 frames for each task.")
@click.option("--picture", type=click.Path(path_type=Path), help="Write the side-by-side picture to this file.")
def main(libero: str | None, every: int, frames: int, picture: Path | None) -> None:
    if libero:
        results = compare_libero(libero, every, picture)
    elif picture:
        save_picture(picture)
        return
    else:
        warm_up(lambda: click.echo("Compiling the rasteriser...", err=True))
        results = [frame for index, task in enumerate(TASKS[::every]) for frame in compare(task, index, frames)]
    click.echo(
        f"{'':12}{'frames':>7}{'median PSNR':>13}{'worst PSNR':>12}{'worst geom':>12}{'worst depth':>13}  worst PSNR in"
    )
    cameras = dict.fromkeys(frame.camera for frame in results)
    met = [report(camera, [frame for frame in results if frame.camera == camera]) for camera in cameras]
    click.echo(f"{'target':19}{MEDIAN_PSNR:10.1f} dB{WORST_PSNR:9.1f} dB{GEOM_ERROR:12.1f}{DEPTH_ERROR * 1e3:10.2f} mm")
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
