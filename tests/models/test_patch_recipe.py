"""The patch mixer's augmentation and soft targets, and fine-tuning onto other classes and sizes."""

import itertools
import math
import statistics

import harness
from harness import Tensors, column, read_json
from image_file import needs_png, png, write_files
from patch_reference import ATTENTION_ONLY, CLASSES, TINY, Clips, Reference, integers, random_weights
from scene_file import Array, read_scene, write_scene

ALL = {"flip_prob": 0.5, "crop_padding": 1, "mixup_alpha": 0.8, "label_smoothing": 0.1}


class Moved(Clips):
    """Other clips, mirrored and then shifted over a black ground."""

    def __init__(self, clips, is_mirrored, down, right):
        vars(self).update(vars(clips), source=clips, move=(is_mirrored, down, right))

    def pixel(self, sample, t, y, x, channel):
        is_mirrored, down, right = self.move
        y, x, (height, width) = y + down, x + right, self.shape[2:4]
        if not (0 <= y < height and 0 <= x < width):
            return 0
        return self.source.pixel(sample, t, y, width - 1 - x if is_mirrored else x, channel)


def soft_loss(logits, target):
    return math.log(sum(map(math.exp, logits))) - sum(t * z for t, z in zip(target, logits, strict=True))


def smoothed(label, smoothing):
    return [(1 - smoothing) * (c == label) + smoothing / CLASSES for c in range(CLASSES)]


class WithWeights(harness.Test):
    def use(self, channels=1, **depths):
        weights = random_weights(channels, **depths)
        self.trainer.flags = TINY | {"init_model_path": weights.save(self.folder / "weights.safetensors")}
        self.reference = Reference(weights)

    def losses(self, data, steps, **flags):
        """Return the losses of the unchanged weights, one sample at a time."""
        fixed = {"shuffle": False, "learning_rate": 0, "batch_size": 1, "train_epochs": 1}
        run = self.trainer.train(train_set_list=self.write_json("list.json", data * steps), **fixed | flags)
        return column(run, "loss")


class Pixels(WithWeights):
    def test_a_sample_is_any_crop_of_the_padded_clip_or_of_its_mirror_image(self):
        self.use(2, tokens=4, mixer_depth=1)
        clips = Clips(1, 2, 3, 5, 2)  # with pixels that no patch covers until they are shifted
        moves = itertools.product((False, True), (-1, 0, 1), (-1, 0, 1))
        possible = sorted(
            self.reference.loss(Moved(clips, *move).tokens(0), clips.labels[0]) for move in moves
        )
        as_floats = Array("<f4", clips.shape, [value / 255 for value in clips.pixels])
        for pixels in (clips.arrays()["clips"], as_floats):
            data = write_scene(self.folder / "clips.npz", clips.arrays() | {"clips": pixels})
            drawn = self.losses([data], 200, flip_prob=0.5, crop_padding=1, image_axes="nthwc")
            self.assert_close(sorted(set(drawn)), possible, 1e-5)

    def test_padding_is_black_before_the_mean_is_subtracted(self):
        self.use(tokens=4, mixer_depth=1)
        black = {"images": Array("|u1", (1, 4, 4), bytes(16)), "labels": integers([1])}
        data = write_scene(self.folder / "black.npz", black)
        self.assertEqual(len(set(self.losses([data], 20, crop_padding=3, pixel_mean=0.4, pixel_std=0.2))), 1)

    def test_visible_indices_are_mirrored_with_the_pixels(self):
        self.use(attention_depth=1)
        clips = Clips(1, 1, 4, 6, 1)
        data = clips.save(self.folder / "clips.npz", visible_indices=[[0, 4, 5]])
        want = self.reference.loss(Moved(clips, True, 0, 0).tokens(0, [2, 4, 3]), clips.labels[0])
        self.assert_close(self.losses([data], 1, flip_prob=1), [want], 1e-5)

    def test_validation_sees_none_of_it(self):
        self.use(tokens=4, mixer_depth=1)
        data = Clips(5, 1, 4, 4, 1).save(self.folder / "clips.npz")
        plain = self.trainer.figures("eval", valid_set_list=data)
        run = self.trainer.train(
            train_set_list=data, valid_set_list=data, learning_rate=0, train_epochs=1, **ALL
        )
        self.assert_close(column(run, "valid_loss"), [plain["loss"]], 1e-5)
        self.assertEqual(self.trainer.figures("eval", valid_set_list=data, **ALL), plain)

    def test_what_cannot_be_augmented_is_refused(self):
        self.trainer.flags = TINY | ATTENTION_ONLY | {"train_epochs": 1}
        clips = Clips(2, 1, 4, 4, 1)
        placed = clips.save(self.folder / "placed.npz", patch_positions=[[(0, 0, n) for n in range(4)]] * 2)
        for key in ("flip_prob", "crop_padding", "mixup_alpha"):
            self.assert_refused(["patch_positions", f"for {key}"], train_set_list=placed, **{key: 1})
        self.trainer.train(train_set_list=placed, label_smoothing=0.1)
        files = [clips.save(self.folder / "a.npz"), Clips(2, 1, 4, 6, 1).save(self.folder / "b.npz")]
        both = self.write_json("list.json", files)
        self.assert_refused(["b.npz", "2 x 3 patches", "mixup_alpha"], train_set_list=both, mixup_alpha=1)
        self.assert_refused(["a.npz", "4 x 4 pixels", "crop_padding 4"], train_set_list=both, crop_padding=4)


