"""Read a chart back as a person would, by its ticks and its legend, and make up runs to draw."""

import json
import math
import re
import shutil
from xml.etree import ElementTree

from harness import SOURCE, read_json

RELEASED_RUN = SOURCE / "tests/fixtures/run-0.1.0"
SVG = "{http://www.w3.org/2000/svg}"


def of_class(parent, name):
    return [element for element in parent if element.get("class") == name]


def style_of(path):
    return path.get("stroke"), path.get("stroke-dasharray")


def number_of(label):
    return float(label.replace("k", "e3").replace("M", "e6"))


class Panel:
    """`lines` has the (step, value) points of each label's line, and `noise` those of its faint line."""

    def __init__(self, group, labels):
        self.note = "".join(note.text for note in of_class(group, "note"))
        self.steps = [(float(tick.get("x")), number_of(tick.text)) for tick in of_class(group, "step")]
        # A label's baseline lies 4 pixels below its tick.
        self.values = [(float(tick.get("y")) - 4, number_of(tick.text)) for tick in of_class(group, "value")]
        self.lines, self.noise = (
            {labels[style_of(path)]: self.points(path) for path in of_class(group, name)}
            for name in ("line", "noise")
        )
        self.crosses = [self.points(path)[0][0] for path in of_class(group, "cross")]
        self.dots = len(group.findall(f"{SVG}circle"))

    def points(self, path):
        def read(pixel, ticks, is_log):
            (start, low), (end, high) = ticks[0], ticks[-1]
            share = (float(pixel) - start) / (end - start)
            return low * (high / low) ** share if is_log else low + share * (high - low)

        return [
            (read(x, self.steps, False), read(y, self.values, "log scale" in self.note))
            for x, y in re.findall(r"[ML]([^ ]+) (-?[\d.]+)", path.get("d"))
        ]

    def shows(self, points, wanted):
        """Whether the points are the wanted ones, to about a pixel."""
        across, up = (abs(ticks[-1][1] - ticks[0][1]) / 200 for ticks in (self.steps, self.values))
        return len(points) == len(wanted) and all(
            math.isclose(got[0], want[0], abs_tol=across) and math.isclose(got[1], want[1], abs_tol=up)
            for got, want in zip(points, wanted, strict=True)
        )


class Chart(dict):
    """Panels by title."""

    def __init__(self, path):
        root = ElementTree.parse(path).getroot()
        assert not re.search(r'[ML"](-?nan|-?inf)| (-?nan|-?inf)\b', path.read_text()), (
            "a number is not finite"
        )
        self.subtitle = of_class(root, "subtitle")[0].text
        samples = root.findall(f"{SVG}path")
        self.legend = {
            style_of(sample): label.text
            for sample, label in zip(samples, of_class(root, "label"), strict=True)
        }
        for group in of_class(root, "panel"):
            self[of_class(group, "title")[0].text] = Panel(group, self.legend)


def make_run(folder, losses, first_step=1, columns=None, **settings):
    """Write the folder of a run with these losses. `columns` has {step: value} for further columns."""
    folder.mkdir(parents=True)
    shutil.copy(RELEASED_RUN / "run.json", folder)
    (folder / "args.json").write_text(json.dumps(read_json(RELEASED_RUN / "args.json") | settings))
    columns = columns or {}
    with open(folder / "train_log.tsv", "w") as log:
        log.write("\t".join(["step", "epoch", "samples", "loss", *columns]) + "\n")
        for step, loss in enumerate(losses, first_step):
            more = "".join(f"\t{cells.get(step, '')}" for cells in columns.values())
            log.write(f"{step}\t1\t4\t{loss}{more}\n")
    return folder
