"""Writes the samples in this folder with TensorFlow and NumPy, so that Troupe is tested on their files."""

import pathlib
import shutil

import numpy as np
import tensorflow as tf

HERE = pathlib.Path(__file__).parent
GRID = np.arange(600, dtype=np.float32).reshape(200, 3)


def write_checkpoints() -> None:
    """`grid` is cut in three, over two shards."""
    tf.raw_ops.SaveV2(
        prefix=f"{HERE}/part0",
        tensor_names=["grid", "grid", "step", "words"],
        shape_and_slices=["200 3 0,130:-", "200 3 130,70:0,1", "", ""],
        tensors=[GRID[:130], GRID[130:, :1], np.int64(-7), tf.constant([b"one", b"", b"a\0" * 100])],
    )
    tf.raw_ops.SaveV2(
        prefix=f"{HERE}/part1",
        tensor_names=["grid"],
        shape_and_slices=["200 3 130,70:1,2"],
        tensors=[GRID[130:, 1:]],
    )
    tf.raw_ops.MergeV2Checkpoints(
        checkpoint_prefixes=[f"{HERE}/part0", f"{HERE}/part1"], destination_prefix=f"{HERE}/sharded"
    )
    tf.raw_ops.SaveSlices(
        filename=f"{HERE}/legacy",
        tensor_names=["grid", "grid", "step", "words"],
        shapes_and_slices=["200 3 0,130:-", "200 3 130,70:-", "", ""],
        data=[GRID[:130], GRID[130:], np.int64(-7), tf.constant([b"one", b"", b"a\0" * 100])],
    )


def write_records() -> None:
    for name, compression in [("plain", ""), ("zlib", "ZLIB"), ("gzip", "GZIP")]:
        with tf.io.TFRecordWriter(f"{HERE}/{name}.tfrecord", compression) as writer:
            for record in [b"first", b"", b"third"]:
                writer.write(record)


def write_arrays() -> None:
    values = np.array([[1, 2, 3], [4, 5, 6]])
    np.save(HERE / "fortran.npy", np.asfortranarray(values.astype(">f8")))
    np.save(HERE / "unicode.npy", np.array(["grüße", "", "€"]))
    np.savez_compressed(HERE / "compressed.npz", x=values.astype(np.int16), words=np.array([b"a", b"bc"]))


class Lookup(tf.Module):
    """Has a variable, an asset, an init op, a nested function and two signatures."""

    def __init__(self, vocabulary: pathlib.Path) -> None:
        super().__init__()
        self.scale = tf.Variable([10.0, 100.0])
        lines = tf.lookup.TextFileInitializer(
            str(vocabulary), tf.string, tf.lookup.TextFileIndex.WHOLE_LINE,
            tf.int64, tf.lookup.TextFileIndex.LINE_NUMBER,
        )
        self.table = tf.lookup.StaticHashTable(lines, -1)

    @tf.function(input_signature=[tf.TensorSpec([None, 2], name="x")])
    def weigh(self, x: tf.Tensor) -> dict[str, tf.Tensor]:
        return {"total": tf.reduce_sum(tf.multiply(x, self.scale, name="scaled"), axis=1)}

    @tf.function(input_signature=[tf.TensorSpec([None], tf.string, name="words")])
    def look_up(self, words: tf.Tensor) -> dict[str, tf.Tensor]:
        return {"ids": self.table.lookup(words)}


def write_model() -> None:
    vocabulary = HERE / "colours.txt"
    vocabulary.write_text("red\ngreen\nblue\n")
    model = Lookup(vocabulary)
    shutil.rmtree(HERE / "model", ignore_errors=True)
    tf.saved_model.save(model, f"{HERE}/model", {"serving_default": model.weigh, "look_up": model.look_up})
    vocabulary.unlink()
    (HERE / "model/fingerprint.pb").unlink()


if __name__ == "__main__":
    write_checkpoints()
    write_records()
    write_arrays()
    write_model()
