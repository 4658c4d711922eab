"""The CPU rasteriser against native rendering, on one core, along the expert's trajectories.

Run as `python -m benchmarks.raster`. Exits with 1 if a target is missed.
"""

import os

os.environ.setdefault("MUJOCO_GL", "egl")
os.environ["LP_NUM_THREADS"] = "0"  # Mesa then draws on the calling thread

import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any

import click

from benchmarks._native import capture, native
from benchmarks._scenes import CORNER2, CORNER4, PLUS, TASKS, WRIST, expert_episode, make_env
from simwire_node.render.raster import RasterRenderer, warm_up
from simwire_node.spec.camera import Camera


@dataclass
class Case:
    """One kind of observation, and the CPU seconds that each took."""

    name: str
    cameras: Sequence[Camera]
    target: float | None
    start_up: list[float] = field(default_factory=list)
    raster: list[float] = field(default_factory=list)
    native: list[float] = field(default_factory=list)

    def time(self, renderer: Any, scenes: Sequence[Any]) -> float:
        start = time.process_time()
        for scene, camera in zip(scenes, self.cameras, strict=True):
            renderer.draw(scene, camera)
        return time.process_time() - start

    @property
    def speed_up(self) -> float:
        return fmean(self.native) / fmean(self.raster)


def measure(task: str, cases: list[Case], with_native: bool) -> None:
    """Raster draws every state of an episode. Native draws the middle one, after a frame that is not counted."""
    env = make_env(task)
    states = [
        [[capture(env.model, env.data, camera) for camera in case.cameras] for case in cases]
        for _ in expert_episode(env, task)
    ]
    for case, (first, *rest) in zip(cases, zip(*states, strict=True), strict=True):
        start = time.process_time()
        renderer = RasterRenderer(env.model)
        case.time(renderer, first)
        case.start_up.append(time.process_time() - start)
        case.raster += [case.time(renderer, scenes) for scenes in rest]
        renderer.close()
        if with_native:
            with native(env.model, case.cameras[0].width, case.cameras[0].height) as reference:
                case.time(reference, first)
                case.native.append(case.time(reference, rest[len(rest) // 2]))


@click.command(help=__doc__)
@click.option("--every", type=click.IntRange(min=1), default=1, help="Take every Nth task.")
@click.option("--native-every", type=click.IntRange(min=1), default=5, help="Time native on every Nth task taken.")
def main(every: int, native_every: int) -> None:
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    warm_up(lambda: click.echo("Compiling the rasteriser...", err=True))
    cases = [
        Case("corner2, 480x480", [CORNER2], 60),
        Case("corner4, 480x480", [CORNER4], None),
        Case("wrist camera, 480x480", [WRIST], None),
        Case("four RGB-D, 320x240", PLUS, 10),
    ]
    for index, task in enumerate(TASKS[::every]):
        measure(task, cases, with_native=index % native_every == 0)
    click.echo(f"CPU time on one core: {len(cases[0].raster)} observations by raster, {len(cases[0].native)} by native")
    click.echo(f"{'':24}{'native':>10}{'raster':>10}{'speed-up':>10}{'target':>8}{'start-up':>10}")
    for case in cases:
        click.echo(
            f"{case.name:24}{fmean(case.native) * 1e3:7.0f} ms{fmean(case.raster) * 1e3:7.2f} ms{case.speed_up:9.1f}x"
            f"{f'{case.target}x' if case.target else '':>8}{fmean(case.start_up) * 1e3:7.0f} ms"
        )
    click.echo("Start-up is building the renderer and drawing a task's first observation.")
    sys.exit(any(case.target and case.speed_up < case.target for case in cases))


if __name__ == "__main__":
    main()
