"""The patch mixer against a plain reference: its blocks, the places of its tokens, and what it learns."""

import itertools
import statistics

import harness
from harness import Tensors, column, read_json, read_log, relative_error
from patch_reference import ATTENTION_ONLY, CLASSES, TINY, Clips, Reference, random_weights
from scene_file import read_scene

EXAMPLE = harness.SOURCE / "models/patch_mixer/moving-square.json"


class WithWeights(harness.Test):
    flags = TINY

    def use(self, channels=1, form="paired", **depths):
        weights = random_weights(channels, **depths)
        self.trainer.flags = TINY | {"init_model_path": weights.save(self.folder / "weights.safetensors")}
        self.trainer.flags |= {"use_rope": bool(form), "rope_form": form}
        self.reference = Reference(weights, form)

    def assert_logits(self, data, samples, tolerance=2e-5, **flags):
        self.trainer.run("predict", valid_set_list=data, out="out.npz", **flags)
        logits = read_scene(self.folder / "out.npz")["logits"]
        self.assertEqual(logits.shape, (len(samples), CLASSES))
        for got, tokens in zip(logits.slots(), samples, strict=True):
            self.assertLess(relative_error(got, self.reference.logits(tokens)), tolerance)


class Maths(WithWeights):
    def test_any_blocks_in_either_precision(self):
        clips = Clips(3, 2, 4, 6, 3)
        data, samples = clips.save(self.folder / "clips.npz"), [clips.tokens(i) for i in range(3)]
        for mixer_depth, attention_depth in ((2, 0), (1, 1), (0, 2), (0, 0)):
            with self.subTest(mixer_depth=mixer_depth, attention_depth=attention_depth):
                self.use(3, tokens=12, mixer_depth=mixer_depth, attention_depth=attention_depth)
                self.assert_logits(data, samples, batch_size=2)
                self.assert_logits(data, samples, 0.1, use_amp=True)

    def test_each_form_of_rope_under_any_maximum(self):
        clips = Clips(2, 3, 4, 6, 1)
        data, samples = clips.save(self.folder / "clips.npz"), [clips.tokens(i) for i in range(2)]
        for form in ("paired", "onevision", None):
            self.use(form=form, attention_depth=1)
            self.assert_logits(data, samples)
            self.assert_logits(data, samples, rope_max_frames=64, rope_max_rows=5, rope_max_cols=4)
        self.assert_logits(data, samples, rope_max_frames=4096, rope_max_rows=2048, rope_max_cols=2048)
        self.assert_refused(["needs rope_max_cols 3", "is 2"], "eval", valid_set_list=data, rope_max_cols=2)

    def test_the_gradient_is_the_slope_of_the_loss(self):
        clips = Clips(2, 2, 2, 4, 1)
        self.use(form="onevision", tokens=4, mixer_depth=1, attention_depth=1)
        got = self.trainer.probe(train_set_list=clips.save(self.folder / "clips.npz"), micro_batch_size=1)
        weights = self.reference.weights
        for name in (
            "stem.proj.weight",
            "blocks.0.mlp_tokens.fc1.weight",
            "attention_blocks.0.attn.in_proj_weight",
        ):
            slopes, start, losses = got[f"grad.{name}"], weights[name], []
            for step in (1e-7, -1e-7):
                weights[name] = [w + step * slope for w, slope in zip(start, slopes, strict=True)]
                losses.append(
                    statistics.mean(self.reference.loss(clips.tokens(i), clips.labels[i]) for i in (0, 1))
                )
            weights[name] = start
            self.assert_close((losses[0] - losses[1]) / 2e-7, sum(slope**2 for slope in slopes), 1e-3)


