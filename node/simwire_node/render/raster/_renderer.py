"""The rasteriser as a `Renderer`."""

import functools
import itertools
from collections.abc import Callable, Sequence

import mujoco

from simwire_bus.errors import SimwireError
from simwire_node.kernels import load_kernels
from simwire_node.render.raster._scene import CannotDrawError, Snapshot, read_scene
from simwire_node.render.raster._second_thread import offer
from simwire_node.render.raster._shapes import Shapes, check_shapes
from simwire_node.render.raster._textures import Sky, Textures, check_textures
from simwire_node.render.raster._view import CameraView
from simwire_node.render.raster._world import ModelResources, World
from simwire_node.spec.camera import Camera, DrawRequest, Picture

_LONGEST_SIDE = 4096
_MOST_VIEWS = 8
_SPARE_GEOMS = 1000
# One or two cameras with so few pixels in all each draw only the shadows that they see. Others share a whole map.
_SPARSE_PIXELS = 160 * 160


def warm_up(on_compile: Callable[[], None] = lambda: None) -> None:
    """Load the rasteriser's kernels. If the cache lacks them, `on_compile` is called before they are compiled."""
    load_kernels(__name__.rpartition(".")[0], on_compile)


def why_not_drawable(model: mujoco.MjModel, scene: mujoco.MjvScene | None = None) -> str | None:
    """The error that drawing a model would raise, or None. This draws nothing, and needs no kernel.

    With no `scene`, it judges that of the model's first pose, through the free camera.
    """
    if scene is None:
        data, scene = mujoco.MjData(model), mujoco.MjvScene(model, model.ngeom + model.nsite + _SPARE_GEOMS)
        mujoco.mj_fwdPosition(model, data)
        everything = mujoco.mjtCatBit.mjCAT_ALL
        mujoco.mjv_updateScene(model, data, mujoco.MjvOption(), None, mujoco.MjvCamera(), everything, scene)
    try:
        _check_samples(model)
        forms = read_scene(scene).geoms.styles.forms
        check_shapes(forms)
        check_textures(model, forms)
    except CannotDrawError as error:
        return str(error)
    return None


def _check_samples(model: mujoco.MjModel) -> None:
    if model.vis.quality.offsamples != 4:
        raise CannotDrawError(f"with {model.vis.quality.offsamples} samples a pixel, only with 4")


def _snapshot(request: DrawRequest) -> Snapshot:
    width, height = request.camera.width, request.camera.height
    if not (0 < width <= _LONGEST_SIDE and 0 < height <= _LONGEST_SIDE):
        raise CannotDrawError(f"{width} x {height} pixels: each side must be 1 to {_LONGEST_SIDE}")
    return read_scene(request.scene)


def _can_share(first: tuple[Snapshot, DrawRequest], second: tuple[Snapshot, DrawRequest]) -> bool:
    """Whether two threads may draw these from one `World`."""
    (a, a_shot), (b, b_shot) = first, second
    if a.sun or b.sun or a_shot.camera == b_shot.camera:
        return False
    return a.geoms.styles is b.geoms.styles and a.geoms.poses.tobytes() == b.geoms.poses.tobytes()


class RasterRenderer:
    """Draws scenes of one model, or of others from the same XML. Not for several threads at once."""

    def __init__(self, model: mujoco.MjModel, swatches: mujoco.MjModel | None = None) -> None:
        """`swatches` is a model whose materials a scene may use too, numbered after those of `model`."""
        warm_up()
        _check_samples(model)
        half_extent = model.stat.extent * model.vis.map.shadowclip
        textures = Textures([model, swatches] if swatches else [model])
        self._look: ModelResources | None = ModelResources(
            Shapes(model), textures, model.vis.quality.shadowsize, half_extent
        )
        self._world: World | None = None
        self._views: dict[tuple[Camera, Sky], CameraView] = {}

    def draw(self, scene: mujoco.MjvScene, camera: Camera, turned: bool = False) -> Picture:
        """With `turned`, the colours are `rgb[::-1, ::-1]`, at no extra cost. Depth is never turned."""
        return self.draw_all([DrawRequest(scene, camera, turned)])[0]

    def draw_all(self, requests: Sequence[DrawRequest]) -> list[Picture]:
        """Where no shadow map keeps the second thread busy, that draws every other picture."""
        if self._look is None:
            raise SimwireError("This raster renderer is closed. Make a new one.")
        waiting, pictures = [(_snapshot(request), request) for request in requests], []
        while waiting:
            count = 2 if len(waiting) > 1 and _can_share(*waiting[:2]) else 1
            pictures += self._draw_together(self._look, waiting[:count])
            del waiting[:count]
        return pictures

    def close(self) -> None:
        self._look = self._world = None
        self._views.clear()

    def _draw_together(self, look: ModelResources, requests: Sequence[tuple[Snapshot, DrawRequest]]) -> list[Picture]:
        """Draw one picture, or two of the same geoms at once."""
        first = requests[0][0]
        # Taken out while in use, so that an interrupted frame leaves no half-drawn buffer behind.
        world, self._world = self._world, None
        if world is None or world.forms != first.geoms.styles.form_bytes:
            self._views.clear()
            world = World(look, first.geoms)
        world.update(first)
        own, *others = (self._drawing(world, *each) for each in requests)
        jobs = [offer(other) for other in others]
        pictures = [own()]
        for other, job in zip(others, jobs, strict=True):
            pictures.append(job.result() if job and not job.cancel() else other())
        self._world = world
        return pictures

    def _drawing(self, world: World, snapshot: Snapshot, request: DrawRequest) -> Callable[[], Picture]:
        sky = world.look.textures.sky if snapshot.sky else Sky()
        sparse, view = self._is_sparse(request.camera, sky), self._view(world, request.camera, sky)
        if world.sun and not sparse:
            world.shadows.start()
        return functools.partial(view.draw, snapshot, request.turned, sparse)

    def _is_sparse(self, camera: Camera, sky: Sky) -> bool:
        """Whether this camera and those drawn since its last frame have few pixels in all. This changes no pixel."""
        pixels = 0
        for other, _ in [(camera, sky), *itertools.takewhile(lambda key: key != (camera, sky), reversed(self._views))]:
            pixels += max(other.width * other.height, _SPARSE_PIXELS // 2)
        return pixels <= _SPARSE_PIXELS

    def _view(self, world: World, camera: Camera, sky: Sky) -> CameraView:
        """The camera's buffers. Those of the camera that has waited longest make room."""
        view = self._views.pop((camera, sky), None) or CameraView(world, camera, sky)
        self._views[camera, sky] = view
        if len(self._views) > _MOST_VIEWS:
            del self._views[next(iter(self._views))]
        return view
