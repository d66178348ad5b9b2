"""`trainer compare`: its table, the settings that differ, its chart, and what it refuses."""

import os
import re

import harness
from charts import RELEASED_RUN, Chart, make_run
from harness import CONFIG, Tensors, column, lines_in, read_json, read_log

BARE = {"config": None, "device": None, "num_threads": None}
CASE = {"config": CONFIG, "device": "cpu", "num_threads": 1}


class Compare(harness.Test):
    flags = BARE

    def chart(self):
        return Chart(self.folder / "comparison.svg")

    def test_two_runs(self):
        trained = {
            name: self.trainer.figures(save_dir=f"runs/{name}", learning_rate=rate, max_steps=6, **CASE)
            for name, rate in (("slow", 1e-4), ("fast", 0.05))
        }
        result = self.trainer.figures("compare", "runs/slow/", "runs/fast")
        self.assertEqual(result["settings"], {"learning_rate": [1e-4, 0.05]})
        self.assertEqual(result["chart"], "comparison.svg")
        text, chart = self.trainer.run("compare", "runs/slow/", "runs/fast").stdout, self.chart()
        header, *lines = (line.split() for line in text.splitlines()[1:4])
        for name, run, line in zip(trained, result["runs"], lines, strict=True):
            folder, shown = self.folder / "runs" / name, dict(zip(header, line, strict=True))
            best = read_log(folder)[int(Tensors(folder / "best.safetensors").metadata["step"]) - 1]
            self.assertEqual((run["name"], run["steps"], run["epoch"]), (name, 6, 3))
            self.assertEqual((run["best_metric"], run["best_step"]), ("ade", best["step"]))
            self.assert_close(run["train_loss"], trained[name]["train_loss"], 1e-7)
            self.assertEqual(run["best"], {metric: best[f"valid_{metric}"] for metric in run["best"]})
            self.assertEqual((shown["name"], int(shown["best_step"])), (name, best["step"]))
            self.assert_close(float(shown["fde"]), best["valid_fde"], 1e-3)
            panel = chart["validation ade"]
            self.assertTrue(
                panel.shows(panel.lines[name], list(zip((2, 4, 6), column(folder, "valid_ade"), strict=True)))
            )
        self.assertRegex(text, r"differ:\n  learning_rate  0.0001  slow\n +0.05    fast\n$")
        self.assertEqual(
            list(chart),
            ["training loss", "validation loss", "validation ade", "validation fde", "learning_rate"],
        )

    def test_one_run_gets_its_own_chart(self):
        run = self.trainer.train(max_steps=2, **CASE)
        self.assertNotIn("differ", self.trainer.run("compare", run, out="one.svg").stdout)
        self.assertEqual((self.folder / "one.svg").read_text(), (run / "chart.svg").read_text())

    def test_a_run_of_the_first_release(self):
        same = make_run(self.folder / "same", [1], track_max_gap=0.0)
        other = make_run(self.folder / "other", [1], track_max_gap=3)
        result = self.trainer.figures("compare", RELEASED_RUN, same)
        self.assertEqual((result["runs"][0]["steps"], result["runs"][0]["best"]["ade"]), (12, 10.581291))
        self.assertNotIn("track_max_gap", read_json(RELEASED_RUN / "args.json"))
        self.assertEqual(result["settings"], {})
        self.assertEqual(
            self.trainer.figures("compare", RELEASED_RUN, other)["settings"], {"track_max_gap": [0, 3]}
        )

    def test_the_best_follows_the_rule_of_the_best_checkpoint(self):
        columns = {
            "valid_accuracy": {1: 0.5, 2: 0.7, 3: 0.9, 4: "nan", 5: 0.7},
            "valid_samples": {1: 10, 2: 10, 3: 9, 4: 10, 5: 10},
            "valid_skipped_samples": {1: 0, 2: 0, 3: 1, 4: 0, 5: 0},
        }
        run = make_run(self.folder / "run", [1] * 5, columns=columns, model="patch_mixer")
        (summary,) = self.trainer.figures("compare", run)["runs"]
        self.assertEqual((summary["best_step"], summary["best"]), (2, {"accuracy": 0.7}))

    def test_different_models_and_a_run_without_validation(self):
        make_run(self.folder / "a", [2, 1], columns={"ade": {1: 4, 2: 3}})
        make_run(
            self.folder / "b", [3], columns={"valid_accuracy": {1: 0.5}}, model="patch_mixer", patch_size=2
        )
        make_run(self.folder / "c", [4], columns={"valid_loss": {1: 5}}, model="of_a_library")
        done = self.trainer.run("compare", "a", "b", "c")
        self.assertIn("each model defines its own loss", done.stderr)
        self.assertRegex(done.stdout, r"\nb +patch_mixer .* 0.5000 +-\nc +of_a_library .* - +5.000\n")
        self.assertNotIn("patch_size", done.stdout)
        self.assertEqual(
            {title: list(panel.lines) for title, panel in self.chart().items()},
            {
                "training loss": ["a", "b", "c"],
                "training ade": ["a"],
                "validation accuracy": ["b"],
                "validation loss": ["c"],
            },
        )

    def test_runs_under_way(self):
        with open(make_run(self.folder / "torn", [3, 2]) / "train_log.tsv", "a") as log:
            log.write("3\t1\t4\t1")
        (make_run(self.folder / "starting", []) / "train_log.tsv").unlink()
        with self.trainer.started(save_dir="live", train_epochs=100000, **CASE) as process:
            process.wait_for(lambda: lines_in(self.folder / "live/train_log.tsv") > 2)
            torn, starting, live = self.trainer.figures("compare", "torn", "starting", "live")["runs"]
            self.assertIsNone(process.poll())
        self.assertEqual((torn["steps"], torn["train_loss"]), (2, 2.5))
        self.assertEqual((starting["steps"], starting["train_loss"], starting["best_step"]), (0, None, None))
        self.assertGreaterEqual(live["steps"], 2)

    def test_twenty_runs_have_twenty_styles_and_short_lines(self):
        names = [f"sweep-{i:02}" for i in range(20)]
        runs = [make_run(self.folder / name, [i, i], seed=i % 2) for i, name in enumerate(names)]
        text = self.trainer.run("compare", *runs).stdout
        self.assertEqual(re.findall(r"sweep-\d+", text), names + names[::2] + names[1::2])
        self.assertLessEqual(max(map(len, text.splitlines())), 100)
        panel = self.chart()["training loss"]
        for i, name in enumerate(names):
            self.assertTrue(panel.shows(panel.lines[name], [(1, i), (2, i)]), name)

    def test_any_names(self):
        names = ['a<b>&"c"', "é日本", "x\033[31m\n" + os.fsdecode(b"\xff"), "long" * 60 + "end"]
        shown = [*names[:2], r"x\x1b[31m\x0a\xff", names[3]]
        for name in names:
            make_run(self.folder / name, [1], train_set_list=name.encode(errors="replace").decode())
        self.assertEqual([run["name"] for run in self.trainer.figures("compare", *names)["runs"]], shown)
        self.assertEqual(list(self.chart().legend.values()), [*shown[:3], "…" + names[3][-48:]])
        text = self.trainer.run("compare", *names[:3]).stdout
        self.assertNotIn("\033", text)
        self.assertEqual(
            {len(line) + 2 * ("日本" in line) for line in text.splitlines()[1:5]}, {len(text.splitlines()[1])}
        )

    def test_what_is_refused(self):
        run = make_run(self.folder / "run", [1])
        make_run(self.folder / "damaged", [1, "one"])
        for words, phrase in (
            ([], "needs the runs' folders"),
            (["absent"], "absent: cannot be found"),
            (["run/args.json"], "run/args.json: is a file"),
            (["."], "has no run.json"),
            (["run", "--seed", "1"], "takes no --seed"),
            (["run", "--config", CONFIG], "takes no --config"),
            (["run", "damaged"], 'damaged/train_log.tsv: line 3: loss is "one"'),
            (["run", "--out", "run/train_log.tsv"], "is no chart that mixtrain drew"),
            (["run", "--out", "chart.png"], "chart.png: the chart is SVG"),
        ):
            with self.subTest(phrase):
                self.assert_refused([phrase], "compare", *words)
        self.assertEqual(column(run, "loss"), [1])

    def test_a_file_in_the_way_of_the_default_chart_is_kept_and_the_table_is_shown(self):
        (self.folder / "comparison.svg").write_text("<svg >mine</svg>")
        done = self.trainer.run("compare", RELEASED_RUN)
        self.assertIn("best_step", done.stdout)
        self.assertRegex(done.stderr, "not drawn: comparison.svg: exists.*--out")
        self.assertIsNone(self.trainer.figures("compare", RELEASED_RUN)["chart"])
        self.assertEqual((self.folder / "comparison.svg").read_text(), "<svg >mine</svg>")


harness.main()
