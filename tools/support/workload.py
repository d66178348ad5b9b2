"""The work that is timed: one of the ready settings, on batches of the dense benchmark scene."""

import json
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from support import SOURCE
from support.process import Deadline, run
from support.trainer import Trainer

SCENE = SOURCE / "tools/benchmark/scene.npz"
GFLOP_PER_SCENE = {"32": 9.01, "128": 39.36}  # of the encoder, by the Mixer's width
ENCODER, PLANNER = "scene_encoder", "diffusion_planner"
MORE_GFLOP_PER_SCENE = {ENCODER: 0, PLANNER: 1.50}
DROPOUT_KEYS = ("encoder_drop_path_rate", "ego_history_dropout_rate", "decoder_drop_path_rate")
BATCHES_PER_EPOCH = 8


def ready_settings(size: str, model: str = ENCODER) -> dict[str, Any]:
    return dict(json.loads((SOURCE / f"models/{model}/mixer-{size}.json").read_text()))


@dataclass(frozen=True)
class Workload:
    size: str
    batch: int
    dropout: bool
    model: str = ENCODER

    @classmethod
    def usual(
        cls, size: str, device: str, batch: int | None, dropout: bool = True, model: str = ENCODER
    ) -> "Workload":
        """Unless a batch is given, a GPU takes the encoder's ready one, which PyTorch can hold too."""
        return cls(
            size, batch or (ready_settings(size)["batch_size"] if device == "cuda" else 8), dropout, model
        )

    @property
    def title(self) -> str:
        dropout = "with" if self.dropout else "without"
        return f"{self.model} mixer-{self.size}, batch {self.batch}, {dropout} dropout"

    @property
    def gflop(self) -> float:
        """The arithmetic that one step needs."""
        return self.batch * (GFLOP_PER_SCENE[self.size] + MORE_GFLOP_PER_SCENE[self.model])

    def settings(self, train_set: Path) -> dict[str, Any]:
        rates = [key for key in DROPOUT_KEYS if self.model == PLANNER or not key.startswith("decoder")]
        own = {"train_set_list": train_set.name, "batch_size": self.batch}
        return ready_settings(self.size, self.model) | own | dict.fromkeys([] if self.dropout else rates, 0)

    def write_list(self, folder: Path) -> Path:
        """Each sample has a name of its own. A pack would store one path once, and so stay in the cache."""
        scenes, links = folder / "scenes.json", folder / "scenes"
        paths = [links / f"{index}.npz" for index in range(self.batch * BATCHES_PER_EPOCH)]
        links.mkdir(exist_ok=True)
        if not paths[0].exists():
            shutil.copyfile(SCENE, paths[0])
        for path in paths:
            if not path.exists():
                path.hardlink_to(paths[0])
        scenes.write_text(json.dumps([str(path) for path in paths]))
        return scenes

    def write_config(self, folder: Path) -> Path:
        """Write settings on plain .npz files, which the trainer and the PyTorch twin can both read."""
        config = folder / "workload.json"
        config.write_text(json.dumps(self.settings(self.write_list(folder))))
        return config

    def write_packed_config(self, folder: Path, trainer: Trainer, deadline: Deadline) -> Path:
        """Write settings on a packed file, or raise RunError.

        Time the trainer on these: inflating .npz files takes longer than a step on a GPU."""
        config, pack = folder / "packed-workload.json", folder / f"batches-of-{self.batch}.pack"
        if not pack.exists():  # `trainer pack` gives the file its name only once it is whole
            command = [trainer.path, "pack", "--train_set_list", self.write_list(folder), "--out", pack]
            run(command, deadline.left()).checked()
        config.write_text(json.dumps(self.settings(pack)))
        return config
