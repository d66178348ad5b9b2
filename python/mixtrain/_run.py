"""A run's folder, as `train` gives it back."""

import csv
import math
from functools import cached_property
from pathlib import Path

import numpy as np

from mixtrain._arrays import Arrays, Data
from mixtrain._predictor import Predictor, load
from mixtrain._settings import PathLike

VALID = "valid_"  # starts the names of the log's columns of validation


class Run:
    """The folder of a run that has trained, from Python or by `trainer`. It serves wherever a path does."""

    def __init__(self, folder: PathLike) -> None:
        self.folder = Path(folder).expanduser().resolve()

    def __fspath__(self) -> str:
        return str(self.folder)

    def __repr__(self) -> str:
        return f"mixtrain.Run({str(self.folder)!r})"

    def __reduce__(self) -> tuple[type["Run"], tuple[Path]]:
        """A copy leaves the predictor behind."""
        return Run, (self.folder,)

    def _rows(self) -> list[dict[str, str]]:
        with (self.folder / "train_log.tsv").open(newline="") as file:
            return list(csv.DictReader(file, delimiter="\t"))

    @property
    def history(self) -> Arrays:
        """The columns of train_log.tsv: a value for each step, with NaN where a step has none."""
        rows = self._rows()
        names = rows[0] if rows else ()
        return {name: np.array([float(row[name] or math.nan) for row in rows]) for name in names}

    @property
    def metrics(self) -> dict[str, float]:
        """Those of the latest validation. Empty if there has been none."""
        for row in reversed(self._rows()):
            cells = {name.removeprefix(VALID): cell for name, cell in row.items() if name.startswith(VALID)}
            if any(cells.values()):
                return {name: float(cell or math.nan) for name, cell in cells.items()}
        return {}

    @cached_property
    def _predictor(self) -> Predictor:
        return load(self, config=self, quiet=True)

    def predict(self, data: Data, *, first_number: int = 0) -> Arrays:
        """Predict with the run's settings and its best weights, which the first call loads."""
        return self._predictor.predict(data, first_number=first_number)
