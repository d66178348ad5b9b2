"""Run the program as a user would, in a scratch folder, and read what it writes.

A test file ends with `harness.main()`. By hand, from the build folder:
    PYTHONPATH=SOURCE/tests/support python3 SOURCE/tests/train/test_training.py [-k WORDS]
MT_TRAINER and MT_DEVICE choose another program and device, which is how a real GPU is tested.
MT_THOROUGH=1 adds the tests that are marked `slow`.
"""

import array
import atexit
import csv
import functools
import json
import math
import os
import re
import resource
import struct
import subprocess
import sys
import tempfile
import time
import unittest
from pathlib import Path
from unittest import mock

SOURCE = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("MT_BUILD_DIR", ".")).resolve()
TRAINER = Path(os.environ.get("MT_TRAINER", BUILD / "trainer")).resolve()
STAND_IN = BUILD / "tests/trainer-sim"
EMULATED_BF16 = BUILD / "tests/trainer-bf16"
SHARED = SOURCE.parent / "shared"
UPSTREAM_CASES = sorted([*SHARED.glob("vectors/encoder-*"), *SHARED.glob("vectors/planner-*")])
CASE = SOURCE / "tests/fixtures/case"
CONFIG = CASE / "config.json"
WEIGHTS = CASE / "weights-format-1.safetensors"
SCENES = [CASE / f"scene{i}.npz" for i in range(3)]
DROPOUT = {"encoder_drop_path_rate": 0.1, "ego_history_dropout_rate": 0.1}
PLAIN = {"use_fusion": False}
# Over the small case: one block of each kind, for slow tests that do not depend on the depth.
SHALLOW = {"init_model_path": "", "encoder_mixer_depth": 1, "encoder_fusion_depth": 1}
# Over the small case: widths that have fused kernels on every back end, on a GPU in bf16.
FUSED_SIZES = {
    "init_model_path": "",
    "encoder_mixer_hidden_dim": 32,
    "encoder_mixer_token_dim": 32,
    "encoder_mixer_depth": 1,
    "hidden_dim": 32,
    "num_heads": 2,
}
# Over those: MLPs that are too wide for a GPU's fused Mixer, so that their GELU and dropout are a chain.
WIDE_MLPS = {"hidden_dim": 144, "num_heads": 9}
FUSION_REFUSED = "planned without fusion"

EXIT_SKIPPED = 77
HANG_SECONDS = 600

slow = unittest.skipUnless(os.environ.get("MT_THOROUGH"), "slow: `tools/check thorough` runs it")
needs_upstream = unittest.skipUnless(UPSTREAM_CASES, "there is no ../shared/vectors beside the source folder")

# No file can be under it, so the user's algorithm cache is neither read nor written.
os.environ["XDG_CACHE_HOME"] = os.devnull


class Tensors(dict):
    """A float32 safetensors file: values by name, with `shapes` and `metadata` beside them."""

    def __init__(self, path):
        raw = Path(path).read_bytes()
        body = 8 + struct.unpack_from("<Q", raw)[0]
        header = json.loads(raw[8:body])
        self.metadata = header.pop("__metadata__", {})
        self.shapes = {name: entry["shape"] for name, entry in header.items()}
        for name, entry in header.items():
            assert entry["dtype"] == "F32", f"{path}: {name} is {entry['dtype']}"
            begin, end = entry["data_offsets"]
            self[name] = array.array("f", raw[body + begin : body + end])

    @classmethod
    def of(cls, entries):
        """From {name: (shape, values)}."""
        tensors = cls.__new__(cls)
        tensors.update({name: array.array("f", values) for name, (_, values) in entries.items()})
        tensors.metadata, tensors.shapes = {}, {name: shape for name, (shape, _) in entries.items()}
        return tensors

    def save(self, path):
        header, body = {"__metadata__": self.metadata}, b""
        for name, values in self.items():
            offsets = [len(body), len(body) + 4 * len(values)]
            header[name] = {"dtype": "F32", "shape": self.shapes[name], "data_offsets": offsets}
            body += values.tobytes()
        text = json.dumps(header).encode()
        path.write_bytes(struct.pack("<Q", len(text)) + text + body)
        return path

    def weights(self):
        return {name: values for name, values in self.items() if not name.startswith(("optimizer.", "ema."))}

    def joined(self, prefix):
        """Return the values of all tensors whose names start with `prefix`, in order of name."""
        return [value for name in sorted(self) if name.startswith(prefix) for value in self[name]]


def relative_error(got, want):
    return math.dist(got, want) / math.hypot(*want)


def build_variable(name):
    """Return the value that configure gave a variable of the build's Makefile."""
    return re.search(rf"^{name} = ?(.*)", (BUILD / "Makefile").read_text(), re.MULTILINE)[1]


