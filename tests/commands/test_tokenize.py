"""`trainer tokenize` on generated actions, on FAST's own numbers, and on a robot's recording."""

import json
import math
import random
import unittest

import harness
from harness import Tensors, read_json
from scene_file import Array, format_npy, parse_npy, read_scene, write_scene

VECTORS = harness.SOURCE.parent / "shared/vectors/action_tokens"
ROBOT = harness.SOURCE.parent / "shared/data/robot"


def waves(chunks, steps, dims):
    draw = random.Random(1).uniform
    curves = [[(draw(0, 7), draw(0, 0.4)) for _ in range(dims)] for _ in range(chunks)]
    values = [math.sin(phase + rate * t) for chunk in curves for t in range(steps) for phase, rate in chunk]
    return Array("<f4", (chunks, steps, dims), values)


def flat(nested):
    return [value for item in nested for value in flat(item)] if isinstance(nested, list) else [nested]


def coefficients(series):
    n = len(series)
    sums = (sum(x * math.cos(math.pi * (t + 0.5) * k / n) for t, x in enumerate(series)) for k in range(n))
    return [total * math.sqrt((2 if k else 1) / n) for k, total in enumerate(sums)]


class Tokenize(harness.Test):
    def setUp(self):
        super().setUp()
        self.trainer.flags = {"config": None, "device": None, "num_threads": None, "tokenizer_path": "fitted"}

    def save(self, array, name="actions.npy"):
        (self.folder / name).write_bytes(format_npy(array, 64))
        return name

    def tokenize(self, source, *words, **flags):
        return self.trainer.figures("tokenize", "--in", source, *words, **flags)

    def refused(self, phrases, source, *words, **flags):
        self.assert_refused(phrases, "tokenize", "--in", source, *words, **flags)

    def assert_within(self, got, want, bound):
        self.assertLessEqual(max(abs(a - b) for a, b in zip(got, want, strict=True)), bound)


