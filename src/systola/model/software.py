"""The time that a real chip's software adds to each layer, while the modelled chip waits.

It depends on the layer alone and never on its mapping. So it leaves the search and the program as
they are, and every level adds the same cycles.
"""

from math import ceil

from systola.config import NPUConfig
from systola.config.coding import kept_of
from systola.config.machine import KV, Machine, cycles_of_us, multipliers
from systola.model.cost.shape import ATTENTION, Shape, coding_of, has_weights
from systola.model.search.network import narrow_kinds, network_of
from systola.workload.layers import Workload


def launch_cycles(config: NPUConfig) -> int:
    """Return those of starting one layer, or one exchange between chips."""
    return cycles_of_us(config, config.software.layer_us)


def software_cycles(config: NPUConfig, machine: Machine, workload: Workload) -> list[int]:
    """Return those of one run of each layer."""
    software = config.software
    if software.is_free:
        return [0] * len(workload.layers)
    network = network_of(workload, narrow_kinds(machine))
    has_cache = any(shape.b.role == KV for shape in network.shapes)
    result_ns = software.result_ns + software.language_result_ns * has_cache
    launch, per_result = launch_cycles(config), result_ns * config.clock_ghz
    per_mac = (1 / software.efficiency - 1) / multipliers(machine)
    per_kv_bit = config.clock_ghz / (8 * software.kv_reread_gb_s) if software.kv_reread_gb_s else 0
    by_shape = [
        launch
        + ceil(
            per_mac * kept_macs(machine, shape)
            + per_result * shape.results
            + per_kv_bit * _reread_bits(machine, shape)
        )
        for shape in network.shapes
    ]
    return [by_shape[node.shape] for node in network.nodes]


def kept_macs(machine: Machine, shape: Shape) -> int:
    """Return those that neither a mask hides nor sparsity skips."""
    if not has_weights(shape):
        return shape.macs
    return shape.macs // shape.k * kept_of(coding_of(machine, shape), shape.k)


def _reread_bits(machine: Machine, shape: Shape) -> int:
    """For a new token, each query head but the first of its group fetches the cache again."""
    if shape.kind != ATTENTION or shape.b.role != KV or shape.heads.queries > 1:
        return 0
    return (shape.heads.per_kv - 1) * shape.b_elements * machine.bits[KV]
