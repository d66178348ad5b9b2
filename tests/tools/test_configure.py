"""What configure makes of a CUDA toolkit, and of flags that rule a shared library out.

The toolkit is the build's own, behind a wrapper that changes one thing.
"""

import os
import re
import shutil
import subprocess
import unittest
from pathlib import Path

import mpirun
import scripts
from scripts import harness


def configure(folder, *options):
    return subprocess.run(
        [harness.SOURCE / "configure", *options],
        cwd=folder,
        env={name: value for name, value in os.environ.items() if not name.startswith("MAKE")},
        capture_output=True,
        text=True,
        timeout=harness.HANG_SECONDS,
    )


@unittest.skipUnless(harness.build_variable("CUDA_RELEASE"), "this build has no CUDA toolkit to wrap")
@unittest.skipIf((harness.SOURCE / "config.status").exists(), "the source folder is itself configured")
class Toolkits(scripts.Test):
    def configure(self, wrapper, *options):
        """`wrapper` is shell code that runs before the real nvcc. No nccl.h can be included."""
        nvcc = shutil.which(harness.build_variable("NVCC"))
        libraries = Path(harness.build_variable("CUDA_LIBDIR"))
        include = next(up / "include" for up in libraries.parents if (up / "include/cublasLt.h").exists())
        (self.folder / "cuda/bin").mkdir(parents=True)
        (self.folder / "cuda/include").mkdir()
        (self.folder / "cuda/include/nccl.h").write_text("#error this hides any other\n")
        for header in include.iterdir():
            if header.name != "nccl.h":
                (self.folder / "cuda/include" / header.name).symlink_to(header)
        (self.folder / "cuda/lib").symlink_to(libraries)
        self.mock("cuda/bin/nvcc", f'{wrapper}\nexec {nvcc} "$@"')
        return configure(self.folder, "--with-cuda=cuda", f"CXX={harness.build_variable('CXX')}", *options)

    def test_one_that_cannot_build_the_real_launcher_is_refused_with_a_way_out(self):
        """The macro spoils launch.cuh, and no header of the toolkit."""
        done = self.configure('case "$*" in *.cu*) set -- "$@" -Dload_kernel=1 ;; esac')
        self.assertEqual(done.returncode, 1, done.stdout)
        self.assertRegex(done.stderr, r"cannot compile the kernels .*launch\.cuh.*error.*tools/install-cuda")

    @harness.slow
    def test_one_that_can_miscompile_gets_a_warning_and_sm_87_is_a_default(self):
        done = self.configure('test "$1" = --version && echo "release 13.2, V13.2.51" && exit')
        self.assertEqual(done.returncode, 0, done.stderr)
        self.assertRegex(done.stderr, r"can miscompile .* this is 13\.2.*tools/install-cuda")
        self.assertIn("for sm 80 86 87 89 90", done.stdout)

    @harness.slow
    def test_one_with_the_fix_gets_no_warning(self):
        done = self.configure('test "$1" = --version && echo "release 13.3, V13.3.33" && exit')
        self.assertEqual(done.returncode, 0, done.stderr)
        self.assertNotIn("miscompile", done.stderr)

    @harness.slow
    def test_an_architecture_without_bf16_is_refused(self):
        done = self.configure("", "--with-cuda-arch=75")
        self.assertEqual(done.returncode, 1, done.stdout)
        self.assertIn('cannot build the kernels for "75"; choose from 80 ', done.stderr)

    def nccl(self, declarations):
        (self.folder / "nccl/include").mkdir(parents=True)
        (self.folder / "nccl/include/nccl.h").write_text(declarations)
        return "--with-nccl=nccl"

    @harness.slow
    def test_without_nccl_h_a_build_for_one_gpu_gets_no_warning(self):
        done = self.configure("")
        self.assertEqual(done.returncode, 0, done.stderr)
        self.assertRegex(done.stdout, "NCCL +no: .*--with-nccl=DIR")
        self.assertNotIn("NCCL", done.stderr)

    @harness.slow
    @mpirun.needs_mpi
    def test_without_nccl_h_a_build_with_mpi_gets_a_warning(self):
        done = self.configure("", "--with-mpi")
        self.assertEqual(done.returncode, 0, done.stderr)
        self.assertRegex(done.stderr, "several ranks can use only CPUs: .*libnccl-dev")

    @harness.slow
    def test_nccl_may_be_elsewhere_and_is_not_linked(self):
        done = self.configure("", self.nccl("const char *ncclGetLastError(void *);\n"))
        self.assertEqual(done.returncode, 0, done.stderr)
        self.assertIn(f'MT_NCCL_LIBDIR "{self.folder}/nccl/lib"', (self.folder / "config.h").read_text())
        self.assertRegex(done.stdout, "NCCL +yes")
        self.assertNotIn("-lnccl", (self.folder / "Makefile").read_text())

    @harness.slow
    def test_an_nccl_that_was_asked_for_and_is_too_old_is_refused(self):
        done = self.configure("", self.nccl(""))
        self.assertEqual(done.returncode, 1, done.stdout)
        self.assertRegex(done.stderr, "cannot build with NCCL: .*2.13 or newer")


