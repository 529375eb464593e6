"""The buffer in which a kernel makes tuples. It fills from one end, and each call starts anew."""

from collections.abc import Callable
from threading import Lock
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import (
    intrinsic,
)


class ArenaFullError(MemoryError):
    pass


FIRST_ARENA_BYTES = 2**24
_arena_lock = Lock()
_arenas: list[tuple[Any, int, int]] = []


def in_arena(entry: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
    """Call a kernel, and again with a larger arena for as long as it fills its own."""
    with _arena_lock:
        size = 0 if _arenas else FIRST_ARENA_BYTES
        while True:
            if size:
                buffer = np.empty(size, np.uint8)
                _arenas[:] = [(buffer, buffer.ctypes.data, buffer.ctypes.data + size)]
            buffer, start, limit = _arenas[0]
            try:
                return entry(start, limit, arguments)
            except ArenaFullError:
                size = 8 * len(buffer)


def _end(builder: Any, end: str) -> Any:
    """Return the variable with the address of the arena's `free` part, or of its `limit`."""
    name = f"systola_arena_{end}"
    if name not in builder.module.globals:
        variable = ir.GlobalVariable(builder.module, cgutils.intp_t, name)
        variable.linkage, variable.initializer = "linkonce_odr", cgutils.intp_t(0)
    return builder.module.globals[name]


@intrinsic
def open_arena(_: Any, start: Any, limit: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, addresses: Any) -> None:
        for end, address in zip(("free", "limit"), addresses, strict=True):
            builder.store(address, _end(builder, end))

    return types.none(start, limit), emit


def allocated(context: Any, builder: Any, kind: Any, count: Any) -> Any:
    stored, free = context.get_data_type(kind), builder.load(_end(builder, "free"))
    rest = builder.add(free, builder.mul(count, free.type(context.get_abi_sizeof(stored))))
    is_full = builder.icmp_unsigned(">", rest, builder.load(_end(builder, "limit")))
    with cgutils.if_unlikely(builder, is_full):
        context.call_conv.return_user_exc(builder, ArenaFullError)
    builder.store(rest, _end(builder, "free"))
    return builder.inttoptr(free, stored.as_pointer())
