"""Draws the manual's pictures. Run `python -m benchmarks.pictures [PART]...`."""

import os

os.environ["MUJOCO_GL"] = "disable"

from contextlib import closing
from pathlib import Path

import click
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from benchmarks._native import capture
from benchmarks._scenes import CORNER2, expert_episode, make_env, moments
from simwire_bus.stored.conditions import LEVELS, LOOKS
from simwire_bus.stored.run import Settings
from simwire_node.episode.offline import Player
from simwire_node.families.piper.bank.record import shipped_bank
from simwire_node.families.piper.set_ups import OUTSIDE
from simwire_node.render.raster import RasterRenderer
from simwire_node.spec.resolve import resolve

FOLDER = Path(__file__).parent.parent / "docs/images"
SCENES = ({"track": "lerobot", "tasks": "pick-place-wall-v3"}, {"track": "piper", "tasks": "pan_flip"})
HEIGHT, GAP, LEFT, TOP = 210, 4, 80, 28
FRAMES = 50


def scaled(rgb, height, method=Image.Resampling.LANCZOS):
    return Image.fromarray(rgb).resize((height * rgb.shape[1] // rgb.shape[0], height), method)


def first_image(scene, perturb=None):
    with closing(Player(resolve(Settings(renderer="raster", perturb=perturb, **scene)), pixels=True)) as player:
        rgb = next(iter(player.begin()["images"].values()))
    return scaled(rgb, HEIGHT, Image.Resampling.NEAREST) if "noise" in (perturb or "") else scaled(rgb, HEIGHT)


def conditions():
    """Each perturbation of looks at each level."""
    columns = []
    for scene in SCENES:
        columns.append(("clean", [first_image(scene)] * len(LOOKS)))
        columns += [(f"level {level}", [first_image(scene, f"{kind}:{level}") for kind in LOOKS]) for level in LEVELS]
    size = LEFT + sum(images[0].width + GAP for _, images in columns), TOP + len(LOOKS) * (HEIGHT + GAP)
    sheet, font, x = Image.new("RGB", size, "white"), ImageFont.load_default(18), LEFT
    pen = ImageDraw.Draw(sheet)
    for row, kind in enumerate(LOOKS):
        pen.text((LEFT - 8, TOP + row * (HEIGHT + GAP) + HEIGHT // 2), kind, "black", font, "rm")
    for title, images in columns:
        pen.text((x + images[0].width // 2, TOP // 2), title, "black", font, "mm")
        for row, image in enumerate(images):
            sheet.paste(image, (x, TOP + row * (HEIGHT + GAP)))
        x += images[0].width + GAP
    sheet.save(FOLDER / "conditions.jpg", quality=80)


def from_outside(name, shares):
    renderer = None
    for task in moments(name, shares):
        renderer = renderer or RasterRenderer(task.model)
        yield renderer.draw(capture(task.model, task.data, OUTSIDE), OUTSIDE).rgb


def piper():
    """Each task, part of the way through the witness's episode."""
    (FOLDER / "piper").mkdir(exist_ok=True)
    for name in shipped_bank():
        scaled(next(from_outside(name, [0.45])), 300).save(FOLDER / f"piper/{name}.jpg", quality=82)


def front_page():
    """The experts at work, side by side."""
    env, shares = make_env("assembly-v3"), np.linspace(0, 1, FRAMES)
    scenes, renderer = (
        [capture(env.model, env.data, CORNER2) for _ in expert_episode(env, "assembly-v3")],
        RasterRenderer(env.model),
    )
    films = [[renderer.draw(scenes[round(share * (len(scenes) - 1))], CORNER2, True).rgb for share in shares]]
    films += [
        list(from_outside(name, shares * part))
        for name, part in (("pan_flip", 1), ("ring_toss1", 1), ("conveyor_grasp", 0.3))
    ]
    frames = [Image.fromarray(np.hstack([scaled(rgb, 180) for rgb in row])) for row in zip(*films, strict=True)]
    palette = Image.fromarray(np.vstack(frames[::10])).quantize(255)
    first, *rest = (frame.quantize(palette=palette, dither=Image.Dither.NONE) for frame in frames)
    first.save(FOLDER / "tasks.gif", save_all=True, append_images=rest, duration=100, loop=0, optimize=True)


PARTS = {part.__name__: part for part in (conditions, piper, front_page)}


@click.command(help=__doc__)
@click.argument("parts", nargs=-1, type=click.Choice(list(PARTS)))
def main(parts):
    for part in parts or PARTS:
        PARTS[part]()


if __name__ == "__main__":
    main()
