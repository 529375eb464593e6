"""The keys that a fit can tune, their ranges, and those that it tunes unless it is told."""

from collections.abc import Callable, Mapping, Sequence
from operator import attrgetter

from systola.config.device import Device
from systola.errors import SystolaError, suggest
from systola.studies.validation.errors import Chip, changed
from systola.studies.validation.measurements import Measurement

Settings = Mapping[str, float | None]

MAX_KEYS = 4
LAYER_KEYS = ("dispatch_us", "dram.efficiency", "dram.latency_ns", "clock_ghz")
CYCLE_KEYS = ("dispatch_us", "dram.efficiency", "dram.latency_ns", "vector.lanes")
"""Counted cycles say nothing of the clock, so its place goes to the vector unit."""
NETWORK_KEYS = ("dispatch_us", "software.result_ns", "software.layer_us", "dram.efficiency")
TOKEN_KEYS = (
    "software.kv_reread_gb_s",
    "software.language_result_ns",
    "software.layer_us",
    "software.efficiency",
)
DEVICE_KEYS = ("launch_us", "bandwidth_gb_s", "peak_tops")
OTHER_KEYS = ("dram.bandwidth_gb_s", "system.link_latency_us")
DESIGN_KEYS = tuple(dict.fromkeys(LAYER_KEYS + CYCLE_KEYS + NETWORK_KEYS + TOKEN_KEYS + OTHER_KEYS))
LEAST_SHARE = {"clock_ghz": 1 / 4, "peak_tops": 1 / 16}
LEAST_OTHER_SHARE = 1 / 32
LATENCY_RANGE_NS = (10.0, 10_000.0)
_DERIVED = {
    "vector.lanes": "vector_lanes",
    "dram.bandwidth_gb_s": "dram_peak_gb_s",
    "dram.efficiency": "dram_efficiency",
}


def chosen_keys(
    chip: Chip, asked: Sequence[str], rows: Sequence[Measurement], *, counts_cycles: bool
) -> tuple[str, ...]:
    """Unasked, there is at most one key for every two rows."""
    if not asked:
        return _usual_keys(chip, rows, counts_cycles)[: max(1, len(rows) // 2)]
    known = DEVICE_KEYS if isinstance(chip, Device) else DESIGN_KEYS
    keys = tuple(dict.fromkeys(key.strip().lower() for key in asked))
    if unknown := [key for key in keys if key not in known]:
        raise SystolaError(f"--fit-keys: cannot fit {unknown[0]!r}; {suggest(unknown[0], known)}")
    if len(keys) > MAX_KEYS:
        raise SystolaError(f"--fit-keys: at most {MAX_KEYS} parameters are fitted; drop one")
    if counts_cycles and "clock_ghz" in keys:
        raise SystolaError("--fit-keys: cycles say nothing of clock_ghz; add --clock-ghz")
    return keys


def _usual_keys(chip: Chip, rows: Sequence[Measurement], counts_cycles: bool) -> tuple[str, ...]:
    if isinstance(chip, Device):
        return DEVICE_KEYS
    if all(x.workload.language and x.workload.language.decode_positions for x in rows):
        return TOKEN_KEYS
    if 2 * sum(len(x.workload.layers) > 1 for x in rows) > len(rows):
        return NETWORK_KEYS
    if chip.software.efficiency < 1:  # It does what a lower clock would, and it can also rise.
        return *LAYER_KEYS[:-1], "software.efficiency"
    return CYCLE_KEYS if counts_cycles else LAYER_KEYS


def added_cost(chip: Chip, key: str) -> Callable[[float], float | None] | None:
    """For a key that only adds time, return the value that adds so many of a modest amount."""
    if key.endswith("_us"):
        return lambda amount: min(1e7, 10 * amount)
    if isinstance(chip, Device):
        return None
    lane_ns, dram_gb_s = 1 / (chip.vector_lanes * chip.clock_ghz), chip.dram_peak_gb_s
    if key.endswith("result_ns"):
        return lambda amount: min(1e6, 16 * lane_ns * amount)
    costs: dict[str, Callable[[float], float | None]] = {
        "software.efficiency": lambda amount: max(0.01, 1 / (1 + amount / 4)),
        "software.kv_reread_gb_s": lambda x: min(1e9, max(0.001, dram_gb_s / x)) if x else None,
    }
    return costs.get(key)


def range_of(chip: Chip, key: str) -> tuple[float, float]:
    """Return the slow end and the quick end of a key that is no added cost."""
    if key == "dram.latency_ns":
        return LATENCY_RANGE_NS[1], LATENCY_RANGE_NS[0]
    if key == "dram.efficiency":
        return LEAST_OTHER_SHARE, 1.0
    given, least = given_value(chip, key), 1 if key == "vector.lanes" else 0.001
    assert given
    return min(given, max(given * LEAST_SHARE.get(key, LEAST_OTHER_SHARE), least)), given


def given_value(chip: Chip, key: str) -> float | None:
    if isinstance(chip, Device) and key == "peak_tops":
        return max(chip.peak_tops.values())
    value = attrgetter(_DERIVED.get(key, key))(chip)
    return None if value is None else float(value)


def rounded(key: str, value: float | None) -> float | None:
    return value and (round(value) if key == "vector.lanes" else float(f"{value:.4g}"))


def with_settings(chip: Chip, settings: Settings) -> Chip:
    """A device's peaks keep their ratios."""
    values = dict(settings)
    if isinstance(chip, Device) and (largest := values.pop("peak_tops", None)):
        share, peaks = largest / max(chip.peak_tops.values()), chip.peak_tops.items()
        values |= {f"peak_tops.{dtype}": rounded("", peak * share) for dtype, peak in peaks}
    return changed(chip, values)
