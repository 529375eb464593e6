import json
import runpy
from pathlib import Path

import pytest

from systola import NPU, NPUConfig, SystolaError, load_workload, validate
from systola.config.device import Device
from systola.studies.validation.errors import errors_of
from systola.studies.validation.measurements import read_measurements
from systola.workload.products import product

BENCHMARK = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "accuracy.py"))
GPT = {"model_type": "gpt2", "n_layer": 2, "n_embd": 64, "n_head": 4, "vocab_size": 256}
SHAPES = [(m, k, n) for m in (1, 16, 256) for k, n in ((32, 16), (64, 256), (512, 96), (512, 512))]
DEVICE = Device(name="toy", bandwidth_gb_s=100, peak_tops={"fp16": 2})


@pytest.fixture
def table(tmp_path):
    def write(text):
        (path := tmp_path / "times.csv").write_text(text, encoding="utf-8")
        return path

    return write


def times_of(time_s):
    return "M,K,N,time_s\n" + "".join(f"{m},{k},{n},{time_s(m, k, n)}\n" for m, k, n in SHAPES)


def toy_s(m, k, n):
    return 3e-6 + max(2 * m * k * n / 1e12, 2 * (m * k + k * n + m * n) / 40e9)


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("M,K,N,time_us\n8,64,32,1.5", {}),
        ("Run of May\n\nn;m;k;Latency (ms)\n32;8;64;0,0015\n;;;", {}),
        ("MxNxK\truntime\n8x32x64\t1500 ns", {}),
        ("workload,t\ngemm_8x64x32,1.5\ngelu_8x8,4", {"time": "t", "unit": "µs"}),
        ("8, 32, 64, 0.0015ms, 3Tflops", {"columns": ["m", "n", "k", "time"]}),
        ("net,bs,t\n8x64x32,1,1.5us", {"columns": ["workload=Net", "batch=bs", "time=t"]}),
        ("M,K,N,iters,time_us\n8,64,32,100,1.5", {"columns": ["_=iters"]}),
        ("M,K,N,run,time_us\n8,64,32,warm,1.5\n8,64,32,cold,9", {"where": {"Run": "WARM"}}),
        ("GPU,M,K,N,time_us\nA100,8,64,32,1.5\nh100,8,64,32,1", {"chip_name": "a100"}),
        ("\ufeffWorkload;Inputs/s\n8x64x32;666 666,67", {}),
        ("Shape (MxNxK),time_us\n8x32x64,1.5\nbert_base,9", {}),
        ("shape,size,time_us\n8x64x32,small,1.5", {}),
        ("M,K,N,time_us\n8,64,32,90\n8,64,32,1.5\n8,64,32,1", {}),
    ],
)
def test_spellings_of_one_measurement(table, text, options):
    (row,) = read_measurements(table(text), **options).rows
    (layer,) = row.workload.layers
    assert (layer.m, layer.k, layer.n, layer.full_width) == (8, 64, 32, False)
    assert row.value == pytest.approx(1.5e-6)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no measurements"),
        ("8,64,32,1ms", "--columns"),
        ("M,K,N,time\n8,64,32,1", "--unit"),
        ("M,K,N,cycles,latency_ns\n8,64,32,1,2", "--time"),
        ("M,K,N,time_us\n8,64,32,0", "line 2"),
        ("M,K,N,time_us\n8,64,,\n8,64,32,1", "line 2: N is empty"),
        ("M,K,N,time_us\n8,64,32,1,5", "more cells"),
        ("M;K;N;time_us\n8;64;32;1,500", "decimals or thousands"),
        ("M,K,N,time\n8,64,32,1us\n8,64,32,9cycles", "mixed"),
        ("h,w,cin,cout,kernel,time_us\n8,8,4,4,3,1", "padding"),
        ("workload,time_ms\nresnet19,1", "knows no workload in 'resnet19'"),
        ("workload,time_ms\nresnet18,1\n.,1", "line 3.*is a folder"),
        ("workload,time_ms\nabsent.onnx,1", "line 2.*absent.onnx"),
        ("workload,prefill,time_ms\n8x8x8,5,1", "only for a transformer"),
        ("workload,tile_m,time_ms\nresnet18,5,1", "only for a single product"),
        ("workload,tokens_per_s\ngpt2,100", "makes none"),
        ("workload,decode,tokens_per_s_per_chip\ngpt2,9,100", "number of chips"),
        ("workload,input_len,time_ms\ngpt2,9,100", "'input_len' seems to change"),
        ("workload,resolution,time_ms\nresnet18,320,100", "'resolution' seems to change"),
        ("workload,N,time_ms\nresnet18,8,100", "'N' seems to change"),
        ("workload,weight_dtype,time_ms\ngpt2,int4,100", "'weight_dtype' seems to change"),
        ("workload,batch,latency per image (ms)\nresnet18,8,3", "line 2.*time of one input"),
        ("workload,prefill,generate,latency ms/token\ngpt2,8,8,3", "time of one token"),
        ("workload,prefill,generate,TTFT (ms)\ngpt2,8,8,3", "time of the first token"),
        ("workload;decode;tok/s\ngpt2;8;5.586\ngpt2;9;591", "'5.586' could have decimals"),
        ("workload,decode,tok/s\ngpt2,8,30 fps", "the rate is '30 fps'"),
        ("workload,groups,time_ms\nresnet18,2,100", "only for a single layer"),
        ("workload,batch,time_ms\nresnet18,0,100", "batch"),
        ("workload,throughput\nresnet18,30", "inputs_per_s=HEADING"),
    ],
)
def test_what_is_ambiguous_or_wrong_is_refused(table, text, cause):
    with pytest.raises(SystolaError, match=cause):
        read_measurements(table(text))