class Places(WithWeights):
    def setUp(self):
        super().setUp()
        self.use(form="onevision", attention_depth=1)  # in which a shift of all places shows
        self.clips, self.path = Clips(2, 4, 4, 4, 1), self.folder / "clips.npz"

    def test_visible_indices_select_and_place_in_any_order_and_number(self):
        data = self.clips.save(self.path, visible_indices=[[13, 2, 7, 4], [-1, 9, -1, 0]])
        self.assert_logits(data, [self.clips.tokens(0, [13, 2, 7, 4]), self.clips.tokens(1, [9, 0])])

    def test_an_index_for_every_patch_only_places_it(self):
        indices = [list(range(250, 26, -14)), list(range(16))]
        samples = [self.clips.tokens(i, places=[self.clips.place_of(n) for n in indices[i]]) for i in (0, 1)]
        self.assert_logits(self.clips.save(self.path, visible_indices=indices), samples)

    def test_positions_set_the_angles_and_indices_then_only_select(self):
        places = [[(7 * n % 100, n % 3, 30 - n - i) for n in range(16)] for i in (0, 1)]
        data = self.clips.save(self.path, patch_positions=places)
        self.assert_logits(data, [self.clips.tokens(i, places=places[i]) for i in (0, 1)])
        places = [[(9, 8, 7), (1, 0, 40)], [(3, 3, 3), (-1, -1, -1)]]
        data = self.clips.save(self.path, patch_positions=places, visible_indices=[[5, 3], [12, -1]])
        self.assert_logits(
            data, [self.clips.tokens(0, [5, 3], places[0]), self.clips.tokens(1, [12], places[1][:1])]
        )

    def test_clips_may_differ_in_length_and_files_in_grid(self):
        other = Clips(1, 1, 6, 2, 1, seed=2)
        files = [self.clips.save(self.path, lengths=[1, 3]), other.save(self.folder / "other.npz")]
        samples = [self.clips.tokens(0, range(4)), self.clips.tokens(1, range(12)), other.tokens(0)]
        self.assert_logits(self.write_json("list.json", files), samples, image_axes="nthwc")
        self.assert_logits(self.folder / "list.json", samples, bucket_lengths="9,2", batch_size=2)


class MathsOnStandIn(harness.OnStandIn, Maths):
    pass


class PlacesOnStandIn(harness.OnStandIn, Places):
    pass


class FrameSampling(WithWeights):
    def setUp(self):
        super().setUp()
        self.use(form="onevision", attention_depth=1)

    def losses(self, data, **flags):
        return column(
            self.trainer.train(train_set_list=data, shuffle=False, learning_rate=0, **flags), "loss"
        )

    def test_a_batch_is_indexed_then_sampled_then_tall(self):
        clips = Clips(8, 2, 4, 2, 1)
        data = clips.save(self.folder / "clips.npz", visible_indices=[[3, 0]] * 8)
        forms = {"indexed": ([3, 0],), "sampled": (), "tall": (None, [(0, row, 0) for row in range(4)])}
        batches = (["indexed"] * 2 + ["sampled"] * 2 + ["tall"], ["indexed", "sampled", "tall"])
        each = [
            self.reference.loss(clips.tokens(i, *forms[form]), clips.labels[i])
            for i, form in enumerate(itertools.chain(*batches))
        ]
        got = self.losses(data, sampled_frames=2, batch_size=5, train_epochs=1, micro_batch_size=2)
        self.assert_close(got, [statistics.mean(each[:5]), statistics.mean(each[5:])], 1e-5)

    def test_one_frame_comes_from_each_part_and_in_validation_the_middle_one(self):
        clips = Clips(1, 7, 2, 2, 1)
        data = clips.save(self.folder / "clips.npz")
        possible = [
            self.reference.loss(clips.tokens(0, frames), clips.labels[0])
            for frames in itertools.product((0, 1, 2), (3, 4, 5))
        ]
        drawn = sorted(
            set(self.losses(data, sampled_frames=2, sampled_share=1, indexed_share=0, train_epochs=80))
        )
        self.assert_close(drawn, sorted(possible), 1e-5)
        self.assert_logits(data, [clips.tokens(0, [1, 4])], sampled_frames=2)
        self.assert_logits(data, [clips.tokens(0, [0, 1, 2, 3, 4, 5, 6, 6, 6])], sampled_frames=9)

    def test_a_visible_share_is_any_such_subset(self):
        clips = Clips(1, 1, 4, 4, 1)
        possible = [
            self.reference.loss(clips.tokens(0, kept), clips.labels[0])
            for kept in itertools.combinations(range(4), 2)
        ]
        drawn = set(self.losses(clips.save(self.folder / "clips.npz"), visible_share=0.5, train_epochs=60))
        self.assert_close(sorted(drawn), sorted(possible), 1e-5)


