"""Which toolkit tools/quickstart builds with, on mock machines.

The script runs in a mock project, whose trainer prints the options that configure was given.
"""

import os
import shutil
import subprocess

import scripts
from scripts import TOOLS, harness

# A toolkit is broken if a file named `refused` or `fails` lies beside its nvcc.
CONFIGURE = r"""
touch config.log
for word; do case $word in NVCC=*) bin=$(dirname "${word#NVCC=}") ;; esac; done
test -e "${bin:-.}/refused" && exit 1
printf '#!/bin/sh\necho %s\n' "$*" >program
echo "trainer: ; test ! -e ${bin:-.}/fails && install program trainer && echo >>../../builds" >Makefile
"""
PIP = """
test "$3" = install || exit 0
echo >>installs
while test "$1" != --target; do shift; done
mkdir -p "$2/nvidia/cu13" && cp -r wheels "$2/nvidia/cu13/bin"
"""
CPU = "--without-cuda"


class Quickstart(scripts.Test):
    def setUp(self):
        super().setUp()
        for name in ("tools", "path", "own", "wheels", "build/venv/bin"):
            (self.folder / name).mkdir(parents=True)
        for name in ("quickstart", "common.sh"):
            shutil.copy(TOOLS / name, self.folder / "tools")
        (self.folder / "Makefile.in").touch()
        self.mock("configure", CONFIGURE)
        self.mock("build/venv/bin/python", PIP)
        self.mock("path/dpkg-query", "echo installed")
        self.nvcc("own", "12.6", 80, 86, 87, 89, 90)
        self.nvcc("wheels", "13.4", 80, 86, 87, 89, 90, 120)
        self.gpu("8.9", "580.95.05")

    def nvcc(self, folder, release, *architectures):
        codes = " ".join(f"sm_{architecture}" for architecture in architectures)
        self.mock(
            f"{folder}/nvcc", f'test $1 = --version && echo "release {release}," || printf "%s\\n" {codes}'
        )

    def gpu(self, capability, driver):
        self.mock(
            "path/nvidia-smi", f'test $1 = --query-gpu=compute_cap && echo "{capability}" || echo "{driver}"'
        )

    def board(self, chip):
        (self.folder / "compatible").write_text(f"nvidia,board\0nvidia,{chip}\0")

    def count(self, name):
        return len((self.folder / name).read_text()) if (self.folder / name).exists() else 0

    def assert_built(self, options, *phrases):
        variables = {"NVCC": f"{self.folder}/own/nvcc", "MT_DEVICE_TREE": str(self.folder)}
        variables["PATH"] = f"{self.folder}/path:{os.environ['PATH']}"
        done = subprocess.run(
            [self.folder / "tools/quickstart"],
            cwd=self.folder,
            env={name: value for name, value in os.environ.items() if not name.startswith("MAKE")}
            | variables,
            capture_output=True,
            text=True,
            timeout=harness.HANG_SECONDS,
        )
        self.assertEqual(done.returncode, 0, done.stderr)
        self.assertTrue(done.stdout.strip().endswith(options), done.stdout + done.stderr)
        for phrase in phrases:
            self.assertIn(phrase, done.stderr)

    def test_a_sound_toolkit_is_used_and_nothing_is_installed(self):
        self.assert_built("own/nvcc --with-cuda-arch=89")
        self.assertEqual(self.count("installs"), 0)

    def test_a_card_newer_than_the_toolkit_gets_the_newest_ptx(self):
        self.gpu("12.0", "580.95.05")
        self.assert_built("own/nvcc --with-cuda-arch=90")

    def test_the_pinned_toolkit_replaces_one_that_configure_refuses_and_is_built_with_once(self):
        (self.folder / "own/refused").touch()
        for _ in range(2):
            self.assert_built("cu13/bin/nvcc --with-cuda-arch=89", "own/nvcc cannot be used")
        self.assertEqual((self.count("installs"), self.count("builds")), (1, 1))

    def test_the_pinned_toolkit_replaces_one_that_fails_in_make(self):
        (self.folder / "own/fails").touch()
        self.assert_built("cu13/bin/nvcc --with-cuda-arch=89", "own/nvcc cannot be used")

    def test_the_pinned_toolkit_replaces_an_nvcc_that_does_not_run(self):
        self.mock("own/nvcc", "exit 127")
        self.assert_built("cu13/bin/nvcc --with-cuda-arch=89", "own/nvcc cannot be used")

    def test_the_cpu_is_left_when_both_toolkits_are_refused(self):
        (self.folder / "own/refused").touch()
        (self.folder / "wheels/refused").touch()
        self.assert_built(CPU, "own/nvcc cannot be used", "The pinned CUDA", "CPU only")

    def test_an_install_that_failed_is_tried_again(self):
        (self.folder / "own/refused").touch()
        (self.folder / "wheels").rename(self.folder / "offline")
        self.assert_built(CPU, "could not be installed")
        (self.folder / "offline").rename(self.folder / "wheels")
        self.assert_built("cu13/bin/nvcc --with-cuda-arch=89")

    def test_an_old_driver_rules_out_both_its_own_cuda_13_and_the_pinned_one(self):
        self.gpu("8.9", "550.54.14")
        self.nvcc("own", "13.0", 89)
        self.assert_built(
            CPU, "is CUDA 13, which needs driver 580", "this is 550", "install a CUDA 12 toolkit"
        )
        self.assertEqual(self.count("installs"), 0)

    def test_no_card_or_one_without_bf16_gets_the_cpu(self):
        self.gpu("7.5", "580.95.05")
        self.assert_built(CPU, "compute capability 7.5")
        self.mock("path/nvidia-smi", "exit 127")
        self.assert_built(CPU, "no GPU")

    def test_a_jetson_orin_is_known_without_nvidia_smi(self):
        self.board("tegra234")
        for answer in ("exit 127", "echo [N/A]"):
            with self.subTest(answer):
                self.mock("path/nvidia-smi", answer)
                self.assert_built("own/nvcc --with-cuda-arch=87")

    def test_a_jetson_orin_with_an_unusable_toolkit_is_sent_to_jetpack(self):
        self.board("tegra234")
        self.gpu("8.7", "N/A")
        (self.folder / "own/refused").touch()
        self.assert_built(CPU, "this is unknown", "JetPack 6")
        self.assertEqual(self.count("installs"), 0)

    def test_an_older_jetson_gets_the_cpu(self):
        self.board("tegra194")
        self.mock("path/nvidia-smi", "exit 127")
        self.assert_built(CPU)


scripts.main()