class Generated(Tokenize):
    def setUp(self):
        super().setUp()
        self.waves = waves(40, 10, 3)
        self.source = self.save(self.waves)
        self.fitted = self.tokenize(self.source, "--fit", vocab_size=300)
        self.ids = self.tokenize(self.source)["ids"]

    def test_the_figures_are_those_of_the_ids_and_of_the_way_back(self):
        back = flat(self.tokenize(self.write_json("ids.json", {"ids": self.ids}), "--decode")["actions"])
        errors = [a - b for a, b in zip(back, self.waves.values, strict=True)]
        series = [errors[30 * chunk + col : 30 * (chunk + 1) : 3] for chunk in range(40) for col in range(3)]
        want = {
            "chunks": 40,
            "vocab_size": 300,
            "mean_tokens": len(flat(self.ids)) / 40,
            "most_tokens": max(map(len, self.ids)),
            "largest_action_error": max(map(abs, errors)),
            "rms_action_error": math.hypot(*errors) / math.sqrt(len(errors)),
            "largest_coefficient_error": max(abs(c) for one in series for c in coefficients(one)),
            "clamped_coefficients": 0,
        }
        self.assert_close(self.fitted, want, 1e-4)
        self.assertLessEqual(self.fitted["largest_coefficient_error"], 0.05)

    def test_framed_rows_decode_as_the_ids_do(self):
        self.tokenize(self.source, out="rows.npz", prefix="2,9", suffix=1, lm_vocab_size=1000)
        rows = read_scene(self.folder / "rows.npz")
        width = 3 + max(map(len, self.ids))
        want = [([2, 9, *(871 - i for i in ids), 1] + [0] * width)[:width] for ids in self.ids]
        self.assertEqual(rows["tokens"].slots(), want)
        self.assertEqual(rows["mask"].values, [token != 0 for token in flat(want)])
        self.assertEqual(rows["code_mask"].values, [token > 9 for token in flat(want)])
        self.tokenize("rows.npz", "--decode", out="back.npz")
        back = read_scene(self.folder / "back.npz")["actions"]
        self.assertEqual(back.shape, self.waves.shape)
        from_ids = self.tokenize(self.write_json("ids.json", self.ids), "--decode")["actions"]
        self.assert_within(back.values, flat(from_ids), 1e-8)

    def test_actions_may_be_saved_in_any_usual_way(self):
        exact = parse_npy((self.folder / self.source).read_bytes()).values
        by_column = [exact[30 * n + 3 * t + d] for d in range(3) for t in range(10) for n in range(40)]
        shape = self.waves.shape
        for source in (
            self.save(Array(">f8", shape, exact), "double.npy"),
            self.save(Array("<f4", shape, by_column, fortran_order=True), "fortran.npy"),
            write_scene(self.folder / "named.NPZ", {"other": waves(1, 1, 1), "actions": self.waves}, True),
            write_scene(self.folder / "unnamed.npz", {"arr_0": self.waves}),
        ):
            self.assertEqual(self.tokenize(source)["ids"], self.ids, source)
        recording = self.save(Array("<f4", (400, 3), exact), "recording.npy")
        self.assertEqual(self.tokenize(recording, time_horizon=10, chunk_stride=20)["ids"], self.ids[::2])
        self.refused(["recording.npy", "[400, 3]", "--time_horizon"], recording)

    def test_what_is_not_used_is_said(self):
        recording = self.save(Array("<f4", (25, 3), self.waves.values[:75]), "recording.npy")
        for stride, unused in ((1, 0), (10, 5), (15, 5), (16, 15)):
            figures = self.tokenize(recording, out="rows.npz", time_horizon=10, chunk_stride=stride)
            self.assertEqual(figures["unused_steps"], unused)
        for phrase, flags in (
            ("max_action_tokens has no effect", {"max_action_tokens": 5}),
            ("chunk_stride has no effect", {"chunk_stride": 5}),
            ("skip_tokens has no effect", {"skip_tokens": 5, "out": "rows.npz"}),
            ("also ids", {"suffix": 5, "out": "rows.npz"}),
        ):
            self.assertIn(phrase, self.trainer.run("tokenize", "--in", self.source, **flags).stderr)
        self.refused(["rows.npz", "[10, 3]"], "rows.npz", "--decode", time_horizon=3, action_dim=10)

    def test_clamps_and_cuts_are_counted_and_said(self):
        low = self.save(Array("<f4", (2, 10, 3), [-5, 0, -6] * 20), "low.npy")
        self.assertEqual(self.tokenize(low, out="rows.npz")["clamped_coefficients"], 4)
        said = self.trainer.run("tokenize", "--in", low, "--json").stderr
        self.assertIn("low.npy: 4 coefficients were raised", said)
        width = len(self.ids[0])
        longer = [chunk for chunk, ids in enumerate(self.ids) if len(ids) > width]
        flags = {"out": "cut.npz", "max_action_tokens": width}
        self.refused([f"actions.npy: chunk {longer[0]}:", "allow_truncation"], self.source, **flags)
        self.assertFalse((self.folder / "cut.npz").exists())
        self.assertEqual(
            self.tokenize(self.source, allow_truncation=True, **flags)["truncated_chunks"], len(longer)
        )
        self.refused([f"cut.npz: chunk {longer[0]}:", "10 x 3 = 30", "relaxed"], "cut.npz", "--decode")
        relaxed = self.tokenize("cut.npz", "--decode", "--relaxed", out="back.npz")
        self.assertEqual(relaxed["miscounted_chunks"], len(longer))

    def test_bad_input_is_refused_and_nothing_is_overwritten(self):
        self.waves.values[30 * 7 + 3 * 4 + 2] = math.nan
        self.save(self.waves, "nan.npy")
        self.save(Array("<f4", (0, 10, 3), []), "empty.npy")
        self.write_json("words.json", [[1, "two"]])
        before = harness.snapshot_of(self.folder)
        self.refused(["nan.npy: chunk 7: step 4, column 2"], "nan.npy", out="rows.npz")
        self.refused(["nan.npy: chunk 7: step 4, column 2"], "nan.npy", "--fit", tokenizer_path="new")
        self.refused(["empty.npy", "[0, 10, 3]"], "empty.npy")
        self.refused(["missing.npy"], "missing.npy")
        self.refused(["words.json", "item 1 of chunk 0"], "words.json", "--decode")
        self.refused(["tokenizer.json", "another folder"], self.source, "--fit")
        self.refused(["nowhere", "--fit"], self.source, tokenizer_path="nowhere")
        self.refused(["scale is the tokenizer's own"], self.source, scale=5)
        self.refused(["choose another --out"], self.source, out=self.source)
        self.refused(["prefix has 1.5"], self.source, out="rows.npz", prefix=1.5)
        self.refused(["a folder is needed"], self.source, "--fit", tokenizer_path=self.source, out="rows.npz")
        self.assertEqual(harness.snapshot_of(self.folder), before)

    def test_a_file_that_would_give_other_ids_is_refused(self):
        good = read_json(self.folder / "fitted/tokenizer.json")
        model = good["model"]
        for phrase, change in (
            ("normalizer", {"normalizer": {"type": "NFC"}}),
            ("added_tokens", {"added_tokens": [{"id": 0}]}),
            ("add_prefix_space", {"pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": True}}),
            ("model.type", {"model": model | {"type": "WordPiece"}}),
            ("merge 1 ", {"model": model | {"merges": ["no such"]}}),
            ("id 0 twice", {"model": model | {"vocab": {"a": 0, "b": 0}}}),
        ):
            self.write_json("fitted/tokenizer.json", good | change)
            self.refused(["fitted", phrase], self.source)
        as_texts = model | {"merges": [" ".join(merge) for merge in model["merges"]]}
        text = json.dumps(good | {"model": as_texts}, indent=1).replace("\n", "\r\n")
        (self.folder / "fitted/tokenizer.json").write_text(text, encoding="utf-8-sig")
        self.assertEqual(self.tokenize(self.source)["ids"], self.ids)


