"""How kernels reach a depth buffer through a page table.

A page is 8 tiles in a row. The table gives the place of each page in the buffer, counted in tiles. Pages below a
`frozen` place are never written: a copy at the buffer's end takes their place first. A huge, mostly empty shadow map
then takes little memory, what moves lies close together in the cache, and undoing it means resetting the table.
"""

from numpy import uintp

from simwire_node.kernels import inline, kernel
from simwire_node.render.raster._lanes import Lanes, Memory, gather, load, store

PAGE = 8


@inline
def writable(tile: int, depth: Memory, pages: Memory, copied: Memory, frozen: int) -> int:
    """A tile's place in `depth`. `copied` holds the number of copied pages, and then lists them."""
    page = uintp(tile >> 3)
    place: int = pages[page]
    if place < frozen:
        original, place = place, frozen + copied[0] * PAGE
        for offset in range(PAGE):
            store(depth, (place + offset) * 16, load(depth, (original + offset) * 16))
        copied[0] += 1
        copied[uintp(copied[0])], pages[page] = page, place
    return place + (tile & 7)


@kernel("i4[::1], i4[::1], i4[::1]")
def restore_pages(copied: Memory, kept_pages: Memory, pages: Memory) -> None:
    """Forget the copies."""
    for index in range(copied[0]):
        page = uintp(copied[index + 1])
        pages[page] = kept_pages[page]
    copied[0] = 0


@inline
def locate(samples: Lanes, pages: Memory) -> Lanes:
    """The indices in the buffer of samples that are numbered 16 to a tile, as if there were no pages."""
    return gather(pages, samples >> 7) << 4 | samples & 127
