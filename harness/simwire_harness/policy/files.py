"""What a policy is made of on disk: its source, and the files and folders that its arguments name."""

import hashlib
import json
import os
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path

from simwire_bus.stored.files import user_path, write_whole
from simwire_bus.stored.layout import RunDirectory, simwire_home
from simwire_bus.stored.records import PolicyIdentity

_WHOLE_FILE_BYTES = 64 * 2**20
_READ_BYTES = 256 * 2**20
"""Of one argument. Past this, or past the size above, a file is known by its size and its time of modification."""
_MOST_FILES = 20_000
_NOT_A_POLICYS = ("__pycache__", "simwire-runs", "AgentPolicies")


Listing = dict[str, str]
"""A digest of each file under a path, by its name from there."""


@dataclass(frozen=True)
class PolicyFiles:
    """`named` has every word of the arguments that could be a path.

    A file that the policy itself writes is an output, and no part of it. The host adds its name to the path's mark in
    SIMWIRE_HOME, and `noting_outputs` adds how the policy left it, so that a later change by someone else still counts.
    """

    spec: str = ""
    source: tuple[Path, ...] = ()
    imports: tuple[Path, ...] = ()
    named: Mapping[str, Path] = field(default_factory=dict)

    def identify(self, identity: PolicyIdentity) -> PolicyIdentity:
        """`identity` with the digests of what is on disk now."""
        listings = {word: listing_of(path) for word, path in sorted(self.named.items())}
        return replace(
            identity,
            source_sha256=_hash_of(self.source),
            imports_sha256=_hash_of(self.imports) or hashlib.sha256().hexdigest(),
            files=tuple((word, _remember(listing)) for word, listing in listings.items() if listing),
        )

    def but_for_outputs(self, earlier: PolicyIdentity, now: PolicyIdentity, absent: Collection[str]) -> PolicyIdentity:
        """`now`, with the earlier digest of each path in which only outputs changed, or that was `absent` just now."""
        old, new = dict(earlier.files or ()), dict(now.files or ())
        for word in (word for word in self.named if old.get(word) != new.get(word)):
            before, after = _recall(old.get(word)), _recall(new.get(word))
            changed = {name for name, _ in before.items() ^ after.items()}
            if word in absent or (changed and changed <= self._outputs(word, after)):
                new[word] = old.get(word, "")
        return replace(now, files=tuple(sorted(pair for pair in new.items() if pair[1])))

    def marks(self) -> dict[str, str]:
        """For the host: each path, and the file in which to name what the policy writes there."""
        return {os.path.realpath(path): str(self._mark(word)) for word, path in self.named.items()}

    def absent(self) -> set[str]:
        return {word for word, path in self.named.items() if not any(_files_in(path))}

    @contextmanager
    def noting_outputs(self) -> Iterator[None]:
        """Around all the playing. A path that appears meanwhile is an output, in whatever language it was written."""
        absent = self.absent()
        self._rewrite_marks((), sealed=False)  # as they stay if we are killed
        try:
            yield
        finally:
            self._rewrite_marks(absent, sealed=True)

    def _rewrite_marks(self, appeared: Collection[str], *, sealed: bool) -> None:
        for word in (word for word in self.named if word in appeared or self._mark(word).exists()):
            listing = listing_of(self.named[word])
            names = self._outputs(word, listing).union(listing if word in appeared else ())
            if names or self._mark(word).exists():
                _keep(self._mark(word), "".join(f"{json.dumps([n, listing.get(n, '') * sealed])}\n" for n in names))

    def _outputs(self, word: str, listing: Listing) -> set[str]:
        with suppress(OSError, ValueError):
            left = dict(map(json.loads, self._mark(word).read_text().splitlines()))
            return {name for name, digest in left.items() if digest in ("", listing.get(name, digest))}
        return set()

    def _mark(self, word: str) -> Path:
        return _memory(hashlib.sha256(os.fsencode(f"{self.spec} {self.named[word]}")).hexdigest() + ".outputs")


def paths_in(value: object) -> dict[str, Path]:
    """Each string in some JSON, as the path that it would be. So is what follows `=`, as in `--weights=last.pt`."""
    if isinstance(value, (dict, list)):
        items = [item for key, item in value.items() if key != "save_inputs"] if isinstance(value, dict) else value
        return {word: path for item in items for word, path in paths_in(item).items()}
    words = (value, value.partition("=")[2]) if isinstance(value, str) and value.isprintable() else ()
    return {word: user_path(word).absolute() for word in words if word.strip()}


def listing_of(root: Path) -> Listing:
    """It takes little time whatever the size of what is there."""
    listing, left = {}, _READ_BYTES
    for path in islice(_files_in(root), _MOST_FILES):
        with suppress(OSError):
            stat = path.stat()
            digest = f"{stat.st_size} bytes at {stat.st_mtime_ns}"
            if stat.st_size <= min(left, _WHOLE_FILE_BYTES):
                left, digest = left - stat.st_size, hashlib.sha256(path.read_bytes()).hexdigest()
            listing[str(path.relative_to(root))] = digest
    return listing


def _remember(listing: Listing) -> str:
    """Keep a listing under its digest, so that a later command can tell which files changed."""
    text = json.dumps(listing, sort_keys=True)
    digest = hashlib.sha256(text.encode()).hexdigest()
    if not _memory(digest).exists():
        _keep(_memory(digest), text)
    return digest


def _recall(digest: str | None) -> Listing:
    """One that was never kept here matches nothing."""
    with suppress(OSError, ValueError):
        return dict(json.loads(_memory(Path(digest).name).read_text())) if digest else {}
    return {"": "unknown"}


def _keep(path: Path, text: str) -> None:
    with suppress(OSError):  # without it, an output is taken for a change, which is safe
        path.parent.mkdir(parents=True, exist_ok=True)
        write_whole(path, text.encode())


def _memory(name: str) -> Path:
    return simwire_home() / "policy-files-v1" / name


def _files_in(root: Path) -> Iterator[Path]:
    """In a fixed order, without hidden files, devices and simwire's own results."""
    if os.path.isfile(root):  # noqa: PTH113 - Path's raises for a word that cannot be a path
        yield root
    home = simwire_home()
    for folder, subfolders, names in islice(os.walk(root, followlinks=True), _MOST_FILES):
        subfolders[:] = sorted(name for name in subfolders if name[0] != "." and name not in _NOT_A_POLICYS)
        if _is_run(RunDirectory(Path(folder))) or Path(folder) == home:
            subfolders.clear()
        else:
            paths = (Path(folder, name) for name in sorted(names) if name[0] != ".")
            yield from filter(os.path.isfile, paths)


def _is_run(directory: RunDirectory) -> bool:
    with suppress(OSError), directory.run_file.open("rb") as file:
        return b'"protocol_id"' in file.read(1024)
    return False


def _hash_of(paths: Iterable[Path]) -> str | None:
    contents = []
    for path in paths:
        with suppress(OSError):  # a word of a command need not be a possible path
            if path.is_file() and path.stat().st_size <= _WHOLE_FILE_BYTES:
                contents.append(path.read_bytes())
    return hashlib.sha256(b"".join(contents)).hexdigest() if contents else None
