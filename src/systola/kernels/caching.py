"""Numba's cache of machine code, which may save time but never stops a run."""

from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from typing import Any, ParamSpec, TypeVar, cast

P = ParamSpec("P")
R = TypeVar("R")


def jit(function: Callable[P, R], **options: Any) -> Callable[P, R]:
    """Compile with Numba. Its cache is used where there is one, and rebuilt if it is damaged."""
    from numba import njit

    base: Any = import_module("numba.core.caching").FunctionCache

    class ForgivingCache(base):  # type: ignore[misc]
        def load_overload(self, sig: Any, target_context: Any) -> Any:
            try:
                return super().load_overload(sig, target_context)
            except Exception:  # Unpickling a damaged file can raise anything.
                with suppress(OSError):
                    self.flush()
                return None

        def save_overload(self, sig: Any, data: Any) -> None:
            with suppress(Exception):
                super().save_overload(sig, data)

    dispatcher: Any = njit(**options)(function)
    with suppress(RuntimeError):  # Numba found no folder that it may write to.
        dispatcher._cache = ForgivingCache(function)
    return cast("Callable[P, R]", dispatcher)
