"""Python's own functions in forms that are quicker to compile, and to run, than Numba's."""

import operator
from collections.abc import Callable
from functools import reduce
from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.core.compiler_machinery import FunctionPass, register_pass
from numba.core.runtime import nrtdynmod
from numba.extending import intrinsic


def extreme(comparison: str) -> Any:
    """Return `min` or `max` of numbers. Numba compiles its own for each set of types."""

    @intrinsic
    def of_numbers(typing: Any, *numbers: Any) -> Any:
        kind = typing.unify_types(*numbers)

        def emit(context: Any, builder: Any, call: Any, given: Any) -> Any:
            compare = builder.icmp_signed if getattr(kind, "signed", 0) else builder.icmp_unsigned
            compare = builder.fcmp_ordered if isinstance(kind, types.Float) else compare
            values = [
                context.cast(builder, builder.extract_value(given[0], at), each, kind)
                for at, each in enumerate(call.args[0])
            ]
            return reduce(lambda a, b: builder.select(compare(comparison, b, a), b, a), values)

        return kind(types.StarArgTuple.from_types(numbers)), emit

    return of_numbers


def sorted_in_place(values: Any) -> Any:
    """Stand for `sorted` of a short list that is not used again. Numba's takes seconds."""
    for end in range(1, len(values)):
        value, at = values[end], end
        while at and value < values[at - 1]:
            values[at] = values[at - 1]
            at -= 1
        values[at] = value
    return values


def _division(part: int) -> Any:
    """Return that part of `divmod`, without a branch. A divisor of 0 counts as 1."""

    def emit(context: Any, builder: Any, _: Any, given: Any) -> Any:
        (dividend, divisor), number = given, given[0].type
        divisor = builder.select(cgutils.is_null(builder, divisor), number(1), divisor)
        rest = builder.srem(dividend, divisor)
        signs_differ = cgutils.is_neg_int(builder, builder.xor(rest, divisor))
        rounded_up = builder.and_(signs_differ, cgutils.is_not_null(builder, rest))
        if part:
            return builder.select(rounded_up, builder.add(rest, divisor), rest)
        return builder.sub(builder.sdiv(dividend, divisor), builder.zext(rounded_up, number))

    @intrinsic
    def divide(_: Any, dividend: Any, divisor: Any) -> Any:
        return _OF_INTEGERS, emit

    return divide


_OF_INTEGERS = types.int64(types.int64, types.int64)
_DIVISIONS: dict[Callable[..., Any], Any] = {
    operator.floordiv: _division(0),
    operator.mod: _division(1),
}


@register_pass(mutates_CFG=False, analysis_only=False)
class PlainDivisions(FunctionPass):
    """Numba's have three branches each, and a cost model is mostly divisions."""

    _name = "systola_plain_divisions"

    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: Any) -> bool:
        for block in state.func_ir.blocks.values():
            for step in block.find_exprs("binop"):
                if step.fn in _DIVISIONS and state.calltypes[step] == _OF_INTEGERS:
                    step.fn = _DIVISIONS[step.fn]
                    function = state.typingctx.resolve_value_type(step.fn)
                    function.get_call_type(state.typingctx, _OF_INTEGERS.args, {})
        return True


def plain_counting(library: Any) -> Any:
    """Return Numba's counting of references without its locks. No other thread sees the lists."""
    module, word = library.create_ir_module("counting"), cgutils.intp_t
    for step, define in ((1, nrtdynmod._define_nrt_incref), (-1, nrtdynmod._define_nrt_decref)):
        change = ir.Function(module, ir.FunctionType(word, [word.as_pointer()]), f"count{step}")
        builder, change.linkage = ir.IRBuilder(change.append_basic_block()), "internal"
        count = builder.add(builder.load(change.args[0]), word(step))
        builder.store(count, change.args[0])
        builder.ret(count)
        define(module, change)
    for function in module.functions:
        function.attributes.discard("noinline")
    return binding.parse_assembly(str(module))
