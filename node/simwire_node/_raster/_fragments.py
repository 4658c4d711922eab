"""The kernels that colour fragments. A fragment is the samples of one pixel that one triangle owns.

As in multisampled OpenGL, a fragment is shaded once, at the pixel's centre. Its place is one int32:
y << 17 | x << 4 | a bit for each sample.
"""

from typing import Any

from simwire_node._raster._compile import inline, kernel
from simwire_node._raster._lanes import (
    Lanes,
    Memory,
    bits,
    count_from,
    floats,
    from_bits,
    gather,
    ints,
    load,
    lowest_bit,
    minimum,
    stack_floats,
    stack_ints,
    store,
    swap_ones,
    swap_twos,
    to_float,
    to_int,
    transpose,
    where,
)
from simwire_node._raster._lighting import ORIGIN_X, ORIGIN_Y, SHADE, SHADOW_XYZ, SUN, TEXTURE, WEIGHT, clamp
from simwire_node._raster._sampling import sample

_NEVER_SHADOWED = 1e30


@kernel("i8[::1], i8, i4[::1], i4[::1], i4[::1], i4[::1], i4[::1]")
def collect(
    tiles: Memory, columns: int, owner: Memory, old_owner: Memory, places: Memory, triangles: Memory, seen: Memory
) -> int:
    """List the fragments whose samples changed owner, and mark their triangles as seen. Returns the count.

    The lists are padded to a multiple of 16 with copies of the last fragment.
    """
    count, found, lanes = 0, stack_ints(1), count_from(0)
    own_bit = 1 << (lanes & 3)
    for tile in tiles:
        numbers = load(owner, tile * 16)
        samples = own_bit | where(numbers == swap_ones(numbers), swap_ones(own_bit), 0)
        samples |= where(numbers == swap_twos(numbers), swap_twos(own_bit), 0)
        samples |= where(numbers == swap_ones(swap_twos(numbers)), swap_ones(swap_twos(own_bit)), 0)
        row = tile // columns
        x, y = ((lanes >> 2) & 1) + (tile - row * columns) * 2, (lanes >> 3) + row * 2
        store(found, 0, y << 17 | x << 4 | samples)
        todo = bits(((samples & (own_bit - 1)) == 0) & (numbers != load(old_owner, tile * 16)))
        while todo:
            lane = lowest_bit(todo)
            todo &= todo - 1
            number = owner[tile * 16 + lane]
            places[count], triangles[count] = found[lane], number
            seen[number >> 4] |= 1 << (number & 15)
            count += 1
    if count:
        store(places, count, ints(places[count - 1]))
        store(triangles, count, ints(triangles[count - 1]))
    return count


@inline
def _put(colour: Memory, columns: int, place: int, value: int) -> int:
    """Give a fragment's samples a colour. Returns the tile."""
    x, y = place >> 4 & 8191, place >> 17
    tile = (y >> 1) * columns + (x >> 1)
    samples = from_bits((place & 15) << ((y & 1) * 8 + (x & 1) * 4))
    store(colour, tile * 16, where(samples, value, load(colour, tile * 16)))
    return tile


@inline
def _interpolate(places: Memory, triangles: Memory, start: int, slots: Memory, records: Memory, rows: Memory) -> None:
    """Fill the three blocks of `rows` for 16 fragments. The first gets a row for each attribute, the slopes not yet."""
    for lane in range(16):
        place, at = places[start + lane], slots[triangles[start + lane]]
        a, b = load(records, at), load(records, at + 16)
        dx = floats((place >> 4 & 8191) + 0.5) - records[at + 32 + ORIGIN_X]
        dy = floats((place >> 17) + 0.5) - records[at + 32 + ORIGIN_Y]
        store(rows, lane * 16, a * dx + b * dy + load(records, at + 32))
        store(rows, lane * 16 + 256, a)
        store(rows, lane * 16 + 512, b)
    transpose(rows, 0)


