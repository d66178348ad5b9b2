"""The CUDA back end on machines, cards and libraries that are not as they should be.

MT_EVERY_CALL=1 makes every CUDA call of a run fail in turn, instead of a few of each function.
"""

import collections
import os
import re
from concurrent.futures import ThreadPoolExecutor
from subprocess import run

import harness
from harness import stand_in

# One bucket and few nodes, so that a run makes some thousands of calls and takes a moment.
TINY = {
    "train_set_list": "synthetic:2",
    "valid_set_list": "synthetic:1",
    "init_model_path": "",
    "batch_size": 1,
    "max_steps": 3,
    "encoder_mixer_depth": 0,
    "encoder_fusion_depth": 1,
    "use_amp": True,
} | dict.fromkeys(
    ["agent_num", "lane_num", "route_num", "polygon_num", "line_string_num", "static_objects_num"], 1
)

# For tests that compare numbers.
ONE_SCENE = harness.SHALLOW | {"train_set_list": harness.SCENES[0], "valid_set_list": "", "batch_size": 1}


class Machines(harness.OnStandIn, harness.Test):
    def test_each_lack_says_what_was_found_and_what_is_needed(self):
        cases = [
            ({"machine": "no_driver"}, ["no NVIDIA driver was found", "needs one for CUDA"]),
            (
                {"machine": "old_driver"},
                ["the NVIDIA driver supports CUDA", "this program needs CUDA", "update"],
            ),
            ({"machine": "no_device"}, ["sees no GPU", "CUDA_VISIBLE_DEVICES"]),
            (
                {"machine": "no_cublaslt"},
                ["cuBLASLt could not be loaded", "needs libcublasLt.so.", "LD_LIBRARY_PATH"],
            ),
            ({"card": "sm_75"}, ["is sm_75", "needs sm_80"]),
        ]
        for settings, phrases in cases:
            with self.subTest(settings), stand_in(**settings):
                refusal = self.trainer.run(status=1, **TINY).stderr
                fallback = self.trainer.run(**TINY, device="auto").stderr
                for phrase in phrases:
                    self.assertIn(phrase, refusal)
                (line,) = (line for line in fallback.splitlines() if line.startswith("device: CPU"))
                self.assertIn(phrases[0], line)
                self.assertNotRegex(line, "install|update|build|needs one|is needed")

    def test_auto_takes_a_working_card(self):
        self.assertIn("because it is a usable GPU", self.trainer.run(**TINY, device="auto").stderr)

    def test_too_little_memory_gives_both_numbers(self):
        planned = -(-self.trainer.figures("plan", **TINY)["arena_bytes"] // 2**20)
        with stand_in(memory="530M"):
            refusal = self.trainer.run(status=1, **TINY).stderr
        self.assertRegex(refusal, rf"needs {planned} MiB .* has \d+ MiB free of 530: .*free the GPU")

    def refusal(self, mib, **flags):
        with stand_in(memory=f"{mib}M"):
            return self.trainer.run(status=1, **flags).stderr

    def needs(self, **flags):
        """Return the MiB that a run wants free, the MiB of its graphs, and their nodes."""
        pattern = r"needs (\d+) MiB .* (\d+) MiB for CUDA graphs of (\d+) nodes and (\d+) MiB to spare"
        arena, graphs, nodes, spare = map(int, re.search(pattern, self.refusal(1, **flags)).groups())
        return arena + graphs + spare, graphs, nodes

    def test_every_node_of_every_graph_counts_against_free_memory(self):
        """Without fusion there is no start-up check, so all the graphs that are inspected are the run's."""
        flags = TINY | harness.PLAIN | {"train_set_list": "synthetic:4", "batch_size": 4, "max_steps": 1}
        mib, graphs, nodes = self.needs(**flags)
        self.assertIn("CUDA graphs", self.refusal(mib - 1, **flags))
        with stand_in(memory=f"{mib}M"):
            calls = self.trainer.report(**flags).calls
        self.assertGreater(calls.count("cudaGraphInstantiate"), 4)
        self.assertEqual(nodes, calls.count("cudaGraphNodeGetType"))
        self.assertEqual(graphs, -(-nodes * 10 // 1024))

    def test_the_budget_that_a_refusal_advises_fits_though_it_makes_more_graphs(self):
        flags = harness.PLAIN | {"train_set_list": "synthetic:1024", "batch_size": 1024}
        mib, _, nodes = self.needs(**flags)
        budget = re.search(r"set memory_budget to (\w+)", self.refusal(mib - 200, **flags))[1]
        mib_after, _, nodes_after = self.needs(memory_budget=budget, **flags)
        self.assertGreater(nodes_after, nodes)
        self.assertLessEqual(mib_after, mib - 200)

    def test_fewer_buckets_are_advised_when_the_graphs_take_the_room(self):
        flags = harness.PLAIN | {"train_set_list": "synthetic:16", "batch_size": 16}
        mib, _, _ = self.needs(bucket_growth=1.1, **flags)
        self.assertIn("raise bucket_growth", self.refusal(mib, bucket_growth=1.02, **flags))

    def test_plan_needs_no_card(self):
        with stand_in(machine="no_driver"):
            self.assertGreater(self.trainer.figures("plan")["arena_bytes"], 32 << 20)

    def test_cards_and_thread_orders_give_the_same_bits(self):
        results = []
        for card, seed in (("sm_90", 0), ("sm_90", 7), ("sm_80", 1), ("sm_89", 2)):
            with stand_in(card=card, seed=seed):
                save_dir = self.trainer.train(max_steps=2, use_amp=True, **ONE_SCENE, **harness.DROPOUT)
            results.append((save_dir / "latest.safetensors").read_bytes())
        self.assertEqual(len(set(results)), 1)

    def test_refused_epilogues_change_nothing_in_fp32(self):
        self.trainer.flags = ONE_SCENE
        want = self.trainer.probe().joined("")
        for answer in ("not_supported", "zero_count", "fail_to_run"):
            with self.subTest(answer), stand_in(epilogues=answer):
                self.assertLess(harness.relative_error(self.trainer.probe().joined(""), want), 1e-5)
                record = harness.read_json(self.trainer.train(**TINY, **harness.PLAIN) / "run.json")["cuda"]
                self.assertGreater(record["products_with_separate_bias"], record["products"] // 4)

    @harness.slow
    def test_refused_epilogues_pass_the_upstream_cases(self):
        cases = sorted(harness.SHARED.glob("vectors/encoder-*"))
        if not cases:
            self.skipTest(f"{harness.SHARED} is absent")
        with stand_in(epilogues="not_supported"):
            self.check_upstream_cases(cases)
            self.check_upstream_cases(cases, "--bf16")

    def test_a_split_k_that_drops_rows_is_rejected_said_and_recorded(self):
        self.trainer.flags = ONE_SCENE | harness.PLAIN  # which leaves every GEMM to cuBLASLt
        for use_amp in (False, True):
            with self.subTest(use_amp=use_amp):
                want = self.trainer.probe(use_amp=use_amp).joined("grad.")
                with stand_in(faulty_split_k=1):
                    got = self.trainer.probe(use_amp=use_amp).joined("grad.")
                    said = self.trainer.run(max_steps=1, use_amp=use_amp, save_dir=use_amp).stderr
                self.assertTrue(got == want)
                rejected = harness.read_json(self.folder / f"{use_amp}/run.json")["cuda"][
                    "algorithms_rejected"
                ]
                self.assertIn("gave a wrong product for m=", rejected[0])
                self.assertIn(rejected[0], said)

    def run_tiny(self, name, **variables):
        command = self.trainer.command(save_dir=name, **TINY)
        environment = os.environ | {key: str(value) for key, value in variables.items()}
        return run(command, cwd=self.folder, env=environment, capture_output=True, text=True, timeout=120)

    def call_failer(self, calls):
        """Return a function that makes a run with one of `calls` failing, by its number.

        Where that call comes after the start-up check, the run leaves the check out, as it has passed before.
        """
        self.trainer.train(**TINY)
        self.run_tiny("unchecked", GPUSIM_REPORT="unchecked.report").check_returncode()
        unchecked = harness.Report(self.folder / "unchecked.report").calls
        left_out = len(calls) - len(unchecked)
        arena = len(calls) - calls[::-1].index("cudaMalloc")
        self.assertEqual(calls[arena - 1 :], unchecked[arena - 1 - left_out :])

        def fail_call(number):
            if number >= arena:
                return self.run_tiny(f"run{number}", GPUSIM_FAIL_CALL=number - left_out)
            return self.run_tiny(f"run{number}", GPUSIM_FAIL_CALL=number, MT_PASSED_MINIATURES="")

        return fail_call

    def test_any_failing_call_ends_the_run_with_a_message(self):
        calls = self.trainer.report(**TINY).calls
        numbers = collections.defaultdict(list)
        for number, function in enumerate(calls, 1):
            numbers[function].append(number)
        chosen = {n for of in numbers.values() for n in (of[0], of[-1])}
        if os.environ.get("MT_THOROUGH"):
            chosen |= {of[len(of) // 2] for of in numbers.values()}
        chosen = sorted(chosen)
        if os.environ.get("MT_EVERY_CALL"):
            chosen = range(1, len(calls) + 1)
        # A device is released after its last wait for an event: the start-up check's, and then the run's.
        waits = numbers["cudaEventSynchronize"]
        releasing = {
            number
            for end in numbers["cudaStreamDestroy"]
            for number in range(max(wait for wait in waits if wait < end) + 1, end + 1)
        }
        # A whole run follows each of these, and their functions also fail as the run's device is released.
        if not os.environ.get("MT_THOROUGH") and not os.environ.get("MT_EVERY_CALL"):
            with self.subTest("releasing the start-up check's device"):
                chosen = [n for n in chosen if n not in releasing or n > numbers["cudaMalloc"][-1]]
                self.skipTest("slow: `tools/check thorough` runs it")
        print(f"failing {len(chosen)} of {len(calls)} calls, to {len(numbers)} functions", flush=True)
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            for number, done in zip(chosen, pool.map(self.call_failer(calls), chosen), strict=True):
                with self.subTest(number=number, function=calls[number - 1]):
                    # A failure to release the GPU spoils no result, so it is only a notice.
                    self.assertEqual(done.returncode, 0 if number in releasing else 1, done.stderr)
                    if number in releasing:
                        self.assertIn("releasing the GPU", done.stderr)
                    else:
                        self.assertRegex(
                            done.stderr.splitlines()[-1], "^trainer: .*(CUDA|cublasLt|cuBLASLt|pin )"
                        )


if __name__ == "__main__":
    harness.main()
