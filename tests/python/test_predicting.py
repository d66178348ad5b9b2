"""mixtrain.load and predict: the command line's bits from every form of input, or a clear exception."""

import copy
import gc
import os
import random
import sys
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import harness
import package
from package import ON_DEVICE, SCENES, STACKED, by_the_command_line, mixtrain, np

PLANNER = harness.SOURCE / "tests/fixtures/planner/config.json"


def unaligned(array):
    moved = np.zeros(array.nbytes + 1, np.uint8)[1:].view(array.dtype).reshape(array.shape)
    moved[...] = array
    return moved


# Each keeps an array's values.
LAYOUTS = {
    "Fortran": lambda a: np.array(a, order="F"),
    "negative strides": lambda a: np.flip(np.flip(a).copy()),
    "gaps": lambda a: np.stack([a, a], -1)[..., 0],
    "other byte order": lambda a: a.astype(a.dtype.newbyteorder()),
    "read-only": lambda a: np.frombuffer(a.tobytes(), a.dtype).reshape(a.shape),
    "unaligned": unaligned,
    "float64": lambda a: a.astype(np.float64),
    "lists": lambda a: a.tolist(),
    "masked nowhere": np.ma.array,
    "memoryview": memoryview,
}
# Each spoils `lanes`, and has words of the message.
FAULTS = {
    "a column short": (lambda a: a[..., :-1], "shape"),
    "flat": (np.ravel, "shape"),
    "an axis more": (lambda a: a[None, None], "shape"),
    "a number": (lambda a: 1.5, "shape"),
    "nine axes": (lambda a: a.reshape(a.shape + (1,) * 6), "(9|10) axes"),
    "complex": (lambda a: a.astype(complex), "complex128"),
    "dates": (lambda a: np.zeros(a.shape, "M8[s]"), "text"),
    "durations": (lambda a: np.zeros(a.shape, "m8[s]"), "timedelta64"),
    "records": (lambda a: np.zeros(3, "f4,f4"), "its type is"),
    "objects": (lambda a: a.astype(object), "Python objects"),
    "None": (lambda a: None, "NoneType"),
    "ragged": (lambda a: [[1, 2], [3]], "not an array"),
    "text": (lambda a: np.full(a.shape, "x"), "text"),
    "text with a NUL": (lambda a: "a\0b", "NUL"),
    "masked": (lambda a: np.ma.masked_equal(a, 0), "masked values"),
}


