"""The kernel that finds the nearest triangle at each sample.

Samples lie in tiles of 16. Depth grows toward the viewer, 0 is empty, and a tie goes to the higher triangle number, so
the result does not depend on the order of drawing. Pixel coordinates have y up, as in OpenGL.
"""

from typing import Any

from simwire_node._raster._compile import inline, kernel
from simwire_node._raster._lanes import (
    Lanes,
    Memory,
    absolute,
    bits,
    ceil,
    count_from,
    floats,
    floor,
    ints,
    load,
    lowest_bit,
    maximum,
    minimum,
    rint,
    stack_floats,
    stack_ints,
    store,
    to_float,
    to_int,
    where,
)

BLOCK = 9 * 16  # values in a block of 16 triangles: 3 corners x 3 axes x 16 lanes

# A lens has rows of 4 that act on (x, y, z, 1). A point lands on pixel (X / W, Y / W) with depth Z / W, and is drawn
# if the rows from CLIP on are all non-negative. These are the rows' offsets.
X, Y, W, Z, CLIP, LENS_SIZE = 0, 4, 8, 12, 16, 28

_SUBPIXELS = 256  # corners snap to this grid, as in GL drivers


@inline
def apply_row(rows: Memory, at: int, x: Lanes, y: Lanes, z: Lanes) -> Lanes:
    return x * rows[at] + y * rows[at + 1] + z * rows[at + 2] + rows[at + 3]


@inline
def _corner(corners: Memory, at: int) -> tuple[Lanes, Lanes, Lanes]:
    return load(corners, at), load(corners, at + 16), load(corners, at + 32)


@inline
def _project(corners: Memory, at: int, lens: Memory) -> tuple[Lanes, Lanes, Lanes]:
    x, y, z = _corner(corners, at)
    scale = 1 / apply_row(lens, W, x, y, z)
    return (
        rint(apply_row(lens, X, x, y, z) * scale * _SUBPIXELS) * (1 / _SUBPIXELS),
        rint(apply_row(lens, Y, x, y, z) * scale * _SUBPIXELS) * (1 / _SUBPIXELS),
        apply_row(lens, Z, x, y, z) * scale,
    )


@inline
def _tile_range(a: Lanes, b: Lanes, c: Lanes, pixels: int, tile_size: int) -> tuple[Lanes, Lanes, Lanes]:
    """Along one axis: whether a, b and c span a sample, and the first and last tile that holds one."""
    per_pixel, shift = (4, 3) if tile_size == 2 else (1, 2)
    first = ceil(minimum(maximum(minimum(minimum(a, b), c) * per_pixel - 0.5, 0), pixels * per_pixel))
    last = floor(minimum(maximum(maximum(maximum(a, b), c) * per_pixel - 0.5, -1), pixels * per_pixel - 1))
    return first <= last, to_int(first) >> shift, to_int(last) >> shift


@inline
def _stamp(setup: Memory, lane: int, number: int, column: int, row: int, target: Any) -> None:
    """Draw one triangle of the set-up block on one tile."""
    depth, owner, touched, across, up, tile_size, columns = target[:7]
    x, y = across + column * tile_size, up + row * tile_size
    x0, x1, x2 = setup[lane] - x, setup[lane + 16] - x, setup[lane + 32] - x
    y0, y1, y2 = setup[lane + 48] - y, setup[lane + 64] - y, setup[lane + 80] - y
    # Two triangles that share an edge compare the same two products, so no sample falls between them.
    inside = (x0 * y1 >= x1 * y0) & (x1 * y2 >= x2 * y1) & (x2 * y0 >= x0 * y2)
    z = setup[lane + 96] - x0 * setup[lane + 112] - y0 * setup[lane + 128]
    tile = row * columns + column
    old_z = load(depth, tile * 16)
    if tile_size == 2:
        old = load(owner, tile * 16)
        store(owner, tile * 16, where(inside & ((z > old_z) | ((z == old_z) & (old < number))), number, old))
    store(depth, tile * 16, where(inside & (z > old_z), z, old_z))
    touched[tile] = True


@inline
def _may_cross(xa: Lanes, ya: Lanes, xb: Lanes, yb: Lanes, reach: float) -> Lanes:
    """Whether any of the square within `reach` of the origin is on the inner side of the edge from a to b."""
    return xa * yb - xb * ya + (absolute(xa - xb) + absolute(ya - yb)) * reach >= 0


