"""A scene while it is being composed: an MjSpec, with short ways to add what the tasks need.

Lengths are in metres and angles in radians. Other keywords go to MuJoCo as they are, and `spec` is there for the rest.
"""

import colorsys
import math
from collections.abc import Sequence
from typing import Any

import mujoco
import numpy as np
from numpy.typing import ArrayLike, NDArray

from simwire_node.families.piper.draws import Draws
from simwire_node.families.piper.scene.textures import Pattern, pattern_image

Point = Sequence[float]
Colour = Sequence[float]
Appearance = Colour | str | None
"""How a geom looks: red, green, blue and perhaps alpha; a material's name; or None, for one that only collides."""

ORIGIN = (0.0, 0.0, 0.0)
_VISUAL, _VISUAL_AND_COLLISION, _COLLISION = 0, 1, 3  # groups of geoms. MuJoCo draws 0 to 2.
_FIRM = {"solref": (0.006, 1), "solimp": (0.95, 0.99, 0.001, 0.5, 2)}
_GEOM, _JOINT = mujoco.mjtGeom, mujoco.mjtJoint


class SceneBuilder:
    """Builds the MjSpec of a scene. `looks` draws the colours and patterns of an instance."""

    def __init__(self, looks: Draws) -> None:
        self.spec, self.looks = mujoco.MjSpec(), looks
        self.follows: list[tuple[str, str, float]] = []
        self._images: dict[str, NDArray[np.uint8]] = {}
        self.spec.compiler.degree, self.spec.compiler.inertiagrouprange = False, (_VISUAL_AND_COLLISION, _COLLISION)
        option = self.spec.option
        option.timestep, option.integrator = 0.002, mujoco.mjtIntegrator.mjINT_IMPLICITFAST
        option.cone, option.impratio = mujoco.mjtCone.mjCONE_ELLIPTIC, 10  # or what is gripped creeps out
        option.enableflags |= int(mujoco.mjtEnableBit.mjENBL_MULTICCD)  # or a cylinder rocks on one contact

    def body(self, name: str, pos: Point = ORIGIN, *, parent: Any = None, free: bool = False, **more: Any) -> Any:
        """Contacts are told apart by body, so give one to each part that a grader asks about."""
        body = (parent or self.spec.worldbody).add_body(name=name, pos=pos, **more)
        if free:
            body.add_joint(name=name, type=_JOINT.mjJNT_FREE)
        return body

    def hinge(self, body: Any, axis: Point, **more: Any) -> Any:
        """A joint has its body's name, unless it is given another."""
        return body.add_joint(**{"name": body.name, "type": _JOINT.mjJNT_HINGE, "axis": axis, **more})

    def slide(self, body: Any, axis: Point, **more: Any) -> Any:
        return self.hinge(body, axis, type=_JOINT.mjJNT_SLIDE, **more)

    def box(self, body: Any, half: Point, pos: Point, appearance: Appearance, **more: Any) -> Any:
        return self.geom(body, _GEOM.mjGEOM_BOX, appearance, size=half, pos=pos, **more)

    def sphere(self, body: Any, radius: float, pos: Point, appearance: Appearance, **more: Any) -> Any:
        return self.geom(body, _GEOM.mjGEOM_SPHERE, appearance, size=(radius, 0, 0), pos=pos, **more)

    def cylinder(self, body: Any, radius: float, start: Point, end: Point, appearance: Appearance, **more: Any) -> Any:
        return self.geom(body, _GEOM.mjGEOM_CYLINDER, appearance, size=(radius, 0, 0), fromto=(*start, *end), **more)

    def capsule(self, body: Any, radius: float, start: Point, end: Point, appearance: Appearance, **more: Any) -> Any:
        """It can have a colour, and no pattern."""
        return self.geom(body, _GEOM.mjGEOM_CAPSULE, appearance, size=(radius, 0, 0), fromto=(*start, *end), **more)

    def hull(self, body: Any, corners: ArrayLike, appearance: Appearance, **more: Any) -> Any:
        """The convex hull of some points, such as a wedge or a cone."""
        mesh = self.spec.add_mesh(name=f"hull{len(self.spec.meshes)}")
        mesh.uservert = np.ravel(corners).tolist()
        return self.geom(body, _GEOM.mjGEOM_MESH, appearance, meshname=mesh.name, **more)

    def geom(
        self,
        body: Any,
        kind: Any,
        appearance: Appearance,
        *,
        solid: bool = True,
        friction: float | Point = 0.6,
        **more: Any,
    ) -> Any:
        """One that is not `solid` is only seen, and has no mass. `friction` is the sliding one, or all three."""
        fields: dict[str, Any] = {
            "group": _COLLISION if appearance is None else _VISUAL_AND_COLLISION if solid else _VISUAL
        }
        if appearance is not None:
            fields |= {"material": appearance} if isinstance(appearance, str) else {"rgba": (*appearance, 1)[:4]}
        if solid:
            fields |= _FIRM | {"friction": friction if isinstance(friction, Sequence) else (friction, 0.005, 0.0001)}
        else:
            fields |= {"contype": 0, "conaffinity": 0}
        return body.add_geom(type=kind, **fields | more)

    def servo(self, joint: str, stiffness: float, **more: Any) -> Any:
        """An actuator, named as the joint is, that pulls it to the position in its `ctrl`."""
        affine, to_joint = mujoco.mjtBias.mjBIAS_AFFINE, mujoco.mjtTrn.mjTRN_JOINT
        actuator = self.spec.add_actuator(name=joint, target=joint, trntype=to_joint, biastype=affine, **more)
        actuator.gainprm[0], actuator.biasprm[1] = stiffness, -stiffness
        return actuator

    def follow(self, actuator: str, joint: str, gain: float) -> None:
        """At every physics step, set the actuator's `ctrl` to the joint's position times the gain."""
        self.follows.append((actuator, joint, gain))

    def camera(self, body: Any, name: str, pos: Point, target: Point, fovy: float, up: Point = (0, 0, 1)) -> None:
        """`fovy` is the vertical field of view, in degrees."""
        ahead = np.subtract(target, pos)
        right = np.cross(ahead, up)
        body.add_camera(name=name, pos=pos, xyaxes=(*right, *np.cross(right, ahead)), fovy=fovy)

    def material(
        self, name: str, colour: Colour, pattern: Pattern | None = None, metres: float = 0.5, **more: Any
    ) -> str:
        """The pattern is laid along the geom's own x and y, and repeats every `metres`."""
        fields = {"rgba": (*colour, 1)[:4], "specular": 0.1, "shininess": 0.3, **more}
        material = self.spec.add_material(name=name, **fields)
        if pattern:
            material.texuniform, material.texrepeat = True, (2 / metres,) * 2
            self._wear(material, pattern, pattern_image(pattern))
        return name

    def picture(self, name: str, image: NDArray[np.uint8]) -> str:
        """A material that shows an RGB image once, on the face of a box or cylinder that looks along its own z."""
        self._wear(self.spec.add_material(name=name, specular=0), name, image)
        return name

    def tint(self, saturation: float, value: float, hues: tuple[float, float] = (0, 1)) -> Colour:
        """A colour whose hue is drawn for the instance."""
        return colorsys.hsv_to_rgb(self.looks.uniform(*hues) % 1, saturation, value)

    def compile(self) -> Any:
        model = self.spec.compile()
        for name, image in self._images.items():
            model.tex_data[model.texture(name).adr[0] :][: image.size] = image.ravel()
        return model

    def _wear(self, material: Any, texture: str, image: NDArray[np.uint8]) -> None:
        if texture not in self._images:
            flat, blank = mujoco.mjtTexture.mjTEXTURE_2D, mujoco.mjtBuiltin.mjBUILTIN_FLAT
            self.spec.add_texture(name=texture, type=flat, builtin=blank, height=image.shape[0], width=image.shape[1])
            self._images[texture] = image
        material.textures[mujoco.mjtTextureRole.mjTEXROLE_RGB] = texture


def around(count: int, radius: float, z: float = 0.0) -> list[tuple[float, float, float]]:
    """Points on a circle about the z axis, the first on +x."""
    angles = (math.tau * index / count for index in range(count))
    return [(round(radius * math.cos(angle), 9), round(radius * math.sin(angle), 9), z) for angle in angles]
