"""Reading TFLite files for an estimate, and refusing damaged ones with one message."""

import os
import subprocess
import sys

import numpy as np
import pytest
from litert import Builder

from systola import NPU, SystolaError, load_workload

MUTANTS = int(os.environ.get("SYSTOLA_TFLITE_MUTANTS", 300))
PUBLISHED_MACS = {
    "kws_ref_model": 2_656_768,
    "pretrainedResnet_quant": 12_501_632,
    "pretrainedResnet": 12_501_632,
    "vww_96_int8": 7_489_664,
    "ad01_int8": 264_192,
    "mobilenet_v2_quantized_1x3x224x224": 300_774_272,
    "mobilenet_v1_0.25_128_quant": 13_570_304,
}
FUZZER = """
import faulthandler, random, resource, sys, warnings
from pathlib import Path
import numpy as np
from systola import NPU, SystolaError, load_workload
from systola.trained.load import load_trained

warnings.simplefilter("error")
resource.setrlimit(resource.RLIMIT_AS, (2**32, 2**32))
whole, computed = Path(sys.argv[1]).read_bytes(), 0
for seed in range(int(sys.argv[2])):
    rng, content, path = random.Random(seed), bytearray(whole), Path(f"{seed}.tflite")
    for _ in range(rng.choice([1, 1, 2, 6])):
        at = rng.randrange(len(whole) // 4) * 4
        value = rng.choice([0, 1, 2, 3, 7, 99, 2**20, 2**31 - 1, 2**32 - 1])
        if rng.random() < 0.5:
            content[at : at + 4] = value.to_bytes(4, "little")
        else:
            content[at + rng.choice([0, 0, 1, 2, 3])] ^= 1 << rng.randrange(8)
    path.write_bytes(content[: rng.randrange(len(whole))] if seed % 10 == 0 else content)
    print(seed, file=sys.stderr)
    faulthandler.dump_traceback_later(20, exit=True)
    try:
        NPU().estimate(workload := load_workload(path))
        ports = load_trained(workload, None).inputs
        if all(np.prod(x.shape, dtype=float) < 1e6 for x in ports):
            NPU().infer(workload, {x.name: np.ones(x.shape, x.dtype) for x in ports})
            computed += 1
    except SystolaError as error:
        assert "\\n" not in str(error)
    path.unlink()
print(computed)
"""


@pytest.mark.parametrize(("name", "macs"), PUBLISHED_MACS.items())
def test_float_int8_and_uint8_files_have_their_published_macs(name, macs, shared_data):
    workload = load_workload(shared_data / "tflite" / f"{name}.tflite")
    assert (workload.macs, workload.unmodelled) == (macs, ())
    assert load_workload(workload.file.path, batch=3).macs == 3 * macs


def test_every_operator_is_accounted_for_once(tmp_path):
    b = Builder()
    x = b.conv(b.op("QUANTIZE", [b.input(1, 8, 8, 3, dtype="float32")]), 4)
    x = b.op("L2_NORMALIZATION", [b.pair("ADD", b.conv(x, 4), x)])
    x = b.dense(b.moved("RESHAPE", b.op("FLOOR", [x]), (1, 256), [1, 256]), 5)
    workload = load_workload(b.save(tmp_path / "a.TFLite", b.softmax(x)))
    fates = ("host", "costed", "fused", "free", "unmodelled")
    assert [{x.op: x.count for x in getattr(workload, fate)} for fate in fates] == [
        {"QUANTIZE": 1, "SOFTMAX": 1},
        {"CONV_2D": 2, "L2_NORMALIZATION": 1, "FULLY_CONNECTED": 1},
        {"ADD": 1},
        {"RESHAPE": 1},
        {"FLOOR": 1},
    ]
    assert NPU().estimate(workload).host == workload.host


def test_what_an_unmodelled_operator_reads_reaches_dram(tmp_path):
    b = Builder()
    x = b.conv(b.input(1, 8, 8, 3), 4)
    path = b.save(tmp_path / "a.tflite", b.conv(x, 4), b.op("FLOOR", [x]))
    assert NPU().estimate(load_workload(path)).layers[0].dram_write_bytes >= 8 * 8 * 4


def test_an_open_batch_hides_none_of_a_dilated_convolutions_work(tmp_path):
    b = Builder()
    x = b.input(1, 8, 8, 3)
    blocks = b.moved("SPACE_TO_BATCH_ND", x, (4, 4, 4, 3), [2, 2], [[0, 0], [0, 0]])
    y = b.conv(blocks, 5)
    for tensor in (x, blocks, y):
        b.leave_open(tensor, 0)
    assert load_workload(b.save(tmp_path / "a.tflite", y)).macs == 64 * 27 * 5


def test_an_image_of_open_size_is_not_taken_for_one_pixel(tmp_path):
    b = Builder()
    y = b.conv(x := b.input(1, 8, 8, 3), 5)
    for tensor in (x, y):
        b.leave_open(tensor, 0, 1, 2)
    with pytest.raises(SystolaError, match="leaves more than its batch open"):
        load_workload(b.save(tmp_path / "a.tflite", y))


@pytest.mark.parametrize(
    ("kept", "words"), [(0, "not a TFLite file"), (40, "cut short"), (-300, "cut short")]
)
def test_a_truncated_file_is_refused(kept, words, tmp_path):
    b = Builder()
    path = b.save(tmp_path / "a.tflite", b.conv(b.input(1, 8, 8, 3), 4))
    load_workload(path)
    path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(SystolaError, match=words):
        NPU().infer(load_workload(path), np.zeros((1, 8, 8, 3), np.int8))


def test_mutated_files_are_computed_or_refused_in_bounded_time_and_memory(tmp_path):
    b = Builder()
    x = b.conv(b.pad(b.input(1, 5, 4, 2), [[0, 0], [1, 0], [0, 1], [0, 0]]), 2, (1, 1))
    x = b.pair("ADD", b.op("HARD_SWISH", [b.conv(x, 1, groups=None)]), x)
    x = b.concat(b.pool("AVERAGE", x), b.pool("MAX", x))
    x = b.dense(b.op("MEAN", [x, b.numbers([1, 2])], (1, 4), kind="Reducer"), 3)
    command = [sys.executable, "-c", FUZZER, b.save(tmp_path / "a.tflite", b.softmax(x))]
    done = subprocess.run([*command, str(MUTANTS)], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-2500:]
    assert 0 < int(done.stdout) < MUTANTS
