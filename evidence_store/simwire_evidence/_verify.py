"""Checks stored evidence: every hash, every video, and the events against the counters. It changes nothing."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from simwire_bus._events import Frame
from simwire_bus._layout import EVENTS, RunDirectory
from simwire_bus._records import Run
from simwire_bus._stored import Unreadable
from simwire_evidence._audit import audit_events
from simwire_evidence._images import ImageHashes, load_image
from simwire_evidence._manifest import Manifest, file_hash, inside, read_events, read_manifest
from simwire_evidence._video import decode_video


@dataclass
class Verdict:
    """`problems` are differences from the manifest. What the manifest itself admits is in `manifest.problems`."""

    folder: Path
    manifest: Manifest | None = None
    problems: list[str] = field(default_factory=list)
    images: int = 0


def verify_episode(directory: RunDirectory, run: Run, folder: Path, *, decode: bool = True) -> Verdict:
    """Without `decode`, no PNG is opened, and videos are only hashed."""
    verdict = Verdict(folder)
    try:
        manifest = verdict.manifest = read_manifest(directory, folder)
        verdict.problems += changed_files(directory, folder, manifest)
        if not verdict.problems:
            verdict.problems += _contradictions(run, folder, manifest)
            if decode:
                _check_frames(directory, manifest, verdict)
    except (Unreadable, OSError, msgspec.ValidationError) as error:
        verdict.problems.append(str(error))
    return verdict


def stored_frames(folder: Path) -> Iterator[Frame]:
    """An episode's frame events, with ImageHashes in place of each image and depth map."""
    for _, event in read_events(folder / EVENTS):
        if isinstance(event, Frame):
            event.images = msgspec.convert(event.images, dict[str, ImageHashes])
            event.depth = msgspec.convert(event.depth, dict[str, ImageHashes])
            yield event


def changed_files(directory: RunDirectory, folder: Path, manifest: Manifest) -> Iterator[str]:
    for name in sorted({EVENTS, *manifest.videos, *manifest.files}):
        if file_hash(inside(directory, folder / name)) != manifest.files.get(name):
            yield f"{folder / name} does not match its hash in the manifest"


def _contradictions(run: Run, folder: Path, manifest: Manifest) -> Iterator[str]:
    audit = audit_events(read_events(folder / EVENTS))
    for name in ("start", "result", "counters"):
        if getattr(audit, name) != getattr(manifest, name):
            yield f"the manifest's {name} differs from the event log"
    yield from (problem for problem in audit.problems if problem not in manifest.problems)
    if start := audit.start:
        claim = start.claim
        played = (claim.run_id, start.protocol_id, claim.budgets, claim.folder)
        scheduled = not run.schedule or (claim.slot in run.schedule and claim.seed == run.seed)
        if played != (run.run_id, run.protocol_id, run.budgets, folder.name) or not scheduled:
            yield "the episode does not belong here: its run, protocol, budgets, seed or slot differ from run.json"


def _check_frames(directory: RunDirectory, manifest: Manifest, verdict: Verdict) -> None:
    videos = set(manifest.videos)
    checked: set[ImageHashes] = set()
    keeps_images = manifest.start is None or manifest.start.keep_images
    for frame in stored_frames(verdict.folder):
        if not {f"{camera}.mp4" for camera in frame.images} <= videos:
            raise Unreadable(f"a camera of frame {frame.index} has no video")
        for hashes in {*frame.images.values(), *frame.depth.values()} - checked:
            checked.add(hashes)
            if hashes.png or keeps_images:
                load_image(directory, hashes)
                verdict.images += 1
    for name in sorted(videos):
        count = sum(1 for _ in decode_video(verdict.folder / name))
        if count != manifest.counters.frames:
            verdict.problems.append(f"{name} has {count} frames, and the events have {manifest.counters.frames}")
