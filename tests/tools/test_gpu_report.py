"""tools/gpu-report on mock machines where things go wrong. `tools/check bundle` rehearses a sound one."""

import os
import re
import time
from pathlib import Path

import scripts
from scripts import harness
from support import sanitizer
from support.process import run
from support.trainer import Trainer

# It opens a device and trains, with other weights each time. All else fails.
UNSOUND_TRAINER = """
echo "device: $DEVICE" >&2
case $1 in
eval) exit ;;
selftest) echo "gelu fp32 FAILED: it differs"; exit 1 ;;
--json) while [ "$1" != --save_dir ]; do shift; done ;;
*) exit 1 ;;
esac
mkdir "$2"
echo $$ >"$2/latest.safetensors"
echo '{"buckets": 0}' >"$2/run.json"
echo '{"seconds": 0}'
"""
# It opens a device, packs, and times steps, but only on a packed file.
SOUND_TRAINER = """
echo "device: Mock card (sm_90)" >&2
case $1 in
pack) touch "$5" ;;
bench) grep -q '[.]pack"' "$6" &&
    echo '{"step_ms": 4, "data_wait_ms": 0, "arena_bytes": 1, "peak_resident_bytes": 1}' ;;
esac
"""
PYTORCH = """
case "$*" in
*time_steps.py*) eval "$PYTORCH_STEP" ;;
*find_spec*) echo "$PYTORCH_SPEC" ;;
esac
"""
SANITIZER = """
[ "$2" = racecheck ] && { echo "========= RACECHECK SUMMARY: 1 hazard displayed"; exit "$4"; }
echo "========= ERROR SUMMARY: 0 errors"
"""


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


class GpuReport(scripts.Test):
    def report_of(self, trainer_code, *words, sanitizer=SANITIZER, python=None, status=1, **variables):
        self.mock("compute-sanitizer", sanitizer)
        self.mock("nvidia-smi", "echo Mock card, 580.1")
        path = f"{self.folder}:{os.environ['PATH']}"
        wheels = f'[ "$1" = -c ] && echo {self.folder}/wheels'
        programs = (
            "--trainer",
            self.mock("trainer", trainer_code),
            "--python",
            self.mock("python", python or wheels),
        )
        self.tool("gpu-report", *programs, *words, status=status, PATH=path, **variables)
        return (self.folder / "gpu-report.md").read_text()

    def assert_row(self, report, name, verdict, note=""):
        self.assertRegex(report, rf"\| {name}[^|]*\| {verdict} +\|[^|]*\|[^|]*{note}")

    def test_each_failure_is_recorded_and_the_rest_goes_on(self):
        report = self.report_of(UNSOUND_TRAINER, DEVICE="Mock card (sm_90)")
        self.assertIn("from this GPU: **Mock card (sm_90)**", report)
        self.assertIn("Mock card, 580.1", report)
        self.assertIn("gelu fp32 FAILED: it differs", report)
        self.assert_row(report, "device", "passed")
        self.assert_row(report, "training twice", "FAILED", "weights differ")
        self.assert_row(report, "compute-sanitizer, racecheck", "FAILED", "1 hazard")
        self.assert_row(report, "compute-sanitizer, initcheck", "passed", "0 errors")
        for name in ("self-test", "parity with PyTorch", "profile", "benchmark, mixtrain"):
            self.assert_row(report, name, "FAILED")
        self.assertLess(report.index("| benchmark, PyTorch packed-graphs"), report.index("| parity"))

    def test_the_cpu_and_the_stand_in_make_it_a_rehearsal(self):
        for device, description in (("cpu", "CPU"), ("cuda", "GPU stand-in sm_90")):
            report = self.report_of(UNSOUND_TRAINER, "--device", device, DEVICE=description)
            self.assertIn("a rehearsal\n\n**No GPU was used.**", report)
        self.assert_row(report, "benchmark", "skipped", "stand-in")

    def test_a_sanitizer_that_refuses_the_device_is_skipped(self):
        report = self.report_of("exit 1", sanitizer="echo Error: Device not supported; exit 9")
        self.assert_row(report, "compute-sanitizer", "skipped", "does not support")

    def test_hangs_are_not_finished_end_within_the_time_limit_and_leave_no_process(self):
        started, hang = time.monotonic(), f"echo $$ >>{self.folder}/pids; exec sleep 600"
        report = self.report_of(hang, "--time-limit", 10, sanitizer=hang, status=3)
        self.assertLess(time.monotonic() - started, 30)
        self.assertRegex(report, r"INCOMPLETE after \d+ s: 0 passed, 0 failed")
        for name in (
            "device",
            "self-test",
            "parity with PyTorch",
            "training",
            "profile",
            "compute",
            "benchmark",
        ):
            self.assert_row(report, name, "not finished", "time")
        pids = (self.folder / "pids").read_text().split()
        self.assertGreater(len(pids), 4)
        self.assertEqual([pid for pid in pids if is_running(pid)], [])

    def test_a_finding_before_a_hang_is_a_failure(self):
        hang = 'echo "$SAID"; exec sleep 600'
        for section, name, said in (
            ("selftest", "self-test", "gelu fp32 FAILED: it differs"),
            ("sanitize", "compute-sanitizer", "========= Invalid __global__ read of size 4 bytes"),
        ):
            trainer = f'[ "$1" = eval ] && exit; {hang}'
            report = self.report_of(
                trainer, "--sections", section, "--time-limit", 3, sanitizer=hang, SAID=said
            )
            self.assert_row(report, name, "FAILED")
            self.assertIn(said, report)

    def best_forms_of(self, **variables):
        words = ("--sections", "best_forms", "--time-limit", 4 if "sleep" in str(variables) else 100)
        report = self.report_of(SOUND_TRAINER, *words, python=PYTORCH, status=3, **variables)
        return report, report.partition("**This report is incomplete.**")[2].partition("|")[0]

    def test_the_best_pytorch_is_set_beside_bf16_on_packed_scenes(self):
        step = """case "$*" in *"packed --mode graphs --precision bf16"*)
            echo '{"step_ms": 10, "peak_bytes": 1}' ;; esac"""
        report, missing = self.best_forms_of(PYTORCH_STEP=step)
        self.assertEqual(len(re.findall(r"packed-graphs +\| bf16 +\| 10.0 +\| 2.50 ", report)), 3)
        self.assertNotIn("packed-graphs", missing)
        self.assertIn("- sanitize: left out by --sections", missing)

    def test_a_report_without_the_best_pytorch_is_incomplete(self):
        for variables, verdict, note in (
            ({"PYTORCH_SPEC": "None"}, "skipped", "PyTorch is not installed"),
            ({"PYTORCH_STEP": "echo RuntimeError: no capture >&2; exit 1"}, "skipped", "RuntimeError"),
            ({"PYTORCH_STEP": "exec sleep 600"}, "not finished", "out of time"),
        ):
            report, missing = self.best_forms_of(**variables)
            self.assert_row(report, "benchmark, PyTorch packed-graphs", verdict, note)
            self.assertRegex(missing, f"packed-graphs.*{note}")

    def test_cublaslt_is_found_among_the_wheels(self):
        if not harness.STAND_IN.exists():
            self.skipTest("tests/trainer-sim is not built")
        wheel = self.folder / "wheels/nvidia/cu/lib"
        wheel.mkdir(parents=True)
        for major in range(12, 20):
            (wheel / f"libcublasLt.so.{major}").touch()
        trainer = f"""
            case $LD_LIBRARY_PATH in *{wheel}) ;; *) export GPUSIM_MACHINE=no_cublaslt ;; esac
            [ "$1" = eval ] && exec {harness.STAND_IN} "$@"
        """
        report = self.report_of(trainer)
        self.assert_row(report, "device", "passed", "stand-in")
        self.assertRegex(report, f"taken from {re.escape(str(wheel))}")


