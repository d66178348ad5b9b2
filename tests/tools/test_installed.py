"""What `make install` leaves: the C library under pkg-config, and the contents of the container image.

The image is not built. Its last stage is laid out by hand in an empty folder, which needs root.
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
from scene_file import read_scene

DOCKERFILE = (SOURCE / "Dockerfile").read_text()
LAST_STAGE = DOCKERFILE[DOCKERFILE.rindex("\nFROM ") :].replace("\\\n", "")
ENTRYPOINT = re.search(r'ENTRYPOINT \["(.*)"\]', LAST_STAGE)[1]
USER = re.search(r"USER (.*)", LAST_STAGE)[1]
WORKDIR = re.search(r"WORKDIR (.*)", LAST_STAGE)[1]
PACKAGES = re.search(r"--no-install-recommends (.*?)&&", LAST_STAGE)[1].split()
UNSHARE = ["unshare", "--mount", "--pid", "--net", "--fork", "--kill-child"]


def output_of(*command, **options):
    return subprocess.run(
        [str(word) for word in command], check=True, stdout=subprocess.PIPE, text=True, **options
    ).stdout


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
    environment = {name: value for name, value in os.environ.items() if not name.startswith("MAKE")}
    output_of(
        "make", "-C", BUILD, *steps, *(f"{name}={path}" for name, path in folders.items()), env=environment
    )


class Library(harness.Test):
    def test_the_manuals_example_trains_and_predicts(self):
        prefix, example = self.folder / "prefix", SOURCE / "docs/examples/train_and_predict.c"
        self.assertIn(example.read_text(), (SOURCE / "docs/library.md").read_text())
        install(prefix=prefix)
        places = [f"--define-variable=prefix={prefix}", f"--with-path={prefix}/lib/pkgconfig"]
        flags = shlex.split(output_of("pkg-config", *places, "--cflags", "--libs", "mixtrain"))
        compiler = shlex.split(os.environ.get("MT_CC", "cc"))
        output_of(*compiler, "-Wall", "-Wextra", "-Werror", example, *flags, cwd=self.folder)
        settings = read_json(harness.CONFIG) | {"max_steps": 2, "device": "cpu", "save_dir": "run"}
        settings |= {
            key: CASE / settings[key] for key in ("train_set_list", "valid_set_list", "init_model_path")
        }
        lines = output_of("./a.out", self.write_json("settings.json", settings), cwd=self.folder).splitlines()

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


def can_isolate():
    tools = all(map(shutil.which, ("unshare", "chroot", "dpkg-query")))
    probe = [*UNSHARE, "mount", "-t", "tmpfs", "none", tempfile.gettempdir()]
    return tools and os.geteuid() == 0 and subprocess.run(probe, capture_output=True).returncode == 0


@unittest.skipUnless(can_isolate(), "it takes root, namespaces and Debian's packages to lay the image out")
@unittest.skipIf(harness.is_sanitized(), "the image has no sanitizer's libraries")
class Image(harness.Test):
    def setUp(self):
        super().setUp()
        self.root, self.volume = self.folder / "root", self.folder / "volume"
        install(prefix="/usr/local", DESTDIR=self.root)
        for path in map(Path, output_of("dpkg-query", "--listfiles", *PACKAGES).splitlines()):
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
