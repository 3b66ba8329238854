"""Single machine instructions that Numba does not offer. Only kernels can call these.

Words are signed 64-bit integers throughout, because Numba turns a mix of signed and unsigned
integers into floats. `shift_right` is the shift that fills with zeros.
"""

from collections.abc import Callable
from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

_I32, _I64 = ir.IntType(32), ir.IntType(64)


def _on_words(arity: int, emit: Callable[..., Any]) -> Any:
    def lower(context: Any, builder: Any, signature: Any, words: Any) -> Any:
        return emit(builder, *words)

    typed = types.int64(*[types.int64] * arity), lower
    return intrinsic((lambda _, a: typed) if arity == 1 else (lambda _, a, b: typed))


popcount: Callable[[int], int] = _on_words(1, lambda ir, word: ir.ctpop(word))
byte_swap: Callable[[int], int] = _on_words(1, lambda ir, word: ir.bswap(word))
trailing_zeros: Callable[[int], int] = _on_words(1, lambda ir, w: ir.cttz(w, cgutils.false_bit))
leading_zeros: Callable[[int], int] = _on_words(1, lambda ir, w: ir.ctlz(w, cgutils.false_bit))
shift_right: Callable[[int, int], int] = _on_words(2, lambda ir, word, bits: ir.lshr(word, bits))
# Numba's own * and + tell the optimizer that they never overflow; hashes need them to.
wrapping_multiply: Callable[[int, int], int] = _on_words(2, lambda ir, a, b: ir.mul(a, b))
wrapping_add: Callable[[int, int], int] = _on_words(2, lambda ir, a, b: ir.add(a, b))


def _address(context: Any, builder: Any, signature: Any, arguments: Any, reach: int) -> Any:
    """The address of an array's item; with bounds checking on, `reach` items must lie there."""
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    if reach and numba.config.BOUNDSCHECK:
        for index in (arguments[1], builder.add(arguments[1], _I64(reach - 1))):
            cgutils.do_boundscheck(context, builder, index, array.nitems)
    return builder.gep(array.data, [arguments[1]])


def _load_word(_: Any, data: Any, offset: Any) -> Any:
    """The 8 bytes at any offset of a byte array, little-endian."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, signature, arguments, 8)
        return builder.load(builder.bitcast(address, _I64.as_pointer()), align=1)

    return types.int64(data, types.int64), lower


def _store_word(_: Any, data: Any, offset: Any, word: Any) -> Any:
    """The inverse of `load_word`."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = _address(context, builder, signature, arguments, 8)
        builder.store(arguments[2], builder.bitcast(address, _I64.as_pointer()), align=1)

    return types.void(data, types.int64, types.int64), lower


def _prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start loading an item into the cache. Harmless at any index."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = _address(context, builder, signature, arguments, 0)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _I32, _I32, _I32])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        read, keep_close, data = _I32(0), _I32(3), _I32(1)
        builder.call(function, [builder.bitcast(address, kind.args[0]), read, keep_close, data])

    return types.void(array, types.int64), lower


load_word: Callable[[Any, int], int] = intrinsic(_load_word)
store_word: Callable[[Any, int, int], None] = intrinsic(_store_word)
prefetch: Callable[[Any, int], None] = intrinsic(_prefetch)
