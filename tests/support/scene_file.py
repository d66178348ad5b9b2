"""Read and write .npz scenes without NumPy, in the ways that real writers differ."""

import ast
import math
import struct
import zipfile
from dataclasses import dataclass

STRUCT_CODES = {
    "b1": "?",
    "u1": "B",
    "i1": "b",
    "i2": "h",
    "u2": "H",
    "i4": "i",
    "u4": "I",
    "i8": "q",
    "f4": "f",
    "f8": "d",
}


@dataclass
class Array:
    descr: str
    shape: tuple
    values: list  # or bytes, as they go into the file
    fortran_order: bool = False

    def rows(self, size):
        return [self.values[first : first + size] for first in range(0, len(self.values), size)]

    def slots(self):
        return self.rows(math.prod(self.shape[1:]))

    def with_slots(self, slots):
        return Array(self.descr, (len(slots), *self.shape[1:]), [value for slot in slots for value in slot])


def layout(descr, count):
    return f"{descr[0].replace('|', '<')}{count}{STRUCT_CODES[descr[1:]]}"


def parse_npy(raw):
    body = 10 + struct.unpack_from("<H", raw, 8)[0]
    header = ast.literal_eval(raw[10:body].decode())
    descr, shape = header["descr"], header["shape"]
    if descr.startswith("<U"):
        texts = Array(descr, shape, raw[body:].decode("utf-32-le")).rows(int(descr[2:]))
        return Array(descr, shape, [text.rstrip("\0") for text in texts])
    return Array(descr, shape, list(struct.unpack(layout(descr, math.prod(shape)), raw[body:])))


def format_npy(array, alignment):
    header = repr({"descr": array.descr, "fortran_order": array.fortran_order, "shape": array.shape})
    header += " " * (-(len(header) + 11) % alignment) + "\n"
    body = array.values
    if not isinstance(body, bytes):
        body = struct.pack(layout(array.descr, len(body)), *body)
    return b"\x93NUMPY\x01\x00" + struct.pack("<H", len(header)) + header.encode() + body


def read_scene(path):
    with zipfile.ZipFile(path) as archive:
        return {name.removesuffix(".npy"): parse_npy(archive.read(name)) for name in archive.namelist()}


def write_scene(path, scene, deflated=False, like_numpy=True):
    """NumPy adds ZIP64 fields and pads headers to 64 bytes; C++ writers add none and pad to 16."""
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED if deflated else zipfile.ZIP_STORED) as archive:
        for name, array in scene.items():
            with archive.open(f"{name}.npy", "w", force_zip64=like_numpy) as member:
                member.write(format_npy(array, 64 if like_numpy else 16))
    return path
