"""What a run reads and leaves on disk: initial weights, weights files, save_dir and args.json."""

import array
import json
import math
import statistics

import harness
from harness import CASE, WEIGHTS, Tensors, read_json

RUN_FILES = {
    "args.json",
    "run.json",
    "train_log.tsv",
    "chart.svg",
    "latest.safetensors",
    "best.safetensors",
    "tensorboard",
    ".lock",
}


def names_in(folder):
    return {path.name for path in folder.iterdir()}


class SaveDir(harness.Test):
    def test_it_is_made_with_its_parents_and_holds_the_run(self):
        self.trainer.run(save_dir="a b/é/run", max_steps=1)
        self.assertEqual(names_in(self.folder / "a b/é/run"), RUN_FILES)

    def test_without_validation_the_latest_weights_are_the_best(self):
        save_dir = self.trainer.train(valid_set_list="", train_epochs=2)
        best = Tensors(save_dir / "best.safetensors")
        self.assertEqual(best.metadata["step"], "4")
        self.assertTrue(best == Tensors(save_dir / "latest.safetensors"))

    def test_args_json_records_what_the_run_was_made_with(self):
        record = read_json(self.trainer.train(max_steps=1) / "args.json")["mixtrain"]
        self.assertIn(f"mixtrain {record['version']}\n", self.trainer.run("--version").stdout)
        self.assertIn("CPU", record["device"])
        self.assertLessEqual({"compiler", "jansson", "libdeflate"}, set(record["libraries"]))
        self.assertEqual([data["samples"] for data in record["data"].values()], [5, 3])

    def test_the_files_of_another_program_are_left_alone(self):
        for name in ("args.json", "run.json", "latest.pth", "events.out.tfevents.1"):
            theirs = self.write_json(f"with-{name}/{name}", {"theirs": True})
            self.assert_refused(["save_dir", theirs.parent, name, "choose another"], save_dir=theirs.parent)
            self.assertEqual(names_in(theirs.parent), {name})
            self.assertEqual(read_json(theirs), {"theirs": True})

    def test_it_must_name_a_folder(self):
        self.assert_refused(["save_dir", "is a file"], save_dir=self.write_json("file", 1))
        self.assert_refused(["save_dir is empty"], save_dir="")

    def test_nothing_is_written_by_plan_by_eval_or_for_bad_settings(self):
        self.trainer.run("plan")
        self.trainer.run("eval")
        self.assert_refused(["absent"], init_model_path="absent")
        self.assertEqual(names_in(self.folder), set())

    def test_args_json_repeats_the_run_from_another_folder(self):
        self.write_json("scenes.json", harness.SCENES)
        flags = {"train_set_list": "scenes.json", "seed": 5, "shuffle": True, "learning_rate": 1e-3 / 3}
        first = self.trainer.train(max_steps=3, batch_size=2, **flags, **harness.DROPOUT)
        harness.Program(self.program, None, first).run(config="args.json", save_dir="again")
        again = first / "again"
        self.assertEqual(read_json(again / "args.json"), read_json(first / "args.json"))
        self.assertTrue(Tensors(again / "latest.safetensors") == Tensors(first / "latest.safetensors"))


