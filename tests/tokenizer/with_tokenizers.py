"""Python's `tokenizers` and SciPy, put together as FAST's processor does, give the program's ids.

These need the packages, so `tools/check python` runs them, and `make check` does not.
"""

import subprocess
import sys

import harness
import numpy as np
import scipy.fft
from tokenizers import Tokenizer

UNIVERSAL = harness.SOURCE.parent / "shared/vectors/action_tokens/universal"


def walks(seed, chunks, steps, dims, spread):
    moves = np.random.default_rng(seed).normal(size=(chunks, steps, dims))
    return (spread * moves.cumsum(axis=1) / steps).astype(np.float32)


class SameIds(harness.Test):
    def tokenize(self, actions, folder, *words, **flags):
        np.save(self.folder / "actions.npy", actions)
        self.trainer.flags = {"config": None, "device": None, "num_threads": None, "tokenizer_path": folder}
        return self.trainer.figures("tokenize", "--in", "actions.npy", *words, **flags)

    def assert_same_ids(self, actions, folder):
        config = harness.read_json(folder / "processor_config.json")
        theirs = Tokenizer.from_file(str(folder / "tokenizer.json"))
        theirs = theirs.compile() if hasattr(theirs, "compile") else theirs
        levels = np.around(scipy.fft.dct(actions.astype(float), axis=1, norm="ortho") * config["scale"])
        symbols = np.maximum(levels - config["min_token"], 0).astype(int).reshape(len(actions), -1)
        want = [list(theirs.encode("".join(map(chr, chunk))).ids) for chunk in symbols]
        self.assertTrue(self.tokenize(actions, folder)["ids"] == want)

    def test_with_vocabularies_fitted_here(self):
        # The spread sets the symbol of 0, and so puts the usual ones among spaces, digits or letters.
        for seed, spread in enumerate((0.3, 1, 1.3, 1.5, 2, 3, 5, 20, 200)):
            with self.subTest(spread=spread):
                folder = self.folder / f"fitted-{seed}"
                self.tokenize(walks(seed, 300, 16, 7, spread), folder, "--fit", vocab_size=700)
                for shape in ((16, 7, spread), (50, 3, 3 * spread), (1, 40, spread)):
                    self.assert_same_ids(walks(100 + seed, 300, *shape), folder)

    def test_with_merges_that_are_out_of_order_or_listed_twice(self):
        folder, actions = self.folder / "fitted", walks(1, 300, 16, 7, 1)
        self.tokenize(actions, folder, "--fit", vocab_size=400)
        file = harness.read_json(folder / "tokenizer.json")
        file["model"]["merges"] += file["model"]["merges"][40::-3]
        self.write_json("fitted/tokenizer.json", file)
        self.assert_same_ids(actions, folder)

    def test_with_the_universal_one(self):
        if not UNIVERSAL.exists():
            self.skipTest("there is no ../shared/vectors beside the source folder")
        for shape in ((10, 7, 1), (50, 14, 2), (80, 2, 30), (4, 32, 300)):
            self.assert_same_ids(walks(1, 1000, *shape), UNIVERSAL)

    def test_the_benchmark_runs(self):
        actions = walks(1, 1, 200, 5, 9)
        self.tokenize(actions.reshape(20, 10, 5), "fitted", "--fit")
        np.save(self.folder / "recording.npy", actions[0])
        tool = [sys.executable, "-B", harness.SOURCE / "tools/bench-tokenizer", "--trainer", self.program]
        flags = ["recording.npy", "--tokenizer_path", "fitted", "--rounds", "1"]
        printed = subprocess.check_output([*tool, *flags], cwd=self.folder, text=True)
        self.assertRegex(printed, r"(?s)16 x 5 .* 50 x 5 .*mixtrain +\| [\d,]+ .*\(\d+\.\dx\)")


harness.main()
