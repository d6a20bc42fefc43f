"""Short vectors for kernels, as portable LLVM: each processor gets its own widest instructions.

numba vectorises long regular loops by itself, but cannot keep a row of eight potentiometers or
512 one-bit slides in a register across an irregular one. Offsets count elements from the start of
a C-ordered array, and are not checked.
"""

import operator
from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from mark1._numba import compat

_I32 = ir.IntType(32)
_REGISTER_BITS = 256
_AVX2_PAIR_PRODUCTS = {8: "llvm.x86.avx2.pmadd.ub.sw", 16: "llvm.x86.avx2.pmadd.wd"}  # by the width of the factors


class _VectorType(types.Type):
    def __init__(self, dtype: Any, count: int) -> None:
        self.dtype = dtype
        self.count = count
        super().__init__(f"vector({dtype}, {count})")

    @property
    def llvm_type(self) -> Any:
        return ir.VectorType(ir.IntType(self.dtype.bitwidth), self.count)


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: _VectorType) -> None:
        super().__init__(manager, vector, vector.llvm_type)


def _emit_address(context: Any, builder: Any, signature: Any, args: Any, pointee: Any) -> Any:
    """Emit a pointer to element args[1] of the array args[0]."""
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    offset = context.cast(builder, args[1], signature.args[1], types.intp)
    return builder.bitcast(builder.gep(data, [offset]), pointee.as_pointer())


def _emit_broadcast(context: Any, builder: Any, value: Any, value_type: Any, vector: _VectorType) -> Any:
    """Emit a scalar repeated in every lane of `vector`, or a narrower vector extended to its type."""
    if isinstance(value_type, _VectorType):
        extend = builder.sext if value_type.dtype.signed else builder.zext
        return extend(value, vector.llvm_type)
    lane = context.cast(builder, value, value_type, vector.dtype)
    first = builder.insert_element(vector.llvm_type(ir.Undefined), lane, _I32(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_I32, vector.count)(None))


