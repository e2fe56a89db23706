"""An explicit SIMD vector for Numba, so that speed does not depend on the auto-vectoriser.

A `Vector` is an LLVM vector of several registers, which LLVM splits for any processor. It has
+, −, * and /, and a scalar operand is broadcast.
"""

import functools
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.core import cgutils, registry
from numba.extending import intrinsic, models, overload, register_model

# The target triple, the name and the features that Numba compiles for.
PROCESSOR = registry.cpu_target.target_context.codegen().magic_tuple()
_FEATURES = PROCESSOR[2]
# A vector takes an eighth of the registers, with AVX-512 as with AVX2 or NEON.
VECTOR_BYTES = 256 if "+avx512f" in _FEATURES else 64

_INDEX = ir.IntType(32)
_SINE = tuple((-1) ** i / math.factorial(2 * i + 1) for i in range(12))
_COSINE = tuple((-1) ** i / math.factorial(2 * i) for i in range(12))

_inlined = functools.partial(
    njit, error_model="numpy", forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True
)
# Counting references to arrays is atomic and slow, so only the helpers that allocate do it.
inlined, allocating = _inlined(_nrt=False), _inlined()


class Vector(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        self.lanes = VECTOR_BYTES * 8 // dtype.bitwidth
        super().__init__(f"Vector({dtype})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.lanes))


def _splat(builder: Any, value: Any, lanes: int) -> Any:
    first = builder.insert_element(ir.VectorType(value.type, lanes)(None), value, _INDEX(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INDEX, lanes)(None))


def _call(builder: Any, name: str, result: Any, *args: Any) -> Any:
    signature = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), args)


def _suffix(vector: Any) -> str:
    return f"v{vector.count}{vector.element.intrinsic_name}"


def _lanewise(emit: Callable[..., Any], *operands: Any) -> Any:
    """The signature and the code of an operation on vectors and broadcast scalars."""
    vector = next(kind for kind in operands if isinstance(kind, Vector))

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        def widen(value: Any, kind: Any) -> Any:
            if kind == vector:
                return value
            return _splat(builder, context.cast(builder, value, kind, vector.dtype), vector.lanes)

        return emit(builder, *map(widen, values, signature.args))

    return vector(*operands), generate


def _llvm(name: str) -> Callable[..., Any]:
    return lambda builder, *v: _call(builder, f"llvm.{name}.{_suffix(v[0].type)}", v[0].type, *v)


def _define_operator(function: Callable[..., Any], instruction: Callable[..., Any]) -> None:
    operation = intrinsic(lambda _, a, b: _lanewise(instruction, a, b))

    @overload(function, strict=False)
    def _(a: Any, b: Any) -> Any:
        if isinstance(a, Vector) or isinstance(b, Vector):
            return lambda a, b: operation(a, b)
        return None


_define_operator(operator.add, ir.IRBuilder.fadd)
_define_operator(operator.sub, ir.IRBuilder.fsub)
_define_operator(operator.mul, ir.IRBuilder.fmul)
_define_operator(operator.truediv, ir.IRBuilder.fdiv)


@intrinsic
def lanes_of(_: Any, a: Any) -> Any:
    """The lanes of a vector, or of an array's vectors. Unlike `itemsize`, LLVM sees a constant."""
    lanes = Vector(a.dtype).lanes
    return types.intp(a), lambda context, *_: context.get_constant(types.intp, lanes)


@intrinsic
def fma(_: Any, a: Any, b: Any, c: Any) -> Any:
    """a·b + c, rounded once where the processor can."""
    return _lanewise(_llvm("fmuladd"), a, b, c)


@intrinsic
def rint(_: Any, a: Any) -> Any:
    return _lanewise(_llvm("rint"), a)


@intrinsic
def copysign(_: Any, size: Any, sign: Any) -> Any:
    return _lanewise(_llvm("copysign"), size, sign)


@intrinsic
def clamp(_: Any, a: Any, low: Any, high: Any) -> Any:
    """NaN stays NaN."""

    def emit(builder: Any, a: Any, low: Any, high: Any) -> Any:
        a = builder.select(builder.fcmp_ordered(">", low, a), low, a)
        return builder.select(builder.fcmp_ordered("<", high, a), high, a)

    return _lanewise(emit, a, low, high)


@intrinsic
def all_below(_: Any, a: Any, limit: Any) -> Any:
    """Whether every lane is below the limit. NaN is not."""
    signature, compare = _lanewise(lambda builder, a, b: builder.fcmp_ordered("<", a, b), a, limit)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        bits = builder.bitcast(compare(context, builder, signature, values), ir.IntType(a.lanes))
        return builder.icmp_unsigned("==", builder.not_(bits), bits.type(0))

    return types.boolean(*signature.args), generate


