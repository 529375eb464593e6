"""One multiply-accumulate unit."""

import numpy as np
from numpy.typing import ArrayLike

from systola.config import NPUConfig, load_technology
from systola.config.mac_cost import mac_pj
from systola.config.sections import Overflow
from systola.dtypes import BITS, Dtype, OperandDtype, is_integer
from systola.errors import SystolaError, suggest
from systola.kernels import Kernel
from systola.program.elements import Matrix
from systola.sim.numerics.adder import Adder, add_into
from systola.sim.numerics.datapath import design_datapath
from systola.sim.numerics.operands import as_row

INTERPRETED_S_PER_ADD = 2e-6


def _add_rows(sums: Matrix, terms: Matrix, adder: Adder) -> bool:
    overflow = False
    for row in range(len(terms)):
        for index in range(len(sums)):
            overflow |= add_into(sums, index, terms[row, index], adder)
    return overflow


_ADD_ROWS = Kernel(_add_rows, allocates=False)


def add_rows(sums: Matrix, terms: Matrix, adder: Adder) -> bool:
    """Add each row of `terms` to `sums` in turn, and tell whether any add left the range."""
    if _ADD_ROWS.pays_to_compile(terms.size * INTERPRETED_S_PER_ADD):
        return _ADD_ROWS.compiled(sums.dtype.name)(sums, terms, adder)
    with np.errstate(all="ignore"):  # overflow is a result here, and the flag reports it
        return _add_rows(sums, terms, adder)


def _with_accumulator(config: NPUConfig, acc_dtype: Dtype) -> NPUConfig:
    """A lone unit may have pairs of types that a chip may not, such as int8 into fp32."""
    name = str(acc_dtype).lower()
    if name not in BITS:
        raise SystolaError(f"acc_dtype = {acc_dtype!r} is not a type; {suggest(name, BITS)}")
    if is_integer(name) and not is_integer(config.activation_dtype):
        raise SystolaError(f"acc_dtype = {name} cannot hold products of floats; use fp32")
    return config.model_copy(update={"array": config.array.model_copy(update={"acc_dtype": name})})


class MACUnit:
    """acc ← acc + a·b. The arguments are the keys of an NPU file, with the same defaults."""

    def __init__(
        self,
        dtype: OperandDtype = "int8",
        acc_dtype: Dtype | None = None,
        *,
        weight_dtype: OperandDtype | None = None,
        overflow: Overflow = "saturate",
        node: str = "45nm",
    ) -> None:
        array = {"dtype": dtype, "weight_dtype": weight_dtype, "overflow": overflow}
        config = NPUConfig.load({"array": array, "technology.node": node})
        self.config = _with_accumulator(config, acc_dtype) if acc_dtype else config
        self.energy_pj_per_mac = mac_pj(self.config, load_technology(config.technology.node))
        self._datapath = design_datapath(self.config)
        self.reset()

    def reset(self) -> None:
        """Clear the sum, the flag and the counts."""
        self._sum = np.zeros(1, self._datapath.sum_type)
        self.overflow = False
        """Whether any add since the last reset left the accumulator's range."""
        self.macs = 0
        self.steps = 0

    @property
    def acc(self) -> int | float:
        total: int | float = self._sum.item()
        return total

    @property
    def energy_pj(self) -> float:
        return self.macs * self.energy_pj_per_mac

    def step(self, a: float | None = None, b: float | None = None, *, clear: bool = False) -> float:
        """Clock once: add a·b and return the sum. With no operands the sum stays as it is.

        `clear` starts a new sum from this product, and leaves the overflow flag alone.
        """
        if a is None and b is None and not clear:
            self.steps += 1
            return self.acc
        if a is None or b is None:
            raise SystolaError("a step takes both a and b, or for an idle clock no arguments")
        products = self._products(a, b)
        if products.size != 1:
            raise SystolaError("a step takes one pair of numbers; pass lists to mac(a, b)")
        if clear:
            self._sum[:] = 0
        return self._add(products)

    def mac(self, a: ArrayLike, b: ArrayLike) -> int | float:
        """Add a·b and return the sum. Two lists are taken pair by pair, as a dot product."""
        return self._add(self._products(a, b))

    def _products(self, a: ArrayLike, b: ArrayLike) -> Matrix:
        inputs = as_row(a, "a", self.config.activation_dtype)
        weights = as_row(b, "b", self.config.weight_dtype)
        if inputs.size != weights.size:
            raise SystolaError(
                f"a and b have {inputs.size} and {weights.size} values; give them equal lengths"
            )
        wide = self._datapath.sum_type
        with np.errstate(all="ignore"):
            products: Matrix = inputs.astype(wide) * weights.astype(wide)
        return products

    def _add(self, products: Matrix) -> int | float:
        self.overflow |= add_rows(self._sum, products.reshape(-1, 1), self._datapath.adder)
        self.macs += products.size
        self.steps += products.size
        return self.acc
