"""Six tiny chips, and short programs that between them use all of the datapath."""

from dataclasses import replace
from math import prod
from typing import NamedTuple

import numpy as np
from systola.config import NPUConfig
from systola.program.elements import integer_range
from systola.program.encoding import Instructions
from systola.program.values import NetworkValues
from systola.rtl.emit.circuit import circuit_of
from systola.sim.numerics.seeded import seeded_values
from systola.simulation.benches import Damage
from systola.workload.layers import Axis, Operand, Product, Second, WindowLayer, Workload

QUICK_DRAM = {"dram.latency_ns": 1, "dram.bandwidth_gb_s": 1000}
CHIPS = {
    "ws": {
        "array.shape": "4x3",
        "array.acc_dtype": "int24",
        "vector.lanes": 2,
        "vector.taps": 9,
        "sram.size_kib": 0.75,
        "sram.banks": 8,
        "sram.latency_cycles": 1,
        "accumulator.size_kib": 0.5,
        "dram.bus_bits": 32,
    },
    "is": {
        "array.shape": "3x4",
        "array.dataflow": "is",
        "array.weight_dtype": "int4",
        "array.acc_dtype": "int16",
        "array.overflow": "wrap",
        "vector.lanes": 3,
        "vector.taps": 2,
        "sram.size_kib": 0.5,
        "sram.banks": 1,
        "sram.latency_cycles": 2,
        "accumulator.size_kib": 0.25,
    },
    "int4": {
        "array.shape": "8x2",
        "array.dtype": "int4",
        "array.acc_dtype": "int8",
        "array.overlap": False,
        "vector.taps": 6,
        "sram.size_kib": 0.25,
        "sram.banks": 4,
        "accumulator.size_kib": 0.25,
    },
    "int16": {
        "array.shape": "1x2",
        "array.dtype": "int16",
        "array.acc_dtype": "int48",
        "sram.size_kib": 0.25,
        "sram.banks": 1,
        "accumulator.size_kib": 0.25,
    },
    "one-beat-table": {"array.shape": "32x1", "array.dtype": "int4", "sram.size_kib": 1},
    "two-word-banks": {"array.shape": "2x2", "sram.size_kib": 1 / 16, "sram.banks": 16},
}


def chip_config(label: str) -> NPUConfig:
    return NPUConfig.load("reference", QUICK_DRAM | CHIPS[label])


class Case(NamedTuple):
    workload: Workload
    values: NetworkValues
    damage: Damage | None = None


def cases_for(label: str, config: NPUConfig) -> dict[str, Case]:
    """Each case names the chips whose differences it bears on."""
    cases = _sound(config) | _overflowing(config) | _broken(config)
    return {name: case for name, (chips, case) in cases.items() if label in chips.split()}


def _window(side: int, kernel: int, stride: int = 1, padding: int = 0, dilation: int = 1) -> Axis:
    outputs = (side + 2 * padding - (kernel - 1) * dilation - 1) // stride + 1
    return Axis(side, outputs, kernel, stride, dilation, padding)


def _conv(images: int, channels: int, n: int, *axes: Axis, **more: object) -> Product:
    m, taps = images * prod(x.outputs for x in axes), prod(x.kernel for x in axes)
    return Product("conv", "conv", m, channels * taps, n, axes=axes, bias=True, **more)


def _pool(images: int, channels: int, *axes: Axis, **more: object) -> WindowLayer:
    m = images * prod(x.outputs for x in axes)
    return WindowLayer("pool", "pool", m, channels, axes=axes, **more)


def _product(m: int, k: int, n: int, **more: object) -> Product:
    return Product("product", "gemm", m, k, n, **more)


def _pair(m: int, channels: int, kind: str = "add", fused: tuple[str, ...] = ()) -> WindowLayer:
    return WindowLayer(kind, kind, m, channels, second=Second(Operand(), kind, fused))


def _case(
    config: NPUConfig, *layers: Product | WindowLayer, damage: Damage | None = None, **finish: int
) -> Case:
    workload = Workload("case", layers)
    values = seeded_values(config, workload)
    changed = [replace(x, finish=x.finish._replace(**finish)) for x in values.layers]
    return Case(workload, replace(values, layers=changed), damage)


