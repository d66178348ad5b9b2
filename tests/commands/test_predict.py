"""`trainer predict`: CSV files, other endings, the encoder's tokens, and `plan --predictor`."""

import csv
import math
import random
import shutil
import struct
import zipfile

import harness
from harness import SCENES, SOURCE
from predictor_example import TINY_PLANNER
from scene_file import Array, read_scene, write_scene

TRACKS = SOURCE / "tests/fixtures/tracks.csv"
TINY = {"config": None, "hidden_dim": 32, "num_heads": 1, "batch_size": 2, "train_epochs": 1}
OF_SCENES = TINY | {"encoder_mixer_depth": 0, "encoder_fusion_depth": 0, "train_set_list": "synthetic:2"}
POSE = ["slot", "step", "x", "y", "cos_heading", "sin_heading"]
# Each model's settings, the set to predict for, and the columns after the name that are no figures.
MODELS = {
    "scene_encoder": (OF_SCENES, "synthetic:3", POSE),
    "diffusion_planner": (TINY_PLANNER, "synthetic:3", POSE),
    "token_planner": (OF_SCENES | {"model": "token_planner", "max_action_tokens": 4}, "synthetic:3", POSE),
    "tracks": (
        OF_SCENES | {"data_format": "tracks", "train_set_list": TRACKS, "time_len": 3, "future_len": 2},
        TRACKS,
        POSE[:4],
    ),
    "sequence_mixer": (
        TINY
        | {
            "model": "sequence_mixer",
            "num_heads": None,
            "train_set_list": "synthetic:2",
            "task": "sequence",
            "out_channels": 2,
        },
        "synthetic:3",
        ["slot", "step", "predictions_0", "predictions_1"],
    ),
    "patch_mixer": (
        TINY | {"model": "patch_mixer", "train_set_list": "synthetic:2", "mixer_depth": 1, "num_classes": 4},
        "synthetic:3",
        [f"logits_{i}" for i in range(4)],
    ),
}


def as_float32(text):
    return struct.unpack("f", struct.pack("f", float(text)))[0]


