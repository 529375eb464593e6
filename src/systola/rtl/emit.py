"""Writing a design's circuit as files that work without systola."""

import json
from hashlib import sha256
from pathlib import Path

from systola.config import NPUConfig
from systola.errors import SystolaError
from systola.model.analytical import map_workload
from systola.model.machine import machine_of
from systola.rtl.chip import hex_lines, job_files
from systola.rtl.driver import launch_of, pack_results
from systola.rtl.level import PATIENCE
from systola.rtl.registers import c_header
from systola.rtl.sources import design_sources, sizes_of, testbench_sources, write_files
from systola.sim.cycle import seeded
from systola.sim.seeded import direct_result
from systola.workload.layers import Product, Workload

FILE_LIST = "files.f"
MANIFEST = ".systola.json"


def emitted_files(config: NPUConfig) -> dict[str, str]:
    sources = design_sources(config)
    return {
        **sources,
        FILE_LIST: "".join(f"{name}\n" for name in sources),
        "systola.h": c_header({name: int(size) for name, size in sizes_of(config).items()}),
        **testbench_sources(),
        **{f"example/{name}": text for name, text in _example(config).items()},
    }


def _example(config: NPUConfig) -> dict[str, str]:
    """Return a small product with ragged folds, its result by NumPy, and how to run it."""
    k, n = config.array.rows + 3, config.array.cols + 2
    layer = Product("example", "matmul", 5, k, n, bias=True, fused=("relu",))
    [plan] = map_workload(config, Workload("the example bench", (layer,)), "latency")
    mapping = machine_of(config), plan.job, plan.choice.tiling
    tensors = seeded(config, layer, plan, 0)
    expected = pack_results(*mapping, direct_result(layer, tensors, config.activation_dtype))
    return {
        **job_files(config, launch_of(*mapping, tensors), 100 * PATIENCE * plan.choice.cycles),
        "expected.hex": hex_lines(expected, config.word_bytes),
        "Makefile": (
            f"# A 5x{k}x{n} product with bias, ReLU and requantisation. Its\n"
            f"# cycles: {plan.choice.cycles} on one clock, by the model.\n"
            "run:\n"
            f"\tcd .. && iverilog -g2012 -s systola_tb -o example/sim -f {FILE_LIST} example/*.sv\n"
            "\tvvp -n sim\n"
        ),
    }


def emit(config: NPUConfig, folder: str | Path, *, overwrite: bool = False) -> list[Path]:
    """Write a design's files. Those of an earlier `emit` are replaced, unless they were edited."""
    folder, files = Path(folder), emitted_files(config)
    digests = {name: sha256(text.encode()).hexdigest() for name, text in files.items()}
    manifest = folder / MANIFEST
    earlier = manifest.read_text("utf-8", "replace") if manifest.is_file() else ""
    for name, digest in digests.items():
        path = folder / name
        if path.exists() and not overwrite:
            found = sha256(path.read_bytes()).hexdigest() if path.is_file() else "a folder"
            if found != digest and found not in earlier:
                raise SystolaError(
                    f"{path} exists and is not as systola wrote it; "
                    "choose another folder, or pass --force"
                )
    return write_files({**files, MANIFEST: json.dumps(digests, indent=2)}, folder)[:-1]
