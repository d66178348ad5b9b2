"""Diffusion Planner after 8314659a: its args.json and schedules, and runs from before its fixes."""

import json
import math
import re
import zlib

import harness
import planner_case as case
from harness import Tensors, column, read_json, read_log

SMALL = {
    "encoder_mixer_hidden_dim": 8,
    "encoder_mixer_token_dim": 4,
    "encoder_mixer_depth": 0,
    "hidden_dim": 8,
    "num_heads": 2,
    "encoder_fusion_depth": 1,
    "decoder_depth": 1,
    "future_len": 12,
    "num_refine": 4,
    "agent_num": 4,
    "lane_num": 4,
    "train_set_list": "synthetic:3:1",
    "valid_set_list": "",
    "batch_size": 3,
    "train_epochs": 3,
    "learning_rate": 0.1,
}
POSE = {"mean": [10, 0, 0, 0], "std": [20, 20, 1, 1]}
NORMALIZERS = {
    "state_normalizer": {key: [[v]] * 321 for key, v in POSE.items()},
    "observation_normalizer": {"goal_pose": POSE},
}
LATER = read_json(case.LATER_ARGS) | NORMALIZERS
FORM = ("ego_history", "use_padding_tokens", "use_prenorm_kv_self_attention", "use_outline_centroids")


class Planner(harness.Test):
    def setUp(self):
        super().setUp()
        self.trainer.flags = {"config": self.write_json("small.json", SMALL | {"model": "diffusion_planner"})}

    def later(self, **changes):
        return self.write_json("later.json", LATER | SMALL | changes)

    def saved(self, save_dir, *keys):
        args = read_json(save_dir / "args.json")
        return [args[key] for key in keys]


class LaterFile(Planner):
    def test_it_plans_once_the_history_is_given_and_each_ignored_key_is_listed_once(self):
        file = self.write_json("args.json", LATER)
        self.assert_refused(
            ["args.json", "--ego_history oldest", "--ego_history newest"], "plan", config=file
        )
        flags = {"config": file, "ego_history": "oldest", "batch_size": 1}
        done = self.trainer.run("plan", "--json", **flags)
        self.assertEqual(json.loads(done.stdout)["parameters"], 14_545_305)
        listed = ", ".join(re.findall("ignored, as they change nothing here: (.*)", done.stderr)).split(", ")
        self.assertEqual(len(listed), len(set(listed)))
        wanted = [key for key in LATER if re.search("closed_loop|frenet|_eval|scenario_.*_m$|determ", key)]
        self.assertLessEqual(set(wanted), set(listed))

    def test_the_history_implies_the_padding_unless_that_is_given(self):
        for flags, form in (
            ({"ego_history": "oldest"}, ["oldest", True]),
            ({"ego_history": "oldest", "use_padding_tokens": False}, ["oldest", False]),
            ({"ego_history": "newest"}, ["newest", False]),
        ):
            self.assertEqual(
                self.saved(self.trainer.train(config=self.later(), max_steps=1, **flags), *FORM[:2]), form
            )

    def test_an_earlier_file_keeps_its_meaning(self):
        earlier = SMALL | NORMALIZERS | {"major_version": 5, "closed_loop_fps": 10, "lr_schedule": "constant"}
        said = self.trainer.run(config=self.write_json("earlier.json", earlier), save_dir="run").stderr
        self.assertEqual(
            self.saved(self.folder / "run", *FORM, "lr_schedule", "use_augment_fixes"),
            ["newest", False, False, False, "constant", True],
        )
        self.assertIn("--use_augment_fixes false", said)

    def test_a_checkpoint_answers_for_the_user(self):
        for form in (["newest", False], ["oldest", False], ["oldest", True]):
            cut = self.trainer.train(config=self.later(), max_steps=1, **dict(zip(FORM, form, strict=False)))
            branch = self.trainer.train(config=self.later(), resume_model_path=cut / "latest.safetensors")
            self.trainer.run(config=self.later(), save_dir=cut)
            self.assertEqual([self.saved(run, *FORM[:2]) for run in (cut, branch)], [form, form])

    def test_packing_needs_no_answer(self):
        self.trainer.run("pack", config=self.later(), out="scenes.pack")

    def test_what_is_not_supported_is_refused_only_when_it_is_on(self):
        for key, off, on in (
            ("augment_type", "quintic", "frenet"),
            ("output_mode", "trajectory", "trajectory_and_control"),
            ("dataset_root", "", "/data/shards"),
            ("scenario_based_open_loop_only", False, True),
            ("use_encoder_padding_mask", False, True),
            ("use_turn_indicator_class_type", False, True),
            ("disable_real_time_chunking", False, True),
        ):
            with self.subTest(key):
                self.trainer.run("plan", config=self.later(**{key: off}), ego_history="newest")
                self.assert_refused(
                    ["later.json", f"{key} is"], "plan", config=self.later(**{key: on}), ego_history="newest"
                )
        self.trainer.run(
            "plan", config=self.later(augment_type="frenet", use_data_augment=False), ego_history="newest"
        )
        self.assert_refused(["train_overrides_json", "--config"], "plan", train_overrides_json="more.json")

    def test_its_schedules_have_its_rates(self):
        rising = [0.1, 0.55, 1]
        for name, flags, shares in (
            ("constant", {}, rising + [1] + [0.1] * 5 + [0.01] * 5),
            ("cosine", {}, rising + [(1 + math.cos(math.pi * i / 11)) / 2 for i in range(11)]),
            ("cosine", {"lr_schedule": "constant"}, [1 / 3, 2 / 3] + [1] * 12),
        ):
            file = self.later(lr_schedule=name, train_epochs=14, warm_up_epoch=3, use_ema=False)
            rates = column(self.trainer.train(config=file, ego_history="newest", **flags), "learning_rate")
            self.assert_close(rates, [0.1 * share for share in shares], 1e-6)


