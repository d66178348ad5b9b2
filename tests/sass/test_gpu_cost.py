"""tools/gpu-cost: its counts against the plan's and a budget, and its model on cases worked by hand."""

import argparse
import json
import re
import subprocess

import cards
import scripts
from cards import harness
from support.checks import PASSED, SKIPPED, Machine
from support.cost_model import CARDS, model_step
from support.kernel_times import profile_config
from support.process import Deadline
from support.trainer import Device, Trainer

MODELS = harness.SOURCE / "models"
BUDGET = harness.SOURCE / "tests/sass/budget.json"
COUNTS = ("launches", "warp_instructions", "bytes")
# Sampling moves the count of instructions a little when code changes, and another nvcc moves it more.
SLACK, OTHER_TOOLKIT_SLACK = 1.01, 1.15


def words_of(settings):
    return [word for key, value in settings.items() for word in (f"--{key}", value)]


class Costing(scripts.Test):
    def gpu_cost(self, card, *words, status=0, **settings):
        return self.tool(
            "gpu-cost", "--counter", cards.COUNTER, "--card", card, *words, *words_of(settings), status=status
        )

    def cost(self, card, **settings):
        return json.loads(self.gpu_cost(card, "--json", **settings).stdout)


class Budget(Costing):
    def check_budget(self, card):
        """After a change that lowers a count, or is worth raising one, put the new counts in budget.json."""
        budget = harness.read_json(BUDGET)
        version = subprocess.check_output([*harness.build_variable("NVCC").split(), "--version"], text=True)
        release = re.search(r"release ([\d.]+)", version)[1]
        cost = self.cost(
            card, **budget["settings"] | {"config": harness.SOURCE / budget["settings"]["config"]}
        )
        counts = {key: cost[key] for key in COUNTS}
        by_release = budget[card]
        limits = by_release.get(release) or next(iter(by_release.values()))
        slack = SLACK if release in by_release else OTHER_TOOLKIT_SLACK
        found = f"{BUDGET.name}, {card}, nvcc {release}: the counts are now {json.dumps(counts)}"
        for key in COUNTS:
            self.assertLessEqual(
                counts[key], limits[key] * (slack if key == "warp_instructions" else 1), found
            )
            # A budget that is left far above the counts would let them rise again unnoticed.
            self.assertGreater(counts[key], 0.9 * limits[key] / slack, found)

    @cards.needs(cards.COUNTER, 90)
    def test_a_small_step_stays_within_its_budget_on_an_h100(self):
        self.check_budget("h100")

    @cards.needs(cards.COUNTER, 89)
    def test_a_small_step_stays_within_its_budget_on_an_rtx4080(self):
        self.check_budget("rtx4080")