def needs_shared_library(test):
    return unittest.skipUnless(build_variable("SHARED_LIBRARY"), "this build has no libmixtrain.so")(test)


def read_json(path):
    return json.loads(path.read_text())


def read_log(save_dir):
    """Return the rows of train_log.tsv as numbers by column, without the empty cells."""
    with open(save_dir / "train_log.tsv", newline="") as file:
        rows = csv.DictReader(file, delimiter="\t")
        return [{name: float(cell) for name, cell in row.items() if cell != ""} for row in rows]


def column(save_dir, name):
    return [row[name] for row in read_log(save_dir) if name in row]


def results_in(save_dir):
    """Return the log without its times."""
    return [
        {name: v for name, v in row.items() if not name.endswith(("_ms", "_per_s"))}
        for row in read_log(save_dir)
    ]


def lines_in(path):
    return path.read_bytes().count(b"\n") if path.exists() else 0


def snapshot_of(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@functools.cache
def is_sanitized():
    return any(name in TRAINER.read_bytes() for name in (b"__asan_init", b"__tsan_init"))


class Process(subprocess.Popen):
    """A command that runs beside the test, and at the latest until the end of a `with`."""

    def __init__(self, command, **options):
        super().__init__(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options)

    def __exit__(self, *exception):
        self.kill()
        super().__exit__(*exception)

    def wait_for(self, condition):
        deadline = time.monotonic() + HANG_SECONDS
        while not condition():
            assert self.poll() is None, f"it ended with status {self.returncode}: {self.stderr.read()}"
            assert time.monotonic() < deadline, "it hangs"
            time.sleep(2e-4)


def stand_in(**settings):
    """Set the stand-in's options, within a `with`. Every run there makes its own start-up check."""
    variables = {f"GPUSIM_{key.upper()}": str(value) for key, value in settings.items()}
    return mock.patch.dict(os.environ, variables, MT_PASSED_MINIATURES="")


class Report:
    """What the stand-in saw of a process: `counters`, `kernels` as runs by name, and `calls` in order."""

    def __init__(self, path):
        lines = [line.split(maxsplit=2) for line in path.read_text().splitlines()]
        self.counters = {words[0]: int(words[1]) for words in lines if len(words) == 2}
        self.kernels = {words[2]: int(words[1]) for words in lines if words[0] == "kernel"}
        self.grids = {words[2]: int(words[1]) for words in lines if words[0] == "grid"}
        self.calls = [words[2] for words in lines if words[0] == "call"]

    def runs_of(self, kernel):
        return sum(runs for name, runs in self.kernels.items() if kernel in name)

    def largest_grid_of(self, kernel):
        return max(blocks for name, blocks in self.grids.items() if kernel in name)


class Program:
    """A build of the program, on one device. Keyword arguments are flags over the small case's settings."""

    memory_cap = file_cap = None  # bytes

    def __init__(self, path, device, folder, flags=None):
        self.path, self.device, self.folder, self.flags = path, device, folder, flags or {}

    def command(self, *words, **flags):
        flags = {"config": CONFIG, "device": self.device, "num_threads": 1} | self.flags | flags
        pairs = [(f"--{key}", value) for key, value in flags.items() if value is not None]
        return [str(word) for word in (self.path, *words, *sum(pairs, ()))]

    def apply_caps(self):
        if self.memory_cap and not is_sanitized():  # sanitizers reserve terabytes
            resource.setrlimit(resource.RLIMIT_AS, (self.memory_cap,) * 2)
        if self.file_cap:
            resource.setrlimit(resource.RLIMIT_FSIZE, (self.file_cap,) * 2)

    def started(self, *words, **flags):
        return Process(self.command(*words, **flags), cwd=self.folder)

    def run(self, *words, status=0, **flags):
        command = self.command(*words, **flags)
        caps = self.apply_caps if self.memory_cap or self.file_cap else None
        done = subprocess.run(
            command, cwd=self.folder, capture_output=True, text=True, timeout=HANG_SECONDS, preexec_fn=caps
        )
        assert done.returncode == status, f"status {done.returncode}: {' '.join(command)}\n{done.stderr}"
        # The start-up check would hide a faulty fused kernel from every test.
        assert FUSION_REFUSED not in done.stderr or "MT_SPOILT_RESULT" in os.environ, done.stderr
        return done

    def figures(self, *words, **flags):
        return json.loads(self.run(*words, "--json", **flags).stdout)

    def report(self, *words, **flags):
        """Return the stand-in's Report of a run."""
        path = self.folder / "report"
        with stand_in(report=path):
            self.run(*words, **{"save_dir": tempfile.mkdtemp(dir=self.folder)} | flags)
        return Report(path)

    def profile(self, **flags):
        """Return the rows of `bench --profile`, as words."""
        lines = self.run("bench", "--profile", max_steps=1, **flags).stderr.splitlines()
        return [line.split() for line in lines if line.endswith("%")]

    def train(self, **flags):
        """Return the new save_dir."""
        save_dir = Path(tempfile.mkdtemp(dir=self.folder))
        self.run(save_dir=save_dir, **flags)
        return save_dir

    def probe(self, *words, **flags):
        """Return what it writes, with the printed result as `figures`."""
        out = self.folder / "probe.safetensors"
        figures = self.figures("probe", *words, out=out, **flags)
        tensors = Tensors(out)
        tensors.figures = figures
        return tensors


class Test(unittest.TestCase):
    """`self.trainer` runs on the CPU, unless the class also derives from OnStandIn."""

    program, device = TRAINER, os.environ.get("MT_DEVICE", "cpu")
    flags = None  # for every run of the class

    def setUp(self):
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.folder = Path(scratch.name).resolve()
        self.trainer = Program(self.program, self.device, self.folder, self.flags)

    def write_json(self, name, value):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(value, default=str))
        return path

    def assert_close(self, got, want, tolerance):
        """Compare numbers, or lists or dicts of them one by one, relative to `want`. NaN fails."""
        if not isinstance(want, dict | list):
            got, want = [got], [want]
        if isinstance(want, list):
            self.assertEqual(len(got), len(want))
            got, want = dict(enumerate(got)), dict(enumerate(want))
        self.assertTrue(want, "nothing to compare")
        for key, value in want.items():
            self.assertLessEqual(
                abs(got[key] - value), tolerance * abs(value), f"{key}: {got[key]}, not {value}"
            )

    def check_upstream_cases(self, cases, *flags):
        """Expect check-case to pass each folder of Diffusion Planner's numbers, with fusion left on."""
        for case in cases:
            with self.subTest(case=case.name, flags=flags):
                command = [sys.executable, SHARED / "tools/check-case", self.program, case, *flags]
                done = subprocess.run(
                    [*command, "--device", self.device], capture_output=True, text=True, timeout=HANG_SECONDS
                )
                self.assertEqual(done.returncode, 0, done.stdout + done.stderr)
                self.assertNotIn(FUSION_REFUSED, done.stderr)

    def assert_refused(self, phrases, *words, **flags):
        """Expect status 2, no result, and a last line that holds each phrase."""
        done = self.trainer.run(*words, status=2, **flags)
        self.assertEqual(done.stdout, "")
        for phrase in ("trainer: ", *phrases):
            self.assertIn(str(phrase), done.stderr.splitlines()[-1])


