"""A small image-to-text decoder in the two styles in which formula recognisers are published.

Both decode greedily inside one Loop, for 2560 tokens at most. The PyTorch style counts its trips, and forces
the end token at the 1536th. The Paddle style has no trip count, and forces nothing.
"""

import numpy as np

from harness import parse_model, random

BOS, PAD, EOS = 0, 1, 2
WIDTH, VOCABULARY, LIMIT = 8, 11, 2560
CACHES = ("keys", "values")

ENCODER = """
    memory = MatMul(image, encode)
    memory_t = Transpose<perm = [0, 2, 1]>(memory)
    batch = Shape<end = 1>(image)
    column = Concat<axis = 0>(batch, ones)
    cache_shape = Concat<axis = 0>(batch, no_tokens)
    start = ConstantOfShape<value = int64[1] {0}>(column)
    no_cache = ConstantOfShape(cache_shape)
"""

# From `token` and `position` to `best`, growing both caches.
STEP = """
    word = Gather(words, token)
    place = Gather(places, position)
    x = Add(word, place)
    key = MatMul(x, to_key)
    new_keys = Concat<axis = 1>(keys, key)
    new_values = Concat<axis = 1>(values, x)
    keys_t = Transpose<perm = [0, 2, 1]>(new_keys)
    self_scores = MatMul(x, keys_t)
    self_weights = Softmax(self_scores)
    y = MatMul(self_weights, new_values)
    cross_scores = MatMul(y, memory_t)
    cross_weights = Softmax(cross_scores)
    seen = MatMul(cross_weights, memory)
    z = Add(x, seen)
    logits = MatMul(z, to_logits)
    best = ArgMax<axis = -1, keepdims = 0>(logits)
"""

PYTORCH_LOOP = f"""
    all_active = ConstantOfShape<value = bool[1] {{1}}>(column)
    t, token_ids, a, k, v = Loop(limit, yes, start, start, all_active, no_cache, no_cache) <body = step (
        int64 position, bool running, int64[b, 1] token, int64[b, n] history, bool[b, 1] active,
        float[b, past, {WIDTH}] keys, float[b, past, {WIDTH}] values
    ) => (
        bool go_on, int64[b, 1] next, int64[b, m] new_history, bool[b, 1] still_active,
        float[b, ?, {WIDTH}] new_keys, float[b, ?, {WIDTH}] new_values
    ) {{
        {STEP}
        is_last = Equal(position, last_position)
        forced = Where(is_last, eos, best)
        next = Where(active, forced, pad)
        new_history = Concat<axis = 1>(history, next)
        ended = Equal(next, eos)
        not_ended = Not(ended)
        still_active = And(active, not_ended)
        flags = Cast<to = 7>(still_active)
        any = ReduceMax<keepdims = 0>(flags)
        go_on = Cast<to = 9>(any)
    }}>
"""

PADDLE_LOOP = f"""
    all_unfinished = ConstantOfShape<value = int64[1] {{1}}>(column)
    f, p, t, c, token_ids, k, v, u = Loop(
        "", yes, no, zeros, start, no_count, start, no_cache, no_cache, all_unfinished
    ) <body = step (
        int64[1] unused, bool running, bool stop, int64[1] position, int64[b, 1] token, float[1] count,
        int64[b, n] history, float[b, past, {WIDTH}] keys, float[b, past, {WIDTH}] values,
        int64[b, 1] unfinished
    ) => (
        bool[1] go_on, bool all_done, int64[1] new_position, int64[b, 1] next, float[1] new_count,
        int64[b, m] new_history, float[b, ?, {WIDTH}] new_keys, float[b, ?, {WIDTH}] new_values,
        int64[b, 1] still_unfinished
    ) {{
        {STEP}
        kept = Mul(best, unfinished)
        finished = Sub(ones, unfinished)
        padding = Mul(pad, finished)
        next = Add(kept, padding)
        new_history = Concat<axis = 1>(history, next)
        ended = Equal(next, eos)
        still_unfinished = Where(ended, zeros, unfinished)
        is_eos = Equal(new_history, eos)
        marks = Cast<to = 7>(is_eos)
        totals = CumSum(marks, pad)
        last_totals = Gather<axis = 1>(totals, back)
        fewest = ReduceMin<keepdims = 0>(last_totals)
        all_done = GreaterOrEqual(fewest, pad)
        new_position = Add(position, ones)
        new_count = If(all_done) <
            then_branch = done () => (float[1] same) {{ same = Identity(count) }},
            else_branch = more () => (float[1] higher) {{ higher = Add(count, one_more) }}
        >
        has_room = Less(new_count, float_limit)
        not_done = Not(all_done)
        go_on = And(has_room, not_done)
    }}>
"""

LOOPS = {"pytorch": PYTORCH_LOOP, "paddle": PADDLE_LOOP}


def decoder(style):
    shapes = {
        "encode": (4, WIDTH),
        "words": (VOCABULARY, WIDTH),
        "places": (LIMIT, WIDTH),
        "to_key": (WIDTH, WIDTH),
        "to_logits": (WIDTH, VOCABULARY),
    }
    integers = {"limit": LIMIT, "last_position": 1535, "eos": EOS, "pad": PAD, "back": -1}
    integers |= {"zeros": [0], "ones": [1], "no_tokens": [0, WIDTH]}
    floats = {"no_count": [0], "one_more": [1], "float_limit": [LIMIT]}
    return parse_model(
        f"g (float[batch, 6, 4] image) => (int64[batch, length] token_ids) {{ {ENCODER} {LOOPS[style]} }}",
        opset=17,
        yes=np.True_,
        no=np.False_,
        **{name: random(*shape) for name, shape in shapes.items()},
        **{name: np.array(value, np.int64) for name, value in integers.items()},
        **{name: np.array(value, np.float32) for name, value in floats.items()},
    )
