"""Trilinear texture lookup, as part of a kernel. Colours are int32 with red in the low byte, then green and blue."""

from typing import Any

from simwire_node.kernels import inline
from simwire_node.render.raster._lanes import (
    Lanes,
    Memory,
    absolute,
    as_int,
    bits,
    floor,
    gather,
    gather_pairs,
    ints,
    load,
    maximum,
    minimum,
    to_float,
    to_int,
    where,
)
from simwire_node.render.raster._lighting import TEXTURE_XYZ, WEIGHT, clamp

# A row of the texture table. From LEVELS on come the offsets of the mipmap levels. Each face of a level has a border of
# one texel. The faces of a SHARED_CUBE have one image, followed by eight lines of rim for each.
KIND, WIDTH, HEIGHT, LAST_LEVEL, LEVELS, TABLE_ROW = 0, 1, 2, 3, 4, 20
FLAT, CUBE, SHARED_CUBE = 0, 1, 2


@inline
def mix(first: Lanes, second: Lanes, share: Lanes) -> Lanes:
    """Blend two colours; `share` is the second's, out of 256."""
    red_blue = (first & 0xFF00FF) * (256 - share) + (second & 0xFF00FF) * share + 0x800080
    green = (first & 0xFF00) * (256 - share) + (second & 0xFF00) * share + 0x8000
    return ((red_blue & -0xFF0100) | (green & 0xFF0000)) >> 8


@inline
def _in_shared_cube(face: Lanes, x: Lanes, y: Lanes, size: Lanes) -> tuple[Lanes, Lanes]:
    """Where a pair of texels lies in its level, and how far the pair above it is."""
    line, on_row, on_column = size + 2, (y == 0) | (y == size), (x == 0) | (x == size)
    rim = line + face * 8 + where(on_column, where(x == 0, 4, ints(6)), where(y == 0, 0, ints(2)))
    return where(on_row | on_column, rim, y) * line + where(on_column, y * 2, x), where(on_column, 2, line)


@inline
def _bilinear(texels: Memory, texture: Memory, level: Lanes, face: Lanes, s: Lanes, t: Lanes) -> Lanes:
    width, height = maximum(texture[WIDTH] >> level, 1), maximum(texture[HEIGHT] >> level, 1)
    u, v = to_int(s * to_float(width << 8) + 128.5), to_int(t * to_float(height << 8) + 128.5)
    x, y, line = u >> 8, v >> 8, width + 2
    at, to_above = (face * (height + 2) + y) * line + x, line
    if texture[KIND] == SHARED_CUBE:
        at, to_above = _in_shared_cube(face, x, y, width)
    at += gather(texture, level + LEVELS)
    below, above = gather_pairs(texels, at), gather_pairs(texels, at + to_above)
    return mix(mix(below[0], below[1], u & 255), mix(above[0], above[1], u & 255), v & 255)


@inline
def _ratio_terms(rows: Memory, at: int, cube: bool, on_x: Lanes, on_y: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    """The numerators of the two texture coordinates, and their denominator."""
    x = load(rows, at + TEXTURE_XYZ * 16)
    y = load(rows, at + TEXTURE_XYZ * 16 + 16)
    z = load(rows, at + TEXTURE_XYZ * 16 + 32)
    if cube:
        return where(on_x, z, x), where(on_y, z, y), where(on_x, x, where(on_y, y, z))
    return x, y, load(rows, at + WEIGHT * 16)


@inline
def _place_on_cube(s: Lanes, t: Lanes, on_x: Lanes, on_y: Lanes, negative: Lanes) -> Any:
    """OpenGL's face number, and the coordinates on that face from 0 to 1."""
    s = where(on_x | (on_y & negative), 0 - s, s)
    t = where(on_y | negative, t, 0 - t)
    face = where(on_x, 0, where(on_y, 2, ints(4))) + where(negative, 1, ints(0))
    return face, s * 0.5 + 0.5, t * 0.5 + 0.5


@inline
def sample(texels: Memory, texture: Memory, rows: Memory) -> Lanes:
    """Look up 16 fragments. `rows` has three 16 x 16 blocks, a row for each attribute: values, x slopes, y slopes."""
    cube = texture[KIND] != FLAT
    x = absolute(load(rows, TEXTURE_XYZ * 16))
    y = absolute(load(rows, TEXTURE_XYZ * 16 + 16))
    z = absolute(load(rows, TEXTURE_XYZ * 16 + 32))
    on_x, on_y = (x > y) & (x > z), (y >= x) & (y > z)
    s, t, divisor = _ratio_terms(rows, 0, cube, on_x, on_y)
    scale = 1 / divisor
    s, t = s * scale, t * scale

    footprint = s * 0
    for at in (256, 512):
        ds, dt, dq = _ratio_terms(rows, at, cube, on_x, on_y)
        ds, dt = (ds - s * dq) * scale * texture[WIDTH], (dt - t * dq) * scale * texture[HEIGHT]
        footprint = maximum(ds * ds + dt * dt, footprint)
    # A float's bits are a piecewise linear log2 of it. This is the level in 256ths.
    detail = (as_int(clamp(footprint * (0.25 if cube else 1.0), 1.0, 1e12)) - 0x3F800000) >> 16
    detail = minimum(detail, texture[LAST_LEVEL] << 8)

    if cube:
        face, s, t = _place_on_cube(s, t, on_x, on_y, divisor * load(rows, WEIGHT * 16) < 0)
    else:
        face, s, t = ints(0), s - floor(s), t - floor(t)
    s, t = clamp(s, 0.0, 1.0), clamp(t, 0.0, 1.0)
    colour = _bilinear(texels, texture, detail >> 8, face, s, t)
    if bits((detail & 255) > 0):
        coarser = _bilinear(texels, texture, minimum((detail >> 8) + 1, texture[LAST_LEVEL]), face, s, t)
        colour = mix(colour, coarser, detail & 255)
    return colour
