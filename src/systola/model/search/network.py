"""A workload as plain numbers: its distinct shapes, and the tensors between its layers."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import count
from typing import NamedTuple

from systola.config.machine import ACTIVATION, Machine
from systola.model.cost.shape import KINDS, Shape, shape_of
from systola.model.search.stripes import NONE, Ring, Stripe, Striper, narrow_cuts
from systola.workload.batch import halved
from systola.workload.layers import Workload
from systola.workload.wiring import NOWHERE, Links, Wiring, wire

IN_DRAM = NOWHERE
WIDE, NARROW, TAIL = range(3)
"""Groups start and end only at a cut that is not WIDE, and the last of them ends at a TAIL."""


class Node(NamedTuple):
    """A layer: the index of its shape, and of each operand's tensor or else IN_DRAM."""

    shape: int
    a: int
    b: int
    second: int
    c: int
    times: int
    copies: int
    """As in `Repeat`. A plan is ranked by all the times, and a layer's own figures are of one."""


class Life(NamedTuple):
    """A tensor's size, and the layers from the first that writes it to the last that reads it."""

    elements: int
    first: int
    last: int


class Network(NamedTuple):
    shapes: list[Shape]
    nodes: list[Node]
    tensors: list[Life]
    thresholds: list[int]
    """Each is a plan, in which the tensors of at most that many elements stay. Largest first."""
    stripes: list[Stripe]
    rings: list[Ring]
    cuts: list[int]
    """Before each layer and after the last: WIDE, NARROW or TAIL."""
    last_tail: int
    """The last cut that is a TAIL, or 0."""


@dataclass(frozen=True, eq=False)
class Split:
    """A workload as so many runs, one after the other, of a part of its batch."""

    repeats: int
    network: Network
    wiring: Wiring
    """That of the part."""

    @cached_property
    def operations(self) -> int:
        """The MACs and the vector operations of the part."""
        shapes = ((self.network.shapes[node.shape], node.times) for node in self.network.nodes)
        return sum(times * (shape.macs + shape.vector_ops) for shape, times in shapes)


class _Known(NamedTuple):
    workload: Workload
    narrow: frozenset[str]
    parts: list[Workload]
    splits: dict[int, Split]
    """By how often the batch is halved."""


KEPT_NETWORKS = 64
_known: list[_Known] = []


def narrow_kinds(machine: Machine) -> frozenset[str]:
    return _narrow_kinds(machine.bits)


@cache
def _narrow_kinds(bits: tuple[int, ...]) -> frozenset[str]:
    return frozenset(kind for kind, role in KINDS.items() if bits[role] < 8)


def network_of(workload: Workload, narrow: frozenset[str] = frozenset()) -> Network:
    return whole_batch(workload, narrow).network


def whole_batch(workload: Workload, narrow: frozenset[str]) -> Split:
    return _split(_recall(workload, narrow), 0)


def splits_of(workload: Workload, narrow: frozenset[str]) -> Iterator[Split]:
    """Yield the whole batch, then its half and so on, each made when it is first wanted."""
    known, depth = _recall(workload, narrow), 0
    while _has_part(known, depth):
        yield _split(known, depth)
        depth += 1


def smallest_split(workload: Workload, narrow: frozenset[str]) -> Split:
    """Return the last of `splits_of`, without wiring those between."""
    known = _recall(workload, narrow)
    return _split(known, next(depth for depth in count() if not _has_part(known, depth + 1)))


def _has_part(known: _Known, depth: int) -> bool:
    parts = known.parts
    if depth == len(parts) and (part := halved(parts[-1], is_narrow=bool(known.narrow))):
        parts.append(part)
    return depth < len(parts)


def _split(known: _Known, depth: int) -> Split:
    if depth not in known.splits:
        wiring = wire(known.parts[depth], known.narrow)
        # A part of a tensor starts wherever a row of the whole does.
        places = _split(known, 0).wiring.links if depth else wiring.links
        known.splits[depth] = Split(
            1 << depth, _network(known.parts[depth], wiring, places), wiring
        )
    return known.splits[depth]


def _recall(workload: Workload, narrow: frozenset[str]) -> _Known:
    """The last answers are kept, since one workload is usually tried on many designs."""
    for known in _known[:]:
        if known.workload is workload and known.narrow == narrow:
            return known
    known = _Known(workload, narrow, [workload], {})
    _known[:] = [known, *_known[: KEPT_NETWORKS - 1]]
    return known


def _network(workload: Workload, wiring: Wiring, places: list[Links]) -> Network:
    may_stay = {
        number: tensor.elements
        for number, tensor in enumerate(wiring.tensors)
        if not tensor.in_dram and KINDS[tensor.kind] == ACTIVATION
    }
    shapes: dict[Shape, int] = {}

    def number(shape: Shape) -> int:
        return shapes.setdefault(shape, len(shapes))

    nodes = [
        Node(
            number(shape_of(layer, links)),
            *(view.tensor if view.tensor in may_stay else IN_DRAM for view in links),
            *repeat,
        )
        for layer, links, *repeat in zip(
            workload.layers, places, workload.times, workload.copies, strict=True
        )
    ]
    lives = [Life(tensor.elements, tensor.first, tensor.last) for tensor in wiring.tensors]
    # The largest size in each octave, and 0 for the plan that keeps nothing.
    octaves = {size.bit_length(): size for size in sorted({0, *may_stay.values()})}
    striper = Striper(workload, wiring, number)
    rings, cuts = striper.rings(set(may_stay)), [WIDE] * (len(nodes) + 1)
    if any(ring.last_writer != NONE for ring in rings):
        cuts = [NARROW if is_narrow else WIDE for is_narrow in narrow_cuts(workload.layers)]
        last = max(lives[x].last + 1 for x, ring in enumerate(rings) if ring.last_writer != NONE)
        for size in octaves.values():
            # The layers from here on have no larger tensor.
            ends = (lives[x].last + 1 for x in may_stay if lives[x].elements > size)
            after = range(min(last, max(ends, default=last)), len(cuts))
            cuts[next(at for at in after if cuts[at] != WIDE)] = TAIL
    thresholds = list(octaves.values())[::-1]
    last_tail = max((at for at, cut in enumerate(cuts) if cut == TAIL), default=0)
    return Network(list(shapes), nodes, lives, thresholds, striper.stripes, rings, cuts, last_tail)
