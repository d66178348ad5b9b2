"""The layering of src/ and models/, as docs/architecture.md describes it and src/local.mk orders it."""

import graphlib
import os
import re
from pathlib import Path

import scripts
from scripts import harness

SUFFIXES = {".c", ".h", ".cu", ".cuh", ".def"}
INCLUDE_FOLDERS = ("src", "include", "models", "tests")  # as in Makefile.am
BACK_ENDS = {"cpu", "cuda"}
LAST_LAYER_FOR_MODELS = "model"
SHARED_BY_MODELS = {"layers", "scene"}
# "encoder." as the start of a parameter's name, and not as the end of a sentence.
MODEL_WORDS = re.compile(r'wheel[_ ]?base|encoder\.[\w"%*]', re.IGNORECASE)


def read_sources(root):
    """Return the text of each source file of src/ and models/, by its path from `root`."""
    paths = sorted(path for top in ("src", "models") for path in (root / top).rglob("*"))
    return {path.relative_to(root): path.read_text() for path in paths if path.suffix in SUFFIXES}


def included_by(root, path, text):
    """Yield the project's files that a source includes, found as the compiler finds them."""
    for mark, name in re.findall(r'^\s*#\s*include\s*(["<])(.*?)[">]', text, re.MULTILINE):
        folders = (path.parent, *INCLUDE_FOLDERS) if mark == '"' else INCLUDE_FOLDERS
        places = (Path(os.path.normpath(Path(folder, name))) for folder in folders)
        if found := next((place for place in places if (root / place).is_file()), None):
            yield found


def place_of(path):
    """Return the top folder and the folder below it, which is "" for a file such as models/registry.c."""
    return path.parts[0], path.parts[1] if len(path.parts) > 2 else ""


def broken_rule(path, header, layers):
    """Return why `path` may not include `header`, or None."""
    (top, folder), (header_top, header_folder) = place_of(path), place_of(header)
    if header_top == "tests" or (top, header_top) == ("src", "models"):
        return f"{top}/ may not use {header_top}/"
    if header_top == "models":
        is_allowed = folder == "" or header_folder in {folder, *SHARED_BY_MODELS}
        return None if is_allowed else "a model may not use another model's folder"
    if header_top != "src" or header_folder not in layers:
        return None
    if top == "models" and header_folder in BACK_ENDS:
        return "a model may not use a back end"
    last = LAST_LAYER_FOR_MODELS if top == "models" else folder
    if last in layers and layers.index(header_folder) > layers.index(last):
        return f"{header_folder} comes after {last} in src/local.mk"
    return None


def module_of(path):
    """A module is a source file together with the header of the same name. A .def table stands alone."""
    return str(path if path.suffix == ".def" else path.with_suffix(""))


def circles(includes):
    """Yield circles of modules."""
    uses = {}
    for path, header in includes:
        if module_of(path) != module_of(header):
            uses.setdefault(module_of(path), set()).add(module_of(header))
    while True:
        try:
            graphlib.TopologicalSorter({module: sorted(used) for module, used in uses.items()}).prepare()
            return
        except graphlib.CycleError as error:
            circle = error.args[1][::-1]
            uses[circle[0]].remove(circle[1])  # so that the next round finds another
            yield circle


def violations(root):
    layers = re.findall(r"^include src/(\w+)/local\.mk", (root / "src/local.mk").read_text(), re.MULTILINE)
    sources = read_sources(root)
    includes = [(path, header) for path, text in sources.items() for header in included_by(root, path, text)]
    folders = {folder for top, folder in map(place_of, sources) if top == "src"}
    for folder in sorted(folders - set(layers)):
        yield f"src/{folder} has sources, but is not a layer in src/local.mk"
    for path, header in includes:
        if rule := broken_rule(path, header, layers):
            yield f"{path} includes {header}: {rule}"
    for circle in circles(includes):
        yield f"modules include each other in a circle: {' -> '.join(circle)}"
    for path, text in sources.items():
        for number, line in enumerate(text.splitlines() if path.parts[0] == "src" else [], 1):
            if word := MODEL_WORDS.search(line):
                yield f"{path}:{number}: {word[0]} belongs to a model, so it goes in models/"


class Sources(scripts.Test):
    def test_they_keep_the_layering(self):
        found = list(violations(harness.SOURCE))
        self.assertFalse(bool(found), "\n" + "\n".join(found))