def _sound(config: NPUConfig) -> dict[str, tuple[str, Case]]:
    def case(*layers: Product | WindowLayer, **more: object) -> Case:
        return _case(config, *layers, **more)

    same, halving, strided = _window(4, 3, padding=1), _window(5, 2, 2), _window(7, 3, 2, 1)
    deep = _window(3, 2, padding=1, dilation=2), _window(3, 2), _window(3, 2, 2, 1)
    added, every = Second(Operand()), "ws is int4 int16"
    narrow = {"first_low": -5, "first_high": 6, "low": -4, "high": 3, "zero": 1}
    twice = {"rounds_twice": 1, "last_rounds_twice": 1}
    # Halves, which the two ways of rounding take to different sides.
    halves = {"first_multiplier": 2**30, "second_multiplier": 2**30, "last_multiplier": 2**30}
    halves |= {"first_shift": 51, "second_shift": 51, "last_shift": 32}
    huge = case(_product(3, 2, 2))
    unshifted = [replace(x, shift=0 * x.shift) for x in huge.values.layers]
    return {
        "product": (every, case(_product(5, 9, 7, bias=True, fused=("sigmoid",)), **twice)),
        "one row": ("ws is", case(_product(1, 13, 4), rounds_twice=0)),
        "two rows": ("ws int16", case(_product(2, 9, 2))),
        "three rows": ("int16 two-word-banks", case(_product(3, 4, 2))),
        "whole sums": (every, case(_product(5, 3, 5, bias=True, full_width=True))),
        "rectified sums": ("ws", case(_product(3, 2, 4, full_width=True, fused=("relu",)))),
        "tiles": ("ws is", case(_product(19, 22, 7, bias=True))),
        "long sums": ("is", case(_product(4, 150, 3))),
        "convolution": ("ws is int4", case(_conv(2, 2, 4, _window(3, 3, padding=1), halving))),
        "volume": ("ws", case(_conv(2, 1, 2, *deep))),
        "boxes": ("is", case(_conv(2, 3, 2, *(_window(3, 2),) * 3, count=6))),
        "groups": ("ws is", case(_conv(1, 5, 4, _window(6, 2), count=2))),
        "packs": ("ws int4", case(_conv(1, 2, 1, _window(4, 1), count=5))),
        "depthwise": ("ws is int4", case(_conv(2, 1, 1, same, strided, count=4))),
        "wide depthwise": ("ws", case(_conv(1, 1, 1, _window(5, 4), _window(6, 5), count=2))),
        "greatest": ("ws is", case(_pool(1, 3, halving, strided, takes_greatest=True))),
        "average": ("ws is", case(_pool(1, 3, same, strided, skips_padding=True))),
        "skip": ("is int4", case(_product(5, 3, 6, second=added, fused=("relu",)))),
        "difference": ("ws", case(_pair(9, 3), negates_first=1, negates_second=0, second_zero=9)),
        "halves": ("ws", case(_pair(9, 3), negates_second=1, negates_first=0, **halves, **twice)),
        "halves up": ("ws", case(_pair(9, 3), negates_first=1, **halves, last_rounds_twice=0)),
        "a vanishing term": ("ws", case(_pair(9, 3), **halves | {"first_shift": 100})),
        "the longest shift": ("ws", case(_pair(9, 3), **halves | {"first_shift": 64})),
        "a run of many bursts": ("ws", case(_product(19, 22, 7), damage=_lengthen)),
        "a huge term": ("ws", case(_pair(9, 3), second_shift=23)),
        "past 32 bits": ("ws", huge._replace(values=replace(huge.values, layers=unshifted))),
        "one position": ("int16", case(_pool(1, 2, _window(3, 3), _window(3, 3)))),
        "gate": ("ws int16", case(_pair(5, 3, "mul", ("sigmoid",)), second_zero=-3)),
        "clamps": ("int4", case(_pair(12, 4), **narrow)),
        "a table": ("one-beat-table", case(_product(24, 2, 2, fused=("sigmoid",)))),
        "too long a table": ("int4", case(_product(16, 2, 4, fused=("sigmoid",)), damage=_overrun)),
        "rings": ("ws is", case(_conv(1, 2, 3, same, _window(2, 1), second=added), damage=_turn)),
    }


