import subprocess
import sys
from dataclasses import replace

import pytest

from systola.errors import SystolaError
from systola.workload import Workload, load_workload, product, with_batch
from systola.workload.layers import HOST, WEIGHTS, Attention, Operand, Product, VectorLayer
from systola.workload.networks import NETWORKS
from systola.workload.transformer import TRANSFORMERS

BERT_BLOCK_MACS = 128 * 768 * (4 * 768 + 2 * 3072 + 2 * 128)
# The side of each convolution's result, its taps, channels and filters, from Darknet's listing.
YOLO_CONVOLUTIONS = [
    *((416, 9, 3, 16), (208, 9, 16, 32), (104, 9, 32, 64), (52, 9, 64, 128), (26, 9, 128, 256)),
    *((13, 9, 256, 512), (13, 9, 512, 1024), (13, 1, 1024, 256), (13, 9, 256, 512)),
    *((13, 1, 512, 255), (13, 1, 256, 128), (26, 9, 384, 256), (26, 1, 256, 255)),
]
# The same for the U-Net's 23. A result of an up-convolution has one tap.
UNET_CONVOLUTIONS = [
    *((570, 9, 1, 64), (568, 9, 64, 64), (282, 9, 64, 128), (280, 9, 128, 128)),
    *((138, 9, 128, 256), (136, 9, 256, 256), (66, 9, 256, 512), (64, 9, 512, 512)),
    *((30, 9, 512, 1024), (28, 9, 1024, 1024)),
    *((56, 1, 1024, 512), (54, 9, 1024, 512), (52, 9, 512, 512)),
    *((104, 1, 512, 256), (102, 9, 512, 256), (100, 9, 256, 256)),
    *((200, 1, 256, 128), (198, 9, 256, 128), (196, 9, 128, 128)),
    *((392, 1, 128, 64), (390, 9, 128, 64), (388, 9, 64, 64), (388, 1, 64, 2)),
]
YOLO_MACS, UNET_MACS = (
    sum(side * side * taps * channels * filters for side, taps, channels, filters in table)
    for table in (YOLO_CONVOLUTIONS, UNET_CONVOLUTIONS)
)


@pytest.mark.parametrize(
    ("name", "macs", "parameters"),
    [
        ("resnet18", 1_814_073_344, 11_689_512),
        ("resnet50", 4_089_184_256, 25_557_032),
        ("mobilenet-v2", 300_774_272, 3_504_872),
        ("yolov3-tiny", YOLO_MACS, 8_852_366),
        ("unet", UNET_MACS, 31_030_658),
        ("bert-base", 12 * BERT_BLOCK_MACS + 768 * 768, 109_482_240),
        ("gpt2", 12 * BERT_BLOCK_MACS + 768 * 50257, 124_439_808),
        ("llama-3-8b", 898_173_501_440, 8_030_261_248),
    ],
)
def test_networks_have_their_published_sizes(name, macs, parameters):
    network = load_workload(name)
    assert (network.macs, network.parameters) == (macs, parameters)


@pytest.mark.parametrize("name", [*NETWORKS, *TRANSFORMERS])
@pytest.mark.parametrize("batch", [1, 3])
def test_each_layer_reads_all_that_an_earlier_one_wrote(name, batch):
    layers = load_workload(name, batch=batch).layers
    assert len({layer.name for layer in layers}) == len(layers)
    for index, layer in enumerate(layers):
        assert all(max(operand.sources) < index for operand in layer.operands)
        if layer.a.sources != (HOST,) and layer.name not in ("pooler", "norm"):
            if isinstance(layer, Attention):
                read = layer.m * layer.key_size * layer.count
            else:
                read = layer.a_elements if hasattr(layer, "a_elements") else layer.input_elements
            assert read == sum(layers[x].results for x in layer.a.sources), layer.name


@pytest.mark.parametrize("text", ["2x3x4", "2X3X4", "2×3×4", " 2 x 3 x 04 "])
def test_a_product_is_m_k_n(text):
    assert load_workload(text).layers == (Product("2x3x4", "gemm", 2, 3, 4, full_width=True),)


def test_named_and_requantised_products():
    assert load_workload("LLM-single").layers == product(1, 4096, 4096).layers
    assert not product(2, 3, 4, requantise=True).layers[0].full_width


def test_a_batch_grows_whatever_is_not_weights():
    layer = Product("p", "gemm", 2, 3, 5)
    layers = (
        layer,
        replace(layer, a=WEIGHTS, b=Operand()),
        replace(layer, b=Operand()),
        VectorLayer("v", "add", 6, 6, 6, 3),
    )
    *products, vector = with_batch(Workload("w", layers), 7).layers
    assert [(p.m, p.n, p.count) for p in products] == [(14, 5, 1), (2, 35, 1), (2, 5, 7)]
    assert vector == VectorLayer("v", "add", 42, 42, 42, 3)


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        ("resnet5", {}, "did you mean resnet50"),
        ("0x4x4", {}, "M is 0"),
        ("4x-4x4", {}, "K is '-4'"),
        ("4x4xfour", {}, "N is 'four'"),
        ("4x4.5x4", {}, "K is '4.5'"),
        ("4x4", {}, "give three"),
        ("4x4x" + "9" * 10_000, {}, "64-bit"),
        ("2097152x2097152x2097152", {}, "64-bit"),
        ("resnet50", {"batch": 2**40}, "64-bit"),
        ("tiny", {"batch": 0}, "batch is 0"),
        ("tiny", {"batch": 1.5}, "whole number"),
        ("tiny", {"dims": {"N": 2}}, "leave out --dim"),
        ("model.doc", {}, "not a kind of file"),
        ("resnext_32x4d.doc", {}, "not a kind of file"),
        ("absent.csv", {}, "No such file"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_bad_input_is_refused(source, options, message):
    with pytest.raises(SystolaError, match=message) as refusal:
        load_workload(source, **options)
    assert len(str(refusal.value)) < 300


def test_built_in_networks_import_no_heavy_library():
    script = (
        "import sys; from systola.workload import load_workload; load_workload('resnet50');"
        "assert not {'numpy', 'onnx'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
