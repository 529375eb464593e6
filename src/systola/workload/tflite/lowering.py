"""From operators to layers, in one pass that finds each free, fused, costed or unmodelled."""

from dataclasses import dataclass, field, replace
from math import prod
from typing import NamedTuple

from systola.errors import SystolaError, printable
from systola.workload.layers import (
    HOST,
    WEIGHTS,
    Computed,
    Layer,
    Operand,
    Second,
    VectorLayer,
    WindowLayer,
    Workload,
    op_counts,
)
from systola.workload.pairs import followed_by, fuse_pairs
from systola.workload.rows import Piece, Rows
from systola.workload.sizes import check_counts
from systola.workload.tflite import layers as forms
from systola.workload.tflite.file import Graph, Operator
from systola.workload.tflite.roles import (
    PADS,
    PAIRS,
    PRODUCTS,
    SLICES,
    UNMODELLED_PRODUCTS,
    VIEWS,
    WINDOWS,
    Roles,
)
from systola.workload.vector import OPERATIONS_PER_ELEMENT

CLAMP_NAMES = {"RELU": "relu", "RELU6": "relu6", "RELU_N1_TO_1": "clip", "RELU_0_TO_1": "clip"}
COUNTED = {
    **dict.fromkeys(("SOFTMAX", "LOG_SOFTMAX"), OPERATIONS_PER_ELEMENT["softmax"]),
    "L2_NORMALIZATION": OPERATIONS_PER_ELEMENT["rmsnorm"],
    "RESIZE_BILINEAR": 4,
    **dict.fromkeys(("TRANSPOSE", "CONCATENATION", "PACK", "UNPACK", "GATHER"), 1),
    **dict.fromkeys(("DEPTH_TO_SPACE", "SPACE_TO_DEPTH", "MIRROR_PAD", "CAST", "DEQUANTIZE"), 1),
    **dict.fromkeys(("SPACE_TO_BATCH_ND", "BATCH_TO_SPACE_ND", "PRELU", "DIV", "SUM"), 1),
    **dict.fromkeys(("MAXIMUM", "MINIMUM", "SQUARED_DIFFERENCE", "REDUCE_MIN"), 1),
    **dict.fromkeys(("ARG_MAX", "ARG_MIN"), 1),
    **dict.fromkeys((*PADS, *PAIRS, *SLICES, *WINDOWS), 1),
}
"""Lane operations for each element, where the chip does not compute the operator."""


@dataclass(slots=True)
class Origin:
    """What a layer stands for, by the numbers of the file's tensors."""

    operator: Operator | None
    """None for a copy."""
    reads: tuple[int, ...]
    """Its A, and then any second tensor."""
    result: int
    pad: Operator | None = None
    steps: list[Operator] = field(default_factory=list)
    """The functions of one value that follow the operator."""
    recoded_as: int | None = None
    """The concatenation whose scale the results are brought to."""
    transpose: Operator | None = None
    """One before a dense layer, whose weights are put in another order instead."""


class Lowered(NamedTuple):
    workload: Workload
    roles: Roles
    layers: list[Layer]
    origins: list[Origin]
    """Both as they were before sums and products moved into other layers' drains."""
    moved: dict[int, int]
    operands: dict[int, Operand]
    """Where each tensor lies, among `layers`."""
    unmodelled: list[Operator]


def lower(graph: Graph) -> Lowered:
    return _Lowering(Roles(graph)).lowered()


