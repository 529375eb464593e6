"""Time `systola run` on ONNX graphs of two sizes. Exits 1 if it grows faster than the graph."""

import sys
import tempfile
from pathlib import Path

import onnx
from onnx import TensorProto, helper
from process import SYSTOLA, describe_machine, median_usage, verdict

SMALL_NODES, LARGE_NODES = 5_000, 50_000
GROWTH_GOAL = 12
REPEATS = 3
NODES_PER_BLOCK = 5


def residual_chain(nodes: int) -> onnx.ModelProto:
    """Return a chain of residual blocks, whose weights are in a file that is absent."""
    graph = onnx.GraphProto(name="chain")
    blocks = nodes // NODES_PER_BLOCK
    for i in range(blocks):
        hidden = 64 + i % 256  # so that layers differ, and a cache of their costs helps less
        for name, shape in ((f"up{i}", (64, hidden)), (f"down{i}", (hidden, 64))):
            graph.initializer.add(
                name=name, dims=shape, data_type=TensorProto.FLOAT, data_location="EXTERNAL"
            )
        graph.node.extend(
            [
                helper.make_node("MatMul", [f"x{i}", f"up{i}"], [f"a{i}"]),
                helper.make_node("Relu", [f"a{i}"], [f"b{i}"]),
                helper.make_node("MatMul", [f"b{i}", f"down{i}"], [f"c{i}"]),
                helper.make_node("Add", [f"c{i}", f"x{i}"], [f"d{i}"]),
                helper.make_node("Softmax", [f"d{i}"], [f"x{i + 1}"]),
            ]
        )
    graph.input.append(helper.make_tensor_value_info("x0", TensorProto.FLOAT, (32, 64)))
    graph.output.append(helper.make_tensor_value_info(f"x{blocks}", TensorProto.FLOAT, None))
    return helper.make_model(graph)


def main() -> int:
    print(describe_machine())
    walls_s = []
    with tempfile.TemporaryDirectory() as folder:
        for nodes in (SMALL_NODES, LARGE_NODES):
            path = Path(folder, f"chain{nodes}.onnx")
            path.write_bytes(residual_chain(nodes).SerializeToString())
            usage = median_usage([SYSTOLA, "run", path], REPEATS)
            walls_s.append(usage.wall_s)
            print(
                f"{nodes:>7,} nodes: {usage.wall_s:.2f} s, {usage.cpu_s:.2f} s of CPU, "
                f"{usage.peak_rss_mb:.0f} MB"
            )
    growth = walls_s[1] / walls_s[0]
    print(f"growth {growth:.1f}×, goal {GROWTH_GOAL}×: {verdict(growth <= GROWTH_GOAL)}")
    return int(growth > GROWTH_GOAL)


if __name__ == "__main__":
    sys.exit(main())
