import runpy
from pathlib import Path

import pytest

from systola.workload import load_workload

RECIPE = Path(__file__).parents[2] / "examples" / "from_pytorch.py"
# What the recipe writes with torch 2.13.0, without its weight file and its metadata.
EXPORTED = Path(__file__).with_name("test_pytorch_encoder.onnx")
TOKENS, WIDTH, HIDDEN = 64, 256, 1024
MACS = TOKENS * WIDTH * (4 * WIDTH + 2 * TOKENS + 2 * HIDDEN)


def test_the_exported_graph_has_the_macs_of_an_encoder_layer():
    network = load_workload(EXPORTED)
    assert (network.macs, network.unmodelled) == (MACS, ())


@pytest.mark.filterwarnings("ignore")
def test_the_recipe_agrees_with_torchs_flop_counter(tmp_path, monkeypatch, capsys):
    torch = pytest.importorskip("torch")
    from torch.nn.attention import SDPBackend, sdpa_kernel
    from torch.utils.flop_counter import FlopCounterMode

    monkeypatch.chdir(tmp_path)
    model = runpy.run_path(str(RECIPE))["model"]
    # The counter does not see into the CPU's fused attention kernel.
    with sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
        model(torch.zeros(1, TOKENS, WIDTH))
    assert int(capsys.readouterr().out.split()[-1]) == counter.get_total_flops() // 2 == MACS
