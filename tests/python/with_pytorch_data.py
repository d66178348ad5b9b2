"""PyTorch's tensors and data sets as the package's inputs. `tools/check pytorch` runs this."""

import package
import torch
from package import ON_DEVICE, STACKED, by_the_command_line, mixtrain
from torch.utils.data import TensorDataset


class Tensors(package.Test):
    def test_they_may_be_transposed_need_gradients_or_be_bfloat16(self):
        run, want = by_the_command_line()
        predictor = mixtrain.load(run, quiet=True, **ON_DEVICE)
        tensors = {name: torch.tensor(array) for name, array in STACKED.items()}
        lanes = tensors["lanes"].mT.contiguous().mT.requires_grad_()
        self.assert_same_arrays(predictor.predict(tensors | {"lanes": lanes}), want)
        rounded = [
            predictor.predict(tensors | {"lanes": v}) for v in (lanes.bfloat16(), lanes.bfloat16().float())
        ]
        self.assert_same_arrays(*rounded)
        for bad in (lanes.to_sparse(), lanes.to("meta"), lanes.cfloat()):
            with self.assertRaisesRegex(mixtrain.BadInputError, "lanes is not an array"):
                predictor.predict(tensors | {"lanes": bad})

    def test_a_dataset_of_pairs_trains_as_its_arrays_do(self):
        torch.manual_seed(0)
        images, labels = torch.rand(20, 3, 8, 8), torch.arange(20) % 4
        usual = ON_DEVICE | {"model": "patch_mixer", "patch_size": 4, "hidden_dim": 8, "max_steps": 3}
        forms = ({"images": images.numpy(), "labels": labels.numpy()}, TensorDataset(images, labels))
        runs = [
            mixtrain.train(train_set_list=data, save_dir=self.folder / str(i), quiet=True, **usual)
            for i, data in enumerate(forms)
        ]
        self.assert_same_checkpoint(*runs)
        for data in (forms[1], (images, labels)):
            self.assert_same_arrays(runs[1].predict(data), runs[0].predict(forms[0]))


package.main()
