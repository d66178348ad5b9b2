"""A run's train_log.tsv, as Diffusion Planner keeps it: a row for each epoch."""

import csv
from pathlib import Path

from mixtrain.convert.state import whole_file

Row = dict[str, float]
COLUMNS = {
    "valid_loss_ego": "valid_avg_loss_ego",
    "valid_loss_neighbor": "valid_avg_loss_neighbor",
    "valid_loss_ego_position_lat_loss": "valid_ego_position_lat_loss",
    "valid_loss_ego_position_lon_loss": "valid_ego_position_lon_loss",
}


def read_epochs(path: Path) -> dict[int, Row]:
    """Return a row for each step that a validation followed."""
    rows: dict[int, Row] = {}
    losses: list[float] = []
    with path.open(newline="") as file:
        for line in csv.DictReader(file, delimiter="\t"):
            losses += [float(line["loss"])] if line.get("loss") else []
            if losses and line.get("valid_avg_loss_ego"):
                row = {"epoch": int(line["epoch"]), "train_loss": sum(losses) / len(losses)}
                rows[int(line["step"])] = row | {
                    theirs: float(line[ours] or "nan") for theirs, ours in COLUMNS.items()
                }
                losses = []
    return rows


def write_epochs(rows: dict[int, Row], path: Path) -> None:
    with whole_file(path) as partial, partial.open("w", newline="") as file:
        writer = csv.DictWriter(file, ["epoch", "train_loss", *COLUMNS], delimiter="\t", lineterminator="\n")
        writer.writeheader()
        writer.writerows({row["epoch"]: row for row in rows.values()}.values())
