"""Weights to and from timm's MlpMixer. This needs the packages, so `tools/check pytorch` runs it."""

import sys

import harness
import numpy as np
import timm.models
import torch
from safetensors.torch import load_file, save_file

sys.path.insert(0, str(harness.SOURCE / "tools/pytorch"))
from beside_timm import build_model, read_weights


class Timm(harness.Test):
    def setUp(self):
        super().setUp()
        torch.manual_seed(0)
        self.images, self.labels = torch.randn(6, 3, 17, 21), torch.arange(6) % 5
        np.savez(self.folder / "set.npz", images=self.images, labels=self.labels)
        self.trainer.flags = {
            "config": None,
            "model": "patch_mixer",
            "use_amp": False,
            "train_set_list": "set.npz",
        }

    def assert_same_logits(self, model, weights):
        self.trainer.run("predict", valid_set_list="set.npz", init_model_path=weights, out="out.npz")
        want = model.eval()(self.images).detach().numpy()
        self.assertGreater(want.std(), 0.1)
        np.testing.assert_allclose(np.load(self.folder / "out.npz")["logits"], want, rtol=0, atol=1e-4)

    def test_its_weights_bring_their_sizes_and_give_its_logits_and_gradients(self):
        model = timm.models.MlpMixer(
            5, (17, 21), 3, patch_size=5, num_blocks=3, embed_dim=24, mlp_ratio=(0.75, 2)
        )
        with torch.no_grad():
            for parameter in model.parameters():
                parameter += 0.1 * torch.randn_like(parameter)
        save_file(model.state_dict(), self.folder / "timm.safetensors")
        self.assert_same_logits(model, "timm.safetensors")
        torch.nn.functional.cross_entropy(model(self.images), self.labels).backward()
        self.trainer.run("probe", init_model_path="timm.safetensors", out="probe.safetensors")
        got = load_file(self.folder / "probe.safetensors")
        for name, parameter in model.named_parameters():
            torch.testing.assert_close(got[f"grad.{name}"], parameter.grad, rtol=1e-3, atol=1e-6, msg=name)

    def test_it_loads_ours_strictly(self):
        run = self.trainer.train(hidden_dim=20, mixer_depth=2, train_epochs=20, learning_rate=0.02)
        model = build_model(harness.read_json(run / "args.json"))
        model.load_state_dict(read_weights(run / "latest.safetensors"))
        self.assert_same_logits(model, run / "latest.safetensors")


harness.main()
