"""The twin and the converter on Diffusion Planner's later forms and keys. `tools/check pytorch` runs this."""

import itertools
import math
import re

import harness
import planner_case as case
import torch
from converted_runs import Trained
from harness import SCENES, read_json

from mixtrain.convert import keys
from mixtrain.convert.arguments import FORM_KEYS
from mixtrain.convert.state import read_checkpoint
from mixtrain.twin.augment import augment
from mixtrain.twin.model import build_model, probe
from mixtrain.twin.scenes import load_batch, read_scene
from mixtrain.twin.settings import PATHS, read_settings


class LaterUpstream(Trained):
    def test_the_twin_has_the_numbers_of_each_form_on_each_path(self):
        expected = read_json(case.LATER)
        given = {n: torch.tensor(v.tolist()).reshape(shape) for n, (shape, v) in case.given_values().items()}
        for (name, form), path in itertools.product(case.FORMS.items(), PATHS):
            settings = read_settings(case.CONFIG) | form | {"path": path}
            if path == "packed" and form.get("use_padding_tokens"):
                self.assertRaisesRegex(ValueError, "mask or gather", build_model, settings)
                continue
            model = build_model(settings)
            model.load_state_dict(
                {
                    n: torch.tensor(case.weight_values(n, v.shape).tolist()).reshape(v.shape)
                    for n, v in model.state_dict().items()
                }
            )
            got = probe(model, load_batch(SCENES, settings), given)
            for part in ("prediction", "turn_indicator_logit"):
                want = expected[name][part]
                summary = case.summary(part, got[part].flatten().tolist())
                self.assertLessEqual(math.dist(summary, want), 2e-5 * want[0], (name, path, part))

    def test_the_twin_augments_with_the_fixes(self):
        expected = read_json(case.LATER)["augmentation"]
        for (index, speed, size, values, draws, *goal), want in zip(
            case.FIXED_AUGMENTATIONS, expected, strict=True
        ):
            file = case.write_varied_scene(self.folder / "scene.npz", index, speed, size, *goal)
            settings = read_settings(case.CONFIG) | dict(zip(case.AUGMENT_KEYS, values, strict=True))
            got = augment(read_scene(file, settings), settings, *draws)
            for name in ("goal_pose", "ego_current_state", "ego_agent_past", "ego_agent_future"):
                summary = case.summary(name, got[name].flatten().tolist())
                self.assertLessEqual(math.dist(summary, want[name]), 2e-6 * want[name][0], name)

    def imported(self, args, *flags):
        """Return the settings that a checkpoint gets from these."""
        self.convert(
            "import",
            "out/latest.pth",
            "new",
            "--force",
            "--args",
            self.write_json("their.json", args),
            *flags,
        )
        return read_checkpoint(self.folder / "new").settings

    def test_import_has_the_trainer_s_rules(self):
        self.convert("export", self.train(max_steps=1) / "latest.safetensors", "out")
        earlier = {
            k: v
            for k, v in read_json(self.folder / "out/args.json").items()
            if k not in (*FORM_KEYS, "use_augment_fixes")
        }
        later = read_json(case.LATER_ARGS) | earlier
        shown = ("ego_history", "use_padding_tokens", "use_augment_fixes", "lr_schedule")
        for args, flags, want in (
            (earlier, (), ("newest", False, False, "staged")),
            (later, ("--ego_history", "oldest"), ("oldest", True, True, "staged")),
            (
                later | {"lr_schedule": "cosine"},
                ("--ego_history", "newest"),
                ("newest", False, True, "epoch_cosine"),
            ),
            (
                later | {"augment_type": "frenet"},
                ("--ego_history", "oldest", "--use_padding_tokens", "false", "--weights_only"),
                ("oldest", False, True, "staged"),
            ),
        ):
            settings = self.imported(args, *flags)
            self.assertEqual(tuple(settings[key] for key in shown), want)
        for changes, phrase in (
            ({}, "--ego_history oldest"),
            ({"augment_type": "frenet"}, "--weights_only"),
            ({"output_mode": "control"}, "output_mode is"),
            ({"a_later_key": 1}, "a_later_key"),
        ):
            file = self.write_json("their.json", later | changes)
            self.assertIn(phrase, self.convert("import", "out/latest.pth", "none", "--args", file, status=2))

    def test_the_trainer_and_the_converter_have_the_same_tables(self):
        source = (harness.SOURCE / "models/diffusion_planner/upstream.c").read_text()

        def table(name, item):
            return set(re.findall(item, re.search(rf" {name}\[\] = (.*?)}};", source, re.DOTALL)[1]))

        self.assertEqual(table("ignored", r'"(.*?)"'), set(keys.IGNORED))
        self.assertEqual(table("later_ignored", r'"(.*?)"'), set(keys.LATER_IGNORED))
        self.assertEqual(table("fixed", r'{{"(\w+)"') | {"augment_type"}, set(keys.FIXED))
        self.assertEqual(table("later_fixed", r'{{"(\w+)"'), set(keys.LATER_FIXED))

    def test_a_form_goes_out_and_comes_back_and_export_says_who_can_load_it(self):
        run = self.train(max_steps=1, **case.FORMS["main"])
        said = self.convert("export", run, "out", "--no_onnx")
        self.assertEqual((said.count("on its main branch"), said.count("Mixer")), (1, 0))
        self.assertLessEqual(
            case.FORMS["main"].items(), self.imported(read_json(self.folder / "out/args.json")).items()
        )
        narrow = self.train(max_steps=1, encoder_mixer_hidden_dim=32, encoder_mixer_token_dim=32)
        self.assertIn(
            "32 channels and 32 tokens", self.convert("export", narrow / "latest.safetensors", "narrow")
        )


harness.main()
