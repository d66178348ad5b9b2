"""tools/pytorch/convert.py: checkpoints to PyTorch and back, and ONNX Runtime against the trainer.

These need the packages, so `tools/check pytorch` runs them, and `make check` does not. Those against
Diffusion Planner's own code also need MT_DIFFUSION_PLANNER, a checkout of it at 8314659a.
"""

import json
import os
import subprocess
import sys
import unittest

import harness
import numpy as np
import onnx
import onnxruntime
import planner_case as case
import torch
import upstream_planner as upstream
from converted_runs import CONVERT, Trained
from harness import SCENES, read_json
from safetensors.torch import load_file, save_file

from mixtrain.convert.arguments import FORM_KEYS
from mixtrain.convert.graphs import scene_shapes
from mixtrain.twin.augment import augment
from mixtrain.twin.planner import solver_schedule
from mixtrain.twin.scenes import normalise, read_scene
from mixtrain.twin.settings import read_settings

DRIVING = sorted((harness.SOURCE.parent / "shared/data/driving/train").glob("*.npz"))
GRAPHS = ("", "_encoder", "_decoder", "_turn_indicator")
needs_upstream = unittest.skipUnless(upstream.CHECKOUT, "MT_DIFFUSION_PLANNER is not set")


def error_of(got, want):
    return float(np.linalg.norm(np.asarray(got) - np.asarray(want)) / np.linalg.norm(want))


class Checkpoints(Trained):
    def test_a_run_goes_out_and_comes_back_whole_with_either_prefix(self):
        run = self.train()
        for out, *flags in (("ddp",), ("plain", "--no_ddp")):
            self.convert("export", run, out, "--no_onnx", *flags)
            names = torch.load(self.folder / out / "latest.pth", weights_only=True)["model"]
            self.assertEqual({name.startswith("module.") for name in names}, {not flags})
            self.convert("import", f"{out}/latest.pth", f"{out}.safetensors")
            self.assert_equal_tensors(
                load_file(self.folder / f"{out}.safetensors"), load_file(run / "latest.safetensors")
            )
        files = {str(path.relative_to(self.folder / "ddp")) for path in (self.folder / "ddp").rglob("*.*")}
        kept = {
            f"{folder}/{name}"
            for folder in ("best_model", "epoch0004")
            for name in ("best_model.pth", "args.json", "best_model_info.json")
        }
        self.assertEqual(files, {"args.json", "latest.pth", "train_log.tsv"} | kept)
        self.assertEqual(harness.column(self.folder / "ddp", "epoch"), [1, 2, 3, 4, 5, 6])

        resumed = self.train(max_steps=8, resume_model_path=self.folder / "ddp.safetensors")
        self.assert_equal_tensors(
            load_file(resumed / "latest.safetensors"),
            load_file(self.train(max_steps=8) / "latest.safetensors"),
        )

    def test_a_frozen_run_goes_out_without_moments_for_its_frozen_weights(self):
        run = self.train(freeze="encoder.", lr_multipliers="decoder.dit.=2")
        self.convert("export", run, "out", "--no_onnx", "--no_ddp")
        self.convert("onnx", run, "onnx", "--ema")
        ours = load_file(run / "latest.safetensors")
        theirs = torch.load(self.folder / "out/latest.pth", weights_only=True)
        self.assert_equal_tensors(theirs["model"], {name: ours[name] for name in theirs["model"]})
        names = list(theirs["model"])
        self.assert_equal_tensors(
            {
                f"optimizer.exp_avg.{names[i]}": state["exp_avg"]
                for i, state in theirs["optimizer"]["state"].items()
            },
            {name: v for name, v in ours.items() if name.startswith("optimizer.exp_avg.decoder.")},
        )
        frozen = sum(name.startswith("encoder.") for name in names)
        said = self.convert("import", "out/latest.pth", "back.safetensors")
        self.assertRegex(said, f"no state for {frozen} of {len(names)} tensors, such as encoder.*--freeze")

    def test_bad_input_is_refused_and_nothing_is_lost(self):
        run = self.train()
        self.convert("export", run / "latest.safetensors", "out")
        torch.save({"model": {}, "hook": subprocess.Popen}, self.folder / "out/code.pth")
        (self.folder / "out/cut.pth").write_bytes((self.folder / "out/latest.pth").read_bytes()[:9000])
        args = read_json(self.folder / "out/args.json")
        old, deep = (
            self.write_json("old.json", args | {"major_version": 4}),
            self.write_json("deep.json", args | {"decoder_depth": 3}),
        )
        raw = bytearray((run / "latest.safetensors").read_bytes())
        raw[-9] ^= 1
        (self.folder / "flipped.safetensors").write_bytes(raw)
        for words, phrase in (
            (("import", "out/code.pth", "new"), "tensors and numbers alone"),
            (("import", "out/cut.pth", "new"), "cut short"),
            (("import", "out/latest.pth", "new", "--args", old), "major_version is 4"),
            (("import", "out/latest.pth", "new", "--args", deep), "blocks.2"),
            (("import", "out/latest.pth", "out/latest.pth", "--force"), "is the input"),
            (("export", run, "out"), "--force"),
            (("export", run / "best.safetensors", run, "--force"), "own folder"),
            (("export", "flipped.safetensors", "new"), "checksum"),
            (("export", "out/latest.pth", "new"), "imported first"),
            (("export", self.train(use_rope=True), "new"), "use_rope"),
            (
                ("export", self.train(history_steps=9, **case.OFFSETS), "new"),
                "path_coefficients 5, which Diffusion Planner cannot load",
            ),
            (("onnx", harness.CASE / "checkpoint-format-2.safetensors", "new"), "scene_encoder"),
        ):
            self.assertIn(phrase, self.convert(*words, status=2))
        self.assertFalse((self.folder / "new").exists())


