"""Images that stay on disk, in packed sets and mapped .npy files, and the share of a set that is held out."""

import csv
import random
import resource
import subprocess
import time
import unittest
from typing import ClassVar

import harness
from image_file import RGB, needs_png, png, write_files
from scene_file import Array, format_npy, write_scene

FIXTURE = harness.SOURCE / "tests/fixtures/images-format-1.pack"
GIB = 1 << 30


def values(count, seed=0):
    return list(random.Random(seed).randbytes(count))


def labels(count):
    return Array("<i8", (count,), [i % 3 for i in range(count)])


class Base(harness.Test):
    flags: ClassVar = {"config": None, "model": "patch_mixer"}
    small: ClassVar = {"hidden_dim": 8, "mixer_depth": 1, "train_epochs": 2, "batch_size": 4}

    def checkpoint(self, data, **flags):
        return (
            self.trainer.train(**self.small | flags, train_set_list=data) / "latest.safetensors"
        ).read_bytes()

    def pack(self, data, out="set.pack", **flags):
        self.trainer.run("pack", train_set_list=data, out=out, **flags)
        return self.folder / out

    def predict(self, **flags):
        self.trainer.run("predict", out="out.csv", **flags)
        with open(self.folder / "out.csv", newline="") as file:
            return list(csv.DictReader(file))


class Packs(Base):
    @needs_png
    def test_a_packed_folder_gives_the_same_checkpoint_on_any_threads(self):
        files = {
            f"{'ab'[i % 2]}/{i}.png": png(
                [[(v, i, 0) for v in values(9 + i % 3, i + y)] for y in range(7)], RGB
            )
            for i in range(70)
        }
        folder, size = write_files(self.folder / "photos", files), {"image_height": 5, "image_width": 9}
        pack = self.pack(folder, num_workers=1, **size)
        self.assertTrue(pack.read_bytes() == self.pack(folder, "3.pack", num_workers=3, **size).read_bytes())
        self.assertTrue(self.checkpoint(pack) == self.checkpoint(folder, **size))

    def test_so_do_arrays_in_any_layout(self):
        clips = {"mixer_depth": 0, "attention_depth": 1, "use_rope": False}
        one_hot = Array("|u1", (6, 4), [int(i % 4 == 1) for i in range(24)])
        for arrays, flags in (
            ({"images": Array("|u1", (6, 5, 7), values(210)), "labels": one_hot}, {}),
            ({"images": Array(">f4", (6, 3, 5, 5), values(450))}, {"train_pixel_range": "0,255"}),
            ({"images": Array("<u2", (6, 5, 5, 3), values(450), fortran_order=True)}, {}),
            ({"clips": Array("|u1", (6, 2, 4, 8), values(384)),
              "lengths": Array("|u1", (6,), [1, 2] * 3)}, clips),
            ({"clips": Array("|u1", (6, 2, 4, 8), values(384)),
              "visible_indices": Array("<i4", (6, 2), [3, -1, 0, 2] * 3),
              "patch_positions": Array("<i4", (6, 2, 3), [v % 5 for v in values(36)])}, clips),
        ):  # fmt: skip
            data = write_scene(self.folder / "set.npz", {"labels": labels(6)} | arrays)
            self.assertTrue(
                self.checkpoint(self.pack(data), **flags) == self.checkpoint(data, **flags), arrays
            )

    def test_files_of_several_shapes_and_a_list_of_packs(self):
        flags = {"mixer_depth": 0, "attention_depth": 1, "use_rope": False}
        files = [
            write_scene(
                self.folder / f"{side}.npz",
                {"x": Array("|u1", (3, side, 8), values(24 * side)), "y": labels(3)},
            )
            for side in (5, 8)
        ]
        both = self.write_json("files.json", files)
        packs = self.write_json("packs.json", [self.pack(file, f"{file.stem}.pack") for file in files])
        want = harness.results_in(self.trainer.train(**self.small | flags, train_set_list=both))
        for data in (self.pack(both), packs):
            self.assertEqual(
                harness.results_in(self.trainer.train(**self.small | flags, train_set_list=data)), want
            )

    def test_format_1_stays_readable(self):
        run = self.trainer.train(**self.small, train_set_list=FIXTURE)
        rows = self.predict(config=run / "args.json", split="train")
        got = [(row["name"].split("/", 3)[-1], row["label"]) for row in rows]
        self.assertEqual(got, [("cat/colours.jpg", "0"), ("dog/grey.jpg", "1"), ("cat/turned.png", "0")])
        self.assertIn(rows[0]["class_name"], ("cat", "dog"))

    def test_damage_and_other_kinds_are_named(self):
        raw = FIXTURE.read_bytes()
        (self.folder / "bad.pack").write_bytes(raw[:90] + bytes([raw[90] ^ 1]) + raw[91:])
        self.assert_refused(["cat/colours.jpg", "bad.pack", "checksum"], train_set_list="bad.pack")
        self.assert_refused(['"scene" records'], train_set_list=harness.CASE / "scenes-format-1.pack")
        self.assert_refused(
            ['"clip" records', "--model patch_mixer"], model="scene_encoder", train_set_list=FIXTURE
        )
        self.assert_refused(["image_height 8"], train_set_list=FIXTURE, image_height=16)


