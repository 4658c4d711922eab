"""A page and the folder beside it. Both work from a file, with no server and no network."""

import base64
import hashlib
import os
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import quote

import jinja2
import msgspec

from simwire_bus._errors import SimwireError
from simwire_bus._files import write_whole
from simwire_bus._layout import RunDirectory

_TEMPLATES = Path(__file__).with_name("templates")
_SCRIPTS = ("plots.js", "player.js", "table.js")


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
        for script in self._episodes.glob("[0-9]*.js"):
            script.unlink()

    def link(self, path: Path) -> str:
        """A relative URL, so that the run can be moved, and so that no stored path can name a host or a scheme."""
        return quote(os.fsencode(os.path.relpath(path, self._root)))

    def add_episode(self, record: object) -> str:
        """Store a record for the page to load when it is asked for. A page on file: may load scripts, but not JSON."""
        path = self._episodes / f"{self._count}.js"
        self._count += 1
        path.write_bytes(b"document.currentScript.episode = " + msgspec.json.encode(record) + b";\n")
        return self.link(path)

    def add_file(self, name: str, text: str) -> str:
        write_whole(self._folder / name, text.encode())
        return self.link(self._folder / name)

    def write_page(self, **context: Any) -> Path:
        script = "\n".join((_TEMPLATES / name).read_text("utf-8") for name in _SCRIPTS)
        digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
        template = _environment().get_template(f"{self._name}.html")
        page = self._root / f"{self._name}.html"
        write_whole(page, template.render(script=script, script_sha256=digest, **context).encode())
        return page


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
