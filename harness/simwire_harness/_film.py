"""Filming a replay from a camera of one's choice. A film is an illustration, and never evidence."""

from dataclasses import replace
from pathlib import Path

from simwire_bus._errors import UsageError
from simwire_bus._events import Event, Frame
from simwire_evidence._images import encode_png
from simwire_evidence._video import VideoWriter
from simwire_node._camera import Camera
from simwire_node._plan import Plan
from simwire_node._tracks import all_tracks

_SIDE = 480
_UPSIDE_DOWN = ("corner", "corner2", "corner3", "corner4")
_IN_EVERY_MODEL = (*_UPSIDE_DOWN, "topview", "behindGripper", "gripperPOV")


def find_camera(name: str) -> Camera:
    """One of the models' own cameras, or a free one that a track declares."""
    orbits = {camera.name: camera.orbit for track in all_tracks().values() for camera in track.cameras if camera.orbit}
    names = [*_IN_EVERY_MODEL, *orbits]
    for known in names:
        if known.lower() == name.strip().lower():
            return Camera(known, _SIDE, _SIDE, orbit=orbits.get(known))
    raise UsageError(f"unknown camera {name[:80]!r}: choose one of {', '.join(names)}")


def filmed(plan: Plan, camera: Camera) -> Plan:
    """The same conditions, with an upright frame from `camera` after every control."""
    return replace(
        plan,
        settings=replace(plan.settings, state_only_smoke=False),
        track=replace(
            plan.track,
            cameras=(camera,),
            frames="every_control",
            protocol_ids={"native": plan.protocol_id, "rot180": plan.protocol_id},
        ),
        orientation="rot180" if camera.name in _UPSIDE_DOWN else "native",
    )


class Film:
    """Writes the frames of a `filmed` plan to a video and, if `stills` is a folder, as numbered PNGs."""

    def __init__(self, video: Path, stills: Path | None = None) -> None:
        self.frames = 0
        self._stills = stills
        self._moment: tuple[int, int] | None = None
        (stills or video.parent).mkdir(parents=True, exist_ok=True)
        self._writer = VideoWriter(video, _SIDE, _SIDE)

    def on_event(self, event: Event) -> None:
        if not isinstance(event, Frame) or self._moment == (event.control, event.counters.restarts):
            return  # `observe` gives a second frame of the same moment
        self._moment = (event.control, event.counters.restarts)
        (image,) = event.images.values()
        self._writer.add(image)
        if self._stills:
            (self._stills / f"{self.frames:05}.png").write_bytes(encode_png(image))
        self.frames += 1

    def close(self) -> None:
        self._writer.close()
