"""The terminal. Markup is off, so that text from users and policies stays text."""

from collections.abc import Iterable, Sequence
from typing import TypeVar

from rich.console import Console
from rich.progress import track

T = TypeVar("T")
results = Console(markup=False, emoji=False, highlight=False)
messages = Console(markup=False, emoji=False, highlight=False, stderr=True)


def printable(text: str) -> str:
    """One line, with no control characters for a terminal to obey."""
    return "".join(character if character.isprintable() else " " for character in text)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def milliseconds(seconds: float) -> str:
    return f"{seconds * 1000:,.1f} ms" if seconds >= 1e-4 else "under 0.1 ms"


def some_of(names: Sequence[str], most: int) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


def say(text: str, style: str | None = None) -> None:
    """Print a line of the results. It is never wrapped, so that paths and commands can be copied."""
    results.print(printable(text), style=style, soft_wrap=True)


def note(text: str, style: str | None = None) -> None:
    messages.print(printable(text), style=style, soft_wrap=True)


def with_progress(items: Iterable[T], what: str, total: int) -> Iterable[T]:
    return track(items, what, total, console=messages, transient=True, disable=not messages.is_terminal)


def warn(text: str) -> None:
    note(f"Warning: {text}", "yellow")
