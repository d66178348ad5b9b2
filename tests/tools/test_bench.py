"""tools/bench: its arithmetic and its failures on mocks with known times, and one run of the real program."""

import json
import re

import scripts
from scripts import harness

TRAINER = """
case "$*" in
eval*) echo "device: ${DEVICE:-mock}" >&2 ;;
*"--use_amp True"*) echo "trainer: no bf16 today" >&2; exit 1 ;;
*) echo '{"step_ms": 100, "data_wait_ms": 0, "arena_bytes": 1048576, "peak_resident_bytes": 2097152}' ;;
esac
"""
PYTHON = """
case "$*" in
*time_gemm.py*torch) echo '{"gflop_per_s": 200, "library": "PyTorch", "product": "mock"}' ;;
*time_gemm.py*numpy) [ -z "$OPENBLAS_CORETYPE" ] &&
    echo '{"gflop_per_s": 360.4, "library": "NumPy", "product": "mock"}' ;;
*packed*eager*) echo '{"step_ms": '$((OMP_NUM_THREADS * 50))', "peak_bytes": 3145728}' ;;
*gather*eager*) echo "torch.OutOfMemoryError: CUDA out of memory" >&2; exit 1 ;;
*packed*compile*) sleep 600 ;;
*gather*compile*) kill -9 $$ ;;
esac
"""
ONE_WORKLOAD = ("--models", "scene_encoder", "--sizes", 32, "--dropout", "on")


def rows_of(markdown):
    rows = [
        [cell.strip() for cell in line.split("|")[1:-1]]
        for line in re.findall(r"^\|.*", markdown, re.MULTILINE)
    ]
    return {row[0]: row[1:] for row in rows}


class Bench(scripts.Test):
    def on_mocks(self, *words, **keywords):
        programs = ("--trainer", self.mock("trainer", TRAINER), "--python", self.mock("python", PYTHON))
        return self.tool("bench", *programs, *ONE_WORKLOAD, "--batch", 2, "--threads", 5, *words, **keywords)

    def test_ratios_and_shares_follow_from_the_times(self):
        printed = self.on_mocks("--forms", "fp32", "packed-eager", OPENBLAS_CORETYPE="Haswell").stdout
        self.assertIn("360 GFLOP/s (mock, NumPy)", printed)
        self.assertEqual(rows_of(printed)["mixtrain fp32"][:4], ["100.0", "1.00", "2", "50.0%"])
        self.assertEqual(rows_of(printed)["PyTorch packed-eager"][:4], ["250.0", "2.50", "3", "20.0%"])

    def test_on_a_gpu_memory_is_the_arena_and_numpy_sets_no_rate(self):
        figures = json.loads(self.on_mocks("--device", "cuda", "--forms", "fp32", "--json").stdout)
        self.assertEqual(figures["gemm"]["gflop_per_s"], 200)
        self.assertEqual(figures["results"][0]["peak_bytes"], 2**20)

    def test_a_form_that_fails_is_reported_and_the_rest_go_on(self):
        rows = rows_of(self.on_mocks("--form-limit", 3, status=1).stdout)
        self.assertEqual(rows["mixtrain bf16"][-1], "trainer: no bf16 today")
        self.assertEqual(rows["PyTorch packed-eager"][0], "250.0")
        self.assertEqual(rows["PyTorch gather-eager"][-1], "out of memory")
        self.assertIn("out of time", rows["PyTorch packed-compile"][-1])
        self.assertIn("signal 9", rows["PyTorch gather-compile"][-1])

    def test_the_stand_in_is_never_timed(self):
        self.assertEqual(self.on_mocks("--device", "cuda", status=1, DEVICE="GPU stand-in sm_90").stdout, "")

    def test_the_real_program_is_timed_without_pytorch(self):
        python = self.mock("python", '[ "$1" = -c ] && echo None')
        words = ("--trainer", harness.TRAINER, "--python", python, "--batch", 1, "--steps", 1, "--json")
        workloads = ("--sizes", 32, "--dropout", "off")
        printed = self.tool("bench", *words, *workloads, "--forms", "fp32", "packed-eager").stdout
        ours, planner, theirs, _ = json.loads(printed)["results"]
        self.assertEqual(planner["workload"]["model"], "diffusion_planner")
        self.assertGreater(min(ours["step_ms"], planner["step_ms"]), 0)
        self.assertGreater(ours["peak_bytes"], 2**20)
        self.assertIn("PyTorch is not installed", theirs["problem"])


scripts.main()
