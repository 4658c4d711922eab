"""Draws the manual's picture of each perturbation at each level. Run `python -m benchmarks.looks [RENDERER [FILE]]`."""

import sys
from contextlib import closing
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

from simwire_bus.stored.conditions import LEVELS, LOOKS
from simwire_bus.stored.run import Settings
from simwire_node.episode.offline import Player
from simwire_node.spec.resolve import resolve

PICTURE = Path(__file__).parent.parent / "docs/images/conditions.jpg"
SCENES = ({"track": "lerobot", "tasks": "pick-place-wall-v3"}, {"track": "piper", "tasks": "pan_flip"})
HEIGHT, GAP, LEFT, TOP = 210, 4, 80, 28


def first_image(renderer, **settings):
    with closing(Player(resolve(Settings(renderer=renderer, **settings)), pixels=True)) as player:
        image = Image.fromarray(next(iter(player.begin()["images"].values())))
    return image.resize(
        (HEIGHT * image.width // image.height, HEIGHT),
        Image.Resampling.NEAREST if "noise" in settings.get("perturb", "") else Image.Resampling.LANCZOS,
    )


def main(renderer="raster", path=PICTURE):
    columns = []
    for scene in SCENES:
        columns.append(("clean", [first_image(renderer, **scene)] * len(LOOKS)))
        for level in LEVELS:
            columns.append(
                (f"level {level}", [first_image(renderer, **scene, perturb=f"{kind}:{level}") for kind in LOOKS])
            )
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
    sheet.save(path, quality=80)


if __name__ == "__main__":
    main(*sys.argv[1:])