@harness.slow
@unittest.skipIf((harness.SOURCE / "config.status").exists(), "the source folder is itself configured")
class SharedLibrary(scripts.Test):
    def configure(self, *options):
        return configure(self.folder, "--without-cuda", *options)

    def client_flags(self, *options):
        self.assertEqual(self.configure(*options).returncode, 0)
        return re.search(r"(?m)^Libs: (.*)", (self.folder / "mixtrain.pc").read_text())[1]

    def test_without_it_clients_link_what_the_archive_needs(self):
        for option in ("--disable-shared", "LDFLAGS=-static"):
            with self.subTest(option):
                self.assertRegex(self.client_flags(option), "-lmixtrain .*-ljansson")
                self.assertIn("\nSHARED_LIBRARY = \n", (self.folder / "Makefile").read_text())

    def test_it_is_an_error_to_ask_for_one_that_cannot_be_linked(self):
        done = self.configure("--enable-shared", "LDFLAGS=-static")
        self.assertEqual(done.returncode, 1, done.stdout)
        self.assertIn("no shared library links", done.stderr)

    def test_clients_get_no_run_path_to_the_systems_own_folder(self):
        self.assertNotRegex(self.client_flags("--prefix=/usr"), "rpath|jansson")


@harness.slow
@unittest.skipIf((harness.SOURCE / "config.status").exists(), "the source folder is itself configured")
class ImageLibraries(scripts.Test):
    def test_a_build_without_them_names_the_packages(self):
        done = configure(self.folder, "--without-cuda", "--without-png", "JPEG_LIBS=-lnone", "CFLAGS=-O0")
        self.assertRegex(done.stdout, "JPEG files +no: .*apt-get install libjpeg-dev")
        for target in ("config.h", "trainer"):
            subprocess.run(["make", "-s", "-j2", target], cwd=self.folder, check=True, capture_output=True)
        trainer = harness.Program(self.folder / "trainer", "cpu", self.folder, {"config": None})
        for name, package in (("turned.png", "libpng-dev"), ("turned.jpg", "libjpeg-dev")):
            image = harness.SOURCE / "tests/format/data" / name
            said = trainer.run(model="patch_mixer", train_set_list=image, status=2).stderr
            self.assertIn(f"apt-get install {package}", said)

    def test_one_that_is_asked_for_must_be_there(self):
        done = configure(self.folder, "--without-cuda", "--with-png", "PNG_LIBS=-lnone")
        self.assertEqual(done.returncode, 1, done.stdout)
        self.assertIn("apt-get install libpng-dev", done.stderr)


scripts.main()
