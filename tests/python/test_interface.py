"""The package's settings, exceptions and ctypes declarations, its converter's start, and its manual."""

import ctypes
import os
import re
import shlex
import subprocess
from pathlib import Path

import harness
import package
from package import ON_DEVICE, mixtrain, np

from mixtrain import _arrays, _errors, _library

TINY = {"model": "patch_mixer", "train_set_list": "synthetic:4", "hidden_dim": 8, "mixer_depth": 1}
TINY |= ON_DEVICE | {"max_steps": 1, "quiet": True}
DIVERGING = {"learning_rate": 100, "weight_decay": 10, "warm_up_epoch": 0, "max_steps": 0}


class Settings(package.Test):
    def setUp(self):
        super().setUp()
        self.addCleanup(os.chdir, os.getcwd())
        os.chdir(self.folder)

    def test_python_values_arrive_as_they_are_meant(self):
        cases = {
            "shuffle": (False, False),
            "drop_last": (np.False_, False),
            "seed": (np.int64(10**15), 10**15),
            "learning_rate": (0.1 + 0.2, 0.1 + 0.2),
            "weight_decay": (np.float32(0.1), 0.1),
            "pixel_mean": (np.array([0.25]), [0.25]),
            "train_pixel_range": ((0, 2.5), [0, 2.5]),
            "batch_size": (None, 64),
            "init_model_path": (None, None),
        }
        config = self.write_json("settings.json", {"init_model_path": "absent", "batch_size": 64})
        run = mixtrain.train(config, save_dir=Path("é"), **TINY, **{key: v[0] for key, v in cases.items()})
        self.assertEqual(run.folder, self.folder / "é")
        recorded = harness.read_json(run.folder / "args.json")
        self.assertEqual({key: recorded[key] for key in cases}, {key: v[1] for key, v in cases.items()})

    def test_the_run_is_where_the_library_put_it(self):
        for number, given in enumerate((None, "out", "a\\b", str(self.folder / "whole"))):
            config = self.write_json(f"{number}/settings.json", {"save_dir": given})
            self.assertTrue((mixtrain.train(config, **TINY).folder / "latest.safetensors").exists(), given)

    def test_ready_settings_go_by_name(self):
        shipped = {path.read_text() for path in harness.SOURCE.glob("models/*/*.json")}
        self.assertEqual({path.read_text() for path in mixtrain.ready_settings().values()}, shipped)
        run = mixtrain.train(
            "patch_mixer/moving-square", **TINY | {"valid_set_list": None, "hidden_dim": 64, "mixer_depth": 0}
        )
        self.assertEqual(harness.read_json(run.folder / "args.json")["rope_theta"], 100)
        with self.assertRaisesRegex(mixtrain.BadInputError, "smal: .*scene_encoder/small"):
            mixtrain.train("scene_encoder/smal")

    def test_each_failure_has_its_exception_and_the_librarys_message(self):
        for settings, kind, built_in, words in (
            ({"batch_size": 0}, mixtrain.BadInputError, ValueError, "^keyword arguments: batch_size is"),
            ({"bach_size": 1}, mixtrain.BadInputError, ValueError, "bach_size.*batch_size"),
            ({"save_dir": "a\0b"}, mixtrain.BadInputError, ValueError, "save_dir holds a NUL"),
            ({"seed": {}}, TypeError, TypeError, "seed is a dict"),
            ({"callback": 1}, TypeError, TypeError, "callback is"),
            ({"config": {}}, TypeError, TypeError, r"\*\*settings"),
            (DIVERGING, mixtrain.DivergedError, FloatingPointError, "finite"),
        ):
            with self.subTest(words):
                with self.assertRaisesRegex(kind, words) as caught:
                    mixtrain.train(**TINY | settings)
                self.assertIsInstance(caught.exception, built_in)


