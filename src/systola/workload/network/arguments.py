"""Checks on what users pass to a `Network`. Each `where` starts a message."""

from collections.abc import Sequence
from numbers import Integral

from systola.errors import SystolaError, printable, quote, suggest
from systola.workload.layers import MAX_AXES, Axis
from systola.workload.sizes import check_size

Shape = tuple[int, ...]
Sizes = int | Sequence[int]
"""One for all axes, or one for each."""
Padding = str | int | Sequence[int | Sequence[int]]

ACTIVATIONS = (
    *("relu", "relu6", "clip", "leakyrelu", "elu", "gelu", "silu", "mish"),
    *("sigmoid", "hardsigmoid", "hardswish", "softplus", "tanh"),
)


def check_name(name: object, where: str) -> str:
    if not isinstance(name, str) or not name.strip():
        raise SystolaError(f"{where} is {quote(name)}; give some text, such as 'stem'")
    return printable(name)


def check_flag(flag: object, where: str) -> bool:
    if not isinstance(flag, bool):
        raise SystolaError(f"{where} is {quote(flag)}; give True or False")
    return flag


def is_list(given: object) -> bool:
    return isinstance(given, Sequence) and not isinstance(given, str | bytes)


def listed(given: object) -> list[object]:
    return list(given) if isinstance(given, Sequence) and is_list(given) else [given]


def input_shape(given: object, where: str) -> Shape:
    sizes = listed(given)
    if not 1 <= len(sizes) <= 1 + MAX_AXES:
        raise SystolaError(
            f"{where} has {len(sizes)} sizes; give the channels and then at most three axes, "
            "without the batch, as in (3, 224, 224)"
        )
    return tuple(check_size(size, f"{where}'s size") for size in sizes)


def functions(activation: object, where: str) -> tuple[str, ...]:
    if activation is None:
        return ()
    # So that `leaky_relu` and `LeakyReLU` are both understood.
    name = activation.lower().replace("_", "") if isinstance(activation, str) else ""
    if name not in ACTIVATIONS:
        raise SystolaError(
            f"{where}: unknown activation {quote(activation)}; {suggest(name, ACTIVATIONS)}"
        )
    return (name,)


def _for_each_axis(given: object, axes: int, where: str) -> list[object]:
    values = listed(given) if is_list(given) else [given] * axes
    if len(values) != axes:
        raise SystolaError(
            f"{where} is {quote(given)}, but the tensor has {axes} {'axes' if axes > 1 else 'axis'}"
            " after its channels; give one number for all, or one for each"
        )
    return values


def sizes_of(given: object, axes: int, where: str) -> Shape:
    return tuple(check_size(size, where) for size in _for_each_axis(given, axes, where))


def window_axes(
    sides: Shape, kernel: object, stride: object, dilation: object, padding: object, where: str
) -> tuple[Axis, ...]:
    kernels, strides, dilations = (
        sizes_of(given, len(sides), f"{where}: {what}")
        for what, given in (("kernel", kernel), ("stride", stride), ("dilation", dilation))
    )
    paddings = _for_each_axis(padding, len(sides), f"{where}: padding")
    axes = []
    for side, taps, step, gap, pad in zip(
        sides, kernels, strides, dilations, paddings, strict=True
    ):
        reach = (taps - 1) * gap + 1
        before, after = margins(pad, reach - 1, where)
        if reach > before + side + after:
            raise SystolaError(
                f"{where}: the window spans {reach:,} cells, but an axis has only "
                f"{before + side + after:,} with its padding; use a smaller kernel, more padding "
                "or a larger input"
            )
        axes.append(
            Axis(side, (before + side + after - reach) // step + 1, taps, step, gap, before)
        )
    return tuple(axes)


def margins(padding: object, same: int, where: str) -> tuple[int, int]:
    """Return the cells before and after one axis. Of the `same` cells, an odd one goes after."""
    if isinstance(padding, str) and padding.lower() in ("same", "valid"):
        cells = same if padding.lower() == "same" else 0
        return cells // 2, cells - cells // 2
    pair = listed(padding) if is_list(padding) else [padding] * 2
    whole = [int(x) for x in pair if isinstance(x, Integral) and not isinstance(x, bool)]
    if not len(whole) == len(pair) == 2 or min(whole) < 0:
        raise SystolaError(
            f"{where}: padding is {quote(padding)}; give 'same', 'valid', a whole number of 0 or "
            "more, or for each axis a number or a pair (before, after)"
        )
    before, after = (x and check_size(x, f"{where}: padding") for x in whole)
    return before, after
