"""The `textbook` level: the classroom formula for one weight-stationary array.

It ignores stalls, area and real reuse on purpose, and may break the laws of the other levels.
"""

from math import ceil

from systola.config import NPUConfig
from systola.config.machine import ACTIVATION, ROLES, Machine, ceil_div, exact, machine_of
from systola.dtypes import BITS, Dtype
from systola.model.cost.energy import EnergyParts
from systola.model.cost.ideal import ideal_cycles
from systola.model.cost.job import job_of
from systola.model.cost.shape import matmul_shape
from systola.model.cost.sums import Sums, no_sums
from systola.model.levels.figures import Cost, combined, delayed
from systola.model.results import Causes
from systola.workload.layers import Attention, Product, Workload

DISPATCH_NS = 1000
DRAM_PJ_PER_BYTE = 100
SRAM_PJ_PER_BYTE = 5
MAC_PJ: dict[Dtype, float] = {"int4": 0.08, "int8": 0.20, "bf16": 1.00, "fp16": 1.10, "fp32": 3.70}
# Estimates: each continues the ratio between its two nearest listed types of the same kind.
INTERPOLATED_MAC_PJ: dict[Dtype, float] = {"int16": 0.50, "fp8": 0.33}


def textbook_notes(config: NPUConfig) -> list[str]:
    notes = [
        "The textbook formula takes one weight-stationary array, padded tiles of array.dtype, "
        "1 µs of dispatch for each product, and no vector work."
    ]
    if (dtype := config.activation_dtype) in INTERPOLATED_MAC_PJ:
        notes.append(f"Its {INTERPOLATED_MAC_PJ[dtype]} pJ for a MAC of {dtype} is interpolated.")
    return notes


def textbook_costs(config: NPUConfig, workload: Workload) -> list[Cost]:
    machine = machine_of(config)
    costs = []
    for layer in workload.layers:
        if isinstance(layer, Attention):
            costs.append(combined([_cost(config, machine, part) for part in layer.products()]))
        elif isinstance(layer, Product):
            costs.append(_cost(config, machine, layer))
        else:
            costs.append(Cost(no_sums(), Causes()))
    return costs


def _cost(config: NPUConfig, machine: Machine, layer: Product) -> Cost:
    rows, cols, sram_bytes = machine.rows, machine.cols, config.sram_bytes
    dtype = config.activation_dtype
    tm, tn, tk = ceil_div(layer.m, rows), ceil_div(layer.n, cols), ceil_div(layer.k, rows)
    weights, inputs, outputs = (
        ceil_div(elements * BITS[dtype], 8)
        for elements in (tn * tk * rows * cols, tm * tk * rows * rows, tm * tn * rows * cols)
    )
    read = weights * (1 if weights <= sram_bytes else tm)
    read += inputs * (1 if inputs <= sram_bytes - min(weights, sram_bytes) else tn)
    read, written = read * layer.count, outputs * layer.count
    inputs_read = max(0, read - weights * layer.count)
    tiles = tm * tn * tk * layer.count
    compute = tiles * rows + rows + cols - 1
    memory = ceil((read + written) * exact(config.clock_ghz) / exact(config.dram_peak_gb_s))
    mac_pj, moved = layer.macs * (MAC_PJ | INTERPOLATED_MAC_PJ)[dtype], float(read + written)
    energy = EnergyParts(
        mac_pj, 0.0, 0.0, moved * SRAM_PJ_PER_BYTE, moved * DRAM_PJ_PER_BYTE, 0.0, 0.0
    )
    shape = matmul_shape(layer.count, layer.m, layer.k, layer.n, ROLES[layer.b.role], ACTIVATION)
    ideal, slots = ideal_cycles(machine, job_of(machine, shape, 0)), tiles * rows * cols * rows
    cost = Cost(
        Sums(max(compute, memory), ideal, read, written, inputs_read, 0, float(slots), energy),
        Causes.of({"compute": compute} if compute >= memory else {"DRAM bandwidth": memory}),
    )
    return delayed(cost, 0.0, dispatch=ceil(DISPATCH_NS * exact(config.clock_ghz)))
