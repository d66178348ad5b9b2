"""`trainer pack`: a packed set gives its files' results, and a bad one is refused with the way out."""

import math
import resource
import signal
import struct
import subprocess
import zlib

import harness
from harness import CASE, SCENES
from scene_file import read_scene, write_scene

FILES = CASE / "train.json"
FROZEN = CASE / "scenes-format-1.pack"

# The layout as docs/data.md gives it.
HEADER = struct.Struct("<8sII32sQQQI")
ENTRY = struct.Struct("<QQQII")


def build(samples, version=1, record_version=1, kind=b"scene"):
    """Return a packed file of (name, record) pairs."""
    body, entries, names = b"", b"", b""
    for name, record in samples:
        entries += ENTRY.pack(80 + len(body), len(record), len(names), zlib.crc32(record), 0)
        body += record + bytes(-len(record) % 8)
        names += name + b"\0"
    index, at = entries + names, 80 + len(body)
    sizes = (len(samples), at, at + len(index))
    header = HEADER.pack(b"\x89MTPACK\n", version, record_version, kind, *sizes, zlib.crc32(index))
    return header + struct.pack("<I", zlib.crc32(header)) + body + index


def samples_of(raw):
    count, index = HEADER.unpack_from(raw)[4:6]
    names = index + count * ENTRY.size
    return [
        (raw[names + name :].partition(b"\0")[0], raw[offset : offset + size])
        for offset, size, name, _, _ in ENTRY.iter_unpack(raw[index:names])
    ]


def patched(raw, at, new):
    return raw[:at] + new + raw[at + len(new) :]


def flipped(raw, at):
    return patched(raw, at, bytes([raw[at] ^ 1]))


class Test(harness.Test):
    def pack(self, source, name="set.pack", **flags):
        self.trainer.run("pack", train_set_list=source, out=name, **flags)
        return self.folder / name

    def assert_same_gradient(self, packed, source, **flags):
        got, want = (self.trainer.probe(train_set_list=s, **flags).joined("grad.") for s in (packed, source))
        self.assertTrue(any(want))
        self.assertTrue(struct.pack(f"{len(got)}f", *got) == struct.pack(f"{len(want)}f", *want))


class SameResults(Test):
    def test_training_with_shuffling_dropout_and_validation(self):
        packed = {"train_set_list": self.pack(FILES), "valid_set_list": self.pack(CASE / "valid.json", "v")}
        flags = harness.DROPOUT | {"train_epochs": 2, "shuffle": True, "use_amp": True}
        got, want = self.trainer.train(**packed, **flags), self.trainer.train(**flags)
        self.assertTrue(
            harness.Tensors(got / "latest.safetensors") == harness.Tensors(want / "latest.safetensors")
        )
        self.assertEqual(harness.column(got, "loss"), harness.column(want, "loss"))
        self.assertEqual(
            self.trainer.figures("eval", valid_set_list=packed["valid_set_list"]),
            self.trainer.figures("eval"),
        )

    def test_other_settings_than_at_packing(self):
        packed = self.pack(FILES, history_steps=1, use_ego_history=False, use_turn_indicators=False)
        for flags in (
            {"normalization_file_path": CASE / "normalization.json"},
            {"history_steps": 31},
            {"agent_num": 320, "lane_num": 140},
        ):
            with self.subTest(flags):
                self.assert_same_gradient(packed, FILES, **flags)

    def test_awkward_scenes_after_a_crowded_one(self):
        scene = read_scene(SCENES[0])
        lanes = scene["lanes"].values
        for point in range(20):
            lanes[point * 33 + 2 : point * 33 + 4] = [-0.0, -0.0]  # a heading of -pi
            lanes[(20 + point) * 33 : (20 + point) * 33 + 8] = [0] * 8  # only attributes
        lanes[(2 * 20 + 19) * 33 + 32] = 7  # an attribute that one point alone has
        scene["lanes_speed_limit"].values = [-0.0] * 41
        scene["lanes_has_speed_limit"].values = [True] * 41
        scene["neighbor_agents_past"].values[: 31 * 11] = [0] * (31 * 11)  # a future with no past
        for name in ("ego_agent_past", "goal_pose", "ego_shape", "turn_indicators"):
            scene[name].values = [0] * len(scene[name].values)
        files = self.write_json(
            "files.json", [SCENES[0], write_scene(self.folder / "a.npz", scene), SCENES[1]]
        )
        packed = self.pack(files)
        self.assert_same_gradient(packed, files, num_workers=1)
        self.assert_same_gradient(packed, files, normalization_file_path=self.write_json("none.json", {}))

    def test_a_synthetic_set(self):
        packed = self.pack("synthetic:3:7")
        self.assert_same_gradient(packed, "synthetic:3:7")
        self.assertEqual(samples_of(packed.read_bytes())[2][0], b"synthetic sample 2 of seed 7")

    def test_the_frozen_file_of_version_1(self):
        self.assert_same_gradient(FROZEN, self.write_json("files.json", SCENES[1:]))

    def test_the_name_does_not_matter(self):
        for name in ("set.npz", "set.json"):
            self.assert_same_gradient(self.pack(FILES, name), FILES)


