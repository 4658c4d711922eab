"""A page and the folder beside it. Both work from a file, with no server and no network.

A browser may hold a page, or a cached file, long after both were written again. So a page knows all that it loads by
a key, which is a hash of the content. Adding an episode or a video gives its URL, and the key or hash to check.
"""

import base64
import hashlib
import os
import re
import shlex
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import quote

import jinja2
import msgspec
from blake3 import blake3

from simwire_bus.errors import SimwireError
from simwire_bus.stored.files import write_whole
from simwire_bus.stored.layout import RunDirectory
from simwire_bus.stored.records import STAGES
from simwire_bus.stored.summary.intervals import split
from simwire_evidence.manifest import read_run
from simwire_harness.console import milliseconds
from simwire_harness.report.bundle import write_instructions

_TEMPLATES = Path(__file__).with_name("templates")
_SCRIPTS = ("plots.js", "log.js", "video.js", "player.js", "table.js")
_KEY_LENGTH = 24
MOST_EPISODES = 2500
"""A page shows no more episodes, or pairs of them, than this. It is the length of the longest protocol."""
T = TypeVar("T")


class Site:
    """Writes `NAME.html`, and in the folder `NAME` whatever the page loads later or offers to download."""

    def __init__(self, root: Path, name: str, *, link_videos: bool = False, bundle: Path | None = None) -> None:
        """With `bundle`, the folder already holds the runs, and will be packed into that file."""
        self.root, self._bundle = root.resolve(), bundle
        self.made_by: set[str] = set()
        """The simwire that played each episode that was added."""
        self._name, self._link_videos = name, link_videos
        self._folder = self.root / name
        self._episodes = self._folder / "episodes"
        self._stored: dict[str, Path] = {}
        self.run_in = cache(lambda root: read_run(RunDirectory(root)))
        if self._folder.is_symlink() or self._episodes.is_symlink():
            raise SimwireError(f"{self._folder} holds or is a link: remove it, or choose another --output-dir")
        if RunDirectory(self._folder).run_file.exists():
            raise SimwireError(f"{self._folder} is a run, and the page needs that name: choose another --output-dir")
        self._episodes.mkdir(parents=True, exist_ok=True)
        for pattern in ("[0-9]*.js", "[0-9a-f]" * _KEY_LENGTH + ".mp4"):
            for earlier in self._episodes.glob(pattern):
                earlier.unlink()

    def _link(self, path: Path) -> str:
        """A relative URL, so that the run can be moved, and so that no stored path can name a host or a scheme."""
        return quote(os.fsencode(os.path.relpath(path, self.root)))

    def add_episode(self, record: object) -> tuple[str, str]:
        """Store a record for the page to load when it is asked for. A page on file: may load scripts, but not JSON."""
        data = msgspec.json.encode(record)
        if (key := _key(data)) not in self._stored:
            path = self._stored[key] = self._episodes / f"{len(self._stored)}.js"
            path.write_bytes(
                b'Object.assign(document.currentScript, {key: "%b", episode: %b});\n' % (key.encode(), data)
            )
        return self._link(self._stored[key]), key

    def add_video(self, path: Path, data: bytes, run: RunDirectory) -> tuple[str, str]:
        """Give the page a video. A run's own page plays it where it lies. Any other outlives the run, and gets a copy.

        A hard link takes no room, but changes if `cp` writes over the run, and a page on file: can check only a length.
        """
        key = _key(data)
        if run.root.resolve() != self.root and not self._bundle:
            source, path = path, self._episodes / f"{key}.mp4"
            if self._link_videos:
                with suppress(OSError):  # another file system, or one with no links
                    os.link(source.resolve(), path)
            try:
                if not path.exists():
                    path.write_bytes(data)
            except OSError as error:
                raise SimwireError(f"cannot write {path} ({error.strerror}): choose another --output-dir") from None
        return f"{self._link(path.resolve())}?{key}", _integrity(data)

    def add_files(self, texts: Mapping[str, str], titles: Mapping[str, str]) -> dict[str, tuple[str, str]]:
        """Write downloads, and return the name and the link of each that has a title.

        A page on file: cannot download what a browser is able to show, so only a CSV file is linked where it lies.
        """
        for name in titles.keys() - texts.keys():
            (self._folder / name).unlink(missing_ok=True)
        for name, text in texts.items():
            write_whole(self._folder / name, text.encode())

        def link(name: str, data: bytes) -> str:
            if name.endswith(".csv"):
                return f"{self._link(self._folder / name)}?{_key(data)}"
            return f"data:application/octet-stream;base64,{base64.b64encode(data).decode()}"

        return {title: (name, link(name, texts[name].encode())) for name, title in titles.items() if name in texts}

    def write_page(self, **context: Any) -> Path:
        script = "\n".join((_TEMPLATES / name).read_text("utf-8") for name in _SCRIPTS)
        page = self.root / f"{self._name}.html"
        context |= {"script": script, "script_hash": _integrity(script.encode()), "checks": self._checks()}
        context["is_bundled"] = self._bundle is not None
        write_whole(page, render(page.name, **context).encode())
        if self._bundle:
            write_instructions(self.root, page.name, [f"{command}  # {what}" for command, what in self._checks()])
        return page

    def _checks(self) -> list[tuple[str, str]]:
        """Three commands by which a reader checks the results, each with what it does."""
        target = shlex.quote(self._bundle.name) if self._bundle else "DIR"
        made_by = "; ".join(sorted(self.made_by)) or "an unknown simwire"
        return [
            ("pip install .", f"In simwire's checkout. Played by {made_by}, and any later one will do."),
            (f"simwire verify {target}", "The files are whole, and the figures follow from them."),
            (f"simwire replay {target} --pixels", "The actions lead to these outcomes and frames again."),
        ]


def shown_of(tasks: Sequence[Sequence[T]], rank: Callable[[T], int]) -> list[list[T]]:
    """The episodes of each task that a page has room for: those of the lowest rank, and of these each task's first."""
    order = [
        (level, turn, task, place)
        for task, episodes in enumerate(tasks)
        for level, same in split(enumerate(episodes), lambda pair: rank(pair[1])).items()
        for turn, (place, _) in enumerate(same)
    ]
    kept = {(task, place) for *_, task, place in sorted(order)[:MOST_EPISODES]}
    return [[each for place, each in enumerate(part) if (task, place) in kept] for task, part in enumerate(tasks)]


def render(template: str, **context: Any) -> str:
    return _environment().get_template(template).render(context)


def _key(data: bytes) -> str:
    return blake3(data).hexdigest()[:_KEY_LENGTH]


def _integrity(data: bytes) -> str:
    """A hash in the form that a browser can check."""
    return f"sha256-{base64.b64encode(hashlib.sha256(data).digest()).decode()}"


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_TEMPLATES),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "percent": "{:.1%}".format,
        "signed": lambda text: text.replace("-", "\N{MINUS SIGN}"),
        "styled": lambda value, style: "-" if value is None else format(value, style),
        "in_own_colours": lambda css: re.sub(r"var\([\w-]+, (#\w+)\)", r"\1", css),  # slide programs know no var()
        "milliseconds": milliseconds,
        "words": lambda name: name.replace("_", " "),
    }
    environment.globals["STAGES"] = STAGES
    return environment
