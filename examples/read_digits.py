"""Builds a small convolutional model that reads digits, and runs it on a noisy picture. Downloads nothing."""

import statistics
import timeit

import numpy as np
import numpy.typing as npt

import tensorgraft as tg
from tensorgraft import ops

FONT = """
.##. ..#. ###. ###. #..# #### .##. #### .##. .##.
#..# .##. ...# ...# #..# #... #... ...# #..# #..#
#..# ..#. .##. .##. #### ###. ###. ..#. .##. .###
#..# ..#. #... ...# ...# ...# #..# .#.. #..# ...#
.##. .### #### ###. ...# ###. .##. .#.. .##. .##.
"""
# [digit, row, column]: 1 for ink and -1 for paper, with a blank column to the right.
GLYPHS = np.array(
    [
        [[1 if pixel == "#" else -1 for pixel in row + "."] for row in glyph]
        for glyph in zip(*(line.split() for line in FONT.strip().splitlines()))
    ],
    np.float32,
)


def build_model() -> tg.Graph:
    """Each filter is one digit's glyph, so the filter that responds most names the digit."""
    b = tg.Builder("read_digits")
    picture = b.input("picture", "float32", [1, 1, 5, "width"])
    response = ops.conv(picture, GLYPHS[:, None], strides=[5, 5])
    chances = ops.softmax(response[0, :, 0], axis=0)
    b.output("digits", ops.argmax(chances, axis=0, keepdims=False))
    b.output("confidence", ops.reduce_max(chances, 0, keepdims=False))
    return b.graph


def draw(digits: str) -> npt.NDArray[np.float32]:
    clean = np.hstack([GLYPHS[int(digit)] for digit in digits])
    return np.asarray(clean + np.random.default_rng(0).normal(0, 0.35, clean.shape), np.float32)


def main() -> None:
    session = tg.Session(build_model())
    picture = draw("31415926535897")
    feeds = {"picture": picture[None, None]}
    outputs = session.run(feeds)
    seconds = statistics.median(timeit.repeat(lambda: session.run(feeds), number=1, repeat=1000))

    for row in np.digitize(picture, [-0.6, 0, 0.6]):
        print("".join(" .+#"[shade] for shade in row))
    digits = "".join(map(str, outputs["digits"]))
    print(f"\nRead {digits}, each digit at least {outputs['confidence'].min():.1%} sure.")
    print(f"A run takes {seconds * 1e6:.1f} microseconds.")


if __name__ == "__main__":
    main()
