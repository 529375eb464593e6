"""A design written out as a commented NPU file."""

import json
from pathlib import Path
from typing import get_args

from systola.config.dram import DramKind
from systola.config.npu import NPUConfig
from systola.config.records import dotted_keys, flatten
from systola.config.sources import NODES, bundled
from systola.config.technology import portable
from systola.dtypes import OperandDtype

HEADER = """\
# An NPU design for systola. See it with `systola npu show FILE`, and use it with `--npu FILE`.
# Any key may be left out. One that is commented out follows the others until you set it.
"""
COMMENT_COLUMN = 26
EXAMPLES = {
    "array.weight_group": 128,
    "array.sparsity": "2:4",
    "array.multiplier_bits": 16,
    "dram.clock_mhz": 250,
    "software.kv_reread_gb_s": 1000,
}
"""For the keys that have no value unless they are set."""
COMMENTS = {
    "dispatch_us": "the host's cost to start a run",
    "array.dataflow": "what stays in a PE: ws weights, os outputs, is inputs",
    "array.dtype": f"activations: {', '.join(get_args(OperandDtype))}",
    "array.weight_dtype": "follows dtype; also mxfp4 or mxfp8",
    "array.weight_group": "weights that share one fp16 scale; unset, there are no groups",
    "array.sparsity": "N weights kept of every M; unset, they are dense",
    "array.load_rows": "rows of weights that ws loads a cycle; all of them make a GEMV engine",
    "array.kv_dtype": "how a KV cache is stored; follows dtype",
    "array.acc_dtype": "sums: int32, int48 for int16 operands, or fp32",
    "array.count": "arrays that share the SRAM and DRAM",
    "array.multiplier_bits": "multipliers this wide split in two for operands half as wide",
    "array.overlap": "a shadow register in each PE hides the loading of a fold",
    "array.overflow": "saturate or wrap",
    "sram.banks": "1, or 3 and more",
    "accumulator.size_kib": "both halves of all arrays; follows the array",
    "vector.lanes": "elements a cycle; follows array.cols",
    "vector.taps": "multipliers in each lane; 9 does a 3×3 depthwise window a cycle",
    "dram.bus_bits": "the AXI data width; follows the array's edges",
    "dram.bandwidth_gb_s": '10^9 bytes a second, or "auto" for all that the bus takes',
    "dram.efficiency": "the share of that rate which is sustained; follows kind",
    "dram.kind": ", ".join(get_args(DramKind)),
    "dram.clock_mhz": "gives the bus its own clock; unset, the chip has one clock",
    "schedule.fusion": "whether layers may run together, in stripes",
    "schedule.keep_weights": "whether weights that fit stay in SRAM from run to run",
    "software.layer_us": "the cost of starting each layer, and each exchange between chips",
    "software.result_ns": "a further cost for each value that a layer produces",
    "software.language_result_ns": "the same, but only in a model with a KV cache",
    "software.efficiency": "the share of the peak that the largest products reach",
    "software.kv_reread_gb_s": "if set, each query head fetches the KV cache again, this fast",
    "system.chips": "equal chips that share one workload",
    "system.link_gb_s": "each chip's link, in one direction; the default is an estimate",
    "system.link_latency_us": "of one hop between chips; the default is an estimate",
    "system.parallelism": "tensor, pipeline, expert, or auto for the best mix",
    "technology.node": f"{', '.join(bundled(NODES))}, or the path of a table of your own",
}


def as_toml(config: NPUConfig, folder: Path) -> str:
    """Return a file that gives `config` when loaded from `folder`. Derived keys stay derived."""
    keys = dotted_keys(NPUConfig)
    given = dict(flatten(config.model_dump(), keys))
    values = dict(flatten(config.resolved(), keys))
    values |= {key: values[key] or example for key, example in EXAMPLES.items()}
    # Left out, "auto" would be the default and not derived.
    given["dram.bandwidth_gb_s"] = config.dram.bandwidth_gb_s or "auto"
    values["dram.bandwidth_gb_s"] = given["dram.bandwidth_gb_s"]
    values["technology.node"] = portable(config.technology.node, folder)

    lines, open_section = [HEADER], ""
    for key in keys:
        section, _, name = key.rpartition(".")
        if section != open_section:
            lines += ["", f"[{section}]"]
            open_section = section
        line = f"{'# ' if given[key] is None else ''}{name} = {_literal(values[key])}"
        lines.append(f"{line:{COMMENT_COLUMN}}  # {COMMENTS[key]}" if key in COMMENTS else line)
    return "\n".join(lines) + "\n"


def _literal(value: object) -> str:
    """JSON's strings, finite numbers and booleans are TOML's too, but for the DEL character."""
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