LAYERS = ("base", "cpu", "cuda", "model", "train")
SOUND_TREE = {
    "src/local.mk": "".join(f"include src/{layer}/local.mk\n" for layer in LAYERS),
    "include/api.h": "",
    "tests/support/suite.h": "",
    "src/base/log.def": "",
    "src/base/error.h": '#include "api.h"\n#include "base/log.def"\n#include <stdio.h>\n',
    "src/base/error.c": '#include "base/error.h"\n',
    "src/base/log.h": '#include "base/error.h"\n',
    "src/cpu/backend.h": '#include "base/log.h"\n',
    "src/cuda/kernels/rows.cu": '#include "cuda/kernels/rows.cuh"\n',
    "src/cuda/kernels/rows.cuh": "",
    "src/cuda/kernels/sums.cuh": '#include "rows.cuh"\n',
    "src/model/model.h": '#include "cpu/backend.h"\n/* Such as an encoder. */\n',
    "src/train/run.h": '#include "model/model.h"\n',
    "models/layers/layers.h": '#include "model/model.h"\n',
    "models/scene/scene.h": '#include "layers/layers.h"\n/* wheelbase, "encoder.norm" */\n',
    "models/first/first.h": '#include "scene/scene.h"\n#include "layers/layers.h"\n',
    "models/second/second.h": "",
    "models/second/graph.c": '#include "second/second.h"\n',
    "models/registry.c": '#include "first/first.h"\n#include "second/second.h"\n',
}
# A file, a line to add to it, and words of the only violation that this must give.
PLANTED = [
    ("src/base/new.c", '#include "train/run.h"', "train comes after base"),
    ("src/base/new.c", "#  include <cpu/backend.h>", "cpu comes after base"),
    ("src/cuda/kernels/rows.cu", '#include "../../model/model.h"', "model comes after cuda"),
    ("src/train/run.h", '#include "scene/scene.h"', "src/ may not use models/"),
    ("src/train/run.h", '#include "support/suite.h"', "src/ may not use tests/"),
    ("src/extra/new.c", '#include "train/run.h"', "src/extra has sources, but is not a layer"),
    ("models/first/first.h", '#include "cpu/backend.h"', "a back end"),
    ("models/layers/layers.h", '#include "cuda/kernels/rows.cuh"', "a back end"),
    ("models/first/first.h", '#include "train/run.h"', "train comes after model"),
    ("models/second/graph.c", '#include "first/first.h"', "another model's folder"),
    ("models/scene/scene.h", '#include "second/second.h"', "another model's folder"),
    ("src/base/error.c", '#include "base/log.h"', "src/base/error -> src/base/log"),
    ("src/base/log.def", '#include "base/error.h"', "in a circle"),
    ("src/cuda/kernels/rows.cu", '#include "sums.cuh"', "in a circle"),
    ("models/layers/layers.c", '#include "scene/scene.h"', "in a circle"),
    ("src/cpu/backend.h", "enum { MT_WHEELBASE };", "src/cpu/backend.h:2: WHEELBASE"),
    ("src/train/run.h", 'count(spec, "encoder.");', "src/train/run.h:2: encoder."),
]


class Checker(scripts.Test):
    def violations_in(self, name, files):
        for path, text in files.items():
            (self.folder / name / path).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / name / path).write_text(text)
        return list(violations(self.folder / name))

    def test_a_sound_tree_passes(self):
        self.assertEqual(self.violations_in("sound", SOUND_TREE), [])

    def test_each_planted_violation_is_found(self):
        for number, (path, line, words) in enumerate(PLANTED):
            with self.subTest(path=path, line=line):
                found = self.violations_in(str(number), SOUND_TREE | {path: SOUND_TREE.get(path, "") + line})
                self.assertEqual(len(found), 1, found)
                self.assertIn(words, found[0])

    def test_every_circle_is_listed_in_the_order_of_its_includes(self):
        uses = {"a": "b", "b": "c", "c": "a", "x": "y", "y": "x"}
        files = {f"src/base/{name}.c": f'#include "base/{used}.h"' for name, used in uses.items()}
        found = self.violations_in("two", SOUND_TREE | files | {f"src/base/{name}.h": "" for name in uses})
        self.assertEqual(len(found), 2, found)
        self.assertIn("src/base/a -> src/base/b", found[0])


scripts.main()
