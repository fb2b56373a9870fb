#pragma once

// What every attention operator comes down to, and the pieces from which their expansions build it.

#include <string_view>

#include "ops/call.h"
#include "ops/emitter.h"

namespace tensorgraft {

/// The inputs and attributes of FusedAttention, which docs/attention.md defines. Unused inputs are null.
struct AttentionInputs {
  enum Input { kQueries, kKeys, kValues, kMask, kRowBias, kColumnBias, kKeep, kStarts, kEnds, kSink, kCount };
  /// The values of `zero_masked_rows`: which rows give zeros in place of NaN.
  enum class Zeroed { kNone, kAnyNaN, kWhollyMasked };
  /// The values of `keep_mode`: what a false in `keep` does to a score.
  enum class Dropping { kHides, kAddsMinusInfinity, kZeroesProduct };

  /// `inputs` are those of the node, or stand for them.
  static AttentionInputs of(const Call& call, const Values& inputs);
  Values list() const;

  Value* queries = nullptr;
  Value* transposed_keys = nullptr;
  Value* values = nullptr;
  Value* mask = nullptr;
  Value* row_bias = nullptr;
  Value* column_bias = nullptr;
  Value* keep = nullptr;
  Value* starts = nullptr;
  Value* ends = nullptr;
  Value* sink = nullptr;
  double scale = 1;
  double softcap = 0;
  int64_t group = 1;
  Zeroed zeroed = Zeroed::kNone;
  Dropping keep_mode = Dropping::kHides;
};

/// A FusedAttention, with casts around it for narrow floats, in which the scores could overflow.
Value* emit_fused_attention(Emitter& e, AttentionInputs inputs);

/// The scores at each stage of the definition, and its result.
struct AttentionStages {
  Value* scaled;
  Value* capped;
  Value* masked;
  Value* weights;
  Value* result;
};

/// The same in standard operators. The Softmax is computed in `precision` if that is given.
AttentionStages emit_plain_attention(Emitter& e, AttentionInputs inputs, DType precision = DType::kUndefined);

/// The mask and the factored bias, with -inf for each hidden key, as one addend; null if there is none.
Value* emit_whole_mask(Emitter& e, const AttentionInputs& inputs);

/// Keys or values with each head repeated `group` times.
Value* repeat_heads(Emitter& e, Value* x, int64_t group);

/// [batch, tokens, heads * size] to [batch, heads, tokens, size]. Throws if the heads do not divide it.
Value* split_heads(Emitter& e, Value* x, int64_t heads);
/// The reverse.
Value* merge_heads(Emitter& e, Value* x);
Value* swap_tokens_and_heads(Emitter& e, Value* x);
/// Swaps the last two axes.
Value* transposed(Emitter& e, Value* x);

/// An int64 of rank 0.
Value* size_along(Emitter& e, Value* x, int axis);
/// 0, 1, 2... below `size`.
Value* count_to(Emitter& e, Value* size);
Value* unsqueeze(Emitter& e, Value* x, const Ints& axes);

/// `lengths` as int64. A run in which one is not from `least` to `most` fails, and calls them `name`.
Value* checked_lengths(Emitter& e, Value* lengths, Value* least, Value* most, std::string_view name);

/// Throws Undetermined if the shape is unknown.
const Dims& shape_of(const Value* value);
/// `name` is for the message if the rank is another.
const Dims& shape_of_rank(const Value* value, size_t rank, std::string_view name);

/// Throws if a feature is used that the operator does not support here.
void refuse(const Call& call, bool is_used, std::string_view feature);

}  // namespace tensorgraft
