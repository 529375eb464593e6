"""Compiling a kernel, and all the functions of this package that it calls, as one unit.

Left to itself, Numba would optimise each function and make machine code for it, with all that it
calls, and do so again for each constant that it is called with. Here each is only translated.
"""

import builtins
import gc
from collections.abc import Callable
from dis import get_instructions
from functools import cache, partial
from inspect import isfunction
from types import FunctionType
from typing import Any, NamedTuple

from numba import types
from numba.core import typed_passes, untyped_passes
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import CompilerBase, Flags, compile_extra
from numba.core.compiler_machinery import PassManager
from numba.core.registry import cpu_target
from numba.extending import intrinsic

from systola.kernels.arena import open_arena
from systola.kernels.references import (
    ADDRESS,
    Classes,
    constructor,
    lender,
    like,
)
from systola.kernels.rows import frozen
from systola.kernels.substitutes import PlainDivisions, extreme, plain_counting, sorted_in_place


class _Effort(NamedTuple):
    inlined_bytes: int
    """A function with less bytecode than this, what it inlines included, is always inlined."""
    llvm_level: int | None
    """None for Numba's own two rounds of passes."""


SMALL_KERNEL = _Effort(10**9, None)
"""One that passes nothing by address is a few loops, which take all this to be vectorised."""
LARGE_KERNELS = {True: _Effort(1500, 2), False: _Effort(300, 1)}
"""By whether one allocates. More effort makes them slower to compile, and no quicker to run."""


class _Unfinished(JITCodeLibrary):
    """Code that is optimised only where it is linked in."""

    def add_ir_module(self, module: Any) -> None:
        # Nothing changes a tuple, so LLVM may keep its fields in registers while arrays change.
        for function in module.functions:
            for argument in function.args:
                if argument.type == ADDRESS:
                    argument.add_attribute("noalias")
        super().add_ir_module(module)

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _Pipeline(CompilerBase):
    """Numba's own, less the passes for what no kernel uses, such as array expressions."""

    def define_pipelines(self) -> list[Any]:
        manager = PassManager("kernel")
        for each in (
            untyped_passes.TranslateByteCode,
            untyped_passes.FixupArgs,
            untyped_passes.IRProcessing,
            untyped_passes.InlineClosureLikes,
            untyped_passes.GenericRewrites,
            untyped_passes.ReconstructSSA,
            typed_passes.NopythonTypeInference,
            typed_passes.PreLowerStripPhis,
            PlainDivisions,
            typed_passes.IRLegalization,
            typed_passes.NativeLowering,
            typed_passes.NoPythonBackend,
        ):
            manager.add_pass(each)
        manager.finalize()
        return [manager]


def _optimise(library: Any, allocates: bool, llvm_level: int | None) -> None:
    """Only the entry is called from outside, so LLVM may change or drop any other function."""
    module = library._final_module
    if allocates:
        module.link_in(plain_counting(library))
    for function in module.functions:
        is_shared = function.linkage.name == "linkonce_odr" or function.name.startswith("NRT_")
        if is_shared and not function.is_declaration:
            function.linkage = "internal"
    if llvm_level is None:
        JITCodeLibrary._optimize_final_module(library)
    else:
        passes, builder = library.codegen._module_pass_manager(opt=llvm_level)
        passes.run(module, builder)


def _compile(*arguments: Any) -> Any:
    was_collecting = gc.isenabled()
    gc.disable()  # It would take a sixth of the time, and find little.
    try:
        return compile_extra(*arguments)
    finally:
        if was_collecting:
            gc.enable()


# CPython maps and unmaps a small piece of its stack whenever a call crosses the end of one, which
# takes a fifth of the time of so deep a recursion. A large frame gets a piece with room to spare.
_compile.__code__ = _compile.__code__.replace(co_stacksize=2**16)


class Unit:
    def __init__(self, classes: Classes, *, allocates: bool) -> None:
        self._classes, self._allocates = classes, allocates
        self._library = _Unfinished(cpu_target.target_context.codegen(), "kernel")
        self._effort = LARGE_KERNELS[allocates] if classes else SMALL_KERNEL
        self._sizes: dict[Any, int] = {}
        self._stand_in = cache(self._new_stand_in)

    def entry(self, function: Callable[..., Any]) -> Callable[..., Any]:
        """Return the function for Numba to compile. It takes the arena's ends, and a tuple."""

        def emit(context: Any, *_: Any) -> None:
            whole = context.active_code_library
            whole.add_linking_library(self._library)
            whole._optimize_final_module = partial(
                _optimise, whole, self._allocates, self._effort.llvm_level
            )

        @intrinsic
        def link(_: Any) -> Any:
            return types.none(), emit

        names = globals() | {"link": link, "open_arena": open_arena, "lend": lender(self._classes)}
        return FunctionType(_entry.__code__, names | {"kernel": self._stand_in(function)})

    def _new_stand_in(self, value: Any) -> Any:
        if value in (min, max):
            return extreme("<" if value is min else ">")
        if value is tuple:
            return frozen
        if value in self._classes:
            return constructor(value)
        function = sorted_in_place if value is sorted else value
        return like(function, cache(lambda *kinds: self._translated(function, kinds)))

    def _translated(self, function: Any, kinds: tuple[Any, ...]) -> Any:
        if self._library._finalized:  # The kernel is now called with other types.
            earlier, self._library = self._library, _Unfinished(self._library.codegen, "kernel")
            self._library.add_linking_library(earlier)
        named = self._named_by(function)
        names = function.__globals__ | {name: self._stand_in(x) for name, x in named.items()}
        copy = FunctionType(function.__code__, names, None, function.__defaults__)
        flags = Flags()
        flags.nrt, flags.error_model = self._allocates, "numpy"
        flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
        flags.forceinline = self._inlined_bytes(function) > 0
        contexts = cpu_target.typing_context, cpu_target.target_context
        result = _compile(*contexts, copy, kinds, None, flags, {}, self._library, _Pipeline)

        def emit(context: Any, builder: Any, call: Any, values: Any) -> Any:
            return context.call_internal(builder, result.fndesc, call, values)

        return result.signature, emit

    def _named_by(self, function: FunctionType) -> dict[str, Any]:
        """Return what the function names that needs a stand-in."""
        codes = [function.__code__]
        for code in codes:
            codes.extend(inner for inner in code.co_consts if hasattr(inner, "co_names"))
        known = vars(builtins) | function.__globals__
        steps = (step for code in codes for step in get_instructions(code))
        named = {x.argval: known.get(x.argval) for x in steps if x.opname == "LOAD_GLOBAL"}
        return {
            name: x
            for name, x in named.items()
            if any(x is each for each in (min, max, sorted, tuple, *self._classes)) or _is_ours(x)
        }

    def _inlined_bytes(self, function: FunctionType) -> int:
        if function not in self._sizes:
            called = filter(_is_ours, self._named_by(function).values())
            size = len(function.__code__.co_code) + sum(map(self._inlined_bytes, called))
            self._sizes[function] = size * (size < self._effort.inlined_bytes)
        return self._sizes[function]


def _is_ours(value: object) -> bool:
    return isfunction(value) and value.__module__.startswith("systola.")


def _entry(start: int, limit: int, arguments: Any) -> Any:
    link()  # type: ignore[name-defined]  # noqa: F821
    open_arena(start, limit)
    return kernel(*lend(arguments))  # type: ignore[name-defined]  # noqa: F821