@inline
def _draw_large(setup: Memory, boxes: Memory, lane: int, number: int, target: Any) -> None:
    """Walk a triangle's bounding box in groups of 4 x 4 tiles, and stamp the tiles that it may cover."""
    size = target[5]
    last_column, last_row = boxes[lane + 32], boxes[lane + 48]
    for row in range(boxes[lane + 16], last_row + 1, 4):
        rows = (count_from(0) >> 2) + row
        y = (to_float(rows) + 0.5) * size
        y0, y1, y2 = setup[lane + 48] - y, setup[lane + 64] - y, setup[lane + 80] - y
        for column in range(boxes[lane], last_column + 1, 4):
            columns = (count_from(0) & 3) + column
            x = (to_float(columns) + 0.5) * size
            x0, x1, x2 = setup[lane] - x, setup[lane + 16] - x, setup[lane + 32] - x
            near = _may_cross(x0, y0, x1, y1, size / 2) & _may_cross(x1, y1, x2, y2, size / 2)
            todo = bits(near & _may_cross(x2, y2, x0, y0, size / 2) & (rows <= last_row) & (columns <= last_column))
            while todo:
                bit = lowest_bit(todo)
                todo &= todo - 1
                _stamp(setup, lane, number, column + (bit & 3), row + (bit >> 2), target)


@inline
def _draw_block(corners: Memory, at: int, wanted: int, numbers: Memory, lens: Memory, target: Any) -> None:
    """Draw those of 16 triangles whose bit is set in `wanted`. None of them needs clipping."""
    tile_size, _, width, height, facing, slope_bias = target[5:]
    x0, y0, z0 = _project(corners, at, lens)
    x1, y1, z1 = _project(corners, at + 48, lens)
    x2, y2, z2 = _project(corners, at + 96, lens)
    area = (x1 - x0) * (y2 - y0) - (x2 - x0) * (y1 - y0)
    in_x, left, right = _tile_range(x0, x1, x2, width, tile_size)
    in_y, bottom, top = _tile_range(y0, y1, y2, height, tile_size)
    wanted &= bits(in_x & in_y & ((area * facing if facing else absolute(area)) > 0))
    if not wanted:
        return
    slope_x = ((z1 - z0) * (y2 - y0) - (z2 - z0) * (y1 - y0)) / area
    slope_y = ((z2 - z0) * (x1 - x0) - (z1 - z0) * (x2 - x0)) / area
    setup, boxes, clockwise = stack_floats(9), stack_ints(4), area < 0
    store(setup, 0, x0)
    store(setup, 16, where(clockwise, x2, x1))
    store(setup, 32, where(clockwise, x1, x2))
    store(setup, 48, y0)
    store(setup, 64, where(clockwise, y2, y1))
    store(setup, 80, where(clockwise, y1, y2))
    store(setup, 96, z0 - maximum(absolute(slope_x), absolute(slope_y)) * slope_bias)
    store(setup, 112, slope_x)
    store(setup, 128, slope_y)
    store(boxes, 0, left)
    store(boxes, 16, bottom)
    store(boxes, 32, right)
    store(boxes, 48, top)

    # Most triangles lie within 2 x 2 tiles. One loop over all their stamps spares a mispredicted branch for each.
    large = wanted & bits((right - left > 1) | (top - bottom > 1))
    small, wide, tall = wanted & ~large, bits(right > left), bits(top > bottom)
    todo = small | (small & wide) << 16 | (small & tall) << 32 | (small & wide & tall) << 48
    while todo:
        bit = lowest_bit(todo)
        todo &= todo - 1
        lane = bit & 15
        _stamp(setup, lane, numbers[lane], boxes[lane] + (bit >> 4 & 1), boxes[lane + 16] + (bit >> 5), target)
    while large:
        lane = lowest_bit(large)
        large &= large - 1
        _draw_large(setup, boxes, lane, numbers[lane], target)


@inline
def _cut(polygon: Memory, count: int, lens: Memory, plane: int) -> int:
    """Cut a convex polygon (rows x, y, z; a lane for each corner) by one clip plane. Returns its new corner count."""
    before = stack_floats(4)
    for axis in range(3):
        store(before, axis * 16, load(polygon, axis * 16))
    store(before, 48, apply_row(lens, plane, load(polygon, 0), load(polygon, 16), load(polygon, 32)))
    kept = 0
    for a in range(count):
        b = (a + 1) % count
        if before[48 + a] >= 0:
            for row in range(0, 48, 16):
                polygon[row + kept] = before[row + a]
            kept += 1
        if (before[48 + a] >= 0) != (before[48 + b] >= 0):
            inner, outer = (a, b) if before[48 + a] >= 0 else (b, a)  # neighbours must find the same point
            share = before[48 + inner] / (before[48 + inner] - before[48 + outer])
            for row in range(0, 48, 16):
                polygon[row + kept] = before[row + inner] + share * (before[row + outer] - before[row + inner])
            kept += 1
    return kept


