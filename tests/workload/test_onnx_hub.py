import pytest
from huggingface_hub import hf_hub_download

from systola.errors import SystolaError
from systola.workload import load_workload
from systola.workload.layers import Product

REPOSITORY, FILE = "Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"


@pytest.fixture(scope="module")
def minilm():
    try:
        hf_hub_download(REPOSITORY, FILE)
    except OSError as error:
        pytest.skip(f"the model cannot be downloaded: {error}")
    return f"hf:{REPOSITORY}/{FILE}"


def test_minilm_has_its_macs(minilm):
    network = load_workload(minilm, dims={"sequence_length": 128})
    assert sum(isinstance(layer, Product) for layer in network.layers) == 48
    assert (network.macs, network.unmodelled) == (1_434_451_968, ())


def test_minilm_asks_for_its_sequence_length(minilm):
    with pytest.raises(SystolaError, match="add --dim sequence_length=N"):
        load_workload(minilm)
