// The standard Attention, as a FusedAttention, or in plain operators if its scores are wanted.

#include <cmath>

#include "core/arrays/dtypes.h"
#include "ops/expansion.h"
#include "ops/fused/attention_parts.h"
#include "ops/input_checks.h"
#include "ops/registry.h"

namespace tensorgraft {
namespace {

enum Input { kQuery, kKey, kValue, kMask, kPastKey, kPastValue, kKeyCounts };
enum Output { kResult, kPresentKey, kPresentValue, kScores };
/// The values of `qk_matmul_output_mode`.
enum Stage { kScaled, kCapped, kBiased, kNormalized };

/// Before this version a mask must broadcast along the keys. From it on, a short one is padded.
constexpr int kFirstWithShortMask = 24;

const char* heads_attribute(size_t input) { return input == kQuery ? "q_num_heads" : "kv_num_heads"; }

/// The shape of the queries, keys or values as [batch, heads, tokens, size].
Dims by_heads(const Call& call, size_t input, const Dims& shape) {
  if (shape.size() == 4) return shape;
  if (shape.size() != 3) fail("input {} must have rank 3 or 4 but has shape {}", input, to_string(shape));
  const int64_t heads = positive_attribute(call, heads_attribute(input));
  return {shape[0], heads, shape[1], divide_evenly(shape[2], heads, "the hidden size")};
}

void check_settings(const Call& call) {
  if (call.has_input(kPastKey) != call.has_input(kPastValue)) {
    fail(ErrorKind::kInvalidModel, "past_key and past_value must be given together");
  }
  if (call.has_input(kPastKey) && call.has_input(kKeyCounts)) {
    fail(ErrorKind::kInvalidModel, "nonpad_kv_seqlen cannot be given together with past_key");
  }
  if (const int64_t stage = call.get_int("qk_matmul_output_mode"); stage < kScaled || stage > kNormalized) {
    fail(ErrorKind::kInvalidModel, "attribute 'qk_matmul_output_mode' must be from 0 to 3 but is {}", stage);
  }
  for (const char* name : {"left_window_size", "right_window_size"}) {
    if (call.get_int(name) >= -1) continue;
    fail(ErrorKind::kInvalidModel, "attribute '{}' must be -1 or more but is {}", name, call.get_int(name));
  }
}

void infer_attention(Inference& in) {
  in.output(kResult).dtype = in.output(kPresentKey).dtype = in.output(kScores).dtype = in.type(kQuery).dtype;
  in.output(kPresentValue).dtype = in.type(kValue).dtype;
  check_settings(in);
  expect_dtype_of_first(in, {kKey, kPastKey});
  const int rank = in.rank(kQuery);
  const Dims q = by_heads(in, kQuery, in.shape(kQuery));
  const Dims k = by_heads(in, kKey, in.shape_of_rank(kKey, rank));
  const Dims v = by_heads(in, kValue, in.shape_of_rank(kValue, rank));
  const auto as_given = [&](const Dim& heads, const Dim& tokens, const Dim& size) {
    return rank == 4 ? Dims{q[0], heads, tokens, size} : Dims{q[0], tokens, heads * size};
  };
  expect_shape(in, kKey, "K", as_given(k[1], k[2], q[3]));
  expect_shape(in, kValue, "V", as_given(k[1], k[2], v[3]));
  divide_evenly(q[1], k[1], "the number of query heads");
  const Dim past = in.has_input(kPastKey) ? in.shape_of_rank(kPastKey, 4)[2] : 0;
  expect_shape(in, kPastKey, "past_key", {q[0], k[1], past, k[3]});
  expect_shape(in, kPastValue, "past_value", {q[0], k[1], past, v[3]});
  expect_shape(in, kKeyCounts, "nonpad_kv_seqlen", {q[0]});
  const Dim keys = past + k[2];
  in.output(kResult).shape = as_given(q[1], q[2], v[3]);
  in.output(kPresentKey).shape = {q[0], k[1], keys, k[3]};
  in.output(kPresentValue).shape = {q[0], k[1], keys, v[3]};
  in.output(kScores).shape = {q[0], q[1], q[2], keys};
  if (in.has_input(kMask) && in.rank(kMask) > 0) {
    const Dim covered = in.version() < kFirstWithShortMask ? keys : min(keys, in.shape(kMask).back());
    expect_broadcast_to(in, kMask, "attn_mask", {q[0], q[1], q[2], covered});
  }
}

class AttentionExpansion {
 public:
  explicit AttentionExpansion(Expansion& e) : e_(e) {
    check_settings(e);
    if (!is_float(e.dtype(kQuery))) fail("Q must hold floats but is {}", e.input(kQuery)->type.text());
  }

