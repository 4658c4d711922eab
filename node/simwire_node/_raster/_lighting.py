"""The kernel that lights the corners of visible triangles, as fixed-function OpenGL does, and sets up interpolation.

A triangle's record is three rows of 16 values: a, b and c. At a pixel centre (dx, dy) away from the record's origin,
`a * dx + b * dy + c`, divided by its own WEIGHT lane, gives every attribute, correct in perspective.
"""

from typing import Any

from simwire_node._raster._compile import inline, kernel
from simwire_node._raster._coverage import BLOCK, W, X, Y, apply_row
from simwire_node._raster._lanes import (
    Lanes,
    Memory,
    as_float,
    as_int,
    count_from,
    floats,
    floor,
    gather,
    ints,
    load,
    lowest_bit,
    maximum,
    minimum,
    sqrt,
    stack_floats,
    stack_ints,
    store,
    to_float,
    to_int,
    transpose,
    where,
)

# Lanes of a record. SHADE is the colour in shadow, and SUN what the shadow-casting light adds. The last three are
# constants, held in row c.
WEIGHT, SHADE, SUN, SHADOW_XYZ, TEXTURE_XYZ, TEXTURE, ORIGIN_X, ORIGIN_Y = 0, 1, 4, 7, 10, 13, 14, 15
RECORD = 48


@inline
def clamp(value: Lanes, low: float, high: float) -> Lanes:
    """NaN becomes `low`."""
    return minimum(maximum(value, low), high)


@inline
def _power(base: Lanes, exponent: float) -> Lanes:
    """For a base from 0 to 1, to within 0.1% at an exponent of 128. Polynomials, because `pow` varies by host."""
    pattern = as_int(maximum(base, 1e-6))
    whole = (pattern + (0x3F800000 - 0x3F3504F3)) >> 23  # leaves a mantissa between sqrt(1/2) and sqrt(2)
    mantissa = as_float(pattern - ((whole - 127) << 23))
    t = (mantissa - 1) / (mantissa + 1)
    log2 = to_float(whole - 127) + t * (2.88539008 + t * t * (0.96179669 + t * t * 0.57707802))
    scaled = clamp(log2 * exponent, -40.0, 1.0)
    f = scaled - floor(scaled)
    return (1 + f * (0.69583356 + f * (0.22606716 + f * 0.07802452))) * as_float((to_int(floor(scaled)) + 127) << 23)


@inline
def _light_corner(point: Any, normal: Any, eye: Memory, lights: Memory, material: Memory, out: Memory) -> None:
    """Write the SHADE and SUN rows of `out`."""
    nx, ny, nz = normal
    vx, vy, vz = eye[0] - point[0], eye[1] - point[1], eye[2] - point[2]
    scale = 1 / sqrt(vx * vx + vy * vy + vz * vz)
    vx, vy, vz = vx * scale, vy * scale, vz * scale
    for channel in range(3):
        store(out, (SHADE + channel) * 16, floats(material[channel] * material[4]))
        store(out, (SUN + channel) * 16, floats(0))
    for at in range(0, len(lights), 13):
        diffuse = maximum(nx * lights[at] + ny * lights[at + 1] + nz * lights[at + 2], 0)
        hx, hy, hz = vx + lights[at], vy + lights[at + 1], vz + lights[at + 2]
        highlight = _power((nx * hx + ny * hy + nz * hz) / sqrt(hx * hx + hy * hy + hz * hz), material[6] * 128)
        highlight = where(diffuse > 0, highlight * material[5], 0)
        for channel in range(3):
            row = ((SUN if lights[at + 12] else SHADE) + channel) * 16
            matte = (diffuse * lights[at + 6 + channel] + lights[at + 3 + channel]) * material[channel]
            store(out, row, load(out, row) + matte + highlight * lights[at + 9 + channel])
    for row in range(SHADE * 16, (SUN + 3) * 16, 16):
        store(out, row, minimum(load(out, row), 1))


