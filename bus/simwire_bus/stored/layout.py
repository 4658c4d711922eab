"""Where things are: in a run directory, and in SIMWIRE_HOME, which outlives a run."""

import os
import unicodedata
from functools import cached_property
from pathlib import Path
from urllib.parse import quote

import platformdirs

from simwire_bus.stored.files import user_path

MANIFEST = "manifest.json"
EVENTS = "events.jsonl"
GEOMETRY = "geometry.jsonl"
RESULTS = (
    "summary.json",
    "report.html",
    "report",
    "hand-in",
    "episodes",
    "broken",
    "parts",
    "branched-from",
    "bundle.json",
    "frames",
    "journal",
    "attempts",
)
"""All that a run writes beside its run.json."""


class RunDirectory:
    """The paths of a run's files and folders."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.run_file, self.summary_file = root / "run.json", root / "summary.json"
        self.journals, self.episodes = root / "journal", root / "episodes"
        self.ledger = root / "attempts"
        """The attempts of an unscored run. A scored run's are under SIMWIRE_HOME."""
        self.broken = root / "broken"
        """The evidence of each continued episode as it stood at each of its errors."""
        self.parts = root / "parts"
        """The run.json of each other run whose episodes were brought here, named by its ID."""
        self.original = root / "branched-from"
        """Of a rerun: the manifest and the event log of the episode that it branched from."""
        self.hand_ins = root / "hand-in"
        """On a track that hands in trajectories: each task's trajectory, grade and demo video."""
        self.bundle_file = root / "bundle.json"
        """Marks a copy of a run that leaves out the PNGs."""

    @classmethod
    def holding(cls, folder: Path) -> "RunDirectory":
        """The run that has this folder of an episode's evidence."""
        return cls(folder.parent.parent)

    @cached_property
    def lacks_pngs(self) -> bool:
        """Whether this is a bundle's copy, whose events name PNGs that it does not have."""
        return self.bundle_file.exists()

    def part(self, run_id: str) -> Path:
        return self.parts / f"{quote(run_id, safe='')}.json"

    def broken_part(self, folder: str, episode_id: str) -> Path:
        return self.broken / f"{folder}.{quote(episode_id, safe='')}"

    def set_aside(self, folder: str, episode_id: str) -> None:
        """Make room for the rest of an attempt, whose evidence will be that of the whole episode."""
        if (self.episodes / folder).exists():
            self.broken.mkdir(exist_ok=True)
            (self.episodes / folder).rename(self.broken_part(folder, episode_id))

    def image(self, digest: str) -> Path:
        """The PNG whose bytes have this BLAKE3 hash."""
        return self.root / "frames" / digest[:2] / f"{digest}.png"


def entries(folder: Path) -> list[Path]:
    """What a folder of a run holds, in order, without the hidden files that file browsers and notebooks leave."""
    return sorted(folder.glob("[!.]*"))


def owning_run(path: Path) -> Path | None:
    """The run that keeps its evidence or its report in `path`, or in a folder above it."""
    runs = (folder.parent for folder in (path, *path.parents) if folder.name in RESULTS)
    return next((root for root in runs if RunDirectory(root).run_file.is_file()), None)


def scored_ledgers() -> Path:
    return simwire_home() / "ledger"


def scored_ledger(profile: str, protocol_id: str, seed: int) -> Path:
    """A profile's ledger is under SIMWIRE_HOME, so that no other directory grants a retry."""
    return scored_ledgers() / unicodedata.normalize("NFC", profile).casefold() / protocol_id / f"seed-{seed}"


def simwire_home() -> Path:
    return user_path(os.environ.get("SIMWIRE_HOME", "").strip() or platformdirs.user_data_dir("simwire")).resolve()
