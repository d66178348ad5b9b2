"""Set the times of a Bench side by side, as Markdown or JSON. A ratio is always between equal precisions."""

import json
from dataclasses import asdict, replace

from support.forms import USUAL_PRECISION
from support.markdown import table
from support.timing import Bench, Figures, Result


def gemm_share(result: Result, gemm: Figures) -> float | None:
    if not result.step_ms or "problem" in gemm:
        return None
    return float(1e3 * result.workload.gflop / result.step_ms / gemm["gflop_per_s"])


def bf16_share(result: Result, bench: Bench) -> float | None:
    """Return a bf16 form's share of the best rate for bf16 values, which can also be multiplied as fp32."""
    if result.form.precision != "bf16" or not bench.bf16_gemm or "problem" in bench.bf16_gemm:
        return None
    return gemm_share(result, max(bench.gemm, bench.bf16_gemm, key=lambda gemm: gemm.get("gflop_per_s", 0)))


def rate_in_words(gemm: Figures) -> str:
    form = "unknown ({problem})" if "problem" in gemm else "{gflop_per_s:.0f} GFLOP/s ({product}, {library})"
    return form.format(**gemm)


def timed_beside(result: Result, bench: Bench) -> list[Result]:
    return [other for other in bench.results if other.workload == result.workload and other.step_ms]


def ratio(result: Result, bench: Bench) -> float | None:
    """Return the time over the trainer's at the same precision."""
    own = [other.step_ms for other in timed_beside(result, bench) if other.form.name == result.form.precision]
    return result.step_ms / own[0] if result.step_ms and own and own[0] else None


def note(result: Result, bench: Bench) -> str:
    if result.data_wait_ms is not None:
        return f"waits {result.data_wait_ms:.1f} ms for data"
    # A processor without bf16 instructions makes autocast a loss, and a ratio to it would flatter mixtrain.
    for other in timed_beside(result, bench):
        is_in_fp32 = other.form == replace(result.form, name=other.form.name, precision="fp32")
        if is_in_fp32 and (other.step_ms or 0) < (result.step_ms or 0) and result.form.precision == "bf16":
            return "slower than in fp32, so not PyTorch's best here"
    return result.problem


def row(result: Result, bench: Bench) -> list[str]:
    times = ratio(result, bench)
    shares = [gemm_share(result, bench.gemm), *([bf16_share(result, bench)] if bench.bf16_gemm else [])]
    return [
        result.form.title,
        result.form.precision,
        f"{result.step_ms:.1f}" if result.step_ms else "",
        f"{times:.2f}" if times else "",
        f"{result.peak_bytes / 2**20:.0f}" if result.step_ms else "",
        *(f"{share:.1%}" if share else "" for share in shares),
        note(result, bench),
    ]


def as_markdown(bench: Bench, device: str) -> str:
    on_gpu = bench.trainer.device == "cuda"
    rates = " and ".join(rate_in_words(gemm) for gemm in (bench.gemm, bench.bf16_gemm) if gemm)
    memory = (
        "the arena, and PyTorch's tensors at their peak" if on_gpu else "the process's peak resident size"
    )
    paragraphs = [
        f"- Device: {device}. Times are medians of {bench.steps} whole steps.\n"
        "- Each ratio is to mixtrain at the same precision. PyTorch's bf16 is autocast.\n"
        f"- GEMM rate: {rates}. Shares of it count needed arithmetic only.\n"
        "- PyTorch runs on a batch loaded beforehand; mixtrain reads a packed file in every step, "
        "and for the planner also augments the scenes and averages its weights.\n"
        f"- Memory is {memory}."
    ]
    shares = [f"of {USUAL_PRECISION[bench.trainer.device]} GEMM rate"]
    shares += ["of best bf16 rate"] if bench.bf16_gemm else []
    header = ["form", "precision", "step ms", "time / mixtrain", "peak MiB", *shares, "note"]
    for workload in dict.fromkeys(result.workload for result in bench.results):
        results = [result for result in bench.results if result.workload == workload]
        results.sort(key=lambda result: (result.form.precision, not result.form.is_own))
        paragraphs += [f"**{workload.title}**", table(header, [row(result, bench) for result in results])]
    return "\n\n".join(paragraphs)


def as_json(bench: Bench, device: str) -> str:
    rows = [
        {key: value for key, value in asdict(result).items() if key != "output"}
        | {"form": result.form.name, "precision": result.form.precision}
        | {"ratio": ratio(result, bench), "gemm_share": gemm_share(result, bench.gemm)}
        | {"bf16_gemm_share": bf16_share(result, bench)}
        for result in bench.results
    ]
    about = {"device": device, "threads": bench.threads, "steps": bench.steps}
    return json.dumps(about | {"gemm": bench.gemm, "bf16_gemm": bench.bf16_gemm, "results": rows})
