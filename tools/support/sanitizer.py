"""Run compute-sanitizer on training steps that together launch every kernel.

tests/tools/test_gpu_report.py runs the same cases on the GPU stand-in, and fails for a kernel that
none of them launches.
"""

import re
import shutil
from collections.abc import Iterator
from pathlib import Path

from support import SOURCE
from support.checks import FAILED, SKIPPED, Check, Machine, judge, last_line
from support.markdown import listing
from support.process import Deadline, run
from support.trainer import Trainer

TOOLS = ("memcheck", "racecheck", "synccheck", "initcheck")
EXIT_FINDINGS = 9
# How each tool begins a finding. They are printed as they come, so a run that is cut short has them too.
FINDING = re.compile(r"^=+ (Invalid |Uninitialized |Barrier error|Error: (Race|Potential)).*", re.MULTILINE)

SMALL_ENCODER = SOURCE / "tests/fixtures/case/config.json"
SMALL_PLANNER = SOURCE / "tests/fixtures/planner/config.json"
SMALL_CLIPS = {
    "config": SOURCE / "models/patch_mixer/moving-square.json",
    "train_set_list": "synthetic:3:1",
    "batch_size": 3,
}
ONE_STEP: dict[str, object] = {
    "max_steps": 1,
    "use_amp": True,
    "bucket_growth": 4,
    "init_model_path": "",
    "valid_set_list": "",
}
DROPOUT = {"encoder_drop_path_rate": 0.1, "ego_history_dropout_rate": 0.1}
# Settings over ONE_STEP, by the name of the case. `command` names another one than training.
CASES: dict[str, dict[str, object]] = {
    # Odd widths take kernels to the ragged ends of their tiles. There are too many tokens to mix them fused.
    "plain encoder": {
        "config": SMALL_ENCODER,
        "encoder_mixer_token_dim": 65,
        "encoder_mixer_depth": 1,
        "encoder_fusion_depth": 1,
        **DROPOUT,
    },
    # Flash attention with heads of 32, and every form of Mixer: residual or plain, over tokens or channels.
    "fused encoder": {
        "config": SMALL_ENCODER,
        "encoder_mixer_hidden_dim": 32,
        "encoder_mixer_token_dim": 32,
        "encoder_mixer_depth": 1,
        "hidden_dim": 32,
        "num_heads": 1,
        "encoder_fusion_depth": 1,
        **DROPOUT,
    },
    "diffusion planner": {
        "config": SMALL_PLANNER,
        "encoder_mixer_hidden_dim": 10,
        "encoder_mixer_token_dim": 7,
        "encoder_fusion_depth": 0,
        "decoder_depth": 1,
        "decoder_drop_path_rate": 0.1,
    },
    # A width that is a multiple of 8 gets the fused adaptive LayerNorm.
    "fused planner": {
        "config": SMALL_PLANNER,
        "encoder_mixer_depth": 0,
        "encoder_fusion_depth": 0,
        "hidden_dim": 16,
        "num_heads": 1,
        "decoder_depth": 1,
    },
    # Causal flash attention with heads of 16. Its validation decodes, which takes an argmax.
    "token planner": {
        "config": SMALL_ENCODER,
        "model": "token_planner",
        "valid_set_list": SOURCE / "tests/fixtures/case/valid.json",
        "encoder_mixer_depth": 0,
        "encoder_fusion_depth": 0,
        "hidden_dim": 16,
        "num_heads": 1,
        "decoder_depth": 1,
        "tokenizer_scale": 2,
        "max_action_tokens": 5,
    },
    # The widest residual Mixers, 128 channels by 64 tokens, and flash attention with heads of 64.
    "patch mixer": SMALL_CLIPS
    | {
        "image_height": 16,
        "image_width": 16,
        "visible_share": 1,
        "hidden_dim": 128,
        "channel_mlp_dim": 128,
        "token_mlp_dim": 64,
        "mixer_depth": 1,
        "attention_depth": 1,
        "num_heads": 2,
        "batch_size": 1,
    },
    # The pointwise losses, and a head over all tokens.
    "sequence mixer": {
        "config": SOURCE / "models/sequence_mixer/waves.json",
        "train_set_list": "synthetic:3:1",
        "task": "labels",
        "pooling": "flatten",
        "num_tokens": 5,
        "mixer_depth": 0,
        "batch_size": 3,
    },
    # Rows of over 2,048 channels have LayerNorm kernels of their own.
    "wide norm": SMALL_CLIPS
    | {"hidden_dim": 2056, "mixer_depth": 0, "attention_depth": 0, "use_rope": False, "batch_size": 1},
    "tuning": SMALL_CLIPS | {"command": "tune", "attention_depth": 0, "use_rope": False, "tune_seconds": 1},
}


def case_command(trainer: Trainer, case: str, save_dir: Path) -> list[object]:
    # Times taken under a sanitizer must stay out of the user's algorithm cache.
    settings = ONE_STEP | CASES[case] | {"save_dir": save_dir, "algorithm_cache": f"{save_dir}.json"}
    words = [settings.pop("command")] if "command" in settings else []
    return trainer.command(*words, **settings)


def sanitize(machine: Machine, deadline: Deadline) -> Iterator[Check]:
    program = shutil.which("compute-sanitizer") or shutil.which("/usr/local/cuda/bin/compute-sanitizer")
    if machine.trainer.device != "cuda" or not program:
        yield Check("compute-sanitizer", SKIPPED, "it needs a GPU" if program else "it is not installed")
        return
    runs = [(tool, case) for tool in TOOLS for case in CASES]
    for index, (tool, case) in enumerate(runs):
        step = case_command(machine.trainer, case, machine.scratch / f"sanitized-{index}")
        # Equal shares of too little time would finish no run, so each may take a third of what is left.
        seconds = deadline.left() / min(len(runs) - index, 3)
        done = run([program, "--tool", tool, "--error-exitcode", EXIT_FINDINGS, *step], seconds)
        name, summary = f"compute-sanitizer, {tool}, {case}", last_line(done.stdout).strip("= ")
        if "Device not supported" in done.output:
            yield Check("compute-sanitizer", SKIPPED, "it does not support this device", listing(done.output))
            return
        if done.status == EXIT_FINDINGS:
            yield Check(name, FAILED, summary, listing(done.output))
        elif finding := FINDING.search(done.output):
            yield Check(name, FAILED, finding[0].strip("= "), listing(done.output))
        else:
            yield judge(name, done, summary)
