"""Every command and public function on a small and a large input, cold and warm.

Cold is the first use with empty caches; warm is the second. Each case has its own process.
Exits 1 if a case fails, or if a command or a public name has none.
"""

import argparse
import compileall
import json
import os
import re
import shlex
import sys
import tempfile
from functools import partial
from pathlib import Path

from process import SYSTOLA, describe_machine, time_process
from survey_inputs import write_inputs

import systola
from systola import cli

SYSTEM = "--npu h100 --set system.chips=8"
COMMANDS = [
    "--help",
    "npu list",
    "npu show tpu-v1",
    "npu new",
    "inspect 37x53x71",
    "inspect densenet121.onnx",
    "inspect rows.csv",
    "run 37x53x71",
    "run vgg19.onnx",
    "run densenet121.onnx",
    "run rows.csv",
    "run 37x53x71 --html product.html",
    "run vgg19.onnx --html run.html --out run.csv --timeline run.json",
    "run 37x53x71 --mappings product-mappings.csv",
    "run vgg19.onnx --mappings vgg19-mappings.csv",
    "run mixtral.json --prefill 4096 --decode 4096",
    "run mixtral.json --prefill 16 --generate 8",
    "run mixtral.json --prefill 2048 --generate 2048 --batch 16",
    "run 37x53x71 --set system.chips=2 --batch 2",
    f"run mixtral.json --decode 4096 --batch 32 {SYSTEM}",
    "run --a small.npy --b small.npy",
    "run --a large.npy --b large.npy",
    "run shallow.onnx --input shallow.npy",
    "run deep.onnx --input deep.npy",
    "run 7x9x11 --level cycle",
    "run 300x500x700 --level cycle",
    "explain 37x53x71",
    "explain densenet121.onnx 100",
    "compare 37x53x71 --npu edge --npu reference",
    "compare densenet121.onnx --npu edge --npu reference --html compare.html",
    "compile shallow.onnx --input shallow.npy --out shallow",
    "compile deep.onnx --input deep.npy --out deep",
    "dataflows 37x53x71",
    "dataflows densenet121.onnx",
    "roofline",
    "roofline densenet121.onnx mixtral.json --npu edge",
    "sweep 37x53x71 --vary array.rows=8,24,40",
    "sweep vgg19.onnx --vary array.rows=8:40:8 --vary array.cols=8:40:8 --html sweep.html",
    "validate times8.csv --npu edge",
    "validate times200.csv --npu edge",
    "trace 5x7x3",
    "trace 60x60x60 --html trace.html",
    "probe simd --quick",
    "rtl emit",
    "rtl emit --set array.shape=128x128 --out large",
    "rtl emit --model deep.onnx --input deep.npy --out trained",
]
SLOW_COMMANDS = [
    "run vgg19.onnx --level cycle --set array.shape=64x64",
    "run 7x9x11 --level rtl --set array.shape=4x4",
    "sweep densenet121.onnx --vary array.rows=8:128:8 --vary array.cols=8:128:8"
    " --vary sram.size_kib=128:16384:x2",
    "validate times8.csv --npu edge --fit",
    "probe --quick",
    "rtl test --set array.shape=4x4",
    "rtl synth --block mac",
]

