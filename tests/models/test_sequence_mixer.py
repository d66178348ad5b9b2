"""The sequence mixer on arrays as people save them: the task that it takes, its refusals, its learning."""

import csv
import itertools
import json
import math
import os
import random
import re
from xml.etree import ElementTree

import harness
from harness import Tensors, read_json
from scene_file import Array, format_npy, read_scene, write_scene

EXAMPLE = harness.SOURCE / "models/sequence_mixer/waves.json"
N, TOKENS, CHANNELS = 12, 5, 2
TINY = {"config": None, "model": "sequence_mixer", "hidden_dim": 8, "mixer_depth": 1}
SHORT = {"batch_size": 4, "train_epochs": 1, "learning_rate": 0.01, "warm_up_epoch": 0}


def made(descr, shape, value):
    return Array(descr, shape, [value(i) for i in range(math.prod(shape))])


def wave(i):
    return round(64 * math.sin(i * i)) / 64


X = made("<f4", (N, TOKENS, CHANNELS), wave)
CLASSES = made("<i8", (N,), lambda i: i % 3)
NUMBERS = made("<f4", (N, 2), lambda i: 1000 + wave(i))
SEQUENCE = made("<f4", (N, 3, 2), wave)


def transposed(array, axes):
    """As np.transpose, in row-major order."""
    strides = [math.prod(array.shape[axis + 1 :]) for axis in axes]
    shape = tuple(array.shape[axis] for axis in axes)
    places = itertools.product(*map(range, shape))
    return Array(array.descr, shape, [array.values[sum(map(int.__mul__, at, strides))] for at in places])


def column_major(array):
    return Array(array.descr, array.shape, transposed(array, range(len(array.shape))[::-1]).values, True)


class WithArrays(harness.Test):
    flags = TINY

    def save(self, name="data.npz", **arrays):
        return write_scene(self.folder / name, arrays)

    def train(self, y, x=X, **flags):
        """Return the run's folder, and what it said."""
        run = self.folder / f"run{len(list(self.folder.glob('run*')))}"
        flags = {"train_set_list": self.save(x=x, y=y)} | flags
        return run, self.trainer.run(save_dir=run, **SHORT | flags).stderr

    def weights(self, data, **flags):
        return Tensors(self.trainer.train(train_set_list=data, **SHORT | flags) / "latest.safetensors")

    def predict(self, run, data, **flags):
        self.trainer.run("predict", config=run / "args.json", valid_set_list=data, out="out.npz", **flags)
        return read_scene(self.folder / "out.npz")


