"""Where things are in a run directory."""

from dataclasses import dataclass
from pathlib import Path

MANIFEST = "manifest.json"
EVENTS = "events.jsonl"
GEOMETRY = "geometry.jsonl"
RESULTS = ("summary.json", "report.html", "report", "hand-in", "episodes", "frames", "journal", "attempts")
"""All that a run writes beside its run.json."""


@dataclass(frozen=True)
class RunDirectory:
    root: Path

    @property
    def run_file(self) -> Path:
        return self.root / "run.json"

    @property
    def summary_file(self) -> Path:
        return self.root / "summary.json"

    @property
    def journals(self) -> Path:
        return self.root / "journal"

    @property
    def episodes(self) -> Path:
        return self.root / "episodes"

    @property
    def ledger(self) -> Path:
        """The attempts of an unscored run. A scored run's are under SIMWIRE_HOME."""
        return self.root / "attempts"

    @property
    def hand_ins(self) -> Path:
        """On a track that hands in trajectories: each task's trajectory, grade and demo video."""
        return self.root / "hand-in"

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
