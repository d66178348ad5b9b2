"""The hook through which Hatchling, and so pip, runs the project's own configure and make.

They run on a copy of the sources, which may be read-only or hold a build of their own. MIXTRAIN_CONFIGURE
gives options for configure, and JOBS the number of compilers that run at once.
"""

# mypy: allow-subclassing-any, allow-any-generics

import os
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

LIBRARY = "libmixtrain.so"
SOURCES = ("configure.ac", "Makefile.am", "*.pc.in", "include", "m4", "models", "src", "tests", "tools")
# What autoreconf makes. An sdist has it, so that it builds without Autotools.
GENERATED = ("aclocal.m4", "config.h.in", "Makefile.in", "configure", "build-aux")
BUILD_PRODUCTS = shutil.ignore_patterns("*.[ado]", ".deps", ".dirstamp", "__pycache__")
# Programs, and their packages on Debian and Ubuntu.
AUTOTOOLS = {"autoreconf": "autoconf", "automake": "automake"}
ALL_PACKAGES = "gcc libc6-dev make libjansson-dev libdeflate-dev libcsv-dev libpng-dev libjpeg-dev"
# Where pip puts cuBLASLt for CUDA 13 and for CUDA 12, seen from the installed library.
CUBLAS_FOLDERS = ("nvidia/cu13/lib", "nvidia/cublas/lib")
SHOWN_LINES = 15


def require(programs: dict[str, str]) -> None:
    if missing := {name: package for name, package in programs.items() if not shutil.which(name)}:
        sys.exit(
            f"mixtrain cannot be built without {', '.join(missing)}. "
            f"On Debian or Ubuntu: apt-get install {' '.join(missing.values())}"
        )


def run(command: list[str], folder: Path, advice: str = "") -> None:
    done = subprocess.run(command, cwd=folder, stderr=subprocess.PIPE, text=True, errors="replace")
    if done.returncode != 0:
        last_lines = "\n".join(done.stderr.splitlines()[-SHOWN_LINES:])
        sys.exit(f"mixtrain could not be built: {Path(command[0]).name} failed.\n{last_lines}\n{advice}")
    sys.stderr.write(done.stderr)


def copy_sources(root: Path, target: Path) -> None:
    """Leave sources with a configure in `target`. That of a git checkout may be stale, and is made anew."""
    is_generated = not (root / ".git").exists() and all((root / name).exists() for name in GENERATED)
    if not is_generated:
        require(AUTOTOOLS)
    for pattern in SOURCES + GENERATED * is_generated:
        for path in root.glob(pattern):
            if path.is_dir():
                shutil.copytree(path, target / path.name, ignore=BUILD_PRODUCTS)
            else:
                shutil.copy(path, target)
    for path in target.rglob("*"):
        path.chmod(path.stat().st_mode | 0o200)
        os.utime(path, (1e9, 1e9))  # with equal times, make does not run Autotools again
    if not is_generated:
        run(["autoreconf", "--install"], target)


def build_library(source: Path) -> Path:
    folder = source / "build/wheel"
    folder.mkdir(parents=True)
    search_path = ":".join(f"$$ORIGIN/../{name}" for name in CUBLAS_FOLDERS)
    options = [
        "--enable-shared",
        f"CFLAGS={os.environ.get('CFLAGS', '-O2')}",
        f"LDFLAGS={os.environ.get('LDFLAGS', '')} -Wl,-rpath,'{search_path}'",
        *shlex.split(os.environ.get("MIXTRAIN_CONFIGURE", "")),
    ]
    advice = f"On Debian or Ubuntu, all that a build for the CPU needs is: apt-get install {ALL_PACKAGES}"
    run(["../../configure", *options], folder, advice)
    jobs = os.environ.get("JOBS") or len(os.sched_getaffinity(0))
    run(["make", "config.h"], folder)  # every source includes it, which make learns only by compiling
    run(["make", f"-j{jobs}", LIBRARY], folder)
    return folder / LIBRARY


class Hook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self.scratch = tempfile.TemporaryDirectory(prefix="mixtrain-")
        root, source = Path(self.root), Path(self.scratch.name)
        files = build_data["force_include"]
        if self.target_name == "sdist":
            copy_sources(root, source)
            files |= {str(source / name): name for name in GENERATED}
            return
        if sys.platform != "linux":
            sys.exit("mixtrain runs only on Linux")
        require({"make": ALL_PACKAGES})
        copy_sources(root, source)
        library = build_library(source)
        if version == "editable":
            target = root / "python/mixtrain" / LIBRARY
            target.unlink(missing_ok=True)  # a running program may have it mapped
            shutil.copy(library, target)
            return
        files[str(library)] = f"mixtrain/{LIBRARY}"
        files |= {str(path): f"mixtrain/{path.relative_to(root)}" for path in root.glob("models/*/*.json")}
        # ctypes ties the wheel to a platform, but to no version of Python.
        build_data["pure_python"] = False
        build_data["tag"] = f"py3-none-{sysconfig.get_platform().replace('-', '_')}"

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self.scratch.cleanup()
