"""Move a diffusion_planner between mixtrain and Diffusion Planner.

It needs torch and safetensors, and onnx to write graphs.

import  a .pth becomes a checkpoint, for resume_model_path or init_model_path
export  a run's folder, or one checkpoint, becomes a folder as Diffusion Planner's trainer leaves it
onnx    a checkpoint becomes the four graphs and the args.json that Autoware loads
"""

import argparse
import sys
from importlib.util import find_spec
from pathlib import Path

from mixtrain.convert import Refusal


def truth(text: str) -> bool:
    if text.lower() not in ("true", "false"):
        raise argparse.ArgumentTypeError(f"is {text}; expected true or false")
    return text.lower() == "true"


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    commands = parser.add_subparsers(dest="command", required=True)
    add = {}
    for name in ("import", "export", "onnx"):
        add[name] = commands.add_parser(name).add_argument
        add[name]("source", type=Path)
        add[name]("out", type=Path)
        add[name]("--force", action="store_true", help="replace files that are there")
    add["import"]("--args", type=Path, help="its args.json (the one beside it)")
    add["import"]("--weights_only", action="store_true", help="leave out the optimiser and the epoch")
    add["import"](
        "--ego_history",
        choices=("newest", "oldest"),
        help="the ego's past steps that its encoder sees; needed for an args.json from after 8314659a",
    )
    for key in ("use_padding_tokens", "use_prenorm_kv_self_attention", "use_outline_centroids"):
        add["import"](f"--{key}", type=truth, metavar="true|false", help="as the trainer's key of this name")
    add["export"]("--no_ddp", action="store_true", help="no module. before names, for --ddp False")
    add["export"]("--no_onnx", action="store_true", help="no graphs beside the best and the kept checkpoints")
    add["onnx"]("--ema", action="store_true", help="of the weights' moving average")
    return parser.parse_args()


def require_packages(options: argparse.Namespace) -> None:
    """Refuse before anything is written, so that a missing package leaves no half-made folder."""
    exports_graphs = options.command == "export" and options.source.is_dir() and not options.no_onnx
    needed = ["torch", "safetensors", *["onnx"] * (exports_graphs or options.command == "onnx")]
    if missing := [name for name in needed if find_spec(name) is None]:
        other_way = ", or give --no_onnx" if exports_graphs and missing == ["onnx"] else ""
        raise Refusal(
            f"{options.command} needs packages that are not installed. "
            f"Run: {sys.executable} -m pip install {' '.join(missing)}{other_way}"
        )


def refuse_to_replace(out: Path, options: argparse.Namespace) -> None:
    if out.is_dir() and (out / "run.json").exists():
        raise Refusal(f"{out}: is a run's own folder, whose args.json and log would be lost; choose another")
    if out.exists() and out.samefile(options.source):
        raise Refusal(f"{out}: is the input; choose another name")
    if not options.force and (any(out.iterdir()) if out.is_dir() else out.exists()):
        raise Refusal(f"{out}: is there already; choose another name, or give --force")


def main() -> None:
    options = parse_options()
    try:
        require_packages(options)
        refuse_to_replace(options.out, options)
        from mixtrain.convert import commands  # imports PyTorch, which --help and the checks above do without

        commands.BY_NAME[options.command](options)
    except (Refusal, OSError) as problem:
        print(f"{Path(sys.argv[0]).name}: {problem}", file=sys.stderr)
        sys.exit(2 if isinstance(problem, Refusal | FileNotFoundError) else 1)
