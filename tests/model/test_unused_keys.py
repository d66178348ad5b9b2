"""Every key against every command: it is either reported as having no effect, or it has one.

The keys and the commands come from --help, so a new one is tested as soon as it exists.
"""

import json
import re
import shutil
import subprocess

import harness
from harness import SOURCE, TRAINER, Tensors, read_json, results_in
from scene_file import Array, write_scene

COMMANDS = [
    "train",
    "plan",
    "eval",
    "predict --out out.npz",
    "probe --out out.safetensors",
    "probe --dropout --out out.safetensors",
    "bench",
    "bench --data_only",
    "pack --out out.pack",
    "normalize --out out.json",
    "tune",
]
COMMANDS_TESTED_APART = {"compare", "selftest", "tokenize"}
# Their results are times, which show few of a key's effects.
TIMED = ("bench", "tune")
TIMES = re.compile(r"_ms$|_per_s$|_per_cpu_s$|^seconds$|^threads$|^peak_resident_bytes$")

COMMON = {
    "device": "cpu",
    "num_threads": 1,
    "num_workers": 1,
    "train_set_list": "synthetic:7:1",
    "valid_set_list": "synthetic:3:2",
    "save_dir": "run",
    "batch_size": 3,
    "train_epochs": 12,
    "max_steps": 4,
    "warm_up_epoch": 0,
    "lr_schedule": "cosine",
    "learning_rate": 0.01,
    "max_grad_norm": 0.01,
    "use_amp": False,
    "use_ema": True,
    "drop_last": False,
    "validate_first": False,
}
SCENES = {
    "encoder_mixer_hidden_dim": 4,
    "encoder_mixer_token_dim": 4,
    "hidden_dim": 8,
    "num_heads": 2,
    "encoder_fusion_depth": 1,
    "use_rope": True,
    "agent_num": 3,
    "static_objects_num": 1,
    "lane_num": 4,
    "route_num": 2,
    "polygon_num": 1,
    "line_string_num": 2,
    "time_len": 7,
    "future_len": 10,
    "lane_len": 5,
    "polygon_len": 4,
    "line_string_len": 3,
}
PLANNER = {"model": "diffusion_planner", "decoder_depth": 1, "num_refine": 4, "road_border_margin": 30}
SAMPLING = {"num_samples": 1}
USUAL_REFINING = {"num_refine": 20, "future_len": 22}
CLIPS = {"model": "patch_mixer", "patch_size": 2, "hidden_dim": 64, "channel_mlp_dim": 4}
SEQUENCES = {"model": "sequence_mixer", "hidden_dim": 8, "num_tokens": 4}
TABLES = {"data_format": "tracks", "train_set_list": "tracks.csv", "valid_set_list": "tracks.csv"}
IMAGES = {"train_set_list": "images.npz", "valid_set_list": "images.npz"}
SERIES = {"train_set_list": "series.csv", "valid_set_list": ""}
# Each model with its switches on, and with them off.
VARIANTS = {
    "scenes": SCENES | {"model": "scene_encoder"},
    "tracks": SCENES | TABLES | {"model": "scene_encoder", "use_rope": False, "use_ema": False},
    "planner": SCENES | PLANNER | SAMPLING,
    "plain planner": SCENES
    | PLANNER
    | {"use_data_augment": False, "predicted_neighbor_num": 0}
    | USUAL_REFINING,
    "unperturbed planner": SCENES
    | PLANNER
    | {"augment_prob": 0, "coeff_position_lon_loss": 0}
    | USUAL_REFINING,
    "tokens": SCENES | {"model": "token_planner", "decoder_depth": 1, "max_action_tokens": 8},
    "series": SERIES | {"model": "sequence_mixer", "time_len": 8, "future_len": 2, "patch_len": 2},
    "mixer": CLIPS | IMAGES | {"mixer_depth": 1, "save_every_steps": 0},
    "sequences": SEQUENCES | {"task": "sequence", "mixer_depth": 1, "use_rope": True},
    "plain sequences": SEQUENCES | {"task": "classes", "mixer_depth": 0},
    "attention": CLIPS
    | {"mixer_depth": 0, "attention_depth": 1, "sampled_frames": 2}
    | {"num_frames": 4, "image_height": 6, "image_width": 6},
    "plain attention": CLIPS
    | IMAGES
    | {"mixer_depth": 0, "attention_depth": 1, "use_rope": False, "bucket_lengths": "2,4"},
}
# Other values than a variant's, for keys whose range and default suggest no good one.
OTHER_VALUES = {
    "train_set_list": "synthetic:5:3",
    "valid_set_list": "synthetic:4:4",
    "valid_share": 0.3,
    "save_dir": "elsewhere",
    "init_model_path": "weights.safetensors",
    "resume_model_path": "weights.safetensors",
    "algorithm_cache": "cache.json",
    "normalization_file_path": "normalization.json",
    "tokenizer_path": "absent",
    "cpu_instructions": "portable",
    "memory_budget": "1MiB",
    "batch_size": 2,
    "micro_batch_size": 1,
    "max_steps": 3,
    "save_every_steps": 1,
    "save_utd": 1,
    "bucket_growth": 3,
    "warm_up_epoch": 3,
    "adam_epsilon": 0.1,
    "freeze": "encoder.",
    "lr_multipliers": "encoder.fusion.=0.5",
    "best_metric": "loss",
    "hidden_dim": 128,
    "num_heads": 1,
    "encoder_mixer_hidden_dim": 6,
    "history_steps": 2,
    "encoder_drop_path_rate": 0,
    "decoder_drop_path_rate": 0,
    "ego_history_dropout_rate": 0,
    "alpha_neighbor_loss": 0,
    "neighbor_collision_margin_vehicle": 200,
    "predicted_neighbor_num": 1,
    "ego_prediction_horizon": 3,
    "coeff_timestep": "1,2",
    "coeff_velocity": 50,
    "tokenizer_vocab_size": 256,
    "tokenizer_fit_samples": 1,
    "track_columns": "id,frame,x,y",
    "track_frame_step": 2,
    "rope_max_frames": 64,
    "rope_max_rows": 64,
    "rope_max_cols": 64,
    "image_height": 8,
    "image_width": 8,
    "bucket_lengths": "3,5",
    "pixel_mean": 0.5,
    "pixel_std": 2,
    "train_pixel_range": "0,200",
    "valid_pixel_range": "0,200",
    "indexed_share": 0,
    "sampled_share": 0,
    "target_columns": "b",
    "split_sizes": "20,10",
    "time_column": "none",
    "time_step": 0.5,
    "missing_values": 3,
    "ignore_columns": "b",
}
# Keys that are in use, and whose effect these small runs need not show: it is on speed or memory, on bad,
# larger or more varied data, or on a longer run.
SUBTLE = {
    *(
        "device",
        "device_index",
        "num_threads",
        "num_workers",
        "cpu_instructions",
        "use_fusion",
        "skip_bad_samples",
    ),
    "filter_lists",
    "scan_whole_arrays",
    *("date_order", "repeated_times", "decimal_mark", "time_column", "time_step", "ignore_columns"),
    *("memory_budget", "micro_batch_size", "batch_size", "bucket_growth", "bucket_lengths"),
    *("keep_checkpoints", "rope_max_frames", "rope_max_rows", "rope_max_cols", "image_axes", "sequence_axes"),
    *("best_metric", "best_direction", "early_stopping_patience", "early_stopping_min_delta"),
    *("static_objects_num", "polygon_num", "road_border_n_interp", "check_pixel_scale", "track_columns"),
    *("neighbor_collision_margin_pedestrian", "neighbor_collision_margin_bicycle"),
}
# Keys that a plan depends on only through the survey of the data, or whose files it only checks.
SUBTLE_IN_PLAN = {
    *("seed", "history_steps", "ego_history", "use_ego_history", "track_mirror_prob", "track_noise"),
    *("indexed_share", "sampled_share", "init_model_path", "resume_model_path", "normalization_file_path"),
    *("train_pixel_range", "valid_pixel_range", "split_sizes"),
}
# Shapes that `normalize` holds files to. A synthetic scene follows them, and may measure the same.
SUBTLE_IN_NORMALIZE = {
    "time_len",
    "lane_num",
    "route_num",
    "polygon_len",
    "line_string_num",
    "line_string_len",
}
TOKENIZER_KEYS = {"tokenizer_path", "tokenizer_scale", "tokenizer_vocab_size", "tokenizer_fit_samples"}
NOTICE = re.compile(r"(\w+) has no effect")


