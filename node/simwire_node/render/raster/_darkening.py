"""The kernels that let shadows fall on painted fragments.

`paint` lists, for each fragment, its colour in shadow and its sample and depth in the shadow map. Fragments that stay
still are then sorted by that sample, so that a moving shadow need not visit those that it misses.
"""

from numpy import uintp

from simwire_node.kernels import inline, kernel
from simwire_node.render.raster._fragments import NEVER_SHADOWED
from simwire_node.render.raster._lanes import (
    Memory,
    bits,
    count_from,
    from_bits,
    gather,
    ints,
    load,
    lowest_bit,
    prefetch,
    stack_ints,
    store,
    where,
)
from simwire_node.render.raster._pages import PAGE, locate

SUNLIT = 4  # words for each fragment: its tile, dark colour, shadow sample << 16 | samples of the tile, shadow depth


@inline
def _in_tile(place: int, columns: int) -> tuple[int, int]:
    """A fragment's tile, and its samples as bits of that tile."""
    x, y = place >> 4 & 8191, place >> 17
    return (y >> 1) * columns + (x >> 1), (place & 15) << ((y & 1) << 3 | (x & 1) << 2)


@kernel("i8, i4[::1], i4[::1], i4[::1], f4[::1], i4[::1], f4[::1], i8, i4[::1]")
def darken_listed(
    count: int,
    places: Memory,
    darks: Memory,
    shadow_samples: Memory,
    shadow_depths: Memory,
    pages: Memory,
    shadow_map: Memory,
    columns: int,
    colour: Memory,
) -> None:
    """Give listed fragments their dark colour where a shadow falls. No other shadow can then change them."""
    located = stack_ints(4)  # the map's samples are asked for three rounds before they are read
    for start in range(-48, count, 16):
        if start + 48 < count:
            store(located, (start + 48) & 63, locate(load(shadow_samples, start + 48), pages))
            for lane in range(16):
                prefetch(shadow_map, located[((start + 48) & 63) + lane])
        todo = bits(gather(shadow_map, load(located, start & 63)) > load(shadow_depths, start)) if start >= 0 else 0
        while todo:
            index = start + lowest_bit(todo)
            todo &= todo - 1
            tile, samples = _in_tile(places[index], columns)
            store(colour, tile * 16, where(from_bits(samples), darks[index], load(colour, tile * 16)))
            shadow_depths[index] = NEVER_SHADOWED


@kernel("i8, i4[::1], f4[::1], i8, i8, i8, i4[::1]")
def mark_needed(
    count: int, shadow_samples: Memory, shadow_depths: Memory, columns: int, kept: int, flag: int, needed: Memory
) -> None:
    """Note which tiles of the shadow map the listed fragments look up.

    `needed` has a word for each tile, after `3 * columns + 3` spare ones. Each half of it has a bit for each of the
    4 x 4 tiles that start there. `flag` is the first bit of a half, or 0. Bits that are not in `kept` are cleared.
    """
    lanes = count_from(0)
    keeping, flags = where(lanes < 4, kept, ints(-1)), where(lanes < 4, flag << (3 - lanes & 3), 0)
    for index in range(count):
        if shadow_depths[index] < NEVER_SHADOWED:
            for row in range(4):
                at = (shadow_samples[index] >> 4) + (3 - row) * columns
                store(needed, at, load(needed, at) & keeping | flags << row * 4)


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
        starts[shadow_samples[index] >> 7] += SUNLIT if shadow_depths[index] < NEVER_SHADOWED else 0
    for page in range(len(starts) - 1):
        starts[page + 1] += starts[page]
    for index in range(count):
        if shadow_depths[index] < NEVER_SHADOWED:
            sample, (tile, samples) = shadow_samples[index], _in_tile(places[index], columns)
            at = starts[sample >> 7] = starts[sample >> 7] - SUNLIT
            sunlit[at], sunlit[at + 1], sunlit[at + 2] = tile, darks[index], (sample & 127) << 16 | samples
            sunlit_floats[at + 3] = shadow_depths[index]


@kernel("i4[::1], i4[::1], f4[::1], i4[::1], i4[::1], f4[::1], i4[::1], i4[::1], i4[::1], b1[::1]")
def darken_sorted(
    starts: Memory,
    sunlit: Memory,
    sunlit_floats: Memory,
    copied: Memory,
    pages: Memory,
    shadow_map: Memory,
    owner: Memory,
    old_owner: Memory,
    colour: Memory,
    touched: Memory,
) -> None:
    """Give sorted fragments their dark colour where a shadow falls on a copied page, unless they are now hidden."""
    for index in range(1, copied[0] + 1):
        page, soon = uintp(copied[uintp(index)]), uintp(copied[uintp(min(index + 12, copied[0]))])
        if starts[soon] < starts[soon + uintp(1)]:
            prefetch(sunlit, starts[soon])
            for tile in range(PAGE):
                prefetch(shadow_map, (pages[soon] + tile) * 16)
        for at in range(starts[page], starts[page + uintp(1)], SUNLIT):
            tile, samples = sunlit[uintp(at)], sunlit[uintp(at + 2)]
            if shadow_map[uintp(pages[page] * 16 + (samples >> 16))] > sunlit_floats[uintp(at + 3)]:
                shown = from_bits(samples)
                if touched[uintp(tile)]:
                    shown &= load(owner, tile * 16) == load(old_owner, tile * 16)
                store(colour, tile * 16, where(shown, sunlit[uintp(at + 1)], load(colour, tile * 16)))
                touched[uintp(tile)] = True
