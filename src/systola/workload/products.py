"""Workloads of one matrix product."""

from systola.workload.layers import Product, Workload
from systola.workload.sizes import check_counts, check_size

PRODUCTS = {
    "tiny": (32, 32, 32),
    "llm-single": (1, 4096, 4096),
    "llm-batched": (256, 4096, 4096),
    "large": (4096, 4096, 4096),
    "attention": (1024, 128, 1024),
}


def product(
    m: int, k: int, n: int, *, bias: bool = False, relu: bool = False, requantise: bool = False
) -> Workload:
    """Return C[m, n] = A[m, k] · B[k, n], with C at accumulator width unless requantised."""
    m, k, n = check_size(m, "M"), check_size(k, "K"), check_size(n, "N")
    name = f"{m}x{k}x{n}"
    layer = Product(
        name, "gemm", m, k, n, bias=bias, fused=("relu",) * relu, full_width=not requantise
    )
    return check_counts(Workload(name, (layer,), parameters=k * n))