class Writing(Test):
    def test_it_needs_no_settings_and_writes_the_documented_layout(self):
        files = self.write_json("files.json", SCENES)
        figures = self.trainer.figures("pack", config=None, train_set_list=files, out="set.pack")
        raw = (self.folder / "set.pack").read_bytes()
        self.assertEqual((figures["samples"], figures["bytes"]), (3, len(raw)))
        self.assertEqual([name.decode() for name, _ in samples_of(raw)], [str(path) for path in SCENES])
        self.assertTrue(build(samples_of(raw)) == raw)

    def test_the_bytes_depend_on_neither_workers_nor_repacking(self):
        files = self.write_json("files.json", SCENES * 19)
        want = self.pack(files, num_workers=1).read_bytes()
        for source, workers in ((files, 2), (files, 5), (files, 64), ("set.pack", 3)):
            self.assertTrue(self.pack(source, "again.pack", num_workers=workers).read_bytes() == want)

    def assert_old_file_alone(self, old):
        self.assertTrue([path.read_bytes() for path in self.folder.glob("set.pack*")] == [old])

    def test_the_first_bad_scene_is_named_and_the_old_file_stays(self):
        old = self.pack("synthetic:1").read_bytes()
        files = self.write_json("files.json", [*SCENES * 9, "first.npz", "second.npz"])
        self.assert_refused(["first.npz"], "pack", train_set_list=files, out="set.pack", num_workers=3)
        self.assert_old_file_alone(old)

    def test_a_failed_write_leaves_the_old_file(self):
        def limit_file_size():
            signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
            resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))

        old = self.pack("synthetic:1").read_bytes()
        command = self.trainer.command("pack", out=self.folder / "set.pack")
        done = subprocess.run(command, capture_output=True, text=True, preexec_fn=limit_file_size)
        self.assertEqual(done.returncode, 1)
        self.assertIn("set.pack: cannot write", done.stderr)
        self.assert_old_file_alone(old)

    def test_it_never_replaces_an_input(self):
        for name in ("a.npz", "b.partial"):
            (self.folder / name).write_bytes(SCENES[1].read_bytes())
        files, config = (
            self.write_json("files.json", ["a.npz", "b.partial"]),
            self.write_json("config.json", {}),
        )
        packed = self.pack(files)
        (self.folder / "link").symlink_to(packed)
        before = {path: path.read_bytes() for path in self.folder.iterdir()}
        for source, out in (
            (files, files),
            (files, "a.npz"),
            (".", "a.npz"),
            (files, "b"),
            (files, config),
            (packed, "link"),
        ):
            self.assert_refused(
                ["is an input", "another --out"], "pack", config=config, train_set_list=source, out=out
            )
        self.assertTrue({path: path.read_bytes() for path in self.folder.iterdir()} == before)

    def test_what_it_needs_is_named(self):
        self.assert_refused(["pack needs --out"], "pack")
        self.assert_refused(["train_set_list is not set"], "pack", config=None, out="set.pack")
        self.assert_refused(["is a folder"], "pack", out=".")


class BadFiles(Test):
    raw = FROZEN.read_bytes()
    samples = samples_of(raw)

    def assert_file_refused(self, raw, *phrases, **flags):
        (self.folder / "bad.pack").write_bytes(raw)
        self.assert_refused(["bad.pack", *phrases], "eval", valid_set_list="bad.pack", **flags)

    def test_truncated(self):
        self.assert_file_refused(self.raw[:3], "truncated", "3 bytes", "trainer pack")
        self.assert_file_refused(self.raw[:-1], "truncated", len(self.raw) - 1, len(self.raw), "trainer pack")

    def test_corrupt(self):
        self.assert_file_refused(flipped(self.raw, 50), "header fails its checksum")
        self.assert_file_refused(flipped(self.raw, len(self.raw) - 3), "index fails its checksum")
        in_last_record = HEADER.unpack_from(self.raw)[5] - 100
        self.assert_file_refused(flipped(self.raw, in_last_record), "sample 1 (", "scene2.npz", "checksum")

    def test_newer_or_for_another_model(self):
        self.assert_file_refused(build(self.samples, version=2), "version 2", "up to 1", "newer mixtrain")
        self.assert_file_refused(build(self.samples, record_version=9), "version 9", "up to 1")
        self.assert_file_refused(build(self.samples, kind=b"digits"), '"digits" records', "scene_encoder")

    def test_other_sizes(self):
        self.assert_file_refused(
            self.raw, "sample ", "11 slots, and agent_num is 10: set it to 11", agent_num=10
        )
        self.assert_file_refused(
            self.raw, "80 points, and future_len is 40", future_len=40, init_model_path=""
        )

    def test_wrong_records_with_right_checksums(self):
        name, record = self.samples[1]
        for wrong, phrase in (
            (b"", "ego_agent_past is cut short"),
            (record[:-4], "turn_indicators is cut short"),
            (record + bytes(4), "stray bytes"),
            (patched(record, 0, struct.pack("<I", 0)), "a shape that no scene has"),
            (patched(record, 8, struct.pack("<I", 5)), "a shape that no scene has"),
            (patched(record, 16, struct.pack("<I", 1)), "out of range"),
            (patched(record, 20, struct.pack("<I", 5)), "out of range"),
            (patched(record, 24, struct.pack("<f", math.nan)), "not finite"),
            (record[:-4] + struct.pack("<f", math.inf), "not finite"),
        ):
            with self.subTest(phrase):
                self.assert_file_refused(build([(name, wrong)]), "sample 0 (", "is corrupt", phrase)

    def test_in_a_list_under_a_scene_s_name(self):
        (self.folder / "a.npz").write_bytes(self.raw)
        files = self.write_json("files.json", ["a.npz"])
        self.assert_refused(["a packed set", "must not be named .npz"], "eval", valid_set_list=files)


harness.main()
