"""A seeded two-layer decoder in Hugging Face's layout, and the same model in NumPy without a cache."""

import numpy as np

from harness import parse_model

HEADS, SIZE, LAYERS, POSITIONS = 2, 4, 2, 160
WIDTH = HEADS * SIZE

START = """
    words = Gather(wte, input_ids)  places = Gather(wpe, position_ids)  h0 = Add(words, places)
    total = Shape<start=1>(attention_mask)  count = Shape<start=1>(input_ids)  seen = Sub(total, count)
    square = Concat<axis=0>(count, total)  ones = Expand(one, square)  shift = Squeeze(seen)
    earlier = Trilu<upper=0>(ones, shift)  start = Sub(shift, reach)  causal = Trilu(earlier, start)
    padding = Unsqueeze(attention_mask, middle)
    visible = Mul(causal, padding)  flags = Cast<to=9>(visible)  bias = Where(flags, zero, lowest)
"""
PROJECTION = (
    " {p}a# = MatMul(h#, w{p}#)  {p}b# = Reshape({p}a#, split)  {p}# = Transpose<perm=[0,2,1,3]>({p}b#) "
)
LAYER = """
    keys# = Concat<axis=2>("past_key_values.#.key", k#)
    values# = Concat<axis=-2>("past_key_values.#.value", v#)
    "present.#.key" = KEEP(keys#)  "present.#.value" = KEEP(values#)  read# = READ(values#)
    kt# = Transpose<perm=[0,1,3,2]>(keys#)  s# = MatMul(q#, kt#)  m# = Add(s#, bias)  p# = Softmax(m#)
    o# = MatMul(p#, read#)  t# = Transpose<perm=[0,2,1,3]>(o#)  r# = Reshape(t#, join)
    u# = Add(h#, r#)  hNEXT = Tanh(u#)
"""


class TinyDecoder:
    """`noise` makes a draft: the same model, slightly wrong.

    `hides` puts a needless Max ahead of each `present` ("KEEP"), or between the cache and attention ("READ").
    """

    def __init__(self, vocabulary=11, noise=0.0, hides=None, window=9999, positions=POSITIONS):
        self.window = window
        shapes = {"wte": (vocabulary, WIDTH), "wpe": (positions, WIDTH), "head": (WIDTH, vocabulary)}
        shapes |= {f"w{p}{i}": (WIDTH, WIDTH) for p in "qkv" for i in range(LAYERS)}
        rng = np.random.default_rng(1)
        self.weights = {
            name: (0.6 * rng.standard_normal(shape) + noise * rng.standard_normal(shape)).astype(np.float32)
            for name, shape in shapes.items()
        }
        kinds = [f"{i}.{kind}" for i in range(LAYERS) for kind in ("key", "value")]
        inputs = "int64[b,n] input_ids, int64[b,t] attention_mask, int64[b,n] position_ids"
        inputs += "".join(f', float[b,{HEADS},p,{SIZE}] "past_key_values.{kind}"' for kind in kinds)
        outputs = "float[b,n,v] logits" + "".join(f', float[b,{HEADS},t,{SIZE}] "present.{k}"' for k in kinds)
        layer = "".join(PROJECTION.format(p=p) for p in "qkv") + LAYER
        for place in ("KEEP", "READ"):
            layer = layer.replace(f"{place}(", "Max(lowest, " if place == hides else "Identity(")
        body = "".join(layer.replace("#", str(i)).replace("NEXT", str(i + 1)) for i in range(LAYERS))
        self.model = parse_model(
            f"g ({inputs}) => ({outputs}) {{ {START} {body} logits = MatMul(h{LAYERS}, head) }}",
            one=np.int64(1),
            reach=np.int64(window - 1),
            zero=np.float32(0),
            lowest=np.finfo(np.float32).min,
            middle=np.array([1, 2]),
            split=np.array([0, 0, HEADS, SIZE]),
            join=np.array([0, 0, WIDTH]),
            **self.weights,
        )

    def logits(self, text):
        w = {name: array.astype(np.float64) for name, array in self.weights.items()}
        h = w["wte"][list(text)] + w["wpe"][: len(text)]
        for i in range(LAYERS):
            q, k, v = ((h @ w[f"w{p}{i}"]).reshape(-1, HEADS, SIZE).swapaxes(0, 1) for p in "qkv")
            scores = np.triu(np.tril(np.exp(q @ k.swapaxes(1, 2))), 1 - self.window)
            h = np.tanh(h + (scores / scores.sum(-1, keepdims=True) @ v).swapaxes(0, 1).reshape(-1, WIDTH))
        return h[-1] @ w["head"]

    def greedy(self, prompt, count, ends=(), stops=()):
        new = []
        while len(new) < count:
            new.append(int(self.logits(prompt + new).argmax()))
            if new[-1] in ends or any(new[-len(stop) :] == stop for stop in stops):
                break
        return new

    def distribution(self, text, temperature, top_p):
        probs = np.exp(self.logits(text) / temperature)
        probs /= probs.sum()
        order = np.argsort(-probs)
        probs[order[np.cumsum(probs[order]) - probs[order] >= top_p]] = 0
        return probs / probs.sum()