@intrinsic
def total(_: Any, a: Any) -> Any:
    """The sum of the lanes."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = values[0].type
        name = f"llvm.vector.reduce.fadd.{_suffix(kind)}"
        result = _call(builder, name, kind.element, kind.element(-0.0), values[0])
        result.fastmath.add("reassoc")
        return result

    return a.dtype(a), generate


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    """The address of `array.flat[index]`, the first two arguments."""
    data = context.make_array(signature.args[0])(context, builder, values[0]).data
    return builder.gep(data, [values[1]])


def _with_mask(builder: Any, count: Any, lanes: int, access: Callable[[Any], Any]) -> None:
    """Emit `access(mask)` for the first `count` lanes."""
    numbers = ir.VectorType(_INDEX, lanes)([_INDEX(lane) for lane in range(lanes)])
    mask = builder.icmp_signed("<", numbers, _splat(builder, builder.trunc(count, _INDEX), lanes))
    if "+avx512f" in _FEATURES:
        access(mask)
        return
    # Elsewhere masks are slow, AMD's masked stores above all, so whole vectors avoid them.
    with builder.if_else(builder.icmp_signed(">=", count, count.type(lanes))) as (whole, part):
        with whole:
            access(mask.type([True] * lanes))
        with part:
            access(mask)


@intrinsic
def load(_: Any, array: Any, index: Any, count: Any) -> Any:
    """`count` elements from `array.flat[index]` on. The other lanes are 0, and are not read."""
    vector = Vector(array.dtype)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = context.get_value_type(vector)
        address = _address(context, builder, signature, values)
        name, result = f"llvm.masked.load.{_suffix(kind)}.p0", cgutils.alloca_once(builder, kind)

        def access(mask: Any) -> None:
            builder.store(_call(builder, name, kind, address, _INDEX(1), mask, kind(None)), result)

        _with_mask(builder, values[2], vector.lanes, access)
        return builder.load(result)

    return vector(array, types.intp, types.intp), generate


@intrinsic
def store(_: Any, array: Any, index: Any, count: Any, vector: Any) -> Any:
    """Write the first `count` lanes from `array.flat[index]` on."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = _address(context, builder, signature, values)
        name = f"llvm.masked.store.{_suffix(values[3].type)}.p0"

        def access(mask: Any) -> None:
            _call(builder, name, ir.VoidType(), values[3], address, _INDEX(1), mask)

        _with_mask(builder, values[2], vector.lanes, access)

    return types.void(array, types.intp, types.intp, Vector(array.dtype)), generate


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Ask for the vector at `array.flat[index]`, which may lie outside the array."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        start = builder.bitcast(_address(context, builder, signature, values), cgutils.voidptr_t)
        for offset in range(0, VECTOR_BYTES, 64):
            line = builder.gep(start, [_INDEX(offset)])
            _call(builder, "llvm.prefetch.p0", ir.VoidType(), line, _INDEX(0), _INDEX(3), _INDEX(1))

    return types.void(array, types.intp), generate


@allocating
def scratch(count: int, dtype: Any, lanes: int) -> Any:
    """An uninitialised (count, lanes) array that starts on a cache line."""
    memory = np.empty(count * lanes + 16, dtype)
    skip = (-np.intp(memory.ctypes.data) % 64) // memory.itemsize
    return memory[skip : skip + count * lanes].reshape(count, lanes)


@inlined
def _series(angle: Any, square: Any) -> Any:
    """cos θ − 1 and sin θ for |θ| ≤ π/2, by Taylor's series."""
    last = 6 if lanes_of(angle) == VECTOR_BYTES // 4 else 10
    sine = fma(square, _SINE[last], _SINE[last - 1])
    cosine = fma(square, _COSINE[last], _COSINE[last - 1])
    for i in range(last - 2, 0, -1):
        sine = fma(square, sine, _SINE[i])
        cosine = fma(square, cosine, _COSINE[i])
    return square * cosine, fma(square * angle, sine, angle)


@inlined
def unit_rotation(angle: Any) -> Any:
    """cos θ − 1 and sin θ. The first keeps its digits at small θ, where cos θ would lose them."""
    square = angle * angle
    if all_below(square, (math.pi / 2) ** 2):
        return _series(angle, square)
    half = fma(rint(angle * (1 / math.tau)), -math.pi, angle * 0.5)
    # Beyond 1/ε the reduction is noise, which must not overflow the series.
    half = clamp(half, -1.6, 1.6)
    cos_less_one, sin = _series(half, half * half)
    twice = sin + sin
    return twice * sin * -1.0, fma(twice, cos_less_one, twice)