class Targets(WithWeights):
    def test_smoothing_gives_the_soft_loss_and_its_gradient(self):
        self.use(tokens=4, mixer_depth=1)
        clips = Clips(3, 1, 4, 4, 1)
        data = clips.save(self.folder / "clips.npz")
        got = self.trainer.probe(train_set_list=data, label_smoothing=0.2, micro_batch_size=2)
        pairs = [(self.reference.logits(clips.tokens(i)), smoothed(clips.labels[i], 0.2)) for i in range(3)]
        self.assert_close(got.figures["loss"], statistics.mean(soft_loss(*pair) for pair in pairs), 1e-5)
        slopes = [
            statistics.mean(math.exp(z[c]) / sum(map(math.exp, z)) - t[c] for z, t in pairs)
            for c in range(CLASSES)
        ]
        self.assert_close(list(got["grad.head.bias"]), slopes, 1e-4)


class TargetsOnStandIn(harness.OnStandIn, Targets):
    pass


class Mixup(WithWeights):
    def test_pixels_and_labels_are_blended_in_the_same_share(self):
        self.use(tokens=1, mixer_depth=1)
        clips = Clips(2, 1, 2, 2, 1)
        data = clips.save(self.folder / "clips.npz")

        def loss(own, share):
            def blend(of):
                return [(1 - share) * a + share * b for a, b in zip(of(own), of(1 - own), strict=True)]

            logits = self.reference.logits([(blend(lambda i: clips.patch(i, 0)), None)])
            return soft_loss(logits, blend(lambda i: smoothed(clips.labels[i], 0.1)))

        flags = {"mixup_alpha": 1, "label_smoothing": 0.1}
        drawn = self.losses([data], 10, **flags)
        shares = self.shares([data], 10, **flags)
        self.assertGreater(sum(share > 0.01 for share in shares), 4)
        self.assert_close(drawn, [loss(i % 2, share) for i, share in enumerate(shares)], 1e-4)

    def shares(self, data, steps, label_smoothing=0, **flags):
        """Return the other class's share in each sample of a set of classes 1 and 2, in turn.

        A head without weights has fixed logits, so its loss is linear in the share."""
        weights = Tensors(self.folder / "weights.safetensors")
        entries = {name: (weights.shapes[name], values) for name, values in weights.items()}
        entries["head.weight"] = (weights.shapes["head.weight"], [0] * len(weights["head.weight"]))
        entries["head.bias"] = ([CLASSES], logits := [0, 0, 4])
        flags["init_model_path"] = Tensors.of(entries).save(self.folder / "blind.safetensors")
        ends = [soft_loss(logits, smoothed(label, label_smoothing)) for label in (1, 2)]
        drawn = self.losses(data, steps, label_smoothing=label_smoothing, **flags)
        return [(loss - ends[i % 2]) / (ends[1 - i % 2] - ends[i % 2]) for i, loss in enumerate(drawn)]

    def test_shares_follow_the_beta_distribution(self):
        self.use(tokens=1, mixer_depth=1)
        data = Clips(2, 1, 2, 2, 1).save(self.folder / "clips.npz")
        for alpha in (0.01, 0.2, 1, 8):
            shares = self.shares([data], 500, mixup_alpha=alpha)
            # Half of the partners are of the other class, and E[b (1 - b)] = alpha / (4 alpha + 2).
            products = [share * (1 - share) for share in shares]
            error = statistics.stdev(products) / math.sqrt(len(products))
            self.assertLess(abs(statistics.mean(products) - alpha / (8 * alpha + 4)), 4 * error, alpha)
            self.assertLess(max(shares), 0.5 + 1e-5)

    def test_a_bad_partner_is_not_blended_in_and_is_blamed_alone(self):
        self.use(tokens=2, mixer_depth=1)
        pixels = Array("<f4", (2, 2, 4), [0.5] * 15 + [math.nan])
        data = write_scene(self.folder / "set.npz", {"images": pixels, "labels": integers([0, 1])})
        flags = {"mixup_alpha": 1, "image_axes": "nhw"}
        self.assert_refused(["[1]", "not finite"], train_set_list=data, **flags)
        drawn = self.losses([data], 12, skip_bad_samples=True, **flags)
        self.assert_close(drawn, [self.reference.loss([([0.5] * 4, None)] * 2, 0)] * 12, 1e-5)

    def test_no_partner_comes_from_the_validation_share(self):
        self.use(tokens=1, mixer_depth=1)
        data = Clips(2, 1, 2, 2, 1).save(self.folder / "clips.npz")
        drawn = self.losses([data], 1, mixup_alpha=1, valid_share=0.5, train_epochs=12)
        self.assert_close(drawn, drawn[:1] * 12, 1e-5)


