"""Write the files in data/ with the real NumPy, zipfile, Pillow, PyTorch and safetensors.

The other test inputs are built by the tests themselves; these prove that the readers also agree
with the programs that users write with. Each numeric array holds 0, 1, 2, ... in row-major order.
"""

import gzip
import io
import zipfile
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from safetensors.torch import save_file

DATA = Path(__file__).parent / "data"
COUNTING = np.arange(24).reshape(2, 3, 4)
ARRAYS = {
    "float32": COUNTING.astype("<f4"),
    "float16": COUNTING.astype("<f2"),
    "big_endian": COUNTING.astype(">f8"),
    "fortran": np.asfortranarray(COUNTING.astype(">i2")),
    "uint64": COUNTING.astype("<u8"),
    "bool": np.array([False, True]),
    "scalar": np.int64(0),
    "empty": np.zeros((0, 3), "<f4"),
    "text": np.array("kyoto"),
    "pickled": np.array({"map": None}, dtype=object),
}


class Pipe(io.BytesIO):
    """A stream that cannot seek, which makes zipfile write data descriptors."""

    def seek(self, *_):
        raise OSError("not seekable")


def write_streamed(path):
    pipe = Pipe()
    with zipfile.ZipFile(pipe, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.comment = b"written to a pipe"
        for index, (name, array) in enumerate(ARRAYS.items()):
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, np.asanyarray(array), version=(1 + index % 3, 0))
    path.write_bytes(pipe.getvalue())


def write_safetensors(path):
    types = ["float32", "bfloat16", "float16", "float64", "int8", "int16", "int32", "int64"]
    types += ["uint8", "uint16", "uint32", "uint64"]
    tensors = {name: torch.tensor(COUNTING).to(getattr(torch, name)) for name in types}
    tensors |= {"bool": torch.tensor([False, True]), "scalar": torch.tensor(0.0), "empty": torch.zeros(0, 3)}
    save_file(tensors, path, metadata={"place": "Zürich"})


def write_sequence(path):
    """Three frames as Diffusion Planner's --pack_sequence writes them, with 1 slot and 2 steps or points."""
    shapes = {"ego_agent_past": (2, 3), "ego_current_state": (10,), "ego_agent_future": (2, 3)}
    shapes |= {"neighbor_agents_past": (1, 2, 11), "neighbor_agents_future": (1, 2, 3)}
    shapes |= {"static_objects": (1, 10), "polygons": (1, 2, 3), "line_strings": (1, 2, 4)}
    shapes |= {"goal_pose": (3,), "turn_indicators": (2,), "ego_shape": (3,)}
    for lanes in ("lanes", "route_lanes"):
        shapes |= {lanes: (1, 2, 33), f"{lanes}_speed_limit": (1, 1), f"{lanes}_has_speed_limit": (1, 1)}
    arrays = {name: np.arange(3 * np.prod(s), dtype="<f4").reshape(3, *s) for name, s in shapes.items()}
    np.savez(path, frame_indices=np.arange(3), **arrays)


def write_pictures():
    """16 rows of 32 pixels: red and green above, blue and white below."""
    colours = np.array([[[255, 0, 0], [0, 255, 0]], [[0, 0, 255], [255, 255, 255]]], "u1")
    picture = Image.fromarray(colours.repeat(8, 0).repeat(16, 1))
    exif = Image.Exif()
    exif[0x112] = 6
    options = {"quality": 100, "subsampling": 0, "optimize": True}
    picture.save(DATA / "colours.jpg", **options)
    picture.save(DATA / "progressive.jpg", progressive=True, **options)
    picture.convert("L").save(DATA / "grey.jpg", **options)
    picture.convert("CMYK").save(DATA / "cmyk.jpg", **options)
    for name in ("turned.jpg", "turned.png"):
        picture.rotate(90, expand=True).save(DATA / name, exif=exif, **options)


def main():
    np.savez(DATA / "stored.npz", **ARRAYS)
    np.savez_compressed(DATA / "deflated.npz", **ARRAYS)
    write_streamed(DATA / "streamed.npz")
    write_sequence(DATA / "sequence.npz")
    np.save(DATA / "fortran.npy", ARRAYS["fortran"])
    idx = np.array([0x803, *COUNTING.shape], ">u4").tobytes() + COUNTING.astype("u1").tobytes()
    (DATA / "images.idx").write_bytes(idx)
    (DATA / "images.idx.gz").write_bytes(gzip.compress(idx, mtime=0))
    write_safetensors(DATA / "types.safetensors")
    write_pictures()
    torch.save({"weight": torch.zeros(1)}, DATA / "weights.pth")


if __name__ == "__main__":
    main()