class Predict(harness.Test):
    def arrays(self, **flags):
        self.trainer.run("predict", out="out.npz", **flags)
        return read_scene(self.folder / "out.npz")

    def table(self, out="out.csv", **flags):
        self.trainer.run("predict", out=out, **flags)
        with (self.folder / out).open(newline="", encoding="utf-8") as file:
            return list(csv.DictReader(file))

    def test_every_models_table_has_the_very_numbers_of_its_arrays(self):
        for model, (settings, samples, columns) in MODELS.items():
            with self.subTest(model):
                flags = {"config": self.trainer.train(**settings) / "args.json", "valid_set_list": samples}
                rows, want = self.table(**flags), self.arrays(with_tokens=True, **flags)
                values = next(iter(want.values()))
                figures = list(want)[1 : list(want).index("slot")]
                self.assertEqual(list(rows[0]), ["sample", "name", *columns, *figures])
                parse = as_float32 if values.descr == "<f4" else float
                numbers = [parse(row[column]) for row in rows for column in columns[-values.shape[-1] :]]
                self.assertEqual(numbers, values.values)
                steps = math.prod(values.shape[1:-1])
                for number, row in enumerate(rows):
                    element, step = divmod(number, steps)
                    sample = want["sample"].values[element]
                    self.assertEqual([int(row["sample"]), row["name"]], [sample, want["name"].values[sample]])
                    self.assertEqual(int(row.get("slot", 0)), want["slot"].values[element])
                    self.assertEqual(int(row.get("step", 1)), step + 1)
                    got = [repr(float(row[figure] or "nan")) for figure in figures]
                    self.assertEqual(got, [repr(float(want[figure].values[sample])) for figure in figures])
                self.assertRegex(rows[0].get("class", "0"), r"^\d+$")
                self.assertEqual(set(want["token_sample"].values), set(want["sample"].values))
                self.assertEqual(want["tokens"].shape[0], len(want["token_slot"].values))

    def test_names_are_quoted_and_a_table_replaces_only_predictions(self):
        scene = shutil.copy(SCENES[1], self.folder / 'a, "b"\né.npz')
        self.assertEqual(self.table("A.CSV", valid_set_list=scene)[0]["name"], str(scene))
        self.assertEqual(self.table("A.CSV")[0]["name"], str(SCENES[0]))
        self.arrays()
        (self.folder / "out.npz").rename(self.folder / "old.csv")  # what release 0.1.0 wrote under that name
        self.assertEqual(self.table("old.csv"), self.table())
        table = shutil.copy(TRACKS, self.folder)
        self.assert_refused(["is no CSV file of predictions"], "predict", out=table)
        self.assert_refused(["only an .npz file holds tokens"], "predict", out="new.csv", with_tokens=True)
        self.assertEqual(sorted(path.name for path in self.folder.glob("*.*.*")), [])

    def test_an_ending_of_another_format_gets_a_notice(self):
        for name, misleads in {
            "p.npy": True,
            "p.JSON": True,
            "p.parquet": True,
            "p": False,
            "p.npz": False,
        }.items():
            done = self.trainer.run("predict", out=name, valid_set_list=SCENES[1])
            self.assertEqual(f"{name} will be an .npz file" in done.stderr, misleads)
            self.assertTrue(zipfile.is_zipfile(self.folder / name))

    def test_samples_skipped_before_the_first_figure_get_nan(self):
        run = self.trainer.train(**TINY_PLANNER)
        scenes = self.write_json("scenes.json", ["absent.npz", SCENES[1], "absent.npz", SCENES[0]])
        got = self.arrays(
            config=run / "args.json", valid_set_list=scenes, skip_bad_samples=True, batch_size=1
        )
        self.assertEqual([math.isnan(turn) for turn in got["turn_indicator"].values], [True, False] * 2)
        self.assertEqual([set(got["sample"].values), len(got["name"].values)], [{1, 3}, 4])

    def test_a_scenes_tokens_are_the_encoding_that_upstream_gives(self):
        got = self.arrays(with_tokens=True, batch_size=2)
        want = harness.Tensors(harness.CASE / "expected/encoder.safetensors")
        slots, width = want.shapes["encoding"][1:]
        encoding = [0.0] * len(want["encoding"])
        places = zip(got["token_sample"].values, got["token_slot"].values, got["tokens"].slots(), strict=True)
        for sample, slot, token in places:
            encoding[(sample * slots + slot) * width : (sample * slots + slot + 1) * width] = token
        self.assertLess(harness.relative_error(encoding, want["encoding"]), 1e-5)

    def test_a_patchs_token_has_its_number(self):
        """Without blocks a token depends on its patch alone."""
        pixels = Array("|u1", (1, 4, 6), random.Random(1).randbytes(24))
        images = write_scene(
            self.folder / "images.npz", {"images": pixels, "labels": Array("<i4", (1,), [1])}
        )
        run = self.trainer.train(
            **TINY, model="patch_mixer", train_set_list=images, mixer_depth=0, patch_size=2
        )
        flags = {"config": run / "args.json", "valid_set_list": images, "with_tokens": True}
        whole, half = self.arrays(**flags), self.arrays(visible_share=0.5, **flags)
        self.assertEqual([whole["token_slot"].values, len(half["token_slot"].values)], [list(range(6)), 3])
        self.assertNotEqual(half["token_slot"].values, [0, 1, 2])
        self.assertEqual(
            half["tokens"].slots(), [whole["tokens"].slots()[s] for s in half["token_slot"].values]
        )

    def test_plan_shows_that_a_predictor_needs_less_than_training(self):
        training, predictor = self.trainer.figures("plan"), self.trainer.figures("plan", "--predictor")
        self.assertEqual([predictor["parameters"], predictor["buckets"]], [training["parameters"], 1])
        self.assertLess(predictor["arena_bytes"], training["arena_bytes"])
        self.assertEqual(
            self.trainer.figures("plan", "--predictor", device="cuda", batch_size=64)["buckets"], 19
        )

    def test_weights_that_record_no_size_of_images_need_one_for_a_predictor(self):
        run = self.trainer.train(**TINY, model="patch_mixer", train_set_list="synthetic:2", mixer_depth=0)
        weights = harness.Tensors(run / "latest.safetensors")
        weights.metadata = {"model": "patch_mixer"}
        flags = {"config": None, "init_model_path": weights.save(self.folder / "weights")}
        self.assert_refused(["set image_height and image_width"], "plan", "--predictor", **flags)
        flags |= {"image_height": 8, "image_width": 8, "valid_pixel_range": "0,15"}
        self.assertNotIn("no effect", self.trainer.run("plan", "--predictor", **flags).stderr)


harness.main()
