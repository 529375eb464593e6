"""Running plain-Python kernels: interpreted while the work is small, compiled when it pays."""

import zlib
from collections.abc import Callable, Sequence
from dataclasses import fields
from functools import cache
from pathlib import Path
from typing import Any, Generic, ParamSpec, TypeVar, cast

from systola.kernels.caching import jit
from systola.kernels.signals import interrupts

P = ParamSpec("P")
R = TypeVar("R")
Record = TypeVar("Record")

PATIENCE_S = 1.0
"""Interpreted time after which a process turns to Numba, whose start costs about as much."""

SHARED_PACKAGES = ("config", "kernels", "program")
"""A kernel is made from these and from its own package."""

_TRUSTING = "trusting"


class Kernel(Generic[P, R]):
    """A function that calls, of this package, only other functions that Numba can compile.

    One that `allocates` nothing runs without reference counts, which cost more than a clock cycle
    of a small array does. Of a named tuple that goes `by_address`, it reads only fields, by name.
    """

    def __init__(
        self, function: Callable[P, R], *, allocates: bool, by_address: tuple[type, ...] = ()
    ) -> None:
        self.interpreted, self._by_address = function, by_address
        self._allocates = allocates
        self._interpreted_s = 0.0
        self._variants: dict[str, Any] = {}

    def pays_to_compile(self, interpreted_s: float) -> bool:
        """Tell whether to compile work of that estimated length, given the work before it."""
        self._interpreted_s += interpreted_s
        return self._interpreted_s > PATIENCE_S

    def compiled(self, variant: str = "") -> Callable[P, R]:
        """Return the compiled function. Each `variant` of argument types is cached apart."""
        dispatcher = self._dispatcher(variant)

        def call(*arguments: Any) -> Any:
            with interrupts(wait=bool(dispatcher.overloads)):
                return dispatcher(0, 0, arguments)

        return cast("Callable[P, R]", call)

    def compiled_for(self, *arguments: P.args, **_: P.kwargs) -> Callable[P, R]:
        """Return the compiled function for arguments of exactly these types, which it trusts.

        Finding the types of large named tuples can take Numba longer than the call itself.
        """
        from numba import intp, typeof

        from systola.kernels.arena import in_arena

        with interrupts(wait=False):
            entry = self._dispatcher(_TRUSTING).compile((intp, intp, typeof(arguments)))

        def call(*same_types: Any) -> Any:
            with interrupts(wait=True):
                return in_arena(entry, same_types)

        return cast("Callable[P, R]", call)

    def packed(self, value: Any) -> Any:
        """Return an argument as `compiled_for` takes it: a list of tuples becomes an array."""
        from systola.kernels.rows import Rows

        return Rows(value, self._by_address) if isinstance(value, list) else value

    def is_cached(self) -> bool:
        """Tell whether `compiled_for` will find its work done."""
        dispatcher = self._dispatcher(_TRUSTING)
        if dispatcher.overloads:
            return True
        folder = dispatcher.stats.cache_path
        return bool(folder) and any(Path(folder).glob(f"*{dispatcher.__qualname__}*.nbi"))

    def can_cache(self) -> bool:
        return bool(self._dispatcher(_TRUSTING).stats.cache_path)

    def _dispatcher(self, variant: str) -> Any:
        if variant not in self._variants:
            with interrupts(wait=True):
                self._variants[variant] = self._new_dispatcher(variant)
        return self._variants[variant]

    def _new_dispatcher(self, variant: str) -> Any:
        from systola.kernels.translation import Unit

        function = self.interpreted
        entry = Unit(self._by_address, allocates=self._allocates).entry(function)
        # Numba names a cache file by the function, and watches only the file that defines it.
        checksum = _sources_checksum(function.__module__.partition(".")[2].partition(".")[0])
        entry.__qualname__ = f"{function.__name__}_{variant}_{checksum:x}"
        return jit(
            entry, nogil=True, error_model="numpy", _nrt=self._allocates, no_cfunc_wrapper=True
        )


@cache
def _sources_checksum(own_package: str) -> int:
    folders = (Path(__file__).parents[1] / name for name in (*SHARED_PACKAGES, own_package))
    sources = sorted(path for folder in folders for path in folder.rglob("*.py"))
    return zlib.crc32(b"".join(path.read_bytes() for path in sources))


def records(values: Sequence[Record], *, compiled: bool) -> Sequence[Record]:
    """Return dataclasses of integers in the form that a kernel reads and writes fastest."""
    if not compiled:
        return values
    import numpy as np

    names = [field.name for field in fields(cast("Any", values[0]))]
    rows = [tuple(getattr(value, name) for name in names) for value in values]
    table = np.array(rows, [(name, np.int64) for name in names])
    return cast("Sequence[Record]", table.view(np.recarray))
