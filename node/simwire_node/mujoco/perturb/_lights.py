"""Turning, dimming and tinting a scene's lights."""

from typing import Any

import numpy as np

from simwire_node.mujoco.perturb._rotation import Numbers, product, rotation
from simwire_node.spec.looks import Lighting


class MovedLights:
    """A scene's lights under the `light` perturbation.

    Each light turns about the point of its beam that is nearest to `centre`, so that shadows still fall there.
    """

    def __init__(self, drawn: Lighting, centre: Numbers) -> None:
        self._turn = rotation("zyx", [drawn.turn, drawn.lean, 0]).T
        self._gain, self._centre = np.array(drawn.gain), centre

    def apply(self, scene: Any) -> None:
        for light in scene.lights[: scene.nlight]:
            for colour in (light.ambient, light.diffuse, light.specular):
                colour *= self._gain
            if not light.headlight:
                direction = product(light.dir, self._turn)
                reach = ((self._centre - light.pos) * light.dir).sum()
                light.pos, light.dir = light.pos + reach * (light.dir - direction), direction