def help_text(*words):
    return subprocess.run([TRAINER, "--help", *words], capture_output=True, text=True, check=True).stdout


def reference():
    """Return {heading: {key: (default, what it accepts)}} from the page of settings."""
    sections = re.split(r"^## ", help_text("--markdown"), flags=re.MULTILINE)[1:]
    rows = re.compile(r"^\| `(\w+)` \| (.*?) \| (.*?) \|", re.MULTILINE)
    return {
        re.match(r"[\w ]*`?(\w*)", section)[1] or "common": {
            key: rest for key, *rest in rows.findall(section)
        }
        for section in sections
    }


def other_value(key, value, accepts):
    """Return a value of the key that is not `value`, or None if only a settings file could give one."""
    if key in OTHER_VALUES:
        return OTHER_VALUES[key]
    if accepts == "true or false":
        return not value
    if accepts.startswith("one of: "):
        return next(word for word in reversed(accepts.removeprefix("one of: ").split(", ")) if word != value)
    if accepts.startswith("a whole number"):
        return value + 1
    if accepts.startswith("a number"):
        return value / 2 or 0.5
    assert accepts.startswith("an object"), f"give {key} a value in OTHER_VALUES"
    return None


class Keys(harness.Test):
    def setUp(self):
        super().setUp()
        self.trainer.flags = {"config": None, "device": None, "num_threads": None}
        rows = [f"{t},{i},{0.4 * t + i},{0.01 * i * t * t}" for t in range(19) for i in range(3)]
        (self.folder / "tracks.csv").write_text("\n".join(["frame,id,x,y", *rows]))
        rows = [f"{t},{t % 7},{t * t % 11}" for t in range(40)]
        (self.folder / "series.csv").write_text("\n".join(["time,a,b", *rows]))
        pixels = Array("|u1", (7, 4, 4), [i * 37 % 251 for i in range(7 * 16)])
        labels = Array("<i8", (7,), [i % 3 for i in range(7)])
        write_scene(self.folder / "images.npz", {"images": pixels, "labels": labels})
        pose = {"mean": 1, "std": 3}
        self.write_json("normalization.json", dict.fromkeys(("ego", "neighbor", "ego_agent_past"), pose))

    def reported(self, *words, **flags):
        return set(NOTICE.findall(self.trainer.run(*words, **flags).stderr))


