"""Image sets in several files: labels beside a .npz, and pixels that are not all on one scale."""

import json
import random
import re
from typing import ClassVar

import harness
from scene_file import Array, format_npy, write_scene

COUNT = 8
PIXELS = [0, 255, *random.Random(1).randbytes(COUNT * 16 - 2)]
LABELS = Array("<i8", (COUNT,), [0, 1] * (COUNT // 2))
# The same images, as people store them.
FORMS = {
    "uint8": ("|u1", int),
    "uint16": ("<u2", lambda v: 257 * v),
    "int64": ("<i8", int),
    "unit": ("<f4", lambda v: v / 255),
    "cast": ("<f4", float),
    "cast_uint16": ("<u2", int),
    "cast_16_bits": ("<f4", lambda v: 257 * v),
    "centred": ("<f4", lambda v: v / 127.5 - 1),
    "standardised": ("<f8", lambda v: (v / 255 - 0.1307) / 0.3081),
}
ALIKE = ("uint8", "uint16", "int64", "unit")


def images(form, pixels=PIXELS):
    descr, convert = FORMS[form]
    return Array(descr, (len(pixels) // 16, 4, 4), [convert(v) for v in pixels])


class Base(harness.Test):
    flags: ClassVar = {
        "config": None,
        "model": "patch_mixer",
        "hidden_dim": 8,
        "mixer_depth": 1,
        "use_amp": False,
    }

    def write(self, name, content):
        path = self.folder / name
        path.parent.mkdir(exist_ok=True)
        if isinstance(content, dict):
            return write_scene(path, content, deflated=True)
        path.write_bytes(format_npy(content, 64))
        return path

    def data(self, form, pixels=PIXELS, name=None):
        count = len(pixels) // 16
        labels = Array("<i8", (count,), LABELS.values[:count])
        return self.write(f"{name or form}.npz", {"images": images(form, pixels), "labels": labels})


class LabelsBeside(Base):
    def test_they_pair_as_bare_arrays_do(self):
        want = self.trainer.figures("eval", valid_set_list=self.data("uint8"))
        pixels, others = images("uint8"), Array("<i8", (COUNT,), [1] * COUNT)
        for n, files in enumerate((
            {"glyph-test-imgs.npz": {"arr_0": pixels}, "glyph-test-labels.npz": {"arr_0": LABELS}},
            {"X_test.npz": {"X": pixels}, "y_test.npz": {"y": LABELS}},
            {"images.npz": {"data": pixels}, "labels.npz": {"data": LABELS}},
            {"boxes.npz": {"images": pixels}, "boxes_labels.npy": LABELS},
            {"images.npy": pixels, "labels.npz": {"classes": LABELS}},
            {"x.npz": {"x_train": pixels, "x_test": pixels}, "y.npz": {"y_train": others, "y_test": LABELS}},
            {"images_and_labels.npz": {"arr_0": pixels, "arr_1": LABELS}},
        )):  # fmt: skip
            first, *_ = (self.write(f"{n}/{name}", content) for name, content in files.items())
            for where in (first, first.parent):
                self.assertEqual(self.trainer.figures("eval", valid_set_list=where), want, where)

    def test_labels_that_are_missing_or_do_not_fit_are_named(self):
        data = self.write("imgs.npz", {"arr_0": images("uint8")})
        self.assert_refused([data, "no labels", self.folder / "labels.npz"], train_set_list=data)
        labels = self.write("labels.npz", {"arr_0": Array("<i8", (3,), [0, 1, 0])})
        self.assert_refused([labels, "[3]", "[8]"], train_set_list=data)
        self.write("labels.npz", {"arr_0": LABELS})
        self.trainer.train(train_set_list=data, max_steps=1)

    def test_labels_of_no_split_are_not_given_to_one_of_several(self):
        data = self.write("x.npz", {"x_train": images("uint8"), "x_test": images("uint8")})
        self.write("y.npy", LABELS)
        self.assert_refused([data, "no labels"], train_set_list=data)


class PixelScale(Base):
    def trained(self, data, **flags):
        return self.trainer.train(train_set_list=data, max_steps=1, **flags) / "best.safetensors"

    def judged(self, weights, data, **flags):
        return self.trainer.run("eval", "--json", init_model_path=weights, valid_set_list=data, **flags)

    def assert_quiet(self, weights, data, **flags):
        self.assertNotIn("scale", self.judged(weights, data, **flags).stderr)

    def test_any_two_forms_agree_or_are_refused_with_the_range_that_makes_them(self):
        files = {form: self.data(form) for form in FORMS}
        for trained_form, trained_file in files.items():
            weights = self.trained(trained_file)
            want = json.loads(self.judged(weights, trained_file).stdout)["loss"]
            for form, data in files.items():
                with self.subTest(trained=trained_form, judged=form):
                    flags = {}
                    if {form, trained_form} == {"uint16", "cast_uint16"}:
                        said = self.judged(weights, data).stderr
                    elif form != trained_form and not (form in ALIKE and trained_form in ALIKE):
                        done = self.trainer.run(
                            "eval", init_model_path=weights, valid_set_list=data, status=2
                        )
                        said = done.stderr
                    else:
                        said = None
                    if said:
                        flags["valid_pixel_range"] = re.search(r"--valid_pixel_range (\S+)", said)[1]
                    done = self.judged(weights, data, **flags)
                    self.assertNotIn("scale", done.stderr)
                    self.assert_close(json.loads(done.stdout)["loss"], want, 1e-3)

    def test_training_and_predict_name_both_types_and_ranges(self):
        train, valid = self.data("uint8"), self.data("cast", [min(v, 239) for v in PIXELS])
        phrases = [valid, "float32 from 0 to 239", "uint8 from 0 to 255", "--valid_pixel_range 0,255"]
        self.assert_refused([train, *phrases], train_set_list=train, valid_set_list=valid)
        weights = self.trained(train, valid_set_list=valid, valid_pixel_range="0,255")
        self.assert_refused(phrases, "predict", init_model_path=weights, valid_set_list=valid, out="out.npz")
        self.judged(weights, valid, check_pixel_scale=False)
        # The run's args.json keeps the range, which does not suit all later files.
        args = weights.parent / "args.json"
        self.trainer.run("eval", config=args)
        self.assert_refused(
            ["--valid_pixel_range 0,1"], "eval", config=args, valid_set_list=self.data("unit")
        )

    def test_dark_and_blank_images_are_on_their_scale(self):
        dark = [v // 24 for v in PIXELS]
        for trained_form, forms in (("uint8", ALIKE), ("cast", ["cast"]), ("centred", ["centred"])):
            for trained_pixels, pixels in ((PIXELS, dark), (dark, PIXELS), (PIXELS, [0] * len(PIXELS))):
                weights = self.trained(self.data(trained_form, trained_pixels, "train"))
                for form in forms:
                    self.assert_quiet(weights, self.data(form, pixels))
        weights = self.trained(self.data("uint8"))
        self.assert_refused(
            ["0 to 10,", "0,255"], "eval", init_model_path=weights, valid_set_list=self.data("cast", dark)
        )

    def stored(self, name, descr, values):
        return self.write(f"{name}.npz", {"images": Array(descr, (COUNT, 4, 4), values), "labels": LABELS})

    def test_validation_takes_the_training_range_if_it_fits(self):
        data = self.stored("12_bits", "<u2", [16 * v for v in PIXELS])
        flags = {"valid_set_list": data, "train_pixel_range": "0,4080"}
        done = self.trainer.run(train_set_list=data, save_dir="run", max_steps=1, **flags)
        self.assertIn("take the training range, 0,4080", done.stderr)
        weights = self.folder / "run/best.safetensors"
        want = json.loads(self.judged(weights, data, valid_pixel_range="0,4080").stdout)["loss"]
        for other in (data, self.data("uint16")):
            self.assert_close(json.loads(self.judged(weights, other).stdout)["loss"], want, 1e-5)

    def test_advice_follows_the_values_found(self):
        weights = self.trained(self.data("uint8"))
        for advice, descr, values in (
            ("-0.5,0.5", "<f4", [v / 255 - 0.5 for v in PIXELS]),
            ("0,4095", "<i2", [16 * v for v in PIXELS]),
            ("0,2550", "<i2", [10 * v for v in PIXELS]),
        ):
            data = self.stored("odd", descr, values)
            self.assert_refused([f"range {advice} "], "eval", init_model_path=weights, valid_set_list=data)
        faint = self.stored("faint", "<f4", [v / 255 / 255 for v in PIXELS])
        self.assertIn("divided by 255 twice", self.judged(weights, faint).stderr)

    def test_validation_arrays_come_before_test_arrays(self):
        for word in ("validation", "dev"):
            arrays = {f"X_{word}": images("uint8"), f"y_{word}": LABELS, "X_test": images("uint8")}
            data = self.write("splits.npz", arrays)
            self.assertIn(f"X_{word}: 8 samples", self.trainer.run("eval", valid_set_list=data).stderr)

    def test_predictions_in_a_folder_are_left_out(self):
        data = self.data("uint8", name="set/a")
        weights = self.trained(data)
        self.trainer.run("predict", init_model_path=weights, valid_set_list=data.parent, out="set/out.npz")
        self.assertIn("out.npz: holds predictions", self.judged(weights, data.parent).stderr)

    def test_one_pale_image_gets_only_a_notice(self):
        weights = self.trained(self.data("centred"))
        self.assertIn("perhaps", self.judged(weights, self.data("centred", [200] * 16)).stderr)

    def test_pixels_are_compared_as_the_model_gets_them(self):
        weights = self.trained(self.data("uint8"), pixel_mean=0.1307, pixel_std=0.3081)
        data = self.data("standardised")
        self.assert_refused([data], "eval", init_model_path=weights, valid_set_list=data)
        self.assert_quiet(weights, data, pixel_mean=0, pixel_std=1)
        weights = self.trained(self.data("cast"), train_pixel_range="0,255")
        self.assert_quiet(weights, self.data("uint8"))
        self.assert_refused(["two rising numbers"], "eval", valid_set_list=data, valid_pixel_range="255")

    def test_a_training_set_whose_files_disagree_is_refused(self):
        first, second = self.data("unit", name="set/a"), self.data("cast", name="set/b")
        self.assert_refused([first, second, "Save the set's files alike"], train_set_list=first.parent)

    def test_fine_tuning_on_another_scale_is_noticed_and_recorded(self):
        weights, data = self.trained(self.data("uint8")), self.data("cast")
        done = self.trainer.run(train_set_list=data, init_model_path=weights, save_dir="tuned", max_steps=1)
        self.assertIn("--train_pixel_range 0,255", done.stderr)
        self.assert_quiet(self.folder / "tuned/best.safetensors", data)

    def test_a_run_does_not_go_on_with_another_range(self):
        flags = {"train_set_list": self.data("cast"), "train_pixel_range": "0,255"}
        save_dir = self.trainer.train(**flags, max_steps=1)
        self.assert_refused(["train_set_list"], **flags | {"train_pixel_range": "0,250"}, save_dir=save_dir)
        self.trainer.run(**flags, save_dir=save_dir, max_steps=2)

    def test_a_checkpoint_without_the_record_opens_and_resumes(self):
        flags = {"train_set_list": self.data("uint8"), "valid_set_list": self.data("cast")}
        latest = self.trainer.train(**flags, check_pixel_scale=False, max_steps=1) / "latest.safetensors"
        tensors = harness.Tensors(latest)
        recipe = json.loads(tensors.metadata["recipe"])
        self.assertEqual(recipe["normalization"].pop("pixels")["type"], "uint8")
        tensors.metadata["recipe"] = json.dumps(recipe)
        tensors.metadata = {key: text for key, text in tensors.metadata.items() if "crc" not in key}
        tensors.save(latest)
        self.assert_quiet(latest, flags["valid_set_list"])
        said = self.trainer.run(**flags, save_dir=latest.parent, max_steps=2).stderr
        self.assertIn("resuming after step 1", said)
        self.assertIn("perhaps on another scale", said)


harness.main()