def _get_register_type(dtype: Any) -> _VectorType:
    return _VectorType(dtype, _REGISTER_BITS // dtype.bitwidth)


def _define_load(count: int | None) -> Any:
    @intrinsic
    def load_vector(_: Any, array: Any, offset: Any) -> Any:
        vector = _VectorType(array.dtype, count) if count else _get_register_type(array.dtype)

        def emit_ir(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return builder.load(_emit_address(context, builder, signature, args, vector.llvm_type), align=1)

        return vector(array, offset), emit_ir

    return load_vector


load4 = _define_load(4)
load8 = _define_load(8)
load64 = _define_load(64)
load_register = _define_load(None)  # as many elements as fill 256 bits


@intrinsic
def get_bit_width(_: Any, array: Any) -> Any:
    """Return the bits of one element as a constant, which `array.itemsize` is not."""
    return types.int64(array), lambda context, *_: context.get_constant(types.int64, array.dtype.bitwidth)


@intrinsic
def view_as(_: Any, vector: Any, template: Any) -> Any:
    """Reinterpret 256 bits as lanes of `template.dtype`."""
    view = _get_register_type(template.dtype)
    return view(vector, template), lambda context, builder, signature, args: builder.bitcast(args[0], view.llvm_type)


@intrinsic
def load_scalar(_: Any, array: Any, offset: Any) -> Any:
    """Load one element, without the test for a negative index."""

    def emit_ir(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_emit_address(context, builder, signature, args, context.get_data_type(array.dtype)))

    return array.dtype(array, offset), emit_ir


@intrinsic
def load_four_indices(_: Any, array: Any, offset: Any) -> Any:
    """Load four unsigned elements as one integer, for loops that are bound by loads and not by arithmetic."""
    bit_width = array.dtype.bitwidth
    return_type = types.UniTuple(types.int64, 4)

    def emit_ir(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        packed_type = ir.IntType(4 * bit_width)
        packed = builder.load(_emit_address(context, builder, signature, args, packed_type), align=1)
        shifted = (builder.lshr(packed, packed_type(index * bit_width)) for index in range(4))
        elements = (builder.trunc(value, ir.IntType(bit_width)) for value in shifted)
        return context.make_tuple(builder, return_type, [builder.zext(value, ir.IntType(64)) for value in elements])

    return return_type(array, offset), emit_ir


@intrinsic
def store_vector(_: Any, array: Any, offset: Any, vector: Any) -> Any:
    def emit_ir(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _emit_address(context, builder, signature, args, vector.llvm_type), align=1)

    return (types.void(array, offset, vector), emit_ir) if array.dtype == vector.dtype else None


@intrinsic
def broadcast8(_: Any, template: Any, value: Any) -> Any:
    """Return eight lanes of `template.dtype`, from a scalar or a narrower vector."""
    vector = _VectorType(template.dtype, 8)

    def emit_ir(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _emit_broadcast(context, builder, args[1], signature.args[1], vector)

    return vector(template, value), emit_ir


@intrinsic
def prefetch_element(_: Any, array: Any, offset: Any) -> Any:
    """Start fetching an element's cache line. An offset past the end is harmless."""

    def emit_ir(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = _emit_address(context, builder, signature, args, ir.IntType(8))
        function_type = ir.FunctionType(ir.VoidType(), [address.type, _I32, _I32, _I32])
        function = cgutils.get_or_insert_function(builder.module, function_type, "llvm.prefetch.p0")
        builder.call(function, [address, _I32(0), _I32(3), _I32(1)])

    return types.void(array, offset), emit_ir


def _emit_greater(builder: Any, vector: _VectorType, left: Any, right: Any) -> Any:
    compare = builder.icmp_signed if vector.dtype.signed else builder.icmp_unsigned
    return compare(">", left, right)


@intrinsic
def compare_greater(_: Any, vector: Any, threshold: Any) -> Any:
    """Return a word with bit i set where lane i is greater than `threshold`."""

    def emit_ir(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        lanes = _emit_greater(builder, vector, args[0], _emit_broadcast(context, builder, args[1], threshold, vector))
        return builder.zext(builder.bitcast(lanes, ir.IntType(vector.count)), ir.IntType(64))

    return types.uint64(vector, threshold), emit_ir


@intrinsic
def mask_lanes(_: Any, vector: Any, word: Any) -> Any:
    """Return `vector` with lane i zeroed unless bit i of `word` is set."""

    def emit_ir(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        mask_bits = builder.trunc(args[1], ir.IntType(vector.count))
        mask = builder.bitcast(mask_bits, ir.VectorType(ir.IntType(1), vector.count))
        return builder.select(mask, args[0], vector.llvm_type(None))

    return vector(vector, types.uint64), emit_ir


@intrinsic
def reduce_max(_: Any, vector: Any) -> Any:
    """Return the maximum of signed lanes."""

    def emit_ir(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        function_type = ir.FunctionType(vector.llvm_type.element, [vector.llvm_type])
        name = f"llvm.vector.reduce.smax.v{vector.count}i{vector.dtype.bitwidth}"
        return builder.call(cgutils.get_or_insert_function(builder.module, function_type, name), args)

    return vector.dtype(vector), emit_ir


def _emit_shuffle(builder: Any, left: Any, right: Any, lanes: Sequence[int]) -> Any:
    return builder.shuffle_vector(left, right, ir.VectorType(_I32, len(lanes))(list(lanes)))


def _has_avx2(context: Any) -> bool:
    return "+avx2" in compat.get_target_description(context.codegen())[2].split(",")


def _emit_pair_products(context: Any, builder: Any, bits: Any, values: Any) -> Any:
    """Emit the sum of each two adjacent products, in lanes twice as wide. Each lane of `bits` is 0 or 1."""
    width, count = values.type.element.width, values.type.count
    sum_type = ir.VectorType(ir.IntType(2 * width), count // 2)
    if _has_avx2(context):  # LLVM does not find these instructions in the portable form
        function_type = ir.FunctionType(sum_type, [values.type] * 2)
        function = cgutils.get_or_insert_function(builder.module, function_type, _AVX2_PAIR_PRODUCTS[width])
        return builder.call(function, [bits, values])
    products = builder.mul(bits, values)
    even, odd = (_emit_shuffle(builder, products, products, range(first, count, 2)) for first in (0, 1))
    return builder.add(builder.sext(even, sum_type), builder.sext(odd, sum_type))


@intrinsic
def create_accumulator(_: Any, template: Any) -> Any:
    """Return zeros for `add_pair_products` on values of `template.dtype`."""
    vector = _get_register_type(types.Integer.from_bitwidth(2 * template.dtype.bitwidth))
    return vector(template), lambda *_: vector.llvm_type(None)


@intrinsic
def add_pair_products(_: Any, sums: Any, bits: Any, values: Any) -> Any:
    """Add to each lane of `sums` the two `values` that it spans, each where its lane of `bits` is 1 and not 0."""

    def emit_ir(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        total = builder.add(args[0], _emit_pair_products(context, builder, args[1], args[2]))
        if _has_avx2(context):  # an empty instruction keeps LLVM from reordering the sums, which spills registers
            return builder.asm(ir.FunctionType(total.type, [total.type]), "", "=x,0", [total], side_effect=False)
        return total

    return sums(sums, bits, values), emit_ir


@intrinsic
def sum_four_vectors(_: Any, a: Any, b: Any, c: Any, d: Any) -> Any:
    """Return the totals of four accumulators, as four lanes of int32."""

    def emit_ir(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        def fold_vectors(left: Any, right: Any, lanes: Sequence[int], distance: int) -> Any:
            partners = [lane + distance for lane in lanes]
            return builder.add(*(_emit_shuffle(builder, left, right, half) for half in (lanes, partners)))

        if a.dtype.bitwidth == 16:
            args = [_emit_pair_products(context, builder, vector.type(1), vector) for vector in args]
        # Until the last fold, no element crosses between the halves of a register, which is slow.
        first, second = (
            fold_vectors(left, right, [0, 8, 1, 9, 4, 12, 5, 13], 2) for left, right in (args[:2], args[2:])
        )
        halves = fold_vectors(first, second, [0, 1, 8, 9, 4, 5, 12, 13], 2)
        return fold_vectors(halves, halves, range(4), 4)

    return _VectorType(types.int32, 4)(a, b, c, d), emit_ir


@intrinsic
def count_ones(_: Any, word: Any) -> Any:
    return types.int64(types.uint64), lambda context, builder, signature, args: builder.ctpop(args[0])


@intrinsic
def count_trailing_zeros(_: Any, word: Any) -> Any:
    """Return the index of the lowest set bit, or 64."""
    return types.int64(types.uint64), lambda context, builder, signature, args: builder.cttz(args[0], cgutils.false_bit)


def _define_lanewise(instruction: Callable[[Any, _VectorType, Any, Any], Any]) -> Any:
    """Return an intrinsic whose left operand is a vector, and whose right is a scalar or a vector no wider."""

    @intrinsic
    def apply_lanewise(_: Any, left: Any, right: Any) -> Any:
        def emit_ir(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return instruction(builder, left, args[0], _emit_broadcast(context, builder, args[1], right, left))

        return left(left, right), emit_ir

    return apply_lanewise


vector_min = _define_lanewise(lambda builder, vector, a, b: builder.select(_emit_greater(builder, vector, a, b), b, a))
vector_max = _define_lanewise(lambda builder, vector, a, b: builder.select(_emit_greater(builder, vector, a, b), a, b))

FIXED_POINT_ONE = 4096  # the factor 1 in `multiply_fixed_point`


def _emit_fixed_point_product(builder: Any, vector: _VectorType, values: Any, factors: Any) -> Any:
    float_type = ir.VectorType(ir.FloatType(), vector.count)
    scaled_values = builder.fmul(builder.sitofp(values, float_type), float_type(1 / FIXED_POINT_ONE))
    return builder.fptosi(builder.fmul(scaled_values, builder.sitofp(factors, float_type)), vector.llvm_type)


multiply_fixed_point = _define_lanewise(_emit_fixed_point_product)


def _overload_operator(name: str, instruction: str) -> None:
    """Emit the instruction in the caller: numba's `overload` would compile a function for each pair of types."""

    def infer_type(left: Any, right: Any) -> Any:
        return left if isinstance(left, _VectorType) else None

    def emit_ir(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        left, right = signature.args
        return getattr(builder, instruction)(args[0], _emit_broadcast(context, builder, args[1], right, left))

    for function in (getattr(operator, f"__{name}__"), getattr(operator, f"__i{name}__")):
        type_callable(function)(lambda _: infer_type)
        lower_builtin(function, _VectorType, types.Any)(emit_ir)


# The LLVM instruction for each Python operator on vectors.
_INSTRUCTIONS = {
    "add": "add",
    "sub": "sub",
    "mul": "mul",
    "and": "and_",
    "or": "or_",
    "xor": "xor",
    "lshift": "shl",
    "rshift": "lshr",
}
for _name, _instruction in _INSTRUCTIONS.items():
    _overload_operator(_name, _instruction)
