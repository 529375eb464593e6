import csv
import json
import pickle
from pathlib import Path

import pytest

from systola.errors import SystolaError
from systola.workload import load_workload, with_batch
from systola.workload.layers import Attention
from systola.workload.transformer.families import FAMILIES

CASES = Path(__file__).parent / "llm_cases"
EXPECTED = list(csv.DictReader((CASES / "expected.csv").read_text().splitlines()))


@pytest.fixture
def load(tmp_path):
    def load(keys, **options):
        path = tmp_path / "config.json"
        path.write_text(keys if isinstance(keys, str) else json.dumps(keys), "utf-8-sig")
        return load_workload(path, **options)

    return load


@pytest.mark.parametrize("row", EXPECTED, ids=lambda row: row["file"])
def test_counts_agree_with_transformers(row):
    prompt, step = (load_workload(CASES / row["file"], decode=n) for n in (None, 1024))
    found = {
        "file": row["file"],
        "parameters": prompt.parameters,
        "active_parameters": prompt.language.active_parameters,
        "prefill_macs_128": prompt.macs,
        "decode_macs_1024": step.macs if row["decode_macs_1024"] else "",
        "kv_bytes_per_token_fp16": 2 * prompt.language.kv_elements_per_token,
    }
    assert {key: str(value) for key, value in found.items()} == row


SMOLLM2 = {
    "vocab_size": 49152,
    "hidden_size": 576,
    "intermediate_size": 1536,
    "num_hidden_layers": 30,
    "num_attention_heads": 9,
    "num_key_value_heads": 3,
    "tie_word_embeddings": True,
}


@pytest.mark.parametrize(
    ("model_type", "keys", "parameters"),
    [
        ("gpt2", {}, 124_439_808),
        ("gpt2", {"n_embd": 768.0, "n_layer": "12"}, 124_439_808),
        ("llama", SMOLLM2, 134_515_008),
        ("bert", {"architectures": ["BertForMaskedLM"]}, 109_514_298),
        ("vit", {"architectures": ["ViTForImageClassification"], "num_labels": 1000}, 86_567_656),
        ("t5", {}, 60_506_624),
        ("mistral", {}, 7_241_732_096),
        ("phi", {}, 1_418_270_720),
        ("phi3", {}, 3_821_079_552),
        ("gemma", {}, 8_537_680_896),
        ("qwen2_moe", {}, 14_315_784_192),
    ],
)
def test_published_parameter_counts(load, model_type, keys, parameters):
    assert load({"model_type": model_type, **keys}).parameters == parameters


@pytest.mark.parametrize("model_type", sorted(FAMILIES.keys() - {"bert", "vit"}))
def test_phases_and_batches_add_up(load, model_type):
    keys = {"model_type": model_type, "num_experts_per_tok": 6}
    prompt, step, both = load(keys), load(keys, decode=200), load(keys, prefill=128, decode=200)
    assert both.macs == prompt.macs + step.macs
    assert both.parameters == prompt.parameters == step.parameters
    assert len({layer.name for layer in both.layers}) == len(both.layers)
    assert with_batch(pickle.loads(pickle.dumps(both)), 13).macs == 13 * both.macs
    cached = sum(layer.results for layer in step.layers if getattr(layer, "caches", False))
    assert cached == step.language.kv_elements_per_token


def test_every_sixth_gemma_3_layer_sees_everything():
    layers = load_workload(CASES / "gemma-3-4b.json", decode=5000).layers
    keys = [layer.keys for layer in layers if isinstance(layer, Attention)]
    assert keys[:12] == 2 * [*5 * [1024], 5000]


def test_minilm_agrees_with_its_onnx_export():
    model = "hf:Xenova/all-MiniLM-L6-v2"
    exported = load_workload(f"{model}/onnx/model.onnx", dims={"sequence_length": 128})
    encoder = [layer for layer in load_workload(model).layers if layer.name != "pooler"]
    assert sum(layer.macs for layer in encoder) == exported.macs


@pytest.mark.parametrize(
    ("keys", "options", "message"),
    [
        ({"model_type": "mamba"}, {}, "unknown model_type 'mamba'.*llama"),
        ({}, {}, "no model_type"),
        ("[]", {}, "not a JSON object"),
        ("{", {}, "not valid JSON"),
        ("[" * 200_000, {}, "nested too deeply"),
        ({"model_type": "gpt2", "n_layer": 10**9}, {}, "n_layer .* at most"),
        ({"model_type": "gpt2", "n_head": 0}, {}, "n_head is 0"),
        ({"model_type": "gpt2", "n_embd": 76.8}, {}, "n_embd is .76.8"),
        ({"model_type": "llama", "num_key_value_heads": 5}, {}, "divisor"),
        ({"model_type": "llama", "tie_word_embeddings": "no"}, {}, "true or false"),
        ({"model_type": "mixtral", "num_experts_per_tok": 9}, {}, "at most the 8"),
        ({"model_type": "bert"}, {"decode": 8}, "leave out --decode"),
        ({"model_type": "vit"}, {"prefill": 8}, "leave out --prefill"),
        ({"model_type": "gpt2"}, {"prefill": 0}, "--prefill is 0"),
        ({"model_type": "gpt2"}, {"decode": 2**24 + 1}, "at most 16,777,216"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_bad_input_is_refused(load, keys, options, message):
    with pytest.raises(SystolaError, match=message):
        load(keys, **options)


@pytest.mark.parametrize(
    ("source", "message"),
    [("resnet18", "leave out --decode"), ("hf:", "OWNER/NAME"), ("hf:a/b/c.bin", "OWNER/NAME")],
)
def test_other_sources_are_refused(source, message):
    with pytest.raises(SystolaError, match=message):
        load_workload(source, decode=8)
