import onnx
from rich.cells import cell_len


def test_json_counts_resnet50(systola):
    document = systola("inspect", "resnet50", "--json").json()
    assert document["totals"]["macs"] == 4_089_184_256
    assert round(document["totals"]["parameters"], -6) == 26_000_000
    assert document["unmodelled"] == []
    shapes = (layer["m"] * layer["k"] * layer["n"] * layer["count"] for layer in document["layers"])
    assert sum(shapes) == 4_089_184_256


def test_the_listing_has_every_layer_and_fits_a_page(systola):
    layers = systola("inspect", "resnet50", "--json").json()["layers"]
    listing, totals, *_ = systola("inspect", "resnet50").stdout.split("\n\n")
    assert len(listing.splitlines()) == 1 + len(layers)
    assert "4,089,184,256" in totals
    assert max(map(cell_len, (listing + "\n" + totals).splitlines())) <= 100


def test_batch_and_dim_size_a_model(systola):
    tensor = onnx.helper.make_tensor_value_info
    graph = onnx.helper.make_graph(
        [onnx.helper.make_node("MatMul", ["x", "w"], ["y"])],
        "projection",
        [tensor("x", onnx.TensorProto.FLOAT, ["batch", "tokens", 8])],
        [tensor("y", onnx.TensorProto.FLOAT, ["batch", "tokens", 4])],
        [onnx.helper.make_tensor("w", onnx.TensorProto.FLOAT, [8, 4], [0.0] * 32)],
    )
    onnx.save(onnx.helper.make_model(graph), "model.onnx")
    document = systola("inspect", "model.onnx", "--batch", 3, "--dim", "tokens=5", "--json").json()
    assert (document["totals"]["macs"], document["totals"]["parameters"]) == (3 * 5 * 8 * 4, 32)