@inline
def _surface(rows: Memory, texels: Memory, table: Memory) -> Lanes:
    """The texture's colour at 16 fragments, or white."""
    colour, textures = ints(0xFFFFFF), load(rows, TEXTURE * 16)
    todo = bits(textures >= 0)
    if todo:
        transpose(rows, 256)
        transpose(rows, 512)
    while todo:
        texture = rows[TEXTURE * 16 + lowest_bit(todo)]
        colour = where(textures == texture, sample(texels, table[int(texture)], rows), colour)
        todo &= ~bits(textures == texture)
    return colour


@inline
def _shade(rows: Memory, scale: Lanes, surface: Lanes) -> tuple[Lanes, Lanes]:
    """The colours of 16 fragments in shadow, and out of it."""
    dark, bright = ints(0), ints(0)
    for channel in range(3):
        level = to_float((surface >> channel * 8) & 255)
        shade = to_int(clamp(load(rows, (SHADE + channel) * 16) * scale, 0.0, 1.0) * level + 0.5)
        sun = to_int(clamp(load(rows, (SUN + channel) * 16) * scale, 0.0, 1.0) * level + 0.5)
        dark |= shade << channel * 8
        bright |= minimum(shade + sun, 255) << channel * 8
    return dark, bright


@inline
def _in_shadow_map(rows: Memory, scale: Lanes, size: int, lift: float) -> Any:
    """Where 16 fragments lie in the shadow map: the sample's index, and their depth."""
    x = to_int(clamp(load(rows, SHADOW_XYZ * 16) * scale, 0.0, size - 1.0))
    y = to_int(clamp(load(rows, SHADOW_XYZ * 16 + 16) * scale, 0.0, size - 1.0))
    index = ((y >> 2) * ((size + 3) // 4) + (x >> 2)) << 4 | (y & 3) << 2 | (x & 3)
    depth = load(rows, SHADOW_XYZ * 16 + 32) * scale + lift
    return index, where((x > 0) & (y > 0) & (x < size - 1) & (y < size - 1), depth, _NEVER_SHADOWED)


@kernel("i8, " + "i4[::1], " * 3 + "f4[::1], i4[::1], i4[:, ::1], f4[::1], i8, f8, i8, " + "i4[::1], " * 3 + "f4[::1]")
def paint(
    count: int,
    places: Memory,
    triangles: Memory,
    slots: Memory,
    records: Memory,
    texels: Memory,
    table: Memory,
    shadow_map: Memory,
    shadow_size: int,
    shadow_lift: float,
    columns: int,
    colour: Memory,
    darks: Memory,
    shadow_indices: Memory,
    shadow_depths: Memory,
) -> None:
    """Colour the listed fragments. With a shadow map, also fill the last three lists, which `darken` takes."""
    rows, values = stack_floats(48), stack_ints(1)
    for start in range(0, count, 16):
        _interpolate(places, triangles, start, slots, records, rows)
        scale = 1 / load(rows, WEIGHT * 16)
        dark, bright = _shade(rows, scale, _surface(rows, texels, table))
        if shadow_size:
            index, depth = _in_shadow_map(rows, scale, shadow_size, shadow_lift)
            bright = where(gather(shadow_map, index) > depth, dark, bright)
            store(darks, start, dark)
            store(shadow_indices, start, index)
            store(shadow_depths, start, where(bright == dark, _NEVER_SHADOWED, depth))
        store(values, 0, bright)
        for lane in range(16):
            _put(colour, columns, places[start + lane], values[lane])


@kernel("i4[::1], i4[::1], i4[::1], f4[::1], f4[::1], i4[::1], i8, i4[::1], b1[::1]")
def darken(
    places: Memory,
    darks: Memory,
    shadow_indices: Memory,
    shadow_depths: Memory,
    shadow_map: Memory,
    shadow_touched: Memory,
    columns: int,
    colour: Memory,
    touched: Memory,
) -> None:
    """Give painted fragments their dark colour where a new shadow falls. `shadow_touched` has four flags in a word."""
    for start in range(0, len(places), 16):
        index = load(shadow_indices, start)
        if not bits(gather(shadow_touched, index >> 6) != 0):
            continue
        todo = bits(gather(shadow_map, index) > load(shadow_depths, start))
        while todo:
            at = start + lowest_bit(todo)
            todo &= todo - 1
            touched[_put(colour, columns, places[at], darks[at])] = True