class ValidShare(Base):
    def test_it_is_held_out_of_training_and_found_again(self):
        pixels = values(20 * 16)
        data = write_scene(self.folder / "set.npz", {"x": Array("|u1", (20, 4, 4), pixels), "y": labels(20)})
        self.assertEqual(
            harness.column(self.trainer.train(**self.small, train_set_list=data), "valid_loss"), []
        )
        run = self.trainer.train(**self.small, train_set_list=data, valid_share=0.25, valid_seed=4)

        def indices(**flags):
            return [int(row["name"].split("[")[1][:-1]) for row in self.predict(**flags)]

        held, rest = indices(config=run / "args.json"), indices(config=run / "args.json", split="train")
        self.assertEqual((len(held), sorted(held + rest)), (5, list(range(20))))
        self.assertEqual(indices(save_dir=run, train_set_list=data, seed=9, split="valid"), held)
        self.assertNotEqual(indices(config=run / "args.json", valid_seed=5), held)
        sets = {}
        for key, chosen in (("train_set_list", rest), ("valid_set_list", held)):
            x = Array("|u1", (len(chosen), 4, 4), [v for i in chosen for v in pixels[16 * i : 16 * i + 16]])
            y = Array("<i8", (len(chosen),), [i % 3 for i in chosen])
            sets[key] = write_scene(self.folder / f"{key[0]}.npz", {"x": x, "y": y})
        self.assertEqual(
            harness.results_in(self.trainer.train(**self.small, **sets)), harness.results_in(run)
        )
        self.assert_refused(["valid_seed"], config=run / "args.json", valid_seed=5, train_epochs=3)

    def test_a_run_of_scenes_resumes_with_it(self):
        flags = {
            "config": harness.CONFIG,
            "model": None,
            "train_set_list": "synthetic:8",
            "valid_set_list": "",
        }
        flags |= harness.SHALLOW | {"valid_share": 0.25, "batch_size": 2, "train_epochs": 1}
        whole, broken = self.trainer.train(**flags), self.trainer.train(**flags, max_steps=1)
        self.trainer.run(**flags, save_dir=broken)
        weights = [harness.Tensors(run / "latest.safetensors").weights() for run in (whole, broken)]
        self.assertEqual(weights[0], weights[1])
        self.assertEqual(len(harness.column(whole, "valid_loss")), 1)

    def test_what_cannot_be_divided_is_refused(self):
        self.assert_refused(["only one sample"], train_set_list="synthetic:1", valid_share=0.5)
        self.assert_refused(["0 to 0.99"], train_set_list="synthetic:8", valid_share=-0.5)


