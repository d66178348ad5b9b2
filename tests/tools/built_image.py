"""Train in an image that buildah has built from the Dockerfile. `tools/check cpu_image gpu_image` runs this.

MT_IMAGE names the Dockerfile's stage. The user, the folder and the program are the image's own.
"""

import json
import os
import shutil
import signal
import subprocess
from pathlib import Path

import harness
from harness import SOURCE, column, lines_in

TARGET = os.environ["MT_IMAGE"]
STORE = Path("build/images").resolve()  # as in tools/stages/images.sh
BUILDAH = ["buildah", "--root", f"{STORE}/store", "--runroot", f"{STORE}/run", "--storage-driver", "vfs"]
DEMO = "models/scene_encoder/demo.json"
STEPS = 64
MIB = 1 << 20


def buildah(*words):
    return subprocess.check_output([*BUILDAH, *words], text=True).strip()


def last_descendant(pid):
    """buildah starts the program through copies of itself."""
    children = subprocess.run(["pgrep", "--parent", str(pid)], capture_output=True, text=True).stdout.split()
    return last_descendant(int(children[0])) if children else pid


class BuiltImage(harness.Test):
    @classmethod
    def setUpClass(cls):
        cls.container = buildah("from", "--pull-never", f"localhost/mixtrain-{TARGET}")
        cls.addClassCleanup(buildah, "rm", cls.container)
        cls.root = Path(buildah("mount", cls.container))
        cls.config = json.loads(buildah("inspect", cls.container))["OCIv1"]["config"]

    def setUp(self):
        super().setUp()
        self.volume = self.folder / "volume"
        self.volume.mkdir()
        shutil.chown(self.volume, *map(int, self.config["User"].split(":")))
        self.trainer.flags = {
            "train_set_list": "synthetic:64",
            "valid_set_list": "synthetic:2",
            "batch_size": 4,
            "train_epochs": 4,
        }

    def inside(self, *words):
        volume = f"--volume={self.volume}:{self.config['WorkingDir']}"
        return [*BUILDAH, "run", "--isolation=chroot", volume, self.container, "--", *words]

    def run_inside(self, *words, status=0):
        done = subprocess.run(
            self.inside(*words), capture_output=True, text=True, timeout=harness.HANG_SECONDS
        )
        self.assertEqual(done.returncode, status, done.stderr)
        return done

    def training(self, **flags):
        """Return the words that train the image's demo, on the device that it chooses."""
        defaults = {"config": f"/usr/local/share/mixtrain/{DEMO}", "device": None, "save_dir": "run"}
        return [*self.config["Entrypoint"], *self.trainer.command(**defaults | flags)[1:]]

    def test_it_trains_stops_on_sigterm_and_resumes_to_the_hosts_checkpoint(self):
        words, save_dir = self.training(device="cpu"), self.volume / "run"
        with harness.Process(self.inside(*words)) as process:
            process.wait_for(lambda: lines_in(save_dir / "train_log.tsv") > 3)
            trainer = last_descendant(process.pid)
            self.assertRegex(Path(f"/proc/{trainer}/status").read_text(), r"(?s)trainer\n.*Uid:(\s10001){4}")
            os.kill(trainer, signal.SIGTERM)
            self.assertIn("stopped and saved", process.communicate()[1])
            self.assertEqual(process.returncode, 128 + signal.SIGTERM)
        self.assertLess(len(column(save_dir, "step")), STEPS)
        self.assertRegex(self.run_inside(*words).stderr, "(?i)resum")
        self.assertEqual(len(column(save_dir, "step")), STEPS)

        want = self.trainer.train(config=SOURCE / DEMO)
        checkpoint = save_dir / "latest.safetensors"
        self.assertTrue(checkpoint.read_bytes() == (want / checkpoint.name).read_bytes())
        self.assertEqual(checkpoint.stat().st_uid, 10001)

    def test_without_a_driver_it_trains_on_the_cpu_unless_a_gpu_is_required(self):
        self.run_inside(*self.training(max_steps=1))
        self.assertEqual(column(self.volume / "run", "step"), [1])
        done = self.run_inside(*self.training(device="cuda", save_dir="other"), status=1)
        self.assertRegex(done.stderr, "driver" if TARGET == "gpu" else "without CUDA")

    def test_without_arguments_it_shows_the_help(self):
        self.assertIn("trainer", self.run_inside(*self.config["Entrypoint"], *self.config["Cmd"]).stdout)

    def test_the_loader_finds_each_library_and_all_that_it_needs(self):
        wanted = ["libmixtrain.so", *(["libcublasLt.so", "libnvrtc.so"] if TARGET == "gpu" else [])]
        known = self.run_inside("/sbin/ldconfig", "--print-cache").stdout.split()
        for name in wanted:
            path = next((word for word in known if word.startswith(f"/usr/local/lib/{name}.")), None)
            self.assertTrue(path, name)
            done = self.run_inside("ldd", "--function-relocs", path)
            self.assertNotRegex(done.stdout + done.stderr, "not found|undefined symbol")

    def test_it_has_no_compiler_and_only_the_gpus_image_is_large(self):
        self.assertEqual([*self.root.glob("usr/bin/*cc")], [])
        files = [path for path in (self.root / "usr/local").rglob("*") if not path.is_symlink()]
        ours = [
            path for path in files if TARGET == "cpu" or not path.name.startswith(("libcublas", "libnvrtc"))
        ]
        self.assertLess(sum(path.stat().st_size for path in ours), (8 if TARGET == "cpu" else 64) * MIB)


harness.main()
