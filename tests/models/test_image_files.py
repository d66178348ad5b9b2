"""Folders of PNG and JPEG files, as people keep them. A packed set shows the pixels that the model gets."""

import csv
import gzip
import os
import random
import struct
from pathlib import Path
from typing import ClassVar

import harness
from image_file import (
    GREY_ALPHA,
    PALETTE,
    RGB,
    RGBA,
    Pack,
    chunk,
    exif_chunk,
    needs_jpeg,
    needs_png,
    png,
    write_files,
)
from scene_file import Array, write_scene

DATA = harness.SOURCE / "tests/format/data"
FASHION = Path("/usr/share/datasets/fashion-mnist")


def noise(seed, height=8, width=8):
    draws = random.Random(seed)
    return [list(draws.randbytes(width)) for _ in range(height)]


def each(rows, convert):
    return [[convert(value) for value in row] for row in rows]


def flat(rows):
    return bytes(value for row in rows for value in row)


def tree(*folders, count=2):
    return {
        f"{folder}/{i}.png": png(noise(os.fsencode(f"{folder}{i}")))
        for folder in folders
        for i in range(count)
    }


class Base(harness.Test):
    flags: ClassVar = {"config": None, "model": "patch_mixer"}
    small: ClassVar = {"hidden_dim": 8, "mixer_depth": 1, "train_epochs": 1, "batch_size": 8}

    def write(self, files):
        self.sets = getattr(self, "sets", 0) + 1
        return write_files(self.folder / f"set{self.sets}", files)

    def pack(self, files, key="train_set_list", **flags):
        out = self.folder / "out.pack"
        self.said = self.trainer.run("pack", **{key: self.write(files)}, out=out, **flags).stderr
        return Pack(out)

    def predict(self, run, **flags):
        self.trainer.run("predict", config=run / "args.json", out="out.csv", **flags)
        with open(self.folder / "out.csv", newline="") as file:
            return list(csv.DictReader(file))