@pytest.mark.parametrize(
    ("text", "symmetric", "shape"),
    [
        ("shape,cycles\nconv_2x56x56x8x16x3x2x1,9", False, (2 * 28 * 28, 72, 16)),
        ("R,S,P,Q,C,K,N,cycles\n2,2,5,5,8,16,3,9", False, (3 * 25, 32, 16)),
        ("R,S,P,Q,C,K,N,cycles\n2,2,5,5,8,16,3,9", True, (3 * 36, 32, 16)),
    ],
)
def test_convolutions(table, text, symmetric, shape):
    layer = read_measurements(table(text), symmetric_padding=symmetric).rows[0].workload.layers[0]
    assert (layer.m, layer.k, layer.n) == shape


def test_errors_against_a_worked_example():
    errors = errors_of([1, 3, 2, 8], [1, 2, 4, 8])
    assert (errors.mean_error, errors.worst_error) == (0.25, 0.5)
    assert errors.rank_correlation == pytest.approx(1 - 6 * 2 / (4 * 15))
    assert errors_of([1], [2]).rank_correlation is None


def test_a_fit_finds_a_devices_figures(table):
    result = validate(table(times_of(toy_s)), device=DEVICE, fit=True)
    assert [x.fitted for x in result.parameters] == pytest.approx([3, 40, 1], rel=0.03)


def test_a_rows_own_time_does_not_reach_its_prediction(table):
    odd = SHAPES[-1]
    first, second = (
        validate(
            table(times_of(lambda *x, by=factor: toy_s(*x) * (by if x == odd else 1))),
            device=DEVICE,
            fit=True,
        )
        for factor in (1, 0.3)
    )
    assert second.fitted != first.fitted
    assert second.rows[-1]["roofline_fitted_s"] == first.rows[-1]["roofline_fitted_s"]


def test_a_cost_that_no_other_row_pays_is_not_taken_from_the_design(table):
    text = "workload,decode,time_ms\nllama-3-8b,4000,30\n8x8x8,,0.04\n16x8x8,,0.04\n"
    keys = {"fit": True, "fit_keys": "software.kv_reread_gb_s"}
    shared = validate(table(text), "a100", overrides={"software.kv_reread_gb_s": None})
    left_out = validate(table(text), "a100", **keys).rows[0]
    assert left_out["fitted_s"] == shared.rows[0]["analytical_s"] < left_out["analytical_s"]


