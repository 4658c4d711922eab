"""The window that the viewer and the keyboard policy share: a title, the cameras, and lines of counters."""

import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from simwire_bus.errors import SimwireError
from simwire_harness.console import printable

os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
os.environ.setdefault("SDL_VIDEO_X11_WMCLASS", "simwire")
os.environ.setdefault("SDL_NO_SIGNAL_HANDLERS", "1")  # or SDL would turn SIGTERM into a request to close
import pygame

Colour = tuple[int, int, int]
INK, QUIET, GOOD, BAD = (230, 234, 240), (152, 164, 181), (70, 200, 150), (240, 120, 110)
_PAGE, _STAGE = (24, 30, 40), (15, 19, 26)
_STAGE_SIZE = (644, 484)
"""One 480x480 camera, or four of 320x240, pixel for pixel."""
_MARGIN, _GAP, _HEAD, _LINE = 16, 4, 66, 22
_MOST_CHARACTERS = 200


@dataclass
class Scene:
    title: str = ""
    instruction: str = ""
    images: Mapping[str, NDArray[np.uint8]] = field(default_factory=dict)
    lines: Sequence[tuple[str, Colour]] = ()


def require_display() -> None:
    """Raise unless a window could be seen. With no display, SDL would draw to nowhere and say nothing."""
    try:
        pygame.display.init()
    except pygame.error as error:
        raise SimwireError(f"cannot open a window ({error}): set DISPLAY, or forward one with ssh -X") from None
    if pygame.display.get_driver() in ("offscreen", "dummy") and not os.environ.get("SDL_VIDEODRIVER"):
        raise SimwireError("there is no display to open a window on: set DISPLAY, or forward one with ssh -X")


def asks_to_close(happening: pygame.event.Event) -> bool:
    return happening.type == pygame.QUIT or (happening.type == pygame.KEYDOWN and happening.key == pygame.K_ESCAPE)


class Window:
    def __init__(self, caption: str, lines: int) -> None:
        os.environ.setdefault("SDL_FRAMEBUFFER_ACCELERATION", "0")  # software GL would take a core from the node
        require_display()
        pygame.font.init()
        self._foot = lines * _LINE + _MARGIN + 4
        size = (_STAGE_SIZE[0] + 2 * _MARGIN, _HEAD + _STAGE_SIZE[1] + self._foot)
        pygame.display.set_caption(caption)
        self._screen = pygame.display.set_mode(size, pygame.RESIZABLE)
        self._large, self._small = pygame.font.Font(None, 27), pygame.font.Font(None, 21)

    def draw(self, scene: Scene) -> None:
        width, height = self._screen.get_size()
        stage = pygame.Rect(_MARGIN, _HEAD, max(width - 2 * _MARGIN, 1), max(height - _HEAD - self._foot, 1))
        self._screen.fill(_PAGE)
        self._screen.fill(_STAGE, stage)
        self._write(scene.title, self._small, QUIET, _MARGIN, 14)
        self._write(scene.instruction, self._large, INK, _MARGIN, 36)
        self._draw_cameras(scene.images, stage)
        for index, (text, colour) in enumerate(scene.lines):
            self._write(text, self._small, colour, _MARGIN, stage.bottom + 12 + index * _LINE)
        pygame.display.flip()

    def happenings(self) -> list[pygame.event.Event]:
        """What the user and the desktop did since the last call."""
        return pygame.event.get()

    def set_caption(self, caption: str) -> None:
        if printable(caption) != pygame.display.get_caption()[0]:
            pygame.display.set_caption(printable(caption))

    def close(self) -> None:
        pygame.quit()

    def _draw_cameras(self, images: Mapping[str, NDArray[np.uint8]], stage: pygame.Rect) -> None:
        if not images:
            self._write("no images", self._small, QUIET, stage.centerx - 34, stage.centery)
            return
        columns = math.ceil(math.sqrt(len(images)))
        width, height = stage.width // columns, stage.height // math.ceil(len(images) / columns)
        for index, (name, image) in enumerate(images.items()):
            row, column = divmod(index, columns)
            cell = pygame.Rect(stage.left + column * width, stage.top + row * height, width, height)
            picture = pygame.image.frombuffer(image.data, (image.shape[1], image.shape[0]), "RGB")
            place = picture.get_rect().fit(cell)
            if not 0 <= place.height - picture.get_height() <= _GAP:
                picture = pygame.transform.smoothscale(picture, place.size)
            place = self._screen.blit(picture, picture.get_rect(center=cell.center))
            if len(images) > 1:
                self._screen.blit(self._small.render(f" {printable(name)} ", True, INK, _STAGE), place.topleft)

    def _write(self, text: str, font: pygame.font.Font, colour: Colour, x: int, y: int) -> None:
        line = font.render(printable(text[:_MOST_CHARACTERS]), True, colour)
        room = max(self._screen.get_width() - x - _MARGIN, 1)
        if line.get_width() > room:
            line = pygame.transform.smoothscale_by(line, room / line.get_width())
        self._screen.blit(line, (x, y))
