"""tools/gpu-report on mock machines where things go wrong. `tools/check bundle` rehearses a sound one."""

import os
import re
import time
from pathlib import Path

import scripts
from scripts import harness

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
    def report_of(self, trainer_code, *words, sanitizer=SANITIZER, **variables):
        self.mock("compute-sanitizer", sanitizer)
        self.mock("nvidia-smi", "echo Mock card, 580.1")
        path = f"{self.folder}:{os.environ['PATH']}"
        python = self.mock("python", f"echo {self.folder}/wheels")
        programs = ("--trainer", self.mock("trainer", trainer_code), "--python", python)
        self.tool("gpu-report", *programs, *words, status=1, PATH=path, **variables)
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
        for name in ("self-test", "parity with PyTorch", "profile", "benchmark"):
            self.assert_row(report, name, "FAILED")

    def test_the_cpu_and_the_stand_in_make_it_a_rehearsal(self):
        for device, description in (("cpu", "CPU"), ("cuda", "GPU stand-in sm_90")):
            report = self.report_of(UNSOUND_TRAINER, "--device", device, DEVICE=description)
            self.assertIn("a rehearsal\n\n**No GPU was used.**", report)
        self.assert_row(report, "benchmark", "skipped", "stand-in")

    def test_a_sanitizer_that_refuses_the_device_is_skipped(self):
        report = self.report_of("exit 1", sanitizer="echo Error: Device not supported; exit 9")
        self.assert_row(report, "compute-sanitizer", "skipped", "does not support")

    def test_hangs_end_within_the_time_limit_and_leave_no_process(self):
        started = time.monotonic()
        report = self.report_of(f"echo $$ >>{self.folder}/pids; exec sleep 600", "--time-limit", 10)
        self.assertLess(time.monotonic() - started, 30)
        self.assertIn("Finished in", report)
        self.assert_row(report, "self-test", "FAILED", "out of time")
        self.assert_row(report, "benchmark", "FAILED")
        pids = (self.folder / "pids").read_text().split()
        self.assertGreater(len(pids), 4)
        self.assertEqual([pid for pid in pids if is_running(pid)], [])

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


scripts.main()
