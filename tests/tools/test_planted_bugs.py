"""Every row of the planted bugs still fits the sources. Planting them is left to tools/plant-bugs."""

import scripts
from planted_bugs import BUGS, Bug, Edit
from scripts import harness


class PlantedBugs(scripts.Test):
    def test_every_row_changes_the_sources_and_names_tests_that_exist(self):
        for bug in BUGS:
            with self.subTest(bug.name):
                for path, text in bug.planted_in(harness.SOURCE).items():
                    self.assertNotEqual(text, path.read_text())
                for test in bug.tests:
                    path = harness.SOURCE / test.split()[0]
                    self.assertTrue(path.with_suffix(path.suffix or ".c").is_file(), test)

    def test_text_that_is_gone_or_ambiguous_is_an_error(self):
        (self.folder / "a.c").write_text("x = x;")
        for old, times in (("y", "0 times"), ("x", "2 times")):
            with self.assertRaisesRegex(ValueError, times):
                Bug("bug", [], Edit("a.c", old, "z")).planted_in(self.folder)

    def test_bugs_are_chosen_by_their_distinct_names(self):
        self.assertEqual(len(set(self.tool("plant-bugs", "--list").stdout.split())), len(BUGS))
        self.assertIn("there is no bug typo", self.tool("plant-bugs", "typo", status=2).stderr)


scripts.main()