@unittest.skipUnless(VECTORS.exists(), "there is no ../shared/vectors beside the source folder")
class Upstream(Tokenize):
    def cases(self, kind):
        cases = read_json(VECTORS / "cases.json")[kind]
        self.assertTrue(cases)
        for case in cases:
            self.trainer.flags["tokenizer_path"] = VECTORS / case["tokenizer"]
            yield case

    def actions_of(self, case):
        values, shape = flat(case["actions"]), (case["horizon"], case["dim"])
        return self.save(Array("<f4", (len(values) // math.prod(shape), *shape), values))

    def test_encoding(self):
        for case in self.cases("encode"):
            with self.subTest(case["name"]):
                source = self.actions_of(case)
                folder = VECTORS / case["tokenizer"]
                least = read_json(folder / "processor_config.json")["min_token"]
                entries = {
                    i: entry for entry, i in read_json(folder / "tokenizer.json")["model"]["vocab"].items()
                }
                text = "".join(chr(max(level - least, 0)) for level in case["quantized"])
                # Some cases lose bytes though their names do not say so.
                lost = len(text.encode()) - sum(len(entries[i]) for i in case["ids"])
                self.assertTrue(lost or not case["name"].startswith("dropped_bytes"))
                flags = {"allow_dropped_bytes": True} if lost else {}
                if lost:
                    self.refused(["chunk 0: column", "a byte that the vocabulary lacks"], source)
                self.assertEqual(self.tokenize(source, **flags), {"ids": [case["ids"]]})
                figures = self.tokenize(source, out="rows.npz", **flags)
                self.assertEqual(figures["dropped_bytes"], lost)
                self.assertEqual(
                    figures["clamped_coefficients"], sum(level < least for level in case["quantized"])
                )

    def test_decoding(self):
        for case in self.cases("decode"):
            with self.subTest(case["name"]):
                source = self.write_json("ids.json", [case["ids"]])
                shape = {"time_horizon": case["horizon"], "action_dim": case["dim"]}
                relaxed = self.tokenize(source, "--decode", "--relaxed", **shape)
                largest = max(map(abs, case["relaxed"]))
                self.assert_within(flat(relaxed["actions"]), case["relaxed"], 1e-6 + 1e-7 * largest)
                if case["strict_ok"]:
                    self.assertEqual(self.tokenize(source, "--decode", **shape), relaxed)
                else:
                    self.refused(["chunk 0", "relaxed"], source, "--decode", **shape)

    def test_framing(self):
        for case in self.cases("frame"):
            with self.subTest(case["name"]):
                self.tokenize(
                    self.actions_of(case),
                    out="rows.npz",
                    lm_vocab_size=case["lm_vocab_size"],
                    skip_tokens=case["skip"],
                    max_action_tokens=case["max_tokens"],
                    allow_truncation=True,
                    **{end: ",".join(map(str, case[end])) for end in ("prefix", "suffix")},
                )
                rows = read_scene(self.folder / "rows.npz")
                for name in ("tokens", "mask", "code_mask"):
                    self.assertEqual(rows[name].slots(), case[name], name)

    def test_fitting_finds_the_same_merges_and_has_all_bytes(self):
        corpus = Tensors(VECTORS / "fitted/corpus.safetensors")
        theirs = read_json(VECTORS / "fitted/tokenizer.json")["model"]
        source = self.save(Array("<f4", tuple(corpus.shapes["actions"]), corpus["actions"]))
        self.tokenize(source, "--fit", vocab_size=256 + len(theirs["merges"]))
        ours = read_json(self.folder / "fitted/tokenizer.json")["model"]
        self.assertEqual(ours["merges"], theirs["merges"])
        self.assertEqual(sum(len(entry) == 1 for entry in ours["vocab"]), 256)
        self.assertEqual(read_json(self.folder / "fitted/processor_config.json")["min_token"], -40)

    @unittest.skipUnless(ROBOT.exists(), "there is no ../shared/data beside the source folder")
    def test_no_coefficient_of_a_robot_moves_by_more_than_half_a_level(self):
        for source in (ROBOT / "reachy2_actions.npy", ROBOT / "reachy2_states.npy"):
            for scale in (10, 50):
                flags = {"tokenizer_path": f"{source.stem}-{scale}", "time_horizon": 50, "chunk_stride": 3}
                figures = self.tokenize(source, "--fit", scale=scale, **flags)
                self.assertLessEqual(figures["largest_coefficient_error"], 0.5 / scale)
                self.assertGreater(figures["largest_coefficient_error"], 0.49 / scale)


harness.main()
