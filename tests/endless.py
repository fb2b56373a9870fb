"""A model that runs for as long as it is told to, for tests that stop a run."""

import numpy as np

from harness import parse_model

FOREVER = {"trips": np.array(2**62)}
BRIEF = {"trips": np.array(3)}


def counting_model():
    return parse_model(
        """g (int64 trips) => (float[1] total) {
            total = Loop(trips, , zero) <body = step (int64 i, bool go, float[1] a) => (bool on, float[1] b) {
                on = Identity(go)
                b = Add(a, one)
            }>
        }""",
        zero=np.float32([0]),
        one=np.float32([1]),
    )
