"""The records that every reader produces and every level consumes."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from math import prod
from pathlib import Path
from typing import Literal

from systola.errors import expect
from systola.workload.division import Division, Holding, Repeat, Sizes, Transfer

Role = Literal["activation", "weight", "kv"]

HOST = -1
"""The source of whatever no layer computes, such as a network's input. It is always in DRAM."""


@dataclass(frozen=True, slots=True)
class Operand:
    """Where a layer's input comes from. The design gives each role its number type."""

    role: Role = "activation"
    sources: tuple[int, ...] = (HOST,)
    """The indices of the earlier layers that wrote it: several after a concatenation."""
    skipped: int = 0
    """The channels before its first, if it is a slice of theirs."""


WEIGHTS = Operand("weight")

MAX_AXES = 3
MAX_KERNEL_ROWS = 8
"""Of a transposed convolution that the chip computes. Each takes two layers."""
MAX_CELL_COUNTS = 16
"""The smallest scale buffer has this many records, and an average takes one for each count."""
CLAMPS = frozenset({"relu", "relu6", "clip"})
"""The fused operations that only limit a value. Any other takes the drain's look-up table."""


@dataclass(frozen=True, slots=True)
class Second:
    """A second tensor, which the drain adds to a layer's results or multiplies them by."""

    operand: Operand
    kind: Literal["add", "mul"] = "add"
    fused: tuple[str, ...] = ()
    """What the outcome then passes through."""
    rows: Literal["all", "image", "shared"] = "all"
    """It has a row for each position, one for each image, or one image's rows for all images."""
    image_positions: int = 0
    """Of the results, unless `rows` is `all`."""