class _Lowering:
    def __init__(self, roles: Roles) -> None:
        self.roles, self.graph, self.tensors = roles, roles.graph, roles.graph.tensors
        self.layers: list[Layer] = []
        self.origins: list[Origin] = []
        self.operands: dict[int, Operand] = {}
        self.pads: dict[int, Operator] = {}
        self.transposes: dict[Operator, Operator] = {}
        self.rows = Rows(self.layers)
        self.fates: dict[Operator, str] = dict.fromkeys(self.graph.operators, "free")

    def lowered(self) -> Lowered:
        graph, roles = self.graph, self.roles
        for operator in roles.operators:
            if not all(self.tensors[x].size for x in (*operator.outputs, *roles.read_by(operator))):
                raise SystolaError(
                    f"{graph.path}: {operator.op} has a tensor of no elements; convert the model "
                    "with fixed shapes"
                )
            self.fates[operator] = "host" if operator in roles.on_host else self._lower(operator)
        lacking = (operator for operator, fate in self.fates.items() if fate == "unmodelled")
        taken = [*graph.outputs, *(x for each in (*roles.after, *lacking) for x in each.inputs)]
        outputs = {source for x in taken for source in self._operand(x).sources} - {HOST}
        name = printable(graph.path.stem)
        workload, moved = fuse_pairs(Workload(name, tuple(self.layers), frozenset(outputs)))
        self.fates |= {x: "fused" for index in moved if (x := self.origins[index].operator)}
        by_fate = {
            fate: [operator for operator, its in self.fates.items() if its == fate]
            for fate in ("free", "host", "costed", "fused", "unmodelled")
        }
        unmodelled = by_fate["unmodelled"]
        stored = {x for op in roles.operators if op.op in PRODUCTS for x in op.inputs[1:]}
        first = self.tensors[graph.inputs[0]].shape if graph.inputs else ()
        workload = replace(
            workload,
            parameters=sum(self.tensors[x].size for x in stored - roles.varying if x >= 0),
            batch=max(1, first[0]) if len(first) > 1 else 1,
            lacks_products=any(
                not x.op.isupper() or any(word in x.op for word in UNMODELLED_PRODUCTS)
                for x in unmodelled
            ),
            **{fate: op_counts(x.op for x in ops) for fate, ops in by_fate.items()},  # type: ignore[arg-type]
        )
        places = self.layers, self.origins, moved, self.operands
        return Lowered(check_counts(workload), roles, *places, unmodelled)

    def _operand(self, tensor: int) -> Operand:
        return self.operands.get(tensor, Operand())

    def _add(self, layer: Layer, origin: Origin, *results: int, a: Operand | None = None) -> str:
        for tensor in results or (origin.result,):
            self.operands[tensor] = Operand(sources=(len(self.layers),))
        self.layers.append(replace(layer, a=a or self._operand(origin.reads[0])))
        self.origins.append(origin)
        return "costed"

    def _lower(self, operator: Operator) -> str:
        op, result = operator.op, operator.outputs[0]
        if result in self.roles.functions:
            return self._function(operator)
        if op in VIEWS or (op == "TRANSPOSE" and self._needs_no_moving(operator)):
            return self._view(operator.inputs[0], result)
        fate = None
        if op in PRODUCTS or op in WINDOWS:
            fate = self._product_or_window(operator)
        elif op in PAIRS:
            fate = self._pair(operator)
        elif op in PADS:
            fate = self._pad(operator)
        elif op == "CONCATENATION":
            fate = self._concatenation(operator)
        elif op in SLICES and (starts := forms.first_channels(self.graph, operator)):
            fate = self._slices(operator, starts)
        return fate or self._counted(operator)

    def _needs_no_moving(self, transpose: Operator) -> bool:
        """It may turn only axes of 1, or be read only by a dense layer, each sample as one row."""
        x, order = (self.tensors[at] for at in transpose.inputs)
        axes = [axis % len(x.shape) for axis in order.values().tolist()] if order.data.size else []
        if sorted(axes) != list(range(len(x.shape))):
            return False
        if (long := [axis for axis in axes if x.shape[axis] > 1]) == sorted(long):
            return True
        dense = self._only_reader(transpose.outputs[0])
        if not dense or dense.op != "FULLY_CONNECTED" or dense.inputs[1] in self.roles.varying:
            return False
        if axes[0] or self.tensors[dense.inputs[1]].channels * x.shape[0] != x.size:
            return False
        self.transposes[dense] = transpose
        return True

    def _only_reader(self, tensor: int) -> Operator | None:
        """Look through views."""
        while tensor not in self.graph.outputs and len(self.roles.readers[tensor]) == 1:
            [reader] = self.roles.readers[tensor]
            if reader.op not in VIEWS:
                return reader
            tensor = reader.outputs[0]
        return None

    def _view(self, source: int, result: int) -> str:
        if self.tensors[source].size != self.tensors[result].size:
            raise ValueError
        if self._operand(source).sources != (HOST,):
            self.operands[result] = self._in_rows_of(source, self.tensors[result].channels)
        return "free"

    def _in_rows_of(self, tensor: int, channels: int) -> Operand:
        """Copy a tensor whose rows are to be cut anew, if something else lies between them."""
        is_recut = channels != self.tensors[tensor].channels and self._has_rows(tensor)
        if not is_recut or self.rows.close(self._piece(tensor)):
            return self._operand(tensor)
        self.rows.close(copy := self._copy(tensor))
        return copy.operand

    def _slices(self, operator: Operator, starts: list[int]) -> str:
        """Only the rows that a layer wrote can be sliced, so a reshaped tensor is copied."""
        source = self.roles.read_by(operator)[0]
        if (operand := self._operand(source)).sources == (HOST,):
            return "free"
        is_computed = all(isinstance(self.layers[x], Computed) for x in operand.sources)
        if is_computed and not self._has_rows(source):
            operand = self._copy(source).operand
        for result, start in zip(operator.outputs, starts, strict=True):
            part = replace(operand, skipped=operand.skipped + start)
            channels = self.tensors[result].channels
            self.operands[result] = self.rows.piece(part, channels).operand if is_computed else part
        return "free"

    def _has_rows(self, tensor: int) -> bool:
        return self.rows.has_rows(self._operand(tensor), self.tensors[tensor].positions)

    def _piece(self, tensor: int) -> Piece:
        return self.rows.piece(self._operand(tensor), self.tensors[tensor].channels)

    def _copy(self, tensor: int, recoded_as: int | None = None) -> Piece:
        own, fused = self.tensors[tensor], () if recoded_as is None else ("requantise",)
        sizes, a = (own.positions, own.channels), self._operand(tensor)
        self.layers.append(WindowLayer(f"{own.name} (copy)", "copy", *sizes, a, fused=fused))
        self.origins.append(Origin(None, (tensor,), tensor, recoded_as=recoded_as))
        return Piece((len(self.layers) - 1,), 0, 0)

    def _function(self, operator: Operator) -> str:
        """A family's functions fuse into the root's layer if only one of its tensors is needed."""
        result, roles = operator.outputs[0], self.roles
        root = roles.roots[result]
        if result not in roles.needed[root]:
            return "fused"
        steps, index = roles.steps_to(result), self._operand(root).sources[0]
        names = tuple(map(self._step_name, steps))
        own = self.tensors[result]
        if index == HOST or len(roles.needed[root]) > 1 or self.origins[index].result != root:
            layer = WindowLayer(own.name, names[0], own.positions, own.channels, fused=names)
            return self._add(layer, Origin(None, (root,), result, steps=steps))
        self.layers[index] = replace(followed_by(self.layers[index], names), name=own.name)
        self.operands[result] = self.operands[root]
        self.origins[index] = replace(self.origins[index], result=result, steps=steps)
        return "fused"

    def _step_name(self, step: Operator) -> str:
        old, new = self.tensors[step.inputs[0]], self.tensors[step.outputs[0]]
        if step.op in CLAMP_NAMES:
            return CLAMP_NAMES[step.op] if old.coding == new.coding else "requantise"
        return step.op.lower()

    def _product_or_window(self, operator: Operator) -> str | None:
        graph, read = self.graph, operator.inputs[2 * (operator.op == "TRANSPOSE_CONV")]
        pad = self.pads.get(read)
        margins = forms.margins_of(graph, pad) if pad else None
        origin = Origin(operator, (pad.inputs[0] if pad else read,), operator.outputs[0], pad)
        if operator.op in WINDOWS:
            is_known = all(self.tensors[x].data.size for x in operator.inputs[1:])
            window = forms.window_of(graph, operator, margins) if is_known else None
            return self._add(window, origin) if window else None
        b = (
            self._operand(operator.inputs[1])
            if operator.inputs[1] in self.roles.varying
            else WEIGHTS
        )
        layer, result = forms.product_of(graph, operator, b, margins), self.tensors[origin.result]
        origin.transpose = self.transposes.get(operator)
        is_dense = operator.op == "FULLY_CONNECTED"  # It flattens its input without a RESHAPE.
        self._add(layer, origin, a=self._in_rows_of(read, layer.k) if is_dense else None)
        if operator.op == "TRANSPOSE_CONV":
            sums = VectorLayer(
                result.name, "overlap-add", layer.results, result.size, layer.results
            )
            self._add(sums, Origin(operator, (origin.result,), origin.result))
        return "costed"

    def _pair(self, operator: Operator) -> str | None:
        result = self.tensors[operator.outputs[0]]
        own, other = operator.inputs
        if own not in self.roles.varying or self.tensors[own].size < result.size:
            own, other = other, own
        shape = self.tensors[other].shape
        shape = (1,) * (len(result.shape) - len(shape)) + shape
        if own not in self.roles.varying or self.tensors[own].size < result.size:
            return None
        m, is_stored = result.positions, other not in self.roles.varying
        second = Second(self._operand(other), PAIRS[operator.op], forms.activation_of(operator))
        is_by_image = len(shape) > 1 and prod(shape[1:-1]) == 1 and shape[-1] == result.channels
        if shape != result.shape and is_by_image:
            if shape[0] != result.shape[0] and not is_stored:
                return None
            second = replace(
                second, rows="image", image_positions=m if shape[0] == 1 else m // shape[0]
            )
        elif shape != result.shape and not is_stored:
            return None
        layer = WindowLayer(result.name, second.kind, m, result.channels, second=second)
        return self._add(layer, Origin(operator, (own, other), operator.outputs[0]))

    def _pad(self, operator: Operator) -> str | None:
        if (margins := forms.margins_of(self.graph, operator)) is None:
            return None
        result, zeros = operator.outputs[0], operator.op == "PAD"
        if result not in self.graph.outputs and all(
            x.inputs[0] == result
            and (
                x.op.endswith("CONV_2D")
                if zeros and x.op != "MAX_POOL_2D"
                else x.op == "MAX_POOL_2D" and x.options["Padding"] != forms.SAME
            )
            for x in self.roles.readers[result]
        ):
            self.pads[result] = operator
            return "fused"
        layer = forms.padding_layer(self.graph, operator, margins)
        return self._add(layer, Origin(operator, operator.inputs[:1], result, operator))

    def _concatenation(self, operator: Operator) -> str | None:
        """Its parts are written side by side. One that cannot be is copied."""
        result = self.tensors[operator.outputs[0]]
        parts = [self.tensors[x] for x in operator.inputs]
        is_along_channels = all(part.shape[:-1] == result.shape[:-1] for part in parts)
        if not is_along_channels or sum(x.channels for x in parts) != result.channels:
            return None
        if forms.activation_of(operator) or len(self.roles.read_by(operator)) < len(parts):
            return None

        def piece(tensor: int) -> Piece:
            if self.tensors[tensor].coding != result.coding:
                return self._copy(tensor, operator.outputs[0])
            return self._piece(tensor) if self._has_rows(tensor) else self._copy(tensor)

        self.operands[operator.outputs[0]] = self.rows.side_by_side(
            [piece(x) for x in operator.inputs], lambda at: self._copy(operator.inputs[at])
        )
        return "free"

    def _counted(self, operator: Operator) -> str:
        if operator.op not in COUNTED:
            return "unmodelled"
        first, *others = self.roles.read_by(operator)
        read, name = self.tensors[first].size, self.tensors[operator.outputs[0]].name
        results = sum(self.tensors[x].size for x in operator.outputs)
        operations = max(read, results) * COUNTED[operator.op]
        layer = VectorLayer(name, operator.op.lower(), operations, results, read)
        if others:
            sources = tuple(source for x in others for source in self._operand(x).sources)
            elements = sum(self.tensors[x].size for x in others)
            layer = replace(layer, b_elements=elements, b=Operand(sources=sources))
        return self._add(layer, Origin(operator, (first,), operator.outputs[0]), *operator.outputs)
