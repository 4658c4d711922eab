"""A page, with its videos and tables, in one file to send."""

import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from simwire_bus.errors import SimwireError, UsageError


@contextmanager
def bundled(file: Path) -> Iterator[Path]:
    """Gives an empty folder for a page to be written in, and then packs it. The file appears whole or not at all."""
    if file.suffix.lower() != ".zip":
        raise UsageError(f"--bundle writes a zip file: name it {file.stem}.zip")
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        scratch = tempfile.TemporaryDirectory(prefix=".", dir=file.parent)
    except OSError as error:
        raise SimwireError(f"cannot write {file} ({error.strerror}): choose another --bundle") from None
    with scratch:
        folder, draft = Path(scratch.name, "page"), Path(scratch.name, "draft")
        yield folder
        with zipfile.ZipFile(draft, "w", strict_timestamps=False) as archive:
            for path in sorted(filter(Path.is_file, folder.rglob("*"))):
                packing = zipfile.ZIP_STORED if path.suffix == ".mp4" else zipfile.ZIP_DEFLATED
                archive.write(path, file.stem / path.relative_to(folder), packing)
        draft.replace(file)
