"""What `trainer predict` writes and draws for time series, and that a spreadsheet's file gives the same."""

import csv
import datetime
import math
import xml.etree.ElementTree as ElementTree

import harness

PAST, FUTURE, ROWS = 8, 3, 60
NAMES = ['load, "net"', "<b>Wärme</b> & co"]
SVG = "{http://www.w3.org/2000/svg}"


def month(row):
    return datetime.date(2020 + row // 12, row % 12 + 1, 1)


def values(row):
    return [round(5000 + 300 * math.sin(row / 2), 2), None if row == ROWS - 4 else row % 4 / 8]


class Output(harness.Test):
    flags = {"config": None, "model": "sequence_mixer"}  # noqa: RUF012

    def write(self, name, rows, encoding="utf-8", **dialect):
        with open(self.folder / name, "w", newline="", encoding=encoding) as file:
            csv.writer(file, **dialect).writerows(rows)
        return self.folder / name

    def train(self, path=None):
        path = path or self.write(
            "f.csv", [["month", *NAMES], *([month(r), *values(r)] for r in range(ROWS))]
        )
        return (
            self.trainer.train(train_set_list=path, time_len=PAST, future_len=FUTURE, train_epochs=2)
            / "args.json"
        )

    def predict(self, run, **flags):
        self.trainer.run("predict", config=run, out="out.csv", **flags)
        with open(self.folder / "out.csv", newline="", encoding="utf-8") as file:
            return list(csv.reader(file))

    def test_a_forecast_continues_the_clock_in_the_units_of_the_file(self):
        header, *rows = self.predict(self.train())
        self.assertEqual(header, ["sample", "name", "step", "time", *NAMES])
        expected = [["0", "f.csv after 2024-12-01", str(1 + t), str(month(ROWS + t))] for t in range(FUTURE)]
        self.assertEqual([row[:4] for row in rows], expected)
        self.assertTrue(all(4500 < float(row[4]) < 5500 and abs(float(row[5])) < 1 for row in rows), rows)

    def test_the_rows_of_a_split_name_their_window(self):
        rows = self.predict(self.train(), split="test")[1:]
        expected = [
            [str(window), f"f.csv after {month(first - 1)}", str(1 + t), str(month(first + t))]
            for window, first in enumerate(range(ROWS * 4 // 5, ROWS - FUTURE + 1))
            for t in range(FUTURE)
        ]
        self.assertEqual([row[:4] for row in rows], expected)

    def test_a_spreadsheets_file_gives_the_clean_files_forecast(self):
        def cell(value):
            return "#NV" if value is None else f"{value:,}".translate(str.maketrans(".,", ",."))

        rows = [[f"{month(r):%d.%m.%Y}", *map(cell, values(r)), "Zürich", ""] for r in reversed(range(ROWS))]
        sheet = [
            ["Bericht", "", "", "", ""],
            [],
            ["Monat", *NAMES, "Ort", ""],
            *rows,
            ["Summe", "1", "2", "", ""],
        ]
        clean = self.predict(self.train())
        self.assertEqual(self.predict(self.train(self.write("f.csv", sheet, "utf-16", delimiter=";"))), clean)

    def test_a_newer_file_has_its_own_clock_and_may_need_its_own_order_of_dates(self):
        run = self.train()
        rows = [[*reversed(values(r)), f"{month(r):%m/%d/%Y}"] for r in range(120, 120 + PAST)]
        newer = self.write("newer.csv", [[*reversed(NAMES), "when"], *rows])
        self.assert_refused(
            ["newer.csv", "date_order"], "predict", config=run, out="x.csv", valid_set_list=newer
        )
        header, *rows = self.predict(run, valid_set_list=newer, date_order="mdy")
        self.assertEqual(header[4:], NAMES)
        self.assertEqual([row[3] for row in rows], ["2030-09-01", "2030-10-01", "2030-11-01"])

    def test_a_workbook_gets_advice(self):
        (self.folder / "f.xlsx").write_bytes(b"PK\3\4" + bytes(26) + b"[Content_Types].xml")
        self.assert_refused(["f.xlsx", "save the sheet as CSV"], train_set_list="f.xlsx", save_dir="run")

    def picture(self, run, **flags):
        """Return the last picture's texts, and the paths of each class."""
        folder = self.folder / flags.get("split", "end")
        self.trainer.run("predict", config=run, plot=folder, **flags)
        root = ElementTree.parse(max(folder.iterdir())).getroot()
        paths = {}
        for path in root.iter(SVG + "path"):
            paths.setdefault(path.get("class"), []).append(path.get("d"))
        return [text.text for text in root.iter(SVG + "text")], paths

    def test_a_picture_has_the_past_the_forecast_and_any_truth(self):
        run = self.train()
        texts, paths = self.picture(run)
        self.assertLessEqual({*NAMES, "f.csv after 2024-12-01", "2025-01-01", "past", "forecast"}, set(texts))
        self.assertNotIn("truth", texts)
        self.assertEqual(
            [(d.count("M"), d.count("L")) for d in paths["past"]], [(1, PAST - 1), (2, PAST - 3)]
        )
        self.assertEqual([d.count("L") for d in paths["forecast"]], [FUTURE - 1] * 2)
        texts, paths = self.picture(run, split="test")
        self.assertIn("truth", texts)
        self.assertEqual([d.count("L") for d in paths["truth"]], [FUTURE - 1] * 2)


if __name__ == "__main__":
    harness.main()
