"""The two ways to lay out a batch's tokens or agents. They have the same methods, so a layer takes either.

`Slots` keeps every slot in place, as [scenes, slots, ...]. `Packing` keeps only the slots in use, as
[rows, ...], one scene after another.
"""

# mypy: no-warn-return-any

import torch
import torch.nn.functional as F
from torch import Tensor

from mixtrain.twin.scenes import Batch


def by_role(table: Tensor, is_first: Tensor) -> Tensor:
    """Return table[0] for each scene's first slot, which is the ego's, and table[1] for the others."""
    return torch.where(is_first.reshape(*is_first.shape, *[1] * (table.dim() - 1)), table[0], table[1])


def scatter(x: Tensor, rows: Tensor, shape: torch.Size) -> Tensor:
    """Put x [len(rows), H] at these flat rows of zeros [*shape, H]."""
    return x.new_zeros(shape.numel(), x.shape[-1]).index_copy_(0, rows, x).unflatten(0, shape)


class Slots:
    def __init__(self, keys: Tensor) -> None:
        """`keys` [scenes, slots] says which slots attention may read."""
        self.keys, self.scenes = keys, keys.shape[0]
        self.is_first = torch.arange(keys.shape[1], device=keys.device) == 0

    def from_scenes(self, x: Tensor) -> Tensor:
        """Give each slot its scene's value, from x [scenes, ...]."""
        return x[:, None]

    def first(self, x: Tensor) -> Tensor:
        """Return each scene's first slot, as [scenes, ...]."""
        return x[:, 0]

    def from_slots(self, x: Tensor) -> Tensor:
        return x

    def to_slots(self, x: Tensor) -> Tensor:
        return x

    def pad(self, x: Tensor) -> Tensor:
        return x

    def unpad(self, x: Tensor) -> Tensor:
        return x

    def slot_mean(self, x: Tensor) -> Tensor:
        """Return the mean of x over each scene's slots. x must be zero in those that are not keys."""
        return x.mean(1)


class Packing:
    """It reads the indices that `packing_indices` made beforehand, so no shape depends on a value."""

    def __init__(self, batch: Batch, name: str) -> None:
        self.slot, self.row = batch[f"{name}.slot"], batch[f"{name}.row"]
        self.chosen, self.scene = batch[f"{name}.chosen"], batch[f"{name}.scene"]
        self.first_row, self.is_first = batch[f"{name}.first_row"], batch[f"{name}.is_first"]
        self.grid, self.cell = batch.get(f"{name}.grid"), batch.get(f"{name}.cell")
        self.keys, self.scenes = batch.get(f"{name}.keys"), self.row.shape[0]

    def from_scenes(self, x: Tensor) -> Tensor:
        return x.index_select(0, self.scene)

    def first(self, x: Tensor) -> Tensor:
        return x.index_select(0, self.first_row)

    def from_slots(self, x: Tensor) -> Tensor:
        return x.flatten(0, 1).index_select(0, self.slot)

    def to_slots(self, x: Tensor) -> Tensor:
        """Return [scenes, slots, ...], with zeros in the slots that have no row."""
        return x[self.row] * self.chosen.reshape(*self.chosen.shape, *[1] * (x.dim() - 1))

    def pad(self, x: Tensor) -> Tensor:
        """Return [scenes, longest scene, ...], as attention wants it. For equal scenes that is a view."""
        cells = x if self.grid is None else x.index_select(0, self.grid)
        return cells.unflatten(0, (self.scenes, -1))

    def unpad(self, x: Tensor) -> Tensor:
        return x.flatten(0, 1) if self.cell is None else x.flatten(0, 1).index_select(0, self.cell)

    def slot_mean(self, x: Tensor) -> Tensor:
        cells = self.pad(x) if self.keys is None else self.pad(x) * self.keys[..., None]
        return cells.sum(1) / self.row.shape[1]


Layout = Slots | Packing


def row_numbers(chosen: Tensor) -> Tensor:
    """Number the chosen slots [scenes, slots] in order. The others get 0."""
    return (chosen.flatten().cumsum(0).reshape(chosen.shape) - 1) * chosen


def chosen_rows(x: Tensor, chosen: Tensor, rows: int) -> Tensor:
    """Return the chosen slots of x [scenes, slots, ...], followed by zeros up to `rows`."""
    kept = x[chosen]
    return torch.cat([kept, kept.new_zeros(rows - len(kept), *kept.shape[1:])])


def packing_indices(name: str, chosen: Tensor, keys: Tensor, rows: int, longest: int, static: bool) -> Batch:
    """Return what `Packing(batch, name)` reads. Each scene's first slot must be both chosen and a key.

    A padding row reads row 0, and no result depends on it. Unless `static` asks for the same tensors
    in every batch, scenes of equal length need no gather and no mask, which lets PyTorch's attention
    use FlashAttention.
    """
    row, counts = row_numbers(chosen), chosen.sum(1)
    slot = chosen_rows(torch.arange(chosen.numel()).reshape(chosen.shape), chosen, rows)
    first_row, filled = row[:, 0].clone(), torch.arange(longest) < counts[:, None]
    indices = {
        "chosen": chosen,  # [scenes, slots]
        "row": row,  # [scenes, slots]
        "slot": slot,  # [rows], into the flattened slots
        "scene": slot // chosen.shape[1],  # [rows]
        "first_row": first_row,  # [scenes]
        "is_first": torch.zeros(rows, dtype=torch.bool).index_fill(0, first_row, True),
    }
    if static or not filled.all():
        indices["grid"] = row_numbers(filled).flatten()  # the row in each cell of [scenes, longest]
        indices["cell"] = F.pad(filled.flatten().nonzero()[:, 0], (0, rows - int(counts.sum())))
    key_cells = filled.masked_scatter(filled, keys[chosen])
    if static or not key_cells.all():
        indices["keys"] = key_cells
    return {f"{name}.{part}": v for part, v in indices.items()}
