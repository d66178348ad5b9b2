#!/usr/bin/env python3
"""Time a large square GEMM on random values, and print its best rate as JSON.

The CPU multiplies 2048^3 in fp32, or with --bf16 in that. A GPU multiplies 8192^3 in bf16: a smaller GEMM
would not fill it.
"""

import argparse
import json
import time
from collections.abc import Callable

SIZES = {"cpu": 2048, "cuda": 8192}
SMALL_SIZE = 256
LEAST_ROUNDS = 5
LEAST_SECONDS = 1


def numpy_product(size: int) -> tuple[Callable[[], object], str]:
    import numpy as np

    a, b, out = np.random.default_rng(0).standard_normal((3, size, size), np.float32)
    return lambda: np.matmul(a, b, out=out), f"NumPy {np.__version__}"


def torch_product(size: int, device: str, in_bf16: bool) -> tuple[Callable[[], object], str]:
    import torch

    dtype = torch.bfloat16 if in_bf16 else torch.float32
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
    parser.add_argument("--bf16", action="store_true")
    args = parser.parse_args()
    in_bf16 = args.bf16 or args.device == "cuda"
    if args.library == "numpy" and in_bf16:
        parser.error("NumPy runs only on the CPU, and has no bf16")
    size = SIZES[args.device]
    # Without bf16 instructions PyTorch may take minutes for the large product, and its rate is then no bound.
    if args.device == "cpu" and in_bf16:
        small = [best_seconds(torch_product(SMALL_SIZE, "cpu", form)[0]) for form in (False, True)]
        size = SMALL_SIZE if small[1] > 4 * small[0] else size
    multiply, library = (
        numpy_product(size) if args.library == "numpy" else torch_product(size, args.device, in_bf16)
    )
    product = f"{size}^3 in {'bf16' if in_bf16 else 'fp32'}"
    rate = 2e-9 * size**3 / best_seconds(multiply)
    print(json.dumps({"gflop_per_s": rate, "library": library, "product": product}))


if __name__ == "__main__":
    main()
