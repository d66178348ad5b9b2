"""Run the scripts of tools/, against the real program or a mock of it."""

import os
import subprocess
import sys

import harness

TOOLS = harness.SOURCE / "tools"
sys.path.insert(0, str(TOOLS))

main = harness.main


class Test(harness.Test):
    def tool(self, name, *words, status=0, **variables):
        command = [str(word) for word in (sys.executable, "-B", TOOLS / name, *words)]
        environment = os.environ | {key: str(value) for key, value in variables.items()}
        done = subprocess.run(
            command,
            cwd=self.folder,
            env=environment,
            capture_output=True,
            text=True,
            timeout=harness.HANG_SECONDS,
        )
        self.assertEqual(done.returncode, status, done.stdout + done.stderr)
        return done

    def mock(self, name, shell_code):
        path = self.folder / name
        path.write_text(f"#!/bin/sh\n{shell_code}\n")
        path.chmod(0o755)
        return path
