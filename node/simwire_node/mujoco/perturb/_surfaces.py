"""SurfaceTexture the table, the floor and the walls."""

from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from typing import Any

import mujoco

from simwire_node.spec.looks import PATTERNS, SurfaceTexture

_GEOM, _CAPSULE = int(mujoco.mjtObj.mjOBJ_GEOM), int(mujoco.mjtGeom.mjGEOM_CAPSULE)


def surface_materials(model: Any, surfaces: Mapping[str, Sequence[str]]) -> dict[int, str]:
    """The surface of each material that has one, by the material's ID."""
    return {
        material: surface
        for surface, names in surfaces.items()
        for material in range(model.nmat)
        if any(fnmatchcase(model.material(material).name, name) for name in names)
    }


class CoveredSurfaces:
    """A scene's surfaces under the `texture` perturbation.

    A pattern is a material of the swatches, which a renderer numbers after the model's own.
    """

    def __init__(self, drawn: Mapping[str, SurfaceTexture], model: Any, materials: Mapping[int, str]) -> None:
        self._coverings = {material: drawn[surface] for material, surface in materials.items()}
        self._first_swatch = model.nmat
        self._material_of = model.geom_matid.tolist()

    def apply(self, scene: Any) -> None:
        for geom in scene.geoms[: scene.ngeom]:
            if geom.objtype == _GEOM and (covering := self._coverings.get(self._material_of[geom.objid])):
                if covering.pattern is None:
                    geom.rgba[:3] *= covering.colour
                    continue
                geom.rgba[:3] = covering.colour
                takes_pattern = geom.type != _CAPSULE and not geom.texcoord
                geom.matid = self._first_swatch + PATTERNS.index(covering.pattern) if takes_pattern else -1