class Matrix(Keys):
    def prepare(self, variant):
        """Train the weights that eval and predict read. Return each key's value and another, as two dicts."""
        self.write_json("settings.json", COMMON | VARIANTS[variant])
        shutil.rmtree(self.folder / "trained", ignore_errors=True)
        self.trainer.run(config="settings.json", save_dir="trained", max_steps=2)
        other = self.trainer.train(config="settings.json", max_steps=1)
        shutil.copy(other / "latest.safetensors", self.folder / "weights.safetensors")
        self.has_sample_files = "planner" in variant
        args = read_json(self.folder / "trained/args.json") | COMMON | VARIANTS[variant]
        page = reference()
        own = page[args["model"]]
        keys = {key: row for table in (*page.values(), own) for key, row in table.items() if key in args}
        others = {key: other_value(key, args[key], accepts) for key, (_, accepts) in keys.items()}
        return args, {key: value for key, value in others.items() if value is not None}

    def outcome(self, command, **flags):
        """Return the keys that a command reports, and all that it prints and writes, apart from times."""
        for path in (self.folder / "run", self.folder / "elsewhere"):
            shutil.rmtree(path, ignore_errors=True)
        for path in self.folder.glob("out.*"):
            path.unlink()
        if command.startswith(("eval", "predict")):
            shutil.copytree(self.folder / "trained", self.folder / "run")
        if command.startswith("predict") and self.has_sample_files:
            command += " --save_predictions_dir elsewhere/scenes"
        words = self.trainer.command(*command.split(), "--json", config="settings.json", **flags)
        done = subprocess.run(words, cwd=self.folder, capture_output=True, text=True, check=False)
        result = {"status": done.returncode} | {p.name: p.read_bytes() for p in self.folder.glob("out.*")}
        if done.returncode == 0:
            result |= {name: v for name, v in json.loads(done.stdout).items() if not TIMES.search(name)}
        result |= {path.name: path.read_text() for path in self.folder.glob("elsewhere/valid_dict.json")}
        result["overrides the tokenizer"] = "whatever the tokenizer_* keys say" in done.stderr
        if command == "train" and (self.folder / "run/train_log.tsv").exists():
            result["files"] = sorted(path.name for path in (self.folder / "run").iterdir())
            result["log"] = results_in(self.folder / "run")
            result["tensors"] = dict(Tensors(self.folder / "run/latest.safetensors"))
        return set(NOTICE.findall(done.stderr)), result

    def cases(self, variants):
        """Yield each command with its usual result, the keys that it reports, and other values for all."""
        for variant in variants:
            args, others = self.prepare(variant)
            for command in COMMANDS:
                if command.startswith(("pack", "normalize")) and not {"scenes", "planner", "tokens"} & {
                    *variant.split()
                }:
                    continue  # the others have no normalisation file, and what they pack is tested apart
                quiet, usual = self.outcome(command)
                self.assertEqual((variant, command, quiet, usual["status"]), (variant, command, set(), 0))
                given = {key: args[key] for key in others if args[key] not in (None, [])}
                reported = self.outcome(command, **given)[0]
                for key in others.keys() - given.keys():
                    reported |= self.outcome(command, **given | {key: others[key]})[0] & {key}
                yield f"{variant}: {command}", command, usual, reported, others

    def test_every_command_is_here(self):
        listed = re.findall(r"^  (\w+) +[A-Z]", help_text().split("\n\n")[1], re.MULTILINE)
        self.assertEqual(set(listed), {command.split()[0] for command in COMMANDS} | COMMANDS_TESTED_APART)

    def check_reported_keys(self, variants):
        for name, command, usual, reported, others in self.cases(variants):
            with self.subTest(name):
                # With this key as its only flag, pack takes that set.
                changed = {key: others[key] for key in reported - {"valid_set_list"}}
                self.assertIn("tune_seconds", changed)
                if "track_frame_step" in changed:  # the two are refused together, even where neither is used
                    changed.pop("track_max_gap", None)
                if self.outcome(command, **changed)[1] != usual:
                    used = [k for k, v in changed.items() if self.outcome(command, **{k: v})[1] != usual]
                    self.fail(f"some of the reported keys have an effect: {used}")

    def test_a_reported_key_changes_nothing(self):
        self.check_reported_keys(["tracks", "planner", "tokens", "mixer", "sequences"])

    @harness.slow
    def test_a_reported_key_changes_nothing_under_other_settings(self):
        self.check_reported_keys(VARIANTS.keys() - {"tracks", "planner", "tokens", "mixer", "sequences"})

    @harness.slow
    def test_any_other_key_changes_the_result_or_is_refused(self):
        # A key must show its effect on a command in at least one of the variants that do not report it.
        shown, unshown = set(), set()
        for _, command, usual, reported, others in self.cases(VARIANTS):
            keys = others.keys() - reported - SUBTLE - (SUBTLE_IN_PLAN if command == "plan" else set())
            keys -= SUBTLE_IN_NORMALIZE if command.startswith("normalize") else set()
            keys -= TOKENIZER_KEYS if usual["overrides the tokenizer"] else set()
            for key in () if command.startswith(TIMED) else keys:
                if (command, key) not in shown:
                    has_effect = self.outcome(command, **{key: others[key]})[1] != usual
                    (shown if has_effect else unshown).add((command, key))
        self.assertFalse(sorted(unshown - shown), "these are neither reported nor seen to have an effect")


