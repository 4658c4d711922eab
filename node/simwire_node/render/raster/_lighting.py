"""The kernel that lights the corners of visible triangles, as fixed-function OpenGL does, and sets up interpolation.

A triangle's record is three rows of 16 values: a, b and c. At a pixel centre (dx, dy) away from the record's origin,
`a * dx + b * dy + c`, divided by its own WEIGHT lane, gives every attribute, correct in perspective.
"""

from typing import Any

from numpy import uintp

from simwire_node.kernels import inline, kernel
from simwire_node.render.raster._lanes import (
    Lanes,
    Memory,
    as_float,
    as_int,
    floats,
    floor,
    fma,
    from_index,
    load,
    lowest_bit,
    maximum,
    minimum,
    prefetch,
    sqrt,
    stack_floats,
    store,
    to_float,
    to_int,
    transpose,
    where,
)
from simwire_node.render.raster._projection import W, X, Y, apply_row

# Lanes of a record. SHADE is the colour in shadow, and SUN what the shadow-casting light adds. The last three are
# constants, held in row c.
WEIGHT, SHADE, SUN, SHADOW_XYZ, TEXTURE_XYZ, TEXTURE, ORIGIN_X, ORIGIN_Y = 0, 1, 4, 7, 10, 13, 14, 15
RECORD = 48

# Columns of a light. The first three are the unit vector against its direction. From IS_SPOT on, only a spot has them.
_AMBIENT, _DIFFUSE, _SPECULAR, _IS_SPOT, _PLACE, _ATTENUATION, _EDGE_COSINE, _EXPONENT = 3, 6, 9, 12, 13, 16, 19, 20


@inline
def clamp(value: Lanes, low: float, high: float) -> Lanes:
    """NaN becomes `low`."""
    return minimum(maximum(value, low), high)


@inline
def _power(base: Lanes, exponent: float) -> Lanes:
    """Raise a base from 0 to 1 to a power, to within 0.001. It uses polynomials, because `pow` varies by host."""
    pattern = as_int(maximum(base, 1e-9))
    whole = (pattern + (0x3F800000 - 0x3F3504F3)) >> 23  # leaves a mantissa between sqrt(1/2) and sqrt(2)
    u = as_float(pattern - ((whole - 127) << 23)) - 1
    log2 = fma(u, fma(u, fma(u, fma(u, -0.329121, 0.511574), -0.724193), 1.442261), to_float(whole - 127))
    scaled = clamp(log2 * exponent, -40.0, 1.0)
    f = scaled - floor(scaled)
    return fma(f, fma(f, fma(f, 0.078025, 0.226067), 0.695834), 1) * as_float((to_int(floor(scaled)) + 127) << 23)


@inline
def _dot(a: Any, x: Lanes, y: Lanes, z: Lanes) -> Lanes:
    return fma(a[0], x, fma(a[1], y, a[2] * z))


@inline
def _incoming(light: Memory, point: Any) -> Any:
    """The unit vector from a point toward a light, and the share of the light's strength that arrives."""
    if not light[_IS_SPOT]:
        return floats(light[0]), floats(light[1]), floats(light[2]), floats(1)
    x, y, z = light[_PLACE] - point[0], light[_PLACE + 1] - point[1], light[_PLACE + 2] - point[2]
    distance = sqrt(_dot((x, y, z), x, y, z))
    x, y, z = x / distance, y / distance, z / distance
    cosine = _dot((x, y, z), light[0], light[1], light[2])
    weakening = fma(fma(distance, light[_ATTENUATION + 2], light[_ATTENUATION + 1]), distance, light[_ATTENUATION])
    return x, y, z, where(cosine >= light[_EDGE_COSINE], _power(cosine, light[_EXPONENT]) / weakening, 0)


@inline
def _light_corner(point: Any, normal: Any, eye: Memory, lamps: Any, material: Memory, out: Memory, at: int) -> None:
    """Write a corner's SHADE and SUN rows."""
    lights, sun = lamps
    vx, vy, vz = eye[0] - point[0], eye[1] - point[1], eye[2] - point[2]
    scale = 1 / sqrt(_dot((vx, vy, vz), vx, vy, vz))
    to_eye = vx * scale, vy * scale, vz * scale
    toward_eye = _dot(normal, *to_eye)
    for channel in range(3):
        store(out, at + (SHADE + channel) * 16, floats(material[channel] * material[4]))
        store(out, at + (SUN + channel) * 16, floats(0))
    for index in range(len(lights)):
        light = lights[index]
        x, y, z, share = _incoming(light, point)
        diffuse = maximum(_dot(normal, x, y, z), 0)
        # The squared cosine between the normal and the sum of two unit vectors, to the eye and to the light.
        halfway = maximum(diffuse + toward_eye, 0)
        squared = halfway * halfway / fma(_dot(to_eye, x, y, z), 2, 2)
        highlight = where(diffuse > 0, _power(squared, material[6] * 64) * material[5] * share, 0)
        for channel in range(3):
            row = at + ((SUN if index == sun else SHADE) + channel) * 16
            falling = fma(diffuse, light[_DIFFUSE + channel], light[_AMBIENT + channel]) * share
            matte = fma(falling, material[channel], load(out, row))
            store(out, row, minimum(fma(highlight, light[_SPECULAR + channel], matte), 1))