class Repeats(harness.Test):
    def test_workers_splits_and_resuming_change_nothing(self):
        data = Clips(12, 3, 4, 4, 1).save(self.folder / "clips.npz", lengths=[1, 2, 3] * 4)
        self.trainer.flags = TINY | ATTENTION_ONLY | ALL | {"train_set_list": data, "image_axes": "nthwc"}
        self.trainer.flags |= {"batch_size": 5, "train_epochs": 3, "learning_rate": 0.03, "warm_up_epoch": 0}
        whole, cut = self.trainer.train(), self.trainer.train(max_steps=4, num_workers=3, num_threads=2)
        self.trainer.run(save_dir=cut)
        self.assertTrue(
            (cut / "latest.safetensors").read_bytes() == (whole / "latest.safetensors").read_bytes()
        )
        self.assert_close(column(self.trainer.train(micro_batch_size=2), "loss"), column(whole, "loss"), 1e-4)
        self.assertNotEqual(column(self.trainer.train(seed=1), "loss"), column(whole, "loss"))


class NewHead(harness.Test):
    def setUp(self):
        super().setUp()
        self.weights = random_weights(1, tokens=4, mixer_depth=1)
        path = self.weights.save(self.folder / "weights.safetensors")
        self.trainer.flags = TINY | {"num_classes": None, "init_model_path": path}
        self.trainer.flags |= {"train_epochs": 1, "learning_rate": 0}

    def data(self, classes, side=4):
        return Clips(6, 1, side, side, 1).save(
            self.folder / "set.npz", labels=[i % classes for i in range(6)]
        )

    def tune(self, name, **flags):
        notices = self.trainer.run(save_dir=name, **flags).stderr
        return notices, Tensors(self.folder / name / "latest.safetensors")

    def test_another_number_of_classes_starts_one_and_keeps_the_rest(self):
        for i, (classes, given, rows) in enumerate(((2, None, 2), (5, None, 5), (2, 4, 4), (3, 7, 7))):
            flags = {"train_set_list": self.data(classes), "num_classes": given, "use_ema": True}
            notices, tuned = self.tune(f"run{i}", **flags)
            self.assertIn("has 3 classes", notices)
            self.assertIn(f"{rows}, so a new head", notices)
            self.assertEqual(tuned.shapes["head.weight"][0], rows)
            self.assertEqual(set(tuned.joined("head.") + tuned.joined("ema.head.")), {0})
            self.assertEqual(tuned.joined("blocks."), self.weights.joined("blocks."))

    def test_the_same_number_keeps_the_head(self):
        for classes, given in ((3, None), (2, 3)):
            notices, tuned = self.tune(f"run{classes}", train_set_list=self.data(classes), num_classes=given)
            self.assertNotIn("new head", notices)
            self.assertEqual(tuned.joined("head."), self.weights.joined("head."))

    def test_a_run_with_a_new_head_resumes_and_lends_no_number_to_the_next(self):
        flags = {"train_set_list": self.data(5), "learning_rate": 0.01, "batch_size": 2}
        whole = self.tune("whole", **flags)[1]
        self.tune("cut", max_steps=1, **flags)
        notices, resumed = self.tune("cut", **flags)
        self.assertNotIn("new head", notices)
        self.assertEqual(resumed, whole)
        later = {"config": "whole/args.json", "init_model_path": "whole/best.safetensors"}
        for steps in (1, 2):
            self.tune("later", train_set_list=self.data(2), max_steps=steps, **later)
        self.assertEqual(read_json(self.folder / "later/args.json")["num_classes"], 2)

    def test_eval_never_starts_one(self):
        self.trainer.flags |= {"train_epochs": None, "learning_rate": None}
        self.assertEqual(len(self.trainer.figures("eval", valid_set_list=self.data(2))["classes"]), 3)
        self.assert_refused(["has the label 4", "num_classes is 3"], "eval", valid_set_list=self.data(5))
        self.assert_refused(
            ["head.weight", "--num_classes 3"], "eval", valid_set_list=self.data(2), num_classes=2
        )

    def test_weights_for_another_size_say_which_they_need(self):
        run = self.trainer.train(train_set_list=self.data(3))
        other = self.data(3, side=8)
        self.assert_refused(["8 x 8 pixels", "4 patches, such as 4 x 4 pixels"], train_set_list=other)
        phrases = ["which are 4 x 4 pixels", "--image_height 4 --image_width 4"]
        self.assert_refused(phrases, "eval", valid_set_list=other, init_model_path=run / "best.safetensors")


