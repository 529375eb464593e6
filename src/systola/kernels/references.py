"""Large named tuples that compiled code passes by address, as the interpreter does.

Numba copies a tuple's every field at each call, which for a machine or a layer costs more than
most functions do, both to compile and to run. A kernel's arguments lie on its stack. What it makes
itself lies in the arena.
"""

from collections.abc import Callable
from hashlib import sha256
from inspect import Parameter, Signature, signature
from typing import Any

from llvmlite import ir
from numba import typeof, types
from numba.core import cgutils
from numba.core.typing.templates import AttributeTemplate
from numba.extending import (
    box,
    infer_getattr,
    intrinsic,
    lower_getattr_generic,
    models,
    register_model,
)

from systola.kernels.arena import allocated

Classes = tuple[type, ...]
"""The named tuples that go by address."""


ADDRESS = ir.IntType(7).as_pointer()
"""A type that nothing else has, by which a parameter is known as a reference."""


class Reference(types.Type):
    def __init__(self, target: Any) -> None:
        self.target = target
        # Numba tells types apart by their names, and writes those into every symbol and message.
        digest = sha256(target.name.encode()).hexdigest()[:12]
        super().__init__(f"{target.instance_class.__name__}_{digest}")


@register_model(Reference)
class _ReferenceModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Reference) -> None:
        super().__init__(manager, kind, ADDRESS)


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
            whole = allocated(context, builder, target, cgutils.intp_t(1))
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
            if context.enable_nrt:
                context.nrt.incref(builder, kind, value)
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
        def emit(context: Any, builder: Any, _: Any, given: Any) -> Any:
            return lent(context, builder, kind, given[0])

        return lent_type(kind)(kind), emit

    return lend
