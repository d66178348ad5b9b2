"""The twin's path `packed`, the baseline for speed: the same numbers, in one graph, with no host sync.

These need PyTorch, so `tools/check pytorch` runs them, and `make check` does not.
Also the twin's planner with path_coefficients, against the trainer.
"""

import copy
import sys

import harness
import planner_case as case
import torch
from harness import SCENES
from safetensors.torch import load_file, save_file
from torch._dynamo.testing import CompileCounter
from torch._subclasses.fake_tensor import DynamicOutputShapeException, FakeCopyMode, FakeTensorMode
from torch.utils._python_dispatch import TorchDispatchMode

sys.path.insert(0, str(harness.SOURCE / "python"))

from mixtrain.twin.model import build_model, probe
from mixtrain.twin.packed import needed_capacity, pack_batch
from mixtrain.twin.scenes import load_batch, prepare, read_scene
from mixtrain.twin.settings import read_settings, state_rows
from mixtrain.twin.step import make_step

SMALL = {
    "init_model_path": "",
    "encoder_mixer_hidden_dim": 8,
    "encoder_mixer_token_dim": 6,
    "encoder_mixer_depth": 1,
    "encoder_fusion_depth": 1,
    "decoder_depth": 1,
    "encoder_drop_path_rate": 0.1,
    "decoder_drop_path_rate": 0.1,
    "ego_history_dropout_rate": 0.1,
}


class HostConstants(TorchDispatchMode):
    """Counts tensors made from Python's values. On a GPU each is a copy that no graph can capture."""

    count = 0

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        self.count += op is torch.ops.aten.lift_fresh.default
        return op(*args, **kwargs or {})


class Encoder(harness.Test):
    config, changes = harness.CONFIG, None

    def setUp(self):
        super().setUp()
        self.settings = read_settings(self.config) | SMALL | (self.changes or {}) | {"path": "packed"}
        self.scenes = [read_scene(file, self.settings) for file in SCENES]
        self.scenes[0]["neighbor_agents_past"][0, -1] = 0  # absent now, but with a past and a future
        self.assertTrue(self.scenes[0]["neighbor_agents_future"][0].any())
        self.ragged, self.equal = (prepare(s, self.settings) for s in (self.scenes, [self.scenes[0]] * 3))
        self.capacity = {name: n + 3 for name, n in needed_capacity(self.equal, self.settings).items()}

    def model(self, path="packed"):
        torch.manual_seed(0)
        model = build_model(self.settings | {"path": path})
        for p in model.parameters():  # a layer that starts at zero would hide those before it
            p.data += 0.05 * torch.randn_like(p)
        return model

    def figures(self, model, batch):
        return model(batch)

    def results(self, path, batch, capacity=None):
        model = self.model(path).double().eval()
        batch = pack_batch({name: v.double() for name, v in batch.items()}, model.s, capacity)
        figures = self.figures(model, batch)
        figures["loss"].backward()
        return figures | {name: p.grad for name, p in model.named_parameters()}

    def test_it_gives_the_numbers_of_all_slots_with_and_without_padding(self):
        for name, batch, capacity in (
            ("ragged scenes", self.ragged, None),
            ("equal scenes", self.equal, None),
            ("padding rows", self.ragged, self.capacity),
        ):
            with self.subTest(name):
                got, want = self.results("packed", batch, capacity), self.results("mask", batch)
                torch.testing.assert_close(got, want, rtol=1e-9, atol=1e-11)

    def test_only_equal_scenes_go_without_a_mask(self):
        self.assertNotIn("tokens.keys", pack_batch(self.equal, self.settings))
        self.assertIn("tokens.keys", pack_batch(self.ragged, self.settings))

    def test_a_batch_over_its_capacity_is_refused(self):
        with self.assertRaisesRegex(ValueError, r"needs \d+ for lanes, over its capacity of 2"):
            pack_batch(self.ragged, self.settings, self.capacity | {"lanes": 2})

    def test_batches_of_one_capacity_share_one_whole_graph(self):
        counter = CompileCounter()
        model = torch.compile(self.model().train(), backend=counter, fullgraph=True, dynamic=False)
        for batch in (self.ragged, self.equal):
            with torch.autocast("cpu", torch.bfloat16):
                loss = model(pack_batch(batch, self.settings, self.capacity))["loss"]
            loss.backward()
            self.assertTrue(loss.isfinite())
        self.assertEqual(counter.frame_count, 1)

    def step_without_values(self, path, batch):
        """Take a whole step on fake tensors, which raise when the host or a shape asks for a value."""
        mode, model = FakeTensorMode(), self.model(path)
        with FakeCopyMode(mode):
            model, batch = copy.deepcopy((model, batch))
        with mode:
            return make_step(model, batch, "eager", bf16=True)()

    def test_a_step_reads_no_value_on_the_host(self):
        for batch in (self.ragged, self.equal):
            self.assertEqual(self.step_without_values("packed", pack_batch(batch, self.settings)).shape, ())
        with self.assertRaises(DynamicOutputShapeException):
            self.step_without_values("gather", self.ragged)

    def test_every_tensor_follows_the_model_to_its_device(self):
        model, batch = self.model().to("meta").train(), pack_batch(self.ragged, self.settings)
        model({name: v.to("meta") for name, v in batch.items()})["loss"].backward()
        self.assertEqual({p.grad.device.type for p in model.parameters()}, {"meta"})

    def test_a_step_copies_nothing_from_the_host_and_moves_every_weight(self):
        model = self.model()
        before = {name: p.detach().clone() for name, p in model.named_parameters()}
        step = make_step(model, pack_batch(self.equal, self.settings), "eager", bf16=True)
        with HostConstants() as constants:
            norm = step()
            self.assertEqual(constants.count, 0)
            norm.new_tensor([1, 0])
            self.assertEqual(constants.count, 1)
        self.assertTrue(0 < norm < torch.inf)
        self.assertEqual([name for name, p in model.named_parameters() if p.equal(before[name])], [])


