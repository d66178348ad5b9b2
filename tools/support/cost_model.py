"""From the counts of a step to a modelled time, and the figures of each kernel.

tests/sass/count-step counts what the machine code executes, and models the cycles of one SM. This adds
the rest of the card: limits for DRAM and L2, the gap between launches, a roofline for cuBLASLt, and the
batch's way from the host. No card has confirmed these constants.
"""

import math
from collections import OrderedDict
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

Json = dict[str, Any]


@dataclass(frozen=True)
class Card:
    """Rates are per second, and are what a good kernel sustains rather than the data sheet's."""

    title: str
    architecture: int
    cycles: float
    dram_bytes: float
    l2_bytes: float
    pcie_bytes: float
    bf16_flops: float
    fp32_flops: float
    cached_bytes: float  # how much of L2 holds tensors from one launch to the next
    launch_seconds: float  # from one kernel of a graph to the next


CARDS = {
    "h100": Card("H100 SXM", 90, 1.85e9, 2.8e12, 5.0e12, 50e9, 650e12, 50e12, 30e6, 1.5e-6),
    "rtx4080": Card("RTX 4080", 89, 2.6e9, 0.64e12, 2.0e12, 24e9, 92e12, 36e12, 48e6, 1.3e-6),
}
UNHIDDEN_SHARE = 0.15  # of the shorter of arithmetic and memory, which the longer does not hide
PRODUCT_START_SECONDS = 1.5e-6  # for a cuBLASLt kernel to fill its pipeline
SPLIT_K_ROWS = 2048  # a weight gradient over more rows is taken to fill the card, in two kernels
LEAST_FILL = 0.25  # with fewer tiles than this share of the SMs, cuBLASLt is taken to choose smaller ones
ADAMW_DRAM_SHARE = 0.95  # it streams through more than L2 holds, reading and writing the same tensors


def overlapped(first: float, second: float) -> float:
    return max(first, second) + UNHIDDEN_SHARE * min(first, second)


class Cache:
    """L2, as the whole tensors that were used last."""

    def __init__(self, capacity: float) -> None:
        self.capacity, self.used = capacity, 0
        self.tensors: OrderedDict[tuple[int, int], None] = OrderedDict()

    def touch(self, offset: int, size: int) -> bool:
        """Return whether the tensor was there."""
        hit = (offset, size) in self.tensors
        self.tensors[offset, size] = None
        self.tensors.move_to_end((offset, size))
        self.used += 0 if hit else size
        while self.used > self.capacity:
            self.used -= self.tensors.popitem(last=False)[0][1]
        return hit

    def traffic(self, call: Json) -> tuple[float, float]:
        """Return the bytes that a call moves to and from DRAM, and the share of its input that misses."""
        missed = sum(size for offset, size in call["inputs"] if not self.touch(offset, size))
        written = 0.0
        for offset, size in call["results"]:
            self.touch(offset, size)
            # Half of the small results are overwritten before they leave the cache.
            written += size / 2 if size < self.capacity / 2 else size
        moved = ADAMW_DRAM_SHARE * call["bytes"] if call["op"] == "adamw" else missed + written
        return min(moved, call["bytes"]), missed / max(sum(size for _, size in call["inputs"]), 1)


@dataclass
class KernelCost:
    """Sums over a kernel's launches in one step. cuBLASLt's products have no counts of their own."""

    name: str
    launches: int = 0
    modelled_ms: float = 0
    warp_instructions: float = 0
    mma: float = 0
    wavefronts: float = 0
    ideal_wavefronts: float = 0
    values: float = 0
    registers: int = 0
    occupancy: float = 0  # the warps that fit on an SM, over the most that it can hold
    sm_ms: float = 0  # `modelled_ms`, each launch's weighted by the share of the SMs that have a block

    @property
    def instructions_per_value(self) -> float | None:
        return 32 * self.warp_instructions / self.values if self.values else None

    @property
    def sm_share(self) -> float:
        return self.sm_ms / self.modelled_ms

    def as_json(self) -> Json:
        sums = {key: value for key, value in asdict(self).items() if key != "sm_ms"}
        return sums | {"instructions_per_value": self.instructions_per_value, "sm_share": self.sm_share}


@dataclass
class StepCost:
    card: Card
    samples: int
    micro_batches: int = 0
    launches: int = 0
    bytes: float = 0
    copy_ms: float = 0  # from the host, beside the launches of the micro-batch before
    copy_wait_ms: float = 0  # the part of copy_ms that those launches do not hide
    kernels: dict[str, KernelCost] = field(default_factory=dict)
    # Of the last micro-batch: each call's `op`, `name`, `kernels` and `modelled_ms`.
    calls: list[Json] = field(default_factory=list)

    @property
    def warp_instructions(self) -> float:
        return sum(kernel.warp_instructions for kernel in self.kernels.values())

    @property
    def modelled_ms(self) -> float:
        return self.copy_wait_ms + sum(kernel.modelled_ms for kernel in self.kernels.values())

    def slowest_first(self) -> list[KernelCost]:
        return sorted(self.kernels.values(), key=lambda kernel: -kernel.modelled_ms)

    def as_json(self) -> Json:
        return {
            "card": self.card.title,
            "samples": self.samples,
            "micro_batches": self.micro_batches,
            "launches": self.launches,
            "warp_instructions": round(self.warp_instructions),
            "bytes": round(self.bytes),
            "modelled_ms": self.modelled_ms,
            "modelled_copy_ms": self.copy_ms,
            "modelled_copy_wait_ms": self.copy_wait_ms,
            "kernels": [kernel.as_json() for kernel in self.slowest_first()],
            "calls": self.calls,
        }


