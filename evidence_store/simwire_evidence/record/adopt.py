"""Bringing an episode's evidence from one run's directory into another's, so that the other stands alone."""

import os
import shutil
from pathlib import Path

from simwire_bus.stored.files import draft_of, sync, sync_within
from simwire_bus.stored.layout import MANIFEST, RunDirectory
from simwire_bus.stored.records import Claim
from simwire_bus.stored.versioned import Unreadable
from simwire_evidence.frames import stored_frames
from simwire_evidence.manifest import claim_in, inside, read_manifest, read_run


def adopt(source: RunDirectory, claim: Claim, target: RunDirectory) -> None:
    """Copy an attempt's evidence from `source` into `target`.

    No byte changes, so the run that played it comes along too. The episode appears last, whole and synced.

    What `target` had of the attempt is one of the parts that broke.
    """
    folder = source.episodes / claim.folder
    if claim.run_id != read_run(target).run_id:
        played_in = source.run_file if read_run(source).run_id == claim.run_id else source.part(claim.run_id)
        sync_within(target.root, [_bring(source, played_in, target.part(claim.run_id))])
    if stale := claim_in(target, target.episodes / claim.folder):
        if stale.episode_id not in (broke.episode_id for broke in claim.breaks):
            raise Unreadable(f"{target.episodes / claim.folder} holds another episode")
        target.set_aside(claim.folder, stale.episode_id)
    for broke in claim.breaks:
        part, copy = (each.broken_part(claim.folder, broke.episode_id) for each in (source, target))
        if part.exists() and not copy.exists():
            _bring_folder(source, part, target, copy)
    _bring_folder(source, folder, target, target.episodes / claim.folder)


def _bring_folder(source: RunDirectory, folder: Path, target: RunDirectory, copy: Path) -> None:
    names = [*read_manifest(source, folder).files, MANIFEST]
    pictures = (hashes for frame in stored_frames(folder) for hashes in (*frame.images.values(), *frame.depth.values()))
    digests = {hashes.png for hashes in pictures if hashes.png}
    brought = [_bring(source, source.image(digest), target.image(digest)) for digest in digests]
    draft = draft_of(copy)
    shutil.rmtree(draft, ignore_errors=True)
    brought += (_bring(source, folder / name, draft / name) for name in names)
    sync_within(target.root, brought)
    draft.rename(copy)
    sync(copy.parent)


def _bring(source: RunDirectory, path: Path, copy: Path) -> Path:
    """As a hard link where that is possible: stored evidence is never written again."""
    if copy.exists():
        return copy
    original = inside(source, path).resolve()
    copy.parent.mkdir(parents=True, exist_ok=True)
    try:
        os.link(original, copy)
    except OSError:
        shutil.copyfile(original, draft_of(copy))
        sync(draft_of(copy))
        draft_of(copy).replace(copy)
    return copy
