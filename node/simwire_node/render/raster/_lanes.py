"""Sixteen-lane vectors for Numba kernels.

Lanes hold float32, int32 or booleans, take Python's operators, and broadcast plain numbers. LLVM maps them onto the
host's vector unit. Every operation is exactly rounded, and only `fma` is fused, so all hosts compute the same bits.
The functions here exist only inside kernels, and check no bounds. Memory is a C-contiguous array, indexed as if flat,
or a block from `stack_floats` or `stack_ints`.
"""

# mypy: allow-untyped-calls

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

from llvmlite import ir  # type: ignore[import-untyped]
from numba.core import cgutils, types
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import intrinsic, lower_builtin, models, register_model

Lanes: TypeAlias = Any
Memory: TypeAlias = Any
WIDTH = 16

_I32 = ir.IntType(32)


class _LanesType(types.Type):
    def __init__(self, scalar: Any, element: Any) -> None:
        self.scalar = scalar
        self.vector = ir.VectorType(element, WIDTH)
        super().__init__(f"Lanes({scalar})")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _LanesType) -> None:
        super().__init__(manager, kind, kind.vector)


_FLOATS = _LanesType(types.float32, ir.FloatType())
_INTS = _LanesType(types.int32, _I32)
_MASK = _LanesType(types.boolean, ir.IntType(1))
_HOLDING = {types.float32: _FLOATS, types.int32: _INTS}


def _shuffle(builder: Any, first: Any, second: Any, order: Any) -> Any:
    return builder.shuffle_vector(first, second, ir.Constant(_INTS.vector, list(order)))


def _repeat(builder: Any, value: Any) -> Any:
    blank = ir.Constant(ir.VectorType(value.type, WIDTH), None)
    return _shuffle(builder, builder.insert_element(blank, value, _I32(0)), blank, [0] * WIDTH)


def _broadcast(context: Any, builder: Any, value: Any, given: Any, wanted: _LanesType) -> Any:
    return value if given == wanted else _repeat(builder, context.cast(builder, value, given, wanted.scalar))


def _call(builder: Any, name: str, result: Any, *values: Any) -> Any:
    signature = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), values)


def _shared_kind(*given: Any) -> Any:
    kinds = {kind for kind in given if isinstance(kind, _LanesType)}
    return kinds.pop() if len(kinds) == 1 else None


def _operator(functions: list[Any], emit: Callable[..., Any], result: _LanesType | None = None) -> None:
    class Typing(AbstractTemplate):
        def generic(self, given: Any, _: Any) -> Any:
            kind = _shared_kind(*given)
            return None if kind is None else (result or kind)(*given)

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = _shared_kind(*signature.args)
        return emit(builder, kind, *(_broadcast(context, builder, values[i], signature.args[i], kind) for i in (0, 1)))

    for function in functions:
        infer_global(function)(Typing)
        for pair in ((_LanesType, _LanesType), (_LanesType, types.Number), (types.Number, _LanesType)):
            lower_builtin(function, *pair)(lower)


def _arithmetic(name: str, on_floats: str, on_ints: str) -> None:
    functions = [getattr(operator, f"__{name}__"), getattr(operator, f"__i{name}__")]
    _operator(functions, lambda builder, kind, a, b: getattr(builder, on_floats if kind == _FLOATS else on_ints)(a, b))


def _compare(builder: Any, kind: _LanesType, symbol: str, a: Any, b: Any) -> Any:
    return (builder.fcmp_ordered if kind == _FLOATS else builder.icmp_signed)(symbol, a, b)


def _comparison(name: str, symbol: str) -> None:
    _operator([getattr(operator, name)], lambda builder, kind, a, b: _compare(builder, kind, symbol, a, b), _MASK)


def _extreme(symbol: str) -> Any:
    def typed(_: Any, first: Any, second: Any) -> Any:
        kind = _shared_kind(first, second)

        def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            a, b = (_broadcast(context, builder, values[i], signature.args[i], kind) for i in (0, 1))
            return builder.select(_compare(builder, kind, symbol, a, b), a, b)

        return kind(first, second), lower

    return intrinsic(typed)


