"""Checks stored evidence: every hash, every video, and the events against the counters. It changes nothing."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec

from simwire_bus.stored.event_lines import events_in, read_events
from simwire_bus.stored.events import Frame
from simwire_bus.stored.layout import EVENTS, MANIFEST, RunDirectory
from simwire_bus.stored.records import Claim
from simwire_bus.stored.run import Branch, Run
from simwire_bus.stored.versioned import Unreadable
from simwire_evidence.audit import audit_events
from simwire_evidence.check.agreement import (
    episode_contradictions,
    result_contradictions,
    unkept_conditions,
    unkept_settings,
)
from simwire_evidence.composite import COMPOSITE, compose
from simwire_evidence.frames import stored_frames
from simwire_evidence.images import ImageHashes, load_image
from simwire_evidence.manifest import Manifest, file_hash, inside, read_manifest
from simwire_evidence.trace import read_trace
from simwire_evidence.video import decode_video, shows, thumbnail


@dataclass
class EpisodeFindings:
    """What checking one episode found.

    `problems` are differences from the manifest. What the manifest itself admits is in `manifest.problems`.
    """

    folder: Path
    manifest: Manifest | None = None
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    images: int = 0


def verify_episode(
    directory: RunDirectory, runs: Mapping[str, Run], folder: Path, *, decode: bool = True
) -> EpisodeFindings:
    """Check one episode's stored evidence.

    `runs` are as `read_parts` gives them. Without `decode`, no PNG is opened, and videos are only hashed.
    """
    found = EpisodeFindings(folder)
    try:
        manifest = found.manifest = read_manifest(directory, folder)
        found.problems += changed_files(directory, folder, manifest)
        if not found.problems:
            played_in = runs.get(manifest.start.claim.run_id) if manifest.start else None
            _check_events(played_in or [*runs.values()][-1], manifest, found)
            if manifest.start and manifest.has_outcome:
                found.problems += _undone(directory, folder, manifest.start.claim)
                if branch := manifest.start.settings and manifest.start.settings.branch:
                    found.problems += _unlike_original(directory, folder, branch)
            if decode:
                _check_frames(directory, manifest, found)
    except (Unreadable, OSError, msgspec.ValidationError) as error:
        found.problems.append(str(error))
    return found


def changed_files(directory: RunDirectory, folder: Path, manifest: Manifest, key: bytes | None = None) -> Iterator[str]:
    for name in sorted({EVENTS, *manifest.videos, *manifest.files}):
        if file_hash(inside(directory, folder / name), key) != manifest.files.get(name):
            yield f"{folder / name} does not match its hash in the manifest"


def _check_events(run: Run, manifest: Manifest, found: EpisodeFindings) -> None:
    folder, problems = found.folder, found.problems
    audit = audit_events(read_events(folder / EVENTS))
    stated = (name for name in ("start", "result", "counters") if getattr(audit, name) != getattr(manifest, name))
    problems += (f"the manifest's {name} differs from the event log" for name in stated)
    problems += (problem for problem in audit.problems if problem not in manifest.problems)
    if (start := audit.start) is None:
        return
    problems += episode_contradictions(run, start)
    if start.claim.folder != folder.name:
        problems.append(f"the episode does not belong here: it is {start.claim.folder}")
    if audit.result and manifest.has_outcome and not manifest.problems:
        problems += result_contradictions(start, audit.result, events_in(folder))
        problems += unkept_conditions(run.settings, start, events_in(folder))
        if unkept := unkept_settings(start.settings or run.settings, start, events_in(folder)):
            # Format 1 wrote the settings of whichever command came last into run.json.
            (problems if start.settings else found.notes).append(f"it was not played with run.json's {unkept}")


def _undone(directory: RunDirectory, folder: Path, claim: Claim) -> Iterator[str]:
    """A continued episode must begin with all the actions that it had run at each of its breaks."""
    actions = read_trace(directory, folder).actions if claim.breaks else []
    most = 0
    for number, broke in enumerate(claim.breaks, 1):
        part = directory.broken_part(claim.folder, broke.episode_id)
        if (part / MANIFEST).exists():
            yield from changed_files(directory, part, read_manifest(directory, part))
            earlier = read_trace(directory, part).actions
            most = max(most, len(earlier))
            if actions[: len(earlier)] != earlier:
                yield f"it does not begin with the actions that it had run at break {number}"
        if most < broke.controls:
            yield f"the record of the {broke.controls} controls before break {number} is missing from {part.parent}"


def _unlike_original(directory: RunDirectory, folder: Path, branch: Branch) -> Iterator[str]:
    """A rerun must begin with the actions of the episode that it names."""
    original = read_manifest(directory, directory.original)
    claim = original.start.claim if original.start else None
    if not claim or claim.episode_id != branch.episode_id:
        yield f"{directory.original} does not hold the episode that run.json names"
    elif file_hash(inside(directory, directory.original / EVENTS)) != original.files.get(EVENTS):
        yield f"{directory.original / EVENTS} does not match its hash in the manifest"
    else:
        theirs, ours = (read_trace(directory, each).actions[: branch.control] for each in (directory.original, folder))
        if ours != theirs or len(ours) < branch.control:
            yield f"it does not begin with the first {branch.control} actions of the episode that it branched from"


def _check_frames(directory: RunDirectory, manifest: Manifest, found: EpisodeFindings) -> None:
    if manifest.start is None:  # which the manifest admits, and then its videos have no known rate
        return
    if manifest.start.evidence == "actions":
        if manifest.videos or any(h.png for f in stored_frames(found.folder) for h in f.images.values()):
            found.problems.append("it has pictures, and states that it kept none")
        return
    videos = {name: decode_video(found.folder / name, manifest.start.hz) for name in manifest.videos}
    counts, strayed = Counter[str](), set[str]()
    thumbnails: dict[ImageHashes, Any] = {}

    def next_picture(camera: str, wanted: Any, frame: Frame) -> Any:
        """The next of a video, which is held against the thumbnail that it should show, if there is one."""
        if (name := f"{camera}.mp4") not in videos:
            raise Unreadable(f"a camera of frame {frame.index} has no video: {name}")
        picture = next(videos[name], None)
        counts[name] += picture is not None
        if picture and wanted is not None and name not in strayed and not shows(picture, wanted):
            strayed.add(name)
            found.problems.append(f"{name} does not show frame {frame.index}")
        return picture

    for frame in stored_frames(found.folder):
        for hashes in {*frame.images.values(), *frame.depth.values()}:
            if hashes not in thumbnails and (hashes.png or manifest.start.keep_images) and not directory.lacks_pngs:
                image = load_image(directory, hashes)
                thumbnails[hashes] = thumbnail(image) if image.ndim == 3 else None
        pictures = [next_picture(camera, thumbnails.get(hashes), frame) for camera, hashes in frame.images.items()]
        if manifest.start.composite_video:
            greys = [picture.to_ndarray(format="gray") for picture in pictures if picture]
            next_picture(COMPOSITE, thumbnail(compose(greys)) if greys else None, frame)
    found.images = len(thumbnails)
    for name, rest in videos.items():
        count, stated = counts[name] + sum(1 for _ in rest), manifest.counters.frames
        if count != stated or count != manifest.videos[name]:
            found.problems.append(f"{name} has {count} frames, and the events have {stated}")
