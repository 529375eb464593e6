"""The files that the survey runs on. No speed was tuned on them."""

import shutil
from itertools import pairwise
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

from systola import NPU, display, load_workload

MIXTRAL = Path(__file__).parents[1] / "tests/workload/llm_cases/mixtral-8x7b.json"
CLASSES = 10


def write_inputs(folder: Path) -> None:
    random = np.random.default_rng(0)
    networks = Path(onnx.__file__).parent / "backend/test/data/light"
    for name in ("densenet121", "vgg19"):
        shutil.copy(networks / f"light_{name}.onnx", folder / f"{name}.onnx")
    shutil.copy(MIXTRAL, folder / "mixtral.json")

    for name, side in (("small", 37), ("large", 2048)):
        np.save(folder / f"{name}.npy", random.integers(-128, 128, (side, side), np.int8))

    sizes = random.integers(1, 2001, (5000, 3)).tolist()
    rows = [f"g{at},{m},{n},{k}," for at, (m, n, k) in enumerate(sizes)]
    (folder / "rows.csv").write_text("\n".join(["Layer,M,N,K,", *rows]))
    for count in (8, 200):  # The times are made up, as only the wait for an answer matters.
        rows = [f"{m},{n},{k},{0.01 + m * n * k / 1e9}" for m, n, k in sizes[:count]]
        (folder / f"times{count}.csv").write_text("\n".join(["m,n,k,time_ms", *rows]))

    for name, side, channels, samples in (
        ("shallow", 12, [3, 8, 12], 10),
        ("deep", 96, [3, *(width for width in (24, 48, 96, 192) for _ in range(3))], 200),
    ):
        onnx.save(_classifier(side, channels, random), folder / f"{name}.onnx")
        np.save(folder / f"{name}.npy", random.random((samples, 3, side, side), np.float32))

    for source, name in (("37x53x71", "product"), (folder / "vgg19.onnx", "vgg19")):
        table = display(NPU().estimate(load_workload(source))).table
        table.write_csv(folder / f"{name}-mappings.csv")


def _classifier(side: int, channels: list[int], random: np.random.Generator) -> onnx.ModelProto:
    """Float convolutions with random weights, which halve the image wherever it gets deeper."""
    nodes, weights = [], []
    for at, (before, after) in enumerate(pairwise([*channels, CLASSES])):
        values = random.normal(0, (2 / 9 / before) ** 0.5, (after, before, 3, 3))
        weights.append(numpy_helper.from_array(values.astype(np.float32), f"w{at}"))
        window = {"pads": [1] * 4, "strides": [1 + (after > before)] * 2}
        nodes.append(helper.make_node("Conv", [f"x{at}", f"w{at}"], [f"sums{at}"], **window))
        nodes.append(helper.make_node("Relu", [f"sums{at}"], [f"x{at + 1}"]))
    nodes.append(helper.make_node("GlobalAveragePool", nodes[-1].output, ["scores"]))
    ports = (
        [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape)]
        for name, shape in (("x0", [1, 3, side, side]), ("scores", [1, CLASSES, 1, 1]))
    )
    graph = helper.make_graph(nodes, "classifier", *ports, weights)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