  void expand() {
    in_.queries = with_heads(kQuery);
    keys_ = with_past(kKey, kPastKey, kPresentKey);
    in_.transposed_keys = transposed(e_, keys_);
    in_.values = with_past(kValue, kPastValue, kPresentValue);
    in_.group =
        divide_evenly(shape_of(in_.queries)[1], shape_of(keys_)[1].value(), "the number of query heads")
            .value();
    in_.scale = e_.has("scale") ? e_.get_float("scale") : 1 / std::sqrt(shape_of(in_.queries)[3].value());
    in_.softcap = std::max(e_.get_float("softcap"), 0.0F);
    if (e_.has_input(kMask)) (e_.dtype(kMask) == DType::kBool ? in_.keep : in_.mask) = mask_for_every_key();
    limit_keys();
    // Only a row that is masked gives zeros: NaNs that come from the data stay.
    if (e_.has_input(kMask) || e_.has_input(kKeyCounts) || in_.starts != nullptr) {
      in_.zeroed = AttentionInputs::Zeroed::kWhollyMasked;
    }
    Value* result = attend();
    e_.set_output(kResult, e_.rank(kQuery) == 3 ? merge_heads(e_, result) : result);
  }

 private:
  Value* with_heads(Input input) {
    if (e_.rank(input) == 4) return e_.input(input);
    return split_heads(e_, e_.input(input), positive_attribute(e_, heads_attribute(input)));
  }

  Value* with_past(Input input, Input past, Output present) {
    Value* x = with_heads(input);
    if (e_.has_input(past)) x = e_("Concat", {e_.input(past), x}, {{"axis", 2}});
    if (e_.has_output(present)) e_.set_output(present, x == e_.input(input) ? e_("Identity", {x}) : x);
    return x;
  }

  Value* attend() {
    const DType dtype = e_.dtype(kQuery);
    const DType usual = dtype == DType::kFloat64 ? dtype : DType::kFloat32;
    const DType precision = e_.has("softmax_precision") ? e_.get_dtype("softmax_precision") : usual;
    if (!e_.has_output(kScores) && precision == usual) return emit_fused_attention(e_, in_);
    const AttentionStages stages = emit_plain_attention(e_, in_, precision);
    const Values by_stage = {stages.scaled, stages.capped, stages.masked, stages.weights};
    if (e_.has_output(kScores))
      e_.set_output(kScores, e_.cast(by_stage[e_.get_int("qk_matmul_output_mode")], dtype));
    return stages.result;
  }

  /// `attn_mask`, padded so as to hide the keys that it does not reach.
  Value* mask_for_every_key() {
    const bool is_bool = e_.dtype(kMask) == DType::kBool;
    Value* mask = e_.input(kMask);
    if (!is_bool && !is_float(e_.dtype(kMask))) mask = e_.cast(mask, e_.dtype(kQuery));
    if (e_.rank(kMask) == 0) return mask;
    const Dim& covered = e_.shape(kMask).back();
    const Dim& count = shape_of(keys_)[2];
    if (covered == count || e_.version() < kFirstWithShortMask) return mask;
    Value* missing = e_("Sub", {size_along(e_, keys_, 2), e_("Shape", {mask}, {{"start", -1}})});
    Value* shape = e_("Concat", {e_("Shape", {mask}, {{"end", -1}}), e_("Max", {missing, e_.integer(0)})},
                      {{"axis", 0}});
    return e_("Concat", {mask, e_("Expand", {e_.scalar(is_bool ? 0 : -HUGE_VAL, mask), shape})},
              {{"axis", -1}});
  }

  /// Sets which keys each query may see by their positions alone.
  void limit_keys() {
    const int64_t left = e_.get_int("left_window_size");
    const int64_t right = e_.get_bool("is_causal") ? 0 : e_.get_int("right_window_size");
    Value* counts = nullptr;
    if (e_.has_input(kKeyCounts)) {
      counts = checked_lengths(e_, e_.input(kKeyCounts), e_.integer(0), size_along(e_, keys_, 2),
                               "nonpad_kv_seqlen");
      in_.ends = counts = unsqueeze(e_, counts, {1, 2, 3});
    }
    if (left < 0 && right < 0) return;
    Value* queries = size_along(e_, in_.queries, 2);
    Value* own = unsqueeze(e_, count_to(e_, queries), {1});
    if (e_.has_input(kPastKey)) own = e_("Add", {own, size_along(e_, e_.input(kPastKey), 2)});
    if (counts != nullptr) own = e_("Add", {own, e_("Sub", {counts, queries})});
    // No tensor has 2^56 tokens, and the limit keeps the sums from overflowing.
    constexpr int64_t kMost = int64_t{1} << 56;
    if (left >= 0) in_.starts = e_("Sub", {own, e_.integer(std::min(left, kMost))});
    if (right < 0) return;
    in_.ends = e_("Add", {own, e_.integer(std::min(right, kMost) + 1)});
    if (counts != nullptr && right > 0) in_.ends = e_("Min", {in_.ends, counts});
  }

  Expansion& e_;
  AttentionInputs in_;
  Value* keys_ = nullptr;
};

}  // namespace

void add_attention(Registry& registry) {
  registry.add(Op("Attention")
                   .since(23)
                   .inputs(3, 7)
                   .outputs(1, 4)
                   .attribute("is_causal", 0)
                   .attribute("softcap", 0.0)
                   .attribute("qk_matmul_output_mode", 0)
                   .attribute("left_window_size", -1)
                   .attribute("right_window_size", -1)
                   .optional("q_num_heads")
                   .optional("kv_num_heads")
                   .optional("scale")
                   .optional("softmax_precision")
                   .infer(infer_attention)
                   .expand([](Expansion& e) { AttentionExpansion(e).expand(); }));
}

}  // namespace tensorgraft
