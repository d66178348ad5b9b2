"""What eval and predict say about a classifier: results by class, pictures, and classes as integers."""

import base64
import collections
import csv
import math
import os
import pty
import struct
import subprocess
import sys
import zlib
from xml.etree import ElementTree

import harness
import mpirun
from harness import Tensors
from scene_file import read_scene, write_scene

sys.path.insert(0, str(harness.SOURCE / "tests/models"))
from patch_reference import TINY, WIDTH, Clips, random_weights

SVG = "{http://www.w3.org/2000/svg}"


def pixels_of(image):
    """Return the RGB bytes of an SVG element's embedded PNG, after checking its chunks."""
    raw, chunks = (
        base64.b64decode(image.get("href").removeprefix("data:image/png;base64,"), validate=True),
        {},
    )
    assert raw[:8] == b"\x89PNG\r\n\x1a\n"
    at = 8
    while at < len(raw):
        end = at + 8 + struct.unpack_from(">I", raw, at)[0]
        assert zlib.crc32(raw[at + 4 : end]) == struct.unpack_from(">I", raw, end)[0]
        chunks[raw[at + 4 : at + 8]], at = raw[at + 8 : end], end + 4
    line, lines = 1 + 3 * struct.unpack_from(">I", chunks[b"IHDR"])[0], zlib.decompress(chunks[b"IDAT"])
    return b"".join(lines[at + 1 : at + line] for at in range(0, len(lines), line))


def texts(root, name):
    return [text.text for text in root.iter(f"{SVG}text") if text.get("class") == name]


class WithClassifier(harness.Test):
    def use(self, classes, samples, labelled=None, names=None):
        """Set up random weights and images, with labels below `labelled`, and predict for them."""
        weights = random_weights(3, tokens=2, mixer_depth=1)
        entries = {name: (weights.shapes[name], values) for name, values in weights.items()}
        entries["stem.proj.weight"] = ([WIDTH, 3, 2, 2], [1000 * w for w in weights["stem.proj.weight"]])
        entries["head.weight"] = ([classes, WIDTH], [math.sin(i * i) for i in range(classes * WIDTH)])
        entries["head.bias"] = ([classes], [0] * classes)
        weights = Tensors.of(entries)
        if names:
            weights.metadata["mixtrain_normalization"] = self.write_json(
                "n.json", {"class_names": names}
            ).read_text()
        self.clips, self.labels = (
            Clips(samples, 1, 2, 4, 3),
            [i % (labelled or classes) for i in range(samples)],
        )
        self.trainer.flags = TINY | {
            "num_classes": None,
            "init_model_path": weights.save(self.folder / "weights.safetensors"),
            "valid_set_list": self.clips.save(self.folder / "set.npz", labels=self.labels),
            "pixel_mean": 0.5,
            "batch_size": 7,
        }
        self.trainer.run("predict", out="out.npz")
        self.out = read_scene(self.folder / "out.npz")
        self.cells = collections.Counter(zip(self.labels, self.out["class"].values, strict=True))


class ByClass(WithClassifier):
    def test_the_matrix_counts_the_predictions(self):
        self.use(5, 40, labelled=4)
        got = self.trainer.figures("eval")
        matrix = [[self.cells[label, given] for given in range(5)] for label in range(5)]
        self.assertGreater(len(self.cells), 5)
        self.assertEqual(got["confusion_matrix"], matrix)
        self.assertEqual(
            [row["accuracy"] for row in got["classes"]], [matrix[i][i] / 10 for i in range(4)] + [None]
        )
        self.assertEqual(
            [row["predicted"] for row in got["classes"]], list(map(sum, zip(*matrix, strict=True)))
        )
        self.assert_close(got["accuracy"], sum(row["correct"] for row in got["classes"]) / 40, 1e-6)
        pairs = sorted((-n, label, given) for (label, given), n in self.cells.items() if label != given)
        self.assertEqual([(-row["samples"], row["label"], row["class"]) for row in got["confusions"]], pairs)


class ByClassOnStandIn(harness.OnStandIn, ByClass):
    pass


