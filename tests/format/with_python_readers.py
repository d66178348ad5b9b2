"""NumPy, safetensors and TensorBoard read what the program writes, and it reads what they write.

These need the packages, so `tools/check python` runs them, and `make check` does not.
"""

import io
import zipfile

import harness
import numpy as np
import safetensors.numpy
from harness import SCENES, WEIGHTS, Tensors, column
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator


class Pipe(io.RawIOBase):
    """A stream that cannot seek, so that ZIP sizes follow their members."""

    def __init__(self, file):
        self.file = file

    def writable(self):
        return True

    def write(self, data):
        return self.file.write(data)


class Readers(harness.Test):
    def test_safetensors_opens_a_checkpoint_and_its_weights_come_back_as_f16(self):
        latest = self.trainer.train(max_steps=2) / "latest.safetensors"
        arrays = safetensors.numpy.load_file(latest)
        self.assertTrue(
            {name: a.ravel().tolist() for name, a in arrays.items()}
            == {name: list(v) for name, v in Tensors(latest).items()}
        )
        losses = []
        for dtype in (np.float16, np.float32):
            rounded = {name: arrays[name].astype(np.float16).astype(dtype) for name in Tensors(WEIGHTS)}
            safetensors.numpy.save_file(rounded, self.folder / "w.safetensors")
            losses.append(self.trainer.figures("eval", init_model_path="w.safetensors")["loss"])
        self.assertEqual(*losses)

    def test_tensorboard_loads_the_events_without_the_steps_that_were_repeated(self):
        save_dir = self.trainer.train(max_steps=6, save_every_steps=3)
        (save_dir / "step-00000003.safetensors").replace(save_dir / "latest.safetensors")
        self.trainer.run(save_dir=save_dir, max_steps=8)
        events = EventAccumulator(str(save_dir / "tensorboard")).Reload()
        self.assertEqual([scalar.step for scalar in events.Scalars("train/loss")], list(range(1, 9)))
        for tag, name in (("train/neighbor_loss", "neighbor_loss"), ("valid/ade", "valid_ade")):
            self.assert_close([scalar.value for scalar in events.Scalars(tag)], column(save_dir, name), 1e-6)

    def test_numpy_loads_the_predictions(self):
        self.trainer.run("predict", out="out.npz")
        got = np.load(self.folder / "out.npz")
        self.assertEqual(got["poses"][got["slot"] == 0].shape, (3, 80, 4))
        self.assertEqual(got["name"][got["sample"][-1]], str(SCENES[2]))

    def test_scenes_as_numpy_writes_them_give_the_same_bits(self):
        def gradient(version=None, change=np.asarray):
            with open(self.folder / "a.npz", "wb") as file, zipfile.ZipFile(Pipe(file), "w") as archive:
                for name, array in np.load(SCENES[0]).items():
                    is_float = array.dtype.kind == "f"
                    exact_in_f16 = change(array.astype(np.float16).astype(np.float32)) if is_float else array
                    with archive.open(f"{name}.npy", "w") as member:
                        np.lib.format.write_array(member, exact_in_f16, version)
            return self.trainer.probe(train_set_list="a.npz").joined("grad.")

        want = gradient()
        for version in ((1, 0), (2, 0), (3, 0)):
            self.assertTrue(gradient(version) == want, version)
        for change in (np.asfortranarray, np.float16, lambda a: np.asfortranarray(a.astype(">f2"))):
            self.assertTrue(gradient(change=change) == want, change)


harness.main()
