"""The window that the viewer and the keyboard policy share: a title, the cameras, and lines of counters."""

import math
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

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
_WIDE_STAGE_SIZE = (966, 484)
"""One 640x480 camera pixel for pixel, and two more beside it at half that size."""
_MARGIN, _GAP, _HEAD, _LINE = 16, 4, 36, 22
_MOST_INSTRUCTION_LINES = 7
_DIGITS = {getattr(pygame, f"KSCAN_{pad}{digit}"): digit for digit in range(10) for pad in ("", "KP_")}
"""By their places on the keyboard, since some layouts have them under Shift."""
_MOST_CHARACTERS, _SHORT_INSTRUCTION, _LONGEST_INSTRUCTION = 200, 140, 2000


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


def pressed_key(happening: pygame.event.Event) -> str | None:
    """The name of the key that went down, if one did."""
    return pygame.key.name(happening.key) if happening.type == pygame.KEYDOWN else None


def feedback_in_words(feedback: Mapping[str, float]) -> list[str]:
    return [f"{name.replace('_', ' ')} {value:.4g}" for name, value in feedback.items()]


def grade_in_words(known: Mapping[str, Any]) -> str:
    """What a result, or a policy's feedback, has of the success, the points and the task's reason."""
    success, points = known.get("success"), known.get("points")
    verdict = {True: "success", False: "no success", None: None}[success]
    return ", ".join(filter(None, [verdict, None if points is None else f"{points:.4g} points", known.get("reason")]))


class Window:
    """A window that grows to fit what it is given, until its user has changed its size.

    A digit shows that camera alone, and 0 or the same digit all of them. The wheel scrolls a long instruction.
    """

    def __init__(self, caption: str) -> None:
        os.environ.setdefault("SDL_FRAMEBUFFER_ACCELERATION", "0")  # software GL would take a core from the node
        require_display()
        pygame.font.init()
        pygame.display.set_caption(caption)
        self._size = (_STAGE_SIZE[0] + 2 * _MARGIN, _STAGE_SIZE[1] + 2 * _HEAD + _LINE)
        self._screen = pygame.display.set_mode(self._size, pygame.RESIZABLE)
        self._large, self._small = pygame.font.Font(None, 27), pygame.font.Font(None, 21)
        self._camera = self._scrolled = 0
        """The camera that is shown alone, from 1, and the lines of the instruction that are out of sight above."""

    def draw(self, scene: Scene) -> None:
        foot = len(scene.lines) * _LINE + _MARGIN + _GAP
        least = _WIDE_STAGE_SIZE if _has_wide_row(scene.images) else _STAGE_SIZE
        self._grow(least[0] + 2 * _MARGIN, 0)
        instruction = self._wrapped(scene.instruction)
        line = self._small.get_linesize()
        tallest = min(max(instruction.get_height(), _LINE), _MOST_INSTRUCTION_LINES * line)
        self._grow(0, _HEAD + tallest + 2 * _GAP + least[1] + foot)
        width, height = self._screen.get_size()
        words = pygame.Rect(_MARGIN, _HEAD, width - 2 * _MARGIN, min(tallest, max(height // 4 // line, 2) * line))
        head = words.bottom + 2 * _GAP
        stage = pygame.Rect(_MARGIN, head, max(width - 2 * _MARGIN, 1), max(height - head - foot, 1))
        self._screen.fill(_PAGE)
        self._write(scene.title, self._small, QUIET, _MARGIN, 14)
        self._draw_instruction(instruction, words, line)
        self._screen.fill(_STAGE, stage)
        self._draw_cameras(scene.images, stage)
        for index, (text, colour) in enumerate(scene.lines):
            self._write(text, self._small, colour, _MARGIN, stage.bottom + 12 + index * _LINE)
        pygame.display.flip()

    def happenings(self) -> Iterator[pygame.event.Event]:
        """What the user and the desktop did, in order. What is not asked for is left for the next call."""
        while (happening := pygame.event.poll()).type != pygame.NOEVENT:
            if happening.type == pygame.MOUSEWHEEL:
                self.scroll(-happening.y)
            elif happening.type == pygame.KEYDOWN and (digit := _DIGITS.get(happening.scancode)) is not None:
                self._camera = 0 if digit == self._camera else digit
            yield happening

    def scroll(self, lines: int) -> None:
        self._scrolled = max(self._scrolled + lines, 0)

    def set_caption(self, caption: str) -> None:
        if printable(caption) != pygame.display.get_caption()[0]:
            pygame.display.set_caption(printable(caption))

    def close(self) -> None:
        pygame.quit()

    def _grow(self, width: int, height: int) -> None:
        size = (max(self._size[0], width), max(self._size[1], height))
        if size != self._size and self._screen.get_size() == self._size:
            self._size, self._screen = size, pygame.display.set_mode(size, pygame.RESIZABLE)

    def _wrapped(self, text: str) -> pygame.Surface:
        font = self._large if len(text) <= _SHORT_INSTRUCTION else self._small
        room = max(self._screen.get_width() - 2 * _MARGIN, _STAGE_SIZE[0] // 4)
        return font.render(printable(text[:_LONGEST_INSTRUCTION]), True, INK, wraplength=room)

    def _draw_instruction(self, instruction: pygame.Surface, place: pygame.Rect, line: int) -> None:
        """Draw as much as fits, with a scroll bar if there is more."""
        whole = instruction.get_height()
        self._scrolled = min(self._scrolled, max(math.ceil((whole - place.height) / line), 0))
        top = self._scrolled * line
        self._screen.blit(instruction, place, (0, top, place.width, place.height))
        if whole > place.height:
            bar = (place.right + _GAP, place.top + top * place.height // whole, _GAP, place.height**2 // whole)
            self._screen.fill(QUIET, bar)

    def _draw_cameras(self, images: Mapping[str, NDArray[np.uint8]], stage: pygame.Rect) -> None:
        if not images:
            self._write("no images", self._small, QUIET, stage.centerx - 34, stage.centery)
            return
        shown = list(images.items())
        shown = shown[self._camera - 1 : self._camera] if 0 < self._camera <= len(shown) else shown
        for (name, image), cell in zip(shown, _cells(len(shown), stage), strict=False):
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


def _has_wide_row(images: Mapping[str, NDArray[np.uint8]]) -> bool:
    return len(images) in (2, 3) and 3 * next(iter(images.values())).shape[1] > 2 * _STAGE_SIZE[0]


def _cells(count: int, stage: pygame.Rect) -> list[pygame.Rect]:
    """A grid, except that of two or three cameras the first is large, with the others in a column beside it."""
    if count in (2, 3):
        first = pygame.Rect(stage.topleft, (2 * stage.width // 3, stage.height))
        size = (stage.width - first.width, stage.height // (count - 1))
        return [first, *(pygame.Rect((first.right, stage.top + row * size[1]), size) for row in range(count - 1))]
    columns = math.ceil(math.sqrt(count))
    width, height = stage.width // columns, stage.height // math.ceil(count / columns)
    corners = (divmod(index, columns) for index in range(count))
    return [
        pygame.Rect(stage.left + column * width, stage.top + row * height, width, height) for row, column in corners
    ]
