"""The work that is timed: one of the ready settings, on batches of the dense benchmark scene."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from support import SOURCE

SCENE = SOURCE / "tools/benchmark/scene.npz"
GFLOP_PER_SCENE = {"32": 9.01, "128": 39.36}
NO_DROPOUT = {"encoder_drop_path_rate": 0, "ego_history_dropout_rate": 0}
BATCHES_PER_EPOCH = 8


def ready_settings(size: str) -> dict[str, Any]:
    return dict(json.loads((SOURCE / f"models/scene_encoder/mixer-{size}.json").read_text()))


@dataclass(frozen=True)
class Workload:
    size: str
    batch: int
    dropout: bool

    @classmethod
    def usual(cls, size: str, device: str, batch: int | None, dropout: bool = True) -> "Workload":
        """Unless a batch is given, a GPU takes that of the ready settings, and a CPU a smaller one."""
        return cls(size, batch or (ready_settings(size)["batch_size"] if device == "cuda" else 8), dropout)

    @property
    def title(self) -> str:
        return f"mixer-{self.size}, batch {self.batch}, {'with' if self.dropout else 'without'} dropout"

    @property
    def gflop(self) -> float:
        """The arithmetic that one step needs."""
        return self.batch * GFLOP_PER_SCENE[self.size]

    def write_config(self, folder: Path) -> Path:
        """Write one settings file that serves the trainer and the PyTorch twin alike."""
        scenes, config = folder / "scenes.json", folder / "workload.json"
        scenes.write_text(json.dumps([str(SCENE)] * self.batch * BATCHES_PER_EPOCH))
        own = {"train_set_list": scenes.name, "batch_size": self.batch} | ({} if self.dropout else NO_DROPOUT)
        config.write_text(json.dumps(ready_settings(self.size) | own))
        return config