class Planner(Encoder):
    config = case.CONFIG

    def figures(self, model, batch):
        given = case.given_values(state_rows(self.settings) - 1).items()
        draws = {
            name: torch.tensor(values.tolist()).double().reshape(shape) for name, (shape, values) in given
        }
        paths, logits = model.sample(batch)
        figures = model(batch, draws)
        self.assertGreater(figures["road_border_loss"], 0)
        return figures | {"ego_path": paths[:, 0], "logits": logits}


class PlannerWithOffsets(Planner):
    changes = case.OFFSETS

    def test_the_trainer_gives_its_losses_gradients_and_paths(self):
        """The limits are those of test_planner.py. The table leaves the past in metres."""
        given = self.folder / "given.safetensors"
        harness.Tensors.of(case.given_values(self.settings["path_coefficients"])).save(given)
        table = {
            "ego": {"mean": [3, 1, 0.5, 0], "std": [9, 4, 2, 0.5]},
            "neighbor": {"mean": [-2, 0, 0, 0.1], "std": [15, 25, 1, 3]},
            "ego_current_state": {"mean": [1], "std": [7]},
        }
        other = {"history_steps": 31, "normalization_file_path": self.write_json("n.json", table)}
        later = {"ego_history": "oldest", "use_padding_tokens": True}
        for flags in ({}, other, later, {"use_social_pooling": False}):
            settings = read_settings(self.config) | case.OFFSETS | flags
            model = build_model(settings)
            weights = {
                name: torch.tensor(case.weight_values(name, v.shape)).reshape(v.shape)
                for name, v in model.state_dict().items()
            }
            model.load_state_dict(weights)
            save_file(weights, self.folder / "weights.safetensors")
            batch = {name: v.double() for name, v in load_batch(SCENES, settings).items()}
            wanted = probe(model.double(), batch, {name: v.double() for name, v in load_file(given).items()})
            got = self.trainer.probe(
                config=self.config, init_model_path="weights.safetensors", given=given, **case.OFFSETS | flags
            )
            self.assertEqual(set(got), set(wanted))
            whole = torch.cat([v.flatten() for name, v in wanted.items() if name.startswith("grad.")]).norm()
            for name, want in wanted.items():
                size = want.norm()
                limit = 4e-4 * max(size, 0.01 * whole) if name.startswith("grad.") else 2e-5 * size
                self.assertLessEqual((torch.tensor(got[name]) - want.flatten()).norm(), limit, name)


harness.main()
