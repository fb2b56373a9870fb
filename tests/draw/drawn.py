"""Graphs to draw, and what Graphviz's SVG of a picture shows."""

from xml.etree import ElementTree

import numpy as np

import tensorgraft as tg
from harness import parse_model, random
from tensorgraft import ops

SVG = "{http://www.w3.org/2000/svg}"

# Each name, and how it must read. All fit in a label.
AWKWARD_NAMES = {
    "</script><img src=x>": "</script><img src=x>",
    '"]; a -> b [x="': '"]; a -> b [x="',
    "<b>&amp; &lt; &no; ]]> -->": "<b>&amp; &lt; &no; ]]> -->",
    "\\N \\G \\n {} \\": "\\N \\G \\n {} \\",
    "\x1b[2J\x07\r\n\x00": r"\x1b[2J\x07\x0d\x0a\x00",
    "\x9b\u202e\uffff": r"\xc2\x9b\xe2\x80\xae\xef\xbf\xbf",
    "\udcff层 é": r"\xff层 é",
}


def small():
    text = """g (float[n, 4] x) => (float[n, 3] y) {
        [project] product = MatMul(x, w)
        [activate] hidden = LeakyRelu<alpha = 0.5>(product)
        two = Constant<value = float {2}>()
        [scale] y = Mul(hidden, two)
    }"""
    return tg.load(parse_model(text, w=random(4, 3)))


def with_loop():
    text = """g (float[2] x, bool flag) => (float[2] y) {
        [start] first = Abs(x)
        [repeat] y = Loop(three, "", x) <body = step (int64 i, bool go, float[2] s) => (bool on, float[2] t) {
            on = Identity(go)
            [choose] t = If(flag) <
                then_branch = a () => (float[2] r) { [inner] r = Add(s, first) },
                else_branch = b () => (float[2] r) { [inner] r = Sin(s) }>
        }>
    }"""
    return tg.load(parse_model(text, three=np.int64(3)))


def layers(count=12, scoped=True):
    """Residual layers of six nodes each."""
    b = tg.Builder("layers")
    x = ops.abs(b.input("x", "float32", ["n", 8]))
    for i in range(count):
        with b.scope(f"model/layer.{i}" if scoped else "model"):
            x = x + ops.softmax(ops.tanh(x @ random(8, 8, seed=i) + random(8))) * 2
    b.output("y", ops.neg(x))
    return b.graph


def named(name):
    """The name is that of an input, a dimension, a node, a value and a weight."""
    b = tg.Builder(name)
    result = b.input(name, "float32", [name]) + b.constant(np.float32([1]), name + "w")
    b.output("y", -result)
    b.graph.rename(result.producer, name)
    b.graph.rename(result, name + "v")
    return b.graph


class Drawn:
    """`boxes` and `frames` are lists of lines; `wires` are (title, title, label)."""

    def __init__(self, picture):
        self.root = ElementTree.fromstring(picture if isinstance(picture, str) else picture.svg())
        self.boxes, self.frames, self.wires, self.fills = [], [], [], {}
        titles = {}
        for shape in sorted(self.root.iter(f"{SVG}g"), key=lambda shape: shape.get("class") == "edge"):
            lines = [text.text.replace("\xa0", " ").strip() for text in shape.findall(f"{SVG}text")]
            if shape.get("class") == "node":
                self.boxes.append(lines)
                titles[shape.get("id")] = lines[0]
                self.fills[lines[0]] = next(part.get("fill") for part in shape if part.get("fill"))
            elif shape.get("class") == "cluster":
                self.frames.append(lines[0])
            elif shape.get("class") == "edge":
                self.wires.append((*(titles[end] for end in shape.get("id").split("-")), "".join(lines)))

    @property
    def titles(self):
        return sorted(lines[0] for lines in self.boxes)

    def lines_of(self, title):
        (lines,) = (lines[1:] for lines in self.boxes if lines[0] == title)
        return lines