@unittest.skipIf(harness.is_sanitized(), "a sanitizer takes memory of its own")
class MappedArrays(Base):
    def write_large(self, size, block=b""):
        """Images of 64 x 64 bytes. Without a `block` to repeat, the file is one hole."""
        count, path = size // 4096, self.folder / "large.npy"
        (self.folder / "large_labels.npy").write_bytes(
            format_npy(Array("|u1", (count,), b"\0\1" * (count // 2)), 64)
        )
        with open(path, "wb") as file:
            file.write(format_npy(Array("|u1", (count, 64, 64), b""), 64))
            end = file.tell() + size
            while block and file.tell() < end:
                file.write(block)
            file.truncate(end)
        return path

    def run_within(self, private_bytes, *words, **flags):
        """RLIMIT_DATA counts all private writable memory, and no read-only map of a file."""
        done = subprocess.run(
            self.trainer.command(*words, **flags),
            cwd=self.folder,
            capture_output=True,
            text=True,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (private_bytes,) * 2),
        )
        self.assertEqual(done.returncode, 0, done.stderr)

    def test_a_file_trains_in_less_memory_than_it_has(self):
        flags = self.small | {"train_set_list": self.write_large(2 * GIB), "patch_size": 16, "num_workers": 2}
        self.run_within(GIB // 4, **flags, max_steps=2, save_dir="run")
        self.assertLess(self.trainer.figures("plan", **flags)["host_bytes"], GIB // 16)

    @harness.slow
    def test_its_checksum_is_of_parts_unless_a_key_asks_for_all(self):
        data = self.write_large(GIB + 4096 * 2)
        flags = self.small | {"train_set_list": data, "patch_size": 16, "max_steps": 1}
        parts, whole = self.trainer.train(**flags), self.trainer.train(**flags, scan_whole_arrays=True)
        with open(data, "r+b") as file:
            file.seek(512 << 10)  # between the first two parts
            file.write(b"\1")
            file.flush()
            self.trainer.run(**flags | {"max_steps": 2}, save_dir=parts)
            self.assert_refused(["train_set_list"], **flags | {"max_steps": 2}, save_dir=whole)
            file.seek(-1, 2)
            file.write(b"\1")
        self.assert_refused(["train_set_list"], **flags | {"max_steps": 3}, save_dir=parts)

    def test_a_file_that_is_cut_short_during_the_run_is_named(self):
        data = self.write_large(4 << 20)
        flags = self.small | {
            "train_set_list": data,
            "patch_size": 16,
            "train_epochs": 10**5,
            "save_dir": "run",
        }
        with self.trainer.started(**flags) as process:
            process.wait_for(lambda: harness.lines_in(self.folder / "run/train_log.tsv") > 2)
            with open(data, "r+b") as file:
                file.truncate(data.stat().st_size - (64 << 10))
            said = process.communicate()[1]
        self.assertEqual(process.returncode, 2)
        self.assertRegex(said, r"large.npy\[\d+\]: .*truncated while in use")

    @harness.slow
    def test_an_epoch_on_6_gb_needs_under_1_gib_and_so_does_packing(self):
        data = self.write_large(6 * GIB, bytes(values(1 << 20)))
        flags = self.small | {"train_set_list": data, "patch_size": 32, "batch_size": 512, "train_epochs": 1}
        started = time.monotonic()
        self.run_within(GIB, **flags, max_steps=1, save_dir="run")
        print(f"the first step after {time.monotonic() - started:.1f} s ... ", end="", flush=True)
        self.run_within(GIB, **flags, save_dir="run")
        self.assertEqual(harness.column(self.folder / "run", "step")[-1], 6 * GIB // 4096 // 512)
        self.run_within(GIB, "pack", train_set_list=data, out="large.pack")
        self.run_within(GIB, **flags | {"train_set_list": "large.pack"}, max_steps=2, save_dir="packed")


harness.main()
