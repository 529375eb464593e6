"""Networks as lists of layers, and the readers that make them."""

from systola.workload.batch import with_batch
from systola.workload.layers import Workload
from systola.workload.load import load_workload
from systola.workload.products import PRODUCTS, product

__all__ = ["PRODUCTS", "Workload", "load_workload", "product", "with_batch"]
