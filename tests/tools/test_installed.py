"""What `make install` leaves: the C library under pkg-config, and the contents of the container image.

Here the image's last stage is laid out by hand in an empty folder, which needs root. built_image.py tests the
real images.
"""

import os
import re
import shlex
import shutil
import signal
import subprocess
import tempfile
import unittest
from pathlib import Path

import harness
from harness import BUILD, CASE, SOURCE, Tensors, column, lines_in, read_json
from predictor_example import EXAMPLE, ON_THE_CPU, SCENES, train_and_predict
from scene_file import read_scene

DOCKERFILE = (SOURCE / "Dockerfile").read_text()
LAST_STAGE = DOCKERFILE[DOCKERFILE.rindex("\nFROM ") :].replace("\\\n", "")
ENTRYPOINT = re.search(r'ENTRYPOINT \["(.*)"\]', LAST_STAGE)[1]
USER = re.search(r"USER (.*)", LAST_STAGE)[1]
WORKDIR = re.search(r"WORKDIR (.*)", LAST_STAGE)[1]
PACKAGES = re.search(r"--no-install-recommends (.*?)&&", LAST_STAGE)[1].split()
UNSHARE = ["unshare", "--mount", "--pid", "--net", "--fork", "--kill-child"]
COMPILER = shlex.split(os.environ.get("MT_CC", "cc"))
RELEASED_EXAMPLE = SOURCE / "tests/fixtures/release-0.1.0/train_and_predict.c"
PLUGIN_HOST = """
#include <dlfcn.h>
#include <stdio.h>
int main(int argc, char **argv)
{
    void *plugin = dlopen("./plugin.so", RTLD_NOW);
    if (!plugin)
        return fprintf(stderr, "%s\\n", dlerror()), 1;
    int (*start)(int, char **) = (int (*)(int, char **))dlsym(plugin, "start");
    return start(argc, argv) || dlclose(plugin);
}
"""


def output_of(*command, **options):
    return subprocess.run(
        [str(word) for word in command], check=True, stdout=subprocess.PIPE, text=True, **options
    ).stdout


def make(*steps, **folders):
    environment = {name: value for name, value in os.environ.items() if not name.startswith("MAKE")}
    output_of(
        "make", "-C", BUILD, *steps, *(f"{name}={path}" for name, path in folders.items()), env=environment
    )


def install(**folders):
    """Only the steps that install, since other tests use the build meanwhile."""
    steps = [
        "install-binPROGRAMS",
        "install-libLIBRARIES",
        "install-exec-local",
        "install-includeHEADERS",
        "install-pkgconfigDATA",
        "install-data-local",
    ]
    make(*steps, **folders)