def test_whole_workloads_are_predicted_as_run_does(table, tmp_path):
    (tmp_path / "models").mkdir()
    (model := tmp_path / "models" / "small.json").write_text(json.dumps(GPT))
    rows = "models/small.json,2,4,10,5,100\nmodels\\small.json,1,1,10,5,50\n"
    result = validate(
        table(f"model,chips,batch,prefill,generate,tokens_per_s_per_chip\n{rows}"), "edge"
    )
    assert result.measured_s == pytest.approx([4 * 5 / 2 / 100, 5 / 50])
    system = NPU(NPUConfig.load("edge", {"system.chips": 2}))
    report = system.estimate(load_workload(model, batch=4, prefill=10, generate=5))
    assert result.rows[0]["analytical_s"] == report.totals.latency_s


def test_named_layers_and_forced_tiles(table):
    names = "softmax_8x16", "attention_2x8x4", "ResNet18"
    rows = read_measurements(table("workload,batch,cycles\n" + ",3,9\n".join((*names, "")))).rows
    softmax, attention, network = (row.workload for row in rows)
    assert softmax.layers[0].results == 3 * 8 * 16
    assert attention.macs == 3 * 2 * 2 * (8 * 8 * 4)
    assert network.macs == 3 * load_workload("resnet18").macs
    text = (
        "M,K,N,tile_m,tile_k,tile_n,buffering,cycles\n64,64,64,,,,,9\n64,64,64,8,16,16,streamed,9"
    )
    searched, forced = validate(table(text), "reference").rows
    assert forced["analytical_s"] > 3 * searched["analytical_s"]


def test_a_fit_finds_what_software_costs(table, tmp_path):
    (model := tmp_path / "small.json").write_text(json.dumps(GPT))
    costs = {"dispatch_us": 30, "software.result_ns": 0.2, "software.layer_us": 4}
    npu, text = NPU(NPUConfig.load("edge", costs)), "workload,prefill,time_s\n"
    for tokens in (4, 32, 256):
        totals = npu.estimate(load_workload(model, prefill=tokens)).totals
        text += f"small.json,{tokens},{totals.latency_s}\n"
    for size in (8, 64):
        totals = npu.estimate(product(size, size, size, requantise=True)).totals
        text += f"{size}x{size}x{size},,{totals.latency_s}\n"
    result = validate(table(text), "edge", fit=True, fit_keys=list(costs))
    assert {x.key: x.fitted for x in result.parameters} == pytest.approx(costs, rel=0.01)
    assert result.errors["fitted"].worst_error < 0.01
    with pytest.raises(SystolaError, match="takes 4 different workloads"):
        validate(table("\n".join(text.split()[:4])), "edge", fit=True, fit_keys=list(costs))


def test_the_command_fits_a_design_and_writes_it(systola, table):
    chip = NPU(NPUConfig.load("edge", {"dispatch_us": 4, "dram.bandwidth_gb_s": 5}))
    path = table(
        times_of(lambda *x: chip.estimate(product(*x, requantise=True)).totals.cycles / 1e9)
    )
    command = ("validate", path, "--npu", "edge", "--fit", "--out", "fit.toml")
    keys = ("--fit-keys", "dispatch_us,dram.bandwidth_gb_s")
    report = systola(*command, *keys, "--json", "--html", "fit.html").json()
    assert [x["fitted"] for x in report["fit"]["parameters"]] == pytest.approx([4, 5], rel=0.02)
    assert "Predicted against measured" in Path("fit.html").read_text("utf-8")
    assert validate(path, "fit.toml").errors["analytical"].worst_error < 0.02
    assert "already exists" in systola(*command).refusal()
    assert "--npu" in systola("validate", path).refusal()


