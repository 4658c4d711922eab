"""The kernels that let moving shadows fall on still fragments, without visiting the fragments that they miss."""

from numpy import uintp

from simwire_node.render.kernels import kernel
from simwire_node.render.raster._fragments import NEVER_SHADOWED
from simwire_node.render.raster._lanes import Memory, from_bits, load, prefetch, store, where
from simwire_node.render.raster._pages import PAGE
from simwire_node.render.raster._tiles import upcoming

SUNLIT = 4  # words for each fragment: its tile, dark colour, shadow sample << 16 | samples of the tile, shadow depth


@kernel("i8, i4[::1], i4[::1], i4[::1], f4[::1], i8, i4[::1], i4[::1], f4[::1]")
def sort_sunlit(
    count: int,
    places: Memory,
    darks: Memory,
    shadow_samples: Memory,
    shadow_depths: Memory,
    columns: int,
    starts: Memory,
    sunlit: Memory,
    sunlit_floats: Memory,
) -> None:
    """List in `sunlit` the fragments that a shadow would change, by their page of the shadow map.

    `starts` comes as zeros, and leaves with the start of each page's fragments, and then the end.
    """
    for index in range(count):
        starts[uintp(shadow_samples[index] >> 7)] += SUNLIT if shadow_depths[index] < NEVER_SHADOWED else 0
    for page in range(len(starts) - 1):
        starts[page + 1] += starts[page]
    for index in range(count):
        if shadow_depths[index] < NEVER_SHADOWED:
            place, sample = places[index], shadow_samples[index]
            at = starts[uintp(sample >> 7)] = starts[uintp(sample >> 7)] - SUNLIT
            x, y = place >> 4 & 8191, place >> 17
            sunlit[uintp(at)] = (y >> 1) * columns + (x >> 1)
            sunlit[uintp(at + 1)] = darks[index]
            sunlit[uintp(at + 2)] = (sample & 127) << 16 | (place & 15) << ((y & 1) << 3 | (x & 1) << 2)
            sunlit_floats[uintp(at + 3)] = shadow_depths[index]


@kernel("i4[::1], i4[::1], f4[::1], i4[::1], i4[::1], f4[::1], i4[::1], b1[::1]")
def darken(
    starts: Memory,
    sunlit: Memory,
    sunlit_floats: Memory,
    changed_pages: Memory,
    pages: Memory,
    shadow_map: Memory,
    colour: Memory,
    touched: Memory,
) -> None:
    """Give sorted fragments their dark colour where a new shadow falls."""
    for index in range(len(changed_pages)):
        soon = uintp(upcoming(changed_pages, index))
        if starts[soon] < starts[soon + uintp(1)]:
            prefetch(sunlit, starts[soon])
            for tile in range(PAGE):
                prefetch(shadow_map, (pages[soon] + tile) * 16)
        page = uintp(changed_pages[index])
        for at in range(starts[page], starts[page + uintp(1)], SUNLIT):
            tile, samples = sunlit[uintp(at)], sunlit[uintp(at + 2)]
            if shadow_map[uintp(pages[page] * 16 + (samples >> 16))] > sunlit_floats[uintp(at + 3)]:
                store(colour, tile * 16, where(from_bits(samples), sunlit[uintp(at + 1)], load(colour, tile * 16)))
                touched[uintp(tile)] = True