class Graphs(Trained):
    def session(self, suffix):
        graph = onnxruntime.InferenceSession(self.folder / f"onnx/diffusion_planner{suffix}.onnx")
        return lambda given: graph.run(None, {port.name: given[port.name] for port in graph.get_inputs()})

    def from_parts(self, given, settings):
        """The solver, as a program that has only the three parts would run it."""
        given = given | {"encoding": self.session("_encoder")(given)[0]}
        decoder, (t, alpha, sigma, lam) = self.session("_decoder"), solver_schedule()
        x = given["sampled_trajectories"].copy()
        x[:, 0, 0], x[:, 1:, 0] = (
            given["ego_current_state"][:, :4],
            given["neighbor_agents_past"][:, :, -1, :4],
        )
        outputs = []
        for i, time in enumerate(t):
            if i:
                step = sigma[i] / sigma[i - 1] * x - alpha[i] * np.expm1(lam[i - 1] - lam[i]) * (
                    1.5 * outputs[-1] - 0.5 * outputs[-2:][0]
                )
                x[:, :, 1:] = step[:, :, 1:]
            outputs += decoder(
                given | {"sampled_trajectories": x, "diffusion_time": np.full_like(x[..., :1], time)}
            )
        rows = settings["state_normalizer"]
        logits = self.session("_turn_indicator")(given | {"final_x0": outputs[-1]})[0]
        return outputs[-1][:, :, 1:] * np.array(rows["std"]) + np.array(rows["mean"]), logits

    def our_encoding(self, run, shape):
        stored = read_json(run / "args.json")
        weights = {
            name: v
            for name, v in load_file(run / "latest.safetensors").items()
            if name.startswith("encoder.")
        }
        save_file(weights, self.folder / "encoder.safetensors")
        save_file({"encoding.grad": torch.zeros(shape)}, self.folder / "given.safetensors")
        keys = [key for key in stored if key.endswith("_num") and "predicted" not in key] + [
            "num_heads",
            "use_rope",
            "history_steps",
            *FORM_KEYS,
            "train_set_list",
            "use_amp",
        ]
        config = self.write_json("encoder.json", {key: stored[key] for key in keys})
        own = dict.fromkeys(self.flags) | {"config": config, "init_model_path": "encoder.safetensors"}
        return np.reshape(self.trainer.probe(given="given.safetensors", **own)["encoding"], shape)

    def exported(self, files, **flags):
        """Train and write the graphs. Return the run, the graphs' settings, and their inputs for `files`."""
        scenes = self.write_json("scenes.json", files)
        run = self.train(train_set_list=scenes, valid_set_list=scenes, **flags)
        self.convert("onnx", run / "latest.safetensors", "onnx")
        settings = read_settings(self.folder / "onnx/args.json")
        batch = normalise([read_scene(file, settings) for file in files], settings)
        given = {
            name: batch[name].numpy().astype(bool if "_has_" in name else np.float32)
            for name in scene_shapes(settings)
        }
        given["sampled_trajectories"] = np.zeros((len(files), 1 + settings["agent_num"], 81, 4), np.float32)
        given["delay"] = np.zeros((len(files), 1), np.float32)
        return run, settings, given

    def assert_agrees(self, files=SCENES, **flags):
        run, settings, given = self.exported(files, **flags)
        (encoding,) = self.session("_encoder")(given)
        want, present = self.prediction(run, "latest.safetensors")
        whole, parts = self.session("")(given), self.from_parts(given, settings)
        errors = [
            error_of(encoding, self.our_encoding(run, encoding.shape)),
            error_of(whole[0][present], want),
            error_of(parts[0][present], want),
        ]
        print(
            f"encoder {errors[0]:.1e}, whole {errors[1]:.1e}, parts {errors[2]:.1e} ", end="", file=sys.stderr
        )
        self.assertLessEqual(errors[0], 1e-5)
        self.assertLessEqual(max(*errors[1:], error_of(parts[1], whole[1])), 1e-4)
        (alone, _) = self.session("")({name: v[1:2] for name, v in given.items()})
        self.assertLessEqual(error_of(alone, whole[0][1:2]), 1e-5)

    def test_small_sizes_with_settings_that_only_we_have(self):
        self.assert_agrees(
            use_rope=True, history_steps=9, encoder_mixer_hidden_dim=10, encoder_mixer_token_dim=7
        )

    def test_the_later_forms_of_the_encoder(self):
        self.assert_agrees(**case.FORMS["outlines"] | case.FORMS["prenorm"])

    def test_offsets_have_only_the_whole_graph_which_takes_its_noise_from_the_first_rows(self):
        run, _, given = self.exported(SCENES, history_steps=9, **case.OFFSETS)
        self.assertEqual([path.name for path in self.folder.glob("onnx/*.onnx")], ["diffusion_planner.onnx"])
        graph, (want, present) = self.session(""), self.prediction(run, "latest.safetensors")
        paths = graph(given)[0]
        self.assertLessEqual(error_of(paths[present], want), 1e-5)
        self.assertLessEqual(error_of(graph({name: v[2:] for name, v in given.items()})[0], paths[2:]), 1e-5)
        count = case.OFFSETS["path_coefficients"]
        given["sampled_trajectories"][:, :, 1 + count :] = 1
        self.assertEqual(error_of(graph(given)[0], paths), 0)
        given["sampled_trajectories"][:, :, count] = 1
        self.assertGreater(error_of(graph(given)[0], paths), 1e-4)

    def test_offsets_with_the_later_forms_of_the_encoder(self):
        run, _, given = self.exported(SCENES, **case.OFFSETS | case.FORMS["outlines"])
        want, present = self.prediction(run, "latest.safetensors")
        self.assertLessEqual(error_of(self.session("")(given)[0][present], want), 1e-5)

    def assert_ready_settings_agree(self, size):
        self.trainer.flags = self.flags = {
            "config": harness.SOURCE / f"models/diffusion_planner/mixer-{size}.json",
            "num_threads": 0,
        }
        self.assert_agrees(
            [harness.SOURCE / "tools/benchmark/scene.npz", SCENES[0]],
            batch_size=2,
            use_amp=False,
            learning_rate=3e-4,
        )

    def test_mixer_32(self):
        self.assert_ready_settings_agree(32)

    def test_mixer_128(self):
        self.assert_ready_settings_agree(128)


