"""Usage: make_listing.py CUOBJDUMP OBJECT ARCHITECTURE... >ASSEMBLY

Disassemble one of nvcc's objects, and print assembly that puts the text into the section sass_listing.
A program that links both objects so carries the listing of its own kernels. listing.h has the format.
"""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

INSTRUCTION = re.compile(r"/\*[0-9a-f]+\*/\s+([^;\n]*?)\s*;\s*/\* 0x(\w{16}) \*/\s*/\* 0x(\w{16}) \*/")
INTEGER_INSTRUCTION = re.compile(r"(@\S+ )?(U?(IMAD|IADD3|LEA|LOP3|ISETP|SEL|MOV)\b|ULDC )")
CONTROL_SHIFT = 41  # of the scheduling fields, in an instruction's second word


def dump(cuobjdump: str, what: str, architecture: str, path: str) -> str:
    # cuobjdump starts nvdisasm, which is installed beside it.
    variables = os.environ | {"PATH": f"{Path(cuobjdump).parent}:{os.environ['PATH']}"}
    command = [cuobjdump, what, "-arch", f"sm_{architecture}", path]
    done = subprocess.run(command, env=variables, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if done.returncode:
        sys.exit(f"{' '.join(command)} failed: {done.stdout.strip()[-500:]}")
    return done.stdout


def by_kernel(heading: str, text: str) -> dict[str, str]:
    """Cut the text at each heading, whose one group is a kernel's name."""
    parts = re.split(heading, text, flags=re.MULTILINE)
    return dict(zip(parts[1::2], parts[2::2], strict=True))


def attribute(information: str, name: str) -> list[int]:
    """Return the numbers of one EIATTR record, or none if the kernel lacks it."""
    found = re.search(rf"EIATTR_{name}\n.*\n\s*Value:(.*)", information)
    return [int(word, 16) for word in found[1].split()] if found else []


def header(name: str, architecture: str, usage: str, information: str, code_bytes: int) -> str:
    used = {key: int(value) for key, value in re.findall(r"(REG|STACK|SHARED):(\d+)", usage)}
    parameters = len(re.findall("EIATTR_KPARAM_INFO", information))
    parameter_bytes, parameter_offset = divmod((attribute(information, "PARAM_CBANK") or [0])[-1], 1 << 16)
    x, y, z = attribute(information, "MAX_THREADS") or (1024, 1, 1)
    numbers = [int(architecture), used["REG"], used["STACK"], used["SHARED"], x * y * z]
    numbers += [parameters, parameter_offset, parameter_bytes, code_bytes]
    return f"{name} {' '.join(map(str, numbers))}\n"


def with_literals(text: str, section: str) -> str:
    """Write the integers that the compiler put in constant bank 2, which `section` dumps, as immediates."""
    found = re.search(r"c\[0x2\]\[(0x\w+)\]", text)
    if not found or not INTEGER_INSTRUCTION.match(text):
        return text
    words = [int(word, 16) for word in section.strip().split("\n\n")[0].split()][int(found[1], 16) // 4 :]
    is_wide_addend = re.search(r"IMAD\.(WIDE|HI)", text) and text.endswith(found[0])
    value = words[0] | (words[1] << 32 if is_wide_addend else 0)
    return text.replace("ULDC ", "UMOV ").replace(found[0], hex(value))


def listing_lines(cuobjdump: str, path: str, architecture: str) -> Iterator[str]:
    usage = by_kernel(r"^ Function (\S+):$", dump(cuobjdump, "-res-usage", architecture, path))
    sections = dump(cuobjdump, "-elf", architecture, path)
    information = by_kernel(r"^\.nv\.info\.(\S+)$", sections)
    literals = by_kernel(r"^\.nv\.constant2\.(\S+)$", sections)
    for name, code in by_kernel(r"Function : (\S+)$", dump(cuobjdump, "-sass", architecture, path)).items():
        lines = [
            f"{first[:8]} {int(second, 16) >> CONTROL_SHIFT:x} "
            f"{with_literals(text.replace('.reuse', ''), literals.get(name, ''))}\n"
            for text, first, second in INSTRUCTION.findall(code)
        ]
        yield header(name, architecture, usage[name], information[name], sum(map(len, lines)))
        yield from lines


def main() -> None:
    _, tool, path, *architectures = sys.argv
    cuobjdump = shutil.which(tool)
    if not cuobjdump:
        sys.exit(
            f"The machine code cannot be read without {tool}. `tools/check configure` installs it; or put "
            "it and nvdisasm on PATH (pip install nvidia-cuda-cuobjdump nvidia-cuda-nvdisasm). Then "
            "configure again."
        )
    if not architectures:
        sys.exit("This build has no code that can be interpreted: configure --with-cuda-arch=89,90.")
    print('.section .note.GNU-stack, "", %progbits\n.section sass_listing, "a"')
    for architecture in architectures:
        for line in listing_lines(cuobjdump, path, architecture):
            print('.ascii "{}\\n"'.format(line[:-1].replace('"', "'")))


main()
