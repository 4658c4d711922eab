"""What a policy is made of on disk: its source, and the files and folders that its arguments name."""

import hashlib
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


@dataclass(frozen=True)
class PolicyFiles:
    """`named` has every word of the arguments that could be a path.

    A path that the policy itself writes is an output, and no part of it. A mark in the cache says so. The host makes
    the mark, and `noting_outputs` puts into it how the policy left the path, so that a later change still counts.
    """

    spec: str = ""
    source: tuple[Path, ...] = ()
    imports: tuple[Path, ...] = ()
    named: Mapping[str, Path] = field(default_factory=dict)

    def identify(self, identity: PolicyIdentity) -> PolicyIdentity:
        """`identity` with the digests of what is on disk now."""
        digests = {word: fingerprint(path) for word, path in self.named.items()}
        return replace(
            identity,
            source_sha256=_hash_of(self.source),
            imports_sha256=_hash_of(self.imports) or hashlib.sha256().hexdigest(),
            files=tuple((word, digest) for word, digest in sorted(digests.items()) if digest),
        )

    def marks(self) -> dict[str, str]:
        """For the host: each path, and the file to create if the policy writes there."""
        return {os.path.realpath(path): str(self._mark(path)) for path in self.named.values()}

    def outputs(self) -> set[str]:
        """The words that name an output. One that someone else has changed since is no longer taken for one."""
        for path in self.named.values():
            with suppress(OSError):
                if len({self._mark(path).read_text(), fingerprint(path)} - {""}) > 1:
                    self._mark(path).unlink()
        return self.marked()

    def marked(self) -> set[str]:
        return {word for word, path in self.named.items() if self._mark(path).exists()}

    def absent(self) -> set[str]:
        return {word for word, path in self.named.items() if not fingerprint(path)}

    @contextmanager
    def noting_outputs(self) -> Iterator[None]:
        """Around all the playing. What appears meanwhile is an output too, in whatever language it was written."""
        absent = self.absent()
        for word in self.marked():
            with suppress(OSError):
                write_whole(self._mark(self.named[word]), b"")  # as it stays if we are killed
        try:
            yield
        finally:
            for path in (self.named[word] for word in self.marked() | absent):
                with suppress(OSError):
                    if digest := fingerprint(path):
                        self._mark(path).parent.mkdir(parents=True, exist_ok=True)
                        write_whole(self._mark(path), digest.encode())

    def _mark(self, path: Path) -> Path:
        return simwire_home() / "cache" / "outputs" / hashlib.sha256(os.fsencode(f"{self.spec} {path}")).hexdigest()


def with_outputs_of(earlier: PolicyIdentity, identity: PolicyIdentity, outputs: Collection[str]) -> PolicyIdentity:
    """`identity`, as if its outputs were still as they were when `earlier` was taken."""
    if earlier.files is None or identity.files is None:
        return identity
    kept = [pair for pair in earlier.files if pair[0] in outputs]
    return replace(identity, files=tuple(sorted(kept + [pair for pair in identity.files if pair[0] not in outputs])))


def paths_in(value: object) -> dict[str, Path]:
    """Each string in some JSON, as the path that it would be. So is what follows `=`, as in `--weights=last.pt`."""
    if isinstance(value, (dict, list)):
        items = [item for key, item in value.items() if key != "save_inputs"] if isinstance(value, dict) else value
        return {word: path for item in items for word, path in paths_in(item).items()}
    words = (value, value.partition("=")[2]) if isinstance(value, str) and value.isprintable() else ()
    return {word: user_path(word).absolute() for word in words if word.strip()}


def fingerprint(root: Path) -> str:
    """A digest of a file or a folder that takes little time whatever its size. Empty if nothing is there."""
    digest, left, count = hashlib.sha256(), _READ_BYTES, 0
    for path in islice(_files_in(root), _MOST_FILES):
        with suppress(OSError):
            stat, count = path.stat(), count + 1
            digest.update(os.fsencode(f"\0{path.relative_to(root)}\0{stat.st_size}\0"))
            if stat.st_size <= min(left, _WHOLE_FILE_BYTES):
                left -= stat.st_size
                digest.update(path.read_bytes())
            else:
                digest.update(str(stat.st_mtime_ns).encode())
    return digest.hexdigest() if count else ""


def _files_in(root: Path) -> Iterator[Path]:
    """In a fixed order, without hidden files, devices and simwire's own results."""
    if os.path.isfile(root):  # noqa: PTH113 - Path's raises for a word that cannot be a path
        yield root
    for folder, subfolders, names in islice(os.walk(root, followlinks=True), _MOST_FILES):
        subfolders[:] = sorted(name for name in subfolders if name[0] != "." and name not in _NOT_A_POLICYS)
        if _is_run(RunDirectory(Path(folder))):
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