class Latency(harness.Test):
    @harness.needs_shared_library
    def test_one_scene_is_predicted_three_times_faster_than_by_onnx_runtime(self):
        command = [sys.executable, "-B", CONVERT.with_name("beside_onnx.py"), "--calls", "10", "--json"]
        library = {"MIXTRAIN_LIBRARY": str(harness.BUILD / "libmixtrain.so")}
        done = subprocess.run(command, env=os.environ | library, capture_output=True, text=True)
        self.assertEqual(done.returncode, 0, done.stderr)
        self.assertGreater(json.loads(done.stdout)["mixtrain, fp32"]["times_faster"], 3)


@needs_upstream
class Upstream(Trained):
    def resumed_there(self, folder):
        """Return what its trainer has after resuming, under a wrapper that adds module. as DDP does."""
        from diffusion_planner.utils.lr_schedule import CosineAnnealingWarmUpRestarts
        from diffusion_planner.utils.train_utils import resume_model
        from timm.utils import ModelEma

        config = upstream.configuration(folder / "args.json")
        model = torch.nn.DataParallel(upstream.build(config))
        optimizer = torch.optim.AdamW([{"params": model.module.parameters(), "lr": config.learning_rate}])
        schedule = CosineAnnealingWarmUpRestarts(optimizer, config.train_epochs, config.warm_up_epoch)
        return config, *resume_model(
            folder / "latest.pth", model, optimizer, schedule, ModelEma(model, 0.999), "cpu"
        )

    def state_there(self, model, optimizer, ema):
        state = {f"ema.{name}": v for name, v in ema.ema.module.state_dict().items()}
        for name, p in model.module.named_parameters():
            state |= {name: p.detach()} | {
                f"optimizer.{key}.{name}": optimizer.state[p][key] for key in ("exp_avg", "exp_avg_sq")
            }
        return state

    def test_it_resumes_from_ours_and_we_from_its_next(self):
        from diffusion_planner.train_epoch import train_epoch

        run = self.train(max_steps=3)
        self.convert("export", run, "out", "--no_onnx")
        config, model, optimizer, schedule, epoch, _, ema = self.resumed_there(self.folder / "out")
        self.assert_equal_tensors(
            self.state_there(model, optimizer, ema), load_file(run / "latest.safetensors")
        )
        self.assertEqual({entry["step"].item() for entry in optimizer.state.values()}, {3})
        self.assertEqual((epoch, schedule.last_epoch), (3, 2))
        self.assert_close(optimizer.param_groups[0]["lr"], harness.column(run, "learning_rate")[-1], 1e-7)

        _, loss = train_epoch([upstream.inputs_of(SCENES, vars(config))], model, optimizer, config, ema)
        saved = {"model": model, "ema_state_dict": ema.ema, "optimizer": optimizer, "schedule": schedule}
        torch.save(
            {key: v.state_dict() for key, v in saved.items()} | {"epoch": 4, "loss": loss, "wandb_id": None},
            self.folder / "out/next.pth",
        )
        self.convert("import", "out/next.pth", "next.safetensors")
        # A branch first saves what it has loaded, and this one never ends an epoch.
        flags = dict.fromkeys(self.flags) | {
            "config": self.folder / "out/args.json",
            "resume_model_path": "next.safetensors",
        }
        with self.trainer.started(
            **flags,
            save_dir="resumed",
            train_epochs=10**6,
            save_every_steps=0,
            train_set_list="synthetic:1000000",
            valid_set_list="",
        ) as process:
            process.wait_for((self.folder / "resumed/latest.safetensors").exists)
        self.assert_equal_tensors(
            load_file(self.folder / "resumed/latest.safetensors"), self.state_there(model, optimizer, ema)
        )
        log = harness.read_log(self.trainer.train(**flags, max_steps=5))
        self.assertEqual([(row["step"], row["epoch"]) for row in log], [(4, 4), (5, 5)])

    def test_its_model_gives_our_prediction_and_metrics_at_full_size(self):
        files = DRIVING[::300] or SCENES
        scenes = self.write_json("scenes.json", files)
        self.trainer.flags = self.flags = {
            "config": harness.SOURCE / "models/diffusion_planner/mixer-128.json",
            "num_threads": 0,
        }
        run = self.train(
            train_set_list=scenes, valid_set_list=scenes, batch_size=2, use_amp=False, learning_rate=3e-4
        )
        self.convert("export", run / "latest.safetensors", "out")
        config, model, *_ = self.resumed_there(self.folder / "out")
        metrics, results = upstream.validate(model.module, config, upstream.inputs_of(files, vars(config)))
        want, present = self.prediction(run, "latest.safetensors")
        print(
            f"prediction {error_of(results['predictions'].numpy()[present], want):.1e} ",
            end="",
            file=sys.stderr,
        )
        self.assertLessEqual(error_of(results["predictions"].numpy()[present], want), 1e-4)
        ours = harness.read_log(run)[-1]
        self.assert_close({name: ours[f"valid_{name}"] for name in metrics}, metrics, 1e-3)

    def test_the_graphs_have_the_names_types_and_shapes_of_its_own(self):
        from diffusion_planner.utils import onnx_export

        slots = {
            "agent_num": 320,
            "predicted_neighbor_num": 320,
            "lane_num": 140,
            "route_num": 25,
            "polygon_num": 10,
            "line_string_num": 60,
        }
        self.convert(
            "export", self.train(max_steps=1, encoder_mixer_depth=0, decoder_depth=1, **slots), "out"
        )
        best = self.folder / "out/best_model"
        onnx_export.export_checkpoint_onnx(
            best / "args.json", best / "best_model.pth", self.folder, "theirs", False, False, 20, False
        )
        given = {name: v.numpy() for name, v in onnx_export.build_dummy_inputs().items()}
        given |= {
            "diffusion_time": np.full((1, 321, 81, 1), 0.3, np.float32),
            "final_x0": given["sampled_trajectories"],
        }
        for suffix in GRAPHS:
            paths = (best / f"diffusion_planner{suffix}.onnx", self.folder / f"theirs{suffix}.onnx")
            self.assertEqual(
                *([(o.domain, o.version) for o in onnx.load(path).opset_import] for path in paths)
            )
            ours, theirs = (onnxruntime.InferenceSession(path) for path in paths)
            self.assertEqual(
                *([(p.name, p.type, p.shape) for p in graph.get_inputs()] for graph in (ours, theirs))
            )
            self.assertEqual(*([(p.name, p.type) for p in graph.get_outputs()] for graph in (ours, theirs)))
            feed = {port.name: given[port.name] for port in ours.get_inputs()}
            for port, got, want in zip(
                ours.get_outputs(), ours.run(None, feed), theirs.run(None, feed), strict=True
            ):
                self.assertEqual(port.shape, ["batch", *want.shape[1:]])
                self.assertLessEqual(error_of(got, want), 1e-4)
                given[port.name] = want

    @unittest.skipUnless(DRIVING, "there is no ../shared/data beside the source folder")
    def test_recorded_scenes_are_augmented_as_it_does_by_the_trainer_and_by_the_twin(self):
        settings, random = (
            read_settings(harness.SOURCE / "models/diffusion_planner/mixer-32.json"),
            np.random.default_rng(0),
        )
        values, perturbed, worst = [settings[key] for key in case.AUGMENT_KEYS], 0, 0
        for file in DRIVING[::5]:
            draws = (0.6 * random.random(), random.random(), random.normal())
            line = case.augmenter_line(values, draws, file, self.folder / "scene")
            subprocess.run([case.AUGMENTER], input=line, text=True, check=True)
            want, was_perturbed = upstream.augmented(file, settings, values, draws)
            perturbed += was_perturbed
            for got in (
                load_file(self.folder / "scene"),
                augment(read_scene(file, settings), settings | {"use_augment_fixes": False}, *draws),
            ):
                worst = max(
                    worst, *(abs(got[name].numpy().reshape(v.shape) - v).max() for name, v in want.items())
                )
        print(f"{perturbed} of {len(DRIVING[::5])} perturbed, worst {worst:.1e} ", end="", file=sys.stderr)
        self.assertTrue(0.2 < perturbed / len(DRIVING[::5]) < 0.8)
        self.assertLess(worst, 5e-4)


harness.main()