def _unary(given: Any, result: Any, emit: Callable[[Any, Any], Any]) -> Any:
    def typed(_: Any, value: Any) -> Any:
        return result(given), lambda context, builder, signature, values: emit(builder, values[0])

    return intrinsic(typed)


def _rounded_exactly(name: str) -> Any:
    return _unary(_FLOATS, _FLOATS, lambda builder, v: _call(builder, f"llvm.{name}.v16f32", v.type, v))


def _swap(distance: int) -> Any:
    return _unary(_INTS, _INTS, lambda builder, v: _shuffle(builder, v, v, (i ^ distance for i in range(WIDTH))))


for _name in ("add", "sub", "mul"):
    _arithmetic(_name, f"f{_name}", _name)
for _name, _instruction in {"truediv": "fdiv", "and": "and_", "or": "or_", "lshift": "shl", "rshift": "lshr"}.items():
    _arithmetic(_name, _instruction, _instruction)
for _name, _symbol in {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "==", "ne": "!="}.items():
    _comparison(_name, _symbol)

# Both give their second argument where the first is NaN.
minimum = _extreme("<")
maximum = _extreme(">")

absolute = _rounded_exactly("fabs")
ceil = _rounded_exactly("ceil")
floor = _rounded_exactly("floor")
sqrt = _rounded_exactly("sqrt")

# `to_int` truncates, and is undefined outside int32. The `as_` pair reinterprets bits.
to_int = _unary(_FLOATS, _INTS, lambda builder, v: builder.fptosi(v, _INTS.vector))
to_float = _unary(_INTS, _FLOATS, lambda builder, v: builder.sitofp(v, _FLOATS.vector))
as_int = _unary(_FLOATS, _INTS, lambda builder, v: builder.bitcast(v, _INTS.vector))
as_float = _unary(_INTS, _FLOATS, lambda builder, v: builder.bitcast(v, _FLOATS.vector))
floats = _unary(types.float32, _FLOATS, _repeat)
ints = _unary(types.int32, _INTS, _repeat)
count_from = _unary(
    types.int32, _INTS, lambda builder, v: builder.add(_repeat(builder, v), _INTS.vector(list(range(WIDTH))))
)

# Lane i takes the value of lane i ^ 1, or of lane i ^ 2.
swap_ones = _swap(1)
swap_twos = _swap(2)

# A mask as an integer whose bit i is lane i, and back; the position of an integer's lowest set bit.
bits = _unary(_MASK, types.int64, lambda builder, v: builder.zext(builder.bitcast(v, ir.IntType(16)), ir.IntType(64)))
from_bits = _unary(
    types.int64, _MASK, lambda builder, v: builder.bitcast(builder.trunc(v, ir.IntType(16)), _MASK.vector)
)
lowest_bit = _unary(types.int64, types.int64, lambda builder, v: builder.cttz(v, ir.IntType(1)(1)))


def _where(_: Any, mask: Any, chosen: Any, otherwise: Any) -> Any:
    kind = _shared_kind(chosen, otherwise)

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        options = (_broadcast(context, builder, values[i], signature.args[i], kind) for i in (1, 2))
        return builder.select(values[0], *options)

    return kind(_MASK, chosen, otherwise), lower


def _fma(_: Any, factor: Any, other_factor: Any, addend: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        terms = (_broadcast(context, builder, values[i], signature.args[i], _FLOATS) for i in range(3))
        return _call(builder, "llvm.fma.v16f32", _FLOATS.vector, *terms)

    return _FLOATS(factor, other_factor, addend), lower


def _start(context: Any, builder: Any, kind: Any, memory: Any) -> Any:
    return context.make_array(kind)(context, builder, memory).data if isinstance(kind, types.Array) else memory


def _address(context: Any, builder: Any, kind: Any, memory: Any, index: Any) -> Any:
    element = builder.gep(_start(context, builder, kind, memory), [index])
    return builder.bitcast(element, _HOLDING[kind.dtype].vector.as_pointer())


def _load(_: Any, memory: Any, index: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, memory, *values), align=4)

    return _HOLDING[memory.dtype](memory, types.int64), lower