def kernels_in_sources():
    """Return the name of every __global__ function that the trainer has."""
    files = (harness.SOURCE / "src/cuda/kernels").glob("*.cu*")
    text = re.sub(r"/\*.*?\*/|//[^\n]*", "", "".join(path.read_text() for path in files), flags=re.DOTALL)
    names = re.findall(r"__global__\b[^{;]*?(\w+)\([^()]*\)\s*\{", text)
    assert len(names) == text.count("__global__") > 0, "a kernel is declared in a way that is not read here"
    return set(names)


class SanitizerCases(harness.OnStandIn, harness.Test):
    @harness.slow
    def test_together_they_launch_every_kernel_and_every_form_of_mixer(self):
        launched = set()
        for index, case in enumerate(sanitizer.CASES):
            command = sanitizer.case_command(Trainer(self.program, "cuda"), case, self.folder / str(index))
            done = run(command, harness.HANG_SECONDS, {"GPUSIM_REPORT": self.folder / f"report{index}"})
            self.assertTrue(done.ok, f"{case}: {done.problem}")
            self.assertNotIn(harness.FUSION_REFUSED, done.stderr, case)
            kernels = harness.Report(self.folder / f"report{index}").kernels
            launched |= {name for name, runs in kernels.items() if runs}
        # A Mixer's first two template arguments are its padded channels, or 0 over channels, and its width.
        forms = {
            f"{kernel}<MixerShape<{channels}, {width}"
            for kernel in ("mixer_kernel", "mixer_grad_kernel")
            for channels, width in ((0, 32), (0, 128), (32, 32), (128, 64))
        }
        missing = [
            wanted
            for wanted in sorted(kernels_in_sources() | forms)
            if not any(re.search(rf"\b{wanted}\b", name) for name in launched)
        ]
        self.assertEqual(
            missing, [], "no sanitizer case launches these: add one to tools/support/sanitizer.py"
        )


scripts.main()