class Forms(Planner):
    def test_each_is_kept_in_the_checkpoint_and_changes_the_prediction(self):
        form = dict(zip(FORM, ("oldest", True, True, True), strict=True))
        run = self.trainer.train(lr_schedule="constant", warm_up_epoch=0, learning_rate=0.01, **form)
        flags = {
            "valid_set_list": "synthetic:2:2",
            "init_model_path": run / "latest.safetensors",
            "use_amp": False,
        }
        want = self.trainer.figures("eval", **flags, **form)["ade"]
        self.assertEqual(self.trainer.figures("eval", **flags, config=None)["ade"], want)
        for key, usual in zip(FORM, ("newest", False, False, False), strict=True):
            self.assertNotEqual(self.trainer.figures("eval", **flags, **{key: usual})["ade"], want, key)

    def test_weights_under_another_form_or_normalisation_get_a_notice(self):
        weights = self.trainer.train(max_steps=1, ego_history="oldest") / "latest.safetensors"
        flags = {"init_model_path": weights, "valid_set_list": "synthetic:1:2"}
        tuned = flags | {"save_dir": "tuned", "max_steps": 1, "encoder_drop_path_rate": 0.3}
        self.assertNotIn("were trained with", self.trainer.run(**tuned).stderr)
        other = self.write_json("other.json", {"ego": POSE, "neighbor": POSE})
        said = self.trainer.run("eval", ego_history="newest", normalization_file_path=other, **flags).stderr
        self.assertIn('other settings: ego_history is "newest", but was "oldest"\n', said)
        self.assertRegex(said, "other.json: .* another normalisation, such as that of ego_agent_past")
        same = json.loads(harness.Tensors(weights).metadata["recipe"])["normalization"]
        said = self.trainer.run(
            "eval", normalization_file_path=self.write_json("same.json", same), **flags
        ).stderr
        self.assertNotIn("were trained with", said)

    def assert_only_normalised_keys_are_finite(self, **flags):
        flags |= {"config": None, "train_set_list": "synthetic:2", "batch_size": 2, "max_steps": 1}
        plain, normalised = (
            column(self.trainer.train(**flags, use_prenorm_kv_self_attention=on), "gradient_norm")[0]
            for on in (False, True)
        )
        self.assertFalse(math.isfinite(plain))
        self.assertLess(normalised, 100)

    def test_normalised_keys_keep_the_gradient_of_a_deep_narrow_fusion_finite(self):
        self.assert_only_normalised_keys_are_finite(
            encoder_fusion_depth=128, hidden_dim=64, lane_num=4, agent_num=4
        )

    @harness.slow
    def test_normalised_keys_keep_it_finite_at_depth_64_and_the_default_width(self):
        self.assert_only_normalised_keys_are_finite(encoder_fusion_depth=64)

    def test_tracks_have_no_oldest_form(self):
        flags = {"config": None, "data_format": "tracks", "ego_history": "oldest"}
        self.assert_refused(["ego_history", "tracks"], "plan", **flags)