@inline
def _turn(pose: Memory, x: Lanes, y: Lanes, z: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    return (
        x * pose[0] + y * pose[1] + z * pose[2],
        x * pose[4] + y * pose[5] + z * pose[6],
        x * pose[8] + y * pose[9] + z * pose[10],
    )


@inline
def _fill_corner(places: Lanes, geom: Any, view: Any, out: Memory) -> tuple[Lanes, Lanes, Lanes]:
    """Write one corner's attributes to `out`, a row each. Returns its X, Y and W."""
    corners, normals, pose, material, mapping = geom
    lens, eye, lights, to_shadow = view
    x, y, z = gather(corners, places), gather(corners, places + 16), gather(corners, places + 32)
    store(out, WEIGHT * 16, floats(1))
    store(out, TEXTURE_XYZ * 16, x * mapping[0] + mapping[3])
    store(out, TEXTURE_XYZ * 16 + 16, y * mapping[1] + mapping[3])
    store(out, TEXTURE_XYZ * 16 + 32, z * mapping[2])
    x, y, z = _turn(pose, x, y, z)
    x, y, z = x + pose[3], y + pose[7], z + pose[11]
    normal = _turn(pose, gather(normals, places), gather(normals, places + 16), gather(normals, places + 32))
    _light_corner((x, y, z), normal, eye, lights, material, out)
    for axis in range(3):
        store(out, (SHADOW_XYZ + axis) * 16, apply_row(to_shadow, axis * 4, x, y, z))
    return apply_row(lens, X, x, y, z), apply_row(lens, Y, x, y, z), apply_row(lens, W, x, y, z)


@inline
def _write_records(places: Lanes, geom: Any, view: Any, records: Memory, at: int) -> None:
    """Write the records of 16 triangles of one geom."""
    values, screen, planes = stack_floats(48), stack_floats(9), stack_floats(16)
    for corner in range(3):
        x, y, w = _fill_corner(places + corner * 48, geom, view, planes)
        for row in range(0, TEXTURE * 16, 16):
            store(values, corner * 256 + row, load(planes, row))
        store(screen, corner * 16, x)
        store(screen, corner * 16 + 48, y)
        store(screen, corner * 16 + 96, w)
    # An origin near the triangle keeps float32 precise. Nothing else divides by W, which is negative behind the eye.
    w0, w1, w2 = load(screen, 96), load(screen, 112), load(screen, 128)
    origin_x = floor(clamp(load(screen, 0) / w0, 0.0, 4096.0))
    origin_y = floor(clamp(load(screen, 48) / w0, 0.0, 4096.0))
    x0, x1, x2 = load(screen, 0) - origin_x * w0, load(screen, 16) - origin_x * w1, load(screen, 32) - origin_x * w2
    y0, y1, y2 = load(screen, 48) - origin_y * w0, load(screen, 64) - origin_y * w1, load(screen, 80) - origin_y * w2
    weights = (
        (y1 * w2 - y2 * w1, y2 * w0 - y0 * w2, y0 * w1 - y1 * w0),
        (w1 * x2 - w2 * x1, w2 * x0 - w0 * x2, w0 * x1 - w1 * x0),
        (x1 * y2 - x2 * y1, x2 * y0 - x0 * y2, x0 * y1 - x1 * y0),
    )
    for term in range(3):
        k0, k1, k2 = weights[term]
        for row in range(0, TEXTURE * 16, 16):
            store(planes, row, load(values, row) * k0 + load(values, 256 + row) * k1 + load(values, 512 + row) * k2)
        constant = 1 if term == 2 else 0
        store(planes, TEXTURE * 16, floats(geom[4][4] * constant))
        store(planes, ORIGIN_X * 16, origin_x * constant)
        store(planes, ORIGIN_Y * 16, origin_y * constant)
        transpose(planes, 0)
        for lane in range(16):
            store(records, at + lane * RECORD + term * 16, load(planes, lane * 16))


@kernel("f4[::1], f4[::1], i8[::1], f4[::1], f4[:, ::1], f4[:, ::1], " + "f4[::1], " * 4 + "i4[::1], i4[::1], f4[::1]")
def light_triangles(
    corners: Memory,
    normals: Memory,
    first_blocks: Memory,
    poses: Memory,
    materials: Memory,
    mappings: Memory,
    lens: Memory,
    eye: Memory,
    lights: Memory,
    to_shadow: Memory,
    seen: Memory,
    slots: Memory,
    records: Memory,
) -> None:
    """Write a record for each triangle with a bit in `seen` (a word for each block), and clear those bits.

    A triangle's entry in `slots` becomes the offset of its record.
    """
    view, places, at = (lens, eye, lights, to_shadow), stack_ints(2), 0
    for index in range(len(materials)):
        geom = (corners, normals, poses[index * 12 :], materials[index], mappings[index])
        count, end = 0, first_blocks[index + 1]
        store(places, 0, ints(0))
        for block in range(first_blocks[index], end):
            todo, seen[block] = seen[block] + 0, 0
            while todo:
                lane = lowest_bit(todo)
                todo &= todo - 1
                slots[block * 16 + lane] = at + count * RECORD
                places[count] = block * BLOCK + lane
                count += 1
            while count >= (1 if block == end - 1 else 16):
                _write_records(load(places, 0), geom, view, records, at)
                store(places, 0, where(count_from(16) < count, load(places, 16), 0))
                at += min(count, 16) * RECORD
                count -= 16
