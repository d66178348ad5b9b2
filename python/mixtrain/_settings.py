"""A settings file and Python keywords become an mt_settings."""

import ctypes
import json
import os
import threading
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from mixtrain._arrays import CArrays, is_sequence, named_arrays
from mixtrain._errors import BadInputError
from mixtrain._library import c_string, call, library
from mixtrain._source import Source

PathLike: TypeAlias = str | os.PathLike[str]

DATA_KEYS = ("train_set_list", "valid_set_list")
PATH_KEY_ENDINGS = ("_path", "_set_list")
DEFAULT_SAVE_DIR = "runs/default"


def ready_settings() -> dict[str, Path]:
    """Return the settings files that come with mixtrain, by names such as "scene_encoder/small"."""
    package = Path(__file__).resolve().parent
    folder = package / "models" if (package / "models").is_dir() else package.parents[1] / "models"
    return {f"{path.parent.name}/{path.stem}": path for path in sorted(folder.glob("*/*.json"))}


def find_config(config: PathLike) -> Path:
    """Return the file that `config` stands for: itself, a run's args.json, or ready settings."""
    if not isinstance(config, str | os.PathLike):
        raise TypeError(f"config is a {type(config).__name__}; expected a path. Give a dict as **settings")
    path = Path(config).expanduser()
    if (path / "args.json").is_file():
        return path / "args.json"
    if path.suffix == ".safetensors":
        raise BadInputError(f"{config}: holds weights, not settings: give it as init_model_path")
    if path.exists() or path.suffix:
        return path
    ready = ready_settings()
    if str(path) not in ready:
        raise BadInputError(f"{config}: is neither a file nor one of the ready settings: {', '.join(ready)}")
    return ready[str(path)]


def text_of(key: str, value: Any) -> str:
    """Return `value` as it would be written after --key."""
    if isinstance(value, np.generic) and value.dtype.kind == "f":
        return str(value)  # np.float32(0.1) means 0.1, which its item() would not give
    if hasattr(value, "tolist"):  # of NumPy or PyTorch
        value = value.tolist()
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, str | bytes | os.PathLike):
        return os.fsdecode(value)
    if isinstance(value, int | float):
        return str(value)
    if isinstance(value, list | tuple | range):
        return ",".join(text_of(key, item) for item in value)
    if isinstance(value, Mapping) and key == "lr_multipliers":
        return ",".join(f"{prefix}={text_of(key, multiplier)}" for prefix, multiplier in value.items())
    raise TypeError(
        f"{key} is a {type(value).__name__}; expected a number, a bool, a str, a path or a list of those"
        + (". A key that takes an object belongs in a settings file" if isinstance(value, Mapping) else "")
    )


class Settings:
    """An mt_settings, with the data sets that it points to. Close it after all that was opened with it."""

    def __init__(self, config: PathLike | None, keywords: Mapping[str, Any]) -> None:
        self.handle = ctypes.c_void_p()
        self.file = None if config is None else find_config(config)
        self.keywords = keywords
        self.arrays: list[CArrays] = []
        self.sources: list[Source] = []
        self.source_lock = threading.Lock()
        call("mt_settings_create", self.handle)
        try:
            if self.file:
                call("mt_settings_load", self.handle, c_string(str(self.file), "config"))
            for key, value in keywords.items():
                self.set(key, value)
        except BaseException:
            self.close()
            raise

    def set(self, key: str, value: Any) -> None:
        name = c_string(key, "a key")
        if value is None:
            if key.endswith(PATH_KEY_ENDINGS):
                call("mt_settings_set", self.handle, name, b"")
        elif key not in DATA_KEYS or isinstance(value, str | bytes | os.PathLike):
            call("mt_settings_set", self.handle, name, c_string(text_of(key, value), key))
        elif is_sequence(value):
            source = Source(value, self.source_lock)
            self.sources.append(source)
            call("mt_settings_set_source", self.handle, name, len(value), source.function, None)
        else:
            try:
                self.arrays.append(CArrays(named_arrays(value)))
            except (BadInputError, TypeError) as problem:
                raise type(problem)(f"{key}: {problem}") from None
            call("mt_settings_set_arrays", self.handle, name, self.arrays[-1].handle)

    def save_dir(self) -> Path:
        """Return the folder that the library takes the key save_dir to mean."""
        base, text = Path(), DEFAULT_SAVE_DIR
        if self.keywords.get("save_dir") is not None:
            text = text_of("save_dir", self.keywords["save_dir"])
        elif self.file and (given := json.loads(self.file.read_bytes()).get("save_dir")):
            base, text = self.file.parent, str(given)
            if not (base / text).exists():
                text = text.replace("\\", "/")
        return (Path.home() / text[2:] if text.startswith("~/") else base / text).resolve()

    def source_failure(self) -> BaseException | None:
        return next((source.failure for source in self.sources if source.failure is not None), None)

    def close(self) -> None:
        library().mt_settings_destroy(self.handle)
        for source in self.sources:
            source.close()
