"""The package as pip installs it, in clean virtual environments outside the sources.

Each way of installing compiles the library, so `tools/check wheel` runs this, and `make check` does not.
MT_WHEEL_NVCC names the compiler for the one build with CUDA.
"""

import atexit
import functools
import importlib.util
import os
import shutil
import subprocess
import sys
import tempfile
import unittest
import zipfile
from pathlib import Path

import harness
from harness import SOURCE
from jupyter_client import KernelManager

SCRATCH = Path(tempfile.mkdtemp())
atexit.register(shutil.rmtree, SCRATCH)
TESTS = SOURCE / "tests/python"
NVCC = os.environ.get("MT_WHEEL_NVCC")
CLEAN = {name: value for name, value in os.environ.items() if not name.startswith(("PYTHON", "MIXTRAIN"))}
CLEAN["PATH"] = f"{Path(sys.executable).parent}:{CLEAN['PATH']}"  # for patchelf
CLEAN["XDG_CACHE_HOME"] = str(SCRATCH / "cache")
OPTIONS = os.environ.get("MIXTRAIN_CONFIGURE", "")


def run(*command, fails=False, **variables):
    """Return all that a command prints."""
    environment = CLEAN | {"MIXTRAIN_CONFIGURE": f"--without-cuda {OPTIONS}"} | variables
    done = subprocess.run(command, cwd=SCRATCH, env=environment, capture_output=True, text=True)
    assert bool(done.returncode) == fails, f"{command}: {done.returncode}\n{done.stdout}{done.stderr}"
    return done.stdout + done.stderr


def install(what, python=sys.executable, **options):
    """Return the bin folder of a new environment that holds only `what` and what that needs."""
    folder = Path(tempfile.mkdtemp(dir=SCRATCH))
    run(python, "-m", "venv", "--without-pip", folder)
    pip = [sys.executable, "-m", "pip", "--python", folder / "bin/python"]
    printed = run(*pip, "install", "--no-compile", what, **options)
    return printed if options.get("fails") else folder / "bin"


def installed_library(environment):
    return next(environment.parent.glob("lib/*/site-packages/mixtrain/libmixtrain.so"))