class Tasks(WithArrays):
    def test_a_file_with_a_single_sample_is_predicted(self):
        run, _ = self.train(CLASSES)
        one = self.save("one.npz", x=made("<f4", (TOKENS, CHANNELS), wave))
        want = self.predict(run, self.save(x=X))["logits"].values[:3]
        self.assert_close(self.predict(run, one)["logits"].values, want, 1e-5)

    def test_the_task_follows_from_y_and_is_said(self):
        for y, flags, task, output, shape in (
            (CLASSES, {}, "classes", "logits", (3,)),
            (made("|u1", (N, 1), lambda i: i % 4), {}, "classes", "logits", (4,)),
            (made("<f4", (N,), lambda i: i % 2), {}, "classes", "logits", (2,)),
            (made("<f4", (N, 3), lambda i: i % 3 == i // 3 % 3), {}, "classes", "logits", (3,)),
            (made("|b1", (N, 3), lambda i: i % 2), {}, "labels", "probabilities", (3,)),
            (made("<f8", (N,), wave), {}, "numbers", "predictions", (1,)),
            (made("<f8", (N,), lambda i: 5000 * i), {}, "numbers", "predictions", (1,)),
            (NUMBERS, {}, "numbers", "predictions", (2,)),
            (made("<f4", (N, TOKENS), wave), {}, "sequence", "predictions", (TOKENS, 1)),
            (SEQUENCE, {}, "sequence", "predictions", (3, 2)),
            (made("|b1", (N, TOKENS, 2), lambda i: i % 3 == 0), {}, "sequence", "probabilities", (TOKENS, 2)),
            (CLASSES, {"loss": "mae"}, "numbers", "predictions", (1,)),
            (
                made("<f4", (N,), lambda i: i % 2),
                {"loss": "binary_cross_entropy"},
                "labels",
                "probabilities",
                (1,),
            ),
            (
                made("<i4", (N, TOKENS), lambda i: i % 3),
                {"loss": "cross_entropy"},
                "sequence",
                "logits",
                (TOKENS, 3),
            ),
        ):
            with self.subTest(descr=y.descr, shape=y.shape, **flags):
                run, said = self.train(y, **flags)
                self.assertIn(f"so task is {task}", said)
                self.assertEqual(read_json(run / "args.json")["task"], task)
                self.assertEqual(self.predict(run, self.save("new.npz", x=X))[output].shape, (N, *shape))

    def test_what_may_be_classes_or_amounts_is_refused_and_both_ways_out_work(self):
        for y in (made("<f4", (N,), lambda i: 1 + i % 3), made("<i8", (N, TOKENS), lambda i: i % 4)):
            data = self.save(x=X, y=y)
            self.assert_refused(["data.npz: y", "classes or amounts", "loss"], "plan", train_set_list=data)
            for loss in ("cross_entropy", "mse"):
                self.trainer.run("plan", train_set_list=data, loss=loss)

    def test_bad_arrays_are_refused_with_their_cause(self):
        signs = made("<i8", (N,), lambda i: i % 2 * 2 - 1)
        for arrays, flags, phrases in (
            ({"x": X}, {}, ["has no targets to train on", "an array y"]),
            ({"values": X, "y": CLASSES}, {}, ["has no array of sequences", "values, y"]),
            ({"x": made("<f4", (N,), wave), "y": CLASSES}, {}, ["x has shape [12]", "[n, tokens, channels]"]),
            ({"x": made("<f4", (N, 2, 2, 2), wave), "y": CLASSES}, {}, ["x has shape [12, 2, 2, 2]"]),
            ({"x": made("<f4", (N, 0, 2), wave), "y": CLASSES}, {}, ["x has shape [12, 0, 2]"]),
            ({"x": X, "y": made("<f4", (N - 1,), wave)}, {}, ["y has shape [11]", "12 samples"]),
            ({"x": X, "y": made("<f4", (), wave)}, {}, ["y has shape []"]),
            ({"x": X, "y": made("<f4", (N,), lambda i: math.nan)}, {}, ["has only NaN"]),
            ({"x": X, "y": signs}, {}, ["from -1 to 1", "classes or amounts"]),
            ({"x": X, "y": signs}, {"task": "classes"}, ["from -1 to 1", "count from 0"]),
            ({"x": X, "y": made("<f4", (N,), lambda i: i / 2)}, {"task": "classes"}, ["fractions"]),
            ({"x": X, "y": NUMBERS}, {"task": "classes"}, ["y has shape [12, 2]", "a single 1"]),
            ({"x": X, "y": NUMBERS}, {"task": "labels"}, ["from 0 to 1"]),
            ({"x": X, "y": CLASSES}, {"num_classes": 2}, ["the class 2", "num_classes is 2"]),
            ({"x": X, "y": CLASSES}, {"num_tokens": 2}, ["needs num_tokens 5", "sequence_axes"]),
            ({"x": X, "y": CLASSES}, {"pooling": "none"}, ["pooling is none", "5 tokens"]),
            ({"x": X, "y": CLASSES}, {"task": "classes", "loss": "mse"}, ["takes cross_entropy"]),
            ({"x": X, "y": CLASSES}, {"use_rope": True, "hidden_dim": 7}, ["an even number"]),
        ):
            with self.subTest(phrases[0]):
                self.assert_refused(phrases, "plan", train_set_list=self.save(**arrays), **flags)

    def test_random_arrays_train_or_are_refused(self):
        draws = random.Random(1)
        values = [0, 1, 1, 0, 2, -1, 0.5, 1e30, math.nan, math.inf]
        for _ in range(40):
            arrays = {}
            for name, axes in (("x", (1, 2, 2, 2, 3)), ("y", (0, 0, 1, 1, 2))):
                shape = (4, *(draws.randint(1, 3) for _ in range(draws.choice(axes))))
                some = values[: draws.randint(1, len(values))]
                arrays[name] = made("<f4", shape, lambda _, some=some: draws.choice(some))
            loss = draws.choice(["auto", "auto", "cross_entropy", "binary_cross_entropy", "mae"])
            flags = {"train_set_list": self.save(**arrays), "loss": loss, "out": "probe"}
            with self.subTest(arrays=arrays, loss=loss), self.trainer.started("probe", **flags) as process:
                said = process.communicate()[1]
                self.assertIn(process.returncode, (0, 2), said)


class Files(WithArrays):
    def test_every_way_to_store_the_same_values_gives_the_same_weights(self):
        want = self.weights(self.save(x=X, y=SEQUENCE))
        halves = [
            {k: v.with_slots(v.slots()[i : i + 6]) for k, v in (("x", X), ("y", SEQUENCE))} for i in (0, 6)
        ]
        (self.folder / "X_train.npy").write_bytes(format_npy(X, 64))
        (self.folder / "y_train.npy").write_bytes(format_npy(SEQUENCE, 64))
        swapped = {"x": transposed(X, (0, 2, 1)), "y": transposed(SEQUENCE, (0, 2, 1))}
        for name, data, flags in (
            ("bare", "X_train.npy", {}),
            ("unnamed", self.save("a.npz", arr_0=X, arr_1=SEQUENCE), {}),
            ("splits", self.save("b.npz", x_test=SEQUENCE, x_train=X, y_train=SEQUENCE), {}),
            ("Fortran", self.save("c.npz", x=column_major(X), y=column_major(SEQUENCE)), {}),
            ("big-endian doubles", self.save("d.npz", x=Array(">f8", X.shape, X.values), y=SEQUENCE), {}),
            ("channels first", self.save("e.npz", **swapped), {"sequence_axes": "nct"}),
            (
                "two files",
                self.write_json("f.json", [self.save(f"{i}.npz", **halves[i]) for i in (0, 1)]),
                {},
            ),
        ):
            with self.subTest(name):
                self.assertTrue(self.weights(data, **flags) == want)

    def test_x_of_two_axes_has_one_channel_and_one_hot_rows_are_classes(self):
        want = self.weights(self.save(x=Array("<f4", (N, 10, 1), X.values), y=CLASSES))
        one_hot = made("|u1", (N, 3), lambda i: i % 3 == i // 3 % 3)
        self.assertTrue(self.weights(self.save(x=Array("<f4", (N, 10), X.values), y=one_hot)) == want)

    def test_the_model_is_advised_even_if_the_arrays_could_be_images(self):
        self.trainer.flags = {"config": None}
        square = made("<f4", (N, 8, 8), lambda i: i % 5 / 5)
        for y, models in ((NUMBERS, ["sequence_mixer"]), (CLASSES, ["patch_mixer", "sequence_mixer"])):
            said = self.trainer.run("plan", train_set_list=self.save(x=square, y=y), status=2).stderr
            self.assertEqual(re.findall(r"--model (\w+)", said), models)

    def test_an_infinite_value_is_a_bad_sample(self):
        data = self.save(x=made("<f4", X.shape, lambda i: math.inf if i == 37 else wave(i)), y=NUMBERS)
        self.assert_refused(["x[3]", "inf at [3, 1]"], train_set_list=data, save_dir="a")
        figures = self.trainer.figures(train_set_list=data, save_dir="b", skip_bad_samples=True, **SHORT)
        self.assertEqual(figures["skipped_samples"], 1)

    def test_new_data_must_fit_the_weights(self):
        run, _ = self.train(CLASSES)
        for arrays, phrase in (
            ({"x": SEQUENCE}, "needs num_tokens 3, but that is 5"),
            ({"x": X, "y": made("<i8", (N,), lambda i: i)}, "has the class 11"),
        ):
            self.assert_refused(
                [phrase], "eval", config=run / "args.json", valid_set_list=self.save(**arrays)
            )

    def test_a_plot_has_each_channel_and_the_prediction_beside_the_truth(self):
        holed = made("<f4", SEQUENCE.shape, lambda i: math.nan if i == 2 else wave(i))
        steps = made("<i8", (N, TOKENS), lambda i: i % 3)
        # The points of each curve of the first sample.
        for y, flags, truth, prediction in (
            (holed, {}, [2, 3], [3, 3]),
            (NUMBERS, {}, [2], [2]),
            (steps, {"loss": "cross_entropy"}, [TOKENS], [TOKENS]),
            (CLASSES, {}, [], []),
        ):
            run, _ = self.train(y, **flags)
            self.trainer.run(
                "predict", config=run / "args.json", valid_set_list="data.npz", plot=run / "plots"
            )
            paths = list(ElementTree.parse(min((run / "plots").iterdir())).iterfind(".//{*}path"))
            for role, points in (
                ("input", [TOKENS] * CHANNELS),
                ("truth", truth),
                ("prediction", prediction),
            ):
                drawn = [path.get("d") for path in paths if path.get("class") == role]
                self.assertEqual([len(re.findall("[ML]", d)) for d in drawn], points, role)

    def test_a_table_has_a_row_for_each_step_in_the_units_of_y(self):
        run, _ = self.train(made("<f8", (N, 3, 2), lambda i: 1e9 * (i % 2) + wave(i)))
        want = self.predict(run, "data.npz")["predictions"]
        self.trainer.run("predict", config=run / "args.json", valid_set_list="data.npz", out="out.csv")
        rows = list(csv.DictReader((self.folder / "out.csv").read_text().splitlines()))
        self.assertEqual([int(row["step"]) for row in rows], [1, 2, 3] * N)
        self.assertEqual([float(row[f"predictions_{j}"]) for row in rows for j in (0, 1)], want.values)
        self.assertTrue(all(abs(value - 1e9 * (i % 2)) < 2 for i, value in enumerate(want.values)))

    def test_a_mapped_file_that_is_cut_short_during_the_run_is_named(self):
        count = 1 << 16
        for name, fortran_order in (("x", False), ("x", True), ("y", False)):
            folder = self.folder / f"{name}{fortran_order}"
            folder.mkdir()
            zeros = format_npy(Array("<f4", (count, 2, 4), bytes(count * 32), fortran_order), 64)
            for file in ("x.npy", "y.npy"):
                (folder / file).write_bytes(zeros)
            flags = {"train_set_list": folder / "x.npy", "train_epochs": 1000, "save_dir": folder / "run"}
            with self.subTest(folder.name), self.trainer.started(**flags) as process:
                process.wait_for(lambda folder=folder: harness.lines_in(folder / "run/train_log.tsv") > 2)
                os.truncate(folder / f"{name}.npy", len(zeros) - 4096)
                said = process.communicate()[1]
                self.assertEqual(process.returncode, 2)
                self.assertRegex(said.splitlines()[-1], rf"{name}.npy.*truncated while in use")


def statistics_in(run):
    metadata = Tensors(run / "latest.safetensors").metadata
    return next(json.loads(text)["normalization"] for text in metadata.values() if '"normalization"' in text)


class Scaling(WithArrays):
    def test_other_units_give_the_same_loss_and_errors_in_those_units(self):
        figures = []
        for offset, unit in ((0, 1), (2.0**30, 2.0**-8)):
            x, y = (Array("<f8", a.shape, [offset + unit * v for v in a.values]) for a in (X, SEQUENCE))
            run, _ = self.train(y, x, use_amp=False)
            figures.append(self.trainer.figures("eval", config=run / "args.json", valid_set_list="data.npz"))
        units = {"loss": 1, "mae": 2.0**-8, "mse": 2.0**-16, "baseline_mse": 2.0**-16}
        self.assert_close(figures[1], {name: figures[0][name] * unit for name, unit in units.items()}, 1e-3)

    def test_held_out_samples_stay_out_of_the_statistics(self):
        run, _ = self.train(made("<f8", (N,), lambda i: 2**i + 0.5), valid_share=0.25)
        trained = round(9 * statistics_in(run)["y"]["mean"][0] - 4.5)
        names = self.predict(run, None)["name"].values
        self.assertEqual(trained + sum(2 ** int(name[name.rindex("[") + 1 : -1]) for name in names), 2**N - 1)
        self.assertEqual(len(names), 3)

    def test_a_constant_or_empty_channel_does_no_harm_and_missing_values_are_said(self):
        x = made("<f4", (N, TOKENS, 3), lambda i: (wave(i), 0.1, math.nan)[i % 3])
        run, said = self.train(made("<f4", (N, 2), lambda i: math.nan if i % 5 == 0 else wave(i)), x)
        self.assertEqual(statistics_in(run)["x"]["deviation"][1:], [1, 1])
        self.assertRegex(said, "missing_inputs.*mean")
        self.assertRegex(said, "missing_targets.*left out")
        got = self.predict(run, "data.npz")
        self.assertTrue(all(map(math.isfinite, got["predictions"].values)))
        self.assertEqual(got["missing_inputs"].values, [TOKENS] * N)

    def test_weights_without_statistics_are_refused_unless_nothing_is_scaled(self):
        run, _ = self.train(NUMBERS)
        trained = Tensors(run / "latest.safetensors")
        bare = Tensors.of({n: (trained.shapes[n], v) for n, v in trained.weights().items()})
        flags = {"init_model_path": bare.save(self.folder / "bare"), "valid_set_list": "data.npz"}
        self.assert_refused(["record no statistics", "scale_inputs"], "eval", **flags)
        self.trainer.run("eval", scale_inputs=False, scale_targets=False, **flags)


class Training(WithArrays):
    def test_a_run_resumes_exactly_on_other_threads(self):
        flags = SHORT | {"train_set_list": self.save(x=X, y=SEQUENCE), "train_epochs": 2, "use_rope": True}
        flags |= dict.fromkeys(("proj_drop_rate", "drop_path_rate", "head_drop_rate"), 0.2)
        whole = self.trainer.train(**flags)
        parted = self.trainer.train(max_steps=2, **flags)
        self.trainer.run(save_dir=parted, num_threads=2, **flags)
        self.assertTrue(Tensors(whole / "latest.safetensors") == Tensors(parted / "latest.safetensors"))

    def test_fine_tuning_keeps_the_head_only_for_the_same_targets(self):
        labels = made("|b1", (N, 3), lambda i: i % 2)
        for first, second, is_new in (
            (CLASSES, CLASSES, False),
            (CLASSES, made("<f4", (N,), lambda i: i % 3), False),
            (NUMBERS, made("<f4", (N, 2), wave), False),
            (CLASSES, made("<i8", (N,), lambda i: i % 2), True),
            (CLASSES, labels, True),
            (CLASSES, SEQUENCE, True),
            (NUMBERS, CLASSES, True),
        ):
            with self.subTest(first=first.shape, second=second.shape, is_new=is_new):
                run, _ = self.train(first)
                x = Array("<f4", X.shape, [2 * value for value in X.values])
                tuned, said = self.train(
                    second, x, init_model_path=run / "latest.safetensors", learning_rate=0
                )
                before, after = (Tensors(folder / "latest.safetensors") for folder in (run, tuned))
                self.assertEqual("a new head starts untrained" in said, is_new)
                self.assertEqual(after["stem.weight"], before["stem.weight"])
                self.assertEqual(any(after["head.weight"]), not is_new)
                self.assertEqual(statistics_in(tuned)["x"], statistics_in(run)["x"])
                self.assertEqual(
                    statistics_in(tuned).get("y") == statistics_in(run).get("y", 0),
                    first is NUMBERS and not is_new,
                )

    def test_a_fine_tuning_with_a_new_head_resumes_under_the_former_runs_settings(self):
        run, _ = self.train(CLASSES)
        flags = {"config": run / "args.json", "init_model_path": run / "latest.safetensors"}
        flags |= {"train_set_list": self.save("other.npz", x=X, y=SEQUENCE)}
        whole, parted = self.trainer.train(**flags), self.trainer.train(max_steps=1, **flags)
        self.trainer.run(save_dir=parted, **flags)
        self.assertTrue(Tensors(whole / "latest.safetensors") == Tensors(parted / "latest.safetensors"))

    def test_the_example_learns_every_task(self):
        self.trainer.flags = {"config": EXAMPLE, "train_epochs": 1, "valid_set_list": "synthetic:256:2"}
        self.trainer.flags |= {"batch_size": 32, "warm_up_epoch": 0.1}
        for task in ("numbers", "sequence"):
            got = self.trainer.figures(task=task, save_dir=task)
            self.assertLess(got["mse"], 0.6 * got["baseline_mse"], task)
        for task in ("classes", "labels"):
            got = self.trainer.figures(task=task, save_dir=task)
            self.assertGreater(got["accuracy"], got["baseline_accuracy"] + 0.3, task)


harness.main()