@needs_png
class Names(harness.Test):
    flags = TINY | {"num_classes": None, "mixer_depth": 1, "valid_share": 0}

    def images(self, *classes):
        """Return a folder with two images of each class. A class's pixels follow from its name alone."""
        files = {
            f"{name}/{i}.png": png(
                [[(sum(name.encode()) * (3 + x + 4 * y) + i) % 256 for x in range(4)] for y in range(4)]
            )
            for name in classes
            for i in range(2)
        }
        return write_files(self.folder / "-".join(("set", *classes)), files)

    def trained(self, *classes, epochs=2):
        flags = {"train_epochs": epochs, "learning_rate": 0.02, "warm_up_epoch": 0}
        return self.trainer.train(train_set_list=self.images(*classes), **flags) / "latest.safetensors"

    def tune(self, weights, *classes, **flags):
        """Return whether the head was kept, and the classes' names or numbers."""
        folder = self.images(*classes)
        flags |= {"init_model_path": weights, "train_set_list": folder, "train_epochs": 1, "learning_rate": 0}
        tuned = self.trainer.train(**flags) / "latest.safetensors"
        rows = self.trainer.figures("eval", init_model_path=tuned, valid_set_list=folder)["classes"]
        is_kept = Tensors(tuned).joined("head.") == Tensors(weights).joined("head.")
        return is_kept, [row.get("name", row["class"]) for row in rows]

    def test_a_head_stays_if_it_knows_every_name(self):
        weights = self.trained("ant", "bee", "cow")
        self.assertEqual(self.tune(weights, "ant", "bee", "cow"), (True, ["ant", "bee", "cow"]))
        self.assertEqual(self.tune(weights, "ant", "cow"), (True, ["ant", "bee", "cow"]))
        self.assertEqual(self.tune(weights, "ant", "cow", num_classes=2), (False, ["ant", "cow"]))
        self.assertEqual(self.tune(weights, "ant", "bee", "doe"), (False, ["ant", "bee", "doe"]))
        self.assertEqual(self.tune(weights, "doe", "elk", num_classes=3), (False, ["doe", "elk", "2"]))
        self.assertEqual(self.tune(weights, "0", "1", "2"), (False, [0, 1, 2]))

    def test_labels_are_matched_by_name_and_only_predict_takes_an_unknown_one(self):
        self.trainer.flags = self.flags | {"init_model_path": self.trained("ant", "bee", "cow", epochs=30)}
        got = self.trainer.figures("eval", valid_set_list=self.images("bee", "cow"))
        self.assertEqual(got["confusion_matrix"], [[0, 0, 0], [0, 2, 0], [0, 0, 2]])
        other = self.images("cow", "doe")
        self.assert_refused(['class "doe"', "not among the model's 3"], "eval", valid_set_list=other)
        self.assertIn('"doe"', self.trainer.run("predict", valid_set_list=other, out="out.npz").stderr)
        out = read_scene(self.folder / "out.npz")
        rows = sorted(zip(*(out[key].values for key in ("name", "label", "class_name")), strict=True))
        self.assertEqual(
            [row[1] for row in rows] + [row[2] for row in rows[:2]], [2, 2, -1, -1, "cow", "cow"]
        )

    def test_folders_that_are_named_by_numbers_are_a_numbered_heads_labels(self):
        weights = self.trained("0", "1", "2")
        got = self.trainer.figures("eval", init_model_path=weights, valid_set_list=self.images("0", "2"))
        self.assertEqual([row["samples"] for row in got["classes"]], [2, 0, 2])
        self.assertEqual(self.tune(weights, "0", "2"), (True, [0, 1, 2]))
        self.assertEqual(self.tune(weights, "ant", "bee", "cow"), (True, ["ant", "bee", "cow"]))
        self.assertEqual(self.tune(weights, "ant", "bee"), (False, ["ant", "bee"]))

    def test_a_run_resumes_with_its_names_and_its_packed_set_augments_alike(self):
        folder = self.images("ant", "bee", "cow")
        self.trainer.run("pack", train_set_list=folder, out="set.pack")
        flags = ALL | {"train_epochs": 2, "batch_size": 2, "learning_rate": 0.01}
        whole = self.trainer.train(train_set_list=folder, **flags)
        cut = self.trainer.train(train_set_list="set.pack", max_steps=2, **flags)
        self.trainer.run(train_set_list="set.pack", save_dir=cut, **flags)
        self.assertEqual(Tensors(cut / "latest.safetensors"), Tensors(whole / "latest.safetensors"))


harness.main()
