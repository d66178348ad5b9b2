"""Commands, flags, exit statuses, and what goes to standard output and standard error."""

import contextlib
import json
import os
import pty
import re
import struct
import subprocess
import termios
from fcntl import ioctl

import harness
from harness import CONFIG, column

BARE = {"config": None, "device": None, "num_threads": None}
PROGRESS = r"epoch \d+  step (\d+)/4  loss \d\.\d{4}  \d+ samples/s  \d+:\d\d:\d\d left"

BAD_WORDS = [
    ([], "nothing to do"),
    (["trian"], 'unknown command "trian"; the nearest is "train"'),
    (["settings.json"], "settings go in --config FILE"),
    (["evl", "--help"], 'the nearest is "eval"'),
    (["--help", "--model", "planner"], "expected one of: scene_encoder"),
    (["plan", "settings.json"], '"settings.json" follows the command "plan"'),
    (["eval", "runs/first"], "try: trainer eval --config RUN/args.json"),
    (["plan", "--seed"], "--seed needs a value"),
    (["plan", "--use_amp", "--json"], "--use_amp needs a value, as in --use_amp true"),
    (["tokenize", "--allow_dropped_bytes"], "as in --allow_dropped_bytes true"),
    (["plan", "--config"], "as in --config FILE"),
    (["plan", "--jsno"], "unknown flag --jsno; the nearest is --json"),
    (["plan", "--quiet"], "unknown flag --quiet; trainer COMMAND --help"),
    (["plan", "-seed", "3"], '"-seed": flags have two dashes'),
    (["compare", "--", "--json"], "--json: cannot be found"),
    (["plan", "--json=yes"], "--json takes no value"),
    (["plan", "--config", CONFIG, "--config", CONFIG], "--config is given twice"),
    (["plan", "--config", "absent.json"], "absent.json: cannot open"),
    (["plan", "--out", "a"], "belongs to predict, compare, pack, normalize, probe and tokenize, not to plan"),
    (["plan", "--dropout"], "--dropout belongs to probe, not to plan"),
    (["probe", "--config", CONFIG], "probe needs --out"),
    (["train"], "train_set_list is not set"),
    (["eval"], "valid_set_list is not set"),
    (["plan", "--batchsize", "3"], 'command line: unknown key "batchsize"; the nearest is "batch_size"'),
    (
        ["plan", "--learning_rate", "-1e-3"],
        'command line: learning_rate is "-1e-3"; expected a number from 0',
    ),
]

BAD_SETTINGS = [
    ({"hiden_dim": 8}, 'unknown key "hiden_dim"; the nearest is "hidden_dim"'),
    ({"batch_size": 0}, "batch_size is 0; expected a whole number from 1"),
    ({"model": "planner"}, 'model is "planner"; expected one of: scene_encoder'),
    ({"encoder_drop_path_rate": 1}, "encoder_drop_path_rate is 1; expected a number from 0 to below 1"),
    ({"hidden_dim": 100}, "expected a multiple of num_heads, which is 8 (defaults)"),
    ({"use_rope": True, "encoder_mixer_hidden_dim": 7}, "encoder_mixer_hidden_dim is 7; expected an even"),
]


def read_terminal(descriptor):
    shown = b""
    with contextlib.suppress(OSError):  # how a terminal says that its other end has closed
        while chunk := os.read(descriptor, 4096):
            shown += chunk
    return shown.decode().replace("\r\n", "\n")


class Arguments(harness.Test):
    def test_bad_words(self):
        for words, phrase in BAD_WORDS:
            with self.subTest(phrase):
                self.assert_refused([phrase], *words, **BARE)

    def test_bad_settings_name_their_file(self):
        for settings, phrase in BAD_SETTINGS:
            with self.subTest(phrase):
                path = self.write_json("settings.json", settings)
                self.assert_refused([path, phrase], config=path)

    def test_flags_override_the_file_in_any_place_and_spelling(self):
        for words in (
            ["--batch_size", "2", "--config", CONFIG, "plan"],
            ["plan", f"--config={CONFIG}", "--batch-size=2"],
            ["--batch_size", "1", "plan", "--config", CONFIG, "--batch_size", "2"],
        ):
            self.assertEqual(self.trainer.figures(*words, config=None)["micro_batch_size"], 2)

    def test_a_key_that_is_given_twice_gets_a_notice(self):
        words = ["--freeze", "encoder.", "--freeze", "head.", "--seed", "1", "--seed", "1"]
        said = self.trainer.run("plan", *words, batch_size=2).stderr
        self.assertIn('--freeze is given twice, so "head." replaces "encoder."; a list has commas', said)
        self.assertEqual(said.count("twice"), 1)

    def test_a_runs_folder_stands_for_its_settings(self):
        run = self.trainer.train(max_steps=1)
        self.assertEqual(
            self.trainer.figures("eval", config=run), self.trainer.figures("eval", config=run / "args.json")
        )
        self.assert_refused(["args.json: is an input"], "probe", config=run, out=run / "args.json")
        self.assert_refused(["is a folder"], "eval", config=self.folder)

    def test_version(self):
        for word in ("--version", "version"):
            self.assertRegex(self.trainer.run(word, **BARE).stdout, r"^mixtrain \d+\.\d+")

    def test_auto_on_the_cpu_gives_one_line_and_no_advice(self):
        said = self.trainer.run("plan", device="auto").stderr
        if "device: CPU" not in said:
            self.skipTest("this machine has a GPU")
        self.assertEqual(len(re.findall("^.*(?:device|CUDA|GPU|driver).*", said, re.MULTILINE)), 1)
        self.assertNotRegex(said, "install|configure|needs")
        self.assertRegex(
            self.trainer.run("eval", device="cuda", status=1).stderr, "install|need|update|build"
        )