@pytest.mark.parametrize(
    ("name", "rows"),
    [("mi210", 22), ("tpu-v6e", 64), ("tpu-v6e-loop", 58), ("tpu-v3-all", 22), ("gemmini", 71)],
)
def test_published_tables_are_read(shared_data, name, rows):
    assert len(BENCHMARK["validated"](shared_data / "measured", name, fit=False).rows) == rows


@pytest.mark.parametrize(
    ("name", "aim"), [("dpu", 0.10), ("llama-a100", 0.12), ("llama-h100", 0.12), ("a100", 0.09)]
)
def test_presets_meet_their_aims_as_they_ship_and_with_each_row_left_out(shared_data, name, aim):
    result = BENCHMARK["validated"](shared_data / "measured", name, fit=True)
    errors = {model: x.mean_error for model, x in result.errors.items()}
    assert max(errors["fitted"], errors["analytical"]) < min(aim, errors["roofline"])
    if name != "a100":  # whose preset is fitted to Llama 2
        assert all(x.fitted == pytest.approx(x.given, rel=0.02) for x in result.parameters)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("B,M,K,N,time_us\n8,4,4,4,9\n16,4,4,4,49\n", "'B' seems to change"),
        ("device,M,K,N,time_us\na,4,4,4,9\nb,4,4,4,49\n", "--where device=b"),
        ("M,K,N,iters,total_time_ms\n4,4,4,100,9\n", "'iters' seems to change"),
        ("M,K,N,Cycles (x1000)\n4,4,4,9\n", "scales its values"),
        ("M,K,N,kcycles\n4,4,4,9\n", "scales its values"),
        ("H,W,Cin,Cout,kernel,padding,time_us\n8,8,4,4,3,same,9\n", "in pixels"),
    ],
)
def test_columns_that_would_be_misread_are_refused(table, text, message):
    with pytest.raises(SystolaError, match=message):
        read_measurements(table(text))


def test_other_columns_are_named_and_utf8_stays_utf8(table):
    read = read_measurements(table("M,K,N,Time (\u03bcs),remark\n64,64,64,9,fine\n"))
    assert read.rows[0].value == pytest.approx(9e-6)
    assert "'remark'" in read.notes[0]


@pytest.mark.parametrize(
    ("text", "label"),
    [
        ("Model,KV260\nNetwork,Batch size,Latency (ms)\nResNet-18,2,4", "resnet18, batch 2"),
        ("workload,batch,prefill,FPS\nMobileNetV2,2,-,500", "mobilenet-v2, batch 2"),
        ("workload,latency per image (ms)\nresnet18,4", "resnet18"),
        ("workload,prefill,TTFT (ms)\ngpt2,8,4", "gpt2, prefill 8"),
        ("workload,decode,TPOT (ms)\ngpt2,8,4", "gpt2, decode 8"),
        ("model,decode,chips,Throughput (out tok/s/GPU)\nGPT-2,8,2,125", "gpt2, decode 8"),
        ("model,decode,Tokens per second\ngpt2,8,250 tok/s", "gpt2, decode 8"),
    ],
)
def test_spellings_of_a_whole_run(table, text, label):
    (row,) = read_measurements(table(text)).rows
    assert (row.label, row.value) == (label, pytest.approx(0.004))


def test_notes_warn_of_another_chip_and_of_repeats_that_differ(table):
    text = "gpu,M,K,N,mode,lab,time_us\nH100 SXM,8,8,8,eco,x,9\nH100 SXM,8,8,8,boost,x,4"
    first, *_, last = read_measurements(table(text), chip_name="a100").notes
    assert first == "The table's gpu is 'h100 sxm', and not a100."
    assert last.startswith("Rows that differ in 'mode' count as repeats")
    assert "gpu" not in " ".join(read_measurements(table(text), chip_name="h100").notes)


def test_a_derived_bandwidth_can_be_fitted(table):
    config = NPUConfig.load("reference", {"dram.bandwidth_gb_s": "auto"})
    assert validate(table(times_of(toy_s)), config, fit=True).fitted.dram_sustained_gb_s <= 16