def _store(_: Any, memory: Any, index: Any, value: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, memory, *values[:2]), align=4)

    return types.void(memory, types.int64, _HOLDING[memory.dtype]), lower


def _from_index(_: Any, memory: Any, index: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.gep(_start(context, builder, memory, values[0]), [values[1]])

    return types.CPointer(memory.dtype)(memory, types.int64), lower


def _prefetch(_: Any, memory: Any, index: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
        place = builder.bitcast(_address(context, builder, memory, *values), cgutils.voidptr_t)
        _call(builder, "llvm.prefetch", ir.VoidType(), place, _I32(0), _I32(3), _I32(1))

    return types.void(memory, types.int64), lower


def _load_each(builder: Any, start: Any, indices: Any, element: Any) -> Any:
    """Load a value for each lane by plain loads: the gather instructions of many processors are slower."""
    result = ir.Constant(ir.VectorType(element, WIDTH), None)
    for lane in map(_I32, range(WIDTH)):
        place = builder.gep(start, [builder.zext(builder.extract_element(indices, lane), ir.IntType(64))])
        result = builder.insert_element(
            result, builder.load(builder.bitcast(place, element.as_pointer()), align=4), lane
        )
    return result


def _gather(_: Any, memory: Any, indices: Any) -> Any:
    kind = _HOLDING[memory.dtype]

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _load_each(builder, _start(context, builder, memory, values[0]), values[1], kind.vector.element)

    return kind(memory, _INTS), lower


def _gather_pairs(_: Any, memory: Any, indices: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = _load_each(builder, _start(context, builder, memory, values[0]), values[1], ir.IntType(64))
        both = builder.bitcast(pairs, ir.VectorType(_I32, 2 * WIDTH))
        halves = [_shuffle(builder, both, both, range(start, 2 * WIDTH, 2)) for start in (0, 1)]
        return context.make_tuple(builder, signature.return_type, halves)

    return types.UniTuple(_INTS, 2)(memory, _INTS), lower


def _transpose(_: Any, memory: Any, index: Any) -> Any:
    half = WIDTH // 2
    zips = [[start + i // 2 + WIDTH * (i % 2) for i in range(WIDTH)] for start in (0, half)]

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
        first = _address(context, builder, memory, *values)
        places = [builder.gep(first, [_I32(row)]) for row in range(WIDTH)]
        rows = [builder.load(place, align=4) for place in places]
        for _ in range(4):
            rows = [_shuffle(builder, rows[i], rows[i + half], order) for i in range(half) for order in zips]
        for row, place in zip(rows, places, strict=True):
            builder.store(row, place, align=4)

    return types.void(memory, types.int64), lower


def _stack(kind: _LanesType) -> Any:
    def typed(_: Any, rows: Any) -> Any:
        def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            with builder.goto_entry_block():
                block = builder.alloca(ir.ArrayType(kind.vector, rows.literal_value))
            return builder.bitcast(block, kind.vector.element.as_pointer())

        return types.CPointer(kind.scalar)(rows), lower

    return intrinsic(prefer_literal=True)(typed)


where: Any = intrinsic(_where)
fma: Any = intrinsic(_fma)  # a * b + c, rounded once
load: Any = intrinsic(_load)
store: Any = intrinsic(_store)
from_index: Any = intrinsic(_from_index)  # the memory that starts at an index
prefetch: Any = intrinsic(_prefetch)  # start to bring a value into the cache; any index is safe
gather: Any = intrinsic(_gather)
gather_pairs: Any = intrinsic(_gather_pairs)  # the int32 at each index, and the one after it
transpose: Any = intrinsic(_transpose)  # in place, of the 16 x 16 values that start at an index

# Uninitialised room for a constant number of rows of 16 values, which lasts until the function returns.
stack_floats = _stack(_FLOATS)
stack_ints = _stack(_INTS)