class Results(harness.Test):
    def test_json_and_text_give_the_same_figures(self):
        for command in ("plan", "eval"):
            lines = (line.split() for line in self.trainer.run(command).stdout.splitlines())
            text = {name: float(value) for name, value in lines}
            self.assert_close(text, self.trainer.figures(command), 1e-5)

    def test_a_terminal_gets_sizes_in_mib(self):
        ours, theirs = pty.openpty()
        self.addCleanup(os.close, ours)
        flags = {"device": "cuda", "batch_size": 64, "train_set_list": "synthetic:64"}
        subprocess.run(
            self.trainer.command("plan", **flags), stdout=theirs, stderr=subprocess.PIPE, check=True
        )
        os.close(theirs)
        shown = dict(line.split(maxsplit=1) for line in read_terminal(ours).splitlines())
        plan = self.trainer.figures("plan", **flags)
        self.assertEqual(shown.keys(), plan.keys())
        for name in ("arena_bytes", "host_bytes", "bytes_per_step"):
            self.assertEqual(shown[name], f"{plan[name] / 2**20:.1f} MiB")
        self.assertEqual(shown["parameters"], str(plan["parameters"]))

    def test_plan_sizes_a_gpu_run_on_any_machine(self):
        plan = self.trainer.figures("plan", device="cuda")
        self.assertEqual(plan["parameters"], len(harness.Tensors(harness.WEIGHTS).joined("")))
        self.assertGreater(plan["arena_bytes"], 4 * 4 * plan["parameters"])
        for name in ("host_bytes", "flops_per_step", "bytes_per_step", "kernels_per_step", "buckets"):
            self.assertGreater(plan[name], 0)

    def test_training_prints_the_end_of_its_log(self):
        result, save_dir = self.trainer.figures(save_dir="run", max_steps=3), self.folder / "run"
        self.assertEqual(result["steps"], 3)
        self.assertEqual(result["train_loss"], column(save_dir, "loss")[-1])
        self.assertEqual(result["ade"], column(save_dir, "valid_ade")[-1])

    def test_a_figure_that_is_not_finite_is_null_in_json(self):
        weights = harness.Tensors(harness.WEIGHTS)
        weights["head.fc2.bias"][0] = 3e38
        result = self.trainer.figures("eval", init_model_path=weights.save(self.folder / "huge.safetensors"))
        self.assertIsNone(result["loss"])

    def test_a_result_that_cannot_be_written_is_a_failure(self):
        with open("/dev/full", "w") as full:
            done = subprocess.run(
                self.trainer.command("plan"), stdout=full, stderr=subprocess.PIPE, text=True
            )
        self.assertEqual(done.returncode, 1)
        self.assertIn("cannot write the result", done.stderr)


class Progress(harness.Test):
    def on_terminal(self, kind, columns):
        """Return what four steps write to a terminal on standard error."""
        ours, theirs = pty.openpty()
        self.addCleanup(os.close, ours)
        ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))
        command, env = self.trainer.command("--json", max_steps=4), os.environ | {"TERM": kind}
        with subprocess.Popen(
            command, cwd=self.folder, env=env, stdout=subprocess.PIPE, stderr=theirs
        ) as child:
            os.close(theirs)
            shown = read_terminal(ours)
            self.assertEqual(json.load(child.stdout)["steps"], 4)
        return shown

    def assert_plain(self, text):
        self.assertNotRegex(text, "[\r\033]")
        steps = re.findall(f"^{PROGRESS}$", text, re.MULTILINE)
        self.assertEqual(steps[:1] + steps[-1:], ["1", "4"])
        self.assertEqual(re.findall(r"^epoch (\d)  validation: .* ade \d", text, re.MULTILINE), ["1", "2"])

    def test_a_pipe_or_a_dumb_terminal_gets_plain_lines(self):
        self.assert_plain(self.trainer.run(max_steps=4, save_dir="piped").stderr)
        self.assert_plain(self.on_terminal("dumb", 80))

    def test_a_terminal_gets_one_line_that_is_rewritten_and_cleared(self):
        text = self.on_terminal("xterm", 100)
        steps = re.findall(f"\r{PROGRESS}\033\\[K(?=\r)", text)
        self.assertEqual(steps[:1] + steps[-1:], ["1", "4"])
        self.assertIn("\r\033[Kepoch 2  validation:", text)

    def test_that_line_never_wraps(self):
        lines = re.findall("\r(epoch[^\033]*)\033", self.on_terminal("xterm", 30))
        self.assertEqual({len(line) for line in lines}, {29})


harness.main()