@cards.needs(cards.COUNTER, 90)
class Command(Costing):
    small = {
        "config": harness.CONFIG,
        "use_amp": True,
        "train_set_list": harness.SCENES[2],
    } | harness.FUSED_SIZES

    def test_launches_and_bytes_are_the_plans_for_a_step_of_several_micro_batches(self):
        scenes = self.write_json("scenes.json", [harness.SCENES[2]] * 6)
        settings = self.small | {"train_set_list": scenes, "batch_size": 6, "micro_batch_size": 2}
        cost, plan = self.cost("h100", **settings), self.trainer.figures("plan", device="cuda", **settings)
        self.assertEqual((cost["samples"], cost["micro_batches"]), (6, 3))
        self.assertEqual(cost["launches"], plan["kernels_per_step"] + 3)  # each micro-batch is moved once
        self.assertEqual(cost["bytes"], plan["bytes_per_step"])
        one = self.cost("h100", **settings | {"batch_size": 2})
        self.assertEqual(sum(kernel["launches"] for kernel in cost["kernels"]), cost["launches"])
        adamw = [next(k for k in step["kernels"] if k["name"] == "adamw_kernel") for step in (cost, one)]
        self.assertEqual(adamw[0]["values"], adamw[1]["values"])
        self.assertLess(2.5 * one["warp_instructions"], cost["warp_instructions"])
        self.assertLess(cost["warp_instructions"], 3 * one["warp_instructions"])  # the optimiser runs once

    def test_the_table_has_a_row_for_each_kernel_and_says_what_is_modelled(self):
        text, cost = self.gpu_cost("h100", **self.small).stdout, self.cost("h100", **self.small)
        self.assertIn(f"Modelled, not measured: {cost['modelled_ms']:.2f} ms", text)
        rows = {row[0]: row for line in text.splitlines() if (row := re.split(r" *\| *", line)[1:-1])}
        for column in ("per value", "registers", "occupancy", "M wavefronts", "of SMs"):
            self.assertIn(column, rows["kernel"])
        self.assertLess({kernel["name"] for kernel in cost["kernels"]}, rows.keys())
        self.assertTrue(all(next(row for name, row in rows.items() if name.startswith("mixer_grad_kernel"))))

    def test_bad_input_is_refused_in_the_trainers_words(self):
        for settings, words in (
            ({"config": "missing.json"}, "missing.json"),
            (self.small | {"batch_sise": 2}, "batch_size"),
            (self.small | {"out": "file"}, "give only --config and settings"),
            ({"config": MODELS / "scene_encoder/pedestrians.json"}, "give --train_set_list"),
            (self.small | {"device": "cpu"}, "device"),
        ):
            done = self.gpu_cost("h100", status=2, **settings)
            self.assertIn(words, done.stderr)
            self.assertEqual(done.stdout, "")
        self.assertIn("rtx4080", self.gpu_cost("a100", status=2, **self.small).stderr)

    def profile_checks(self, description, has_counter):
        """gpu-report's section, with the stand-in's clock in place of a card's."""
        (self.folder / "tests/sass").mkdir(parents=True)
        if has_counter:
            (self.folder / "tests/sass/count-step").symlink_to(cards.COUNTER)
        trainer = Trainer(self.mock("trainer", f'exec "{harness.STAND_IN}" "$@"'), "cuda")
        machine = Machine(argparse.Namespace(steps=1), trainer, self.folder, Device(description), None)
        sizes = {key: value for key, value in self.small.items() if key != "config"}
        config = self.write_json("small.json", harness.read_json(MODELS / "scene_encoder/small.json") | sizes)
        return list(profile_config(machine, "a small step", config, Deadline(harness.HANG_SECONDS)))

    def test_the_report_sets_modelled_beside_measured_times(self):
        _, check = self.profile_checks("A card (sm_90, 80 GiB)", has_counter=True)
        self.assertEqual(check.verdict, PASSED)
        rows = [
            re.split(r" *\| *", line)[1:-1] for line in check.details.splitlines() if line.startswith("|")
        ]
        self.assertEqual(rows[0][2:4], ["modelled ms", "measured ms"])
        measured = harness.read_json(self.folder / "call-times.json")
        _, calls, modelled_ms, measured_ms, _ = next(row for row in rows if row[0].startswith("flash_grad"))
        times = [call["ms"] for call in measured if call["op"] == "flash_attention_grad"]
        self.assertEqual((int(calls), measured_ms), (len(times), f"{sum(times):.3f}"))
        self.assertGreater(float(modelled_ms), 0)

    def test_a_report_without_the_model_is_incomplete(self):
        _, check = self.profile_checks("A card (sm_90, 80 GiB)", has_counter=False)
        self.assertEqual((check.verdict, check.required), (SKIPPED, True))


@harness.slow
@cards.needs(cards.COUNTER, 89, 90)
class DocumentedFigures(Costing):
    def test_the_table_in_the_manual_holds(self):
        text = (harness.SOURCE / "docs/performance.md").read_text().partition("## Modelled steps")[2]
        rows = re.findall(r"^\| `(\S+)`, batch (\d+) \|(.*)\|$", text.partition("\n## ")[0], re.MULTILINE)
        self.assertEqual(len(rows), 3)
        for config, batch, cells in rows:
            launches, millions, *times = (float(cell.replace(",", "")) for cell in cells.split("|"))
            h100, rtx4080 = (self.cost(card, config=MODELS / config, batch_size=batch) for card in CARDS)
            self.assertEqual(h100["launches"], launches)
            found = [h100["warp_instructions"] / 1e6, h100["modelled_ms"], rtx4080["modelled_ms"]]
            self.assert_close(found, [millions, *times], 0.1)


