"""The key `split`: which samples eval and predict take, for every kind of set."""

from typing import ClassVar

import harness
from scene_file import Array, format_npy, read_scene, write_scene

COUNTS = {"train": 6, "val": 2, "test": 4}


def images(count):
    return Array("|u1", (count, 4, 4), bytes(range(100, 100 + 16 * count)))


def labels(count):
    return Array("|u1", (count,), bytes([0, 1]) * (count // 2))


class Base(harness.Test):
    def samples(self, **flags):
        return self.trainer.figures("eval", **flags)["samples"]


class Images(Base):
    flags: ClassVar = {"config": None, "model": "patch_mixer", "hidden_dim": 8, "mixer_depth": 1}

    def archive(self, *splits, name="set.npz"):
        arrays = {f"{s}_{part.__name__}": part(COUNTS[s]) for s in splits for part in (images, labels)}
        return write_scene(self.folder / name, arrays)

    def files(self, pattern, *splits):
        for split in splits:
            for part in (images, labels):
                path = self.folder / pattern.format(split=split, part=part.__name__)
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(format_npy(part(COUNTS[split]), 64))
        return self.folder / pattern.split("/")[0]

    def test_each_split_of_an_archive_or_a_folder(self):
        listed = [f"flat/{split}_images.npy" for split in COUNTS]
        for data in (
            self.archive(*COUNTS),
            self.files("flat/{split}_{part}.npy", *COUNTS),
            self.files("nested/{split}/{part}.npy", *COUNTS),
            self.write_json("list.json", listed),
        ):
            for split, want in (("train", 6), ("valid", 2), ("test", 4)):
                self.assertEqual(self.samples(valid_set_list=data, split=split), want, (data, split))
        for data in ("flat/test_images.npy", "nested/test"):
            self.assertEqual(self.samples(valid_set_list=data, split="test"), 4)

    def test_a_split_scores_as_its_arrays_do_alone(self):
        alone = write_scene(self.folder / "alone.npz", {"images": images(4), "labels": labels(4)})
        got = self.trainer.figures("eval", valid_set_list=self.archive(*COUNTS), split="test")
        self.assertEqual(got, self.trainer.figures("eval", valid_set_list=alone))

    def test_a_split_that_is_not_there_is_refused(self):
        plain = write_scene(self.folder / "plain.npz", {"images": images(2), "labels": labels(2)})
        for data, split, phrase, usual in (
            (self.archive("train", "val"), "test", "no test split", 2),
            (self.archive("train", "test", name="keras.npz"), "valid", "no valid split", 4),
            (plain, "test", "no test split", 2),
            (plain, "train", "no train split", 2),
            (self.files("flat/{split}_{part}.npy", "train", "test"), "valid", "no valid split", 4),
            (self.folder / "flat/test_images.npy", "train", "not named for the train split", 4),
            ("synthetic:3", "test", "no named splits", 3),
        ):
            self.assert_refused([data, phrase], "eval", valid_set_list=data, split=split)
            self.assertEqual(self.samples(valid_set_list=data), usual)
        self.assertEqual(self.samples(valid_set_list=plain, split="valid"), 2)

    def test_a_run_gives_all_its_splits_and_keeps_none(self):
        data = self.archive(*COUNTS)
        args = self.trainer.train(train_set_list=data, max_steps=1) / "args.json"
        self.assertNotIn("split", harness.read_json(args))
        self.assertEqual([self.samples(config=args, split=s) for s in ("train", "valid", "test")], [6, 2, 4])
        self.trainer.run("predict", config=args, split="test", out="out.npz")
        self.assertEqual(read_scene(self.folder / "out.npz")["name"].values[3], f"{data}: test_images[3]")
        other = write_scene(self.folder / "other.npz", {"x_train": images(2), "y_train": labels(2)})
        self.assertEqual(self.samples(config=args, valid_set_list=other, split="train"), 2)


class Scenes(Base):
    flags: ClassVar = {"train_set_list": "synthetic:5:1", "valid_set_list": "synthetic:3:2"}

    def test_train_is_the_training_set_as_validation_would_read_it(self):
        want = self.trainer.figures("eval", valid_set_list="synthetic:5:1")
        self.assertEqual(self.trainer.figures("eval", split="train", **harness.DROPOUT), want)
        self.assertEqual(self.samples(split="train", train_subsample_step=2), 3)
        self.assertEqual(self.samples(split="valid"), 3)

    def test_there_is_no_test_split(self):
        self.assert_refused(
            ["no named splits", "--valid_set_list"], "eval", valid_set_list=harness.SCENES[0], split="test"
        )
        self.assertEqual(self.samples(valid_set_list=harness.SCENES[0]), 1)

    def test_other_commands_refuse_a_split(self):
        for words in ([], ["plan"], ["bench"], ["pack", "--out", "set.pack"]):
            self.assert_refused(["only eval and predict"], *words, split="test", save_dir="run")
        self.assertFalse((self.folder / "run/args.json").exists())


harness.main()
