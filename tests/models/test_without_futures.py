"""Scene files that lack their futures: predict takes them, and nothing else does."""

import math

import harness
from scene_file import read_scene, write_scene

FUTURES = ("ego_agent_future", "neighbor_agents_future")
SMALL = {"init_model_path": "", "encoder_mixer_depth": 0, "encoder_fusion_depth": 1, "train_epochs": 2}


class SceneEncoder(harness.Test):
    flags = SMALL

    def setUp(self):
        super().setUp()
        scenes = [read_scene(path) for path in harness.SCENES]
        self.bare = [
            write_scene(self.folder / f"bare{i}.npz", {k: v for k, v in scene.items() if k not in FUTURES})
            for i, scene in enumerate(scenes)
        ]
        self.weights = self.trainer.train() / "latest.safetensors"

    def predict(self, name, scenes, **flags):
        out, listed = self.folder / f"{name}.npz", self.write_json(f"{name}.json", scenes)
        flags |= {"init_model_path": self.weights, "valid_set_list": listed, "plot": name}
        self.trainer.run("predict", out=out, **flags)
        return read_scene(out), [path.read_text() for path in sorted((self.folder / name).iterdir())]

    def test_predictions_are_the_same_and_nothing_else_takes_such_scenes(self):
        whole, whole_plots = self.predict("whole", harness.SCENES)
        bare, bare_plots = self.predict("bare", self.bare)
        for name in ("poses", "slot", "sample"):
            self.assertEqual(bare[name], whole[name])
        self.assertEqual(["truth" in plot for plot in whole_plots + bare_plots], [True] * 3 + [False] * 3)

        phrases = ("only prediction takes", self.bare[0], "ego_agent_future")
        self.assert_refused(phrases, "eval", init_model_path=self.weights, valid_set_list=self.bare[0])
        self.assert_refused(phrases, train_set_list=self.bare[0], save_dir="refused", batch_size=1)


class TokenPlanner(SceneEncoder):
    flags = SMALL | {"model": "token_planner", "decoder_depth": 1, "max_action_tokens": 6}


class DiffusionPlanner(SceneEncoder):
    flags = SMALL | {"model": "diffusion_planner", "decoder_depth": 1, "predicted_neighbor_num": 11}

    def test_errors_count_only_the_scenes_with_a_future(self):
        mixed, _ = self.predict("mixed", [self.bare[0], harness.SCENES[2]], save_predictions_dir="a/files")
        alone, _ = self.predict("alone", [harness.SCENES[2]], save_predictions_dir="b/files")
        for name in ("loss_ego_total", "loss_ego_3sec", "ego_position_lat_loss", "ego_neighbor_margin_loss"):
            self.assertTrue(math.isnan(mixed[name].values[0]), name)
            self.assertEqual(mixed[name].values[1:], alone[name].values)
        got, want = (harness.read_json(self.folder / name / "valid_dict.json") for name in "ab")
        self.assert_close(
            got, {name: want[name] for name in ("ade", "avg_loss_ego", "avg_loss_neighbor")}, 1e-6
        )


harness.main()
