// Attention, as MatMul, Add and Softmax, in the form that fusion recognises.

#include <cmath>

#include "core/dtypes.h"
#include "ops/expansion.h"
#include "ops/input_checks.h"
#include "ops/registry.h"

namespace tensorgraft {
namespace {

enum Input { kQuery, kKey, kValue, kMask, kPastKey, kPastValue, kKeyCounts };
enum Output { kResult, kPresentKey, kPresentValue, kScores };
/// The values of `qk_matmul_output_mode`.
enum Stage { kScaled, kCapped, kBiased, kNormalized };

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
    expect_broadcast_to(in, kMask, "attn_mask", {q[0], q[1], q[2], min(keys, in.shape(kMask).back())});
  }
}

/// Where several query heads share a key head, the scores are [batch, key heads, group, queries, keys], so
/// that keys and values broadcast and are not copied.
class AttentionExpansion {
 public:
  explicit AttentionExpansion(Expansion& e)
      : e_(e),
        dtype_(e.dtype(kQuery) == DType::kFloat64 ? DType::kFloat64 : DType::kFloat32),
        heads_(by_heads(e, kQuery, e.shape(kQuery))[1].value()),
        key_heads_(by_heads(e, kKey, e.shape(kKey))[1].value()),
        group_(divide_evenly(heads_, key_heads_, "the number of query heads").value()) {
    check_settings(e);
    if (!is_float(e.dtype(kQuery))) fail("Q must hold floats but is {}", e.input(kQuery)->type.text());
  }

  void expand() {
    Value* queries = e_.cast(split_heads(kQuery), dtype_);
    Value* keys = e_.cast(with_past(kKey, kPastKey, kPresentKey), dtype_);
    Value* values = e_.cast(with_past(kValue, kPastValue, kPresentValue), dtype_);
    Value* bias = bias_of(queries, keys);
    Value* scores = scores_of(grouped(queries), shared(transpose(keys, {0, 1, 3, 2})));
    if (bias != nullptr) scores = e_("Add", {scores, grouped_bias(bias)});
    report(kBiased, scores, bias);
    const DType precision = e_.has("softmax_precision") ? e_.get_dtype("softmax_precision") : dtype_;
    Value* weights = e_.cast(e_("Softmax", {e_.cast(scores, precision)}), dtype_);
    report(kNormalized, weights, bias);
    Value* result = zero_masked_rows(ungrouped(e_("MatMul", {weights, shared(values)})), bias);
    if (e_.rank(kQuery) == 3) {
      const int64_t hidden = heads_ * head_size(kValue);
      result = e_("Reshape", {transpose(result, {0, 2, 1, 3}), e_.ints({0, 0, hidden})});
    }
    e_.set_output(kResult, e_.cast(result, e_.dtype(kQuery)));
  }

 private:
  int64_t head_size(Input input) const {
    const int64_t size = by_heads(e_, input, e_.shape(input))[3].value();
    if (size == 0) fail("the heads of {} are empty", e_.input(input)->type.text());
    return size;
  }

  Value* transpose(Value* x, const Ints& order) { return e_("Transpose", {x}, {{"perm", order}}); }
  Value* unsqueeze(Value* x, const Ints& axes) { return e_("Unsqueeze", {x, e_.ints(axes)}); }
  Value* token_count(Value* x) { return e_("Gather", {e_("Shape", {x}), e_.integer(2)}); }
  Value* positions(Value* x) { return e_("Range", {e_.integer(0), token_count(x), e_.integer(1)}); }
  Value* hidden_score() { return e_.scalar(-HUGE_VAL, dtype_); }

  Value* split_heads(Input input) {
    if (e_.rank(input) == 4) return e_.input(input);
    const Ints shape{0, 0, input == kQuery ? heads_ : key_heads_, head_size(input)};
    return transpose(e_("Reshape", {e_.input(input), e_.ints(shape)}), {0, 2, 1, 3});
  }

  Value* with_past(Input input, Input past, Output present) {
    Value* x = split_heads(input);
    if (e_.has_input(past)) x = e_("Concat", {e_.input(past), x}, {{"axis", 2}});
    if (e_.has_output(present)) e_.set_output(present, x == e_.input(input) ? e_("Identity", {x}) : x);
    return x;
  }

  Value* shared(Value* x) { return group_ == 1 ? x : unsqueeze(x, {2}); }

  Value* grouped(Value* x) {
    return group_ == 1 ? x : e_("Reshape", {unsqueeze(x, {2}), e_.ints({0, key_heads_, group_, 0, 0})});
  }

  Value* ungrouped(Value* x) {
    return group_ == 1 ? x : e_("Squeeze", {e_("Reshape", {x, e_.ints({0, heads_, 1, 0, 0})}), e_.ints({2})});
  }

  Value* grouped_bias(Value* bias) {
    if (group_ == 1 || bias->type.rank() < 3) return bias;
    if (bias->type.shape->end()[-3] == 1) return unsqueeze(bias, {-3});
    return grouped(e_("Expand", {bias, e_.ints({1, heads_, 1, 1})}));
  }

