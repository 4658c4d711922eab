"""The videos that `report --videos` draws for a run that kept none."""

from pathlib import Path

from blake3 import blake3

from simwire_bus.stored.env import RENDER_CAMERA
from simwire_bus.stored.events import EpisodeStart


def cameras_to_draw(start: EpisodeStart) -> list[str]:
    """The episode's own. A user's env that shows no picture is drawn through its `render()`."""
    is_own_env = start.settings is not None and bool(start.settings.envs)
    return list(start.task_spec["observation"]["cameras"]) or ([RENDER_CAMERA] if is_own_env else [])


def replay_video_path(page_in: Path, start: EpisodeStart, camera: str) -> Path:
    """Where `report --videos` puts a video. It is named by the episode's ID, so that no other episode gets it."""
    return page_in / "report" / "videos" / f"{blake3(f'{start.claim.episode_id} {camera}'.encode()).hexdigest(12)}.mp4"
