"""Train mixtrain's models and predict with them, on NumPy arrays.

    run = mixtrain.train("scene_encoder/small", train_set_list=scenes, save_dir="runs/first")
    poses = mixtrain.load("runs/first").predict(np.load("scene.npz"))["poses"]

The work is done by libmixtrain.so, which is loaded at its first use. docs/python.md is the manual.
"""

from mixtrain._errors import (
    BadInputError,
    DeviceError,
    DivergedError,
    Error,
    InternalError,
    OutOfMemoryError,
    WriteError,
)
from mixtrain._library import version
from mixtrain._predictor import Predictor, load
from mixtrain._run import Run
from mixtrain._settings import ready_settings
from mixtrain._training import StopTraining, evaluate, train

__all__ = [
    "BadInputError",
    "DeviceError",
    "DivergedError",
    "Error",
    "InternalError",
    "OutOfMemoryError",
    "Predictor",
    "Run",
    "StopTraining",
    "WriteError",
    "evaluate",
    "load",
    "ready_settings",
    "train",
    "version",
]