class Predicting(package.Test):
    def setUp(self):
        super().setUp()
        self.run_folder, self.want = by_the_command_line()
        self.predictor = self.load()

    def load(self, **settings):
        return mixtrain.load(self.run_folder, quiet=True, **ON_DEVICE | {"batch_size": 2} | settings)

    def test_stacked_arrays_and_sequences_give_the_command_lines_bits_at_any_batch_size(self):
        for config in (harness.CONFIG, PLANNER):
            self.run_folder, want = by_the_command_line(config)
            files = [np.load(path) for path in harness.SCENES]
            for batch_size in (1, 2, 16):
                predictor = self.load(batch_size=batch_size, config=self.run_folder)
                for data in (STACKED, files, tuple(SCENES)):
                    with self.subTest(config=config, batch_size=batch_size, data=type(data)):
                        got = predictor.predict(data)
                        self.assert_same_arrays(got, want)
                        self.assertEqual(list(got["name"]), [f"sample {i}" for i in range(3)])

    def test_sampled_futures_are_the_command_lines_however_the_scenes_are_handed_over(self):
        self.run_folder = self.trainer.train(config=PLANNER, max_steps=3, seed=5, learning_rate=0.1)
        sampling = {"num_samples": 2, "temperature": 0.5}
        self.trainer.run("predict", config=self.run_folder / "args.json", out="out.npz", **sampling)
        want = dict(np.load(self.folder / "out.npz"))
        predictor = self.load(**sampling)
        for data in (STACKED, SCENES):
            self.assert_same_arrays(predictor.predict(data), want)
        last = want["sampled_poses"][want["sample"] == 2]
        for data in (SCENES[2], SCENES[2:]):
            self.assertTrue((predictor.predict(data, first_number=2)["sampled_poses"] == last).all())
            self.assertFalse((predictor.predict(data)["sampled_poses"] == last).all())
        for number in (-1, 2**64):
            with self.assertRaisesRegex(mixtrain.BadInputError, f"first_number is {number}; expected 0 to"):
                predictor.predict(STACKED, first_number=number)

    def test_one_file_needs_no_futures(self):
        want = self.want["poses"][self.want["sample"] == 1]
        past = {name: array for name, array in SCENES[1].items() if "future" not in name}
        self.assertLess(len(past), len(SCENES[1]))
        for scene in (
            np.load(harness.SCENES[1]),
            past,
            past | {"map": "Odaiba", "ids": ["é", ""], "raw": b"\xff"},
        ):
            self.assertEqual(self.predictor.predict(scene)["poses"].tobytes(), want.tobytes())

    def test_the_samples_of_a_sequence_may_differ_in_form_and_share_buffers(self):
        class Reusing:
            buffers = copy.deepcopy(SCENES[0])

            def __len__(self):
                return 3

            def __getitem__(self, index):
                for name, array in SCENES[index].items():
                    self.buffers[name][...] = array
                return self.buffers

        self.assert_same_arrays(self.predictor.predict(Reusing()), self.want)
        mixed = [SCENES[0], SCENES[1] | {"lanes": SCENES[1]["lanes"].astype(float), "more": 1}, SCENES[2]]
        self.assert_same_arrays(self.predictor.predict(mixed), self.want)

    def test_tokens_are_numbered_through_the_batches(self):
        want = self.load(with_tokens=True, batch_size=3).predict(STACKED)
        self.assertEqual(set(want["token_sample"]), {0, 1, 2})
        self.assert_same_arrays(self.load(with_tokens=True).predict(SCENES), want)

    def test_the_results_are_the_callers_own(self):
        got = self.predictor.predict(SCENES[0])
        before = copy.deepcopy(got)
        self.predictor.predict(SCENES[1])
        self.predictor.close()
        self.assert_same_arrays(got, before)
        self.assertTrue(got["poses"].flags.owndata and got["poses"].flags.writeable)

    def test_any_layout_gives_the_same_bits(self):
        for name, change in LAYOUTS.items():
            with self.subTest(name):
                changed = {name: change(array) for name, array in STACKED.items()}
                self.assert_same_arrays(self.predictor.predict(changed), self.want)

    def test_a_bad_array_is_named_and_the_predictor_goes_on(self):
        for name, (spoil, words) in FAULTS.items():
            bad = SCENES[2] | {"lanes": spoil(SCENES[2]["lanes"])}
            for data in (bad, [*SCENES[:2], bad]):
                with self.subTest(name), self.assertRaisesRegex(mixtrain.BadInputError, f"lanes.*{words}"):
                    self.predictor.predict(data)
        self.assert_same_arrays(self.predictor.predict(STACKED), self.want)

    def test_a_bad_sample_is_named_by_its_place_in_the_sequence(self):
        bad = SCENES[0] | {"ego_current_state": np.full(10, np.nan, np.float32)}
        with self.assertRaisesRegex(mixtrain.BadInputError, "sample 5: .*ego_current_state"):
            self.predictor.predict([*SCENES, *SCENES[:2], bad])
        flat = SCENES[0] | {"lanes": SCENES[0]["lanes"].ravel()}
        with self.assertRaisesRegex(mixtrain.BadInputError, "^sample 3: lanes has shape"):
            self.predictor.predict([*SCENES, flat, *SCENES])
        with self.assertRaisesRegex(mixtrain.BadInputError, "^samples 3 to 4: .*lanes has shape"):
            self.predictor.predict([*SCENES, flat, flat])

    def test_a_likely_mistake_gets_its_way_out(self):
        with self.assertRaisesRegex(TypeError, "sample 0: .*got a list: .*np.asarray"):
            self.predictor.predict(STACKED["lanes"].tolist())
        with self.assertRaisesRegex(TypeError, "give its dataset"):
            self.predictor.predict(SimpleNamespace(dataset=SCENES))
        weights = self.run_folder / "best.safetensors"
        with self.assertRaisesRegex(mixtrain.BadInputError, "give it as init_model_path"):
            mixtrain.evaluate(weights, valid_set_list=STACKED)
        metrics = mixtrain.evaluate(init_model_path=weights, valid_set_list=STACKED, quiet=True, **ON_DEVICE)
        self.assertEqual(metrics["samples"], 3)

    def test_what_holds_no_samples_is_refused(self):
        empty = {name: array[:0] for name, array in STACKED.items()}
        uneven = STACKED | {"lanes": STACKED["lanes"][:2]}
        for data in ({}, [], (), empty, uneven, {1: [2]}, {"": [2]}, STACKED["lanes"]):
            with self.subTest(type(data)), self.assertRaises(mixtrain.BadInputError):
                self.predictor.predict(data)
        for data in (None, 3, iter(SCENES), [None], harness.SCENES[0], harness.SCENES):
            with self.subTest(data), self.assertRaisesRegex(TypeError, "expected"):
                self.predictor.predict(data)

    def test_random_shapes_and_types_never_crash(self):
        draw = random.Random(18)
        for _ in range(300):
            data = dict(draw.choice([STACKED, SCENES[0]]))
            name = draw.choice(sorted(data))
            shape = [draw.choice([size, size, size, 0, 1, size + 1]) for size in data[name].shape]
            shape = draw.choice([shape, shape, shape[1:], [2, *shape], shape[::-1]])
            data[name] = np.ones(shape, draw.choice(list("?bBhHiIlLefdgU")))
            try:
                self.assertTrue(np.isfinite(self.predictor.predict(data)["poses"]).all())
            except mixtrain.BadInputError as problem:
                self.assertRegex(str(problem), "|".join(data))

    def test_a_closed_predictor_says_so(self):
        with self.predictor as same:
            same.predict(SCENES[0])
        same.close()
        with self.assertRaisesRegex(ValueError, "closed"):
            same.predict(SCENES[0])
        with self.assertRaisesRegex(TypeError, "cannot be copied"):
            copy.copy(self.load())

    def test_a_dropped_predictor_ends_its_threads_without_a_collection(self):
        def threads():
            return set(os.listdir("/proc/self/task"))

        gc.disable()
        self.addCleanup(gc.enable)
        before = threads()
        predictor = self.load(device="cpu", num_threads=8)
        self.assertGreaterEqual(len(threads() - before), 7)
        del predictor
        self.assertLessEqual(len(threads() - before), 2)  # the last to end may be listed a moment longer

    def test_threads_take_turns_and_one_may_close_it(self):
        def predict(number):
            if number == 30:
                self.predictor.close()
            try:
                self.assert_same_arrays(self.predictor.predict(STACKED), self.want)
            except ValueError as problem:
                return str(problem)
            return "right"

        self.addCleanup(sys.setswitchinterval, sys.getswitchinterval())
        sys.setswitchinterval(1e-5)
        with ThreadPoolExecutor(4) as pool:
            results = list(pool.map(predict, range(40)))
        self.assertGreater(results.count("right"), 20)
        self.assertEqual(set(results), {"right", "this predictor is closed: call mixtrain.load again"})

    def test_a_forked_child_is_told_to_load_its_own_and_can(self):
        code = """if True:
            import os, sys, mixtrain, numpy as np
            def load():
                return mixtrain.load(sys.argv[1], device="cpu", num_threads=2, quiet=True)
            predictor, scene = load(), dict(np.load(sys.argv[2]))
            want = predictor.predict(scene)["poses"]
            if os.fork() == 0:
                try:
                    predictor.predict(scene)
                except RuntimeError as problem:
                    print(problem)
                predictor.close()
                predictor = load()
            else:
                print(os.wait()[1])
            print((predictor.predict(scene)["poses"] == want).all())"""
        done = self.python(code, self.run_folder, harness.SCENES[0])
        self.assertRegex(
            done.stdout, "^this predictor was loaded before a fork.*\nTrue\n0\nTrue\n$", done.stderr
        )

    def test_loading_a_run_gives_no_notice_of_the_keys_that_it_holds(self):
        with self.assertLogs("mixtrain", "INFO") as logs:
            self.load()
        self.assertFalse([line for line in logs.output if "leave out" in line])

    def test_loading_as_another_model_names_the_one_that_was_trained(self):
        for model in ("patch_mixer", "diffusion_planner"):
            words = f"keyword arguments: model is {model}, but .* of a scene_encoder: leave model out"
            with self.assertRaisesRegex(mixtrain.BadInputError, words):
                self.load(model=model)
        nameless = harness.Tensors(harness.WEIGHTS)
        nameless.metadata = {}
        with self.assertRaisesRegex(mixtrain.BadInputError, r"has no decoder\.\* tensors"):
            path = nameless.save(self.folder / "nameless.safetensors")
            mixtrain.load(path, model="diffusion_planner", num_heads=1, quiet=True)

    def test_loading_refuses_with_the_librarys_message(self):
        with self.assertRaisesRegex(mixtrain.BadInputError, "absent.safetensors"):
            mixtrain.load(self.folder / "absent.safetensors")
        with self.assertRaisesRegex(mixtrain.BadInputError, "num_thread.*num_threads"):
            self.load(num_thread=1)
        with self.assertRaisesRegex(mixtrain.BadInputError, "batch_size is"):
            self.load(batch_size=2**64 + 1)


