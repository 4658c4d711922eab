"""The part of a kernel that turns triangles into planes and boxes of tiles, ready to be stamped.

A batch holds up to four blocks of triangles, in rows of 64 lanes. Planes act on pixels from a triangle's first tile.
"""

from typing import Any

from simwire_node.kernels import inline
from simwire_node.render.raster._lanes import (
    Lanes,
    Memory,
    absolute,
    as_int,
    bits,
    ceil,
    floats,
    floor,
    fma,
    from_bits,
    gather,
    ints,
    maximum,
    minimum,
    store,
    to_float,
    to_int,
    where,
)
from simwire_node.render.raster._projection import W, project

BATCH = 64
# Rows of floats. An edge has its a, b and c, then the c that gives at a tile's corner its highest value on that tile.
EDGE_ROWS, DEPTH = 4 * BATCH, 12 * BATCH
# Rows of integers. STAMPS has a bit for each of the first 2 x 2 tiles that may be covered, or is LARGE.
NUMBER, FIRST_TILE, MORE_COLUMNS, MORE_ROWS, STAMPS = range(0, 5 * BATCH, BATCH)
LARGE = 16


@inline
def value(plane: Any, x: Lanes, y: Lanes) -> Lanes:
    return fma(plane[0], x, fma(plane[1], y, plane[2]))


@inline
def signs(edges: Any, x: Lanes, y: Lanes) -> Lanes:
    """Negative where one of three planes is."""
    return as_int(value(edges[0], x, y)) | as_int(value(edges[1], x, y)) | as_int(value(edges[2], x, y))


@inline
def _tile_range(low: Lanes, high: Lanes, pixels: int, tile_size: int) -> tuple[Lanes, Lanes, Lanes]:
    """Along one axis: whether a sample lies from `low` to `high`, and the first and last tile that holds one."""
    per_pixel, shift = (4, 3) if tile_size == 2 else (1, 2)
    first = ceil(maximum(fma(low, per_pixel, -0.5), 0))
    last = floor(minimum(fma(high, per_pixel, -0.5), pixels * per_pixel - 1))
    any_sample = first <= last
    return any_sample, to_int(where(any_sample, first, 0)) >> shift, to_int(where(any_sample, last, 0)) >> shift


@inline
def _set_edge(planes: Memory, at: int, xa: Lanes, ya: Lanes, xb: Lanes, yb: Lanes, shape: Any) -> Any:
    """A plane that is non-negative on the inner side of an edge. Returns the one that tests whole tiles.

    With no slack the arithmetic is exact, and a sample on the edge belongs to one side only, by OpenGL's rule.
    """
    sign, slack, tile_size, inset = shape
    a, b = (ya - yb) * sign, (xb - xa) * sign
    shared, length = where(where(a == 0, b, a) > 0, floats(0), -(2.0**-16)), absolute(a) + absolute(b)
    c = where(slack > 0, length * slack, shared) - fma(a, xa, b * ya)
    best = fma(maximum(a, 0) + maximum(b, 0), tile_size, c) - length * inset
    store(planes, at, a)
    store(planes, at + BATCH, b)
    store(planes, at + 2 * BATCH, c)
    store(planes, at + 3 * BATCH, best)
    return a, b, best


@inline
def _small_stamps(edges: Any, wide: Lanes, tall: Lanes, tile_size: int) -> Lanes:
    near, far = floats(0), floats(tile_size)
    stamps = where(signs(edges, near, near) >= 0, 1, ints(0))
    stamps = where(wide & (signs(edges, far, near) >= 0), stamps | 2, stamps)
    stamps = where(tall & (signs(edges, near, far) >= 0), stamps | 4, stamps)
    return where(wide & tall & (signs(edges, far, far) >= 0), stamps | 8, stamps)