@functools.cache
def passed_miniatures(program):
    """The folder in which sim_checked_once.c keeps a program's marks, until this process ends."""
    folder = tempfile.TemporaryDirectory(prefix=program.name)
    atexit.register(folder.cleanup)
    return folder


@unittest.skipUnless(STAND_IN.exists(), "tests/trainer-sim is not built, so the CUDA back end is not tested")
class OnStandIn:
    program, device = STAND_IN, "cuda"
    repeats_start_up_check = False  # even for kernels that passed it in an earlier run of this file

    def setUp(self):
        if not self.repeats_start_up_check:
            passed = mock.patch.dict(os.environ, MT_PASSED_MINIATURES=passed_miniatures(self.program).name)
            passed.start()
            self.addCleanup(passed.stop)
        super().setUp()

    def __init_subclass__(cls, slow_tests=()):
        """`slow_tests` are inherited ones that are slow only here."""
        super().__init_subclass__()
        for name in slow_tests:
            setattr(cls, name, slow(getattr(cls, name)))


@unittest.skipUnless(EMULATED_BF16.exists(), "tests/trainer-bf16 is not built")
class OnEmulatedBf16:
    """On a processor whose `auto` is avx512_bf16, with those instructions emulated."""

    program, device = EMULATED_BF16, "cpu"


def main():
    """Run the file's tests, and count them in Check's words, which tools/check reads."""
    result = unittest.main(exit=False, verbosity=2).result
    unsound = {getattr(test, "test_case", test).id() for test, _ in result.failures + result.errors}
    # A skipped subtest, or a skip in setUpClass, is not one of testsRun.
    skipped_tests = sum(
        isinstance(test, unittest.TestCase) and not hasattr(test, "test_case") for test, _ in result.skipped
    )
    checks = max(result.testsRun - skipped_tests, len(unsound))
    print(f"Skipped: {len(result.skipped)}")
    if checks == 0:
        sys.exit(EXIT_SKIPPED)
    print(
        f"{100 * (checks - len(unsound)) // checks}%: Checks: {checks}, Failures: {len(unsound)}, Errors: 0"
    )
    sys.exit(bool(unsound))
