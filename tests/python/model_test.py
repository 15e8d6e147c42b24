"""Loading, running and closing."""
import asyncio
import gc
import multiprocessing
import pathlib
import pickle
import signal
import subprocess
import sys
import tempfile
import tracemalloc
import unittest
from concurrent.futures import ThreadPoolExecutor

import troupe
from support import ANSWERS, DIGITS, ENDLESS, PIXELS, SLOPE, load_text


def read_digits(model):
    return model(pixels=PIXELS)["digit"].tolist()


def load_and_read(path):
    return troupe.load(path).submit(pixels=PIXELS).result()["digit"].tolist()


class Steps(unittest.TestCase):
    def test_signatures_are_described_and_called(self):
        with troupe.load(pathlib.Path(DIGITS)) as model:
            self.assertEqual(read_digits(model), ANSWERS)
            self.assertEqual(model(PIXELS.tolist())["digit"].tolist(), ANSWERS)
            self.assertEqual(read_digits(model.signatures["serving_default"]), ANSWERS)
            self.assertEqual(list(model.run({"pixels": PIXELS}, "digit")), ["digit"])
            self.assertEqual(model.inputs["pixels"].shape, (None, 63))
            self.assertIn("serving_default(pixels: float32[?,63]) -> (confidence: float32[?]", repr(model))
        self.assertRaisesRegex(troupe.FailedPreconditionError, "closed", read_digits, model)

    def test_any_node_is_fed_fetched_or_run(self):
        model = troupe.load(SLOPE, init="init")
        for _ in range(100):
            self.assertEqual(model.run(x=2, y=6, targets="train"), {})
        self.assertAlmostEqual(float(model.run(fetches="slope:0")["slope:0"]), 3, 4)
        self.assertEqual(model.run({"guess:0": 5, "y": 1}, ["error"]), {"error": 4})

    def test_mistakes_are_named(self):
        model = troupe.load(DIGITS)
        self.assertRaisesRegex(troupe.NotFoundError, "nowhere", troupe.load, "nowhere")
        self.assertRaisesRegex(troupe.NotFoundError, "serving_default", troupe.load, DIGITS, signature="a")
        self.assertRaisesRegex(ValueError, "int3", troupe.load, DIGITS, precision="int3")
        self.assertRaisesRegex(troupe.NotFoundError, "'pixel'.*pixels", model, pixel=PIXELS)
        self.assertRaisesRegex(ValueError, "lacks a value for pixels", model)
        self.assertRaisesRegex(ValueError, "shape", model, PIXELS.T)
        self.assertRaisesRegex(ValueError, "timeout", model.run, pixels=PIXELS, timeout=0)
        self.assertRaises(TypeError, model, PIXELS, PIXELS)
        self.assertRaises(TypeError, model.run, pixels=PIXELS, fetches="digit\0")
        self.assertRaisesRegex(TypeError, "path", pickle.dumps, model)

    def test_each_code_has_an_exception_that_pickles(self):
        kinds = troupe.Error.__subclasses__()
        self.assertEqual(sorted(kind.code for kind in kinds), list(range(1, 17)))
        for kind in kinds:
            self.assertIs(type(pickle.loads(pickle.dumps(kind("why")))), kind)

    def test_a_partial_run(self):
        model = troupe.load(SLOPE, init="init")
        with model.partial_run(["x", "y"], ["guess", "error"]) as step:
            self.assertEqual(step.run(x=100, fetches="guess"), {"guess": 5})
            self.assertEqual(step.run({"y": 2}, "error"), {"error": 3})
        self.assertRaises(troupe.FailedPreconditionError, step.run)
        step = troupe.load(DIGITS).partial_run("pixels", "digit")
        self.assertEqual(step.run(pixels=PIXELS, fetches="digit")["digit"].tolist(), ANSWERS)

    def test_calls_and_errors_leave_nothing_behind(self):
        model = troupe.load(DIGITS)
        large = PIXELS.repeat(2, 0)

        def bytes_after(calls):
            for _ in range(calls):
                model(large), model(PIXELS.astype(float))
                self.assertRaises(ValueError, model, large.T)
                self.assertRaises(ValueError, model, "text")
            gc.collect()
            sys._clear_type_cache()
            return tracemalloc.get_traced_memory()[0]
        tracemalloc.start()
        self.addCleanup(tracemalloc.stop)
        # Caches grow by fits and starts, but a leak shows in every round.
        sizes = [bytes_after(40) for _ in range(5)]
        self.assertLess(min(after - before for before, after in zip(sizes, sizes[1:])), 40 * 16)


