"""The part of a kernel that draws a batch from `_setup`. A stamp is one triangle on one tile.

Most triangles take a few stamps, and every loop ends in a mispredicted branch, so each loop spans many triangles.
"""

from typing import Any

from numpy import uintp

from simwire_node.kernels import inline
from simwire_node.render.raster._lanes import (
    Lanes,
    Memory,
    bits,
    count_from,
    floats,
    ints,
    load,
    lowest_bit,
    stack_ints,
    store,
    to_float,
    where,
)
from simwire_node.render.raster._pages import writable
from simwire_node.render.raster._setup import (
    BATCH,
    DEPTH,
    EDGE_ROWS,
    FIRST_TILE,
    LARGE,
    MORE_COLUMNS,
    MORE_ROWS,
    NUMBER,
    STAMPS,
    signs,
    value,
)

_GROUPS = 64


@inline
def _plane(planes: Memory, at: int, c_row: int) -> Any:
    return floats(planes[at]), floats(planes[at + BATCH]), floats(planes[at + c_row * BATCH])


@inline
def _edges(planes: Memory, lane: int, c_row: int) -> Any:
    first, second = _plane(planes, lane, c_row), _plane(planes, lane + EDGE_ROWS, c_row)
    return first, second, _plane(planes, lane + 2 * EDGE_ROWS, c_row)


@inline
def _triangle(planes: Memory, boxes: Memory, lane: int) -> Any:
    return _edges(planes, lane, 2), _plane(planes, lane + DEPTH, 2), ints(boxes[lane + NUMBER])


@inline
def _stamp(triangle: Any, x: Lanes, y: Lanes, tile: int, size: int, target: Any) -> None:
    """The tile's samples are at x and y from the corner of the triangle's first tile."""
    (edges, slope, number), (depth, pages, copied, frozen, owner, touched) = triangle, target
    inside, z = signs(edges, x, y) >= 0, value(slope, x, y)
    at = 16 * (tile if size == 2 else writable(tile, depth, pages, copied, frozen))
    old_z = load(depth, at)
    if size == 2:
        old = load(owner, at)
        store(owner, at, where(inside & ((z > old_z) | ((z == old_z) & (old < number))), number, old))
        touched[uintp(tile)] = True
    store(depth, at, where(inside & (z > old_z), z, old_z))


@inline
def _flagged(boxes: Memory, filled: int, flag: int) -> int:
    lanes = 0
    for start in range(0, BATCH, 16):
        lanes |= (bits((load(boxes, STAMPS + start) & flag) != 0) if start < filled else 0) << start
    return lanes


@inline
def _draw_large(planes: Memory, boxes: Memory, large: int, size: int, grid: Any, target: Any) -> None:
    """Walk the triangles' boxes in groups of 4 x 4 tiles, list the groups that may be covered, and then stamp them."""
    (columns, pattern, (marked, needed)), groups, tiles = grid, stack_ints(20), stack_ints(1)
    across, up, column, row = count_from(0) & 3, count_from(0) >> 2, 0, 0
    store(tiles, 0, up * columns + across)
    while large:
        count = 0
        while large and count < _GROUPS:
            lane, x, y = lowest_bit(large), across + column, up + row
            more_columns, more_rows = boxes[lane + MORE_COLUMNS], boxes[lane + MORE_ROWS]
            reached = signs(_edges(planes, lane, 3), to_float(x * size), to_float(y * size))
            todo = bits((reached | (more_columns - x) | (more_rows - y)) >= 0)
            first = boxes[lane + FIRST_TILE] + row * columns + column
            if size == 4 and marked:
                todo &= needed[first] | needed[first] >> 16
            at = count * 5
            groups[at], groups[at + 1], groups[at + 2] = todo, lane, first
            groups[at + 3], groups[at + 4] = column, row
            count += todo != 0
            # On to the next group, row or triangle, by masks that are -1 at an end: branches here would be guesswork.
            row_end = (more_columns - column - 4) >> 63
            column, row = (column + 4) & ~row_end, row + (4 & row_end)
            box_end = (more_rows - row) >> 63
            row, large = row & ~box_end, large & (large + box_end)
        for at in range(0, count * 5, 5):
            todo, triangle, first = groups[at] + 0, _triangle(planes, boxes, groups[at + 1] + 0), groups[at + 2] + 0
            left, bottom = to_float(ints(groups[at + 3]) * size), to_float(ints(groups[at + 4]) * size)
            while todo:
                bit = lowest_bit(todo)
                todo &= todo - 1
                x, y = load(pattern, bit * 32) + left, load(pattern, bit * 32 + 16) + bottom
                _stamp(triangle, x, y, first + tiles[bit], size, target)


@inline
def draw_batch(planes: Memory, boxes: Memory, filled: int, size: int, grid: Any, target: Any) -> None:
    """Draw the first `filled` lanes. Pass the tiles' `size` as a constant, so that each kind gets its own loops."""
    columns, pattern, _ = grid
    for corner in range(4):
        column, row, todo = corner & 1, corner >> 1, _flagged(boxes, filled, 1 << corner)
        x, y = load(pattern, column * 32), load(pattern, row * 128 + 16)
        while todo:
            lane = lowest_bit(todo)
            todo &= todo - 1
            tile = boxes[lane + FIRST_TILE] + (row * columns + column)
            _stamp(_triangle(planes, boxes, lane), x, y, tile, size, target)
    _draw_large(planes, boxes, _flagged(boxes, filled, LARGE), size, grid, target)
