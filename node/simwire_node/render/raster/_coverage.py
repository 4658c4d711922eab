"""The kernel that finds the nearest triangle at each sample.

Samples lie in tiles of 16. Depth grows toward the viewer, 0 is empty, and a tie goes to the higher triangle number, so
the result does not depend on the order of drawing. Pixel coordinates have y up, as in OpenGL.
"""

from simwire_node.kernels import kernel
from simwire_node.render.raster._lanes import (
    Memory,
    count_from,
    from_index,
    ints,
    lowest_bit,
    prefetch,
    stack_floats,
    stack_ints,
    store,
)
from simwire_node.render.raster._projection import against_planes, against_view, clip, in_geom_frame
from simwire_node.render.raster._setup import BATCH, NUMBER, set_up
from simwire_node.render.raster._stamping import draw_batch

BLOCK = 9 * 16  # values in a block of 16 triangles: 3 corners x 3 axes x 16 lanes
RUN = 8  # blocks that share a bounding box, so that most of a large mesh can be left out at once


@kernel(
    "f4[::1], i8[::1], f4[::1], i8[::1], f4[::1], i8[::1], f4[::1], i8, f8, f4[::1], i8, i8, i8, i8, f4[::1], "
    "i4[::1], f4[::1], i4[::1], i4[::1], i8, i4[::1], b1[::1]"
)
def rasterise(
    corners: Memory,
    first_blocks: Memory,
    bounds: Memory,
    first_bounds: Memory,
    poses: Memory,
    geoms: Memory,
    world_lens: Memory,
    facing: int,
    slope_bias: float,
    window: Memory,
    width: int,
    height: int,
    tile_size: int,
    columns: int,
    pattern: Memory,
    needed: Memory,
    depth: Memory,
    pages: Memory,
    copied: Memory,
    frozen: int,
    owner: Memory,
    touched: Memory,
) -> None:
    """Draw `geoms` into `depth`.

    `facing` keeps anticlockwise triangles (1), clockwise ones (-1) or both (0). Each is pushed back by `slope_bias`
    pixels' worth of its own slope. Tiles of 2 x 2 pixels have four samples a pixel, also fill `owner`, and are flagged
    in `touched`. Tiles of 4 x 4 have one, and lie in `_pages`. `pattern` holds the samples' x and y on 4 x 4 tiles.
    Tiles outside `window` may be left out, and unless `needed` is empty, those that `mark_needed` did not mark in it.
    """
    marks = len(needed) > 0, from_index(needed, 3 * columns + 3)
    view = tile_size, columns, width, height, facing, slope_bias, marks
    grid = columns, from_index(pattern, 0), marks
    target = from_index(depth, 0), from_index(pages, 0), from_index(copied, 0), frozen, from_index(owner, 0), touched
    lens, pieces, planes, boxes, filled = stack_floats(2), stack_floats(9), stack_floats(60), stack_ints(20), 0
    for geom in geoms:
        in_geom_frame(world_lens, poses, geom * 12, lens)
        first, runs = first_blocks[geom], from_index(bounds, first_bounds[geom] + 48)
        seen, cut = against_view(bounds, first_bounds[geom], lens, window)
        end = first_blocks[geom + 1] if seen else first
        while end > first and not against_view(runs, (end - 1 - first) // RUN * 48, lens, window)[0]:
            end = first + (end - 1 - first) // RUN * RUN
        for block in range(first, end):
            if (block - first) % RUN == 0:
                seen, cut = against_view(runs, (block - first) // RUN * 48, lens, window)
            if not seen:
                continue
            for row in range(0, BLOCK, 16):
                prefetch(corners, (block + 4) * BLOCK + row)
            source, numbers = from_index(corners, block * BLOCK), count_from(block * 16)
            wanted, crossing = against_planes(source, 0, lens) if cut else (0xFFFF, 0)
            while True:  # first the whole triangles, then the pieces of each that is clipped
                store(boxes, filled + NUMBER, numbers)
                filled += 16 * set_up(source, wanted, lens, view, from_index(planes, filled), from_index(boxes, filled))
                if filled == BATCH or (block == end - 1 and not crossing):
                    if tile_size == 2:
                        draw_batch(planes, boxes, filled, 2, grid, target)
                    else:
                        draw_batch(planes, boxes, filled, 4, grid, target)
                    filled = 0
                if not crossing:
                    break
                lane = lowest_bit(crossing)
                crossing &= crossing - 1
                source, numbers = pieces, ints(block * 16 + lane)
                wanted = clip(corners, block * BLOCK + lane, lens, pieces)
