"""Markdown that also reads well as plain text."""

from collections.abc import Sequence


def table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    cells = [[str(cell).replace("|", "\\|") for cell in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    padded = (" | ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)) for row in cells)
    return "\n".join(f"| {row} |" for row in padded)


def listing(text: str, most_lines: int = 60) -> str:
    """Return a fenced block. A long text loses its middle."""
    lines, half = text.strip("\n").splitlines(), most_lines // 2
    if len(lines) > most_lines:
        lines[half:-half] = [f"[{len(lines) - 2 * half} lines left out]"]
    return "\n".join(["```", *lines, "```"])
