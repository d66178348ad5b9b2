"""The section of tools/gpu-report that sets each kernel's modelled time beside its measured one."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from support.checks import PASSED, SKIPPED, Check, Machine, judge
from support.cost_model import CARDS, Json, StepCost
from support.markdown import listing, table
from support.process import Deadline, run
from support.step_counter import COUNTER, cost_step
from support.workload import ENCODER, PLANNER, Workload

METHOD = (
    "Modelled times are those of `tools/gpu-cost` for an {title}. Measured times are from events around each "
    "call of one micro-batch, outside a graph, so a short kernel is charged for its launch from the host. "
    "Kernels that one call launches together share a row."
)


def side_by_side(step: StepCost, measured: Sequence[Json], measured_step_ms: float) -> str:
    """`measured` is what `trainer bench --call_times` wrote for the same step."""
    if [(call["op"], call["name"]) for call in step.calls] != [
        (call["op"], call["name"]) for call in measured
    ]:
        raise ValueError(f"the trainer and {COUNTER} make different calls: build both from the same sources")
    groups: defaultdict[str, list[tuple[float, float]]] = defaultdict(list)
    for modelled, timed in zip(step.calls, measured, strict=True):
        groups[" + ".join(modelled["kernels"])].append((modelled["modelled_ms"], timed["ms"]))
    totals = [
        (name, len(times), sum(pair[0] for pair in times), sum(pair[1] for pair in times))
        for name, times in groups.items()
    ]
    totals.sort(key=lambda total: -total[3])
    totals.insert(0, ("the whole step, as a graph", len(measured), step.modelled_ms, measured_step_ms))
    rows = [
        [name, calls, f"{modelled_ms:.3f}", f"{measured_ms:.3f}", f"{measured_ms / modelled_ms:.2f}"]
        for name, calls, modelled_ms, measured_ms in totals
    ]
    header = ["kernel", "calls", "modelled ms", "measured ms", "measured / modelled"]
    return f"{METHOD.format(title=step.card.title)}\n\n{table(header, rows)}"


def profile_config(machine: Machine, title: str, config: Path, deadline: Deadline) -> Iterator[Check]:
    times = machine.scratch / "call-times.json"
    settings = {"config": config, "max_steps": machine.options.steps or 0, "call_times": times}
    done = run(machine.trainer.command("bench", "--profile", "--json", **settings), deadline.left())
    yield judge(f"profile of {title}", done, "in bf16", listing(done.output))
    if not done.ok or machine.trainer.device == "cpu":
        return
    name, counter = f"modelled beside measured, {title}", machine.trainer.path.parent / COUNTER
    description = machine.device.description
    card = next((key for key, card in CARDS.items() if f"sm_{card.architecture}" in description), None)
    if not card:
        yield Check(name, SKIPPED, "only sm_89 and sm_90 are modelled")
    elif not counter.is_file():
        yield Check(name, SKIPPED, f"there is no {counter}; `make {COUNTER}` builds it", required=True)
    else:
        step = cost_step(counter, card, ["--config", config], deadline.left())
        step_ms = json.loads(done.stdout)["step_ms"]
        details = side_by_side(step, json.loads(times.read_text()), step_ms)
        yield Check(name, PASSED, f"{step.modelled_ms:.2f} ms modelled, {step_ms:.2f} ms measured", details)


def profile(machine: Machine, deadline: Deadline) -> Iterator[Check]:
    if machine.device.is_stand_in:
        yield Check("profile", SKIPPED, "the stand-in's times say nothing about a GPU")
        return
    for model, size in ((ENCODER, "32"), (ENCODER, "128"), (PLANNER, "32")):
        workload = Workload.usual(size, machine.trainer.device, machine.options.batch, model=model)
        config = workload.write_packed_config(machine.scratch, machine.trainer, deadline)
        yield from profile_config(machine, workload.title, config, deadline)
