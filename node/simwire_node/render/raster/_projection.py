"""Parts of kernels that take triangles through a lens: projecting, culling and clipping."""

from simwire_node.kernels import inline
from simwire_node.render.raster._lanes import (
    Lanes,
    Memory,
    bits,
    floats,
    fma,
    load,
    stack_floats,
    store,
)

# A lens has rows of 4 that act on (x, y, z, 1). A point lands on pixel (X / W, Y / W) with depth Z / W, and is drawn
# if the rows from CLIP on are all non-negative. These are the rows' offsets.
X, Y, W, Z, CLIP, LENS_SIZE = 0, 4, 8, 12, 16, 28

_SNAP = 49152.0  # adding this to a float32 rounds it to 1/256 pixel, the grid that GL drivers put corners on


@inline
def apply_row(rows: Memory, at: int, x: Lanes, y: Lanes, z: Lanes) -> Lanes:
    return fma(x, rows[at], fma(y, rows[at + 1], fma(z, rows[at + 2], rows[at + 3])))


@inline
def _corner(corners: Memory, at: int) -> tuple[Lanes, Lanes, Lanes]:
    return load(corners, at), load(corners, at + 16), load(corners, at + 32)


@inline
def project(corners: Memory, at: int, lens: Memory, parallel: bool) -> tuple[Lanes, Lanes, Lanes]:
    x, y, z = _corner(corners, at)
    scale = floats(1) if parallel else 1 / apply_row(lens, W, x, y, z)
    return (
        fma(apply_row(lens, X, x, y, z), scale, _SNAP) - _SNAP,
        fma(apply_row(lens, Y, x, y, z), scale, _SNAP) - _SNAP,
        apply_row(lens, Z, x, y, z) * scale,
    )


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
def clip(corners: Memory, at: int, lens: Memory, pieces: Memory) -> int:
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
def against_planes(corners: Memory, at: int, lens: Memory) -> tuple[int, int]:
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
def against_view(bounds: Memory, at: int, lens: Memory, window: Memory) -> tuple[bool, bool]:
    """Whether a bounding box may show in a lens's window, and whether a clip plane may cut it."""
    x, y, z = _corner(bounds, at)
    u, v, w = apply_row(lens, X, x, y, z), apply_row(lens, Y, x, y, z), apply_row(lens, W, x, y, z)
    seen = (bits(u >= w * window[0]) != 0) & (bits(v >= w * window[1]) != 0)
    seen &= (bits(u <= w * window[2]) != 0) & (bits(v <= w * window[3]) != 0)
    cut = False
    for plane in range(CLIP, LENS_SIZE, 4):
        inside = bits(apply_row(lens, plane, x, y, z) >= 0)
        seen &= inside != 0
        cut |= inside != 0xFFFF
    return seen, cut


@inline
def in_geom_frame(world_lens: Memory, poses: Memory, at: int, lens: Memory) -> None:
    for row in range(0, LENS_SIZE, 4):
        for column in range(4):
            total = world_lens[row + 3] * (1.0 if column == 3 else 0.0)
            for k in range(3):
                total += 1.0 * world_lens[row + k] * poses[at + 4 * k + column]
            lens[row + column] = total
