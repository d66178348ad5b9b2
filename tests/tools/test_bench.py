"""tools/bench: its arithmetic and its failures on mocks with known times, and one run of the real program."""

import json
import re

import scripts
from scripts import harness

TRAINER = """
case "$*" in
eval*) echo "device: ${DEVICE:-mock}" >&2 ;;
pack*) [ -z "$PACK_ERROR" ] || { echo "$PACK_ERROR" >&2; exit 1; }; echo "$3" >>packed; touch "$5" ;;
*"--use_amp True"*) [ "$BF16_MS" ] || { echo "trainer: no bf16 today" >&2; exit 1; }
    echo '{"step_ms": '$BF16_MS', "data_wait_ms": 0, "arena_bytes": 1, "peak_resident_bytes": 1}' ;;
*) echo '{"step_ms": 100, "data_wait_ms": 0, "arena_bytes": 1048576, "peak_resident_bytes": 2097152}' ;;
esac
"""
PYTHON = """
case "$*" in
*time_gemm.py*torch) echo '{"gflop_per_s": 200, "library": "PyTorch", "product": "mock"}' ;;
*time_gemm.py*--bf16) echo '{"gflop_per_s": '${BF16_RATE:-901}', "library": "PyTorch", "product": "bf16"}' ;;
*time_gemm.py*numpy) [ -z "$OPENBLAS_CORETYPE" ] &&
    echo '{"gflop_per_s": 360.4, "library": "NumPy", "product": "mock"}' ;;
*packed*eager*"--precision bf16"*) echo '{"step_ms": '${AUTOCAST_MS:-120}', "peak_bytes": 1}' ;;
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
        self.assertEqual(rows_of(printed)["mixtrain fp32"][:5], ["fp32", "100.0", "1.00", "2", "50.0%"])
        self.assertEqual(
            rows_of(printed)["PyTorch packed-eager"][:5], ["fp32", "250.0", "2.50", "3", "20.0%"]
        )

    def test_bf16_is_set_against_the_better_of_the_two_rates(self):
        for rate, share in ((901, "50.0%"), (100, "125.0%")):
            rows = rows_of(self.on_mocks("--forms", "fp32", "bf16", BF16_MS=40, BF16_RATE=rate).stdout)
            self.assertEqual([rows[f"mixtrain {form}"][5] for form in ("fp32", "bf16")], ["", share])

    def test_a_ratio_is_between_equal_precisions(self):
        forms = ("--forms", "fp32", "bf16", "packed-eager", "packed-eager-fp32", "packed-eager-bf16")
        for device, usual in (("cpu", ["fp32", 2.5]), ("cuda", ["bf16", 3])):
            results = json.loads(self.on_mocks("--device", device, *forms, "--json", BF16_MS=40).stdout)[
                "results"
            ]
            self.assertEqual(
                [[result["precision"], result["ratio"]] for result in results],
                [["fp32", 1], ["bf16", 1], usual, ["fp32", 2.5], ["bf16", 3]],
            )
        released = {"workload", "form", "step_ms", "peak_bytes", "data_wait_ms", "problem", "gemm_share"}
        self.assertLessEqual(released, set(results[0]))
        rows = rows_of(self.on_mocks("--forms", "fp32", "packed-eager-bf16").stdout)
        self.assertEqual(rows["PyTorch packed-eager-bf16"][:3], ["bf16", "120.0", ""])

    def test_autocast_that_is_slower_than_fp32_is_marked(self):
        for ms, note in ((240, ""), (260, "slower than in fp32, so not PyTorch's best here")):
            printed = self.on_mocks("--forms", "packed-eager", "packed-eager-bf16", AUTOCAST_MS=ms).stdout
            self.assertEqual(rows_of(printed)["PyTorch packed-eager-bf16"][-1], note)

    def test_scenes_are_packed_once_and_a_failure_to_pack_is_reported(self):
        self.on_mocks("--forms", "fp32", "bf16", BF16_MS=40)
        self.assertEqual(harness.lines_in(self.folder / "packed"), 1)
        printed = self.on_mocks("--forms", "fp32", status=1, PACK_ERROR="trainer: the disk is full").stdout
        self.assertEqual(rows_of(printed)["mixtrain fp32"][-1], "trainer: the disk is full")

    def test_on_a_gpu_memory_is_the_arena_and_numpy_sets_no_rate(self):
        figures = json.loads(self.on_mocks("--device", "cuda", "--forms", "fp32", "--json").stdout)
        self.assertEqual(figures["gemm"]["gflop_per_s"], 200)
        self.assertEqual(figures["results"][0]["peak_bytes"], 2**20)

    def test_a_form_that_fails_is_reported_and_the_rest_go_on(self):
        rows = rows_of(self.on_mocks("--form-limit", 2, status=1).stdout)
        self.assertEqual(rows["mixtrain bf16"][-1], "trainer: no bf16 today")
        self.assertEqual(rows["PyTorch packed-eager"][1], "250.0")
        self.assertEqual(rows["PyTorch gather-eager"][-1], "out of memory")
        self.assertIn("out of time", rows["PyTorch packed-compile"][-1])
        self.assertIn("signal 9", rows["PyTorch gather-compile"][-1])

    def test_the_stand_in_is_never_timed(self):
        self.assertEqual(self.on_mocks("--device", "cuda", status=1, DEVICE="GPU stand-in sm_90").stdout, "")

    def test_the_real_program_is_timed_without_pytorch(self):
        python = self.mock("python", '[ "$1" = -c ] && echo None')
        # Before each `bench --json --device cpu --config FILE`, it notes how the training set begins.
        note_set = 'head -c 7 "${6%/*}/$(sed \'s/.*"train_set_list": "//; s/".*//\' "$6")" >>sets'
        trainer = self.mock("trainer", f'[ "$1" = bench ] && {note_set}\nexec {harness.TRAINER} "$@"')
        words = ("--trainer", trainer, "--python", python, "--batch", 1, "--steps", 1, "--json")
        workloads = ("--sizes", 32, "--dropout", "off")
        printed = self.tool("bench", *words, *workloads, "--forms", "fp32", "packed-eager").stdout
        ours, planner, theirs, _ = json.loads(printed)["results"]
        self.assertEqual(planner["workload"]["model"], "diffusion_planner")
        self.assertGreater(min(ours["step_ms"], planner["step_ms"]), 0)
        self.assertGreater(ours["peak_bytes"], 2**20)
        self.assertIn("PyTorch is not installed", theirs["problem"])
        self.assertEqual((self.folder / "sets").read_bytes(), b"\x89MTPACK" * 2)


scripts.main()
