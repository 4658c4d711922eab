"""The kernels that colour fragments. A fragment is the samples of one pixel that one triangle owns.

As in multisampled OpenGL, a fragment is shaded once, at the pixel's centre. Its place is one int32:
y << 17 | x << 4 | a bit for each sample.
"""

from numpy import uintp

from simwire_node.kernels import inline, kernel
from simwire_node.render.raster._lanes import (
    Lanes,
    Memory,
    bits,
    count_from,
    floats,
    fma,
    from_bits,
    gather,
    ints,
    load,
    lowest_bit,
    minimum,
    prefetch,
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
from simwire_node.render.raster._lighting import (
    ORIGIN_X,
    ORIGIN_Y,
    RECORD,
    SHADE,
    SHADOW_XYZ,
    SUN,
    TEXTURE,
    TEXTURE_XYZ,
    WEIGHT,
    clamp,
)
from simwire_node.render.raster._sampling import sample
from simwire_node.render.raster._tiles import upcoming

NEVER_SHADOWED = 1e30


@kernel("i8[::1], i8, i4[::1], i4[::1], i4[::1], i4[::1], i4[::1]")
def collect(
    tiles: Memory, columns: int, owner: Memory, old_owner: Memory, places: Memory, triangles: Memory, seen: Memory
) -> int:
    """List the fragments whose samples changed owner, in tiles that come in order, and mark their triangles as seen.

    Returns the count. The lists are padded to a multiple of 16 with copies of the last fragment.
    """
    count, found, lanes = 0, stack_ints(2), count_from(0)
    own_bit = 1 << (lanes & 3)
    row = 0
    for index in range(len(tiles)):
        tile, soon = tiles[index], upcoming(tiles, index)
        prefetch(owner, soon * 16)
        prefetch(old_owner, soon * 16)
        numbers = load(owner, tile * 16)
        samples = own_bit | where(numbers == swap_ones(numbers), swap_ones(own_bit), 0)
        samples |= where(numbers == swap_twos(numbers), swap_twos(own_bit), 0)
        samples |= where(numbers == swap_ones(swap_twos(numbers)), swap_ones(swap_twos(own_bit)), 0)
        while tile >= (row + 1) * columns:
            row += 1
        x, y = ((lanes >> 2) & 1) + (tile - row * columns) * 2, (lanes >> 3) + row * 2
        store(found, 0, y << 17 | x << 4 | samples)
        store(found, 16, numbers)
        todo = bits(((samples & (own_bit - 1)) == 0) & (numbers != load(old_owner, tile * 16)))
        while todo:
            lane = lowest_bit(todo)
            todo &= todo - 1
            number = found[16 + lane]
            places[uintp(count)], triangles[uintp(count)] = found[lane], number
            seen[uintp(number >> 4)] |= 1 << (number & 15)
            count += 1
    if count:
        store(places, count, ints(places[count - 1]))
        store(triangles, count, ints(triangles[count - 1]))
    return count


@inline
def _interpolate(places: Lanes, offsets: Memory, records: Memory, rows: Memory) -> None:
    """Fill the first block of `rows` for 16 fragments, with a row for each attribute."""
    centres = stack_floats(2)
    store(centres, 0, to_float(places >> 4 & 8191) + 0.5)
    store(centres, 16, to_float(places >> 17) + 0.5)
    for lane in range(16):
        at = offsets[lane]
        dx = floats(centres[lane]) - records[uintp(at + 32 + ORIGIN_X)]
        dy = floats(centres[16 + lane]) - records[uintp(at + 32 + ORIGIN_Y)]
        store(rows, lane * 16, fma(load(records, at), dx, fma(load(records, at + 16), dy, load(records, at + 32))))
    transpose(rows, 0)


@inline
def _add_slopes(offsets: Memory, records: Memory, rows: Memory) -> None:
    """Fill the second and third block of `rows`."""
    for term in range(2):
        block = 256 + term * 256
        if bits(load(offsets, 0) != offsets[0]):
            for lane in range(16):
                store(rows, block + lane * 16, load(records, offsets[lane] + term * 16))
            transpose(rows, block)
        else:
            for attribute in (WEIGHT, TEXTURE_XYZ, TEXTURE_XYZ + 1, TEXTURE_XYZ + 2):
                store(rows, block + attribute * 16, floats(records[offsets[0] + term * 16 + attribute]))


@inline
def _surface(offsets: Memory, records: Memory, rows: Memory, texels: Memory, table: Memory) -> Lanes:
    """The texture's colour at 16 fragments, or white."""
    colour, textures = ints(0xFFFFFF), load(rows, TEXTURE * 16)
    todo = bits(textures >= 0)
    if todo:
        _add_slopes(offsets, records, rows)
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
def _in_shadow_map(rows: Memory, scale: Lanes, size: int, columns: int, lift: float) -> tuple[Lanes, Lanes]:
    """Where 16 fragments lie in the shadow map: their samples, and their depths."""
    x = to_int(clamp(load(rows, SHADOW_XYZ * 16) * scale, 0.0, size - 1.0))
    y = to_int(clamp(load(rows, SHADOW_XYZ * 16 + 16) * scale, 0.0, size - 1.0))
    depth = load(rows, SHADOW_XYZ * 16 + 32) * scale + lift
    samples = ((y >> 2) * columns + (x >> 2)) << 4 | (y & 3) << 2 | (x & 3)
    return samples, where((x > 0) & (y > 0) & (x < size - 1) & (y < size - 1), depth, NEVER_SHADOWED)


@inline
def _put(colour: Memory, places: Lanes, columns: int, values: Lanes) -> None:
    listed, x, y = stack_ints(3), places >> 4 & 8191, places >> 17
    store(listed, 0, ((y >> 1) * columns + (x >> 1)) << 4)
    store(listed, 16, (places & 15) << ((y & 1) << 3 | (x & 1) << 2))
    store(listed, 32, values)
    for lane in range(16):
        store(colour, listed[lane], where(from_bits(listed[16 + lane]), listed[32 + lane], load(colour, listed[lane])))


@kernel(
    "i8, i4[::1], i4[::1], i4[::1], f4[::1], i4[::1], i4[:, ::1], i8, i8, f8, i8, i4[::1], i4[::1], i4[::1], f4[::1]"
)
def paint(
    count: int,
    places: Memory,
    triangles: Memory,
    slots: Memory,
    records: Memory,
    texels: Memory,
    table: Memory,
    shadow_columns: int,
    shadow_size: int,
    shadow_lift: float,
    columns: int,
    colour: Memory,
    darks: Memory,
    shadow_samples: Memory,
    shadow_depths: Memory,
) -> None:
    """Colour the listed fragments as if no shadow fell. With a `shadow_size`, fill the last three lists too."""
    rows, offsets = stack_floats(48), stack_ints(2)
    if count:
        store(offsets, 16, gather(slots, load(triangles, 0)))
    for start in range(0, count, 16):
        # Waiting for memory would take as long as the arithmetic, so records are asked for one round early.
        store(offsets, 0, load(offsets, 16))
        store(offsets, 16, gather(slots, load(triangles, start + 16 if start + 16 < count else start)))
        for lane in range(16):
            for row in range(0, RECORD, 16):
                prefetch(records, offsets[16 + lane] + row)
        _interpolate(load(places, start), offsets, records, rows)
        scale = 1 / load(rows, WEIGHT * 16)
        dark, bright = _shade(rows, scale, _surface(offsets, records, rows, texels, table))
        _put(colour, load(places, start), columns, bright)
        if shadow_size:
            samples, depth = _in_shadow_map(rows, scale, shadow_size, shadow_columns, shadow_lift)
            store(darks, start, dark)
            store(shadow_samples, start, where(bright == dark, 0, samples))
            store(shadow_depths, start, where(bright == dark, NEVER_SHADOWED, depth))
