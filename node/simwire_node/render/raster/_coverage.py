"""The kernel that finds the nearest triangle at each sample.

Samples lie in tiles of 16. Depth grows toward the viewer, 0 is empty, and a tie goes to the higher triangle number, so
the result does not depend on the order of drawing. Pixel coordinates have y up, as in OpenGL.
"""

from typing import Any

from numpy import uintp

from simwire_node.render.raster._compile import inline, kernel
from simwire_node.render.raster._lanes import (
    Lanes,
    Memory,
    absolute,
    as_int,
    bits,
    ceil,
    count_from,
    floats,
    floor,
    fma,
    ints,
    load,
    lowest_bit,
    maximum,
    minimum,
    stack_floats,
    stack_ints,
    store,
    to_float,
    to_int,
    where,
)
from simwire_node.render.raster._projection import against_planes, against_view, clip, in_geom_frame, project

BLOCK = 9 * 16  # values in a block of 16 triangles: 3 corners x 3 axes x 16 lanes


@inline
def _tile_range(low: Lanes, high: Lanes, pixels: int, tile_size: int) -> tuple[Lanes, Lanes, Lanes]:
    """Along one axis: whether a sample lies from `low` to `high`, and the first and last tile that holds one."""
    per_pixel, shift = (4, 3) if tile_size == 2 else (1, 2)
    first = ceil(maximum(fma(low, per_pixel, -0.5), 0))
    last = floor(minimum(fma(high, per_pixel, -0.5), pixels * per_pixel - 1))
    any_sample = first <= last
    return any_sample, to_int(where(any_sample, first, 0)) >> shift, to_int(where(any_sample, last, 0)) >> shift


@inline
def _set_edge(setup: Memory, at: int, xa: Lanes, ya: Lanes, xb: Lanes, yb: Lanes, sign: Lanes, slack: Lanes) -> None:
    """A plane that is non-negative on the inner side of an edge.

    With no slack the arithmetic is exact, and a sample on the edge belongs to one side only, by OpenGL's rule.
    """
    a, b = (ya - yb) * sign, (xb - xa) * sign
    shared = where(where(a == 0, b, a) > 0, floats(0), -(2.0**-16))
    store(setup, at, a)
    store(setup, at + 16, b)
    store(setup, at + 32, where(slack > 0, (absolute(a) + absolute(b)) * slack, shared) - fma(a, xa, b * ya))


@inline
def _plane(setup: Memory, at: int) -> Any:
    return floats(setup[at]), floats(setup[at + 16]), floats(setup[at + 32])


@inline
def _value(plane: Any, x: Lanes, y: Lanes) -> Lanes:
    return fma(plane[0], x, fma(plane[1], y, plane[2]))


@inline
def _stamp(setup: Memory, lane: int, x: Lanes, y: Lanes, number: int, tile: int, target: Any) -> None:
    """Draw one triangle of the set-up block on one tile, whose samples are at x and y from its first tile's corner."""
    depth, owner, touched, _, tile_size = target[:5]
    signs = as_int(_value(_plane(setup, lane), x, y)) | as_int(_value(_plane(setup, lane + 48), x, y))
    inside = (signs | as_int(_value(_plane(setup, lane + 96), x, y))) >= 0
    z, old_z = _value(_plane(setup, lane + 144), x, y), load(depth, tile * 16)
    if tile_size == 2:
        old = load(owner, tile * 16)
        store(owner, tile * 16, where(inside & ((z > old_z) | ((z == old_z) & (old < number))), number, old))
    store(depth, tile * 16, where(inside, maximum(z, old_z), old_z))
    touched[uintp(tile)] = True


@inline
def _best_in_tile(plane: Any, size: int) -> Any:
    """A plane that gives, at a tile's lower left corner, the highest value of `plane` on that tile."""
    return plane[0], plane[1], fma(maximum(plane[0], 0) + maximum(plane[1], 0), size, plane[2])


@inline
def _draw_large(setup: Memory, boxes: Memory, lane: int, number: int, target: Any) -> None:
    """Walk a triangle's bounding box in groups of 4 x 4 tiles, and stamp the tiles that it may cover."""
    pattern, size, columns = target[3:6]
    first = _best_in_tile(_plane(setup, lane), size)
    second = _best_in_tile(_plane(setup, lane + 48), size)
    third = _best_in_tile(_plane(setup, lane + 96), size)
    for row in range(0, boxes[lane + 32] + 1, 4):
        for column in range(0, boxes[lane + 16] + 1, 4):
            across, up = (count_from(0) & 3) + column, (count_from(0) >> 2) + row
            x, y = to_float(across) * size, to_float(up) * size
            signs = as_int(_value(first, x, y)) | as_int(_value(second, x, y)) | as_int(_value(third, x, y))
            todo = bits((signs | (boxes[lane + 16] - across) | (boxes[lane + 32] - up)) >= 0)
            left, bottom, start = floats(column * size), floats(row * size), boxes[lane] + row * columns + column
            while todo:
                bit = lowest_bit(todo)
                todo &= todo - 1
                x, y = load(pattern, (bit & 3) * 16) + left, load(pattern, (bit >> 2) * 16 + 64) + bottom
                _stamp(setup, lane, x, y, number, start + (bit >> 2) * columns + (bit & 3), target)