class Library(harness.Test):
    def setUp(self):
        super().setUp()
        self.prefix = self.folder / "prefix"
        install(prefix=self.prefix)

    def build(self, module, *words):
        """Run the compiler with the flags of one of pkg-config's modules."""
        places = [f"--define-variable=prefix={self.prefix}", f"--with-path={self.prefix}/lib/pkgconfig"]
        flags = shlex.split(output_of("pkg-config", *places, "--cflags", "--libs", module))
        output_of(*COMPILER, "-Wall", "-Wextra", "-Werror", *words, *flags, cwd=self.folder)

    def check_example(self, *command):
        """Expect a build of train_and_predict.c to print what `trainer predict` gives for its run."""
        settings = read_json(harness.CONFIG) | {"max_steps": 2, "device": "cpu", "save_dir": "run"}
        settings |= {
            key: CASE / settings[key] for key in ("train_set_list", "valid_set_list", "init_model_path")
        }
        path = self.write_json("settings.json", settings)
        lines = output_of(*command, path, cwd=self.folder).splitlines()

        self.trainer.run("predict", config="run/args.json", out="out.npz")
        got = read_scene(self.folder / "out.npz")
        egos = [
            poses for poses, slot in zip(got["poses"].slots(), got["slot"].values, strict=True) if slot == 0
        ]
        want = [
            f"{name} ends at {ego[-4]:.3f} {ego[-3]:.3f}"
            for name, ego in zip(harness.SCENES, egos, strict=True)
        ]
        self.assertEqual(lines, want)

    def test_the_manuals_example_trains_and_predicts(self):
        example = SOURCE / "docs/examples/train_and_predict.c"
        self.assertIn(example.read_text(), (SOURCE / "docs/library.md").read_text())
        self.build("mixtrain", example)
        self.check_example("./a.out")

    @harness.needs_shared_library
    def test_the_releases_example_runs_on_the_shared_library(self):
        self.build("mixtrain", RELEASED_EXAMPLE)
        self.assertIn(f"=> {self.prefix}/lib/libmixtrain.so.", output_of("ldd", self.folder / "a.out"))
        self.check_example("./a.out")

    def test_the_releases_example_runs_with_the_releases_header_too(self):
        self.build("mixtrain", f"-I{RELEASED_EXAMPLE.parent}", RELEASED_EXAMPLE)
        self.check_example("./a.out")

    def test_the_releases_example_runs_on_the_archive(self):
        self.build("mixtrain-static", RELEASED_EXAMPLE)
        shutil.rmtree(self.prefix)
        self.check_example("./a.out")

    @harness.needs_shared_library
    def test_the_archive_goes_into_a_plugin_which_exports_none_of_it(self):
        self.build("mixtrain-static", "-shared", "-fPIC", "-Dmain=start", RELEASED_EXAMPLE, "-o", "plugin.so")
        shutil.rmtree(self.prefix)
        exports = output_of("nm", "-D", "--defined-only", self.folder / "plugin.so")
        self.assertNotRegex(exports, r" (mt_|_*cuda)")
        sanitizers = harness.build_variable("SANITIZER_FLAGS").split()
        output_of(*COMPILER, *sanitizers, "-x", "c", "-", "-ldl", input=PLUGIN_HOST, cwd=self.folder)
        self.check_example("./a.out")

    @harness.needs_shared_library
    def test_the_shared_library_has_its_links_and_uninstall_leaves_no_file(self):
        install(prefix=self.prefix)  # over an earlier installation
        version = harness.build_variable("VERSION")
        for name in ("libmixtrain.so", f"libmixtrain.so.{version.split('.')[0]}"):
            link = self.prefix / "lib" / name
            self.assertEqual(link.resolve(), self.prefix / f"lib/libmixtrain.so.{version}")
            self.assertFalse(link.readlink().is_absolute())
        make("uninstall", prefix=self.prefix)
        self.assertEqual([path for path in self.prefix.rglob("*") if not path.is_dir()], [])

    def check_predictor_example(self):
        """Expect ./a.out to print what `trainer predict` gives for some of the example's scenes."""
        run, want = train_and_predict(self.trainer, range(0, SCENES, 111))
        self.assertEqual(output_of("./a.out", run, cwd=self.folder, env=ON_THE_CPU).splitlines()[::111], want)

    @harness.needs_shared_library
    def test_the_predictors_example_runs_on_the_shared_library(self):
        self.build("mixtrain", EXAMPLE)
        self.check_predictor_example()

    def test_the_predictors_example_runs_on_the_archive(self):
        self.build("mixtrain-static", EXAMPLE)
        self.check_predictor_example()

    @harness.needs_shared_library
    def test_the_predictors_example_runs_in_a_plugin(self):
        self.build("mixtrain-static", "-shared", "-fPIC", "-Dmain=start", EXAMPLE, "-o", "plugin.so")
        sanitizers = harness.build_variable("SANITIZER_FLAGS").split()
        output_of(*COMPILER, *sanitizers, "-x", "c", "-", "-ldl", input=PLUGIN_HOST, cwd=self.folder)
        self.check_predictor_example()


def can_isolate():
    tools = all(map(shutil.which, ("unshare", "chroot", "dpkg-query")))
    probe = [*UNSHARE, "mount", "-t", "tmpfs", "none", tempfile.gettempdir()]
    return tools and os.geteuid() == 0 and subprocess.run(probe, capture_output=True).returncode == 0