@inline
def _fill_corner(details: Memory, start: int, on_texture: Memory, geom: Any, view: Any, out: Memory, at: int) -> Any:
    """Write one corner's attributes to `out`, a row each. Returns its X, Y and W.

    `on_texture` has the three rows that the geom's mapping turns into texture space.
    """
    pose, material, mapping = geom
    lens, eye, lamps, to_shadow = view
    x, y, z = load(details, start), load(details, start + 16), load(details, start + 32)
    store(out, at + WEIGHT * 16, floats(1))
    store(out, at + TEXTURE_XYZ * 16, fma(load(on_texture, 0), mapping[0], mapping[3]))
    store(out, at + TEXTURE_XYZ * 16 + 16, fma(load(on_texture, 16), mapping[1], mapping[3]))
    store(out, at + TEXTURE_XYZ * 16 + 32, load(on_texture, 32) * mapping[2])
    x, y, z = apply_row(pose, 0, x, y, z), apply_row(pose, 4, x, y, z), apply_row(pose, 8, x, y, z)
    pair, unit = as_int(load(details, start + 64)), 1 / (32767 << 16)
    own = to_float(pair << 16) * unit, to_float(pair & -0x10000) * unit, load(details, start + 48)
    normal = (
        _dot(own, pose[0], pose[1], pose[2]),
        _dot(own, pose[4], pose[5], pose[6]),
        _dot(own, pose[8], pose[9], pose[10]),
    )
    _light_corner((x, y, z), normal, eye, lamps, material, out, at)
    for axis in range(3):
        store(out, at + (SHADOW_XYZ + axis) * 16, apply_row(to_shadow, axis * 4, x, y, z))
    return apply_row(lens, X, x, y, z), apply_row(lens, Y, x, y, z), apply_row(lens, W, x, y, z)


@inline
def _write_records(details: Memory, has_coordinates: bool, geom: Any, view: Any, records: Memory, at: int) -> None:
    """Write the records of 16 triangles of one geom, given a row of details for each, and then a row of coordinates."""
    values, screen, planes = stack_floats(48), stack_floats(9), stack_floats(16)
    transpose(details, 0)
    if has_coordinates:
        transpose(details, 256)
    for corner in range(3):
        on_texture = from_index(details, 256 + corner * 48 if has_coordinates else corner * 80)
        x, y, w = _fill_corner(details, corner * 80, on_texture, geom, view, values, corner * 256)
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
            store(planes, row, _dot((k0, k1, k2), load(values, row), load(values, 256 + row), load(values, 512 + row)))
        constant = 1 if term == 2 else 0
        store(planes, TEXTURE * 16, floats(geom[2][4] * constant))
        store(planes, ORIGIN_X * 16, origin_x * constant)
        store(planes, ORIGIN_Y * 16, origin_y * constant)
        transpose(planes, 0)
        for lane in range(16):
            store(records, at + lane * RECORD + term * 16, load(planes, lane * 16))
            prefetch(records, at + (16 + lane) * RECORD + term * 16)


@inline
def _take_seen(seen: Memory, first_block: int, end: int, order: Memory) -> int:
    """List the triangles that are marked in a range of blocks, and clear the marks. Returns the count."""
    count = 0
    for start in range(first_block, end, 4):
        todo = 0  # four blocks at once, as each loop ends in a mispredicted branch
        for block in range(start, min(start + 4, end)):
            todo |= seen[uintp(block)] << (block - start) * 16
            seen[uintp(block)] = 0
        while todo:
            order[uintp(count)] = start * 16 + lowest_bit(todo)
            todo &= todo - 1
            count += 1
    return count


@kernel(
    "f4[::1], i8[::1], f4[::1], i8[::1], f4[:, ::1], f4[:, ::1], f4[:, ::1], f4[::1], f4[::1], f4[:, ::1], i8, "
    "f4[::1], i4[::1], i4[::1], i4[::1], f4[::1], b1[::1]"
)
def light_triangles(
    details: Memory,
    first_blocks: Memory,
    coordinates: Memory,
    first_coordinates: Memory,
    poses: Memory,
    materials: Memory,
    mappings: Memory,
    lens: Memory,
    eye: Memory,
    lights: Memory,
    sun: int,
    to_shadow: Memory,
    seen: Memory,
    order: Memory,
    slots: Memory,
    records: Memory,
    shown: Memory,
) -> None:
    """Write a record for each triangle with a bit in `seen` (a word for each block), and clear those bits.

    A triangle's entry in `slots` becomes the offset of its record, and its geom is flagged in `shown`. `order` is room.
    The first record is left as it is.
    """
    view, batch, at = (lens, eye, (lights, sun), to_shadow), stack_floats(32), RECORD
    for index in range(len(materials)):
        geom = (poses[index], materials[index], mappings[index])
        count = _take_seen(seen, first_blocks[index], first_blocks[index + 1], order)
        has_coordinates = first_coordinates[index + 1] > first_coordinates[index] and mappings[index, 4] >= 0
        before_coordinates = first_coordinates[index] - first_blocks[index] * 16 * 9
        for start in range(0, count, 16):
            for lane in range(16):
                number = order[uintp(min(start + lane, count - 1))]
                store(batch, lane * 16, load(details, number * 16))
                slots[uintp(number)] = at + min(lane, count - 1 - start) * RECORD
                prefetch(details, order[uintp(start + 16 + lane)] * 16)
                if has_coordinates:
                    store(batch, 256 + lane * 16, load(coordinates, before_coordinates + number * 9))
                    prefetch(coordinates, before_coordinates + order[uintp(start + 16 + lane)] * 9)
            _write_records(batch, has_coordinates, geom, view, records, at)
            at += min(16, count - start) * RECORD
            shown[index] = True
