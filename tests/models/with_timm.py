"""Weights to and from timm's MlpMixer. This needs the packages, so `tools/check pytorch` runs it."""

import sys

import harness
import numpy as np
import timm.data
import timm.loss
import timm.models
import torch
from safetensors.torch import load_file, save_file

sys.path.insert(0, str(harness.SOURCE / "tools/pytorch"))
from beside_timm import build_model, read_weights
from train_beside_timm import augment, crops_of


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

    def random_model(self):
        model = timm.models.MlpMixer(5, (17, 21), 3, patch_size=5, num_blocks=1, embed_dim=16)
        with torch.no_grad():
            for parameter in model.parameters():
                parameter += 0.3 * torch.randn_like(parameter)
        save_file(model.state_dict(), self.folder / "timm.safetensors")
        self.trainer.flags["init_model_path"] = "timm.safetensors"
        return model

    def test_label_smoothing_is_that_of_pytorch_and_of_timm(self):
        model = self.random_model()
        loss = torch.nn.functional.cross_entropy(model(self.images), self.labels, label_smoothing=0.2)
        loss.backward()
        got = self.trainer.figures("probe", label_smoothing=0.2, out="probe.safetensors")["loss"]
        timms = timm.loss.LabelSmoothingCrossEntropy(0.2)(model(self.images), self.labels)
        self.assert_close([got, got], [loss.item(), timms.item()], 1e-5)
        got = load_file(self.folder / "probe.safetensors")
        for name, parameter in model.named_parameters():
            torch.testing.assert_close(got[f"grad.{name}"], parameter.grad, rtol=1e-3, atol=1e-5, msg=name)

    def test_a_step_with_mixup_has_the_gradient_of_timms_loss(self):
        model, images, labels = self.random_model(), self.images[:2], self.labels[:2]
        np.savez(self.folder / "set.npz", images=images, labels=labels)
        flags = {"mixup_alpha": 4, "label_smoothing": 0.1, "batch_size": 1, "shuffle": False, "max_steps": 1}
        flags |= {
            "adam_beta1": 0,
            "max_grad_norm": 0,
            "num_classes": 5,
        }  # the first moment is then the gradient
        shares = []
        for seed in range(4):
            state = load_file(self.trainer.train(seed=seed, **flags) / "latest.safetensors")
            got = {name: state[f"optimizer.exp_avg.{name}"] for name, _ in model.named_parameters()}

            # The share is not reported, so it is fitted to one gradient. All the others must then agree.
            def loss_at(share):
                target = timm.data.mixup.mixup_target(labels, 5, 1 - share, 0.1)[:1]
                return timm.loss.SoftTargetCrossEntropy()(model(images[:1].lerp(images[1:], share)), target)

            def miss(share, got=got):
                return (torch.autograd.grad(loss_at(share), model.head.bias)[0] - got["head.bias"]).norm()

            share = 0.25
            for width in (0.25, 0.025, 0.0025, 0.00025, 0.000025, 0.0000025):
                share = min((share + width * i / 10 for i in range(-10, 11)), key=miss)
            shares.append(share)
            model.zero_grad()
            loss_at(share).backward()
            for name, parameter in model.named_parameters():
                torch.testing.assert_close(got[name], parameter.grad, rtol=1e-3, atol=1e-4, msg=name)
        self.assertGreater(max(shares), 0.1)

    def test_the_comparison_augments_with_the_crops_of_the_padded_image(self):
        pixels = torch.randint(1, 256, (1, 3, 4, 1), dtype=torch.uint8)
        args = {"flip_prob": 0.5, "crop_padding": 1, "mixup_alpha": 0, "num_classes": 2}
        args |= {"pixel_mean": [0.0], "pixel_std": [1 / 255]}
        images, _ = augment(crops_of(pixels, 1), torch.tensor([1]), torch.zeros(400, dtype=torch.long), args)
        padded = np.pad(pixels[0, :, :, 0], 1)
        want = {
            side[y : y + 3, x : x + 4].tobytes()
            for side in (padded, padded[:, ::-1])
            for y in range(3)
            for x in range(3)
        }
        self.assertEqual({image.round().byte().numpy().tobytes() for image in images}, want)

    def test_it_loads_ours_strictly(self):
        run = self.trainer.train(hidden_dim=20, mixer_depth=2, train_epochs=20, learning_rate=0.02)
        model = build_model(harness.read_json(run / "args.json"))
        model.load_state_dict(read_weights(run / "latest.safetensors"))
        self.assert_same_logits(model, run / "latest.safetensors")


harness.main()