@needs_png
class Pixels(Base):
    def test_every_kind_of_png_gives_the_same_pixels(self):
        levels = each(noise(1, 9, 11), lambda v: v % 4)
        rows = each(levels, lambda v: 85 * v)
        palette = chunk(b"PLTE", bytes(85 * (3 - i // 3) for i in range(12)))
        clear = chunk(b"PLTE", bytes(12)) + chunk(b"tRNS", b"\xff\xaa\x55\0")
        files = {
            "grey": png(rows),
            "two bits": png(levels, bits=2),
            "sixteen bits": png(each(rows, lambda v: 257 * v), bits=16),
            "interlaced": png(rows, interlaced=True),
            "palette": png(each(levels, lambda v: 3 - v), PALETTE, 4, before=palette),
            "ink on glass": png(each(rows, lambda v: (0, 255 - v)), GREY_ALPHA),
            "clear palette": png(levels, PALETTE, before=clear),
            "bad profile": png(rows, before=chunk(b"iCCP", b"nonsense")),
            "trailing bytes": png(rows) + b"more",
        }  # fmt: skip
        files = {f"a/{name}.png": content for name, content in files.items()}
        self.assertEqual(self.pack(files).pixels, [flat(rows)] * len(files))
        self.assertIn("2 laid over white, 1 rounded to 8 bits", self.said)
        files["a/rgb.png"] = png(each(rows, lambda v: (v, v, v)), RGB)
        files["a/rgba.png"] = png(each(rows, lambda v: (257 * v,) * 3 + (65535,)), RGBA, 16, True)
        thrice = bytes(v for v in flat(rows) for _ in range(3))
        self.assertEqual(self.pack(files).pixels, [thrice] * len(files))
        self.assertEqual(self.pack(files, in_channels=1).pixels, [flat(rows)] * len(files))

    def test_a_set_of_16_bits_keeps_them(self):
        rows = each(noise(1), lambda v: 13 * v)
        want = struct.pack("<64H", *(v for row in rows for v in row))
        self.assertEqual(self.pack({"a/0.png": png(rows, bits=16)}).pixels, [want])

    def test_all_eight_orientations_come_out_upright(self):
        rows = noise(1, 4, 6)
        columns = [list(column) for column in zip(*rows, strict=True)]

        def mirror(lines):
            return [line[::-1] for line in lines]

        stored = [rows, mirror(rows), mirror(rows)[::-1], rows[::-1]]
        stored += [columns, columns[::-1], mirror(columns)[::-1], mirror(columns)]
        files = {
            f"{place}/{n}.png": png(lines, **{place: exif_chunk(n)})
            for n, lines in enumerate(stored, 1)
            for place in ("before", "after")
        }
        self.assertEqual(self.pack(files).pixels, [flat(rows)] * 16)

    @needs_jpeg
    def test_every_kind_of_jpeg_whatever_its_name(self):
        names = {"colours.jpg": "1.JPG", "progressive.jpg": "2.jpeg", "cmyk.jpg": "3.png"}
        names |= {"turned.jpg": "4.jfif", "turned.png": "5.jpg", "grey.jpg": "6.jpg"}
        *colours, grey = self.pack(
            {f"a/{new}": (DATA / old).read_bytes() for old, new in names.items()}
        ).pixels
        quarters = [[(255, 0, 0), (0, 255, 0)], [(0, 0, 255), (255, 255, 255)]]
        want = [v for y in range(16) for x in range(32) for v in quarters[y // 8][x // 16]]
        self.assertEqual(len(colours), 5)
        for got in colours:
            self.assertLessEqual(max(abs(a - b) for a, b in zip(got, want, strict=True)), 2)
        self.assertEqual([grey[0], grey[3 * 31], grey[3 * 32 * 15], grey[-1]], [76, 150, 29, 255])

    def test_shrinking_averages_fine_stripes_away(self):
        stripes = [[0, 254] * 18] * 36  # picking single pixels would give 0 or 254
        pixels = self.pack({"a/0.png": png(stripes)}, image_height=4, image_width=4).pixels[0]
        self.assertLessEqual(max(abs(v - 127) for v in pixels), 6)

    def test_the_size_that_images_get(self):
        alike = {"a/0.png": png(noise(0, 8, 12)), "a/1.png": png(noise(1, 8, 12))}
        mixed = {"a/0.png": png(noise(0, 20, 50)), "a/1.png": png(noise(1, 40, 30))}
        for files, flags, shape, phrase in (
            (alike, {}, [8, 12, 1], "height 8, width 12"),
            (alike, {"image_height": 16}, [16, 24, 1], "2 resized"),
            (mixed, {}, [24, 24, 1], "differ in size, so all are resized to 24 x 24"),
            (mixed, {"image_width": 8}, [8, 8, 1], "2 resized"),
            ({"a/0.png": png([[0] * 300] * 200)}, {}, [64, 64, 1], "are large"),
        ):
            self.assertEqual(self.pack(files, **flags).shape, shape)
            self.assertIn(phrase, self.said)

    def test_later_images_get_the_size_and_the_channels_of_training(self):
        others = self.write({"a/0.png": png(each(noise(0, 30, 20), lambda v: (v, 0, 0)), RGB)})
        for blocks in ({}, {"mixer_depth": 0, "attention_depth": 1, "use_rope": False}):
            train = self.write(tree("a", "b"))
            run = self.trainer.train(**self.small | blocks, train_set_list=train, valid_set_list=others)
            said = self.trainer.run("eval", config=run / "args.json").stderr
            self.assertIn("height 8, width 8, channels 1", said)


@needs_png
class Folders(Base):
    def test_layouts(self):
        for folders, key, classes, count in (
            (("dog", "cat", "cat/kittens"), "train_set_list", ["cat", "dog"], 6),
            (("10", "9", "0"), "train_set_list", ["0", "9", "10"], 6),
            (("bus", "train", "test tube"), "train_set_list", ["bus", "test tube", "train"], 6),
            (("train/a", "train/b", "test/b"), "train_set_list", ["a", "b"], 4),
            (("train/a", "train/b", "test/b"), "valid_set_list", ["b"], 2),
            (("train/a", "val/c", "test/b"), "valid_set_list", ["c"], 2),
            (("zip/seg_train/seg_train/a", "zip/seg_test/b", "zip/seg_pred"), "train_set_list", ["a"], 2),
            (("train/a", "train/b", "test"), "valid_set_list", [], 2),
        ):
            pack = self.pack(tree(*folders), key)
            self.assertEqual((pack.description["class_names"], len(pack.pixels)), (classes, count), folders)
            for name, label in zip(pack.names, pack.labels, strict=False):
                self.assertIn(f"/{classes[label]}/", name)

    def test_litter_is_passed_over_and_other_files_are_named(self):
        litter = ("a/.DS_Store", "a/._0.png", "a/Thumbs.db", "__MACOSX/a/0.png", ".cache/a/0.png")
        others = ("a/IMG_1.HEIC", "b/2.webp", "b/3.gif", "README", "cover.png")
        pack = self.pack(tree("a", "b") | dict.fromkeys(litter + others, b"x"))
        self.assertEqual(pack.labels, [0, 1, 0, 1])
        self.assertIn(
            "left out 4 files not named as PNG or JPEG: a/IMG_1.HEIC, b/2.webp, b/3.gif, ...", self.said
        )
        self.assertIn("left out 1 file outside the folders of the classes: cover.png", self.said)
        self.assert_refused(
            ["no PNG or JPEG file", "a/1.heic"], train_set_list=self.write({"a/1.heic": b"x"})
        )

    def test_a_name_that_is_not_utf_8_is_escaped(self):
        pack = self.pack(tree(os.fsdecode(b"caf\xe9"), "猫", count=1) | {"猫/1.png": png(noise(0))})
        self.assertEqual(pack.description["class_names"], ["caf\\xe9", "猫"])

    def test_pictures_beside_arrays_leave_the_set_as_it_is(self):
        folder = self.write({"preview.png": png(noise(0))})
        arrays = {"images": Array("|u1", (2, 4, 4), bytes(range(32))), "labels": Array("|u1", (2,), b"\0\1")}
        write_scene(folder / "set.npz", arrays)
        said = self.trainer.run(**self.small, train_set_list=folder, save_dir="run").stderr
        self.assertIn("its 1 image files are left out", said)
        self.assertIn("on 2 samples", said)

    def test_a_flat_folder_or_one_file_predicts_but_does_not_train(self):
        run = self.trainer.train(**self.small, train_set_list=self.write(tree("a", "b")))
        photos = self.write({"x.png": png(noise(1)), "y.PNG": png(noise(2, 20, 30))})
        self.trainer.run("predict", config=run / "args.json", valid_set_list=photos, out=photos / "out.npz")
        both = self.predict(run, valid_set_list=photos)
        self.assertEqual([row["name"] for row in both], [str(photos / "x.png"), str(photos / "y.PNG")])
        self.assertEqual(self.predict(run, valid_set_list=photos / "x.png"), both[:1])
        self.assert_refused([photos, "a folder for each class"], train_set_list=photos)

    def test_classes_are_matched_by_name(self):
        for names in ("abc", "012"):
            run = self.trainer.train(**self.small, train_set_list=self.write(tree(*names)))
            rows = self.predict(run, valid_set_list=self.write(tree(*names[::2], count=1)))
            self.assertEqual([row["label"] for row in rows], ["0", "2"])

    def test_a_tenth_is_held_out_unless_there_is_a_second_split(self):
        data = self.write(tree("a", "b", count=10))
        run = self.trainer.train(**self.small, train_set_list=data)
        held, rest = ({row["name"] for row in self.predict(run, split=split)} for split in ("auto", "train"))
        self.assertEqual((len(held), len(rest), len(held | rest)), (2, 18, 20))
        whole = self.trainer.train(**self.small, train_set_list=data, valid_share=0)
        self.assert_refused(["valid_set_list is not set"], "eval", save_dir=whole, train_set_list=data)
        root = self.write(tree("train/a", "train/b", count=10) | tree("val/a") | tree("test/b", count=3))
        run = self.trainer.train(**self.small, train_set_list=root)
        counts = [len(self.predict(run, split=split)) for split in ("auto", "train", "test")]
        self.assertEqual(counts, [2, 20, 3])
        self.assertNotIn("no effect", self.trainer.run("eval", save_dir=run, train_set_list=root).stderr)

    def test_a_run_s_settings_take_the_second_split_of_another_folder(self):
        first, second = (self.write(tree("train/a", "train/b") | tree("val/a", count=n)) for n in (2, 5))
        run = self.trainer.train(**self.small, train_set_list=first)
        self.assertEqual(len(self.predict(self.trainer.train(config=run, train_set_list=second))), 5)

    def test_an_evaluation_warns_if_the_folder_has_grown(self):
        data = self.write(tree("a", "b", count=10))
        run = self.trainer.train(**self.small, train_set_list=data, train_subsample_step=2)
        self.assertNotIn("warning", self.trainer.run("eval", config=run).stderr)
        write_files(data, tree("a", count=20))
        said = self.trainer.run("eval", config=run).stderr
        self.assertIn("trained on 9 samples, but this division leaves 14", said)

    def check_against_idx(self, idx_files, **flags):
        """Save each pair of IDX files as PNG folders, and train on both forms."""
        root = self.folder / "png"
        for split, (images, labels) in idx_files.items():
            pixels, classes = gzip.decompress(images.read_bytes()), gzip.decompress(labels.read_bytes())[8:]
            height, width = struct.unpack_from(">II", pixels, 8)
            rows = [pixels[at : at + width] for at in range(16, len(pixels), width)]
            files = {f"{c}/{i}.png": png(rows[i * height : (i + 1) * height]) for i, c in enumerate(classes)}
            write_files(root / split, files)
        want = self.trainer.train(
            train_set_list=idx_files["train"][0], valid_set_list=idx_files["test"][0], **flags
        )
        got = self.trainer.train(train_set_list=root / "train", valid_set_list=root / "test", **flags)
        self.assertEqual(harness.results_in(got), harness.results_in(want))
        self.assertTrue(
            (got / "latest.safetensors").read_bytes() == (want / "latest.safetensors").read_bytes()
        )

    def test_numbered_files_give_the_checkpoint_of_their_idx_file(self):
        files = {}
        for split, count in (("train", 120), ("test", 12)):
            labels = bytes(7 * i % 12 for i in range(count))
            files[split] = [
                self.folder / f"{split}-{name}-ubyte.gz" for name in ("images-idx3", "labels-idx1")
            ]
            pixels = flat(noise(split, 8 * count))
            files[split][0].write_bytes(gzip.compress(struct.pack(">4I", 0x803, count, 8, 8) + pixels))
            files[split][1].write_bytes(gzip.compress(struct.pack(">2I", 0x801, count) + labels))
        self.check_against_idx(files, **self.small)

    @harness.slow
    def test_so_does_fashion_mnist(self):
        if not FASHION.exists():
            self.skipTest("the package dataset-fashion-mnist is not installed")
        files = {
            split: [FASHION / f"{stem}-{name}-ubyte.gz" for name in ("images-idx3", "labels-idx1")]
            for split, stem in (("train", "train"), ("test", "t10k"))
        }
        self.check_against_idx(
            files, config=harness.SOURCE / "models/patch_mixer/fashion-mnist.json", max_steps=500
        )


@needs_png
class BadFiles(Base):
    def check(self, cases):
        self.trainer.memory_cap = 400 << 20
        for content, phrase in cases:
            folder = self.write(tree("a", "b") | {"b/bad.jpg": content})
            before = sum(os.times()[2:4])  # the processor time of child processes
            self.assert_refused(
                [folder / "b/bad.jpg", phrase, "--skip_bad_samples"], train_set_list=folder, num_workers=2
            )
            self.assertLess(sum(os.times()[2:4]) - before, 2)

    def test_png_files_and_others(self):
        good = png(noise(0))
        self.check((
            (good[:-30], "truncated"),
            (good[:-12], "truncated"),
            (good[:20], "truncated"),
            (good[:60] + bytes([good[60] ^ 1]) + good[61:], "damaged PNG"),
            (png(noise(0), claimed=(8, 9)), "damaged PNG"),
            (png(noise(0), claimed=(2**31 - 1, 2**31 - 1)), "too large"),
            (png(noise(0), claimed=(20000, 20000)), "20000 rows of 20000 pixels"),
            (png(noise(0), RGBA, interlaced=True, claimed=(11000, 11000)), "too short"),
            (b"", "empty"),
            (b"<html>", "web page"),
            (b"RIFF1234WEBPVP8 ", "WebP"),
        ))  # fmt: skip

    @needs_jpeg
    def test_jpeg_files(self):
        good, progressive = (DATA / "colours.jpg").read_bytes(), (DATA / "progressive.jpg").read_bytes()
        sizes = good.index(b"\xff\xc0") + 5

        def claiming(side):
            return good[:sizes] + struct.pack(">HH", side, side) + good[sizes + 4 :]

        self.check((
            (good[:-6], "truncated"),
            (good[:100], "truncated"),
            (progressive[: progressive.rindex(b"\xff\xda")], "truncated"),
            (claiming(200), "damaged JPEG"),
            (claiming(30000), "too large"),
            (claiming(65535), "too large"),
        ))  # fmt: skip

    def test_they_can_be_skipped_and_are_then_listed(self):
        folder = self.write(tree("a", "b") | {"a/cut.png": png(noise(0))[:-30], "b/empty.png": b""})
        flags = self.small | {"skip_bad_samples": True}
        run = self.trainer.train(**flags, train_set_list=folder)
        listed = (run / "skipped_samples.tsv").read_text()
        self.assertRegex(listed, r"a/cut.png: is a damaged PNG file \(it is truncated\)")
        self.assertIn("b/empty.png", listed)
        self.trainer.run("pack", train_set_list=folder, out="set.pack", skip_bad_samples=True)
        packed = self.trainer.train(**flags, train_set_list="set.pack")
        self.assertEqual(harness.results_in(packed), harness.results_in(run))
        self.assert_refused([".png", "set.pack was made"], **self.small, train_set_list="set.pack")


harness.main()
