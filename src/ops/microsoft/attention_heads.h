#pragma once

// What the expansions of ONNX Runtime's attention operators share.

#include "ops/expansion.h"
#include "ops/fused/attention_parts.h"

namespace tensorgraft {

/// Queries, keys and values.
struct Qkv {
  Value* q;
  Value* k;
  Value* v;
};

/// The start of a record, with `num_heads` and `scale`.
Op attention_op(const char* type);

/// Splits the last axis.
Qkv split_three(Expansion& e, Value* x, const Ints& sizes);

/// The first three inputs, or the parts of the first if the second was left out.
Qkv first_three_inputs(Expansion& e, int64_t query_heads, int64_t key_heads);

/// Adds the bias, which may be null, and splits the heads. Keys and values that come with their heads split
/// are a cache, and have had their bias.
Qkv biased_heads(Expansion& e, Qkv x, Value* bias);

/// Applies the rotary embedding whose cosines are the input `cosines`, and whose sines the next.
Value* rotated_heads(Expansion& e, Value* x, size_t cosines, Value* positions);

/// Writes the new keys and values at the position `earlier` of caches whose size is fixed, which are the
/// input `past_key` and the next, and become outputs 1 and 2. Returns the part that is in use. `beams` may be
/// null; it says from which beam each earlier token comes.
Qkv with_fixed_cache(Expansion& e, const Qkv& x, size_t past_key, Value* earlier, Value* beams);

/// Attention over [batch, heads, tokens, size], giving [batch, tokens, hidden]. It also sets output 3, the
/// scores, if the node has that.
Value* attend(Expansion& e, const Qkv& x, AttentionInputs in);

/// The same with a padding mask, a bias and the attribute `unidirectional`. `earlier` counts the keys that
/// came as a past. Each of the three may be null.
Value* attend_with_masks(Expansion& e, const Qkv& x, Value* earlier, Value* mask, Value* bias);

}  // namespace tensorgraft
