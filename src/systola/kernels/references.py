"""Large named tuples that compiled code passes by address, as the interpreter does.

Numba copies a tuple's every field at each call, which for a machine or a layer costs more than
most functions do, both to compile and to run. A kernel's arguments lie on its stack. What it makes
itself lies in an *arena*, a buffer that is filled from one end and used again by the next call.
"""

import operator
from collections.abc import Callable, Sequence
from functools import cache
from hashlib import sha256
from inspect import Parameter, Signature, signature
from threading import Lock
from typing import Any, get_args, get_type_hints

import numpy as np
from llvmlite import ir
from numba import typeof, types
from numba.core import cgutils
from numba.core.typing.templates import AttributeTemplate
from numba.cpython.listobj import ListInstance
from numba.extending import (
    NativeValue,
    box,
    infer_getattr,
    intrinsic,
    lower_builtin,
    lower_getattr_generic,
    models,
    register_model,
    type_callable,
    unbox,
)
from numba.np.numpy_support import as_dtype

Classes = tuple[type, ...]
"""The named tuples that go by address."""


class ArenaFullError(MemoryError):
    pass


ADDRESS = ir.IntType(7).as_pointer()
"""A type that nothing else has, by which a parameter is known as a reference."""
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


class Reference(types.Type):
    def __init__(self, target: Any) -> None:
        self.target = target
        # Numba tells types apart by their names, and writes those into every symbol and message.
        digest = sha256(target.name.encode()).hexdigest()[:12]
        super().__init__(f"{target.instance_class.__name__}_{digest}")


class RowsType(types.Type):
    """A sequence that never changes. Rows that go by address lie in it whole if it is `packed`."""

    def __init__(self, row: Any, *, packed: bool) -> None:
        self.row, self.packed = row, packed
        super().__init__(f"Rows({row}, {packed})")


class Rows:
    """A list of numbers, or of named tuples of them, packed for a kernel."""

    def __init__(self, values: Sequence[Any], classes: Classes) -> None:
        self._numba_type_, dtype = _rows_type(type(values[0]), classes)
        self._packed = np.array(values, dtype)
        self.address, self.length = self._packed.ctypes.data, len(values)


@cache
def _rows_type(row_class: type, classes: Classes) -> tuple[RowsType, Any]:
    row = _annotated_type(row_class)
    return RowsType(Reference(row) if row_class in classes else row, packed=True), _dtype(row)


def _annotated_type(annotation: Any) -> Any:
    if annotation in (bool, int, float):
        return typeof(annotation())
    if members := get_args(annotation):
        return types.BaseTuple.from_types([_annotated_type(x) for x in members])
    members = tuple(get_type_hints(annotation).values())
    return types.BaseTuple.from_types([_annotated_type(x) for x in members], annotation)


def _dtype(kind: Any) -> Any:
    if isinstance(kind, types.BaseTuple):
        return np.dtype([("", _dtype(member)) for member in kind.types], align=True)
    return as_dtype(kind)


@register_model(Reference)
class _ReferenceModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Reference) -> None:
        super().__init__(manager, kind, ADDRESS)


@register_model(RowsType)
class _RowsModel(models.StructModel):
    def __init__(self, manager: Any, kind: RowsType) -> None:
        super().__init__(manager, kind, [("address", types.intp), ("length", types.intp)])


def _typed_address(context: Any, builder: Any, kind: Any, address: Any) -> Any:
    return builder.bitcast(address, context.get_data_type(kind).as_pointer())


@infer_getattr
class _Fields(AttributeTemplate):
    key = Reference

    def generic_resolve(self, kind: Reference, name: str) -> Any:
        return kind.target[kind.target.fields.index(name)]


@lower_getattr_generic(Reference)
def _field(context: Any, builder: Any, kind: Reference, value: Any, name: str) -> Any:
    at, whole = kind.target.fields.index(name), _typed_address(context, builder, kind.target, value)
    return context.unpack_value(builder, kind.target[at], cgutils.gep(builder, whole, 0, at))


@box(Reference)
def _box(kind: Reference, value: Any, c: Any) -> Any:
    whole = _typed_address(c.context, c.builder, kind.target, value)
    return c.box(kind.target, c.context.unpack_value(c.builder, kind.target, whole))


@unbox(RowsType)
def _unbox(kind: RowsType, rows: Any, c: Any) -> Any:
    numbers = []
    for name in ("address", "length"):
        number = c.pyapi.object_getattr_string(rows, name)
        numbers.append(c.pyapi.number_as_ssize_t(number))
        c.pyapi.decref(number)
    return NativeValue(cgutils.make_anonymous_struct(c.builder, numbers))


@type_callable(len)
def _length_type(_: Any) -> Any:
    return lambda rows: types.intp if isinstance(rows, RowsType) else None