@inline
def _clip(corners: Memory, at: int, lens: Memory, pieces: Memory) -> int:
    """Fill the block `pieces` with what the clip planes leave of the triangle at `at`. Returns a bit for each piece."""
    polygon, count = stack_floats(3), 3
    for axis in range(3):
        store(polygon, axis * 16, floats(0))
        for corner in range(3):
            polygon[axis * 16 + corner] = corners[at + corner * 48 + axis * 16]
    for plane in range(CLIP, LENS_SIZE, 4):
        count = _cut(polygon, count, lens, plane)
    for row in range(0, 48, 16):
        for corner in range(3):
            store(pieces, corner * 48 + row, floats(polygon[row]))
        for piece in range(count - 2):
            pieces[48 + row + piece] = polygon[row + piece + 1]
            pieces[96 + row + piece] = polygon[row + piece + 2]
    return (1 << max(count - 2, 0)) - 1


@inline
def _against_planes(corners: Memory, at: int, lens: Memory) -> tuple[int, int]:
    """Bits for the triangles of a block that the clip planes leave whole, and for those that they may cut."""
    whole, gone = 0xFFFF, 0
    for plane in range(CLIP, LENS_SIZE, 4):
        outside = 0xFFFF
        for corner in range(3):
            x, y, z = _corner(corners, at + corner * 48)
            inside = bits(apply_row(lens, plane, x, y, z) >= 0)
            whole &= inside
            outside &= ~inside
        gone |= outside
    return whole, 0xFFFF & ~whole & ~gone


@inline
def _against_view(bounds: Memory, at: int, lens: Memory, width: int, height: int) -> tuple[bool, bool]:
    """Whether a bounding box may be in view, and whether a clip plane may cut it."""
    x, y, z = _corner(bounds, at)
    u, v, w = apply_row(lens, X, x, y, z), apply_row(lens, Y, x, y, z), apply_row(lens, W, x, y, z)
    seen = bits(u >= 0) != 0 and bits(v >= 0) != 0 and bits(u <= w * width) != 0 and bits(v <= w * height) != 0
    cut = False
    for plane in range(CLIP, LENS_SIZE, 4):
        inside = bits(apply_row(lens, plane, x, y, z) >= 0)
        seen &= inside != 0
        cut |= inside != 0xFFFF
    return seen, cut


@inline
def _in_geom_frame(world_lens: Memory, poses: Memory, at: int, lens: Memory) -> None:
    for row in range(0, LENS_SIZE, 4):
        for column in range(4):
            total = world_lens[row + 3] * (1.0 if column == 3 else 0.0)
            for k in range(3):
                total += 1.0 * world_lens[row + k] * poses[at + 4 * k + column]
            lens[row + column] = total


@kernel("f4[::1], i8[::1], f4[::1], f4[::1], i8[::1], f4[::1], i8, f8, i8, i8, i8, f4[::1], f4[::1], i4[::1], b1[::1]")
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
    pattern: Memory,
    depth: Memory,
    owner: Memory,
    touched: Memory,
) -> None:
    """Draw `geoms` into `depth`, and flag the tiles that may have changed.

    `facing` keeps anticlockwise triangles (1), clockwise ones (-1) or both (0). Each is pushed back by `slope_bias`
    pixels' worth of its own slope. Tiles of 2 x 2 pixels have four samples a pixel and also fill `owner`; tiles of
    4 x 4 have one. `pattern` holds the samples' x, then y, within a tile.
    """
    columns = (width + tile_size - 1) // tile_size
    across, up = load(pattern, 0), load(pattern, 16)
    target = (depth, owner, touched, across, up, tile_size, columns, width, height, facing, slope_bias)
    lens, pieces, numbers = stack_floats(2), stack_floats(9), stack_ints(1)
    for geom in geoms:
        _in_geom_frame(world_lens, poses, geom * 12, lens)
        seen, cut = _against_view(bounds, geom * 48, lens, width, height)
        if not seen:
            continue
        for block in range(first_blocks[geom], first_blocks[geom + 1]):
            whole, crossing = _against_planes(corners, block * BLOCK, lens) if cut else (0xFFFF, 0)
            store(numbers, 0, count_from(block * 16))
            _draw_block(corners, block * BLOCK, whole, numbers, lens, target)
            while crossing:
                lane = lowest_bit(crossing)
                crossing &= crossing - 1
                store(numbers, 0, ints(block * 16 + lane))
                _draw_block(pieces, 0, _clip(corners, block * BLOCK + lane, lens, pieces), numbers, lens, target)
