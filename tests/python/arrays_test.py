"""What goes in comes out, or is refused."""
import sys
import tracemalloc
import unittest

import numpy as np

import troupe
from support import SLOPE, load_text, unary


def through(dtype, value):
    return unary(dtype)(value)["y"]


class Arrays(unittest.TestCase):
    def test_every_dtype_keeps_its_values_and_shape(self):
        names = {"FLOAT": "f4", "DOUBLE": "f8", "HALF": "f2", "BOOL": "?", "QINT8": "i1", "QUINT16": "u2",
                 "BFLOAT16": "f4", "COMPLEX64": "c8", "COMPLEX128": "c16"}
        names |= {f"{sign}INT{bits}": f"{sign.lower()}int{bits}"
                  for sign in ("", "U") for bits in (8, 16, 32, 64)}
        for name, dtype in names.items():
            model = unary(name)
            for shape in (), (0, 3), (2, 3), (50, 60):
                given = (np.arange(np.prod(shape, dtype=int)) % 100).astype(dtype).reshape(shape)
                for value in given, np.asarray(given, order="F"), given.astype(given.dtype.newbyteorder()):
                    np.testing.assert_array_equal(model(value)["y"], given, name, strict=True)

    def test_values_that_fit_are_converted(self):
        for dtype, value, wanted in [
                ("FLOAT", [[1, 2.5]], [[1, 2.5]]), ("FLOAT", 0.1, float(np.float32(0.1))),
                ("FLOAT", [np.inf, 1e30], [np.inf, float(np.float32(1e30))]), ("FLOAT", 2 ** 70, 2.0 ** 70),
                ("FLOAT", np.arange(10.0)[::-5], [9, 4]), ("FLOAT", [1 + 0j], [1]), ("INT32", [], []),
                ("INT8", [-128.0, 127.0], [-128, 127]), ("BOOL", [0, 1], [False, True]), ("INT32", True, 1),
                ("INT64", [2 ** 53 + 1, 1.0], [2 ** 53 + 1, 1]),
                ("UINT64", [2 ** 64 - 1, 1], [2 ** 64 - 1, 1]),
                ("UINT8", b"ab\0", [97, 98, 0]), ("INT16", range(2), [0, 1]), ("BFLOAT16", 1.01, 1.0078125),
                ("STRING", "é", "é".encode()), ("STRING", [["a\0", b"\xff" * 99]], [[b"a\0", b"\xff" * 99]]),
                ("STRING", np.array(["a", "bc"]), [b"a", b"bc"]), ("STRING", bytearray(b"ab"), b"ab"),
                ("STRING", [], [])]:
            with self.subTest(dtype=dtype, value=value):
                self.assertEqual(through(dtype, value).tolist(), wanted)

    def test_values_that_would_change_are_refused(self):
        for dtype, values in {
                "INT32": [1.5, 2 ** 31, np.nan, [np.inf], "1", None, [[1], [2, 3]], np.datetime64("2020")],
                "INT64": [2 ** 63, 2.0 ** 63, [2 ** 63, -1], 10 ** 400, np.array([2 ** 63], np.uint64)],
                "UINT8": [-1, 256, np.int8(-1)], "UINT64": [-1, np.array([-1])], "BOOL": [2, 0.5, -1],
                "FLOAT": [1e39, 2 ** 24 + 1, [2 ** 24 + 1, 0.5], 1j, [1, None], 2 ** 63 - 1, b"1",
                          np.ma.masked_equal(np.float32([1, 2]), 2)],
                "DOUBLE": [2 ** 53 + 1, [2 ** 53 + 1, 0.5]], "HALF": [70000.0, 2049], "COMPLEX64": [1e39j],
                "BFLOAT16": [257, 3.4e38], "STRING": [1, ["a", None], [["a"], ["b", "c"]]]}.items():
            model = unary(dtype)
            for value in values:
                with self.subTest(dtype=dtype, value=value):
                    self.assertRaisesRegex(troupe.InvalidArgumentError, "'x' must be", model, value)

    def test_a_resource_is_refused(self):
        self.assertRaisesRegex(troupe.UnimplementedError, "resource", troupe.load(SLOPE).run, fetches="w")

    def test_a_large_feed_is_shared_until_its_step_ends(self):
        model = load_text("""
            node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } } }
            node { name: "queue" op: "FIFOQueueV2"
                   attr { key: "component_types" value { list { type: DT_FLOAT } } } }
            node { name: "put" op: "QueueEnqueueV2" input: ["queue", "x"] }
            node { name: "take" op: "QueueDequeueV2" input: "queue"
                   attr { key: "component_types" value { list { type: DT_FLOAT } } } }
            node { name: "sum" op: "AddV2" input: ["x", "take"] }""")
        given = np.zeros(10001, np.float32)[1:]
        references = sys.getrefcount(given)
        future = model.submit(x=given, fetches="sum")
        given[:] = 5
        model.run(x=1, targets="put")
        self.assertEqual(set(future.result()["sum"]), {6})
        model.close()
        self.assertEqual(sys.getrefcount(given), references)

    def test_a_fetch_is_not_copied_and_outlives_its_model(self):
        given = np.ones(1 << 18, np.float32)
        with unary("FLOAT", "Neg") as model:
            tracemalloc.start()
            result = model(given)["y"]
            self.assertLess(tracemalloc.get_traced_memory()[1], given.nbytes // 10)
            tracemalloc.stop()
        result += 3
        self.assertEqual(set(result), {2})

    def test_neither_a_fetch_nor_a_variable_is_the_array_that_was_fed(self):
        model = troupe.load(SLOPE)
        for start in range(16):  # one of them has the alignment of tensors
            given = np.ones(10000, np.float32)[start:]
            self.assertFalse(np.shares_memory(through("FLOAT", given), given))
            model.run(saved=given, targets="restore")
            given[:] = 0
            self.assertEqual(set(model.run(fetches="slope")["slope"]), {1})


if __name__ == "__main__":
    unittest.main()