class OtherData(package.Test):
    def train(self, **settings):
        return mixtrain.train(save_dir=self.folder / "run", max_steps=2, quiet=True, **ON_DEVICE | settings)

    def test_images_may_be_bare_paired_with_labels_or_listed(self):
        images, labels = np.random.default_rng(0).integers(0, 256, (5, 8, 8, 3), np.uint8), np.arange(5) % 2
        run = self.train(model="patch_mixer", patch_size=4, hidden_dim=8, train_set_list=(images, labels))
        np.savez(self.folder / "set.npz", images, labels)
        self.trainer.run("predict", config=run.folder / "args.json", valid_set_list="set.npz", out="out.npz")
        want = dict(np.load(self.folder / "out.npz"))
        predictor = mixtrain.load(run, batch_size=2, quiet=True, **ON_DEVICE)
        for data in ((images, labels), list(zip(images, labels, strict=True))):
            self.assert_same_arrays(predictor.predict(data), want)
        for data in ([images, labels], [[image, 1] for image in images]):
            with self.assertRaisesRegex(TypeError, r"a list of 2: .*tuple, such as \(images, labels\)"):
                predictor.predict(data)
        with self.assertRaisesRegex(TypeError, "train_set_list: .*a list of 2: .*tuple"):
            self.train(model="patch_mixer", train_set_list=[images, labels])
        for data in (images, list(images)):
            got = predictor.predict(data)
            self.assertEqual(got["logits"].tobytes(), want["logits"].tobytes())
            self.assertEqual((got["class"].dtype, list(got["label"])), (np.int64, [-1] * 5))
            self.assertEqual(list(got["name"]), [f"arr_0[{i}]" for i in range(5)])

    def test_a_forecaster_takes_one_series_or_many_with_missing_values(self):
        series = np.random.default_rng(0).normal(50, 9, (5, 40, 2))
        series[:, ::7, 1] = np.nan
        run = self.train(model="sequence_mixer", time_len=12, future_len=3, train_set_list={"x": series})
        lines = [f"{t},{a!r},{b!r}" for t, (a, b) in enumerate(series[4].tolist())]
        (self.folder / "last.csv").write_text("\n".join(["time,0,1", *lines]))
        self.trainer.run("predict", config=run.folder / "args.json", valid_set_list="last.csv", out="out.npz")
        want = np.load(self.folder / "out.npz")["forecast"]
        predictor = mixtrain.load(run, batch_size=2, quiet=True, **ON_DEVICE)
        for data in (series, {"x": series[3:, -12:]}, series[4:]):
            self.assertEqual(predictor.predict(data)["forecast"][-1].tobytes(), want.tobytes())
        for data, phrase in ((series[:, :11], "11 rows.*last 12"), (series[..., :1], "on 2 columns")):
            with self.assertRaisesRegex(mixtrain.BadInputError, phrase):
                predictor.predict(data)

    def test_a_forecaster_takes_one_column_without_its_axis(self):
        series = np.random.default_rng(0).normal(50, 9, 40)
        run = self.train(model="sequence_mixer", time_len=12, future_len=3, train_set_list={"x": series})
        flat, tall = (run.predict(x)["forecast"] for x in (series, series[:, None]))
        self.assertEqual((flat.shape, flat.tobytes()), ((1, 3, 1), tall.tobytes()))

    def test_a_long_sequence_shows_the_patches_that_the_command_line_draws(self):
        images, labels = np.random.default_rng(0).integers(0, 256, (5, 8, 8), np.uint8), np.arange(5) % 2
        sizes = {"patch_size": 2, "hidden_dim": 64, "mixer_depth": 0, "attention_depth": 1}
        run = self.train(model="patch_mixer", visible_share=0.5, train_set_list=(images, labels), **sizes)
        np.savez(self.folder / "set.npz", images, labels)
        self.trainer.run("predict", config=run.folder / "args.json", valid_set_list="set.npz", out="out.npz")
        want = np.load(self.folder / "out.npz")["logits"]
        predictor = mixtrain.load(run, batch_size=2, quiet=True, **ON_DEVICE)
        self.assertTrue((predictor.predict(list(images))["logits"] == want).all())
        self.assertFalse((predictor.predict(images[2:])["logits"] == want[2:]).all())

    def test_the_encoder_s_form_comes_from_the_checkpoint(self):
        form = {"ego_history": "oldest", "use_padding_tokens": True, "use_outline_centroids": True}
        run = self.trainer.train(
            config=harness.CONFIG, max_steps=3, use_prenorm_kv_self_attention=True, **form
        )
        self.trainer.run("predict", config=run / "args.json", out="out.npz")
        predictor = mixtrain.load(run / "best.safetensors", batch_size=2, quiet=True, **ON_DEVICE)
        self.assert_same_arrays(predictor.predict(SCENES), dict(np.load(self.folder / "out.npz")))

    def test_a_table_of_tracks_may_be_columns_or_records_with_text(self):
        rows = [(t, name, t * len(name) / 8, t * t / 64) for name in ("ann", "josé") for t in range(9)]
        table = np.array(rows, [("frame", int), ("id", "U4"), ("x", float), ("y", float)])
        np.savetxt(
            self.folder / "table.csv", table, "%s", ",", header="frame,id,x,y", comments="", encoding="utf8"
        )
        sizes = {
            "time_len": 3,
            "future_len": 2,
            "history_steps": 3,
            "hidden_dim": 16,
            "encoder_fusion_depth": 1,
        }
        run = self.train(data_format="tracks", train_set_list=table, **sizes)
        self.trainer.run(
            "predict", config=run.folder / "args.json", valid_set_list="table.csv", out="out.npz"
        )
        predictor = mixtrain.load(run, batch_size=3, quiet=True, **ON_DEVICE)
        for data in (table, {name: table[name].tolist() for name in table.dtype.names}):
            got = predictor.predict(data)
            self.assert_same_arrays(got, dict(np.load(self.folder / "out.npz")))
            self.assertIn("josé", got["name"][-1])
        with self.assertRaisesRegex(mixtrain.BadInputError, "frame has shape .*expected one axis"):
            predictor.predict([table, table])

        # The times cross midnight.
        seconds = 86400 * 20000 + (table["frame"] - 4) / 2
        columns = {name: table[name] for name in ("id", "x", "y")}
        want = predictor.predict(columns | {"time": seconds})
        for kind in ("<M8[ms]", "<M8[ns]", ">M8[ms]"):
            times = (seconds * 1000).astype(int).astype("M8[ms]").astype(kind)
            self.assert_same_arrays(predictor.predict(columns | {"time": times}), want)


package.main()
