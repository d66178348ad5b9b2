"""What shows a run: predictions, plots, and TensorBoard's events."""

import math
import os
import shutil
import struct
from xml.etree import ElementTree

import harness
from harness import SCENES, read_log
from scene_file import read_scene

SVG = "{http://www.w3.org/2000/svg}"
STEPS, POSE = 80, 4


class Predictions(harness.Test):
    def predict(self, **flags):
        self.trainer.run("predict", out="out.npz", **flags)
        return read_scene(self.folder / "out.npz")

    def test_they_give_the_metrics_of_eval_and_name_their_agents(self):
        got = self.predict(batch_size=2)
        agents = list(zip(got["sample"].values, got["slot"].values, strict=True))
        self.assertEqual(got["name"].values, [str(path) for path in SCENES])
        self.assertEqual(got["poses"].shape, (len(agents), STEPS, POSE))
        present, distances = [], []
        for sample, scene in enumerate(map(read_scene, SCENES)):
            pasts = enumerate(scene["neighbor_agents_past"].slots(), 1)
            present += [(sample, 0), *((sample, slot) for slot, past in pasts if any(past[-11:-7]))]
            ego = got["poses"].slots()[agents.index((sample, 0))]
            truth = scene["ego_agent_future"].rows(3)
            distances += [math.dist(ego[POSE * t : POSE * t + 2], truth[t][:2]) for t in range(STEPS)]
        self.assertEqual(agents, present)
        self.assert_close(sum(distances) / len(distances), self.trainer.figures("eval")["ade"], 1e-5)
        for pose in got["poses"].rows(POSE):
            self.assertAlmostEqual(math.hypot(*pose[2:]), 1, 5)

    def test_with_no_offsets_a_neighbour_keeps_its_velocity(self):
        weights = harness.Tensors(harness.WEIGHTS)
        for values in (weights["head.fc2.weight"], weights["head.fc2.bias"]):
            for i in range(len(values)):
                values[i] = 0
        got = self.predict(init_model_path=weights.save(self.folder / "w"), valid_set_list=SCENES[0])
        past = read_scene(SCENES[0])["neighbor_agents_past"].slots()[got["slot"].values[-1] - 1]
        want = [now + STEPS * (now - before) for now, before in zip(past[-11:-9], past[-22:-20], strict=True)]
        self.assert_close(got["poses"].values[-4:-2], want, 1e-5)


class PredictionsOnStandIn(harness.OnStandIn, Predictions):
    pass


class Files(harness.Test):
    def test_each_scene_gets_a_plot_in_which_its_name_stays_text(self):
        name = b'<script>&"\xc3\xa9\x01\xff.npz'
        (self.folder / "set").mkdir()
        shutil.copy(SCENES[0], self.folder / "set" / os.fsdecode(name))
        shutil.copy(SCENES[1], self.folder / "set/b.npz")
        figures = self.trainer.figures("predict", plot="a/plots", valid_set_list="set")
        plots = sorted((self.folder / "a/plots").iterdir())
        self.assertEqual([path.name for path in plots], ["000000-_script_______.svg", "000001-b.svg"])
        pictures = [ElementTree.parse(path).getroot() for path in plots]
        self.assertEqual(
            {element.tag for element in pictures[0]},
            {SVG + tag for tag in ("rect", "path", "circle", "text")},
        )
        self.assertEqual(pictures[0].find(f"{SVG}text[@class='title']").text, '<script>&"é\ufffd\ufffd.npz')
        roles = [path.get("class") for picture in pictures for path in picture.iter(f"{SVG}path")]
        self.assertEqual(roles.count("prediction"), figures["elements"])
        self.assertLessEqual({"map", "route", "history", "truth"}, set(roles))

    def test_a_skipped_scene_keeps_its_place_among_the_names(self):
        scenes = self.write_json("scenes.json", ["absent.npz", SCENES[1]])
        figures = self.trainer.figures("predict", out="out.npz", valid_set_list=scenes, skip_bad_samples=True)
        got = read_scene(self.folder / "out.npz")
        self.assertEqual(
            [figures["skipped_samples"], got["sample"].values, len(got["name"].values)], [1, [1], 2]
        )

    def test_mistakes_are_refused(self):
        scene = shutil.copy(SCENES[1], self.folder)
        self.assert_refused(["predict needs --out"], "predict")
        self.assert_refused(["no weights"], "predict", out="out.npz", init_model_path="")
        self.assert_refused(["is no .npz file"], "predict", out=self.write_json("notes.json", 1))
        self.assert_refused(["draws a confusion matrix", "use predict --plot"], "eval", plot="plots")
        self.assert_refused([scene, "is an input"], "predict", out=scene, valid_set_list=self.folder)


def masked_crc(data):
    crc = 0xFFFFFFFF
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ (0x82F63B78 if crc & 1 else 0)
    crc ^= 0xFFFFFFFF
    return struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)


def fields_of(message):
    """Return the (number, value) pairs of a protocol buffer."""
    stream, fields = iter(message), []

    def varint():
        byte = next(stream)
        return byte if byte < 128 else byte - 128 + 128 * varint()

    for key in stream:
        size = {1: 8, 5: 4}.get(key & 7) or varint()
        fields.append((key >> 3, size if key & 7 == 0 else bytes(next(stream) for _ in range(size))))
    return fields


class Events(harness.Test):
    def events_in(self, path):
        raw = path.read_bytes()
        while raw:
            end = 12 + struct.unpack_from("<Q", raw)[0]
            self.assertEqual([raw[8:12], raw[end : end + 4]], [masked_crc(raw[:8]), masked_crc(raw[12:end])])
            yield dict(fields_of(raw[12:end]))
            raw = raw[end + 4 :]

    def test_they_hold_the_log_and_mark_each_start(self):
        """`tools/check python` gives them to TensorBoard's own reader."""
        save_dir = self.trainer.train(max_steps=2)
        self.trainer.run(save_dir=save_dir, max_steps=3)
        events = [
            event for path in sorted((save_dir / "tensorboard").iterdir()) for event in self.events_in(path)
        ]
        self.assertEqual(events[0][3], b"brain.Event:2")
        self.assertEqual([event[2] for event in events if 7 in event], [1, 3])
        got = {}
        for event in events:
            for tag, number in (dict(fields_of(value)).values() for _, value in fields_of(event.get(5, b""))):
                name = tag.decode().replace("train/", "").replace("valid/", "valid_")
                got[event[2], name] = struct.unpack("<f", number)[0]
        want = {(row["step"], name): value for row in read_log(save_dir) for name, value in row.items()}
        self.assertEqual(set(got), set(want))
        self.assert_close(got, want, 1e-6)
        self.assertLessEqual(
            {"ego_loss", "gradient_norm", "learning_rate", "data_wait_ms"}, {name for _, name in got}
        )


harness.main()