class Runs(harness.Test):
    flags = TINY | ATTENTION_ONLY | {"train_set_list": "synthetic:24", "num_classes": 0, "batch_size": 4}

    def test_a_list_of_buckets_is_sorted_unique_and_within_the_maximum(self):
        for given, lengths in (("100,16,100,4000", [16, 100, 144]), ("7", [7, 144]), ("144", [144])):
            record = read_json(self.trainer.train(bucket_lengths=given, max_steps=1) / "run.json")
            self.assertEqual(record["buckets"]["tokens"]["capacities"], [4 * length for length in lengths])
        self.assert_refused(["bucket_lengths", "2.5"], bucket_lengths="2.5")
        self.assert_refused(["bucket_lengths", "64"], bucket_lengths=",".join(map(str, range(1, 70))))
        for growth in (1, 0.5):
            self.assert_refused(["bucket_growth"], bucket_growth=growth)

    def test_settings_that_do_not_go_together_are_refused(self):
        for key, value in (("visible_share", 0.5), ("sampled_frames", 2), ("bucket_lengths", 8)):
            self.assert_refused([key, "mixer_depth"], mixer_depth=1, **{key: value})
        self.assert_refused(["hidden_dim is 32", "32 times num_heads"], num_heads=2)
        self.assert_refused(["indexed_share", "at most 1"], indexed_share=0.7)
        self.assert_refused(["pixel_std has 2", "1 channels"], pixel_std="1,2")
        self.assert_refused(["no packed form"], "pack", out="set.pack")

    def test_a_run_that_is_cut_goes_on_to_the_same_bytes_and_the_most_accurate_is_best(self):
        data = Clips(24, 4, 4, 4, 1).save(self.folder / "clips.npz")
        flags = {
            "train_set_list": data,
            "valid_set_list": data,
            "pixel_mean": 0.5,
            "train_epochs": 6,
            "learning_rate": 0.03,
            "visible_share": 0.5,
        }
        flags |= {"proj_drop_rate": 0.1, "drop_path_rate": 0.1, "sampled_frames": 2}
        whole, cut = self.trainer.train(**flags), self.trainer.train(max_steps=6, num_workers=3, **flags)
        self.trainer.run(save_dir=cut, **flags)
        self.assertTrue(
            (cut / "latest.safetensors").read_bytes() == (whole / "latest.safetensors").read_bytes()
        )
        rows = [row for row in read_log(whole) if "valid_accuracy" in row]
        self.assertGreater(len({row["valid_accuracy"] for row in rows}), 1)
        best = max(rows, key=lambda row: row["valid_accuracy"])
        self.assertEqual(int(Tensors(whole / "best.safetensors").metadata["step"]), best["step"])

    @harness.slow
    def test_the_direction_of_motion_is_learnt_with_rope_and_not_without(self):
        if harness.is_sanitized():
            self.skipTest("it would take minutes")
        self.trainer.flags = {"config": EXAMPLE, "num_threads": 0}
        self.assertGreater(self.trainer.figures(save_dir="with")["accuracy"], 0.9)
        self.assertLess(
            self.trainer.figures(save_dir="without", train_epochs=2, use_rope=False)["accuracy"], 0.31
        )


harness.main()