class Reports(WithClassifier):
    def test_only_a_terminal_gets_the_table_on_standard_output(self):
        self.use(3, 12, names=["cat", "d\x1bg", "x" * 99])
        done = self.trainer.run("eval")
        self.assertEqual({len(line.split()) for line in done.stdout.splitlines()}, {2})
        rows = [line.split() for line in done.stderr.splitlines()[-3:]]
        self.assertEqual([row[1] for row in rows], ["cat", "d?g", "x" * 25 + "..."])
        self.assertEqual(
            [row[4:] for row in rows], [[str(self.cells[i, j]) for j in range(3)] for i in range(3)]
        )
        ours, theirs = pty.openpty()
        subprocess.run(self.trainer.command("eval"), stdout=theirs, stderr=subprocess.DEVNULL, check=True)
        os.close(theirs)
        shown = b""
        while b"xxx..." not in shown:
            shown += os.read(ours, 4096)
        os.close(ours)
        self.assertIn(b"predicted as", shown)

    def test_thousands_of_classes_give_a_short_report(self):
        self.use(3000, 1200)
        got = self.trainer.figures("eval", plot="many.svg")
        self.assertEqual(
            (len(got["classes"]), got["confusion_matrix"], len(got["confusions"])), (3000, None, 1000)
        )
        self.assertLess(len(self.trainer.run("eval").stderr.splitlines()), 45)
        self.assertEqual(len(texts(ElementTree.parse(self.folder / "many.svg"), "true")), 40)

    @mpirun.needs_mpi
    def test_several_ranks_report_as_one(self):
        self.use(5, 40)
        alone = self.trainer.figures("eval", plot="alone.svg")
        shared = mpirun.Ranks(self.trainer, 3).figures("eval", plot="shared.svg")
        for key in ("classes", "confusion_matrix", "confusions"):
            self.assertEqual(shared[key], alone[key])
        self.assertEqual((self.folder / "shared.svg").read_text(), (self.folder / "alone.svg").read_text())


class Pictures(WithClassifier):
    NAMES = ("<a&b>", 'c,"d"', "猫")

    def image_of(self, sample):
        return self.clips.pixels[24 * sample : 24 * sample + 24]

    def test_eval_draws_the_matrix_and_the_worst_mistakes(self):
        self.use(3, 60, names=self.NAMES)
        for _ in range(2):
            self.trainer.run("eval", plot="plots")
        root = ElementTree.parse(self.folder / "plots/confusion.svg")
        self.assertEqual(texts(root, "true"), list(self.NAMES))
        self.assertEqual(texts(root, "count"), [str(self.cells[cell]) for cell in sorted(self.cells)])
        logits, given = list(self.out["logits"].slots()), self.out["class"].values
        wrong = [i for i in range(60) if given[i] != self.labels[i]]
        wrong.sort(key=lambda i: logits[i][self.labels[i]] - math.log(sum(map(math.exp, logits[i]))))
        tiles = list(root.iter(f"{SVG}g"))
        self.assertEqual([pixels_of(tile[0]) for tile in tiles], [self.image_of(i) for i in wrong[:24]])
        self.assertEqual(
            [(tile[1].text, tile[2].text) for tile in tiles],
            [(self.NAMES[self.labels[i]], self.NAMES[given[i]]) for i in wrong[:24]],
        )

    def test_predict_draws_each_sample_with_its_likeliest_classes(self):
        self.use(9, 3)
        self.trainer.run("predict", plot="plots")
        paths = sorted((self.folder / "plots").iterdir())
        for i, (path, logits) in enumerate(zip(paths, self.out["logits"].slots(), strict=True)):
            root, likeliest = ElementTree.parse(path), sorted(range(9), key=lambda c: -logits[c])[:5]
            self.assertEqual(texts(root, "class"), list(map(str, likeliest + [i] * (i not in likeliest))))
            self.assertEqual(pixels_of(root.find(f"{SVG}image")), self.image_of(i))

    def test_what_cannot_be_drawn_or_would_replace_another_file_is_refused(self):
        self.assert_refused(["--plot", "one class", "predict --plot"], "eval", plot="plots")
        self.use(3, 4)
        (self.folder / "mine.svg").write_text("<svg/>")
        self.assert_refused(["mine.svg", "--plot"], "eval", plot="mine.svg")
        self.assert_refused(["has a label"], "eval", plot="new.svg", valid_set_list=self.unlabelled())

    def unlabelled(self):
        return write_scene(self.folder / "bare.npz", {"clips": self.clips.arrays()["clips"]})

    def test_classes_are_integers_and_have_their_names(self):
        self.use(3, 9, names=self.NAMES)
        self.assertEqual((self.out["class"].descr, self.out["label"].descr), ("<i8", "<i8"))
        self.trainer.run("predict", out="out.csv")
        with open(self.folder / "out.csv", newline="", encoding="utf-8") as file:
            rows = [(row["class"], row["class_name"]) for row in csv.DictReader(file)]
        self.assertEqual(rows, [(str(number), self.NAMES[number]) for number in self.out["class"].values])


harness.main()