class Weights(harness.Test):
    def unchanged(self, **flags):
        file = Tensors(self.trainer.train(learning_rate=0, max_steps=1, **flags) / "latest.safetensors")
        for name in set(file) - set(file.weights()):
            del file[name], file.shapes[name]
        return file

    def test_they_come_back_as_they_went_in_even_in_bf16(self):
        got, want = self.unchanged(use_amp=True), Tensors(WEIGHTS)
        self.assertEqual(got.shapes, want.shapes)
        self.assertTrue(got == want)

    def test_initial_values(self):
        weights = self.unchanged(init_model_path="", hidden_dim=96, encoder_mixer_hidden_dim=96)
        small = (
            "pos_emb",
            "type_emb",
            "unknown_speed",
            "lane_encoder.speed",
            "lane_encoder.attr",
            "head.fc2",
        )
        for name, values in weights.items():
            if name.endswith("bias") or "norm" in name:
                self.assertEqual(set(values), {0 if name.endswith("bias") else 1}, name)
                continue
            if name.endswith("position_embedding"):
                deviation = 1
            elif any(part in name for part in small):
                deviation = 0.02
            else:
                deviation = math.sqrt(2 / sum(weights.shapes[name]))
                self.assertLessEqual(max(map(abs, values)), 1.000001 * math.sqrt(3) * deviation, name)
            count = len(values)
            self.assert_close({name: math.hypot(*values) / count**0.5}, {name: deviation}, 3 / count**0.5)
            self.assertLess(abs(statistics.fmean(values)), 4 * deviation / count**0.5, name)

    def test_a_file_may_lack_the_head_and_hold_another_decoder(self):
        file = Tensors(WEIGHTS)
        for name in [name for name in file if name.startswith("head.")]:
            file[f"decoder.{name}"], file.shapes[f"decoder.{name}"] = file.pop(name), file.shapes[name]
        path = file.save(self.folder / "planner.safetensors")
        got = self.unchanged(init_model_path=path)
        self.assertTrue(got.joined("encoder.") == file.joined("encoder."))
        self.assertTrue(got.joined("head.") == self.unchanged(init_model_path="").joined("head."))
        notices = self.trainer.run("eval", init_model_path=path).stderr
        self.assertIn("no head.* tensors", notices)
        self.assertIn("4 tensors are not used", notices)

    def test_sizes_that_the_settings_leave_out_come_from_the_tensors(self):
        sizes = [key for key in read_json(harness.CONFIG) if key.endswith(("_dim", "_depth"))]
        settings = {key: value for key, value in read_json(harness.CONFIG).items() if key not in sizes}
        flags = {"init_model_path": WEIGHTS, "valid_set_list": CASE / "valid.json"}
        got = self.trainer.figures("eval", config=self.write_json("sizeless.json", settings), **flags)
        self.assertEqual([len(sizes), got], [5, self.trainer.figures("eval")])

    def test_bf16_gives_what_the_same_values_give_in_fp32(self):
        file, header, body = Tensors(WEIGHTS), {}, b""
        for name, values in file.items():
            halves = memoryview(values).cast("B").cast("H")
            halves[::2] = array.array("H", [0] * len(values))
            offsets = [len(body), len(body) + 2 * len(values)]
            header[name] = {"dtype": "BF16", "shape": file.shapes[name], "data_offsets": offsets}
            body += halves[1::2].tobytes()
        text = json.dumps(header).encode()
        (self.folder / "bf16").write_bytes(len(text).to_bytes(8, "little") + text + body)
        self.assertTrue(self.unchanged(init_model_path="bf16") == file)

    def test_a_file_of_other_sizes_is_refused(self):
        self.assert_refused([WEIGHTS, "is [18, 10], but the settings make it [24, 10]"], hidden_dim=24)
        self.assert_refused(
            [WEIGHTS, "lacks encoder.fusion.blocks.2.", "in all, 12 of"], encoder_fusion_depth=3
        )
        self.assert_refused([WEIGHTS, "has encoder.fusion.blocks.1.", "no place"], encoder_fusion_depth=1)

    def test_a_newer_or_spoilt_file_is_refused(self):
        newer, spoilt, path = Tensors(WEIGHTS), Tensors(WEIGHTS), self.folder / "bad.safetensors"
        newer.metadata["mixtrain_format"] = "4"
        self.assert_refused([path, "format version 4", "newer mixtrain"], init_model_path=newer.save(path))
        spoilt["head.fc1.bias"][3] = math.nan
        self.assert_refused([path, "head.fc1.bias holds nan at index 3"], init_model_path=spoilt.save(path))

    def test_eval_of_a_runs_own_settings_takes_its_best_weights_not_its_first(self):
        save_dir = self.trainer.train(max_steps=2)
        best = self.trainer.figures("eval", init_model_path=save_dir / "best.safetensors")
        self.assertNotEqual(self.trainer.figures("eval"), best)
        self.assertEqual(self.trainer.figures("eval", config=save_dir / "args.json"), best)

    def test_eval_says_when_it_has_no_weights(self):
        self.assertIn("UNTRAINED", self.trainer.run("eval", init_model_path="").stderr)

    def test_given_gradients_must_fit_the_batch(self):
        given = CASE / "expected/given.safetensors"
        phrases = [given, "encoding.grad is [3, 86, 18]; expected [2, 86, 18]"]
        self.assert_refused(phrases, "probe", given=given, out="out", batch_size=2)


harness.main()
