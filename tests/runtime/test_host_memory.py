"""`trainer plan`'s host_bytes against a run's peak resident memory, and the advice when memory runs out."""

import random
import re
import subprocess
import sys
import unittest

import harness
from image_file import needs_png, png, write_files
from scene_file import Array, format_npy, write_scene

MIB = 1 << 20
# A child's peak starts at its parent's size, so a small process stands between the test and the run.
MEASURE = (
    "import os, sys; pid = os.spawnv(os.P_NOWAIT, sys.argv[1], sys.argv[1:]);"
    "_, status, usage = os.wait4(pid, 0); print(usage.ru_maxrss * 1024); sys.exit(status != 0)"
)
SMALL = {"config": None, "hidden_dim": 16, "num_heads": 2, "max_steps": 2}
SCENES = SMALL | {
    "encoder_mixer_hidden_dim": 8,
    "encoder_mixer_token_dim": 8,
    "encoder_mixer_depth": 1,
    "encoder_fusion_depth": 1,
    "train_set_list": "synthetic:20000",
    "valid_set_list": "synthetic:8:2",
}
IMAGES = SMALL | {"model": "patch_mixer", "mixer_depth": 1}


@unittest.skipIf(harness.is_sanitized(), "a sanitizer takes memory of its own")
class HostMemory(harness.Test):
    device = "cpu"

    def check(self, mapped_bytes=0, **flags):
        """Return the plan's figures, with the run's `peak`, less the pages of a file that it maps."""
        plan = self.trainer.figures("plan", **flags)
        command = [sys.executable, "-S", "-c", MEASURE, *self.trainer.command(save_dir="run", **flags)]
        done = subprocess.run(
            command, cwd=self.folder, capture_output=True, text=True, preexec_fn=self.trainer.apply_caps
        )
        self.assertEqual(done.returncode, 0, done.stderr)
        peak = int(done.stdout.split()[-1]) - mapped_bytes
        print(
            f"host_bytes {plan['host_bytes'] / MIB:.0f} MiB, peak {peak / MIB:.0f} MiB ... ",
            end="",
            flush=True,
        )
        self.assertLessEqual(peak, plan["host_bytes"])
        self.assertLessEqual(plan["host_bytes"], 1.5 * peak + 64 * MIB)
        return plan | {"peak": peak}

    def images(self, count, name="set.npz", noise=False, deflated=False, classes=None):
        pixels = random.Random(1).randbytes(1 << 20) if noise else bytes(1 << 20)
        images = Array("|u1", (count, 32, 32), pixels * (count >> 10))
        labels = Array("|u1", (count,), bytes([0, 1]) * (count // 2))
        if classes:
            labels = Array("|u1", (count, classes), (bytes(classes - 1) + b"\1") * count)
        if name.endswith(".npz"):
            return write_scene(self.folder / name, {"images": images, "labels": labels}, deflated)
        (self.folder / name.replace(".npy", "_labels.npy")).write_bytes(format_npy(labels, 64))
        (self.folder / name).write_bytes(format_npy(images, 64))
        return self.folder / name

    def test_scenes_in_batches_of_64(self):
        self.check(**SCENES, batch_size=64)

    def test_scenes_from_files_on_many_workers(self):
        files = self.write_json("list.json", harness.SCENES * 64)
        self.check(train_set_list=files, valid_set_list=files, batch_size=64, num_workers=16, max_steps=2)

    @harness.slow
    def test_scenes_in_batches_of_4096_need_under_8_gib_of_address_space_beyond_the_arena(self):
        flags = SCENES | {"batch_size": 4096, "micro_batch_size": 32, "max_steps": 1}
        self.trainer.memory_cap = self.trainer.figures("plan", **flags)["arena_bytes"] + 8192 * MIB
        self.check(**flags)

    def test_the_ring_for_batches_of_4096_holds_little_more_than_one(self):
        flags = SCENES | {"batch_size": 4096, "micro_batch_size": 32}
        self.assertLess(self.trainer.figures("plan", **flags)["host_bytes"], 512 * MIB)

    def test_a_deep_model(self):
        self.check(**SCENES | {"encoder_mixer_depth": 64, "batch_size": 2, "train_set_list": "synthetic:8"})

    def test_a_model_with_many_weights_and_its_resumed_run(self):
        flags = IMAGES | {
            "train_set_list": "synthetic:4",
            "hidden_dim": 1024,
            "batch_size": 1,
            "use_ema": True,
        }
        self.check(**flags | {"max_steps": 1})
        self.check(**flags)

    def test_images_in_an_archive_are_held_once(self):
        for deflated in (False, True):
            data = self.images(128 << 10, deflated=deflated)
            peak = self.check(**IMAGES, train_set_list=data)["peak"]
            self.assertLess(peak, (128 + 32) * MIB)
            (self.folder / "run").rename(self.folder / f"run-{deflated}")

    @harness.slow
    def test_images_that_do_not_compress(self):
        self.check(**IMAGES, train_set_list=self.images(128 << 10, noise=True, deflated=True))

    def test_the_pages_of_a_mapped_array_are_left_out(self):
        self.check(128 * MIB, **IMAGES, train_set_list=self.images(128 << 10, "set.npy", noise=True))

    @needs_png
    def test_image_files_count_at_their_decoded_size(self):
        content = png([list(range(64))] * 64)
        folder = write_files(self.folder / "photos", {f"{i % 2}/{i}.png": content for i in range(256)})
        sizes = {"image_height": 512, "image_width": 512, "patch_size": 64, "batch_size": 2}
        self.assertGreater(self.check(**IMAGES | sizes, train_set_list=folder)["peak"], 64 * MIB)

    def test_one_hot_labels_are_held_once(self):
        peak = self.check(**IMAGES, train_set_list=self.images(16 << 10, classes=2000))["peak"]
        self.assertLess(peak, (16 + 32 + 32) * MIB)

    @harness.slow
    def test_two_million_rows_of_tracks(self):
        with open(self.folder / "tracks.csv", "w") as file:
            file.write("frame,id,x,y\n")
            for agent in range(50_000):
                file.writelines(f"{agent * 4 + t},{agent},{t * 0.4:.2f},{agent % 9}\n" for t in range(40))
        config = harness.SOURCE / "models/scene_encoder/pedestrians.json"
        self.check(config=config, train_set_list="tracks.csv", valid_set_list="", max_steps=2)

    def test_the_arena_counts_only_on_the_cpu(self):
        flags = SCENES | {"batch_size": 256, "encoder_mixer_hidden_dim": 128, "encoder_mixer_depth": 6}
        cpu, gpu = (self.trainer.figures("plan", **flags, device=device) for device in ("cpu", "cuda"))
        self.assertGreater(cpu["host_bytes"], cpu["arena_bytes"])
        self.assertLess(gpu["host_bytes"], gpu["arena_bytes"])

    def advice(self, cap_mib, **flags):
        self.trainer.memory_cap = cap_mib * MIB
        said = self.trainer.run(save_dir="run", status=1, **flags).stderr.splitlines()[-1]
        self.assertIn("out of host memory", said)
        return said

    def test_data_that_does_not_fit_is_not_blamed_on_the_batch(self):
        data = self.images(256 << 10, deflated=True)
        said = self.advice(250, **IMAGES, train_set_list=data)
        self.assertRegex(said, f"{re.escape(str(data))}: .* 256.0 MiB.*fewer or smaller samples")
        self.assertNotIn("batch_size", said)
        self.trainer.run(**IMAGES, save_dir="run", train_set_list=self.images(1 << 10))

    def test_a_batch_that_does_not_fit_is_told_from_its_activations(self):
        self.assertIn("lower batch_size", self.advice(600, **SCENES, batch_size=20000, micro_batch_size=4))
        self.trainer.run(**SCENES, save_dir="run", batch_size=8, micro_batch_size=4)
        wide = IMAGES | {"train_set_list": "synthetic:256", "batch_size": 256, "hidden_dim": 32}
        wide |= {"image_height": 256, "image_width": 256, "num_frames": 1}
        (self.folder / "run").rename(self.folder / "scenes")
        self.assertIn("lower micro_batch_size from 256", self.advice(600, **wide))
        self.trainer.run(**wide | {"max_steps": 1}, save_dir="run", micro_batch_size=8)


harness.main()
