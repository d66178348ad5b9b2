"""--help in its forms, and the pages that are made from the same tables."""

import os
import re
import subprocess

import harness
from harness import BUILD, SOURCE, WEIGHTS, read_json

BARE = {"config": None, "device": None, "num_threads": None}


def entries(text):
    """Return {flag or key: what follows it} from a command's help."""
    return dict(re.findall(r"^  --(\w+) ?(\S*)", text, re.MULTILINE))


class Help(harness.Test):
    flags = BARE

    def help(self, *words, **flags):
        return self.trainer.run(*words, "--help", **flags).stdout

    def commands(self):
        return re.findall(r"^  (\w+)  ", self.help(), re.MULTILINE)

    def models(self):
        return re.findall(r"\w+", re.search(r"^Models: ((\w+,\s+)*\w+)", self.help(), re.MULTILINE)[1])

    def test_the_overview_fits_one_screen(self):
        lines = self.help().splitlines()
        self.assertLessEqual(len(lines), 23)
        self.assertLess(max(map(len, lines)), 80)
        self.assertLessEqual({"train", "eval", "predict", "selftest"}, set(self.commands()))

    def test_a_command_shows_itself_and_only_its_own_flags(self):
        for command in self.commands():
            text = self.help(command, model="diffusion_planner")
            self.assertTrue(text.startswith(f"Usage: trainer {command} "), text)
            self.assertLess(max(map(len, text.splitlines())), 80, command)
            self.assertEqual("profile" in entries(text), command == "bench")
            self.assertEqual("chunk_stride" in entries(text), command == "tokenize")
        for words in (("plan", "-h"), ("help", "plan")):
            self.assertEqual(self.trainer.run(*words).stdout, self.help("plan"))

    def test_a_command_leaves_out_the_keys_that_it_reports_as_unused(self):
        args = read_json(self.trainer.train(config=harness.CONFIG, device="cpu", max_steps=1) / "args.json")
        given = {key: value for key, value in args.items() if isinstance(value, str | int | float)}
        for words in (("eval",), ("plan",), ("pack", "--out", "set")):
            unused = re.findall(r"(\w+) has no effect on", self.trainer.run(*words, **given).stderr)
            shown = entries(self.help(words[0], model=args["model"]))
            self.assertEqual(given.keys() - shown.keys(), set(unused), words)
            self.assertIn("learning_rate", unused)

    def test_some_command_shows_every_key(self):
        keys = set(re.findall(r"^\| `(\w+)`", self.help("--markdown"), re.MULTILINE))
        for command in self.commands():
            for model in self.models():
                keys -= entries(self.help(command, model=model)).keys()
        self.assertEqual(keys, set())

    def test_keys_come_by_model(self):
        self.assertFalse({"lane_num", "patch_size"} & entries(self.help("train")).keys())
        for words in ((), ("train",)):
            shown = entries(self.help(*words, model="patch_mixer"))
            self.assertEqual(shown["patch_size"], "4")
            self.assertNotIn("lane_num", shown)
            self.assertIn("lane_num", entries(self.help(*words, model="token_planner")))

    def test_a_models_own_default_is_shown(self):
        self.assertEqual(entries(self.help("train"))["learning_rate"], "1e-4")
        self.assertEqual(entries(self.help("train", model="patch_mixer"))["learning_rate"], "1e-3")

    def test_the_model_is_that_of_the_settings_even_if_they_have_faults(self):
        faulty = {"model": "patch_mixer", "patchsize": 2, "batch_size": 0, "init_model_path": "absent"}
        for config in (SOURCE / "models/patch_mixer/moving-square.json", self.write_json("a.json", faulty)):
            self.assertEqual(self.help(config=config), self.help(model="patch_mixer"))
        self.assertEqual(self.help(init_model_path=WEIGHTS), self.help(model="scene_encoder"))
        done = self.trainer.run("plan", "--help", config="absent.json")
        self.assertEqual(done.stdout, self.help("plan"))
        self.assertIn("absent.json: cannot open", done.stderr)

    def test_the_generated_pages_are_current(self):
        for flag, path in (("--markdown", "docs/settings.md"), ("--man", "src/cli/trainer.1")):
            self.assertTrue(
                (SOURCE / path).read_text() == self.help(flag), f"run: trainer --help {flag} >{path}"
            )

    def test_the_man_page_has_every_command_flag_and_key(self):
        page = self.help("--man")
        names = set(re.findall(r"^\| `(\w+)`", self.help("--markdown"), re.MULTILINE))
        for command in self.commands():
            self.assertIn(f".SS\n{command} ", page)
            names |= entries(self.help(command)).keys()
        self.assertEqual(names - set(re.findall(r"^\\fB\\-\\-(\w+)", page, re.MULTILINE)), set())

    def test_the_man_page_is_installed(self):
        environment = {name: value for name, value in os.environ.items() if not name.startswith("MAKE")}
        command = ["make", "-C", BUILD, "install-man", f"prefix={self.folder}"]
        subprocess.run(command, env=environment, check=True, capture_output=True)
        self.assertEqual((self.folder / "share/man/man1/trainer.1").read_text(), self.help("--man"))


harness.main()