  Value* scores_of(Value* queries, Value* keys) {
    const double scale = e_.has("scale") ? e_.get_float("scale") : 1 / std::sqrt(head_size(kQuery));
    Value* scores = e_("Mul", {e_("MatMul", {queries, keys}), e_.scalar(scale, dtype_)});
    report(kScaled, scores, nullptr);
    if (e_.get_float("softcap") > 0) {
      Value* cap = e_.scalar(e_.get_float("softcap"), dtype_);
      scores = e_("Mul", {e_("Tanh", {e_("Div", {scores, cap})}), cap});
    }
    report(kCapped, scores, nullptr);
    return scores;
  }

  void report(Stage stage, Value* scores, Value* bias) {
    if (!e_.has_output(kScores) || e_.get_int("qk_matmul_output_mode") != stage) return;
    scores = zero_masked_rows(ungrouped(scores), stage == kNormalized ? bias : nullptr);
    e_.set_output(kScores, e_.cast(scores, e_.dtype(kQuery)));
  }

  /// `attn_mask` as an addend that covers every key.
  Value* given_bias(Value* keys) {
    Value* bias = e_.dtype(kMask) == DType::kBool
                      ? e_("Where", {e_.input(kMask), e_.scalar(0, dtype_), hidden_score()})
                      : e_.cast(e_.input(kMask), dtype_);
    if (e_.rank(kMask) == 0) return unsqueeze(bias, {0});
    const Dim& covered = e_.shape(kMask).back();
    if (!keys->type.shape) throw Undetermined();
    const Dim& count = (*keys->type.shape)[2];
    // In version 23 a mask broadcasts along the keys.
    if (covered == count || (e_.version() < 24 && !(differ(covered, 1) && differ(covered, count))))
      return bias;
    Value* missing = e_("Sub", {token_count(keys), e_("Shape", {bias}, {{"start", -1}})});
    Value* shape = e_("Concat", {e_("Shape", {bias}, {{"end", -1}}), missing}, {{"axis", 0}});
    return e_("Concat", {bias, e_("Expand", {hidden_score(), shape})}, {{"axis", -1}});
  }

  /// Which keys each query may see by their positions alone; null for all of them.
  Value* visible_keys(Value* queries, Value* keys) {
    const int64_t left = e_.get_int("left_window_size");
    const int64_t right = e_.get_bool("is_causal") ? 0 : e_.get_int("right_window_size");
    Value* visible = nullptr;
    const auto require = [&](Value* condition) {
      visible = visible == nullptr ? condition : e_("And", {visible, condition});
    };
    Value* counts = e_.has_input(kKeyCounts) ? unsqueeze(e_.input(kKeyCounts), {1, 2, 3}) : nullptr;
    if (counts != nullptr) require(e_("Less", {positions(keys), counts}));
    if (left < 0 && right < 0) return visible;
    Value* own = unsqueeze(positions(queries), {1});
    if (e_.has_input(kPastKey)) own = e_("Add", {own, token_count(e_.input(kPastKey))});
    if (counts != nullptr) own = e_("Add", {own, e_("Sub", {counts, token_count(queries)})});
    if (right >= 0) require(e_("LessOrEqual", {shifted_back(positions(keys), right), own}));
    if (left >= 0) require(e_("LessOrEqual", {shifted_back(own, left), positions(keys)}));
    return visible;
  }

  /// No tensor has 2^56 tokens, and the limit keeps the difference from overflowing.
  Value* shifted_back(Value* x, int64_t by) {
    return by == 0 ? x : e_("Sub", {x, e_.integer(std::min(by, int64_t{1} << 56))});
  }

  Value* bias_of(Value* queries, Value* keys) {
    Value* bias = e_.has_input(kMask) ? given_bias(keys) : nullptr;
    if (Value* visible = visible_keys(queries, keys)) {
      bias = e_("Where", {visible, bias != nullptr ? bias : e_.scalar(0, dtype_), hidden_score()});
    }
    if (bias != nullptr && !bias->type.shape) throw Undetermined();
    return bias;
  }

  /// The bias tells which rows see no key. Looking for NaNs would also hide those that come from the data.
  Value* zero_masked_rows(Value* x, Value* bias) {
    const bool sees_first_key =
        !e_.has_input(kMask) && !e_.has_input(kKeyCounts) && e_.get_int("left_window_size") < 0;
    if (bias == nullptr || sees_first_key) return x;
    Value* is_masked = e_("Equal", {e_("ReduceMax", {bias, e_.ints({-1})}), hidden_score()});
    return e_("Where", {is_masked, e_.scalar(0, dtype_), x});
  }

  Expansion& e_;
  DType dtype_;  ///< Of the arithmetic. In a narrower type, the scores could overflow.
  int64_t heads_;
  int64_t key_heads_;
  int64_t group_;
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
