"""What `predict --plot` draws of a scene, read back from the SVG file into metres."""

import math
import re
from xml.etree import ElementTree

import harness
import planner_case as case
from harness import SCENES, Tensors
from scene_file import read_scene, write_scene

SVG = "{http://www.w3.org/2000/svg}"
LANE_COLS, FIRST_LIGHT = 33, 8


def pixels_of(path):
    return [complex(float(x), float(y)) for x, y in re.findall(r"[ML](\S+?) ([-\d.]+)", path.get("d"))]


class Picture:
    """Points are complex numbers, in metres. The ego's true future gives the origin and the scale."""

    def __init__(self, path, scene):
        self.root = ElementTree.parse(path).getroot()
        self.truth = [complex(*pose[:2]) for pose in scene["ego_agent_future"].rows(3)]
        first, *_, last = pixels_of(self.all("path", "truth")[-1])
        self.scale = abs(last - first) / abs(self.truth[-1] - self.truth[0])
        self.origin = first - self.scale * self.truth[0].conjugate()
        self.height = float(self.root.find(f"{SVG}rect[@y]").get("y"))  # where the caption starts

    def all(self, tag, role):
        return self.root.findall(f"{SVG}{tag}[@class='{role}']")

    def in_metres(self, pixel):
        return ((pixel - self.origin) / self.scale).conjugate()

    def lines(self, role):
        return [[self.in_metres(pixel) for pixel in pixels_of(path)] for path in self.all("path", role)]

    def dots(self, role):
        centres = [complex(float(dot.get("cx")), float(dot.get("cy"))) for dot in self.all("circle", role)]
        return [self.in_metres(centre) for centre in centres]

    def shows(self, point):
        pixel = self.origin + self.scale * point.conjugate()
        return 0 < pixel.real < 1000 and 0 < pixel.imag < self.height

    def texts(self):
        return [text.text for text in self.root.iter(f"{SVG}text")]


class Plots(harness.Test):
    def setUp(self):
        self.flags = {"config": case.CONFIG, "init_model_path": case.seeded_weights()}
        super().setUp()
        self.scene = read_scene(SCENES[0])
        self.drive(lambda t: complex(t, 0.002 * t * t))

    def drive(self, place_at):
        places = [place_at(step) for step in range(1, case.STEPS + 1)]
        self.scene["ego_agent_future"].values = [v for z in places for v in (z.real, z.imag, 0)]

    def plot(self, **flags):
        path = write_scene(self.folder / "scene.npz", self.scene)
        self.trainer.run("predict", valid_set_list=path, plot="plots", out="out.npz", **flags)
        return Picture(self.folder / "plots/000000-scene.svg", self.scene)

    def assert_near(self, got, want):
        self.assertEqual(len(got), len(want))
        self.assertLess(max(abs(a - b) for a, b in zip(got, want, strict=True)), 0.1)

    def test_the_egos_box_is_centred_between_its_axles(self):
        self.scene["ego_shape"].values = [2.8, 4.6, 2]
        self.scene["ego_agent_past"].values[-3:] = [0, 0, 0]
        (corners,) = self.plot().lines("ego")
        self.assert_near(corners, [3.7 + 1j, 3.7 - 1j, -0.9 - 1j, -0.9 + 1j])

    def test_each_second_has_a_mark_and_the_scale_bar_is_true(self):
        picture = self.plot()
        predicted = [complex(*pose[:2]) for pose in read_scene(self.folder / "out.npz")["poses"].rows(4)[:80]]
        self.assert_near(picture.dots("mark"), picture.truth[9::10] + predicted[9::10])
        self.assertEqual(
            [text.text for text in picture.all("text", "label")][:8], [f"{t} s" for t in range(1, 9)]
        )
        start, end = re.fullmatch(r"M(\S+) \d+H(\d+)", picture.all("path", "scale")[0].get("d")).groups()
        metres = float(picture.all("text", "scale")[0].text.removesuffix(" m"))
        self.assert_close((float(end) - float(start)) / picture.scale, metres, 0.01)

    def test_the_samples_are_drawn_and_in_view(self):
        picture = self.plot(num_samples=3, temperature=10)
        sampled = read_scene(self.folder / "out.npz")["sampled_poses"]
        egos = [complex(*pose[:2]) for pose in sampled.rows(4)[: 3 * case.STEPS]]
        lines = picture.lines("sample")
        self.assertEqual(len(lines), 3 * sampled.shape[0])
        self.assert_near([point for line in lines[-3:] for point in line], egos)
        self.assertTrue(all(map(picture.shows, egos + picture.truth)))
        self.assertIn("samples", picture.texts())
        self.assertNotIn("samples", self.plot().texts())

    def test_the_view_takes_the_shape_of_the_scene(self):
        for way, is_flat in ((10, True), (10j, False)):
            self.drive(lambda t, way=way: way * t)
            picture = self.plot()
            self.assertEqual(picture.height < 300, is_flat)
            self.assertTrue(picture.shows(80 * way) and not picture.shows(85 * way))

    def test_a_far_goal_is_shown_at_the_edge_with_its_distance(self):
        self.scene["goal_pose"].values = [90, 20, 0]
        self.assert_near(self.plot().dots("goal"), [90 + 20j])
        self.scene["goal_pose"].values = [-300, 400, 0]
        picture = self.plot()
        (ring,) = picture.dots("goal")
        self.assertTrue(picture.shows(ring) and not picture.shows(1.5 * ring))
        self.assert_near([ring / abs(ring)], [-0.6 + 0.8j])
        self.assertIn("goal 500 m", picture.texts())

    def test_a_light_is_drawn_in_its_colour_where_its_lane_begins(self):
        for name in ("lanes", "route_lanes"):
            values = self.scene[name].values
            for point in range(0, len(values), LANE_COLS):
                values[point + FIRST_LIGHT : point + FIRST_LIGHT + 5] = [0] * 5
        self.assertFalse([text for text in self.plot().texts() if "light" in text])
        lanes = self.scene["lanes"]
        slot = next(slot for slot, lane in enumerate(lanes.slots()) if any(lane[:2]))
        at = slot * math.prod(lanes.shape[1:])
        for state, name in enumerate(("green", "yellow", "red", "unknown")):
            lanes.values[at + FIRST_LIGHT : at + FIRST_LIGHT + 4] = [i == state for i in range(4)]
            picture = self.plot()
            self.assert_near(picture.dots("light"), [complex(*lanes.values[at : at + 2])])
            self.assertEqual([text for text in picture.texts() if "light" in text], [f"{name} light"])
            self.assertEqual(
                picture.all("circle", "light")[0].get("fill"), picture.all("circle", "legend")[-1].get("fill")
            )

    def test_a_prediction_that_overflows_leaves_the_rest_of_the_picture(self):
        weights = Tensors(case.seeded_weights())
        bias = weights["decoder.dit.final_layer.proj.4.bias"]
        for i in range(len(bias)):
            bias[i] = 3e38
        picture = self.plot(init_model_path=weights.save(self.folder / "huge.safetensors"), num_samples=1)
        self.assertTrue(all(map(picture.shows, picture.truth)))
        self.assertNotRegex(ElementTree.tostring(picture.root, "unicode"), "nan|inf")


harness.main()
