"""The videos that `report --videos` draws for a run that kept none."""

from pathlib import Path

from blake3 import blake3

from simwire_bus.stored.events import EpisodeStart


def replay_video_path(page_in: Path, start: EpisodeStart, camera: str) -> Path:
    """Where `report --videos` puts a video. It is named by the episode's ID, so that no other episode gets it."""
    return page_in / "report" / "videos" / f"{blake3(f'{start.claim.episode_id} {camera}'.encode()).hexdigest(12)}.mp4"
