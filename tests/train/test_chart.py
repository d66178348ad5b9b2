"""The chart that a run keeps in its folder."""

import os
import shutil
import signal
import time

import harness
from charts import Chart
from harness import Tensors, lines_in, read_log

PERIOD_SECONDS = 5


class RunChart(harness.Test):
    def test_it_shows_the_log(self):
        run = self.trainer.train(max_steps=6, use_ema=True, ema_decay=0.5, validate_first=True)
        chart, rows = Chart(run / "chart.svg"), read_log(run)
        self.assertEqual(list(chart), ["loss", "ade", "fde", "learning_rate"])
        self.assertEqual(chart.subtitle, "after step 6")
        self.assertEqual(list(chart["loss"].lines), ["training", "validation", "validation with EMA"])
        for title, label, name in (
            ("loss", "training", "loss"),
            ("loss", "validation", "valid_loss"),
            ("ade", "validation with EMA", "valid_ema_ade"),
            ("fde", "constant_velocity", "valid_constant_velocity_fde"),
            ("learning_rate", "training", "learning_rate"),
        ):
            wanted = [(row["step"], row[name]) for row in rows if name in row]
            self.assertTrue(chart[title].shows(chart[title].lines[label], wanted), name)

    def test_a_run_that_is_resumed_or_taken_back_draws_what_an_unbroken_one_does(self):
        def chart_after(steps, run):
            self.trainer.run(save_dir=run, max_steps=steps, save_every_steps=2)
            return (self.folder / run / "chart.svg").read_text()

        short, long = chart_after(4, "a"), chart_after(6, "b")
        self.assertNotEqual(short, long)
        self.assertEqual(chart_after(6, "a"), long)
        shutil.copy(self.folder / "a/step-00000002.safetensors", self.folder / "a/latest.safetensors")
        self.assertEqual(chart_after(4, "a"), short)

    def test_it_is_drawn_on_resuming_and_replaced_as_the_run_goes(self):
        flags = {"train_set_list": "synthetic:100000", "valid_set_list": "", "save_every_steps": 0}
        run = self.trainer.train(max_steps=3, **flags)
        path = run / "chart.svg"
        path.unlink()
        with self.trainer.started(save_dir=run, **flags) as process:
            process.wait_for(path.exists)
            process.send_signal(signal.SIGSTOP)  # to let the time pass without work
            os.link(path, run / "earlier.svg")
            time.sleep(PERIOD_SECONDS)
            process.send_signal(signal.SIGCONT)
            process.wait_for(lambda: not path.samefile(run / "earlier.svg"))
            process.kill()
        self.assertEqual(len(Chart(run / "earlier.svg")["loss"].lines["training"]), 3)
        self.assertTrue(3 < int(Chart(path).subtitle.split()[-1]) <= lines_in(run / "train_log.tsv"))
        self.assertEqual(Tensors(run / "latest.safetensors").metadata["step"], "3")

    def test_a_failure_to_draw_costs_one_notice(self):
        (self.folder / "run/chart.svg").mkdir(parents=True)
        said = self.trainer.run(save_dir="run", max_steps=2).stderr
        self.assertEqual(said.count("the chart was not drawn"), 1)
        self.assertEqual(Tensors(self.folder / "run/latest.safetensors").metadata["step"], "2")
        self.assertFalse((self.folder / "run/chart.svg.partial").exists())

    def test_a_damaged_log_costs_a_notice(self):
        run = self.trainer.train(max_steps=2)
        log = run / "train_log.tsv"
        log.write_text(log.read_text().replace("\n2\t", "\n2\t\t"))
        self.assertRegex(
            self.trainer.run(save_dir=run, max_steps=4).stderr, "lacks some earlier steps: .*line 3"
        )
        self.assertEqual(len(Chart(run / "chart.svg")["loss"].lines["training"]), 3)

    def test_a_link_of_its_name_is_replaced_and_not_followed(self):
        mine = self.write_json("run/mine.json", [1])
        (self.folder / "run/chart.svg").symlink_to(mine)
        self.trainer.run(save_dir="run", max_steps=1)
        self.assertEqual(mine.read_text(), "[1]")
        self.assertEqual(Chart(self.folder / "run/chart.svg").subtitle, "after step 1")


harness.main()
