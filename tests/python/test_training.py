"""mixtrain.train and evaluate: the command line's bits, callbacks, progress, failures and Ctrl-C."""

import _thread
import contextlib
import io
import pickle
import signal
import sys
import threading
import time

import harness
import package
from package import ON_DEVICE, SCENES, STACKED, by_the_command_line, mixtrain, np

TRAIN_LIST = harness.CASE / "train.json"
LONG = {"train_epochs": 1_000_000, "max_steps": 0}


class Scenes:
    """A data set as PyTorch has them, which calls `on_read` first."""

    def __init__(self, on_read):
        self.on_read = on_read

    def __len__(self):
        return len(SCENES)

    def __getitem__(self, index):
        self.on_read(index)
        return SCENES[index]


class Training(package.Test):
    def train(self, name="run", **settings):
        usual = ON_DEVICE | {"save_dir": self.folder / name, "max_steps": 3, "quiet": True}
        return mixtrain.train(harness.CONFIG, **usual | settings)

    def saved_step(self, name="run"):
        return int(harness.Tensors(self.folder / name / "latest.safetensors").metadata["step"])

    def test_paths_arrays_and_sequences_give_the_command_lines_bits(self):
        want, predicted = by_the_command_line()
        order = [harness.SCENES.index(harness.CASE / name) for name in harness.read_json(TRAIN_LIST)]
        stacked = {name: array[order] for name, array in STACKED.items()}
        fortran = {name: np.asfortranarray(array) for name, array in stacked.items()}
        listed = [SCENES[index] for index in order]
        forms = ((TRAIN_LIST, SCENES), (stacked, STACKED), (fortran, STACKED), (listed, SCENES))
        for number, (train, valid) in enumerate(forms):
            with self.subTest(number):
                run = self.train(str(number), train_set_list=train, valid_set_list=valid)
                self.assert_same_checkpoint(run, want)
                self.assertEqual(harness.results_in(run.folder), harness.results_in(want))
        self.assert_same_arrays(pickle.loads(pickle.dumps(run)).predict(STACKED), predicted)

    def test_images_in_memory_are_augmented_as_those_of_a_file(self):
        images, labels = np.random.default_rng(0).integers(0, 256, (6, 8, 8, 3), np.uint8), np.arange(6) % 3
        np.savez(self.folder / "set.npz", images, labels)
        settings = {
            "model": "patch_mixer",
            "hidden_dim": 8,
            "batch_size": 4,
            "train_epochs": 2,
            "quiet": True,
        }
        settings |= {"flip_prob": 0.5, "crop_padding": 2, "mixup_alpha": 1, "label_smoothing": 0.1}
        forms = (self.folder / "set.npz", (images, labels), list(zip(images, labels, strict=True)))
        runs = [
            mixtrain.train(train_set_list=data, save_dir=self.folder / str(number), **ON_DEVICE | settings)
            for number, data in enumerate(forms)
        ]
        weights = [harness.Tensors(run.folder / "latest.safetensors") for run in runs]
        self.assertEqual(weights[1:], weights[:1] * 2)

    def test_a_run_has_its_metrics_also_when_nothing_is_left_to_train(self):
        for run in (self.train(), self.train()):
            log = harness.read_log(run.folder)
            self.assertEqual(run.metrics["ade"], log[-1]["valid_ade"])
            self.assertEqual(list(run.history["loss"]), [row["loss"] for row in log])
        self.assertEqual(self.train("alone", valid_set_list=None).metrics, {})

    def test_evaluating_gives_the_command_lines_metrics(self):
        run = self.train(valid_set_list=STACKED)
        want = self.trainer.figures("eval", config=by_the_command_line()[0] / "args.json")
        for data in (STACKED, SCENES, harness.CASE / "valid.json"):
            self.assert_close(mixtrain.evaluate(run, valid_set_list=data, quiet=True), want, 1e-8)

    def test_the_callback_gets_each_step_and_validation_on_the_callers_thread(self):
        calls = []

        def note(metrics, step):
            self.assertIs(threading.current_thread(), threading.main_thread())
            calls.append((step, metrics))

        run = self.train(callback=note, max_steps=2, validate_first=True)
        self.train(callback=note, max_steps=4, validate_first=True)
        order = [f"{step} {next(iter(metrics))[:5]}" for step, metrics in calls]
        self.assertEqual(order, ["0 valid", "1 train", "2 train", "2 valid", "3 train", "4 train", "4 valid"])
        for name, column in (("train/loss", "loss"), ("valid/ade", "valid_ade")):
            got = [metrics[name] for _, metrics in calls if name in metrics]
            self.assert_close(got, harness.column(run.folder, column), 1e-8)

    def test_progress_goes_to_standard_error_unless_quiet(self):
        with contextlib.redirect_stderr(io.StringIO()) as shown:
            self.train("loud", quiet=False)
        for words in (
            "3 steps on 5 samples",
            r"epoch 2  step 3/3  loss \d",
            r"epoch 2  validation: .*ade \d",
        ):
            self.assertRegex(shown.getvalue(), words)
        with contextlib.redirect_stderr(io.StringIO()) as shown, self.assertLogs("mixtrain") as logged:
            self.train()
        self.assertEqual(shown.getvalue(), "")
        self.assertIn("3 steps on 5 samples", str(logged.output))

    def test_a_closed_standard_error_does_not_stop_training(self):
        with contextlib.redirect_stderr(io.StringIO()) as stream:
            stream.close()
            self.train(quiet=False)
        self.assertEqual(self.saved_step(), 3)

    def test_an_exception_in_the_callback_saves_and_comes_through(self):
        for problem in (KeyError("mine"), KeyboardInterrupt(), SystemExit(3), mixtrain.StopTraining()):
            name = type(problem).__name__

            def fail(metrics, step, problem=problem):
                if step == 2:
                    raise problem

            with self.subTest(name):
                if isinstance(problem, mixtrain.StopTraining):
                    self.assertEqual(len(self.train(name, callback=fail).history["step"]), 2)
                else:
                    with self.assertRaises(type(problem)) as caught:
                        self.train(name, callback=fail)
                    self.assertIs(caught.exception, problem)
                self.assertEqual(self.saved_step(name), 2)
                self.assert_same_checkpoint(self.train(name), by_the_command_line()[0])

    def test_an_exception_in_a_data_set_comes_through_at_the_start_and_later(self):
        for key in ("train_set_list", "valid_set_list"):
            for first_failing_step in (0, 2):
                steps, name = [0], f"{key}-{first_failing_step}"

                def fail(index, steps=steps, first=first_failing_step):
                    if steps[-1] >= first:
                        raise OSError("mine")

                def note(metrics, step, steps=steps):
                    steps.append(step)

                with self.subTest(name), self.assertRaisesRegex(OSError, "^mine$"):
                    self.train(name, callback=note, skip_bad_samples=True, **{key: Scenes(fail)}, **LONG)
            self.assertEqual(self.saved_step(name), steps[-1])

    def test_a_data_set_may_mark_a_sample_as_bad(self):
        def refuse(index):
            if index == 1:
                raise mixtrain.BadInputError("blurred " * 1000)

        with self.assertRaisesRegex(mixtrain.BadInputError, "sample 1.*blurred"):
            self.train("strict", train_set_list=Scenes(refuse))
        run = self.train(train_set_list=Scenes(refuse), skip_bad_samples=True)
        self.assertEqual(list(run.history["skipped_samples"]), [1, 1, 1])

    def test_one_thread_at_a_time_reads_the_data_sets(self):
        reading = threading.Lock()

        def read_alone(index):
            self.assertTrue(reading.acquire(blocking=False))
            time.sleep(1e-3)
            reading.release()

        self.train(train_set_list=Scenes(read_alone), valid_set_list=Scenes(read_alone), num_workers=4)

    def test_multipliers_may_be_a_dict(self):
        self.train(lr_multipliers={"encoder.": 0.5, "head.": 2}, max_steps=1)
        args = harness.read_json(self.folder / "run/args.json")
        self.assertEqual(args["lr_multipliers"], "encoder.=0.5,head.=2")

    def test_bad_data_is_refused(self):
        for data, kind, words in (
            ([], mixtrain.BadInputError, "train_set_list"),
            ({}, mixtrain.BadInputError, "train_set_list"),
            (STACKED | {"lanes": STACKED["lanes"][..., 1:]}, mixtrain.BadInputError, "lanes.*shape"),
            (STACKED | {"lanes": [object()]}, mixtrain.BadInputError, "train_set_list: lanes"),
            ([SCENES[0] | {"lanes": 1j}], mixtrain.BadInputError, "sample 0.*lanes"),
            (iter(SCENES), TypeError, "train_set_list.*list_iterator"),
            (harness.SCENES, TypeError, "their folder"),
        ):
            with self.subTest(words), self.assertRaisesRegex(kind, words):
                self.train(train_set_list=data)

    def test_an_interrupt_without_a_signal_saves_even_while_the_run_opens(self):
        """This is how some notebooks and debuggers interrupt."""
        self.addCleanup(
            signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, signal.default_int_handler)
        )
        once = threading.Lock()
        data = Scenes(lambda index: once.acquire(blocking=False) and _thread.interrupt_main())
        with self.assertRaises(KeyboardInterrupt):
            self.train(train_set_list=data, **LONG)
        self.assertEqual(self.saved_step(), len(harness.read_log(self.folder / "run")))

    def test_ctrl_c_saves_and_the_run_goes_on_exactly(self):
        code = f"""if True:
            import signal, mixtrain
            signal.signal(signal.SIGINT, signal.default_int_handler)
            mixtrain.train({str(harness.CONFIG)!r}, save_dir="run", batch_size=1, **{ON_DEVICE | LONG})"""
        with harness.Process([sys.executable, "-c", code], cwd=self.folder) as process:
            process.wait_for(lambda: harness.lines_in(self.folder / "run/train_log.tsv") > 2)
            process.send_signal(signal.SIGINT)
            errors = process.communicate(timeout=harness.HANG_SECONDS)[1]
        step = self.saved_step()
        self.assertRegex(errors, rf"(?s)stopped and saved after step {step};.*KeyboardInterrupt\n$")
        rest = LONG | {"batch_size": 1, "max_steps": step + 2}
        self.assert_same_checkpoint(self.train(**rest), self.train("whole", **rest))

    def test_a_child_that_the_callback_forks_does_not_wait_for_the_run(self):
        code = f"""if True:
            import os, sys, mixtrain
            def fork(metrics, step):
                if "train/loss" in metrics and os.fork():
                    print(os.waitstatus_to_exitcode(os.wait()[1]))
            mixtrain.train(sys.argv[1], save_dir="run", max_steps=1, callback=fork, **{ON_DEVICE})"""
        done = self.python(code, harness.CONFIG)
        self.assertEqual((done.returncode, done.stdout, self.saved_step()), (0, "1\n", 1), done.stderr)
        self.assertIn("RuntimeError: a run cannot go on in a child", done.stderr)

    def test_a_second_interrupt_returns_while_the_library_is_still_busy(self):
        interrupts, has_returned = [KeyboardInterrupt(), KeyboardInterrupt()], threading.Event()

        def raise_two(*_):
            if interrupts:
                raise interrupts.pop()

        def keep_interrupting(index):
            while not has_returned.wait(0.2):
                signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

        self.addCleanup(signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, raise_two))
        with self.assertRaises(KeyboardInterrupt):
            self.train(train_set_list=Scenes(keep_interrupting), **LONG)
        self.assertEqual(interrupts, [])
        worker = [thread for thread in threading.enumerate() if thread.name == "mixtrain"][-1]
        has_returned.set()
        worker.join()
        self.assertEqual(self.saved_step(), 0)


package.main()
