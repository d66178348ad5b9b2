"""What each command of `mixtrain-convert` does."""

import argparse
import json
import sys
from pathlib import Path

from mixtrain.convert import Refusal
from mixtrain.convert.arguments import (
    FORM_KEYS,
    MAJOR_VERSION,
    describe_form,
    export_warnings,
    model_settings,
    take_upstream_arguments,
    upstream_arguments,
)
from mixtrain.convert.history import Row, read_epochs, write_epochs
from mixtrain.convert.keys import ignored_keys
from mixtrain.convert.pth import DDP_PREFIX, read_pth, write_pth
from mixtrain.convert.state import State, Tensors, read_checkpoint, read_json, whole_file, write_checkpoint
from mixtrain.twin.planner import DiffusionPlanner

LATEST, BEST = "latest.safetensors", "best.safetensors"


def write_json(value: object, path: Path) -> None:
    with whole_file(path) as partial:
        partial.write_text(json.dumps(value, indent=4) + "\n")


def model_of(state: State, weights: Tensors, path: Path) -> DiffusionPlanner:
    model = DiffusionPlanner(model_settings(state, path) | {"path": "mask"})
    wanted = {name: list(v.shape) for name, v in model.state_dict().items()}
    found = {name: list(v.shape) for name, v in weights.items()}
    if wrong := sorted(name for name in wanted | found if wanted.get(name) != found.get(name)):
        raise Refusal(
            f"{path}: {wrong[0]} is {found.get(wrong[0], 'missing')}, but the settings make it "
            f"{wanted.get(wrong[0], 'absent')}; "
            f"in all, {len(wrong)} tensors do not fit. Use the args.json that it was trained with"
        )
    model.load_state_dict(weights)
    return model


def write_onnx(state: State, path: Path, use_ema: bool, folder: Path) -> int:
    from mixtrain.convert.graphs import write_graphs  # only this needs onnx

    if use_ema and not state.ema:
        raise Refusal(f"{path}: has no moving average: leave out --ema")
    return write_graphs(model_of(state, state.ema if use_ema else state.weights, path), folder)


def import_pth(options: argparse.Namespace) -> None:
    args = options.args or options.source.with_name("args.json")
    state = read_pth(options.source, options.weights_only)
    if not args.exists():
        raise Refusal(
            f"{args}: is missing, and a .pth holds neither its settings nor its normalisers: give --args FILE"
        )
    flags = {key: value for key in FORM_KEYS if (value := getattr(options, key)) is not None}
    given = read_json(args) | flags
    take_upstream_arguments(state, given, args, options.weights_only)
    for weights in (state.weights, state.ema or state.weights):
        model_of(state, weights, options.source)
    write_checkpoint(state, options.out)
    if ignored := ignored_keys(given):
        print(f"ignored, as they change nothing here: {', '.join(ignored)}", file=sys.stderr)
    print(describe_form(state.settings), file=sys.stderr)
    parts = ["weights", *["moving average"] * bool(state.ema), *["optimiser"] * bool(state.updates)]
    print(f"{options.out}: {', '.join(parts)}, after {state.epoch} epochs and {state.updates} steps")


def export_checkpoint(source: Path, pth: Path, epochs: dict[int, Row], options: argparse.Namespace) -> None:
    state, run_arguments = read_checkpoint(source), source.with_name("args.json")
    args = upstream_arguments(state, source, read_json(run_arguments) if run_arguments.exists() else {})
    row = epochs.get(state.step, {"epoch": state.epoch})
    write_pth(
        state,
        model_settings(state, source),
        row.get("valid_loss_ego"),
        "" if options.no_ddp else DDP_PREFIX,
        pth,
    )
    write_json(
        args | {"ddp": not options.no_ddp, "save_dir": str(options.out.resolve())}, pth.with_name("args.json")
    )
    if pth.parent != options.out:
        best = {"best_loss": row.get("valid_loss_ego_position_lat_loss")} if source.name == BEST else {}
        write_json(row | best, pth.with_name("best_model_info.json"))
        if not options.no_onnx:
            write_onnx(state, source, False, pth.parent)
    else:
        for warning in export_warnings(args):
            print(f"warning: {warning}", file=sys.stderr)
    note = f"; upstream starts epoch {state.epoch + 1} anew" if state.position else ""
    print(f"{pth}: after {state.epoch} epochs and {state.updates} steps{note}")


def export(options: argparse.Namespace) -> None:
    source, out = options.source, options.out
    if not source.is_dir():
        export_checkpoint(source, out / "latest.pth", {}, options)
        return
    if not (source / LATEST).exists():
        raise Refusal(f"{source}: has no {LATEST}; expected a run's save_dir, or one checkpoint")
    log = source / "train_log.tsv"
    epochs = read_epochs(log) if log.exists() else {}
    export_checkpoint(source / LATEST, out / "latest.pth", epochs, options)
    write_epochs(epochs, out / log.name)
    for path in [*source.glob(BEST), *sorted(source.glob("epoch-*.safetensors"))]:
        folder = "best_model" if path.name == BEST else path.stem.replace("-", "")
        export_checkpoint(path, out / folder / "best_model.pth", epochs, options)


def export_onnx(options: argparse.Namespace) -> None:
    source = options.source / BEST if options.source.is_dir() else options.source
    state = read_checkpoint(source)
    count = write_onnx(state, source, options.ema, options.out)
    write_json(model_settings(state, source) | {"major_version": MAJOR_VERSION}, options.out / "args.json")
    print(f"{options.out}: {'the whole graph' if count == 1 else 'four graphs'} and args.json, from {source}")


BY_NAME = {"import": import_pth, "export": export, "onnx": export_onnx}
