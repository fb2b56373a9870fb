import numpy as np
from onnx import helper

import tensorgraft as tg
from harness import make_model, parse_model


def test_text_shows_inferred_types_constants_and_bodies():
    model = parse_model(
        """g (bool c, float[n, 3] x) => (y) {
            [project] t = MatMul(x, w)
            y = If(c) <then_branch = a () => (r) { r = Clip(t, , top) },
                       else_branch = b () => (q) { q = Softmax<axis = 0>(t) }>
        }""",
        w=np.zeros((3, 4), np.float32),
        top=np.float32(0.5),
    )
    assert tg.load(model).text().splitlines()[1:] == [
        "graph g {",
        "  input %c: bool[]",
        "  input %x: float32[n,3]",
        "  const %w = float32[3,4]",
        "  const %top = float32[] 0.5",
        "  %t: float32[n,4] = MatMul(%x, %w)  # project",
        "  %y: float32[n,4] = If(%c)",
        "    then_branch {",
        "      %r: float32[n,4] = Clip(%t, _, %top)",
        "      output %r",
        "    }",
        "    else_branch {",
        "      %q: float32[n,4] = Softmax(%t, axis=0)",
        "      output %q",
        "    }",
        "  output %y",
        "}",
    ]


def test_names_cannot_break_lines_or_command_a_terminal():
    name = "a\n\x1b[2J\x9b\u00e9#"
    model = make_model([helper.make_node("Neg", [name], ["y"])], {name: np.float32(1)}, ["y"])
    text = tg.load(model.SerializeToString().replace(b"#", b"\xff")).text()
    assert "Neg(%a\\x0a\\x1b[2J\\xc2\\x9b\u00e9\\xff)" in text