@lower_builtin(len, RowsType)
def _length(context: Any, builder: Any, _: Any, given: Any) -> Any:
    return builder.extract_value(given[0], 1)


@type_callable(operator.getitem)
def _row_type(_: Any) -> Any:
    return lambda rows, at: rows.row if isinstance(rows, RowsType) else None


@lower_builtin(operator.getitem, RowsType, types.Integer)
def _row(context: Any, builder: Any, call: Any, given: Any) -> Any:
    """An index counts from the start, and is not checked."""
    (rows, at), row = given, call.return_type
    is_in_place = call.args[0].packed and isinstance(row, Reference)
    stored = context.get_data_type(row.target if is_in_place else row)
    first = builder.inttoptr(builder.extract_value(rows, 0), stored.as_pointer())
    address = builder.gep(first, [at])
    return (
        builder.bitcast(address, ADDRESS)
        if is_in_place
        else context.unpack_value(builder, row, address)
    )


def _arena(builder: Any, end: str) -> Any:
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
            builder.store(address, _arena(builder, end))

    return types.none(start, limit), emit


def _allocated(context: Any, builder: Any, kind: Any, count: Any) -> Any:
    stored, free = context.get_data_type(kind), builder.load(_arena(builder, "free"))
    rest = builder.add(free, builder.mul(count, free.type(context.get_abi_sizeof(stored))))
    is_full = builder.icmp_unsigned(">", rest, builder.load(_arena(builder, "limit")))
    with cgutils.if_unlikely(builder, is_full):
        context.call_conv.return_user_exc(builder, ArenaFullError)
    builder.store(rest, _arena(builder, "free"))
    return builder.inttoptr(free, stored.as_pointer())


@intrinsic
def frozen(_: Any, kind: Any) -> Any:
    """Stand for `tuple` of a list, by a copy in the arena. Its members have no reference counts."""

    def emit(context: Any, builder: Any, _: Any, given: Any) -> Any:
        values = ListInstance(context, builder, kind, given[0])
        first = _allocated(context, builder, kind.dtype, values.size)
        cgutils.memcpy(builder, first, values.data, values.size)
        address = builder.ptrtoint(first, cgutils.intp_t)
        return cgutils.make_anonymous_struct(builder, [address, values.size])

    return RowsType(kind.dtype, packed=False)(kind), emit


def like(function: Callable[..., Any], typing: Callable[..., Any]) -> Any:
    """Return an intrinsic with the parameters of `function`. `typing` is given all their types."""
    parameters = signature(function)

    def define(_: Any, *positional: Any, **named: Any) -> Any:
        given = parameters.bind(*positional, **named)
        given.apply_defaults()
        return typing(*(x if isinstance(x, types.Type) else typeof(x) for x in given.args))

    context = Parameter("typing_context", Parameter.POSITIONAL_ONLY)
    define.__signature__ = Signature([context, *parameters.parameters.values()])
    define.__name__ = function.__name__
    return intrinsic(define)


def constructor(named_tuple: type) -> Any:
    """Return what makes such a tuple in the arena. Its members have no reference counts."""

    def typing(*members: Any) -> Any:
        target = types.BaseTuple.from_types([types.unliteral(x) for x in members], named_tuple)

        def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
            whole = _allocated(context, builder, target, cgutils.intp_t(1))
            context.pack_value(builder, target, context.make_tuple(builder, target, values), whole)
            return builder.bitcast(whole, ADDRESS)

        return Reference(target)(*target), emit

    return like(named_tuple, typing)


def lender(classes: Classes) -> Any:
    """Return what turns a tuple of arguments into one with references to the caller's stack."""

    def lent_type(kind: Any) -> Any:
        if not isinstance(kind, types.BaseTuple):
            return kind
        named_tuple = getattr(kind, "instance_class", None)
        target = types.BaseTuple.from_types([lent_type(x) for x in kind.types], named_tuple)
        return Reference(target) if named_tuple in classes else target

    def lent(context: Any, builder: Any, kind: Any, value: Any) -> Any:
        if not isinstance(kind, types.BaseTuple):
            context.enable_nrt and context.nrt.incref(builder, kind, value)
            return value
        pairs = zip(kind.types, cgutils.unpack_tuple(builder, value), strict=True)
        result = lent_type(kind)
        target = getattr(result, "target", result)
        value = context.make_tuple(builder, target, [lent(context, builder, *x) for x in pairs])
        if result is target:
            return value
        whole = cgutils.alloca_once(builder, context.get_data_type(target))
        context.pack_value(builder, target, value, whole)
        return builder.bitcast(whole, ADDRESS)

    @intrinsic
    def lend(_: Any, kind: Any) -> Any:
        return lent_type(kind)(kind), lambda context, builder, _, x: lent(
            context, builder, kind, *x
        )

    return lend
