"""A page and the folder beside it. Both work from a file, with no server and no network.

A browser may hold a page, or a cached file, long after both were written again. So a page knows all that it loads by
a key, which is a hash of the content.
"""

import base64
import hashlib
import os
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

import jinja2
import msgspec
from blake3 import blake3

from simwire_bus._errors import SimwireError
from simwire_bus._files import write_whole
from simwire_bus._layout import RunDirectory

_TEMPLATES = Path(__file__).with_name("templates")
_SCRIPTS = ("plots.js", "player.js", "table.js")
_KEY_LENGTH = 24


class Source(NamedTuple):
    """Where a page finds something, and what it checks to know that this is the thing it was written for."""

    url: str
    check: str


class Site:
    """Writes `NAME.html`, and in the folder `NAME` whatever the page loads later or offers to download."""

    def __init__(self, root: Path, name: str) -> None:
        self._root = root.resolve()
        self._name = name
        self._folder = self._root / name
        self._episodes = self._folder / "episodes"
        self._count = 0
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
        return quote(os.fsencode(os.path.relpath(path, self._root)))

    def add_episode(self, record: object) -> Source:
        """Store a record for the page to load when it is asked for. A page on file: may load scripts, but not JSON."""
        path = self._episodes / f"{self._count}.js"
        self._count += 1
        data = msgspec.json.encode(record)
        key = _key(data)
        path.write_bytes(b'Object.assign(document.currentScript, {key: "%b", episode: %b});\n' % (key.encode(), data))
        return Source(self._link(path), key)

    def add_video(self, path: Path, data: bytes, run: RunDirectory) -> Source:
        """A run's own page links to its video. Any other outlives the run, so it gets a copy.

        A page on file: cannot read a video to check it, and a hard link would change when `cp` writes over the run.
        """
        key = _key(data)
        if run.root.resolve() != self._root:
            path = self._episodes / f"{key}.mp4"
            try:
                path.write_bytes(data)
            except OSError as error:
                raise SimwireError(f"cannot write {path} ({error.strerror}): choose another --output-dir") from None
        return Source(f"{self._link(path.resolve())}?{key}", _integrity(data))

    def add_file(self, name: str, text: str) -> str:
        write_whole(self._folder / name, text.encode())
        return f"{self._link(self._folder / name)}?{_key(text.encode())}"

    def write_page(self, **context: Any) -> Path:
        script = "\n".join((_TEMPLATES / name).read_text("utf-8") for name in _SCRIPTS)
        template = _environment().get_template(f"{self._name}.html")
        page = self._root / f"{self._name}.html"
        write_whole(page, template.render(script=script, script_hash=_integrity(script.encode()), **context).encode())
        return page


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
        "points": lambda difference: f"{100 * difference:+.1f}".replace("-", "\N{MINUS SIGN}"),
        "words": lambda name: name.replace("_", " "),
    }
    return environment