class Declarations(package.Test):
    def test_they_agree_with_the_header(self):
        structs = {
            "mt_error": _library.CError,
            "mt_named_array": _library.CNamedArray,
            "mt_figure": _library.CFigure,
            "mt_figures": _library.CFigures,
            "mt_event": _library.CEvent,
        }
        facts = {f"sizeof({name})": ctypes.sizeof(struct) for name, struct in structs.items()}
        for name, struct in structs.items():
            facts |= {f"offsetof({name}, {m})": getattr(struct, m).offset for m, _ in struct._fields_}
        for name, number in _arrays.TYPES.items():
            facts[f"MT_TYPE_{name.replace('object', 'text').upper()}"] = number
        facts |= {f"MT_{n}": v for n, v in vars(_library).items() if n.startswith(("EVENT_", "TO_"))}
        statuses = ("BAD_INPUT", "NO_MEMORY", "IO_ERROR", "DEVICE_ERROR", "DIVERGED", "INTERNAL")
        kinds = ("BadInput", "OutOfMemory", "Write", "Device", "Diverged", "Internal")
        for status, kind in zip(statuses, kinds, strict=True):
            facts[f"MT_{status}"] = getattr(_errors, f"{kind}Error").status
        header = (harness.SOURCE / "include/mixtrain.h").read_text()
        code = header + "".join(f'_Static_assert({c} == {value}, "{c}");\n' for c, value in facts.items())
        compiler = shlex.split(os.environ.get("MT_CC", "cc"))
        subprocess.run([*compiler, "-fsyntax-only", "-xc", "-"], input=code, text=True, check=True)
        for name in _library.FALLIBLE | _library.INFALLIBLE:
            arguments = re.search(rf"\b{name}\(([^)]*)\);", header)[1]
            count = 0 if arguments == "void" else arguments.count(",") + 1
            self.assertEqual(len(getattr(_library.library(), name).argtypes), count, name)

    def test_the_version_is_the_librarys(self):
        self.assertEqual(mixtrain.version(), harness.build_variable("PACKAGE_VERSION"))

    def test_a_missing_library_is_named_at_its_first_use(self):
        done = self.python("import mixtrain; print('fine'); mixtrain.version()", MIXTRAIN_LIBRARY="absent.so")
        self.assertEqual(done.stdout, "fine\n")
        self.assertRegex(done.stderr, "ImportError: .*/absent.so is missing")
        problem = OSError("libcsv.so.3: cannot open shared object file")
        self.assertRegex(_library.explain_loading(self.folder, problem), "apt-get install .*libcsv3")

    def test_the_converter_names_the_packages_that_it_lacks_and_writes_nothing(self):
        code = "import sys; sys.modules['torch'] = None; from mixtrain.convert.cli import main; main()"
        done = self.python(code, "onnx", "run", "out")
        self.assertEqual((done.returncode, list(self.folder.iterdir())), (2, []))
        self.assertRegex(done.stderr, "^[^\n]*pip install torch")


class Manual(package.Test):
    def test_the_first_example_learns_with_the_command_lines_bits(self):
        example = re.search(r"```python\n(.*?)```", (harness.SOURCE / "docs/python.md").read_text(), re.S)[1]
        self.assertLessEqual(len([line for line in example.splitlines() if line]), 10)
        saving = "np.savez('train', **train); np.savez('valid', **valid); np.savez('python', **predicted)"
        done = self.python(example + saving)
        self.assertEqual(done.returncode, 0, done.stderr)
        run = mixtrain.Run(self.folder / "runs/halves")
        self.assertGreater(run.metrics["accuracy"], 0.8)

        flags = dict(re.findall(r"\b(\w+)=\"?([\w.]+)", example.partition("mixtrain.train")[2]))
        flags |= {
            "config": None,
            "device": None,
            "train_set_list": "train.npz",
            "valid_set_list": "valid.npz",
        }
        self.trainer.run(**flags | {"save_dir": "again"})
        self.trainer.run("predict", config="again/args.json", device=None, out="trainer.npz")
        self.assert_same_checkpoint(run, self.folder / "again")
        self.assert_same_arrays(*(dict(np.load(self.folder / f"{who}.npz")) for who in ("python", "trainer")))


package.main()
