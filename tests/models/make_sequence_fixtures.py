"""Write tests/fixtures/sequences/expected.*: the results of the twin for sequence_case.py, in float64.

PYTHONPATH=tests/support:python python3 tests/models/make_sequence_fixtures.py
"""

import json

import torch
from harness import Tensors
from sequence_case import CASES, FIXTURES, arrays_of, settings_of, weights_of

from mixtrain.twin.sequence import SequenceMixer, make_batch, statistics_of

DEFAULTS = {"scale_inputs": True, "scale_targets": True}
DEFAULTS |= dict.fromkeys(("proj_drop_rate", "drop_path_rate", "head_drop_rate"), 0)


def judge(loss, outputs, y):
    """Return the predictions in the user's units, and their metrics."""
    known = ~y.isnan()
    if loss == "cross_entropy":
        commonest = y[known].long().bincount().argmax()
        hits = {"accuracy": outputs.argmax(-1, keepdim=True) == y, "baseline_accuracy": y == commonest}
        return outputs, {name: hit[known].double().mean() for name, hit in hits.items()}
    mean, deviation = statistics_of(y)
    if loss == "binary_cross_entropy":
        said, true = (outputs > 0)[known], y[known] == 1
        return outputs.sigmoid(), {
            "accuracy": (said == true).double().mean(),
            "f1": 2 * (said & true).sum() / (said.sum() + true.sum()),
            "baseline_accuracy": ((mean > 0.5) == y)[known].double().mean(),
        }
    numbers = mean + deviation * outputs
    gaps = {"": (numbers - y)[known], "baseline_": (mean - y)[known]}
    powers = {"mse": 2, "mae": 1}
    return numbers, {a + b: gap.abs().pow(p).mean() for a, gap in gaps.items() for b, p in powers.items()}


def run_case(case):
    s, weights = DEFAULTS | settings_of(case), weights_of(case)
    x, y = (torch.tensor(array.values).reshape(array.shape) for array in arrays_of(case).values())
    y = y.reshape(len(y), y.shape[1] if s["task"] == "sequence" else 1, -1)
    s |= {"out_tokens": y.shape[1], "out_channels": y.shape[2]}
    model = SequenceMixer(s)
    model.load_state_dict({n: torch.tensor(list(v)).reshape(weights.shapes[n]) for n, v in weights.items()})
    result = model(make_batch(x, y, s))
    result["loss"].backward()
    predictions, metrics = judge(s["loss"], result["outputs"].detach(), y)
    tensors = {f"grad.{name}": p.grad for name, p in model.named_parameters()} | {"predictions": predictions}
    return tensors, {name: value.item() for name, value in (metrics | {"loss": result["loss"]}).items()}


def main():
    torch.set_default_dtype(torch.float64)
    entries, metrics = {}, {}
    for case in CASES:
        tensors, metrics[case] = run_case(case)
        entries |= {f"{case}/{name}": (list(v.shape), v.flatten().tolist()) for name, v in tensors.items()}
    Tensors.of(entries).save(FIXTURES / "expected.safetensors")
    (FIXTURES / "expected.json").write_text(json.dumps(metrics, indent=1) + "\n")


main()
