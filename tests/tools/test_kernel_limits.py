"""tools/kernel-limits passes a sound kernel, and fails one that breaks each rule."""

import re
import shutil
import subprocess
import unittest

import scripts
from scripts import harness

SETTINGS = dict(re.findall(r"^(\w+) = (.*)$", (harness.BUILD / "Makefile").read_text(), re.MULTILINE))
# The build's host compiler, without its architectures.
NVCC = [*SETTINGS["NVCC"].split(), *SETTINGS["CUDA_NVCCFLAGS"].partition("-gencode")[0].split()]

SOUND = "__global__ void __launch_bounds__(128) sound(float *p) { p[threadIdx.x] = 1; }"
# 96 values are live at once, and 1024 threads leave each 64 registers.
SPILLING = """
__global__ void __launch_bounds__(1024) spilling(volatile float *p)
{
    float kept[96];
#pragma unroll
    for (int i = 0; i < 96; i++)
        kept[i] = p[threadIdx.x + i];
#pragma unroll
    for (int i = 0; i < 96; i++)
        p[threadIdx.x + i] = kept[95 - i];
}
"""
OTHER_FAULTS = """
__global__ void unbounded(float *p) { *p = 1; }
__global__ void __launch_bounds__(32) indexed(int *p)
{
    int table[64];
    for (int i = 0; i < 64; i++)
        table[p[i]] = i;
    p[threadIdx.x] = table[p[threadIdx.x]];
}
__global__ void __launch_bounds__(32) roomy(int *p)
{
    __shared__ int tile[13000];
    tile[p[0]] = p[1];
    p[2] = tile[p[3]];
}
"""


@unittest.skipUnless(SETTINGS["CUDA_LIBS"], "this build has no CUDA")
@unittest.skipUnless(shutil.which(SETTINGS["CUOBJDUMP"]), "this build has no cuobjdump")
class KernelLimits(scripts.Test):
    def examine(self, code, *flags, status):
        (self.folder / "k.cu").write_text(code)
        subprocess.run([*NVCC, *flags, "-fatbin", "k.cu", "-o", "k.o"], cwd=self.folder, check=True)
        return self.tool("kernel-limits", SETTINGS["CUOBJDUMP"], "k.o", status=status)

    def test_a_sound_kernel_is_listed_for_each_architecture(self):
        flags = [f"-gencode=arch=compute_{number},code=sm_{number}" for number in (80, 90)]
        printed = self.examine(SOUND, *flags, status=0).stdout
        self.assertIn("sm_80, sm_90", printed)
        self.assertRegex(printed, r"\| sound +\| 128 +\| [1-9]\d* +\| 0 +\| 0 ")

    def test_a_spill_fails(self):
        said = self.examine(SOUND + SPILLING, "-arch=sm_90", status=1).stderr
        self.assertRegex(said, r"k.o: spilling on sm_90 spills or keeps \d+ bytes")
        self.assertNotIn("sound", said)

    def test_a_block_that_no_card_can_hold_fails(self):
        said = self.examine(SOUND.replace("128", "2048"), "-arch=sm_90", status=1).stderr
        self.assertIn("allows 2048 threads", said)
        # ptxas spills rather than exceed what the bounds allow, so the figure is made up.
        self.examine(SOUND.replace("128", "1024"), "-arch=sm_90", status=0)
        greedy = self.mock("cuobjdump", f'{SETTINGS["CUOBJDUMP"]} "$@" | sed "s/REG:[0-9]*/REG:65/"')
        said = self.tool("kernel-limits", greedy, "k.o", status=1).stderr
        self.assertIn("needs 73728 registers a block", said)

    def test_each_other_fault_is_named(self):
        # For sm_90a, ptxas itself lets static shared memory pass 48 KiB.
        said = self.examine(OTHER_FAULTS, "-gencode=arch=compute_90a,code=sm_90a", status=1).stderr
        self.assertIn("unbounded on sm_90a has no __launch_bounds__", said)
        self.assertIn("indexed on sm_90a spills or keeps 256 bytes", said)
        self.assertIn("roomy on sm_90a has 52000 bytes of static shared memory", said)

    def test_nothing_to_measure_is_no_pass(self):
        said = self.tool("kernel-limits", SETTINGS["CUOBJDUMP"], "absent.o", status=1).stderr
        self.assertIn("absent.o cannot be read", said)
        only_ptx = "-gencode=arch=compute_90,code=compute_90"
        self.assertIn("holds no kernel", self.examine(SOUND, only_ptx, status=1).stderr)


scripts.main()
