"""A vector of float32 for Numba, which stays in the processor's registers.

LLVM vectorises a plain loop well only if it is long, and attention's loops are short. This type is one of LLVM's own
vectors, so it compiles for any processor. It has +, -, * and /, also with a number on either side.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import config, types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

_FEATURES = get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
LANES = 32 if "+avx512f" in _FEATURES else 16  # two registers on x86

_FLOATS = ir.VectorType(ir.FloatType(), LANES)
_INTEGERS = ir.VectorType(ir.IntType(32), LANES)
_HALVES = ir.VectorType(ir.HalfType(), LANES)
_SHORTS = ir.VectorType(ir.IntType(16), LANES)
_BYTES = ir.VectorType(ir.IntType(8), LANES)
# How each type of array is stored, with LLVM's name for that. Numba has no floats of 16 bits, so integers stand in.
_STORED = {
    types.float32: (_FLOATS, "f32"),
    types.uint16: (_HALVES, "f16"),
    types.int16: (_SHORTS, "i16"),  # bfloat16, the upper half of a float32
    types.int32: (_INTEGERS, "i32"),
    types.uint8: (_BYTES, "i8"),
}


class _VectorType(types.Type):
    pass


_VECTOR = _VectorType("pivotqa.Vector")
register_model(_VectorType)(lambda manager, vector: models.PrimitiveModel(manager, vector, _FLOATS))


def _splat(builder: Any, value: Any) -> Any:
    vector = ir.VectorType(value.type, LANES)(ir.Undefined)
    return builder.shuffle_vector(builder.insert_element(vector, value, ir.IntType(32)(0)), vector, _INTEGERS(None))


def _to_vector(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    return value if kind == _VECTOR else _splat(builder, context.cast(builder, value, kind, types.float32))


def _call(builder: Any, name: str, result: Any, *arguments: Any, flags: tuple[str, ...] = ()) -> Any:
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments, fastmath=flags)


def _define_binary(function: Callable[..., Any], emit: Callable[[Any, Any, Any], Any]) -> None:
    """Make `function` work on two vectors, or on a vector and a number, by the instruction that `emit` builds."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        left, right = (_to_vector(context, builder, *pair) for pair in zip(values, signature.args, strict=True))
        return emit(builder, left, right)

    type_callable(function)(lambda _: lambda left, right: _VECTOR if _VECTOR in (left, right) else None)
    for operands in ((_VectorType, _VectorType), (_VectorType, types.Number), (types.Number, _VectorType)):
        lower_builtin(function, *operands)(lower)


_FUSING = ("contract",)  # a * b + c may become one instruction
_define_binary(operator.add, lambda builder, a, b: builder.fadd(a, b, flags=_FUSING))
_define_binary(operator.sub, lambda builder, a, b: builder.fsub(a, b, flags=_FUSING))
_define_binary(operator.mul, lambda builder, a, b: builder.fmul(a, b, flags=_FUSING))
_define_binary(operator.truediv, lambda builder, a, b: builder.fdiv(a, b))
_define_binary(max, lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))
_define_binary(min, lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))


@intrinsic
def full(_: Any, value: Any) -> Any:
    """Make a vector with `value` in every lane."""
    return _VECTOR(value), lambda context, builder, _, values: _to_vector(context, builder, values[0], value)


