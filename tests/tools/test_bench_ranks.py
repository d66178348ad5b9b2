"""tools/bench-ranks: its arithmetic on mocks with known times, and one run of the real program."""

import json
import shlex

import mpirun
import scripts

TRAINER = """
case "$*" in
pack*) touch "$5" ;;
*"--batch_size 16 "*) echo '{"step_ms": '${RANK_MS:-120}'}' ;;
*"--batch_size 8 "*) echo '{"step_ms": 60}' ;;
*) echo '{"step_ms": 50}' ;;
esac
"""
LAUNCHER = """
[ "$3" -lt 4 ] || { echo "trainer: too many" >&2; echo "the launcher's own words" >&2; exit 1; }
export RANK_MS=$((160 / $3)); shift 3; exec "$@"
"""


class BenchRanks(scripts.Test):
    def on_mocks(self, *words, **keywords):
        launcher = f"{self.mock('launcher', LAUNCHER)} --option"
        programs = ("--trainer", self.mock("trainer", TRAINER), "--launcher", launcher)
        return self.tool("bench-ranks", *programs, *words, **keywords)

    def test_speed_ups_follow_from_the_times(self):
        runs = json.loads(self.on_mocks("--ranks", 3, 2, "--json").stdout)["runs"]
        self.assertEqual([run["ranks"] for run in runs], [1, 2, 3])
        self.assertEqual([run["speed_up"] for run in runs], [1, 1.5, 120 / 53])
        self.assertEqual([run.get("speed_up_apart") for run in runs], [None, 2, 2.4])
        self.assertRegex(self.on_mocks().stdout, r"\| 2 +\| 80.0 +\| 80.0 to 80.0 +\| 1.50 +\| 2.00 +\|")

    def test_a_failure_shows_the_trainers_message_and_leaves_no_files(self):
        self.assertIn("trainer: too many", self.on_mocks("--ranks", 4, status=1).stderr)
        self.assertEqual(list(self.folder.glob("bench-ranks-*")), [])

    @mpirun.needs_mpi
    def test_it_times_real_ranks(self):
        programs = ("--trainer", self.program, "--launcher", shlex.join(mpirun.LAUNCHER))
        done = self.tool("bench-ranks", *programs, "--batch", 2, "--steps", 1, "--rounds", 1, "--json")
        self.assertEqual([run["step_ms"] > 0 for run in json.loads(done.stdout)["runs"]], [True, True])


scripts.main()
