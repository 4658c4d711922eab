"""Giving a copy of a run the PNGs that `--evidence video` dropped. The copy is what `--evidence frames` records."""

import shutil
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec

from simwire_bus.stored.events import Frame
from simwire_bus.stored.files import sync_within, write_whole
from simwire_bus.stored.layout import EVENTS, MANIFEST, RunDirectory
from simwire_bus.stored.versioned import write_record
from simwire_evidence.images import store_image
from simwire_evidence.manifest import file_hash, read_manifest, read_run


def copy_run(directory: RunDirectory, copy: RunDirectory) -> None:
    """Plain files and folders only: a link could lead the copy's reads or writes outside."""

    def links_and_devices(folder: str, names: list[str]) -> list[str]:
        paths = (Path(folder, name) for name in names)
        return [path.name for path in paths if path.is_symlink() or not (path.is_file() or path.is_dir())]

    shutil.copytree(
        directory.root, copy.root, ignore=links_and_devices, copy_function=shutil.copyfile, dirs_exist_ok=True
    )
    for folder in filter(Path.is_dir, [copy.root, *copy.root.rglob("*")]):
        folder.chmod(folder.stat().st_mode | 0o700)  # a published run is often read-only
    sync_within(copy.root, filter(Path.is_file, copy.root.rglob("*")))


def mark_restored(copy: RunDirectory) -> None:
    run = read_run(copy)
    copy.bundle_file.unlink(missing_ok=True)
    write_record(copy.run_file, replace(run, settings=replace(run.settings, evidence="frames")))


class PngRestorer:
    """Stores one episode's pictures as they are drawn. `commit` only if every one had its recorded hash."""

    def __init__(self, copy: RunDirectory, folder: str) -> None:
        self._copy, self._folder = copy, copy.episodes / folder
        self._scratch = tempfile.TemporaryDirectory(dir=copy.root, prefix=".")
        self._stated = read_run(copy).settings
        self._png_of: dict[str, str | None] = {}

    def add(self, frame: Frame) -> None:
        for array in (*frame.images.values(), *frame.depth.values()):
            hashes = store_image(self._copy, array, Path(self._scratch.name))
            self._png_of[hashes.pixels] = hashes.png

    def commit(self) -> None:
        events, manifest = self._folder / EVENTS, read_manifest(self._copy, self._folder)
        assert manifest.start is not None
        restored: dict[str, Any] = {"keep_images": True}
        if manifest.start.settings:
            settings = replace(manifest.start.settings, evidence="frames")
            restored |= {"settings": settings, "overrides": settings.overrides(self._stated)}
        with events.open("rb") as lines:
            log = b"".join(self._with_pngs(line, restored) for line in lines)
        sync_within(self._copy.root, (self._copy.image(png) for png in self._png_of.values() if png))
        write_whole(events, log)
        start = replace(manifest.start, **restored)
        files = {**manifest.files, EVENTS: file_hash(events)}
        write_record(self._folder / MANIFEST, replace(manifest, start=start, files=files))

    def close(self) -> None:
        self._scratch.cleanup()

    def _with_pngs(self, line: bytes, start: dict[str, Any]) -> bytes:
        event = msgspec.json.decode(line)
        if event["kind"] == "episode_start":
            event |= start
        elif event["kind"] == "frame":
            for hashes in (*event["images"].values(), *event["depth"].values()):
                hashes["png"] = self._png_of[hashes["pixels"]]
        return msgspec.json.encode(event) + b"\n"
