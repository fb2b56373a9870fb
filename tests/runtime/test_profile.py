import json

import pytest

import tensorgraft as tg
from harness import parse_model, random

LAYER = "g (float[n, 40] x) => (y) { [product] p = MatMul(x, w) [soft] y = Softmax(p) }"


def test_a_profile_counts_the_work_of_each_step(tmp_path):
    session = tg.Session(parse_model(LAYER, w=random(40, 30)))
    feeds = {"x": random(50, 40)}
    assert session.profile(feeds).steps[0].type == "(binding)"
    profile = session.profile(feeds)
    product, soft = profile.steps
    assert (product.name, product.flops) == ("product", 2 * 50 * 40 * 30)
    assert (soft.type, soft.nodes, soft.bytes) == ("Softmax", ["soft"], 2 * 50 * 30 * 4)
    assert 0 < product.seconds + soft.seconds <= profile.seconds
    assert profile.weight_bytes >= 40 * 30 * 4

    profile.save_trace(tmp_path / "trace.json")
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    assert [event["args"]["node"] for event in events] == ["product", "soft"]


def test_the_reference_engine_has_no_profile():
    session = tg.Session(parse_model(LAYER, w=random(40, 30)), engine="reference")
    with pytest.raises(tg.Error, match="only the tuned engine"):
        session.profile({"x": random(1, 40)})