def installed_packages():
    """Return those that the image's names and patterns match, also by a name that they provide."""
    pattern = re.compile("|".join(name.strip("'") for name in PACKAGES))
    rows = output_of(
        "dpkg-query", "--show", "-f", "${db:Status-Status} ${binary:Package} ${Package} ${Provides}\n"
    )
    return [
        package
        for status, package, *names in (row.replace(",", " ").split() for row in rows.splitlines())
        if status == "installed" and any(map(pattern.fullmatch, names))
    ]


@unittest.skipUnless(can_isolate(), "it takes root, namespaces and Debian's packages to lay the image out")
@unittest.skipIf(harness.is_sanitized(), "the image has no sanitizer's libraries")
class Image(harness.Test):
    def setUp(self):
        super().setUp()
        self.root, self.volume = self.folder / "root", self.folder / "volume"
        install(prefix="/usr/local", DESTDIR=self.root)
        for path in map(Path, output_of("dpkg-query", "--listfiles", *installed_packages()).splitlines()):
            if ".so" in path.name and "gconv" not in path.parts and path.is_file():
                copy = self.root / path.relative_to("/")
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(path, copy)
        for name in ("lib", "lib64"):
            if not (self.root / name).exists():
                (self.root / name).symlink_to(f"usr/{name}")
        (self.root / WORKDIR[1:]).mkdir()
        self.volume.mkdir()
        shutil.chown(self.volume, *map(int, USER.split(":")))
        self.trainer.flags = {
            "train_set_list": "synthetic:64",
            "valid_set_list": "synthetic:2",
            "batch_size": 4,
            "train_epochs": 4,
        }

    def enter(self, mount_volume, script):
        """Return a command that runs `script`, in which $@ is the demo, with no variable, /proc or /dev."""
        config = "/usr/local/share/mixtrain/models/scene_encoder/demo.json"
        words = self.trainer.command(config=config, device=None, num_threads=None, save_dir=f"{WORKDIR}/run")[
            1:
        ]
        root = shlex.quote(str(self.root))
        mounts = f"mount --bind {root} {root} && mount -o remount,bind,ro {root}"
        mounts += f" && mount {mount_volume} {root}{WORKDIR}"
        program = ["env", "-i", shutil.which("chroot"), f"--userspec={USER}", self.root, ENTRYPOINT, *words]
        return [*UNSHARE, "sh", "-c", f"{mounts} && {script}", "sh", *program]

    def test_as_process_1_it_trains_saves_on_sigterm_and_resumes(self):
        command, save_dir = self.enter(f"--bind {self.volume}", 'exec "$@"'), self.volume / "run"
        with harness.Process(command) as process:
            process.wait_for(lambda: lines_in(save_dir / "train_log.tsv") > 3)
            (inner,) = output_of("pgrep", "--parent", process.pid).split()
            self.assertRegex(Path(f"/proc/{inner}/status").read_text(), rf"NSpid:.*\s{inner}\s1\n")
            os.kill(int(inner), signal.SIGTERM)
            self.assertIn("stopped and saved", process.communicate()[1])
            self.assertEqual(process.returncode, 128 + signal.SIGTERM)
        self.assertLess(len(column(save_dir, "step")), 64)
        output_of(*command)
        want = self.trainer.train(config=SOURCE / "models/scene_encoder/demo.json")
        self.assertEqual(column(save_dir, "loss"), column(want, "loss"))
        self.assertTrue(
            (save_dir / "latest.safetensors").read_bytes() == (want / "latest.safetensors").read_bytes()
        )
        self.assertNotEqual((save_dir / "latest.safetensors").stat().st_uid, 0)

    def test_a_volume_that_fills_up_keeps_its_last_checkpoint(self):
        script = f'"$@"; status=$?; cp -r {self.root}{WORKDIR}/run {self.volume}; exit $status'
        self.trainer.flags |= {"save_every_steps": 2}
        done = subprocess.run(self.enter("-t tmpfs -o size=12m none", script), capture_output=True, text=True)
        self.assertEqual(done.returncode, 1, done.stderr)
        self.assertRegex(done.stderr, r"step 4 was not saved, .*No space left on device; free some space")
        self.assertEqual(Tensors(self.volume / "run/latest.safetensors").metadata["step"], "2")
        self.trainer.run("eval", config=None, init_model_path=self.volume / "run/latest.safetensors")


harness.main()
