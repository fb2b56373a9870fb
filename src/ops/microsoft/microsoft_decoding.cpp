// ONNX Runtime's attention operators whose cache has a fixed size.

#include <cmath>

#include "ops/fused/group.h"
#include "ops/input_checks.h"
#include "ops/microsoft/attention_heads.h"
#include "ops/registry.h"

namespace tensorgraft {
namespace {

void expand_decoder_attention(Expansion& e) {
  enum Input { kMask = 3, kAttentionBias, kPastKey, kPastLength = 7, kIndirection = 9, kBias };
  const int64_t heads = positive_attribute(e, "num_heads");
  Qkv x = biased_heads(e, first_three_inputs(e, heads, heads), e.input(kBias));
  if (e.has_input(kPastKey)) {
    if (!e.has_input(kPastLength)) fail(ErrorKind::kInvalidModel, "past_key needs past_sequence_length");
    Value* earlier = e("Reshape", {e.cast(e.input(kPastLength), DType::kInt64), e.ints({})});
    x = with_fixed_cache(e, x, kPastKey, earlier, e.input(kIndirection));
  }
  e.set_output(0, attend_with_masks(e, x, nullptr, e.input(kMask), e.input(kAttentionBias)));
}

/// [layouts, blocks, blocks], with 0 where a block of queries sees a block of keys and otherwise -inf, from
/// compressed sparse rows.
Value* layout_biases(Expansion& e, Value* offsets, Value* columns) {
  shape_of_rank(offsets, 2, "block_row_indices");
  shape_of_rank(columns, 2, "block_col_indices");
  Value* zero = e.integer(0);
  Value* one = e.integer(1);
  const auto shape = [&](Values sizes) {
    for (Value*& size : sizes) size = unsqueeze(e, size, {0});
    return e("Concat", sizes, {{"axis", 0}});
  };
  Value* layouts = size_along(e, offsets, 0);
  Value* entries = size_along(e, columns, 1);
  Value* blocks = e("Sub", {size_along(e, offsets, 1), one});
  Value* ends = checked_lengths(e, e("Slice", {offsets, e.ints({1}), e.ints({INT64_MAX}), e.ints({1})}), zero,
                                entries, "block_row_indices");
  // An entry lies in the row after all those that have ended. The padding lies in one more, which is dropped.
  Value* marks = e("ScatterElements",
                   {e("Expand", {zero, shape({layouts, e("Add", {entries, one})})}), ends,
                    e("Expand", {one, e("Shape", {ends})})},
                   {{"axis", 1}, {"reduction", std::string("add")}});
  Value* rows = e("Gather", {e("CumSum", {marks, one}), count_to(e, entries)}, {{"axis", 1}});
  columns = checked_lengths(e, e("Where", {e("Less", {rows, blocks}), e.cast(columns, DType::kInt64), zero}),
                            zero, e("Sub", {blocks, one}), "block_col_indices");
  Value* places = e("Add", {e("Mul", {rows, blocks}), columns});
  Value* padded = shape({layouts, e("Add", {blocks, one}), blocks});
  Value* hidden = e("Flatten", {e("Expand", {e.scalar(-INFINITY, DType::kFloat32), padded})});
  Value* seen = e("Expand", {e.scalar(0, DType::kFloat32), e("Shape", {places})});
  Value* biases = e("Reshape", {e("ScatterElements", {hidden, places, seen}, {{"axis", 1}}), padded});
  return e("Slice", {biases, e.ints({0}), e.ints({-1}), e.ints({1})});
}

/// The layout is a bias for each query and each block of keys, so no mask over all the keys is made.
void expand_sparse_attention(Expansion& e) {
  enum Input { kPastKey = 3, kPastValue, kRowOffsets, kColumns, kTotal, kLengths, kCos };
  for (const Input required : {kPastKey, kPastValue, kRowOffsets, kColumns, kTotal, kLengths})
    e.dtype(required);
  const int64_t heads = positive_attribute(e, "num_heads");
  const int64_t key_heads = positive_attribute(e, "kv_num_heads");
  Value* block = e.integer(positive_attribute(e, "sparse_block_size"));
  Qkv x = first_three_inputs(e, heads, key_heads);
  x = {split_heads(e, x.q, heads), split_heads(e, x.k, key_heads), split_heads(e, x.v, key_heads)};
  Value* tokens = size_along(e, x.q, 2);
  Value* total = e("Reshape", {e.cast(e.input(kTotal), DType::kInt64), e.ints({1})});
  Value* lengths = checked_lengths(e, e.input(kLengths), e.integer(0), total, "key_total_sequence_lengths");
  // A prompt may be padded on the right, and then has more tokens than keys that count.
  Value* starts = e("Max", {e("Sub", {lengths, tokens}), e.integer(0)});
  Value* positions = e("Add", {unsqueeze(e, starts, {1}), count_to(e, tokens)});
  if (e.get_bool("do_rotary"))
    x = {rotated_heads(e, x.q, kCos, positions), rotated_heads(e, x.k, kCos, positions), x.v};

  Value* blocks = e("Div", {e("Add", {total, e("Sub", {block, e.integer(1)})}), block});
  const auto in_whole_blocks = [&](size_t output, Value* past, Value* added) {
    Value* present = e.add({std::string(kEngineDomain), "AppendToCache", 1}, {past, added, starts})->output();
    e.set_output(output, present);
    Value* spare = e("Sub", {e("Mul", {blocks, block}), e("Shape", {present}, {{"start", 2}, {"end", 3}})});
    return e("Pad", {present, e("Concat", {e.ints({0}), spare}, {{"axis", 0}}), nullptr, e.ints({2})});
  };
  x = {x.q, in_whole_blocks(1, e.input(kPastKey), x.k), in_whole_blocks(2, e.input(kPastValue), x.v)};

  Value* biases = e(
      "Slice", {layout_biases(e, e.input(kRowOffsets), e.input(kColumns)), e.ints({0}), blocks, e.ints({2})});
  biases = e("Gather", {biases, e("Div", {positions, block})}, {{"axis", 1}});
  Value* layout_of_head = e("Mod", {count_to(e, e.integer(heads)), size_along(e, biases, 0)});
  biases =
      e("Gather", {e("Transpose", {biases}, {{"perm", Ints{1, 0, 2, 3}}}), layout_of_head}, {{"axis", 1}});
  Value* ends = e("Min", {e("Add", {positions, e.integer(1)}), unsqueeze(e, lengths, {1})});
  Value* within_block = e("Concat", {e.ints({1}), unsqueeze(e, block, {0})}, {{"axis", 0}});
  e.set_output(0, attend(e, x,
                         {.row_bias = e.cast(biases, e.dtype(0)),
                          .column_bias = e("Expand", {e.scalar(0, x.q), within_block}),
                          .ends = unsqueeze(e, ends, {1, 3})}));
}

}  // namespace

void add_microsoft_decoding(Registry& registry) {
  registry.add(attention_op("DecoderMaskedMultiHeadAttention")
                   .inputs("query key? value? mask_index? attention_bias? past_key? past_value? "
                           "past_sequence_length? beam_width? cache_indirection? bias?")
                   .outputs("output", 4)
                   .attribute("mask_filter_value", -10000.0)
                   .attribute("past_present_share_buffer", 0)
                   .expand(expand_decoder_attention));
  registry.add(attention_op("SparseAttention")
                   .inputs("query key? value? past_key past_value block_row_indices block_col_indices "
                           "total_sequence_length key_total_sequence_lengths cos_cache? sin_cache?")
                   .outputs("output present_key present_value")
                   .required("kv_num_heads", Op::kInt)
                   .required("sparse_block_size", Op::kInt)
                   .attribute("do_rotary", 0)
                   .attribute("rotary_interleaved", 0)
                   .expand(expand_sparse_attention));
}

}  // namespace tensorgraft
