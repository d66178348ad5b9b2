#!/usr/bin/env python3
"""Time a large square GEMM on random values, and print its best rate as JSON.

The CPU multiplies 2048^3 in fp32. A GPU multiplies 8192^3 in bf16: a smaller GEMM would not fill it.
"""

import argparse
import json
import time
from collections.abc import Callable

SIZES = {"cpu": 2048, "cuda": 8192}
LEAST_ROUNDS = 5
LEAST_SECONDS = 1


def numpy_product(size: int) -> tuple[Callable[[], object], str]:
    import numpy as np

    a, b, out = np.random.default_rng(0).standard_normal((3, size, size), np.float32)
    return lambda: np.matmul(a, b, out=out), f"NumPy {np.__version__}"


def torch_product(size: int, device: str) -> tuple[Callable[[], object], str]:
    import torch

    dtype = torch.bfloat16 if device == "cuda" else torch.float32
    a, b, out = torch.randn(3, size, size, device=device, dtype=dtype)

    def multiply() -> None:
        torch.mm(a, b, out=out)
        if device == "cuda":
            torch.cuda.synchronize()

    return multiply, f"PyTorch {torch.__version__}"


def best_seconds(work: Callable[[], object]) -> float:
    work()
    times: list[float] = []
    while len(times) < LEAST_ROUNDS or sum(times) < LEAST_SECONDS:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", choices=["torch", "numpy"])
    parser.add_argument("--device", choices=SIZES, default="cpu")
    args = parser.parse_args()
    if args.library == "numpy" and args.device != "cpu":
        parser.error("NumPy runs only on the CPU")
    size = SIZES[args.device]
    multiply, library = numpy_product(size) if args.library == "numpy" else torch_product(size, args.device)
    product = f"{size}^3 in {'bf16' if args.device == 'cuda' else 'fp32'}"
    rate = 2e-9 * size**3 / best_seconds(multiply)
    print(json.dumps({"gflop_per_s": rate, "library": library, "product": product}))


if __name__ == "__main__":
    main()
