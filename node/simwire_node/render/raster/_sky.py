"""A skybox, as one more triangle: it owns every sample that no geom does, and its texture is looked up by direction."""

import numpy as np

from simwire_node.kernels import kernel
from simwire_node.render.raster._lanes import Memory, bits, load, store, where
from simwire_node.render.raster._lens import pixel_directions
from simwire_node.render.raster._lighting import RECORD, SHADE, TEXTURE, TEXTURE_XYZ, WEIGHT
from simwire_node.render.raster._scene import Floats

SKY = 1
"""Its number, which is one of the blank block's."""


def sky_record(camera: Floats, width: int, height: int, texture: int) -> Floats:
    """What `_lighting` would write for it. It is not lit, and the texture's second axis points up."""
    record = np.zeros((3, RECORD // 3), np.float32)
    record[:, TEXTURE_XYZ : TEXTURE_XYZ + 3] = [(x, z, -y) for x, y, z in pixel_directions(camera, width, height)]
    record[2, WEIGHT] = record[2, SHADE : SHADE + 3] = 1
    record[2, TEXTURE] = texture
    return record.ravel()


@kernel("i4[::1], b1[::1]")
def cover_with_sky(owner: Memory, touched: Memory) -> None:
    """Give the sky the samples that have no owner."""
    for tile in range(len(owner) // 16):
        numbers = load(owner, tile * 16)
        if bits(numbers == 0):
            store(owner, tile * 16, where(numbers == 0, SKY, numbers))
            touched[tile] = True
