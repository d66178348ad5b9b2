"""The manual's example of a predictor, with its allocations and its calls on files counted."""

import subprocess

import harness
from predictor_example import EXAMPLE, ON_THE_CPU, SCENES, train_and_predict


class Example(harness.Test):
    def test_the_manual_shows_it_and_it_is_short(self):
        self.assertIn(f"```c\n{EXAMPLE.read_text()}```", (harness.SOURCE / "docs/library.md").read_text())
        self.assertLess(harness.lines_in(EXAMPLE), 60)

    def test_it_gives_the_results_of_predict_with_no_allocation_and_no_file(self):
        run, lines = train_and_predict(self.trainer, range(SCENES))
        program = harness.BUILD / "tests/predict/watched_example"
        done = subprocess.run([program, run], capture_output=True, text=True, check=True, env=ON_THE_CPU)
        self.assertEqual(done.stdout.splitlines(), lines)
        self.assertGreater(len({line.partition("at")[2] for line in lines}), SCENES / 10)
        opening, while_open = done.stderr.splitlines()
        self.assertRegex(opening, r"opening: [1-9]\d* allocations, [1-9]\d* file calls")
        self.assertEqual(while_open, "open: 0 allocations, 0 file calls")


harness.main()
