"""What is known of a policy on disk: its module's file, and the weights and code that its arguments name."""

import hashlib
import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path

from simwire_bus.stored.files import user_path
from simwire_bus.stored.policy_names import WEIGHTS
from simwire_bus.stored.records import PolicyIdentity

CODE = (".py", ".js", ".mjs", ".cjs", ".ts", ".sh", ".jl", ".lua", ".rb", ".jar", ".so")
"""With WEIGHTS, the suffixes that count. None is one that a policy's own log or trajectory is likely to have."""
MOST_FILES = 32
"""Each attempt stores their names."""
_MOST_FOLDERS = 500
_BLOCKS, _BLOCK_BYTES = 64, 16 * 1024


@dataclass(frozen=True)
class PolicyFiles:
    """The files that may belong to a policy.

    `named` has every word of the arguments that could be a path. `program` is an exec: program given by path.
    """

    source: Path | None = None
    named: Mapping[str, Path] = field(default_factory=dict)
    program: str | None = None

    def identify(self, identity: PolicyIdentity) -> PolicyIdentity:
        """Return `identity` with the digests of what is on disk now."""
        digests = {name: digest for name, path in islice(self._files(), MOST_FILES) if (digest := _sampled(path))}
        return replace(identity, source_sha256=_whole(self.source), named_files=tuple(sorted(digests.items())))

    def _files(self) -> Iterator[tuple[str, Path]]:
        """Those that are named themselves, then the weights in the named folders, and then the code there."""
        named = sorted(self.named.items())
        for word, path in named:
            if (word == self.program or word.lower().endswith(WEIGHTS + CODE)) and _is_file(path):
                yield word, path
        inside = {str(Path(word, name)): root / name for word, root in named for name in _names_in(root)}
        for suffixes in (WEIGHTS, CODE):
            yield from ((n, path) for n, path in inside.items() if n.lower().endswith(suffixes) and _is_file(path))


def paths_in(value: object) -> dict[str, Path]:
    """Each string in some JSON, as the path that it would be. So is what follows `=`, as in `--weights=last.pt`."""
    if isinstance(value, (dict, list)):
        items = value.values() if isinstance(value, dict) else value
        return {word: path for item in items for word, path in paths_in(item).items()}
    words = (value, value.partition("=")[2]) if isinstance(value, str) and value.isprintable() else ()
    return {word: user_path(word).absolute() for word in words if word.strip()}


def _names_in(root: Path) -> Iterator[Path]:
    """Of the files with a suffix that counts, from `root`, in a fixed order. Hidden ones are left out."""
    for folder, subfolders, names in islice(os.walk(root, followlinks=True), _MOST_FOLDERS):
        subfolders[:] = sorted(name for name in subfolders if name[0] != ".")
        counted = (name for name in names if name[0] != "." and name.lower().endswith(WEIGHTS + CODE))
        yield from (Path(folder, name).relative_to(root) for name in sorted(counted) if name.isprintable())


def _is_file(path: Path) -> bool:
    return os.path.isfile(path)  # noqa: PTH113 - Path's raises for a word that cannot be a path


def _sampled(path: Path) -> str | None:
    """A digest of a file's size and of blocks spread evenly from its start to its end, which cover a small one."""
    with suppress(OSError), path.open("rb") as file:
        size = os.fstat(file.fileno()).st_size
        digest, last = hashlib.sha256(f"{size}\n".encode()), max(size - _BLOCK_BYTES, 0)
        for start in sorted({last * block // (_BLOCKS - 1) for block in range(_BLOCKS)}):
            digest.update(os.pread(file.fileno(), _BLOCK_BYTES, start))
        return digest.hexdigest()[:16]
    return None


def _whole(path: Path | None) -> str | None:
    with suppress(OSError):
        return hashlib.sha256(path.read_bytes()).hexdigest() if path else None
    return None
