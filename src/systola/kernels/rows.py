"""Sequences that never change, which compiled code reads without counting its references."""

import operator
from collections.abc import Sequence
from functools import cache
from typing import Any, get_args, get_type_hints

import numpy as np
from numba import typeof, types
from numba.core import cgutils
from numba.cpython.listobj import ListInstance
from numba.extending import (
    NativeValue,
    intrinsic,
    lower_builtin,
    models,
    register_model,
    type_callable,
    unbox,
)
from numba.np.numpy_support import as_dtype

from systola.kernels.arena import allocated
from systola.kernels.references import ADDRESS, Classes, Reference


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


@register_model(RowsType)
class _RowsModel(models.StructModel):
    def __init__(self, manager: Any, kind: RowsType) -> None:
        super().__init__(manager, kind, [("address", types.intp), ("length", types.intp)])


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


@intrinsic
def frozen(_: Any, kind: Any) -> Any:
    """Stand for `tuple` of a list, by a copy in the arena. Its members have no reference counts."""

    def emit(context: Any, builder: Any, _: Any, given: Any) -> Any:
        values = ListInstance(context, builder, kind, given[0])
        first = allocated(context, builder, kind.dtype, values.size)
        cgutils.memcpy(builder, first, values.data, values.size)
        address = builder.ptrtoint(first, cgutils.intp_t)
        return cgutils.make_anonymous_struct(builder, [address, values.size])

    return RowsType(kind.dtype, packed=False)(kind), emit
