"""Show a job's notices and progress on standard error."""

import logging
import math
import os
import re
import sys
import time

# The seconds between two progress lines, where one replaces the last and where it does not.
REWRITING_PERIOD, PLAIN_PERIOD = 0.25, 10.0
NOTEBOOK_WIDTH = 120
CONTROL_CHARACTER = re.compile(r"[\x00-\x1f\x7f-\x9f]")

logger = logging.getLogger("mixtrain")


def line_width() -> int:
    """Return the columns that a line may fill and still be rewritten, or 0 if no line can be."""
    if type(sys.stderr).__module__.startswith("ipykernel"):
        return NOTEBOOK_WIDTH
    try:
        columns = os.get_terminal_size(sys.stderr.fileno()).columns or 80
    except (AttributeError, OSError, ValueError):
        return 0
    return 0 if os.environ.get("TERM") == "dumb" else columns - 1


class Display:
    """With `quiet`, nothing is shown, and whole lines go to the logger "mixtrain" at the level INFO."""

    def __init__(self, quiet: bool) -> None:
        self.quiet = quiet
        self.open_width = 0  # of the progress line that the cursor is on
        self.first_step = self.last_step = self.epoch = 0
        self.started = self.shown = time.monotonic()
        self.all_samples = self.epoch_samples = self.epoch_loss_sum = 0.0

    def write(self, text: str) -> None:
        """A closed pipe, such as that of a `tee` that Ctrl-C has ended, must not get in the way of saving."""
        try:
            sys.stderr.write(text)
            sys.stderr.flush()
        except (AttributeError, OSError, ValueError):
            self.quiet = True

    def end_line(self) -> None:
        if self.open_width:
            self.write(f"\r{' ' * self.open_width}\r")
        self.open_width = 0

    def line(self, text: str) -> None:
        text = CONTROL_CHARACTER.sub(lambda found: f"\\x{ord(found[0]):02x}", text)
        if self.quiet:
            logger.info("%s", text)
        else:
            self.end_line()
            self.write(f"{text}\n")

    def begin(self, first_step: int, last_step: int) -> None:
        self.first_step, self.last_step = first_step, last_step
        self.started = time.monotonic()

    def step(self, figures: dict[str, float]) -> None:
        """The loss that is shown is the mean over the epoch so far."""
        step, samples, now = int(figures["step"]), figures["samples"], time.monotonic()
        if self.epoch != figures["epoch"]:
            self.epoch, self.epoch_samples, self.epoch_loss_sum = int(figures["epoch"]), 0, 0
        self.all_samples += samples
        if math.isfinite(figures["loss"]):
            self.epoch_samples += samples
            self.epoch_loss_sum += samples * figures["loss"]
        width = 0 if self.quiet else line_width()
        is_due = now - self.shown >= (REWRITING_PERIOD if width else PLAIN_PERIOD)
        if not is_due and step not in (self.first_step + 1, self.last_step):
            return
        self.shown, seconds = now, max(now - self.started, 1e-9)
        left = round(seconds / (step - self.first_step) * (self.last_step - step))
        loss = self.epoch_loss_sum / self.epoch_samples if self.epoch_samples else math.nan
        text = (
            f"epoch {self.epoch}  step {step}/{self.last_step}  loss {loss:.4f}  "
            f"{self.all_samples / seconds:.0f} samples/s  "
            f"{left // 3600}:{left // 60 % 60:02}:{left % 60:02} left"
        )
        if width:
            text = text.ljust(self.open_width)[:width]
            self.write(f"\r{text}")
            self.open_width = len(text)
        else:
            self.line(text)

    def validation(self, figures: dict[str, float], headlines: list[str]) -> None:
        shown = "".join(f"  {name} {value:.3f}" for name, value in figures.items() if name in headlines)
        self.line(f"epoch {self.epoch}  validation:{shown}" if self.epoch else f"validation:{shown}")