class Ending(unittest.TestCase):
    def setUp(self):
        self.model = self.enterContext(load_text(ENDLESS))

    def on_alarm(self, handler):
        self.addCleanup(signal.signal, signal.SIGALRM, signal.signal(signal.SIGALRM, handler))

    def test_a_timeout(self):
        self.assertRaises(TimeoutError, self.model.run, fetches="waits", timeout=0.01)

    def test_a_signal_handler_that_raises_cancels_the_step(self):
        def interrupt(*_):
            caught.append(None)
            if len(caught) == 2:
                raise KeyboardInterrupt
            signal.setitimer(signal.ITIMER_REAL, 0.02)
        self.on_alarm(interrupt)
        for fetch in "waits", "spins":
            caught = []
            with self.assertRaises(KeyboardInterrupt):
                signal.setitimer(signal.ITIMER_REAL, 0.02)
                self.model.run(go=True, fetches=fetch)
        self.assertEqual(self.model.run(go=False, fetches="spins"), {"spins": False})

    def test_a_signal_handler_may_close_the_model(self):
        self.on_alarm(lambda *_: self.model.close())
        signal.setitimer(signal.ITIMER_REAL, 0.02)
        with self.assertRaises((troupe.CancelledError, troupe.FailedPreconditionError)):
            self.model.run(go=True, fetches="spins")

    def test_closing_cancels_steps(self):
        future = self.model.submit(fetches="waits")
        self.model.close()
        self.assertIsInstance(future.exception(), troupe.CancelledError)

    def test_the_interpreter_exits_while_steps_run(self):
        code = "from support import *; load_text(ENDLESS).submit(go=True, fetches='spins')"
        subprocess.run([sys.executable, "-c", f"import sys; sys.path += ['tests/python']; {code}"],
                       check=True)


class Concurrency(unittest.TestCase):
    def test_threads(self):
        with ThreadPoolExecutor(4) as pool:
            self.assertEqual(list(pool.map(read_digits, [troupe.load(DIGITS)] * 200)), [ANSWERS] * 200)

    def test_asyncio(self):
        async def main():
            model, endless = troupe.load(DIGITS), load_text(ENDLESS)
            results = await asyncio.gather(*(model.run_async(pixels=row[None]) for row in PIXELS))
            self.assertEqual([result["digit"][0] for result in results], ANSWERS)
            with self.assertRaises(troupe.InvalidArgumentError):
                await model.run_async(pixels=PIXELS.T)
            with self.assertRaises(TimeoutError):
                await asyncio.wait_for(endless.run_async(go=True, fetches="spins"), 0.02)
        asyncio.run(main())

    def test_multiprocessing(self):
        self.assertEqual(load_and_read(DIGITS), ANSWERS)
        for method in "fork", "spawn":
            with multiprocessing.get_context(method).Pool(1) as pool:
                self.assertEqual(pool.apply(load_and_read, [DIGITS]), ANSWERS)
                self.assertRaises(troupe.NotFoundError, pool.apply, load_and_read, ["nowhere"])

    def test_processes_and_replicas(self):
        for options in {"processes": 2}, {"replicas": 2}:
            with troupe.load(DIGITS, **options) as model:
                self.assertEqual(read_digits(model), ANSWERS)
                self.assertEqual(model.health()[:2], ("ready", options.get("replicas", 1)))

    def test_a_cluster_with_a_key(self):
        key = b"k" * 32
        with troupe.Worker(key=key) as a, troupe.Worker(key=key) as b:
            with troupe.load(DIGITS, cluster=[a.address, b.address], key=key) as model:
                self.assertEqual(read_digits(model), ANSWERS)

    def test_a_trace(self):
        folder = self.enterContext(tempfile.TemporaryDirectory())
        code = f"""import troupe
with troupe.trace({folder!r}), troupe.load({DIGITS!r}) as model: model([[0] * 63])"""
        subprocess.run([sys.executable, "-c", code], check=True)
        command = pathlib.Path(troupe.__file__).parent / "bin/troupe"
        self.assertIn(b"serving_default", subprocess.check_output([command, "trace", "steps", folder]))
        with troupe.load(DIGITS):
            self.assertRaises(troupe.FailedPreconditionError, troupe.trace(folder).__enter__)


if __name__ == "__main__":
    unittest.main()