class BeforeTheFixes(Planner):
    def as_of_the_release_before(self, run):
        """Remove use_augment_fixes from a run's files."""
        args = read_json(run / "args.json")
        del args["use_augment_fixes"]
        self.write_json(run / "args.json", args)
        raw, count = re.subn(
            rb',\s*\\"use_augment_fixes\\": ?false',
            lambda found: b" " * len(found[0]),
            (run / "latest.safetensors").read_bytes(),
        )
        self.assertEqual(count, 1)
        raw = bytearray(raw)
        digits = slice(*re.search(rb'"mixtrain_crc32":"(\w{8})"', raw).span(1))
        raw[digits] = b"00000000"
        raw[digits] = b"%08x" % zlib.crc32(raw)
        (run / "latest.safetensors").write_bytes(raw)
        return run

    def test_the_setting_gives_the_targets_of_the_release_before(self):
        flags = {"learning_rate": 0, "augment_prob": 1, "train_set_list": "synthetic:7:1", "batch_size": 7}
        old, new = (
            column(self.trainer.train(**flags, use_augment_fixes=fixes), "ego_planning_loss")
            for fixes in (False, True)
        )
        self.assert_close(old, [1.25661528, 1.26777852, 1.26416922], 1e-6)  # from 7cea934
        self.assertGreater(math.dist(old, new), 1e-4)

    def test_a_run_goes_on_as_it_began_and_its_weights_start_a_run_with_the_fixes(self):
        self.trainer.flags |= {"augment_prob": 1}
        whole, fixed = (
            dict(Tensors(self.trainer.train(use_augment_fixes=fixes) / "latest.safetensors"))
            for fixes in (False, True)
        )
        self.assertTrue(whole != fixed)
        cut = self.as_of_the_release_before(self.trainer.train(use_augment_fixes=False, max_steps=1))
        replay = self.trainer.train(config=cut / "args.json", max_steps=0)
        branch = self.trainer.train(resume_model_path=cut / "latest.safetensors")
        self.assert_refused(
            ["use_augment_fixes is true, but was false"], save_dir=cut, use_augment_fixes=True
        )
        self.trainer.run(save_dir=cut, max_steps=2)
        self.trainer.run(save_dir=cut)
        for run in (replay, branch, cut):
            self.assertTrue(dict(Tensors(run / "latest.safetensors")) == whole, run)
        tuned = self.trainer.train(init_model_path=cut / "latest.safetensors", max_steps=1)
        self.assertEqual(self.saved(tuned, "use_augment_fixes"), [True])


class Warnings(Planner):
    def test_a_mixer_that_nobody_chose_is_named(self):
        flags = {key: v for key, v in SMALL.items() if "_mixer_" not in key} | {"config": None}
        flags |= {"model": "diffusion_planner", "exp_name": "run", "max_steps": 1}
        self.assertIn("--encoder_mixer_hidden_dim 128", self.trainer.run(**flags, save_dir="run").stderr)
        for chosen in ({"encoder_mixer_hidden_dim": 32}, {"init_model_path": "run/latest.safetensors"}):
            self.assertNotIn("Mixer has", self.trainer.run("plan", **flags, **chosen).stderr)

    def test_a_short_run_is_told_its_rates_and_a_way_out_that_works(self):
        start = self.trainer.train(train_epochs=12) / "latest.safetensors"
        for i, (flags, phrase) in enumerate(
            (
                ({"train_epochs": 3}, "its rate is 0.001 throughout"),
                ({"train_epochs": 8}, "its rate is 0.01 up to epoch 3, and then 0.001"),
                ({"train_epochs": 12}, "peaks at 0.0325"),
                ({"train_epochs": 16, "resume_model_path": start}, "its rate is 0.001 throughout"),
            )
        ):
            steps = 13 if "resume_model_path" in flags else 1
            self.assertIn(
                phrase, said := self.trainer.run(**flags, max_steps=steps, save_dir=f"run{i}").stderr
            )
        way_out = re.search("for the whole rate, give (.*)", said)[1].split()
        self.assertNotIn("staged lowers", self.trainer.run(*way_out, **flags, save_dir="whole").stderr)
        self.assert_close([row["learning_rate"] for row in read_log(self.folder / "whole")], [0.1] * 4, 1e-7)
        self.assertNotIn("staged lowers", self.trainer.run(train_epochs=15, max_steps=1).stderr)


harness.main()
