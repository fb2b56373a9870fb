"""Builds a small convolutional model that reads digits, and runs it on a noisy picture. Downloads nothing."""

import statistics
import timeit

import numpy as np
import numpy.typing as npt
import onnx
import onnx.parser

import tensorgraft as tg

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

# Each filter is one digit's glyph, so the filter that responds most names the digit.
GRAPH = """
read_digits (float[1, 1, 5, width] picture) => (int64[count] digits, float[count] confidence) {
    response = Conv <strides = [5, 5]> (picture, glyphs)
    scores = Squeeze(response, unit_axes)
    chances = Softmax <axis = 0> (scores)
    digits = ArgMax <axis = 0, keepdims = 0> (chances)
    confidence = ReduceMax <axes = [0], keepdims = 0> (chances)
}
"""


def build_model() -> onnx.ModelProto:
    graph = onnx.parser.parse_graph(GRAPH)
    graph.initializer.append(onnx.numpy_helper.from_array(GLYPHS[:, None], "glyphs"))
    graph.initializer.append(onnx.numpy_helper.from_array(np.array([0, 2]), "unit_axes"))
    return onnx.helper.make_model(graph, opset_imports=[onnx.helper.make_opsetid("", 17)])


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
