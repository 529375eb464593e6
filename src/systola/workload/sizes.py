"""Checks on the sizes that users give, and on the counts that follow from them."""

from numbers import Integral

from systola.errors import MAX_COUNT, SystolaError, check_count, quote
from systola.workload.layers import Attention, Computed, Workload


def check_size(size: object, where: str) -> int:
    """Return `size` as a plain int, if it is a whole number from 1 to the largest count."""
    if type(size) is int and 0 < size <= MAX_COUNT:
        return size
    if isinstance(size, bool) or not isinstance(size, Integral):
        raise SystolaError(f"{where} is {quote(str(size))}; give a whole number of 1 or more")
    if abs(int(size)) > MAX_COUNT:
        raise SystolaError(f"{where} does not fit a signed 64-bit count; use a smaller size")
    if int(size) < 1:
        raise SystolaError(f"{where} is {size}; give a whole number of 1 or more")
    return int(size)


def parse_size(text: str, where: str) -> int:
    if not text.isdecimal():
        return check_size(text, where)
    # Twenty digits are too many already, and int() is slow on thousands.
    return check_size(int(text.lstrip("0")[:20] or "0"), where)


def check_counts(workload: Workload) -> Workload:
    """Return `workload`, unless one of its counts is past 64 bits."""
    check_count(workload.macs, workload.name, "MACs")
    check_count(workload.parameters, workload.name, "parameters")
    check_count(workload.batch, workload.name, "inputs")
    for layer in workload.layers:
        where = f"{workload.name}, layer {layer.name}"
        if isinstance(layer, Computed):
            check_count(layer.results * layer.taps, where, "operations")
            elements = layer.input_elements
        elif isinstance(layer, Attention):
            elements = layer.count * layer.k * (layer.m + layer.n)
        else:
            check_count(layer.operations, where, "operations")
            elements = max(layer.results, layer.a_elements, layer.b_elements)
        check_count(elements, where, "elements")
    return workload