@intrinsic
def total(_: Any, vector: Any) -> Any:
    """Add up a vector's lanes."""

    def lower(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        name = f"llvm.vector.reduce.fadd.v{LANES}f32"
        return _call(builder, name, ir.FloatType(), ir.FloatType()(-0.0), *values, flags=("reassoc",))

    return types.float32(_VECTOR), lower


@intrinsic
def largest(_: Any, vector: Any) -> Any:
    """Return the largest of a vector's lanes."""

    def lower(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        return _call(builder, f"llvm.vector.reduce.fmax.v{LANES}f32", ir.FloatType(), *values, flags=("nnan",))

    return types.float32(_VECTOR), lower


@intrinsic
def power_of_two(_: Any, exponents: Any) -> Any:
    """Raise two to each lane, which must be a whole number from -126 to 127."""

    def lower(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        biased = builder.add(builder.fptosi(values[0], _INTEGERS), _INTEGERS([127] * LANES))
        return builder.bitcast(builder.shl(biased, _INTEGERS([23] * LANES)), _FLOATS)

    return _VECTOR(_VECTOR), lower


def _locate(context: Any, builder: Any, signature: Any, values: Any) -> tuple[Any, Any, Any]:
    """Return the address of an index, whether a whole vector fits in the row from there, and the lanes that do."""
    kind, index_kind = signature.args[:2]
    array = context.make_array(kind)(context, builder, values[0])
    parts = zip(cgutils.unpack_tuple(builder, values[1]), index_kind, strict=True)
    index = [context.cast(builder, value, part_kind, types.intp) for value, part_kind in parts]
    address = cgutils.get_item_pointer(context, builder, kind, array, index)
    left = builder.sub(cgutils.unpack_tuple(builder, array.shape)[-1], index[-1])
    lanes = _splat(builder, builder.trunc(left, ir.IntType(32)))
    mask = builder.icmp_signed("<", _INTEGERS(list(range(LANES))), lanes)
    stored, _ = _STORED[kind.dtype]
    return builder.bitcast(address, stored.as_pointer()), builder.icmp_signed(">=", left, left.type(LANES)), mask


def _widen(builder: Any, vector: Any) -> Any:
    if vector.type == _SHORTS:
        return builder.bitcast(builder.shl(builder.zext(vector, _INTEGERS), _INTEGERS([16] * LANES)), _FLOATS)
    return builder.sitofp(vector, _FLOATS) if vector.type == _INTEGERS else builder.fpext(vector, _FLOATS)


def _narrow(builder: Any, vector: Any, stored: Any) -> Any:
    if stored == _SHORTS:
        rounded = builder.add(builder.bitcast(vector, _INTEGERS), _INTEGERS([1 << 15] * LANES))
        return builder.trunc(builder.lshr(rounded, _INTEGERS([16] * LANES)), stored)
    if stored == _BYTES:
        return builder.trunc(builder.fptosi(vector, _INTEGERS), stored)
    return builder.fptrunc(vector, stored)


@intrinsic
def load(_: Any, array: Any, index: Any, filler: Any) -> Any:
    """Read a vector from `index`, a tuple, along a contiguous last axis. Lanes past that axis's end get `filler`."""
    stored, name = _STORED[array.dtype]

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address, fits, mask = _locate(context, builder, signature, values)
        result = cgutils.alloca_once(builder, _FLOATS)
        with builder.if_else(fits, likely=True) as (whole, partial):  # a mask is slow without AVX-512
            with whole:
                builder.store(_widen(builder, builder.load(address, align=1)), result)
            with partial:
                arguments = (address, ir.IntType(32)(1), mask, stored(None))
                loaded = _widen(builder, _call(builder, f"llvm.masked.load.v{LANES}{name}.p0", stored, *arguments))
                builder.store(builder.select(mask, loaded, _to_vector(context, builder, values[2], filler)), result)
        return builder.load(result)

    return _VECTOR(array, index, filler), lower


@intrinsic
def store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    """Write a vector at `index`, as far as the last axis goes. For an array of bytes, it is rounded down."""
    stored, name = _STORED[array.dtype]

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address, fits, mask = _locate(context, builder, signature, values)
        converted = _narrow(builder, values[2], stored)
        with builder.if_else(fits, likely=True) as (whole, partial):
            with whole:
                builder.store(converted, address, align=1)
            with partial:
                arguments = (converted, address, ir.IntType(32)(1), mask)
                _call(builder, f"llvm.masked.store.v{LANES}{name}.p0", ir.VoidType(), *arguments)

    return types.void(array, index, _VECTOR), lower


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start bringing the cache line at `index` into the second-level cache. It may lie outside the array."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address, _, _ = _locate(context, builder, signature, values)
        for_reading, level, as_data = map(ir.IntType(32), (0, 2, 1))
        address = builder.bitcast(address, cgutils.voidptr_t)
        _call(builder, "llvm.prefetch.p0", ir.VoidType(), address, for_reading, level, as_data)

    return types.void(array, index), lower