@dataclass(frozen=True, slots=True)
class Axis:
    """One spatial axis of a convolution. Output i reads i·stride + tap·dilation − padding."""

    inputs: int
    outputs: int
    kernel: int = 1
    stride: int = 1
    dilation: int = 1
    padding: int = 0
    """Below 0 in a crop, which skips so many inputs."""

    @property
    def span(self) -> int:
        """The inputs from a window's first tap to its last."""
        return (self.kernel - 1) * self.dilation + 1

    @property
    def reach(self) -> int:
        """The inputs and padding from the first window's start to the last one's end."""
        return (self.outputs - 1) * self.stride + self.span

    def cells_inside(self) -> list[int]:
        """Count, for each output, the taps that do not fall on the padding."""
        starts = (output * self.stride - self.padding for output in range(self.outputs))
        return [
            max(
                0,
                min(self.kernel, -((start - self.inputs) // self.dilation))
                - max(0, -(start // self.dilation)),
            )
            for start in starts
        ]


@dataclass(frozen=True, slots=True)
class Forced:
    """The parts of a layer's mapping that a user has chosen, named as in a report."""

    tile_m: int | None = None
    tile_k: int | None = None
    tile_n: int | None = None
    tile_count: int | None = None
    order: str | None = None
    a: str | None = None
    b: str | None = None


class _Windowed:
    """A tensor is a row of channels for each position: images, then the axes in their order."""

    __slots__ = ()
    m: int
    axes: tuple[Axis, ...]
    a: Operand
    b: Operand
    fused: tuple[str, ...]
    second: Second | None

    @property
    def taps(self) -> int:
        return prod(axis.kernel for axis in self.axes)

    @property
    def images(self) -> int:
        return self.m // prod(axis.outputs for axis in self.axes)

    @property
    def input_positions(self) -> int:
        return self.images * prod(axis.inputs for axis in self.axes)

    @property
    def second_positions(self) -> int:
        if not self.second or self.second.rows == "all":
            return self.m
        each = self.second.image_positions
        return self.m // each if self.second.rows == "image" else each

    @property
    def operands(self) -> tuple[Operand, ...]:
        return (self.a, self.b, self.second.operand) if self.second else (self.a, self.b)

    @property
    def drained(self) -> tuple[str, ...]:
        """All that the results pass through on their way out, in order."""
        return (*self.fused, self.second.kind, *self.second.fused) if self.second else self.fused


@dataclass(frozen=True, slots=True)
class Product(_Windowed):
    """C[m, n] = A[m, k] · B[k, n], `count` times over, each time with its own A and B.

    A convolution has one to three `axes`, outermost first. Its m is images × output positions,
    its k is kernel taps × input channels of a group, and its count is its groups.
    """

    name: str
    kind: str
    m: int
    k: int
    n: int
    count: int = 1
    a: Operand = Operand()
    b: Operand = WEIGHTS
    axes: tuple[Axis, ...] = ()
    bias: bool = False
    """Whether a value for each of the n × count columns is added to the sums."""
    fused: tuple[str, ...] = ()
    """Element-wise operations, such as `relu`, that results pass through on their way out."""
    full_width: bool = False
    """Whether results are stored as the accumulator holds them, not requantised."""
    caches: bool = False
    """Whether results go to the KV cache, in its type."""
    second: Second | None = None
    """With one, `fused` holds only CLAMPS."""
    sparsity: tuple[int, int] = (0, 0)
    """Its weights' own N:M, if its file gives one. Otherwise they are pruned as the design says."""
    weight_sets: int = 1
    """The sets of weights, such as experts, of which each run may take another."""
    forced: Forced | None = field(default=None, compare=False, repr=False)

    @property
    def is_depthwise(self) -> bool:
        return self.k == self.taps and self.n == 1 < self.count * self.taps

    @property
    def macs(self) -> int:
        return self.m * self.k * self.n * self.count

    @property
    def channels(self) -> int:
        return self.n * self.count

    @property
    def input_channels(self) -> int:
        return self.k // self.taps * self.count

    @property
    def results(self) -> int:
        return self.m * self.channels

    @property
    def input_elements(self) -> int:
        """The size of A as it is stored: for a convolution, before unrolling."""
        return self.input_positions * self.input_channels


@dataclass(frozen=True, slots=True)
class WindowLayer(_Windowed):
    """The sum or the greatest of a window of each channel, for each of m positions.

    With no `axes` the window is one value, and the drain does the work: a copy, a function of one
    value, or the sum or product of two tensors.
    """

    name: str
    kind: str
    m: int
    channels: int
    a: Operand = Operand()
    axes: tuple[Axis, ...] = ()
    takes_greatest: bool = False
    skips_padding: bool = False
    """Whether an average is over only those cells of its window that lie inside the image."""
    per_channel: bool = False
    """Whether each channel has a scale and a bias of its own, as in a batch norm."""
    fused: tuple[str, ...] = ()
    caches: bool = False
    second: Second | None = None

    @property
    def b(self) -> Operand:  # type: ignore[override]
        return WEIGHTS

    @property
    def macs(self) -> int:
        return 0

    @property
    def input_channels(self) -> int:
        return self.channels

    @property
    def results(self) -> int:
        return self.m * self.channels

    @property
    def input_elements(self) -> int:
        return self.input_positions * self.channels

    @property
    def operations(self) -> int:
        return self.results * self.taps

    @property
    def cell_counts(self) -> list[int]:
        """The different counts that its averages divide by, rising. At most MAX_CELL_COUNTS."""
        counts = {1}
        for axis in self.axes:
            along = set(axis.cells_inside()) if self.skips_padding else {axis.kernel}
            counts = {count * cells for count in counts for cells in along}
        return sorted(counts)


def repeating_axes(width: int, down: int, across: int) -> tuple[Axis, ...]:
    """Return the axes of a nearest-neighbour enlargement. Each row of its input is an image."""
    return Axis(1, down, stride=0), Axis(width, width), Axis(1, across, stride=0)


@dataclass(frozen=True, slots=True)
class VectorLayer:
    """Work for the vector unit that is counted, but that the chip does not compute: a softmax."""

    name: str
    kind: str
    operations: int
    """Lane operations in all."""
    results: int
    a_elements: int
    b_elements: int = 0
    a: Operand = Operand()
    b: Operand = WEIGHTS
    fused: tuple[str, ...] = ()
    caches: bool = False
    """Whether results go to the KV cache, in its type."""

    @property
    def macs(self) -> int:
        return 0

    @property
    def operands(self) -> tuple[Operand, ...]:
        return self.a, self.b

    @property
    def drained(self) -> tuple[str, ...]:
        return self.fused


@dataclass(frozen=True, slots=True)
class Attention:
    """softmax(Q·Kᵀ)·V, run in blocks with a running softmax so that scores stay on chip.

    `a` is the queries and `b` the keys and values. As a product it has m rows of queries, n keys
    and a k that covers both of its products, so that its MACs are m·k·n·count with no mask.
    """

    name: str
    queries: int
    keys: int
    key_size: int
    value_size: int
    count: int
    """Key-value heads × sequences."""
    heads_per_kv: int = 1
    behind: int | None = None
    ahead: int | None = None
    """The most keys that a query sees before its own, and after it; None for all of them.

    Under such a mask the queries are the last positions. A causal one has `ahead` = 0.
    """
    values_in_keys: bool = False
    """Each value is a part of its key, as in latent attention, and is fetched with it."""
    a: Operand = Operand()
    b: Operand = Operand("kv")
    fused: tuple[str, ...] = ()
    kind: str = "attention"
    forced: Forced | None = field(default=None, compare=False, repr=False)

    @property
    def kept_keys(self) -> int:
        """The keys that a cache must hold for the last query."""
        return self.keys if self.behind is None else min(self.keys, self.behind + 1)

    @property
    def m(self) -> int:
        return self.queries * self.heads_per_kv

    @property
    def k(self) -> int:
        return self.key_size + self.value_size

    @property
    def n(self) -> int:
        return self.keys

    @property
    def macs(self) -> int:
        return self.m * self.k * self.n * self.count

    @property
    def results(self) -> int:
        return self.m * self.value_size * self.count

    @property
    def operands(self) -> tuple[Operand, ...]:
        return self.a, self.b

    @property
    def drained(self) -> tuple[str, ...]:
        return self.fused

    def products(self) -> tuple[Product, Product]:
        """Return Q·Kᵀ and its product with V, for the levels that know no blocks or masks."""
        m, n, count = self.m, self.n, self.count
        return (
            Product(f"{self.name}.scores", "matmul", m, self.key_size, n, count, b=self.b),
            Product(f"{self.name}.values", "matmul", m, n, self.value_size, count, b=self.b),
        )


Computed = Product | WindowLayer
"""The layers whose values the chip computes."""
Layer = Computed | VectorLayer | Attention


@dataclass(frozen=True, slots=True)
class Language:
    """What a language model runs for each sequence: a prompt, steps of decoding, or both."""

    prefill_tokens: int
    decode_positions: int
    """Of the first step. Either is 0 if that phase is not run."""
    prefill_layers: int
    """The layers before this index are the prompt's; the rest are the new token's."""
    active_parameters: int
    kv_elements_per_token: int
    kv_cache_elements: int
    """Of the whole batch, when there are the most."""
    generated_tokens: int = 0
    """The steps of a whole generation; 0 for a single step."""
    draft_tokens: int = 1
    """The new tokens of each sequence in one step."""

    @property
    def new_tokens(self) -> int:
        return (self.generated_tokens or 1) * self.draft_tokens


@dataclass(frozen=True, slots=True)
class OpCount:
    op: str
    count: int


@dataclass(frozen=True, slots=True)
class StatedType:
    """A number type that a model's file names. The design's own type is what is costed."""

    role: Role
    name: str
    """As systola spells it where it has that type, such as `bf16`, and otherwise as in the file."""
    source: str
    """The key that names it, such as `quantization_config`."""
    group: int = 0
    """The weights that share a scale, if it says so."""


@dataclass(frozen=True, slots=True)
class ModelFile:
    """Where a workload's trained numbers are, should they be wanted."""

    path: Path
    dims: tuple[tuple[str, int], ...] = ()


@dataclass(frozen=True, slots=True)
class Share:
    """One chip's part of a workload, in which a layer stands for all that are like it."""

    workload: "Workload"
    transfers: tuple[Transfer, ...]
    holdings: frozenset[Holding]
    """Those of the different stages."""


@dataclass(frozen=True, slots=True)
class Divider:
    """Builds a transformer anew for a batch and a division. Picklable."""

    stacks: tuple[Sizes, ...]
    share: Callable[[int, Division], Share]


@dataclass(frozen=True, slots=True)
class Workload:
    """Layers in the order in which they run."""

    name: str
    layers: tuple[Layer, ...]
    outputs: frozenset[int] = frozenset()
    """Layers whose results the host reads, besides those that no other layer reads."""
    parameters: int = 0
    batch: int = 1
    unmodelled: tuple[OpCount, ...] = ()
    """Operators that take time on a real chip and are missing from the figures."""
    lacks_products: bool = False
    """Whether a product or a convolution is among them."""
    free: tuple[OpCount, ...] = ()
    """Operators that cost nothing at run time: views, constants, arithmetic on shapes."""
    costed: tuple[OpCount, ...] = ()
    """Operators that became layers."""
    fused: tuple[OpCount, ...] = ()
    """Operators done by the layer before them."""
    host: tuple[OpCount, ...] = ()
    """Operators that the host does before or after the chip. Each node is in just one of these."""
    notes: tuple[str, ...] = ()
    """How the reader took its input, where a user could expect otherwise."""
    language: Language | None = None
    stated_types: tuple[StatedType, ...] = ()
    at_batch: Callable[[int], "Workload"] | None = field(default=None, compare=False, repr=False)
    """Builds it anew for a batch size, where scaling its layers would be wrong. Picklable."""
    file: ModelFile | None = field(default=None, compare=False, repr=False)
    repeats: tuple[Repeat, ...] = ()
    """One for each layer, or none if every layer runs once."""
    divider: Divider | None = field(default=None, compare=False, repr=False)

    @property
    def forced(self) -> dict[int, Forced]:
        """By layer."""
        layers = enumerate(self.layers)
        return {at: x.forced for at, x in layers if isinstance(x, Product | Attention) and x.forced}

    @property
    def times(self) -> list[int]:
        return [repeat.times for repeat in self.repeats] or [1] * len(self.layers)

    @property
    def copies(self) -> list[int]:
        return [repeat.copies for repeat in self.repeats] or [1] * len(self.layers)

    @property
    def macs(self) -> int:
        return sum(x.macs * times for x, times in zip(self.layers, self.times, strict=True))


def expect_workload(given: object) -> None:
    expect(given, Workload, "a workload", "use load_workload, or a Network's workload()")


def feeding_layers(layer: Layer) -> list[int]:
    return sorted({source for operand in layer.operands for source in operand.sources} - {HOST})


def reader_counts(layers: Iterable[Layer]) -> Counter[int]:
    """Count the operands that read each layer's results."""
    return Counter(x for layer in layers for operand in layer.operands for x in operand.sources)


def op_counts(ops: Iterable[str]) -> tuple[OpCount, ...]:
    """The commonest comes first."""
    return tuple(OpCount(*entry) for entry in Counter(ops).most_common())
