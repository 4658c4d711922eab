"""Writes a LeRobot v3.0 dataset. Each episode has a video file of its own, so that no timestamp can drift."""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from simwire_evidence.export._lerobot_stats import Stats, column_stats, histogram, image_stats
from simwire_evidence.export.demonstration import Demonstration
from simwire_evidence.video import VideoWriter, even

_FILES_A_CHUNK = 1000
_DATA_PATH = "data/chunk-{chunk_index:03d}/file-{file_index:03d}.parquet"
_VIDEO_PATH = "videos/{video_key}/chunk-{chunk_index:03d}/file-{file_index:03d}.mp4"
_ENCODING = {"preset": "veryfast", "crf": "14", "g": "2", "bf": "0"}
"""Training reads frames at random, so every second one is a key frame, as in LeRobot's own datasets."""


class Column(NamedTuple):
    """One feature of a dataset's episode. A row for each action: (T,) or (T, D). `names` are of the D dimensions."""

    values: NDArray[Any]
    names: Sequence[str] | None = None


class LeRobotWriter:
    """Writes one dataset.

    `add` each episode, all with the same cameras and columns, and then `finish`.

    `image_key` names a lone camera. The default is the key that LeRobot's evaluator gives it.
    """

    def __init__(self, root: Path, robot_type: str, fps: float, image_key: str | None = None) -> None:
        self._root, self._robot_type, self._fps = root, robot_type, fps
        self._image_key = image_key or "observation.image"
        self._features: dict[str, dict[str, Any]] = {}
        self._tasks: dict[str, int] = {}
        self._episodes: list[dict[str, Any]] = []
        self._columns: list[dict[str, NDArray[Any]]] = []
        self._histograms: defaultdict[str, Any] = defaultdict(int)
        self.frames = 0

    def add(self, demonstration: Demonstration, given: Mapping[str, Column]) -> None:
        index, length = len(self._episodes), len(demonstration.frames)
        asked = [frame.instruction for frame in demonstration.frames]
        columns = {
            **given,
            "timestamp": Column((np.arange(length) / self._fps).astype(np.float32)),
            "frame_index": Column(np.arange(length)),
            "episode_index": Column(np.full(length, index)),
            "index": Column(self.frames + np.arange(length)),
            "task_index": Column(np.array([self._tasks.setdefault(text, len(self._tasks)) for text in asked])),
        }
        episode: dict[str, Any] = {"episode_index": index, "tasks": list(dict.fromkeys(asked)), "length": length}
        episode |= {"dataset_from_index": self.frames, "dataset_to_index": self.frames + length}
        episode |= {f"{part}/{level}_index": 0 for part in ("data", "meta/episodes") for level in ("chunk", "file")}
        for camera in demonstration.cameras:
            episode |= self._add_video(demonstration, camera)
        for key, (values, names) in columns.items():
            self._features[key] = {"dtype": values.dtype.name, "shape": values.shape[1:] or (1,), "names": names}
            episode |= _flat(key, column_stats(values))
        self._columns.append({key: column.values for key, column in columns.items()})
        self._episodes.append(episode)
        self.frames += length

    def finish(self, source: Mapping[str, Any]) -> None:
        """Write the dataset's tables and metadata.

        `source` is kept as meta/simwire.json, since LeRobot drops the keys of info.json that it does not know.
        """
        tables = [pa.table({key: _arrow(values) for key, values in columns.items()}) for columns in self._columns]
        with pq.ParquetWriter(self._path(_DATA_PATH.format(chunk_index=0, file_index=0)), tables[0].schema) as data:
            for table in tables:
                data.write_table(table)
        pq.write_table(pa.Table.from_pylist(self._episodes), self._path("meta/episodes/chunk-000/file-000.parquet"))
        tasks = pd.DataFrame({"task_index": list(self._tasks.values())}, pd.Index(list(self._tasks), name="task"))
        tasks.to_parquet(self._path("meta/tasks.parquet"))
        stats = {key: image_stats(counts, self.frames) for key, counts in self._histograms.items()}
        stats |= {key: column_stats(np.concatenate([each[key] for each in self._columns])) for key in self._columns[0]}
        for name, record in {"stats": stats, "info": self._info(), "simwire": source}.items():
            self._path(f"meta/{name}.json").write_text(json.dumps(record, indent=2) + "\n")

    def _add_video(self, demonstration: Demonstration, camera: str) -> dict[str, Any]:
        """Returns the episode's fields for it."""
        key = self._image_key if len(demonstration.cameras) == 1 else f"observation.images.{camera}"
        chunk, file = divmod(len(self._episodes), _FILES_A_CHUNK)
        path = self._path(_VIDEO_PATH.format(video_key=key, chunk_index=chunk, file_index=file))
        images = demonstration.images(camera)
        first = next(images)
        counts, (height, width, _) = histogram(first), first.shape
        with closing(VideoWriter(path, width, height, self._fps, _ENCODING)) as video:
            video.add(first)
            for image in images:
                video.add(image)
                counts += histogram(image)
        self._histograms[key] += counts
        self._features[key] = _video_feature(even(height), even(width), self._fps)
        length = len(demonstration.frames)
        place = {"chunk_index": chunk, "file_index": file, "from_timestamp": 0.0, "to_timestamp": length / self._fps}
        return {f"videos/{key}/{name}": value for name, value in place.items()} | _flat(
            key, image_stats(counts, length)
        )

    def _info(self) -> dict[str, Any]:
        return {
            "codebase_version": "v3.0",
            "robot_type": self._robot_type,
            "total_episodes": len(self._episodes),
            "total_frames": self.frames,
            "total_tasks": len(self._tasks),
            "chunks_size": _FILES_A_CHUNK,
            "data_files_size_in_mb": 100,
            "video_files_size_in_mb": 200,
            "fps": self._fps,
            "splits": {"train": f"0:{len(self._episodes)}"},
            "data_path": _DATA_PATH,
            "video_path": _VIDEO_PATH,
            "features": self._features,
        }

    def _path(self, name: str) -> Path:
        path = self._root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        return path


def _video_feature(height: int, width: int, fps: float) -> dict[str, Any]:
    video = {"height": height, "width": width, "codec": "h264", "pix_fmt": "yuv420p", "fps": fps, "channels": 3}
    info = {f"video.{name}": value for name, value in video.items()} | {"has_audio": False, "is_depth_map": False}
    return {"dtype": "video", "shape": (height, width, 3), "names": ("height", "width", "channels"), "info": info}


def _flat(key: str, stats: Stats) -> Stats:
    return {f"stats/{key}/{name}": value for name, value in stats.items()}


def _arrow(values: NDArray[Any]) -> Any:
    """LeRobot reads a feature of shape (1,) as a plain number."""
    flat = pa.array(values.ravel())
    return flat if values.size == len(values) else pa.FixedSizeListArray.from_arrays(flat, values.shape[1])