def call(op="add", inputs=(), results=(), product=None, cycles=(0, 0), blocks=132):
    counts = dict.fromkeys(("instructions", "mma", "wavefronts", "ideal_wavefronts", "registers"), 64)
    kernel = counts | {"name": op, "blocks": blocks, "resident_warps": 16}
    kernels = [] if product else [kernel | {"l2_cycles": cycles[0], "dram_cycles": cycles[1]}]
    moved = sum(size for _, size in [*inputs, *results])
    about = {"op": op, "name": op, "launches": 1, "bytes": moved, "values": 128}
    return about | {"inputs": inputs, "results": results, "product": product, "kernels": kernels}


class Model(scripts.Test):
    """For an H100: 1.85 GHz, DRAM at 2.8 and L2 at 5 TB/s, 650 TFLOP/s, and 1.5 us a launch."""

    def step(self, *calls, repeats=1, copied_bytes=0):
        micro_batch = {"repeats": repeats, "copied_bytes": copied_bytes, "calls": calls}
        counts = {"samples": 1, "multiprocessors": 132, "most_warps": 64, "micro_batches": [micro_batch]}
        return model_step(CARDS["h100"], counts)

    def microseconds(self, *calls):
        return [1e3 * each["modelled_ms"] for each in self.step(*calls).calls]

    def test_a_kernel_takes_its_cycles_and_its_launch(self):
        self.assert_close(self.microseconds(call(cycles=(18500, 37000))), [11.5], 1e-6)

    def test_a_tensor_comes_from_dram_until_it_is_cached_and_after_it_is_pushed_out(self):
        reads, floods = call(inputs=[(0, 14e6)], cycles=(1, 1)), call(inputs=[(1e9, 20e6)], cycles=(1, 1))
        first, second, _, third = self.microseconds(reads, reads, floods, reads)
        self.assert_close([first, second, third], [6.5, 4.3, 6.5], 1e-3)

    def test_loads_that_miss_take_the_slower_cycles(self):
        reads = call(inputs=[(0, 16)], cycles=(18500, 37000))
        self.assert_close(self.microseconds(reads, reads), [21.5, 11.5], 1e-3)

    def test_a_product_runs_at_the_rate_of_the_sms_that_its_tiles_fill(self):
        def product(tiles):
            return call("linear", product={"m": 128, "n": 128 * tiles, "k": 1 << 16, "is_bf16": True})

        full_rate = 2 * 128 * 128 * 132 * (1 << 16) / 650e6
        wanted = [full_rate + 3, full_rate + 3, 2 * full_rate + 3]
        self.assert_close(self.microseconds(product(132), product(66), product(133)), wanted, 1e-6)

    def test_a_copy_costs_its_move_and_what_the_graph_does_not_hide(self):
        """7 MB take 140 us from the host, and 5 us and a launch to move."""
        for graph_us, wait_us in ((201.5, 0), (101.5, 38.5)):
            cycles = 1850 * (graph_us - 1.5)
            step = self.step(call(cycles=(cycles, cycles)), copied_bytes=7e6)
            found = [1e3 * ms for ms in (step.copy_ms, step.copy_wait_ms, step.modelled_ms)]
            self.assert_close(found, [140, wait_us, graph_us + wait_us + 6.5], 1e-6)

    def test_a_step_adds_up_its_micro_batches_with_their_copies(self):
        step = self.step(call(cycles=(18500, 18500), blocks=33), repeats=3, copied_bytes=7e6)
        self.assert_close([step.modelled_ms, step.launches, step.warp_instructions], [0.4395, 6, 192], 1e-6)
        kernel = step.kernels["add"]
        self.assert_close(
            [kernel.instructions_per_value, kernel.occupancy, kernel.sm_share], [16, 0.25, 0.25], 1e-6
        )


harness.main()
