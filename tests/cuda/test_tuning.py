"""trainer tune, the algorithm cache, and a run's record of its algorithms.

The stand-in's times are modelled: more splits of k are faster, and a faulty algorithm is fastest.
MT_EVERY_CALL=1 makes every CUDA call of a tuning fail in turn, instead of a few of each function.
"""

import collections
import json
import os
import zlib
from pathlib import Path
from unittest import mock

import harness
from harness import read_json

FASTEST, BARELY_FASTER, FAULTY = 23, 1, 66
SLOTS = ["agent_num", "lane_num", "route_num", "polygon_num", "line_string_num", "static_objects_num"]
# One bucket and few GEMMs, some of them aligned and long enough to split.
TINY = {
    "train_set_list": "synthetic:1",
    "valid_set_list": "",
    "init_model_path": "",
    "batch_size": 1,
    "max_steps": 1,
    "hidden_dim": 64,
    "num_heads": 2,
    "encoder_mixer_depth": 0,
    "encoder_fusion_depth": 1,
    "use_fusion": False,
} | dict.fromkeys(SLOTS, 1)


def environment(**variables):
    return mock.patch.dict(os.environ, {name: str(value) for name, value in variables.items()})


def choices_in(path):
    (choices,) = read_json(path)["machines"].values()
    return choices


def checksum(machines):
    return zlib.crc32(json.dumps(machines, sort_keys=True, separators=(",", ":")).encode())


Run = collections.namedtuple("Run", "said choices weights")


class OnCpu(harness.Test):
    def test_there_is_nothing_to_tune(self):
        done = self.trainer.run("tune", "--json", algorithm_cache="cache.json")
        self.assertIn("nothing to tune", done.stderr)
        self.assertEqual(json.loads(done.stdout)["products_timed"], 0)
        self.assertEqual(list(self.folder.iterdir()), [])


