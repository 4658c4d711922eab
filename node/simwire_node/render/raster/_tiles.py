"""The kernels that work on whole tiles: copying, blending, and averaging samples into pixels."""

from numpy import uintp

from simwire_node.kernels import inline, kernel
from simwire_node.render.raster._lanes import (
    Lanes,
    Memory,
    bits,
    ints,
    load,
    lowest_bit,
    minimum,
    prefetch,
    stack_ints,
    store,
    swap_ones,
    swap_twos,
    where,
)
from simwire_node.render.raster._sampling import mix


@inline
def upcoming(tiles: Memory, index: int) -> int:
    """The tile to prefetch while working on the one at `index`."""
    tile: int = tiles[uintp(min(index + 12, len(tiles) - 1))]
    return tile


@kernel("i4[::1], i8[::1]")
def list_tiles(flags: Memory, tiles: Memory) -> int:
    """List the tiles whose flag is set, in order, and return the count. Flags are bytes, four to a word."""
    count = 0
    for start in range(0, len(flags), 16):
        words = bits(load(flags, start) != 0)
        while words:
            word = start + lowest_bit(words)
            words &= words - 1
            for byte in range(4):
                tiles[count] = word * 4 + byte
                count += flags[word] >> byte * 8 & 1
    return count


@kernel("i8[::1], i4[:, ::1], i4[:, ::1]")
def copy_tiles(tiles: Memory, source: Memory, target: Memory) -> None:
    """Copy tiles of every plane."""
    for plane in range(len(target)):
        start = plane * target.shape[1]
        for index in range(len(tiles)):
            at, soon = start + tiles[index] * 16, start + upcoming(tiles, index) * 16
            prefetch(source, soon)
            prefetch(target, soon)
            store(target, at, load(source, at))


@kernel("i8[::1], i4[::1], i4[:, ::1]")
def fill_tiles(tiles: Memory, values: Memory, target: Memory) -> None:
    """Fill tiles, with one value for each plane."""
    for plane in range(len(target)):
        for tile in tiles:
            store(target, plane * target.shape[1] + tile * 16, ints(values[plane]))


@kernel("i8[::1], f4[::1], i4[::1], i8, f4[::1], i4[::1], b1[::1]")
def blend(
    tiles: Memory, glass_depth: Memory, glass: Memory, opacity: int, depth: Memory, colour: Memory, touched: Memory
) -> None:
    """Lay a transparent layer over the samples that lie behind it. `opacity` is out of 256."""
    for tile in tiles:
        z, behind = load(glass_depth, tile * 16), load(colour, tile * 16)
        covered = (z > 0) & (z >= load(depth, tile * 16))
        store(colour, tile * 16, where(covered, mix(behind, load(glass, tile * 16), ints(opacity)), behind))
        touched[tile] = True


@inline
def _add_colours(first: Lanes, second: Lanes) -> Lanes:
    total = ints(0)
    for channel in (0xFF, 0xFF00, 0xFF0000):
        total |= minimum((first & channel) + (second & channel), channel)
    return total


@inline
def _sum_of_four(values: Lanes) -> Lanes:
    pairs = values + swap_ones(values)
    return pairs + swap_twos(pairs)


@kernel("i8[::1], i8, i4[::1], i4[::1], i4[::1], i8, i8, b1, i8, i8, u1[::1]")
def resolve(
    tiles: Memory,
    columns: int,
    colour: Memory,
    owner: Memory,
    reflection: Memory,
    mirror_start: int,
    mirror_end: int,
    turned: bool,
    width: int,
    height: int,
    image: Memory,
) -> None:
    """Write tiles, which come in order, to an image: top row first, or turned by 180 degrees.

    Triangles from `mirror_start` up to `mirror_end` add the reflection.
    """
    pixels, row = stack_ints(1), 0
    for index in range(len(tiles)):
        tile = tiles[index]
        prefetch(colour, upcoming(tiles, index) * 16)
        prefetch(owner, upcoming(tiles, index) * 16)
        samples, numbers = load(colour, tile * 16), load(owner, tile * 16)
        mirrored = (numbers >= mirror_start) & (numbers < mirror_end)
        if bits(mirrored):
            samples = where(mirrored, _add_colours(samples, load(reflection, tile * 16)), samples)
        red_blue = (_sum_of_four(samples & 0xFF00FF) + 0x20002) & 0x3FC03FC
        green = (_sum_of_four(samples & 0xFF00) + 0x200) & 0x3FC00
        store(pixels, 0, (red_blue | green) >> 2)
        while tile >= (row + 1) * columns:
            row += 1
        for pixel in range(4):
            x, y = (tile - row * columns) * 2 + (pixel & 1), row * 2 + (pixel >> 1)
            if x < width and y < height:
                y, x = (y, width - 1 - x) if turned else (height - 1 - y, x)
                value, at = pixels[pixel * 4], (y * width + x) * 3
                for channel in range(3):
                    image[uintp(at + channel)] = value >> channel * 8
