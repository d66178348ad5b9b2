"""CONTRIBUTING.md shows the very model that test_example_model.c builds and trains."""

import harness
from harness import SOURCE


class Manual(harness.Test):
    def test_the_example_is_the_tested_model(self):
        example = (SOURCE / "tests/model/example_model.c").read_text()
        self.assertIn(f"```c\n{example}```", (SOURCE / "CONTRIBUTING.md").read_text())


harness.main()
