"""Both back ends against Diffusion Planner's own numbers, which are too large to keep in the project."""

import subprocess
import sys
import unittest

import harness

SHARED = harness.SOURCE.parent / "shared"
CASES = sorted([*SHARED.glob("vectors/encoder-*"), *SHARED.glob("vectors/planner-*")])


@unittest.skipUnless(CASES, "there is no ../shared/vectors beside the source folder")
class Upstream(harness.Test):
    def check_cases(self, *flags):
        for case in CASES:
            with self.subTest(case.name):
                command = [sys.executable, SHARED / "tools/check-case", self.program, case, *flags]
                done = subprocess.run([*command, "--device", self.device], capture_output=True, text=True)
                self.assertEqual(done.returncode, 0, done.stdout + done.stderr)
                self.assertNotIn(harness.FUSION_REFUSED, done.stderr)

    def test_fp32(self):
        self.check_cases()

    def test_bf16(self):
        self.check_cases("--bf16")

    def test_fp32_without_fusion(self):
        self.check_cases("--use_fusion", "false")

    def test_bf16_without_fusion(self):
        self.check_cases("--bf16", "--use_fusion", "false")


class UpstreamOnStandIn(
    harness.OnStandIn,
    Upstream,
    slow_tests=("test_fp32", "test_fp32_without_fusion", "test_bf16_without_fusion"),
):
    pass


harness.main()