def _overrun(instructions: Instructions) -> None:
    instructions["table_beats"] += instructions["table_beats"] != 0


def _lengthen(instructions: Instructions) -> None:
    """The first weights take beats that reach across three bursts, from the image's start."""
    instructions["b_dram"][0], instructions["b_beats"][0] = 0, 600


def _turn(instructions: Instructions) -> None:
    """Start each tensor two rows into its buffer, which becomes a ring."""
    for name, rows, step in (
        ("a", instructions["y_count"], "y_step"),
        ("c", instructions["c_rows"], "c_row_step"),
        ("second", instructions["c_rows"], "second_row_step"),
    ):
        instructions[f"{name}_ring_bits"] = bits = rows * instructions[step]
        instructions[f"{name}_ring_end"] = instructions[f"{name}_address"] + bits
        instructions[f"{name}_address"] += 2 * instructions[step]


def _overflowing(config: NPUConfig) -> dict[str, tuple[str, Case]]:
    """There is one flag, so each adder that can raise it has a program to itself."""

    def largest(layer: Product, bias: int = 0, weight: int = 7) -> Case:
        workload, values, *_ = _case(config, layer)
        [seeded], high = values.layers, integer_range(config.activation_dtype)[1]
        weights = np.full_like(seeded.weights, weight)
        numbers = replace(seeded, weights=weights, bias=np.full_like(seeded.bias, bias))
        given = {key: np.full_like(x, high) for key, x in values.given.items()}
        return Case(workload, NetworkValues([numbers], given))

    most = integer_range(config.acc_dtype)[1]
    return {
        "overflow in the array": ("int4", largest(_product(1, 4, 2, full_width=True))),
        "overflow over k": ("int4", largest(_product(1, 48, 2, full_width=True), weight=1)),
        "wrap over k": ("is", largest(_product(1, 48, 2, full_width=True))),
        "overflow in a lane": ("int4", largest(_conv(1, 1, 1, *(_window(3, 2),) * 2, count=2))),
        "overflow of a bias": ("ws is", largest(_product(1, 1, 1, bias=True), most)),
    }


def _broken(config: NPUConfig) -> dict[str, tuple[str, Case]]:
    """Each breaks one rule. The bus bench breaks the others."""
    circuit, second = circuit_of(config), Second(Operand())
    sram_bits, records = circuit.depth_words * circuit.word_width, circuit.scale_records
    small, tall = _product(9, 9, 3, bias=True, second=second), _product(28, 2, 3, second=second)
    tiled = _product(16, 24, 6)

    def changed(guards: str, layer: Product = small, **fields: int | str) -> tuple[str, Case]:
        """Change the instructions whose `guards` are not 0. A name stands for that field."""

        def damage(instructions: Instructions) -> None:
            chosen = np.all([instructions[name] != 0 for name in guards.split()], axis=0)
            for name, value in fields.items():
                new = instructions[value][chosen] if isinstance(value, str) else value
                instructions[name][chosen] = new

        return "ws", _case(config, layer, damage=damage)

    return {
        "a beat past a record": changed("scales_beats", scales_beats=5, scales_runs=1),
        "a and b in one bank": changed("engine", b_address="a_address", shared=0),
        "a and b, each in one word": changed(
            "engine", _product(9, 8, 1), b_address="a_address", shared=0
        ),
        "c and the second in one bank": changed(
            "c_rows", tall, second_address="c_address", shared=0
        ),
        "c and a in one bank": changed("c_rows engine", tiled, c_address="a_address", shared=0),
        "c and b in one bank": changed("c_rows engine", tiled, c_address="b_address", shared=0),
        "a second past the SRAM": changed("c_rows", second_address=sram_bits),
        "weights past the SRAM": changed("engine", b_address=sram_bits),
        "too many scales": changed("scales_beats", scales_runs=records + 1, scales_stride=0),
        "too many columns": changed("c_rows", c_groups=records // 2 + 1, c_rows=1),
        "too many rows": changed("engine", x_count=circuit.acc_rows + 1, x_step=0),
    }
