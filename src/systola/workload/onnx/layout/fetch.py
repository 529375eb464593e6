"""Bringing a tensor into the order and the rows that a layer reads."""

from math import prod

from systola.workload.layers import HOST, Operand, VectorLayer, WindowLayer
from systola.workload.onnx.graph import Node
from systola.workload.onnx.layout.held import Held, Join, Part
from systola.workload.onnx.layout.memory import Memory
from systola.workload.onnx.order import Order
from systola.workload.onnx.origins import Origin, Stored
from systola.workload.rows import Piece


def fetch(memory: Memory, reader: Node, tensor: str, order: Order, width: int) -> Operand:
    """Return `tensor` in `order` as rows of `width`, adding the layers that this takes."""
    held = in_order(memory, reader, tensor, order)
    if held.width in (0, width):
        return held.operand
    # Rows of another length are the same memory only where nothing lies between them.
    if memory.rows.close(memory.rows.piece(held.operand, held.width)):
        return held.operand
    if (key := (order, 0)) not in held.copies:
        piece = _copy(memory, held.cause or reader, Part(tensor, order, held.width), held.operand)
        memory.rows.close(piece)
        held.copies[key] = piece.sources[0]
    return Operand(sources=(held.copies[key],))


def in_order(memory: Memory, reader: Node, tensor: str, order: Order) -> Held:
    held = memory.held(tensor)
    if held.is_scattered or held.order not in (None, order):
        if order not in held.moved:
            held.moved[order] = _move(memory, held.cause or reader, tensor, order)
        return held.moved[order]
    if held.join:
        _place(memory, held.join)
    return memory.held(tensor)


def _move(memory: Memory, node: Node, tensor: str, order: Order) -> Held:
    held, size = memory.held(tensor), prod(memory.shapes[tensor])
    kind, sources = "copy" if held.is_scattered else "transpose", held.operand.sources
    # Padding and repetition write more than they read.
    read = size if HOST in sources else min(size, sum(memory.layers[x].results for x in sources))
    name = node.name if node is held.cause else f"{node.name}.{kind}"
    layer = VectorLayer(name, kind, size, size, read, a=memory[tensor])
    nodes = [node] if node is held.cause else []
    origin = Origin(nodes, Stored(tensor, held.order), stages=[Stored(tensor, order)])
    return Held(memory.add(layer, node, origin), order)


def _copy(memory: Memory, node: Node, part: Part, operand: Operand, suffix: str = "") -> Piece:
    positions = prod(memory.shapes[part.tensor]) // part.width
    layer = WindowLayer(f"{node.name}.copy{suffix}", "copy", positions, part.width, operand)
    stored = Stored(part.tensor, part.order)
    return Piece(memory.add(layer, node, Origin([], stored, stages=[stored])).sources, 0, 0)


def _place(memory: Memory, join: Join) -> None:
    """Put the parts side by side, and copy those that cannot be written there."""
    node, parts, rows = join.node, join.parts, memory.rows
    helds = [in_order(memory, node, part.tensor, part.order) for part in parts]
    own = [
        rows.piece(held.operand, part.width) if held.width == part.width else None
        for held, part in zip(helds, parts, strict=True)
    ]

    def copy(index: int) -> Piece:
        piece = _copy(memory, node, parts[index], fetch(memory, node, *parts[index]), str(index))
        helds[index].copies[parts[index][1:]] = piece.sources[0]
        return piece

    def earlier_copy(index: int) -> Piece | None:
        """A growing concatenation finds its last copy of a part already beside the next part."""
        if (source := helds[index].copies.get(parts[index][1:])) is None:
            return None
        piece, left, right = Piece((source,), 0, 0), [None, *own][index], [*own, None][index + 1]
        fits = (left and rows.continues(left, piece)) or (right and rows.continues(piece, right))
        return piece if fits else None

    pieces = [earlier_copy(index) or piece or copy(index) for index, piece in enumerate(own)]
    join.placed = rows.side_by_side(pieces, copy)