@functools.cache
def distributions():
    """Return an sdist, and the wheel that was built from it with no working Autotools."""
    build = [sys.executable, "-m", "build", "--outdir", "dist"]
    run(*build, "--sdist", SOURCE)
    sdist = next(SCRATCH.glob("dist/*.tar.gz"))
    (SCRATCH / "broken").mkdir()
    for name in ("autoreconf", "autoconf", "autoheader", "autom4te", "automake", "aclocal"):
        (SCRATCH / "broken" / name).symlink_to(shutil.which("false"))
    wheel = [sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", "dist", sdist]
    run(*wheel, PATH=f"{SCRATCH / 'broken'}:{CLEAN['PATH']}")
    return sdist, next(SCRATCH.glob("dist/*.whl"))


@functools.cache
def from_the_wheel():
    return install(distributions()[1])


def with_our_packages(name):
    """Return the variable that lends an environment this one's packages, such as `name`."""
    return {"PYTHONPATH": str(Path(importlib.util.find_spec(name).origin).parents[1])}


class Installed(harness.Test):
    def pass_tests(self, environment, file="test_interface.py", cases=("Manual",)):
        """By default the manual's ten lines, which that test compares with the command line's bits."""
        variables = {"MT_BUILD_DIR": str(harness.BUILD), "PYTHONPATH": str(SOURCE / "tests/support")}
        run(environment / "python", "-B", TESTS / file, *cases, MT_INSTALLED="1", **variables)

    def test_the_wheel_is_for_this_platform_and_any_python_and_needs_only_numpy(self):
        wheel, version = distributions()[1], harness.build_variable("PACKAGE_VERSION")
        self.assertEqual(wheel.name, f"mixtrain-{version}-py3-none-linux_{os.uname().machine}.whl")
        with zipfile.ZipFile(wheel) as archive:
            self.assertIn("mixtrain/py.typed", archive.namelist())
            metadata = archive.read(f"mixtrain-{version}.dist-info/METADATA").decode()
        self.assertRegex(metadata, r"Requires-Dist: torch.*extra == .pytorch")
        self.assertRegex(metadata, r"Requires-Dist: onnx.*extra == .onnx")
        held = from_the_wheel().parent.glob("lib/*/site-packages/*.dist-info")
        self.assertEqual({path.name.partition("-")[0] for path in held}, {"mixtrain", "numpy"})

    def test_the_wheel_passes_all_the_packages_tests(self):
        for file in sorted(TESTS.glob("test_*.py")):
            with self.subTest(file.name):
                self.pass_tests(from_the_wheel(), file.name, ())

    def test_the_wheel_serves_the_oldest_and_the_newest_other_python(self):
        names = [f"python3.{minor}" for minor in range(10, 20) if minor != sys.version_info.minor]
        found = [name for name in names if shutil.which(name)]
        working = [
            name for name in found if subprocess.run([name, "-V"], capture_output=True).returncode == 0
        ]
        if not working:
            self.skipTest("there is no other version of Python on PATH")
        for python in {working[0], working[-1]}:
            with self.subTest(python):
                self.pass_tests(install(distributions()[1], python))

    def test_auditwheel_makes_one_that_needs_no_system_libraries(self):
        run(sys.executable, "-m", "auditwheel", "repair", "--wheel-dir", "repaired", distributions()[1])
        environment = install(next(SCRATCH.glob("repaired/*manylinux*.whl")))
        needed = run("ldd", installed_library(environment))
        for name in ("jansson", "deflate", "csv", "png16", "jpeg"):
            self.assertRegex(needed, rf"lib{name}\S* => {environment.parent}/")
        self.pass_tests(environment)

    @unittest.skipUnless((SOURCE / ".git").exists(), "these sources are not a git checkout")
    def test_from_a_git_url(self):
        """It holds the last commit, whatever has changed since."""
        self.pass_tests(install(f"git+file://{SOURCE}"))

    @unittest.skipUnless(NVCC, "this needs a CUDA toolkit")
    def test_from_the_sources_with_the_cuda_that_is_found(self):
        environment = install(SOURCE, MIXTRAIN_CONFIGURE=f"--with-cuda-arch=90 {OPTIONS}", NVCC=NVCC)
        library = installed_library(environment)
        self.assertIn(b"sm_90", library.read_bytes())
        self.assertIn("$ORIGIN/../nvidia/cu13/lib", run("readelf", "--dynamic", library))
        self.assertNotRegex(run("ldd", library), "cuda|cublas|not found")
        self.pass_tests(environment)

    def test_an_editable_install_runs_the_sources(self):
        run("tar", "-xzf", distributions()[0], "-C", self.folder, "--strip-components=1")
        environment = install(f"--editable={self.folder}")
        where = run(environment / "python", "-c", "import mixtrain; print(mixtrain.__file__)")
        self.assertEqual(Path(where.strip()), self.folder / "python/mixtrain/__init__.py")
        self.pass_tests(environment)

    def test_what_a_build_lacks_is_named_with_its_package(self):
        sdist = distributions()[0]
        self.assertRegex(install(sdist, fails=True, CC="false"), "(?s)C compiler.*apt-get install gcc")
        printed = install(sdist, fails=True, CSV_LIBS="-labsent")
        self.assertIn("libcsv is missing. On Debian or Ubuntu: apt-get install libcsv-dev", printed)
        self.assertNotIn("Traceback", printed)
        (SCRATCH / "only-make").mkdir()
        (SCRATCH / "only-make/make").symlink_to(shutil.which("make"))
        if (SOURCE / ".git").exists():
            printed = install(SOURCE, fails=True, PATH=str(SCRATCH / "only-make"))
            self.assertIn("apt-get install autoconf automake", printed)

    def test_the_converter_asks_for_its_packages_and_works_with_them(self):
        convert = from_the_wheel() / "mixtrain-convert"
        source = self.trainer.train(config=SOURCE / "tests/fixtures/planner/config.json", max_steps=1)
        words = ("export", source, self.folder / "out")
        self.assertIn("--no_ddp", run(convert, "export", "--help"))
        self.assertIn("pip install torch safetensors onnx", run(convert, *words, fails=True))
        run(convert, *words, "--no_onnx", **with_our_packages("torch"))
        self.assertTrue((self.folder / "out/latest.pth").exists())

    def test_a_notebook_shows_progress_and_its_stop_button_saves(self):
        packages = installed_library(from_the_wheel()).parents[1]
        kernel = KernelManager(transport="ipc", ip=str(self.folder / "kernel"))
        kernel.start_kernel(cwd=self.folder, env=CLEAN | {"IPYTHONDIR": str(self.folder)})
        self.addCleanup(kernel.shutdown_kernel, now=True)
        client = kernel.client()
        client.start_channels()
        self.addCleanup(client.stop_channels)
        client.wait_for_ready(harness.HANG_SECONDS)
        shown, is_interrupted = "", False

        def watch(message):
            nonlocal shown, is_interrupted
            shown += message["content"].get("text", "")
            if "\repoch" in shown and not is_interrupted:
                is_interrupted = True
                kernel.interrupt_kernel()

        cell = (
            f"import sys; sys.path.append({str(packages)!r}); import mixtrain\n"
            f"mixtrain.train({str(harness.CONFIG)!r}, save_dir='run', train_epochs=1000000)"
        )
        reply = client.execute_interactive(cell, output_hook=watch, timeout=harness.HANG_SECONDS)
        self.assertEqual(reply["content"].get("ename"), "KeyboardInterrupt", shown)
        step = harness.Tensors(self.folder / "run/latest.safetensors").metadata["step"]
        self.assertIn(f"stopped and saved after step {step};", shown)


harness.main()
