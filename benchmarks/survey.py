"""Every command and public function on a small and a large input, cold and warm.

Cold is the first use with empty caches; warm is the second. Each case has its own process.
"""

import argparse
import json
import os
import random
import re
import shlex
import shutil
import sys
import tempfile
from functools import partial
from importlib.util import find_spec
from pathlib import Path

from process import SYSTOLA, describe_machine, time_process

MIXTRAL = Path(__file__).parents[1] / "tests/workload/llm_cases/mixtral-8x7b.json"
TOPOLOGY_ROWS = 5000

COMMANDS = [
    "--help",
    "npu list",
    "npu show tpu-v1",
    "npu new --force",
    "inspect 37x53x71",
    "inspect densenet121.onnx",
    "inspect rows.csv",
    "run 37x53x71",
    "run vgg19.onnx",
    "run densenet121.onnx",
    "run densenet121.onnx --html run.html --force",
    "run mixtral.json --prefill 4096 --decode 4096",
    "run rows.csv",
    "run 7x9x11 --level cycle",
    "run 300x500x700 --level cycle",
    "dataflows 37x53x71",
    "dataflows densenet121.onnx",
    "roofline",
    "roofline densenet121.onnx mixtral.json --npu edge",
    "sweep vgg19.onnx --vary array.rows=8,24,40",
    "trace 5x7x3",
    "trace 60x60x60 --html trace.html --force",
    "rtl emit",
    "rtl emit --set array.shape=128x128 --out large",
]
SLOW_COMMANDS = [
    "run vgg19.onnx --level cycle --set array.shape=64x64",
    "sweep densenet121.onnx --vary array.rows=8:128:8 --vary array.cols=8:128:8"
    " --vary sram.size_kib=128:16384:x2",
    "probe --quick",
    "rtl test --set array.shape=4x4",
    "rtl synth --block mac",
]

DENSENET = "workload = load_workload('densenet121.onnx')"
REPORT = f"{DENSENET}; report = NPU().estimate(workload)"
SWEEP = "sweep(load_workload('37x53x71'), NPUConfig.load(), {'array.rows': [8, 24]}"
FUNCTIONS = [  # What to prepare, and the call to time.
    ("", "NPUConfig.load('kv260')"),
    ("", "load_workload('densenet121.onnx')"),
    ("", "load_workload('rows.csv')"),
    (DENSENET, "NPU().estimate(workload)"),
    ("a = matrix(37)", "NPU().run(a, a)"),
    ("large = matrix(2048)", "NPU().run(large, large)"),
    ("row = matrix(1000).ravel()", "MACUnit().mac(row, row)"),
    ("", "Memory(1024, 16).write(1000)"),
    ("a = matrix(37)", "SystolicArray(5, 7).run(a, a)"),
    (REPORT, "display(report)._repr_html_()"),
    (REPORT, "write_timeline(workload, report, 'timeline.json', overwrite=True)"),
    ("", "dataflows('37x53x71')"),
    ("", "roofline()"),
    ("", f"{SWEEP})"),
    (f"{SWEEP}, out='swept.csv')", "read_sweep('swept.csv')"),
    ("million = generator.random((10**6, 3))", "pareto_front(million)"),
]
TIMED_TWICE = """
import time, numpy, systola
generator = numpy.random.default_rng(0)
def matrix(side):
    return generator.integers(-128, 128, (side, side), numpy.int8)
{imports}
{prepare}
times_s = []
for _ in range(2):
    start = time.process_time()
    {call}
    times_s.append(time.process_time() - start)
print(times_s)
"""


def write_inputs(folder: Path) -> None:
    networks = Path(find_spec("onnx").origin).parent / "backend/test/data/light"
    for name in ("densenet121", "vgg19"):
        shutil.copy(networks / f"light_{name}.onnx", folder / f"{name}.onnx")
    shutil.copy(MIXTRAL, folder / "mixtral.json")
    size = random.Random(0).randint
    rows = [f"g{i},{size(1, 2000)},{size(1, 2000)},{size(1, 2000)}," for i in range(TOPOLOGY_ROWS)]
    (folder / "rows.csv").write_text("\n".join(["Layer,M,N,K,", *rows]))


def time_command(arguments: str, folder: Path) -> tuple[float, float, float]:
    cold, warm = (time_process([SYSTOLA, *shlex.split(arguments)], folder)[0] for _ in range(2))
    return cold.cpu_s, warm.cpu_s, max(cold.peak_rss_mb, warm.peak_rss_mb)


def time_function(prepare: str, call: str, folder: Path) -> tuple[float, float, float]:
    from systola import __all__ as public

    imports = "\n".join(f"from systola import {name}" for name in public if name in prepare + call)
    program = TIMED_TWICE.format(imports=imports, prepare=prepare, call=call)
    usage, printed = time_process([sys.executable, "-c", program], folder)
    cold_s, warm_s = json.loads(printed)
    return cold_s, warm_s, usage.peak_rss_mb


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="?", default="", help="a pattern that picks the cases")
    parser.add_argument("--slow", action="store_true", help="add those that compile or synthesise")
    options = parser.parse_args()
    commands = COMMANDS + SLOW_COMMANDS * options.slow
    cases = {f"systola {words}": partial(time_command, words) for words in commands}
    cases |= {call: partial(time_function, prepare, call) for prepare, call in FUNCTIONS}
    print(describe_machine(), "\n\n| Case | Cold, CPU s | Warm, CPU s | MB |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        write_inputs(Path(folder))
        for name, measure in cases.items():
            if re.search(options.only, name):
                caches = tempfile.mkdtemp(dir=folder)
                os.environ.update(NUMBA_CACHE_DIR=caches, XDG_CACHE_HOME=caches)
                cold_s, warm_s, peak_mb = measure(Path(folder))
                print(f"| `{name}` | {cold_s:.3f} | {warm_s:.3f} | {peak_mb:.0f} |", flush=True)


if __name__ == "__main__":
    main()
