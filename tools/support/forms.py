"""The forms of a training step that can be timed, by name.

`fp32` and `bf16` are the trainer. PyTorch's are PATH-MODE or PATH-MODE-PRECISION.
"""

from dataclasses import dataclass

PRECISIONS = ("fp32", "bf16")
USUAL_PRECISION = {"cpu": "fp32", "cuda": "bf16"}
PYTORCH_FORMS = tuple(
    f"{path}-{mode}" for path in ("packed", "gather") for mode in ("eager", "compile", "graphs")
)
FORMS = (*PRECISIONS, *PYTORCH_FORMS, *(f"{form}-{p}" for form in PYTORCH_FORMS for p in PRECISIONS))
BEST_ON_GPU = "packed-graphs"
# In the order that they run, so that a time limit cuts off those that matter least.
USUAL_FORMS = {
    "cpu": (
        *PRECISIONS,
        *("packed-eager", "packed-eager-bf16", "packed-compile", "packed-compile-bf16"),
        *("gather-eager", "gather-compile"),
    ),
    "cuda": (
        *PRECISIONS,
        *(BEST_ON_GPU, "packed-compile", "packed-eager"),
        *("gather-eager", "gather-graphs", "gather-compile"),
    ),
}


@dataclass(frozen=True)
class Form:
    name: str
    precision: str
    path: str = ""  # of the twin; empty for the trainer
    mode: str = ""

    @classmethod
    def named(cls, name: str, device: str) -> "Form":
        if name in PRECISIONS:
            return cls(name, name)
        path, mode, *precision = name.split("-")
        return cls(name, precision[0] if precision else USUAL_PRECISION[device], path, mode)

    @property
    def is_own(self) -> bool:
        return not self.path

    @property
    def title(self) -> str:
        return f"{'mixtrain' if self.is_own else 'PyTorch'} {self.name}"