@dataclass(frozen=True)
class Launch:
    name: str
    seconds: float
    sm_share: float
    counts: Json | None = None  # from count-step; None for cuBLASLt


def product_launch(card: Card, multiprocessors: int, call: Json, memory_seconds: float) -> Launch:
    m, n, k = (call["product"][key] for key in "mnk")
    is_weight_gradient = call["op"] == "linear_dw"
    splits_k = is_weight_gradient and k > SPLIT_K_ROWS
    tile = 64 if is_weight_gradient else 128
    tiles = multiprocessors if splits_k else math.ceil(m / tile) * math.ceil(n / tile)
    fill = tiles / (math.ceil(tiles / multiprocessors) * multiprocessors)
    rate = card.bf16_flops if call["product"]["is_bf16"] else card.fp32_flops
    seconds = overlapped(2 * m * n * k / (rate * max(fill, LEAST_FILL)), memory_seconds)
    seconds += (1 + splits_k) * (card.launch_seconds + PRODUCT_START_SECONDS)
    return Launch(f"cuBLASLt {call['op']}", seconds, min(tiles / multiprocessors, 1))


def launches_of(card: Card, multiprocessors: int, call: Json, cache: Cache) -> Iterator[Launch]:
    """A call's time, shared among its kernels by their cycles. Only the first can miss L2."""
    dram_bytes, missing = cache.traffic(call)
    memory_seconds = max(dram_bytes / card.dram_bytes, call["bytes"] / card.l2_bytes)
    launches = call["launches"]
    if call["product"]:
        yield product_launch(card, multiprocessors, call, memory_seconds)
        memory_seconds, missing, launches = 0, 0, launches - 1
    kernels: Sequence[Json] = call["kernels"]
    # The other launches are fills. Their bytes are charged to the call's kernels, if it has any.
    for _ in range(launches - len(kernels)):
        yield Launch(
            "cudaMemsetAsync", card.launch_seconds + (0 if kernels else memory_seconds / launches), 1
        )
    cycles = [
        kernel["l2_cycles"] + (kernel["dram_cycles"] - kernel["l2_cycles"]) * (missing if index == 0 else 0)
        for index, kernel in enumerate(kernels)
    ]
    working_seconds = overlapped(sum(cycles) / card.cycles, memory_seconds)
    for kernel, own_cycles in zip(kernels, cycles, strict=True):
        seconds = working_seconds * own_cycles / sum(cycles) + card.launch_seconds
        yield Launch(short_name(kernel["name"]), seconds, min(kernel["blocks"] / multiprocessors, 1), kernel)


def short_name(kernel: str) -> str:
    for noise in ("(anonymous namespace)::", "(Vectorization)", " "):
        kernel = kernel.replace(noise, "")
    return kernel


def add_launch(step: StepCost, launch: Launch, repeats: int, values: float, most_warps: int) -> None:
    kernel = step.kernels.setdefault(launch.name, KernelCost(launch.name))
    kernel.launches += repeats
    kernel.modelled_ms += repeats * 1e3 * launch.seconds
    kernel.sm_ms += repeats * 1e3 * launch.seconds * launch.sm_share
    if counts := launch.counts:
        kernel.warp_instructions += repeats * counts["instructions"]
        kernel.mma += repeats * counts["mma"]
        kernel.wavefronts += repeats * counts["wavefronts"]
        kernel.ideal_wavefronts += repeats * counts["ideal_wavefronts"]
        kernel.values += repeats * values
        kernel.registers, kernel.occupancy = counts["registers"], counts["resident_warps"] / most_warps


def add_batch_copy(step: StepCost, copied_bytes: float, graph_ms: float, repeats: int) -> None:
    """A micro-batch arrives while the graph before it runs, which is taken to last as long as its own.

    One launch then moves it to where the graph reads it, through DRAM both ways."""
    card = step.card
    copy_ms = 1e3 * copied_bytes / card.pcie_bytes
    step.copy_ms += repeats * copy_ms
    step.copy_wait_ms += repeats * max(copy_ms - graph_ms, 0)
    step.launches += repeats
    move = Launch("cudaMemcpyAsync", 2 * copied_bytes / card.dram_bytes + card.launch_seconds, 1)
    add_launch(step, move, repeats, values=0, most_warps=0)


def model_step(card: Card, counts: Json) -> StepCost:
    """`counts` is what count-step prints."""
    step = StepCost(card, counts["samples"])
    for micro_batch in counts["micro_batches"]:
        repeats, cache = micro_batch["repeats"], Cache(card.cached_bytes)
        step.micro_batches += repeats
        step.calls = []
        for call in micro_batch["calls"]:
            step.launches += repeats * call["launches"]
            step.bytes += repeats * call["bytes"]
            launches = list(launches_of(card, counts["multiprocessors"], call, cache))
            for launch in launches:
                add_launch(step, launch, repeats, call["values"], counts["most_warps"])
            names, seconds = [launch.name for launch in launches], sum(launch.seconds for launch in launches)
            step.calls.append(
                {"op": call["op"], "name": call["name"], "kernels": names, "modelled_ms": 1e3 * seconds}
            )
        graph_ms = sum(call["modelled_ms"] for call in step.calls)
        add_batch_copy(step, micro_batch["copied_bytes"], graph_ms, repeats)
    return step
