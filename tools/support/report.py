"""The file that tools/gpu-report writes, and what its checks add up to."""

import time

from support.checks import FAILED, NOT_FINISHED, SKIPPED, VERDICTS, Check, Machine
from support.comparison import as_markdown
from support.markdown import table

EXIT_FAILED, EXIT_INCOMPLETE = 1, 3  # 2 is argparse's


class Report:
    def __init__(self, machine: Machine) -> None:
        self.machine, self.started = machine, time.monotonic()
        self.date = time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime())
        self.checks: list[tuple[Check, float]] = []  # with the seconds that each took
        self.ended = False  # whether every section has had its turn

    def add(self, check: Check) -> None:
        seconds = time.monotonic() - self.started - sum(taken for _, taken in self.checks)
        self.checks.append((check, seconds))
        print(f"{check.verdict:14}{check.name}{': ' if check.note else ''}{check.note}", flush=True)
        self.write()

    def count(self, verdict: str) -> int:
        return sum(check.verdict == verdict for check, _ in self.checks)

    def missing(self) -> list[Check]:
        return [
            check
            for check, _ in self.checks
            if check.verdict == NOT_FINISHED or (check.verdict == SKIPPED and check.required)
        ]

    def exit_status(self) -> int:
        return EXIT_FAILED if self.count(FAILED) else EXIT_INCOMPLETE if self.missing() else 0

    def outcome(self) -> str:
        counts = ", ".join(f"{self.count(verdict)} {verdict.lower()}" for verdict in VERDICTS)
        ending = "Finished in" if self.ended and not self.missing() else "INCOMPLETE after"
        return f"{ending} {time.monotonic() - self.started:.0f} s: {counts}."

    def heading(self) -> str:
        device = self.machine.device
        if not device.description:
            return "# mixtrain GPU report: no device\n\n**The device could not be opened.**"
        if self.machine.is_rehearsal:
            source = f"**No GPU was used.** Every result here comes from this device: {device.description}."
            return f"# mixtrain GPU report: a rehearsal\n\n{source}"
        return f"# mixtrain GPU report\n\nEvery result here comes from this GPU: **{device.description}**."

    def write(self) -> None:
        paragraphs = [self.heading(), f"{self.date}. {self.outcome()}"]
        if self.missing():
            advice = " Raise `--time-limit` for those that ran out of time." * bool(self.count(NOT_FINISHED))
            paragraphs += [
                f"**This report is incomplete.** It lacks these results.{advice}",
                "\n".join(f"- {check.name}: {check.note}" for check in self.missing()),
            ]
        rows = [[check.name, check.verdict, f"{seconds:.0f}", check.note] for check, seconds in self.checks]
        paragraphs.append(table(["check", "result", "s", "note"], rows))
        if self.machine.bench.results:
            times = as_markdown(self.machine.bench, self.machine.device.description)
            paragraphs += ["## Benchmark beside PyTorch", times]
        for check, _ in self.checks:
            if check.details:
                paragraphs += [f"## {check.name[0].upper()}{check.name[1:]}", check.details]
        self.machine.options.out.write_text("\n\n".join(paragraphs) + "\n")