class Notices(Keys):
    def settings(self, **changes):
        return self.write_json("settings.json", COMMON | VARIANTS["scenes"] | changes)

    def test_a_flag_of_another_command_says_whose_it_is(self):
        said = self.trainer.run("eval", config=self.settings(), learning_rate=0.5, max_steps=1).stderr
        self.assertIn("command line: learning_rate has no effect on eval; it is for train, bench\n", said)
        self.assertIn("max_steps has no effect on eval", said)

    def test_a_key_that_another_switches_off_says_which(self):
        for changes, cause in (
            ({"ema_decay": 0.5, "use_ema": False}, "ema_decay has no effect, as use_ema is false"),
            ({"track_noise": 0.5}, "track_noise has no effect, as data_format is scenes"),
            ({"rope_theta": 50, "use_rope": False}, "rope_theta has no effect, as use_rope is false"),
        ):
            with self.subTest(cause):
                shutil.rmtree(self.folder / "run", ignore_errors=True)
                said = self.trainer.run(config=self.settings(**changes)).stderr
                self.assertIn(f"settings.json: {cause}", said)
                self.assertEqual(self.reported(config="run/args.json"), set())
                self.assertIn(f"line: {cause}", self.trainer.run(config="run/args.json", **changes).stderr)

    def test_a_default_in_a_file_and_an_empty_flag_are_no_news(self):
        config = self.settings(use_ema=False, ema_decay=0.999, algorithm_cache="off")
        self.assertEqual(self.reported(config=config), set())
        self.assertEqual(self.reported("eval", config=config, train_set_list=""), set())

    def test_a_run_s_own_file_suits_every_command(self):
        self.trainer.run(config=self.settings())
        for command in COMMANDS:
            self.assertEqual(self.reported(*command.split(), config="run/args.json"), set(), command)

    def test_the_ready_settings_are_quiet(self):
        for path in SOURCE.glob("models/*/*.json"):
            flags = {"train_set_list": "", "valid_set_list": "", "batch_size": 1}
            self.assertEqual(self.reported("plan", config=path, device="cpu", **flags), set(), path)

    def test_weights_that_the_user_names_leave_save_dir_unread(self):
        self.trainer.run(config=self.settings())
        flags = {"config": "settings.json", "init_model_path": "run/latest.safetensors"}
        self.assertEqual(self.reported("eval", save_dir="run", **flags), {"save_dir"})
        self.trainer.run(save_dir="tuned", **flags)
        self.assertEqual(self.reported("eval", config="tuned/args.json", save_dir="tuned"), set())

    def test_selftest_uses_only_the_device_s_keys(self):
        page = reference()
        del page["tokenize"]
        flags = {key: default for table in page.values() for key, (default, _) in table.items()}
        flags |= {"device": "cpu", "num_threads": 1}
        with self.trainer.started("selftest", **flags) as process:
            process.stdout.readline()  # the notices come before the first check
            process.kill()
            reported = set(NOTICE.findall(process.stderr.read()))
        self.assertEqual(flags.keys() - reported, {"device", "num_threads", "cpu_instructions"})

    def test_tokenize_reports_the_keys_of_its_other_modes(self):
        actions = Array("<f4", (4, 3, 2), [i % 7 / 7 for i in range(24)])
        write_scene(self.folder / "actions.npz", {"actions": actions})
        files = {"tokenizer_path": "tokenizer", "in": "actions.npz"}
        fitting = {"scale": 5, "vocab_size": 300}
        shape = {"time_horizon": 3, "action_dim": 2}
        framing = {"prefix": 900, "suffix": 901, "lm_vocab_size": 800, "skip_tokens": 1}
        framing |= {"max_action_tokens": 20, "allow_truncation": True}
        encoding = {"chunk_stride": 2, "allow_dropped_bytes": True}
        flags = files | shape | framing | encoding
        self.assertEqual((flags | fitting).keys(), reference()["tokenize"].keys())
        self.assertEqual(
            self.reported("tokenize", "--fit", out="ids.npz", **flags | fitting), {"chunk_stride"}
        )
        self.assertEqual(self.reported("tokenize", **flags), {*framing, "chunk_stride"})
        self.assertEqual(
            self.reported("tokenize", "--decode", **flags | {"in": "ids.npz"}), {*framing, *encoding}
        )
        for key, value in fitting.items():
            self.assert_refused([key, "--fit"], "tokenize", **files | {key: value})


class OnGpu(harness.OnStandIn, Keys):
    def test_the_keys_of_the_other_back_end_are_reported(self):
        config = self.write_json("settings.json", COMMON | VARIANTS["mixer"] | {"use_fusion": False})
        flags = {"num_threads": 1, "cpu_instructions": "portable", "algorithm_cache": "off", "save_dir": "a"}
        flags |= {"device_index": 0}
        for device, reported in (
            ("cuda", {"num_threads", "cpu_instructions"}),
            ("auto", {"num_threads", "cpu_instructions"}),
            ("cpu", {"algorithm_cache", "save_dir", "device_index"}),
        ):
            self.assertEqual(self.reported("probe", config=config, out="o", device=device, **flags), reported)


harness.main()
