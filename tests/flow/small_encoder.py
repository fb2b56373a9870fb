"""A seeded two-layer text encoder in Hugging Face's layout."""

import numpy as np

from harness import parse_model, random

WIDTH, HEADS, WORDS, POSITIONS = 16, 2, 40, 24

START = """
    words = Gather(wte, input_ids)  length = Shape<start=1>(input_ids)  places = Slice(wpe, origin, length)
    sum = Add(words, places)  h0 = LayerNormalization(sum, gain, shift)
    seen = Cast<to=9>(attention_mask)  keep = Unsqueeze(seen, middle)  bias = Where(keep, zero, lowest)
"""
PROJECTION = " {p}a# = MatMul(h#, w{p}#)  {p}b# = Reshape({p}a#, split)  {p}# = Transpose<perm={to}>({p}b#) "
LAYER = """
    s# = MatMul(q#, k#)  m# = Add(s#, bias)  p# = Softmax(m#)  o# = MatMul(p#, v#)
    t# = Transpose<perm=[0,2,1,3]>(o#)  r# = Reshape(t#, join)  d# = MatMul(r#, wo#)  u# = Add(h#, d#)
    n# = LayerNormalization(u#, gain, shift)  f# = MatMul(n#, wf#)  g# = Gelu(f#)  hNEXT = Add(n#, g#)
"""


def small_encoder(seed=0):
    orders = {"q": [0, 2, 1, 3], "k": [0, 2, 3, 1], "v": [0, 2, 1, 3]}
    layer = "".join(PROJECTION.format(p=p, to=to) for p, to in orders.items()) + LAYER
    body = "".join(layer.replace("#", str(i)).replace("NEXT", str(i + 1)) for i in range(2))
    names = [f"w{p}{i}" for p in "qkvof" for i in range(2)]
    return parse_model(
        f"""g (int64[b,n] input_ids, int64[b,n] attention_mask) => (float[b,n,{WIDTH}] last_hidden_state) {{
            {START} {body} last_hidden_state = Identity(h2) }}""",
        wte=random(WORDS, WIDTH, seed=seed),
        wpe=random(POSITIONS, WIDTH),
        gain=random(WIDTH, seed=1),
        shift=random(WIDTH, seed=2),
        origin=np.array([0]),
        middle=np.array([1, 2]),
        zero=np.float32(0),
        lowest=np.finfo(np.float32).min,
        split=np.array([0, 0, HEADS, WIDTH // HEADS]),
        join=np.array([0, 0, WIDTH]),
        **{name: random(WIDTH, WIDTH, seed=index) / 4 for index, name in enumerate(names)},
    )


def text_feeds(rng, rows=1):
    ids = rng.integers(0, WORDS, (rows, rng.integers(1, POSITIONS)))
    return {"input_ids": ids, "attention_mask": (rng.random(ids.shape) < 0.8).astype(np.int64)}