@inline
def _draw_set_up(setup: Memory, boxes: Memory, wanted: int, numbers: Memory, target: Any) -> None:
    """`boxes` has three rows: each triangle's first tile, and how many more columns and rows of tiles it spans."""
    pattern, _, columns = target[3:6]
    more_columns, more_rows = load(boxes, 16), load(boxes, 32)
    large = wanted & bits((more_columns | more_rows) > 1)
    # Most triangles lie within 2 x 2 tiles. One loop over all their stamps spares a mispredicted branch for each.
    small, wide, tall = wanted & ~large, bits(more_columns > 0), bits(more_rows > 0)
    todo = small | (small & wide) << 16 | (small & tall) << 32 | (small & wide & tall) << 48
    while todo:
        bit = lowest_bit(todo)
        todo &= todo - 1
        lane, column, row = bit & 15, bit >> 4 & 1, bit >> 5
        x, y = load(pattern, column * 16), load(pattern, row * 16 + 64)
        _stamp(setup, lane, x, y, numbers[lane], boxes[lane] + row * columns + column, target)
    while large:
        lane = lowest_bit(large)
        large &= large - 1
        _draw_large(setup, boxes, lane, numbers[lane], target)


@inline
def _draw_block(corners: Memory, at: int, wanted: int, numbers: Memory, lens: Memory, target: Any) -> None:
    """Draw those of 16 triangles whose bit is set in `wanted`. None of them needs clipping."""
    tile_size, columns, width, height, facing, slope_bias = target[4:]
    x0, y0, z0 = project(corners, at, lens)
    x1, y1, z1 = project(corners, at + 48, lens)
    x2, y2, z2 = project(corners, at + 96, lens)
    area = (x1 - x0) * (y2 - y0) - (x2 - x0) * (y1 - y0)
    low_x, high_x = minimum(minimum(x0, x1), x2), maximum(maximum(x0, x1), x2)
    low_y, high_y = minimum(minimum(y0, y1), y2), maximum(maximum(y0, y1), y2)
    in_x, left, right = _tile_range(low_x, high_x, width, tile_size)
    in_y, bottom, top = _tile_range(low_y, high_y, height, tile_size)
    wanted &= bits(in_x & in_y & ((area * facing if facing else absolute(area)) > 0))
    if not wanted:
        return
    setup, boxes = stack_floats(12), stack_ints(3)
    store(boxes, 0, bottom * columns + left)
    store(boxes, 16, right - left)
    store(boxes, 32, top - bottom)
    origin_x, origin_y = to_float(left) * tile_size, to_float(bottom) * tile_size
    x0, x1, x2, y0, y1, y2 = x0 - origin_x, x1 - origin_x, x2 - origin_x, y0 - origin_y, y1 - origin_y, y2 - origin_y
    # Float32 is exact for a small triangle. A larger one grows by more than all rounding, so that no seam can open.
    extent = maximum(high_x - low_x, high_y - low_y)
    sign, slack = where(area < 0, -1, floats(1)), where(extent > 9, extent * 2.0**-21, 0)
    _set_edge(setup, 0, x0, y0, x1, y1, sign, slack)
    _set_edge(setup, 48, x1, y1, x2, y2, sign, slack)
    _set_edge(setup, 96, x2, y2, x0, y0, sign, slack)
    slope_x = ((z1 - z0) * (y2 - y0) - (z2 - z0) * (y1 - y0)) * (1 / area)
    slope_y = ((z2 - z0) * (x1 - x0) - (z1 - z0) * (x2 - x0)) * (1 / area)
    bias = maximum(absolute(slope_x), absolute(slope_y)) * slope_bias
    store(setup, 144, slope_x)
    store(setup, 160, slope_y)
    store(setup, 176, z0 - fma(slope_x, x0, fma(slope_y, y0, bias)))
    _draw_set_up(setup, boxes, wanted, numbers, target)


@kernel(
    "f4[::1], i8[::1], f4[::1], f4[::1], i8[::1], f4[::1], i8, f8, i8, i8, i8, i8, f4[::1], f4[::1], i4[::1], b1[::1]"
)
def rasterise(
    corners: Memory,
    first_blocks: Memory,
    bounds: Memory,
    poses: Memory,
    geoms: Memory,
    world_lens: Memory,
    facing: int,
    slope_bias: float,
    width: int,
    height: int,
    tile_size: int,
    columns: int,
    pattern: Memory,
    depth: Memory,
    owner: Memory,
    touched: Memory,
) -> None:
    """Draw `geoms` into `depth`, and flag the tiles that may have changed.

    `facing` keeps anticlockwise triangles (1), clockwise ones (-1) or both (0). Each is pushed back by `slope_bias`
    pixels' worth of its own slope. Tiles of 2 x 2 pixels have four samples a pixel and also fill `owner`; tiles of
    4 x 4 have one. `pattern` holds the samples' x in the first four columns of tiles, then their y in four rows.
    """
    target = (depth, owner, touched, pattern, tile_size, columns, width, height, facing, slope_bias)
    lens, pieces, numbers = stack_floats(2), stack_floats(9), stack_ints(1)
    for geom in geoms:
        in_geom_frame(world_lens, poses, geom * 12, lens)
        seen, cut = against_view(bounds, geom * 48, lens, width, height)
        if not seen:
            continue
        for block in range(first_blocks[geom], first_blocks[geom + 1]):
            whole, crossing = against_planes(corners, block * BLOCK, lens) if cut else (0xFFFF, 0)
            store(numbers, 0, count_from(block * 16))
            _draw_block(corners, block * BLOCK, whole, numbers, lens, target)
            while crossing:
                lane = lowest_bit(crossing)
                crossing &= crossing - 1
                store(numbers, 0, ints(block * 16 + lane))
                _draw_block(pieces, 0, clip(corners, block * BLOCK + lane, lens, pieces), numbers, lens, target)
