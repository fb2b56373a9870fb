// FusedAttention, to which every attention operator and fusion comes down, and the check of its lengths.

#include <cmath>

#include "ops/expansion.h"
#include "ops/fused/attention_parts.h"
#include "ops/inference.h"
#include "ops/input_checks.h"
#include "ops/kernel.h"
#include "ops/registry.h"

namespace tensorgraft {
namespace {

using In = AttentionInputs;

void check_settings(const Inference& in) {
  for (const char* name : {"zero_masked_rows", "keep_mode"}) {
    if (const int64_t mode = in.get_int(name); mode < 0 || mode > 2)
      fail(ErrorKind::kInvalidModel, "attribute '{}' must be 0, 1 or 2 but is {}", name, mode);
  }
  if (in.has_input(In::kRowBias) != in.has_input(In::kColumnBias)) {
    fail(ErrorKind::kInvalidModel, "the row bias and the column bias must be given together");
  }
  expect_dtype_of_first(in, {In::kKeys, In::kValues, In::kMask, In::kRowBias, In::kColumnBias, In::kSink});
  if (in.has_input(In::kKeep)) expect_dtype_of(in, In::kKeep, DType::kBool);
  for (const size_t input : {In::kStarts, In::kEnds}) {
    if (in.has_input(input)) expect_dtype_of(in, input, DType::kInt64);
  }
}

/// The leading axes of the queries, keys or values, with a head for each head of the queries.
Dims leading_axes(const Inference& in, size_t input, int64_t group) {
  const Dims& shape = shape_of_least_rank(in, input, group > 1 ? 3 : 2);
  Dims leading(shape.begin(), shape.end() - 2);
  if (group == 1 || input == In::kQueries) return leading;
  const Dim& heads = in.shape(In::kQueries).end()[-3];
  if (differ(leading.back() * group, heads)) {
    fail("queries {} must have {} heads for each head of {}", in.describe(In::kQueries), group,
         in.describe(input));
  }
  leading.back() = heads;
  return leading;
}

void check_masks(const Inference& in, Dims scores) {
  expect_broadcast_to(in, In::kMask, "the mask", scores);
  expect_broadcast_to(in, In::kKeep, "the mask", scores);
  const Dim keys = std::exchange(scores.back(), 1);
  expect_broadcast_to(in, In::kStarts, "the first keys", scores);
  expect_broadcast_to(in, In::kEnds, "the key lengths", scores);
  expect_broadcast_to(in, In::kSink, "the sinks", scores);
  if (!in.has_input(In::kRowBias)) return;
  for (const size_t input : {In::kRowBias, In::kColumnBias}) {
    scores.back() = shape_of_least_rank(in, input, 2).back();
    expect_broadcast_to(in, input, "a factor of the bias", scores);
  }
  if (differ(in.shape(In::kRowBias).back() * in.shape(In::kColumnBias).back(), keys)) {
    fail("the biases {} and {} do not cover {} keys", in.describe(In::kRowBias), in.describe(In::kColumnBias),
         keys.text());
  }
}

void infer_fused_attention(Inference& in) {
  in.output().dtype = in.type(In::kQueries).dtype;
  check_settings(in);
  const int64_t group = positive_attribute(in, "group");
  Dims scores = leading_axes(in, In::kQueries, group);
  scores = broadcast_shapes(scores, leading_axes(in, In::kKeys, group));
  Dims result = broadcast_shapes(scores, leading_axes(in, In::kValues, group));
  const auto rows = [&](size_t input) { return in.shape(input).end()[-2]; };
  const auto columns = [&](size_t input) { return in.shape(input).back(); };
  if (differ(columns(In::kQueries), rows(In::kKeys))) {
    fail("queries {} and transposed keys {} differ in head size", in.describe(In::kQueries),
         in.describe(In::kKeys));
  }
  if (differ(columns(In::kKeys), rows(In::kValues))) {
    fail("transposed keys {} and values {} differ in length", in.describe(In::kKeys),
         in.describe(In::kValues));
  }
  scores.insert(scores.end(), {rows(In::kQueries), columns(In::kKeys)});
  result.insert(result.end(), {rows(In::kQueries), columns(In::kValues)});
  in.output().shape = std::move(result);
  check_masks(in, std::move(scores));
}

void expand_fused_attention(Expansion& e) {
  Values inputs(In::kCount);
  for (size_t i = 0; i < inputs.size(); ++i) inputs[i] = e.input(i);
  e.set_output(0, emit_plain_attention(e, In::of(e, inputs)).result);
}

void infer_checked_lengths(Inference& in) {
  in.output().dtype = DType::kInt64;
  in.output().shape = in.type(0).shape;
  expect_integers(in, 0, in.get_string("name"));
  expect_one_element(in, 1);
  expect_one_element(in, 2);
}

void run_checked_lengths(KernelCall& k) {
  const int64_t least = k.input_as<int64_t>(1)[0];
  const int64_t most = k.input_as<int64_t>(2)[0];
  int64_t* out = k.output_as<int64_t>().data();
  for (const int64_t length : k.input_as<int64_t>(0)) {
    if (length < least || length > most) {
      fail("{} must be {} but holds {}", k.get_string("name"),
           least == most ? std::to_string(most) : fmt::format("from {} to {}", least, most), length);
    }
    *out++ = length;
  }
}

}  // namespace

void add_fused_attention(Registry& registry) {
  registry.add(Op("FusedAttention", kOwnDomain)
                   .inputs("q kt v mask? row_bias? column_bias? keep? starts? ends? sink?")
                   .attribute("scale", 1.0)
                   .attribute("softcap", 0.0)
                   .attribute("group", 1)
                   .attribute("zero_masked_rows", 0)
                   .attribute("keep_mode", 0)
                   .infer(infer_fused_attention)
                   .expand(expand_fused_attention));
  registry.add(Op("CheckedLengths", kOwnDomain)
                   .inputs("lengths least most")
                   .outputs("checked")
                   .attribute("name", "a length")
                   .infer(infer_checked_lengths)
                   .reference(run_checked_lengths)
                   .expand([](Expansion& e) {
                     e.set_output(0, e("Cast", {e.input()}, {{"to", DType::kInt64}}));
                   }));
}

}  // namespace tensorgraft
