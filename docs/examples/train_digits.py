"""Trains a small convolutional network to read smudged digits, and saves it as the SavedModel `digits/`.

It draws its own training images, so it needs only TensorFlow: python train_digits.py
"""

import pathlib
import shutil

import numpy as np
import numpy.typing as npt
import tensorflow as tf

HERE = pathlib.Path(__file__).parent
HEIGHT, WIDTH = 9, 7
FONT = """
.###. ..#.. .###. ####. ...#. ##### ..##. ##### .###. .###.
#...# .##.. #...# ....# ..##. #.... .#... ....# #...# #...#
#...# ..#.. ....# ....# .#.#. ####. #.... ...#. #...# #...#
#...# ..#.. ...#. .###. #..#. ....# ####. ..#.. .###. .####
#...# ..#.. ..#.. ....# ##### ....# #...# .#... #...# ....#
#...# ..#.. .#... ....# ...#. #...# #...# .#... #...# ...#.
.###. .###. ##### ####. ...#. .###. .###. .#... .###. .##..
"""


def draw(digits: npt.NDArray[np.int64], random: np.random.Generator) -> npt.NDArray[np.float32]:
    """A row of ink values from 0 to 9 for each digit: shifted, faded and speckled."""
    rows = [line.split() for line in FONT.strip().splitlines()]
    glyphs = np.array([[[dot == "#" for dot in row[digit]] for row in rows] for digit in range(10)])
    images = np.zeros((len(digits), HEIGHT, WIDTH))
    for image, digit in zip(images, digits):
        top, left = random.integers(0, 3, size=2)
        image[top:top + 7, left:left + 5] = glyphs[digit] * random.uniform(5, 11, size=(7, 5))
    images += random.normal(0, 1.5, size=images.shape)
    return images.round().clip(0, 9).astype(np.uint8).astype(np.float32).reshape(len(digits), -1)


class Reader(tf.Module):
    def __init__(self) -> None:
        super().__init__()
        self.filters = tf.Variable(tf.random.normal([3, 3, 1, 8], stddev=0.3))
        self.filter_bias = tf.Variable(tf.zeros(8))
        self.weights = tf.Variable(tf.random.normal([HEIGHT * WIDTH * 8, 10], stddev=0.05))
        self.bias = tf.Variable(tf.zeros(10))

    def logits(self, pixels: tf.Tensor) -> tf.Tensor:
        image = tf.reshape(pixels / 9, [-1, HEIGHT, WIDTH, 1], name="image")
        filtered = tf.nn.bias_add(tf.nn.conv2d(image, self.filters, 1, "SAME"), self.filter_bias)
        strokes = tf.reshape(tf.nn.relu(filtered), [-1, HEIGHT * WIDTH * 8], name="strokes")
        return tf.nn.bias_add(strokes @ self.weights, self.bias, name="logits")

    @tf.function(input_signature=[tf.TensorSpec([None, HEIGHT * WIDTH], name="pixels")])
    def read(self, pixels: tf.Tensor) -> dict[str, tf.Tensor]:
        chances = tf.nn.softmax(self.logits(pixels))
        return {"digit": tf.argmax(chances, axis=1), "confidence": tf.reduce_max(chances, axis=1)}


def train(reader: Reader, random: np.random.Generator) -> None:
    @tf.function
    def step(pixels: tf.Tensor, digits: tf.Tensor) -> None:
        with tf.GradientTape() as tape:
            losses = tf.nn.sparse_softmax_cross_entropy_with_logits(digits, reader.logits(pixels))
            loss = tf.reduce_mean(losses)
        for variable, gradient in zip(reader.variables, tape.gradient(loss, reader.variables)):
            variable.assign_sub(0.2 * gradient)

    for _ in range(2000):
        digits = random.integers(0, 10, size=64)
        step(draw(digits, random), digits)


def main() -> None:
    tf.random.set_seed(1)
    random = np.random.default_rng(1)
    reader = Reader()
    train(reader, random)

    digits = random.integers(0, 10, size=2000)
    print(f"{np.mean(reader.read(draw(digits, random))['digit'] == digits):.1%} of new images are read right")

    shutil.rmtree(HERE / "digits", ignore_errors=True)
    tf.saved_model.save(reader, str(HERE / "digits"), signatures=reader.read)
    (HERE / "digits/fingerprint.pb").unlink()
    sample = draw(np.array([3, 1, 4, 1, 5, 9]), random)
    np.savetxt(HERE / "digits.csv", sample, fmt="%d", delimiter=",")
    print({name: value.numpy() for name, value in reader.read(sample).items()})


if __name__ == "__main__":
    main()
