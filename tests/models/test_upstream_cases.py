"""Both back ends against Diffusion Planner's own numbers, which are too large to keep in the project."""

import harness


@harness.needs_upstream
class Upstream(harness.Test):
    def check_cases(self, *flags):
        self.check_upstream_cases(harness.UPSTREAM_CASES, *flags)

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
