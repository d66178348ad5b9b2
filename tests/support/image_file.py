"""Write PNG files of any kind, and read packed sets of images, with the standard library alone."""

import json
import struct
import unittest
import zlib

import harness

GREY, RGB, PALETTE, GREY_ALPHA, RGBA = 0, 2, 3, 4, 6
# The passes of an interlaced file: first column, first row, and the steps between columns and between rows.
ADAM7 = ((0, 0, 8, 8), (4, 0, 8, 8), (0, 4, 4, 8), (2, 0, 4, 4), (0, 2, 2, 4), (1, 0, 2, 2), (0, 1, 1, 2))

needs_png = unittest.skipUnless(harness.build_variable("PNG_LIBS"), "this build has no libpng")
needs_jpeg = unittest.skipUnless(harness.build_variable("JPEG_LIBS"), "this build has no libjpeg")


def chunk(name, data):
    return struct.pack(">I", len(data)) + name + data + struct.pack(">I", zlib.crc32(name + data))


def scanline(pixels, bits):
    values = [value for pixel in pixels for value in (pixel if isinstance(pixel, tuple) else (pixel,))]
    if bits == 8:
        return bytes([0, *values])
    digits = "".join(f"{value:0{bits}b}" for value in values)
    digits += "0" * (-len(digits) % 8)
    return b"\0" + int(digits, 2).to_bytes(len(digits) // 8, "big")


def png(rows, kind=GREY, bits=8, interlaced=False, before=b"", after=b"", claimed=None):
    """A pixel is a number or a tuple. `before` and `after` are chunks around the pixels."""
    passes = ADAM7 if interlaced else ((0, 0, 1, 1),)
    lines = [scanline(row[x::dx], bits) for x, y, dx, dy in passes for row in rows[y::dy] if row[x::dx]]
    header = struct.pack(">IIBBBBB", *(claimed or (len(rows[0]), len(rows))), bits, kind, 0, 0, interlaced)
    pixels = chunk(b"IDAT", zlib.compress(b"".join(lines)))
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + before + pixels + after + chunk(b"IEND", b"")


def exif_chunk(orientation):
    return chunk(b"eXIf", b"MM" + struct.pack(">HIHHHIHHI", 42, 8, 1, 0x112, 3, 1, orientation, 0, 0))


def write_files(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return folder


class Pack:
    """A packed set of one part: its `description`, and each sample's `pixels`, `names` and `labels`."""

    def __init__(self, path):
        raw = path.read_bytes()
        count, index = struct.unpack_from("<QQ", raw, 48)
        places = [struct.unpack_from("<QQ", raw, index + 32 * i) for i in range(count)]
        *self.pixels, labels, _, _, _, description = (raw[start : start + size] for start, size in places)
        self.description = json.loads(description)
        self.names = raw[index + 32 * count :].decode(errors="replace").split("\0")[: len(self.pixels)]
        self.labels = [label for (label,) in struct.iter_unpack("<i", labels)]
        self.shape = self.description["parts"][0]["shape"][2:]