@inline
def set_up(corners: Memory, wanted: int, lens: Memory, view: Any, planes: Memory, boxes: Memory) -> bool:
    """Fill 16 lanes of a batch, all but NUMBER, with those of a block's triangles whose bit is set in `wanted`.

    None of them needs clipping. Returns whether any is left to draw.
    """
    tile_size, columns, width, height, facing, slope_bias, (marked, needed) = view
    parallel = (lens[W] == 0) & (lens[W + 1] == 0) & (lens[W + 2] == 0) & (lens[W + 3] == 1)  # as the sun sees
    x0, y0, z0 = project(corners, 0, lens, parallel)
    x1, y1, z1 = project(corners, 48, lens, parallel)
    x2, y2, z2 = project(corners, 96, lens, parallel)
    area = (x1 - x0) * (y2 - y0) - (x2 - x0) * (y1 - y0)
    low_x, high_x = minimum(minimum(x0, x1), x2), maximum(maximum(x0, x1), x2)
    low_y, high_y = minimum(minimum(y0, y1), y2), maximum(maximum(y0, y1), y2)
    in_x, left, right = _tile_range(low_x, high_x, width, tile_size)
    in_y, bottom, top = _tile_range(low_y, high_y, height, tile_size)
    drawn = from_bits(wanted) & in_x & in_y & ((area * facing if facing else absolute(area)) > 0)
    corners_needed = ints(15)
    if marked:
        marks = gather(needed, bottom * columns + left)
        marks |= marks >> 16
        box = ((2 << minimum(right - left, 3)) - 1) * (0x1111 & ((16 << minimum(top - bottom, 3) * 4) - 1))
        drawn &= ((marks & box) != 0) | (((right - left) | (top - bottom)) > 3)
        corners_needed = marks & 3 | marks >> 2 & 12
    if not bits(drawn):
        return False
    origin_x, origin_y = to_float(left) * tile_size, to_float(bottom) * tile_size
    x0, x1, x2, y0, y1, y2 = x0 - origin_x, x1 - origin_x, x2 - origin_x, y0 - origin_y, y1 - origin_y, y2 - origin_y
    # Float32 is exact for a small triangle. A larger one grows by more than all rounding, so that no seam can open.
    extent = maximum(high_x - low_x, high_y - low_y)
    sign, slack = where(area < 0, -1, floats(1)), where(extent > 9, extent * 2.0**-21, 0)
    # A tile's rim holds no sample, so all but 1/16 pixel of it is left out. Huge triangles round by more.
    huge = extent > 1024
    shape = sign, slack, tile_size, where(huge, 0, floats(1 / 16 if tile_size == 2 else 7 / 16))
    edges = (
        _set_edge(planes, 0, x0, y0, x1, y1, shape),
        _set_edge(planes, EDGE_ROWS, x1, y1, x2, y2, shape),
        _set_edge(planes, 2 * EDGE_ROWS, x2, y2, x0, y0, shape),
    )
    slope_x = ((z1 - z0) * (y2 - y0) - (z2 - z0) * (y1 - y0)) * (1 / area)
    slope_y = ((z2 - z0) * (x1 - x0) - (z1 - z0) * (x2 - x0)) * (1 / area)
    bias = maximum(absolute(slope_x), absolute(slope_y)) * slope_bias
    store(planes, DEPTH, slope_x)
    store(planes, DEPTH + BATCH, slope_y)
    store(planes, DEPTH + 2 * BATCH, z0 - fma(slope_x, x0, fma(slope_y, y0, bias)))
    wide, tall = right > left, top > bottom
    every = where(wide, 3, ints(1)) * where(tall, 5, ints(1)) if bits(huge) else ints(0)
    stamps = (_small_stamps(edges, wide, tall, tile_size) | every) & corners_needed
    store(boxes, FIRST_TILE, bottom * columns + left)
    store(boxes, MORE_COLUMNS, right - left)
    store(boxes, MORE_ROWS, top - bottom)
    store(boxes, STAMPS, where(drawn, where(((right - left) | (top - bottom)) > 1, LARGE, stamps), 0))
    return True