class Tuning(harness.OnStandIn, harness.Test):
    repeats_start_up_check = True  # calls are made to fail by their numbers

    def setUp(self):
        super().setUp()
        own_cache = environment(XDG_CACHE_HOME=self.folder / "xdg")
        own_cache.start()
        self.addCleanup(own_cache.stop)
        self.cache = self.folder / "xdg/mixtrain/algorithm-cache.json"

    def tune(self, **flags):
        return self.trainer.figures("tune", **TINY | flags)

    def train(self, save_dir, **flags):
        said = self.trainer.run(save_dir=save_dir, **TINY | flags).stderr
        folder = self.folder / save_dir
        return Run(said, choices_in(folder / "algorithms.json"), (folder / "latest.safetensors").read_bytes())

    def test_it_picks_the_clearly_faster_and_runs_use_that(self):
        untuned, figures, tuned = self.train("a"), self.tune(), self.train("b")
        self.assertIn("stand-in", figures["device"])
        self.assertEqual(figures["products_timed"], len(untuned.choices))
        self.assertLess(figures["tuned_ms"], figures["untuned_ms"])
        self.assertEqual(tuned.choices, choices_in(self.cache))
        changed = [new["id"] for key, new in tuned.choices.items() if new["id"] != untuned.choices[key]["id"]]
        self.assertEqual(len(changed), figures["products_changed"])
        self.assertIn(FASTEST, changed)
        self.assertNotIn(BARELY_FASTER, changed)
        self.assertIn(f"{len(tuned.choices)} from the cache, 0 by the heuristic", tuned.said)
        self.assertNotEqual(tuned.weights, untuned.weights)
        self.assertTrue(self.train("c", algorithm_cache="off")[1:] == untuned[1:])

    def test_a_resumed_or_repeated_run_keeps_its_own_choices(self):
        longer = {"train_epochs": 2, "max_steps": 2}
        first = self.train("first", **longer)
        self.train("a", train_epochs=2)
        self.tune()
        branch = self.train("branch", resume_model_path="a/latest.safetensors", **longer)
        self.assertEqual(branch.choices, first.choices)
        resumed = self.train("a", **longer)
        self.assertEqual(resumed.choices, first.choices)
        self.assertTrue(
            harness.Tensors(self.folder / "a/latest.safetensors")
            == harness.Tensors(self.folder / "first/latest.safetensors")
        )
        self.assertIn(f"{len(first.choices)} from the earlier run, 0 from the cache", resumed.said)
        self.assertIn("for the tuned ones", resumed.said)
        tuned = self.train("b")
        self.cache.unlink()
        self.assertTrue(self.train("c", config="b/args.json")[1:] == tuned[1:])

    def test_it_merges_and_goes_on_where_time_ran_out(self):
        cut_short = self.tune(tune_seconds=0)
        self.assertEqual((cut_short["products_timed"], cut_short["buckets_left"]), (1, 1))
        rest = self.tune()
        self.assertEqual((rest["products_already_tuned"], rest["buckets_left"]), (1, 0))
        before = choices_in(self.cache)
        self.assertEqual(len(before), 1 + rest["products_timed"])
        self.tune(use_amp=True, tune_seconds=0)
        after = choices_in(self.cache)
        self.assertEqual((len(after), after | before), (len(before) + 1, after))

    def test_it_covers_every_bucket_and_validation(self):
        flags = {"train_set_list": "synthetic:4", "valid_set_list": "synthetic:1", "hidden_dim": 8}
        flags |= {"batch_size": 2, "lane_num": 4, "bucket_growth": 4}
        self.assertGreater(self.trainer.figures("plan", **TINY | flags)["buckets"], 1)
        timed = self.tune(**flags)["products_timed"]
        self.assertIn(f"{timed} from the cache, 0 by the heuristic", self.train("a", **flags).said)

    def test_a_faulty_split_k_is_neither_stored_nor_taken_from_a_file(self):
        with environment(GPUSIM_FAULTY_SPLIT_K=1):
            self.assertIn("gave a wrong product", self.trainer.run("tune", **TINY).stderr)
        file = read_json(self.cache)
        (choices,) = file["machines"].values()
        self.assertNotIn(FAULTY, {choice["id"] for choice in choices.values()})
        # The stand-in's bytes start with id, tile and splits; 15 splits drop the end of k = 64.
        bad = next(choice for key, choice in choices.items() if choice["id"] == FASTEST and " k=64 " in key)
        bad["bytes"] = f"{FAULTY:02x}{bad['bytes'][2:16]}0f{bad['bytes'][18:32]}01{bad['bytes'][34:]}"
        next(choice for choice in choices.values() if choice is not bad)["bytes"] = "short"
        self.write_json(self.cache, file | {"checksum": checksum(file["machines"])})
        run = self.train("a")
        self.assertIn(f"algorithm {FAULTY} (split-K 15) gave a wrong product", run.said)
        self.assertIn("ignoring 2 stored ones", run.said)
        self.assertNotIn(FAULTY, {choice["id"] for choice in run.choices.values()})

    def test_choices_that_the_library_now_refuses_are_made_again(self):
        self.tune()
        with environment(GPUSIM_EPILOGUES="not_supported"):
            run = self.train("a")
        self.assertIn("do not work here", run.said)
        self.assertNotIn("gpusim:", run.said)
        self.assertFalse(any(choice["fuses_bias"] for choice in run.choices.values()))

    def test_another_card_or_library_ignores_the_cache_and_adds_to_it(self):
        self.tune(tune_seconds=0)
        for machine in ({"GPUSIM_CARD": "sm_80"}, {"GPUSIM_LT_VERSION": 139900}):
            with self.subTest(machine), environment(**machine):
                run = self.train(*machine)
                self.assertIn("it has none for this GPU and library", run.said)
                self.assertFalse(any(choice["tuned"] for choice in run.choices.values()))
                self.tune(tune_seconds=0)
        self.assertEqual(len(read_json(self.cache)["machines"]), 3)

    def test_a_damaged_file_is_ignored_and_tune_sets_it_aside(self):
        want = self.train("want")
        self.tune(tune_seconds=0)
        good = self.cache.read_bytes()
        cases = [
            (good[: len(good) // 2], "line"),
            (good.replace(b'"bytes": "', b'"bytes": "0'), "checksum"),
            (good.replace(b'algorithms": 1', b'algorithms": 2'), "format version 2"),
            (b"[]", "not a file of algorithms"),
        ]
        for number, (damaged, cause) in enumerate(cases):
            with self.subTest(cause):
                self.cache.write_bytes(damaged)
                run = self.train(f"run{number}")
                self.assertRegex(run.said, f"ignoring .*{self.cache.name}.*{cause}")
                self.assertTrue(run[1:] == want[1:])
        self.tune(tune_seconds=0)
        self.assertEqual(self.cache.read_bytes(), good)
        self.assertEqual(Path(f"{self.cache}.ignored-1").read_bytes(), b"[]")

    def test_the_place_follows_the_environment_and_needs_no_home(self):
        homes = {
            self.folder: ".cache/mixtrain",
            self.folder / "absent": "homeless",
            self.write_json("unwritable/.cache", "a file").parent: "contained",
        }
        for home, place in homes.items():
            with self.subTest(place), environment(XDG_CACHE_HOME="", HOME=home):
                save_dir = Path(place).name
                self.tune(save_dir=save_dir, tune_seconds=0)
                self.assertEqual(len(choices_in(self.folder / place / self.cache.name)), 1)
                self.assertIn("1 from the cache", self.train(save_dir).said)
        self.assertFalse((self.folder / "absent").exists())

    def test_tune_needs_somewhere_to_store(self):
        self.write_json("file", 1)
        for place, cause in (
            ("off", "nowhere"),
            ("", "nowhere"),
            (".", "is a folder"),
            ("file/x", "is a file"),
        ):
            self.assert_refused(["algorithm_cache", cause], "tune", algorithm_cache=place, **TINY)

    def test_any_failing_call_ends_it_with_a_message_and_leaves_the_cache(self):
        self.tune(tune_seconds=0)
        before = self.cache.read_bytes()
        with environment(GPUSIM_REPORT="report"):
            self.tune(tune_seconds=0)
        self.cache.write_bytes(before)
        lines = [line.split() for line in (self.folder / "report").read_text().splitlines()]
        numbers = collections.defaultdict(list)
        for _, number, function in (words for words in lines if words[0] == "call"):
            numbers[function].append(int(number))
        # From there on, the results are stored and the GPU is being released, which waits for both streams.
        closing = numbers["cudaStreamSynchronize"][-2]
        working = [[n for n in of if n < closing] for of in numbers.values()]
        chosen = range(1, closing) if os.environ.get("MT_EVERY_CALL") else [of[-1] for of in working if of]
        self.assertLessEqual({"cublasLtMatmulAlgoCheck", "cudaEventElapsedTime"}, set(numbers))
        for number in chosen:
            with self.subTest(number), environment(GPUSIM_FAIL_CALL=number):
                done = self.trainer.run("tune", status=1, tune_seconds=0, **TINY)
                self.assertRegex(done.stderr.splitlines()[-1], "^trainer: .*(CUDA|cublasLt|cuBLASLt|pin )")
                self.assertEqual(self.cache.read_bytes(), before)


if __name__ == "__main__":
    harness.main()