PRODUCT = "product = load_workload('37x53x71')"
DENSENET = "densenet = load_workload('densenet121.onnx')"
ESTIMATED = f"{PRODUCT}; estimated = NPU().estimate(product)"
REPORT = f"{DENSENET}; report = NPU().estimate(densenet)"
ROWS = "rows = NPU().estimate(load_workload('rows.csv'), 'textbook')"
SMALL, LARGE = "small = numpy.load('small.npy')", "large = numpy.load('large.npy')"
CHAIN = """
def chain(net, layers):
    x = net.input
    for at in range(layers):
        x = net.conv(x, 8 + at % 50, kernel=3)
    return net.workload()
"""
KEYS = "NPUConfig.load(), {'array.rows': range(8, 41, 8), 'array.cols': range(8, 41, 8)}"
FUNCTIONS = [  # What to prepare, and the call to time.
    ("", "NPUConfig.load('kv260')"),
    ("", "load_workload('37x53x71')"),
    ("", "load_workload('densenet121.onnx')"),
    ("", "load_workload('rows.csv')"),
    (CHAIN, "chain(Network('short', (3, 64, 64)), 3)"),
    (CHAIN, "chain(Network('long', (3, 64, 64)), 1000)"),
    (PRODUCT, "NPU().estimate(product)"),
    (DENSENET, "NPU().estimate(densenet)"),
    (ESTIMATED, "NPU().advice(product, estimated)"),
    (REPORT, "NPU().advice(densenet, report)"),
    (SMALL, "NPU().run(small, small)"),
    (LARGE, "NPU().run(large, large)"),
    ("shallow = load_workload('shallow.onnx')", "NPU().infer(shallow, 'shallow.npy')"),
    ("deep = load_workload('deep.onnx')", "NPU().infer(deep, 'deep.npy')"),
    (SMALL, "MACUnit().mac(small[0], small[1])"),
    (LARGE, "MACUnit().mac(large.ravel(), large.ravel())"),
    ("", "Memory(1024, 16).write(1000)"),
    (SMALL, "SystolicArray(5, 7).run(small, small)"),
    (LARGE, "SystolicArray(64, 64).run(large[:, :512], large[:512, :512])"),
    (ESTIMATED, "display(estimated)._repr_html_()"),
    (REPORT, "display(report)._repr_html_()"),
    (ROWS, "display(rows)._repr_html_()"),
    (ESTIMATED, "write_timeline(product, estimated, 'product.json')"),
    (REPORT, "write_timeline(densenet, report, 'densenet.json')"),
    (PRODUCT, "compare(product, ['edge', 'reference'])"),
    (DENSENET, "compare(densenet, ['edge', 'reference'])"),
    (PRODUCT, "dataflows(product)"),
    (DENSENET, "dataflows(densenet)"),
    ("", "roofline()"),
    (DENSENET, "roofline(densenet)"),
    ("", "validate('times8.csv', 'edge')"),
    ("", "validate('times200.csv', 'edge')"),
    ("", "probe('simd', quick=True)"),
    (PRODUCT, f"sweep(product, {KEYS})"),
    ("vgg = load_workload('vgg19.onnx')", f"sweep(vgg, {KEYS})"),
    (f"{PRODUCT}; sweep(product, {KEYS}, out='swept.csv')", "read_sweep('swept.csv')"),
    ("hundred = random.random((100, 3))", "pareto_front(hundred)"),
    ("million = random.random((10**6, 3))", "pareto_front(million)"),
]
TIMED_TWICE = """
import time, numpy
random = numpy.random.default_rng(0)
{imports}
{prepare}
times_s = []
for _ in range(2):
    start = time.process_time()
    {call}
    times_s.append(time.process_time() - start)
print(times_s)
"""


def time_command(arguments: str, folder: Path) -> tuple[float, float, float]:
    cold, warm = (time_process([SYSTOLA, *shlex.split(arguments)], folder)[0] for _ in range(2))
    return cold.cpu_s, warm.cpu_s, max(cold.peak_rss_mb, warm.peak_rss_mb)


def time_function(prepare: str, call: str, folder: Path) -> tuple[float, float, float]:
    used = {*re.findall(r"\b\w+(?=[(.])", f"{prepare} {call}")} & {*systola.__all__}
    imports = "\n".join(f"from systola import {name}" for name in sorted(used))
    program = TIMED_TWICE.format(imports=imports, prepare=prepare, call=call)
    usage, printed = time_process([sys.executable, "-c", program], folder)
    cold_s, warm_s = json.loads(printed)
    return cold_s, warm_s, usage.peak_rss_mb


def untimed() -> set[str]:
    """Return the commands and the public names, other than results and errors, without a case."""
    public = {name for name in systola.__all__ if not name.endswith(("Result", "Error"))}
    called = {name for _, call in FUNCTIONS for name in re.findall(r"\w+", call)}
    return (public - called) | (set(cli.COMMANDS) - {words.split()[0] for words in COMMANDS})


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="?", default="", help="a pattern that picks the cases")
    parser.add_argument(
        "--slow", action="store_true", help="add those that compile, fit or synthesise"
    )
    options = parser.parse_args()
    commands = COMMANDS + SLOW_COMMANDS * options.slow
    cases = {f"systola {words}": partial(time_command, words) for words in commands}
    cases |= {call: partial(time_function, prepare, call) for prepare, call in FUNCTIONS}
    faults = [f"{name} has no case" for name in sorted(untimed())]
    compileall.compile_dir(Path(systola.__file__).parent, quiet=1)  # as an installer does
    print(describe_machine(), "\n\n| Case | Cold, CPU s | Warm, CPU s | MB |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        write_inputs(Path(folder))
        for name in filter(re.compile(options.only).search, cases):
            caches = tempfile.mkdtemp(dir=folder)
            os.environ.update(NUMBA_CACHE_DIR=caches, XDG_CACHE_HOME=caches, XDG_STATE_HOME=caches)
            try:
                cold_s, warm_s, peak_mb = cases[name](Path(folder))
            except SystemExit as failure:
                faults.append(str(failure))
                continue
            print(f"| `{name}` | {cold_s:.3f} | {warm_s:.3f} | {peak_mb:.0f} |", flush=True)
    print(*faults, sep="\n", file=sys.stderr)
    return int(bool(faults))


if __name__ == "__main__":
    sys.exit(main())
