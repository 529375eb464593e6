"""Quantities and the values of keys, as every report writes them."""

from collections.abc import Sequence

TIMES = ("ns", "µs", "ms", "s")
ENERGIES = ("pJ", "nJ", "µJ", "mJ", "J", "kJ", "MJ")
POWERS = ("µW", "mW", "W", "kW")
SIZES = ("B", "kB", "MB", "GB", "TB", "PB", "EB")


def figure(value: float) -> str:
    """Return three significant digits, or all the digits before the point."""
    rounded = float(f"{value:.3g}")
    if rounded >= 1e15 or 0 < rounded < 1e-3:
        return f"{value:.2e}"
    if rounded >= 100 or rounded == 0:
        return f"{value:,.0f}"
    return f"{value:#.3g}"


def scaled(value: float, units: Sequence[str]) -> str:
    """Return `value`, given in the first of `units`, in the one that suits; each is 1000× more."""
    step = 0
    while value >= 999.5 and step < len(units) - 1:
        value /= 1000
        step += 1
    digits = str(value) if isinstance(value, int) else figure(value)
    return f"{digits} {units[step]}".rstrip()


def count(value: float) -> str:
    return scaled(value, ("", "k", "M", "G", "T", "P", "E"))


def duration(time_s: float) -> str:
    return scaled(time_s * 1e9, TIMES)


def energy(energy_pj: float) -> str:
    return scaled(energy_pj, ENERGIES)


def power(power_w: float) -> str:
    return scaled(power_w * 1e6, POWERS)


def size(size_bytes: float) -> str:
    return scaled(size_bytes, SIZES)


def area(area_mm2: float) -> str:
    return f"{figure(area_mm2)} mm²"


def percent(fraction: float) -> str:
    """Round to whole percent, but never to none or all when that is untrue."""
    if 0 < fraction < 0.001:
        return "<0.1%"
    if 0 < fraction < 0.0995 or 0.995 <= fraction < 1 - 1e-9:
        return f"{min(fraction, 0.999):.1%}"
    return f"{fraction:.0%}"


def accuracy(fraction: float) -> str:
    return f"{fraction:.1%}"


def plural(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def typed(value: object, *, exact: bool = False) -> str:
    """Write a key's value as it would be typed. Unless `exact`, a float keeps ten digits."""
    if value is None:
        return "auto"
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return repr(value).removesuffix(".0") if exact else f"{value:.10g}"
    return str(value)
