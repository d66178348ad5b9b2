"""Images and clips in the files that people have, and in those that cannot be used."""

import gzip
import itertools
import math
import struct

import harness
from patch_reference import ATTENTION_ONLY, CLASSES, TINY, Clips, integers, random_weights
from scene_file import Array, format_npy, read_scene, write_scene


def in_order(clips, axes, descr="|u1", convert=int, fortran=False):
    sizes = dict(zip("nthwc", clips.shape, strict=True))
    walk = axes[::-1] if fortran else axes
    places = (dict(zip(walk, at, strict=True)) for at in itertools.product(*(range(sizes[a]) for a in walk)))
    values = [convert(clips.pixel(*(place.get(axis, 0) for axis in "nthwc"))) for place in places]
    return Array(descr, tuple(sizes[axis] for axis in axes), values, fortran)


def idx(array):
    return struct.pack(f">HBB{len(array.shape)}I", 0, 8, len(array.shape), *array.shape) + bytes(array.values)


class Files(harness.Test):
    def setUp(self):
        super().setUp()
        self.use(Clips(4, 1, 6, 8, 1))

    def use(self, clips):
        weights = random_weights(clips.shape[4], math.prod(clips.grid), mixer_depth=1)
        self.trainer.flags = TINY | {"init_model_path": weights.save(self.folder / "weights.safetensors")}
        self.clips, self.labels, self.images = clips, integers(clips.labels), in_order(clips, "nhw")
        self.want = self.judged(clips.save(self.folder / "clean.npz"))

    def judged(self, data, **flags):
        result = self.trainer.figures("eval", valid_set_list=data, **flags)
        return {name: value for name, value in result.items() if not isinstance(value, list)}

    def write(self, name, content):
        path = self.folder / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else format_npy(content, 64))
        return path

    def archive(self, **arrays):
        return write_scene(self.folder / "set.npz", arrays, deflated=True)

    def test_every_order_of_axes(self):
        for shape, orders in (
            ((4, 1, 6, 8, 1), ("nhw", "nhwc", "nchw")),
            ((4, 1, 6, 8, 3), ("nhwc", "nchw")),
            ((4, 2, 6, 8, 1), ("nthw", "nthwc", "ntchw", "ncthw")),
        ):
            self.use(Clips(*shape))
            for axes, fortran in itertools.product(orders, (False, True)):
                with self.subTest(axes, shape=shape, fortran=fortran):
                    data = self.archive(
                        images=in_order(self.clips, axes, fortran=fortran), labels=self.labels
                    )
                    self.assertEqual(self.judged(data), self.want)

    def test_a_shape_that_does_not_tell_needs_the_setting(self):
        self.use(Clips(4, 3, 6, 8, 3))
        data = self.archive(clips=in_order(self.clips, "ncthw"), labels=self.labels)
        self.assert_refused([data, "[4, 3, 3, 6, 8]", "image_axes"], "eval", valid_set_list=data)
        self.assertEqual(self.judged(data, image_axes="ncthw"), self.want)

    def test_every_type_of_pixel_and_label(self):
        one_hot = [[int(label == i) for i in range(CLASSES)] for label in self.clips.labels]
        for descr, convert, labels, flags in (
            ("<i8", int, integers([[label] for label in self.clips.labels], "|u1"), {}),
            ("<u2", lambda v: 257 * v, integers(one_hot, "<f4"), {}),
            (">f4", lambda v: v / 255, integers(self.clips.labels, "<f8"), {}),
            ("<f8", lambda v: 3 + 2 * v, self.labels, {"pixel_mean": 3, "pixel_std": 510}),
        ):
            data = self.archive(images=in_order(self.clips, "nhw", descr, convert), labels=labels)
            self.assert_close(self.judged(data, **flags), self.want, 1e-5)

    def test_the_usual_names_and_splits_of_an_archive(self):
        other = in_order(Clips(3, 1, 6, 8, 1, seed=9), "nhw"), integers([0, 0, 1])
        for names in (
            "x y",
            "X y",
            "arr_0 arr_1",
            "x_test y_test x_train y_train",
            "val_images val_labels test_images test_labels",
        ):
            data = self.archive(**dict(zip(names.split(), (self.images, self.labels, *other), strict=False)))
            self.assertEqual(self.judged(data), self.want, names)
        data = self.archive(x_test=other[0], y_test=other[1], x_train=self.images, y_train=self.labels)
        self.assert_close(self.trainer.probe(train_set_list=data).figures["loss"], self.want["loss"], 1e-6)

    def test_bare_arrays_find_their_labels_alone_or_in_a_folder(self):
        images, labels = idx(self.images), idx(self.labels)
        in_two = gzip.compress(images[:150]) + gzip.compress(images[150:])
        for n, files in enumerate((
            {"X_test.npy": self.images, "y_test.npy": self.labels},
            {"test_images.npy": self.images, "test_labels.npy": self.labels},
            {"Test_Images.npy": self.images, "Test_Labels.npy": self.labels},
            {"boxes.npy": self.images, "boxes_labels.npy": self.labels},
            {"t10k-images-idx3-ubyte": images, "t10k-labels-idx1-ubyte": labels},
            {"t10k-images.idx3-ubyte": images, "t10k-labels.idx1-ubyte.gz": gzip.compress(labels)},
            {"t10k-images-idx3-ubyte.gz": in_two, "t10k-labels-idx1-ubyte": labels},
        )):  # fmt: skip
            pixels, _ = (self.write(f"{n}/{name}", content) for name, content in files.items())
            for where in (pixels, pixels.parent):
                self.assertEqual(self.judged(where), self.want, where)

    def test_predictions_need_no_labels_and_training_does(self):
        data = self.write("photos.npy", self.images)
        self.trainer.run("predict", valid_set_list=self.folder / "clean.npz", out="known.npz")
        self.assertIn("no labels", self.trainer.run("predict", valid_set_list=data, out="out.npz").stderr)
        known, out = (read_scene(self.folder / name) for name in ("known.npz", "out.npz"))
        self.assertEqual(out["logits"], known["logits"])
        self.assertEqual(out["class"].values, [row.index(max(row)) for row in out["logits"].slots()])
        self.assertEqual((out["label"].values, known["label"].values), ([-1] * 4, self.clips.labels))
        self.assertEqual(out["name"].values[2], f"{data}[2]")
        self.assert_refused([data, "photos_labels.npy"], train_set_list=data)
        self.assert_refused(
            [data, "no labels"], train_set_list=self.folder / "clean.npz", valid_set_list=data
        )

    def test_a_folder_of_all_splits_gives_each_set_its_own_once(self):
        other = Clips(3, 1, 6, 8, 1, seed=9)
        for split, clips in (("train", other), ("t10k", self.clips)):
            for part, array in (
                ("images-idx3", in_order(clips, "nhw")),
                ("labels-idx1", integers(clips.labels)),
            ):
                self.write(f"raw/{split}-{part}-ubyte", idx(array))
                self.write(f"raw/{split}-{part}-ubyte.gz", gzip.compress(idx(array)))
        self.assertEqual(self.judged("raw"), self.want)
        self.assertEqual(
            harness.column(self.trainer.train(train_set_list="raw", max_steps=1), "samples"), [3]
        )
        said = self.trainer.run("plan", train_set_list="clean.npz", valid_set_list="clean.npz").stderr
        self.assertIn("nothing is held out", said)

    def test_what_cannot_be_used_is_refused_by_name(self):
        good = {"images": self.images, "labels": self.labels}
        for arrays, phrases, flags in (
            ({"pictures": self.images}, ["no array of pixels", "it has pictures"], {}),
            (good | {"images": Array("|u1", (4, 48), self.images.values)}, ["[4, 48]", "reshape"], {}),
            (good | {"labels": integers([0, 1, 2])}, ["labels has shape [3]", "[4]"], {}),
            (good | {"labels": integers([0, 1, -1, 2])}, ["sample 2 has -1"], {}),
            (good | {"labels": integers([0, 0.5, 1, 2], "<f4")}, ["sample 1 has 0.5"], {}),
            (good | {"labels": integers([1, 2, 3, 1])}, ["label 3", "num_classes is 3"], {}),
            (good | {"labels": integers([[0, 1], [1, 1], [0, 1], [1, 0]])}, ["sample 1 has 2 ones"], {}),
            (
                good | {"images": in_order(Clips(4, 1, 6, 8, 3), "nhwc")},
                ["needs in_channels 3"],
                {"in_channels": 1},
            ),
            (good, ["no patch of 7"], {"patch_size": 7}),
            (good, ["needs image_height 6", "is 10"], {"image_height": 10}),
            (good, ["needs in_channels 1", "is 3"], {"in_channels": 3}),
            (good | {"visible_indices": integers([[0]] * 4)}, ["visible_indices", "mixer_depth"], {}),
            (
                good | {"visible_indices": integers([[0], [12], [1], [2]])},
                ["sample 1 has 12"],
                ATTENTION_ONLY,
            ),
            (
                good | {"visible_indices": integers([[0], [1], [-1], [2]])},
                ["sample 2 has only -1"],
                ATTENTION_ONLY,
            ),
            (good | {"lengths": integers([1, 1, 2, 1])}, ["lengths: sample 2 has 2"], ATTENTION_ONLY),
            (good | {"patch_positions": integers([[[0, 0, 0]]] * 4)}, ["[4, 12, 3]"], ATTENTION_ONLY),
        ):
            with self.subTest(phrases[0]):
                data = self.archive(**arrays)
                self.assert_refused([data, *phrases], "eval", valid_set_list=data, **flags)
        for content, phrase in (
            (gzip.compress(idx(self.images))[:-9], "cut short"),
            (idx(self.images)[:-1], "[4, 6, 8]"),
            (gzip.compress(b"<html>"), "web page"),
            (b"label,pixel1\n", "np.savez"),
            (b"", "empty"),
        ):
            data = self.write("images-idx3-ubyte.gz", content)
            self.assert_refused([data, phrase], "eval", valid_set_list=data)

    def test_a_pixel_that_is_not_finite_names_its_sample_which_may_be_skipped(self):
        images = in_order(self.clips, "nhw", "<f4")
        images.values[2 * 48 + 5] = math.nan
        data = self.archive(images=images, labels=self.labels)
        self.assert_refused([f"{data}: images[2]", "not finite"], "eval", valid_set_list=data)
        self.assertEqual(self.judged(data, skip_bad_samples=True)["samples"], 3)

    def test_a_run_does_not_go_on_with_other_pixels(self):
        data = self.folder / "clean.npz"
        save_dir = self.trainer.train(train_set_list=data, max_steps=1)
        Clips(4, 1, 6, 8, 1, seed=4).save(data)
        self.assert_refused(["train_set_list"], train_set_list=data, save_dir=save_dir)


harness.main()
