"""tools/check: what its last line counts and what --full runs, in a made-up project with made-up stages."""

import os
import re
import shutil
import subprocess
import sys

import scripts
from planted_bugs import BUGS
from scripts import TOOLS, harness

# Sourced last, so that nothing is installed or built. The made-up machine has a CUDA toolkit.
STUBS = """
install_packages() { :; }
install_wheels() { :; }
install_cuobjdump() { :; }
prepare_sources() { source_folder=.; }
find_nvcc() { echo nvcc; }
configure_build() { :; }
"""
# Stands for Automake's: each NAME.result becomes the record of a test, beside the NAME.log that is there.
MAKEFILE = """
test-programs:
check:
\tfor result in tests/*.result; do cp $$result $${result%.result}.trs; done; echo done
\t! grep -q FAIL tests/*.result
"""
SCRIPT = f"""
import sys, unittest
sys.path.insert(0, {str(harness.SOURCE / "tests/support")!r})
import harness
class Cases(unittest.TestCase):
    def test_with_subtests(self):
        for number in range(3):
            with self.subTest(number):
                if number > 0:
                    self.skipTest("absent")
    def test_passing(self):
        pass
    @unittest.skip("absent")
    def test_skipped(self):
        pass
harness.main()
"""
OUTSIDE_MAKE = {name: value for name, value in os.environ.items() if not name.startswith("MAKE")}
FIVE_PASS = "100%: Checks: 5, Failures: 0, Errors: 0\n"
# A test's result, its log, and what it adds to passed, failed and skipped.
LOGS = [
    ("PASS", FIVE_PASS, (5, 0, 0)),
    ("PASS", f"Skipped: 2 (no vectors)\nSkipped: 30 (no avx512)\n{FIVE_PASS}", (5, 0, 32)),
    ("PASS", f"Skipped: 0\n{FIVE_PASS}", (5, 0, 0)),
    ("PASS", "Skipped: 7 scenes were bad\n", (1, 0, 0)),
    ("SKIP", "needs python3\n", (0, 0, 1)),
    ("SKIP", "Skipped: 4\n", (0, 0, 4)),
    ("FAIL", "Skipped: 1\n40%: Checks: 5, Failures: 2, Errors: 1\n", (2, 3, 1)),
    ("FAIL", "Segmentation fault\n", (0, 1, 0)),
]


class Check(scripts.Test):
    def setUp(self):
        super().setUp()
        shutil.copytree(TOOLS / "stages", self.folder / "tools/stages", copy_function=shutil.copyfile)
        for name in ("check", "common.sh"):
            shutil.copy(TOOLS / name, self.folder / "tools")
        self.write("build/check/Makefile", MAKEFILE)
        self.write("tests/local.mk", "TESTS += tests/test_one\n")

    def write(self, name, text):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_text(text)

    def use_the_real_tests(self):
        shutil.rmtree(self.folder / "tests")
        (self.folder / "tests").symlink_to(harness.SOURCE / "tests")

    def add_result(self, result, log):
        self.write("build/check/tests/test_one.result", f":global-test-result: {result}\n")
        self.write("build/check/tests/test_one.log", log)

    def check(self, *words, code=""):
        """Return the three totals, and keep all that it printed as `self.printed`."""
        last = "tools/stages/packages.sh"
        self.write(last, (harness.SOURCE / last).read_text() + STUBS + code)
        done = subprocess.run(
            ["bash", self.folder / "tools/check", *words], capture_output=True, text=True, env=OUTSIDE_MAKE
        )
        self.printed = done.stdout + done.stderr
        last_line = re.search(r"(\d+) passed, (\d+) failed, (\d+) skipped\n\Z", done.stdout)
        self.assertTrue(last_line, self.printed)
        totals = tuple(map(int, last_line.groups()))
        self.assertEqual(done.returncode, int(totals[1] > 0))
        return totals

    def test_the_cases_in_a_log_are_counted(self):
        for result, log, totals in LOGS:
            with self.subTest(result=result, log=log):
                self.add_result(result, log)
                self.assertEqual(self.check("test"), totals)

    def test_a_check_suite_reports_the_case_that_it_leaves_out(self):
        suite = harness.BUILD / "tests/tokenizer/test_stages"
        without_shared = os.environ | {"MT_SOURCE_DIR": str(self.folder / "tools")}
        log = subprocess.check_output([suite], env=without_shared, text=True)
        self.add_result("PASS", log)
        self.assertEqual(self.check("test")[1:], (0, 1))
        self.assertIn("there is no ../shared/vectors", self.printed)

    def test_a_test_that_the_build_leaves_out_is_a_skip(self):
        self.add_result("PASS", FIVE_PASS)
        self.write("tests/cuda/local.mk", "if HAVE_GPUSIM\nTESTS += tests/cuda/test_two.sh\nendif\n")
        self.assertEqual(self.check("test"), (5, 0, 1))
        self.assertIn("SKIPPED: tests/cuda/test_two.sh", self.printed)

    def test_this_build_names_its_tests_as_the_count_expects(self):
        self.use_the_real_tests()
        self.check("names", code="stage_names() { listed_tests >listed; }")
        listed = (self.folder / "listed").read_text().split()
        rule = "--eval=list-tests: ; @echo $(TESTS)"
        make = ["make", "--silent", "-C", harness.BUILD, "-o", "Makefile", rule, "list-tests"]
        built = set(subprocess.check_output(make, env=OUTSIDE_MAKE, text=True).split())
        self.assertEqual(built - set(listed), set())
        if (harness.BUILD / "tests/sass/tests/test_sass").exists():  # then the build leaves nothing out
            self.assertEqual(set(listed) - built, set())

    def test_scripts_outside_make_check_are_counted_even_after_a_failure(self):
        self.write("mixed.py", SCRIPT)
        self.write("absent.py", "raise SystemExit(77)")
        self.write("broken.py", "import a_package_that_is_missing")
        stage = f'stage_scripts() {{ run_scripts "{sys.executable}" $FILES; }}\nFILES='
        self.assertEqual(self.check("scripts", code=f"{stage}'absent.py mixed.py'"), (2, 0, 4))
        self.assertEqual(self.check("scripts", code=f"{stage}'broken.py mixed.py'"), (2, 1, 3))

    def test_without_cuda_each_stage_that_needs_it_is_a_skip(self):
        no_cuda = "find_nvcc() { false; }\ninstall_pinned_cuda() { false; }"
        # One more stands for the GPU code that was not built.
        self.assertEqual(self.check("kernels", "faults", "bugs", code=no_cuda), (0, 0, 4))

    def test_full_runs_every_stage_that_tests_and_the_long_ones_briefly(self):
        stubs = r"""
            for stage in $(compgen -A function stage_); do eval "$stage() { echo ran $stage; }"; done
            compgen -A function stage_ >stages"""
        self.check("--full", code=stubs)
        left_out = set((self.folder / "stages").read_text().split()) - set(self.printed.split())
        names = ("configure", "reformat", "bugs", "fuzz", "threads")
        self.assertEqual(left_out, {f"stage_{name}" for name in names})
        for name in names[2:]:
            self.assertIn(f"ran stage_brief_{name}", self.printed)

    def test_the_brief_stages_name_bugs_and_tests_that_exist(self):
        self.use_the_real_tests()
        stubs = """
            run_make() { :; }
            test_only() { echo "$2" >threaded; }
            plant_bugs() { echo "$@" >bugs; }"""
        self.assertEqual(self.check("brief_bugs", "brief_threads", code=stubs), (0, 0, 0))
        bugs = (self.folder / "bugs").read_text().split()
        self.assertTrue(bugs and set(bugs) <= {bug.name for bug in BUGS}, bugs)
        self.assertTrue((self.folder / "threaded").read_text().split())

    def test_fuzzing_is_brief_only_in_the_brief_stage(self):
        self.use_the_real_tests()
        for fuzzer in ("fuzz/tests/fuzz/fuzzer", "fuzz-sass/tests/sass/tests/fuzzer"):
            (self.folder / "build" / fuzzer).parent.mkdir(parents=True)
            self.mock(f"build/{fuzzer}", 'echo "$2" >&2')
        stubs = "run_make() { :; }\nunset FUZZ_SECONDS FUZZER"
        for stage, seconds in (("brief_fuzz", 10), ("fuzz", 600)):
            passed, failed, skipped = self.check(stage, code=stubs)
            self.assertEqual((passed > 0, failed, skipped), (True, 0, 0), self.printed)
            self.assertEqual(re.findall(r"max_total_time=(\d+)", self.printed), [str(seconds)] * passed)


scripts.main()
