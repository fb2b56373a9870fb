// ONNX Runtime's operators on the tokens of several texts that lie end to end, each text with a state.

#include "ops/fused/attention_parts.h"
#include "ops/input_checks.h"
#include "ops/microsoft/microsoft_parts.h"
#include "ops/registry.h"

namespace tensorgraft {
namespace {

Value* sliced_list(Expansion& e, Value* list, int64_t start, int64_t end) {
  return e("Slice", {list, e.ints({start}), e.ints({end})});
}

/// Where each text lies among the tokens. All are lists of int64.
struct PackedTexts {
  /// `offsets` has the start of each text, and then the count of the tokens, which are axis 0 of `packed`.
  PackedTexts(Expansion& e, Value* offsets, Value* packed) {
    constexpr std::string_view kName = "the cumulative sequence lengths";
    shape_of_rank(offsets, 1, kName);
    Value* tokens = size_along(e, packed, 0);
    Value* zero = e.integer(0);
    starts = sliced_list(e, checked_lengths(e, offsets, zero, tokens, kName), 0, -1);
    Value* ends = sliced_list(e, e.cast(offsets, DType::kInt64), 1, INT64_MAX);
    lengths = checked_lengths(e, e("Sub", {ends, starts}), zero, tokens, "the lengths of the sequences");
    Value* total = checked_lengths(e, e("ReduceSum", {lengths}), tokens, tokens, "the sum of the lengths");
    texts = count_to(e, size_along(e, starts, 0));
    // A token belongs to the text after all those that have ended.
    Value* marks = e("ScatterElements",
                     {e("Expand", {zero, e("Add", {total, e.integer(1)})}), ends,
                      e("Expand", {e.integer(1), e("Shape", {ends})})},
                     {{"reduction", std::string("add")}});
    Value* all = count_to(e, tokens);
    text_of_token = e("Gather", {e("CumSum", {marks, zero}), all});
    position_of_token = e("Sub", {all, e("Gather", {starts, text_of_token})});
  }

  Value* texts;
  Value* starts;
  Value* lengths;
  Value* text_of_token;
  Value* position_of_token;
};

/// Reads texts at positions that may be negative, and then lie in what came before them.
class TextsWithPast {
 public:
  /// `past` is [texts, kept, ...] and `tokens` is [tokens, ...].
  TextsWithPast(Expansion& e, const PackedTexts& packed, Value* past, Value* tokens, int64_t kept)
      : e_(e), packed_(packed), kept_(kept) {
    if (shape_of(past).size() < 2 || differ(shape_of(past)[1], kept) ||
        differ(shape_of(past)[0], shape_of(packed.starts)[0])) {
      fail("the state {} must hold {} positions for each of the {} sequences", past->type.text(), kept,
           shape_of(packed.starts)[0].text());
    }
    earlier_ = e("Mul", {size_along(e, past, 0), e.integer(kept)});
    Value* shape =
        e("Concat", {unsqueeze(e, earlier_, {0}), e("Shape", {tokens}, {{"start", 1}})}, {{"axis", 0}});
    table_ = e("Concat", {e("Reshape", {past, shape}, {{"allowzero", 1}}), tokens}, {{"axis", 0}});
  }

  /// [tokens, shifts, ...]: what lies at each of the `shifts` from each token.
  Value* around_tokens(Value* shifts) const {
    return read(unsqueeze(e_, packed_.text_of_token, {1}),
                e_("Add", {unsqueeze(e_, packed_.position_of_token, {1}), shifts}));
  }

  /// The next call's `past`.
  Value* present() const {
    return read(unsqueeze(e_, packed_.texts, {1}),
                e_("Add", {unsqueeze(e_, packed_.lengths, {1}), range(-kept_, 0, 1)}));
  }

  Value* range(int64_t start, int64_t end, int64_t step) const {
    return e_("Range", {e_.integer(start), e_.integer(end), e_.integer(step)});
  }

 private:
  Value* read(Value* texts, Value* positions) const {
    Value* past_end = e_("Mul", {e_("Add", {texts, e_.integer(1)}), e_.integer(kept_)});
    Value* start = e_("Add", {e_("Gather", {packed_.starts, texts}), earlier_});
    Value* origin = e_("Where", {e_("Less", {positions, e_.integer(0)}), past_end, start});
    return e_("Gather", {table_, e_("Add", {origin, positions})});
  }

  Expansion& e_;
  const PackedTexts& packed_;
  int64_t kept_;
  Value* earlier_;
  Value* table_;
};

/// The steps by which a speculative decoder would take tokens back.
void refuse_state_updates(const Call& call) {
  refuse(call, call.get_int("state_update_capacity") != 0, "state_update_capacity");
}

/// A node that captures no steps may still name the output, which is then empty.
Value* no_state_updates(Expansion& e, Value* state, const Values& last_sizes) {
  Values sizes = {e("Shape", {state}, {{"end", 1}}), e.ints({0})};
  sizes.insert(sizes.end(), last_sizes.begin(), last_sizes.end());
  return e("Expand", {e.scalar(0, state), e("Concat", sizes, {{"axis", 0}})});
}

void expand_packed_causal_conv(Expansion& e) {
  enum Input { kInput, kWeight, kOffsets, kBias, kState, kKernelDelta = 6 };
  refuse_state_updates(e);
  refuse(e, e.has_input(kKernelDelta), "kernel_delta");
  shape_of_rank(e.input(kInput), 2, "the input");
  const int64_t taps = shape_of_rank(e.input(kWeight), 3, "the weight")[2].value();
  const int64_t dilation = positive_attribute(e, "dilation");
  const int64_t kept = (Dim(taps - 1) * dilation).value();
  if (e.rank(kState) != 3) fail("initial_state must have rank 3 but is {}", e.input(kState)->type.text());
  const PackedTexts packed(e, e.input(kOffsets), e.input(kInput));
  const TextsWithPast texts(e, packed, transposed(e, e.input(kState)), e.input(kInput), kept);
  Value* weights = transposed(e, e("Squeeze", {e.input(kWeight), e.ints({1})}));
  Value* products = e("Mul", {texts.around_tokens(texts.range(-kept, 1, dilation)), weights});
  Value* y = e("ReduceSum", {products, e.ints({1})}, {{"keepdims", 0}});
  if (e.has_input(kBias)) y = e("Add", {y, e.input(kBias)});
  e.set_output(0, choice_attribute(e, "activation", {"none", "silu", "swish"}) == 0 ? y : e("Swish", {y}));
  e.set_output(1, transposed(e, texts.present()));
  e.set_output(2, no_state_updates(e, e.input(kState), {e("Shape", {y}, {{"start", 1}})}));
}

/// The inputs that both forms of the hashing have, with the tokens as a list. All but two may be null.
struct NGramInputs {
  Value* ids;
  Value* offsets;
  Value* past_ids;
  Value* head_offsets;
  Value* end_token;
  Value* segments;
  Value* past_segments = nullptr;
};

/// Sets the outputs other than the hashes, and returns those as [tokens, heads].
Value* emit_ngram_hashes(Expansion& e, const NGramInputs& in) {
  constexpr int64_t kLongestNGram = 256;
  const int64_t longest = e.get_int("max_ngram_size");
  if (longest < 2 || longest > kLongestNGram)
    fail(ErrorKind::kInvalidModel, "max_ngram_size must be from 2 to {} but is {}", kLongestNGram, longest);
  const PackedTexts packed(e, in.offsets, in.ids);
  Value* filler = in.end_token != nullptr ? e("Reshape", {in.end_token, e.ints({})})
                                          : e.cast(e.integer(e.get_int("pad_id")), e.dtype(0));
  Value* past_shape = e("Concat", {e("Shape", {packed.starts}), e.ints({longest - 1})}, {{"axis", 0}});
  const TextsWithPast ids(e, packed, in.past_ids != nullptr ? in.past_ids : e("Expand", {filler, past_shape}),
                          in.ids, longest - 1);
  e.set_output(1, ids.present());

  Value* backwards = ids.range(0, -longest, -1);
  Value* windows = ids.around_tokens(backwards);
  const auto forget_from = [&](Value* is_boundary) {
    Value* crossed = e("CumSum", {e.cast(is_boundary, DType::kInt64), e.integer(1)});
    windows = e("Where", {e("Greater", {crossed, e.integer(0)}), filler, windows});
  };
  if (in.end_token != nullptr && e.get_bool("reset_on_eos"))
    forget_from(e("And", {e("Equal", {windows, filler}), e("Less", {backwards, e.integer(0)})}));
  if (in.segments != nullptr) {
    Value* past =
        in.past_segments != nullptr
            ? in.past_segments
            : e("Expand", {unsqueeze(e, e("Gather", {in.segments, packed.starts}), {1}), past_shape});
    const TextsWithPast segments(e, packed, past, in.segments, longest - 1);
    forget_from(e("Not", {e("Equal", {segments.around_tokens(backwards), unsqueeze(e, in.segments, {1})})}));
    e.set_output(2, segments.present());
  }

  Value* products = e("Mul", {windows, sliced_list(e, e.input(1), 0, longest)});
  const Values terms = e.multiple("Split", {products}, longest, {{"axis", 1}, {"num_outputs", longest}});
  Values mixes = {e("BitwiseXor", {terms[0], terms[1]})};
  for (int64_t n = 2; n < longest; ++n) mixes.push_back(e("BitwiseXor", {mixes.back(), terms[n]}));
  Value* sizes = e("Reshape", {e.input(2), e.ints({longest - 1, positive_attribute(e, "n_head_per_ngram")})});
  Value* hashes = e("Flatten", {e("Mod", {unsqueeze(e, e("Concat", mixes, {{"axis", 1}}), {2}), sizes})});
  return in.head_offsets != nullptr ? e("Add", {hashes, in.head_offsets}) : hashes;
}

void expand_packed_ngram_hashes(Expansion& e) {
  refuse_state_updates(e);
  shape_of_rank(e.input(), 1, "input_ids");
  e.set_output(0, emit_ngram_hashes(e, {e.input(0), e.input(3), e.input(4), e.input(5), e.input(6),
                                        e.input(7), e.input(8)}));
}

void expand_ngram_hashes(Expansion& e) {
  shape_of_rank(e.input(), 2, "input_ids");
  const auto as_list = [&](Value* x) { return x != nullptr ? e("Reshape", {x, e.ints({-1})}) : x; };
  Value* offsets = e("Mul", {count_to(e, e("Add", {size_along(e, e.input(), 0), e.integer(1)})),
                             size_along(e, e.input(), 1)});
  Value* hashes = emit_ngram_hashes(
      e, {as_list(e.input(0)), offsets, e.input(3), e.input(4), e.input(5), as_list(e.input(6))});
  Value* shape = e("Concat", {e("Shape", {e.input()}), e("Shape", {hashes}, {{"start", 1}})}, {{"axis", 0}});
  e.set_output(0, e("Reshape", {hashes, shape}, {{"allowzero", 1}}));
}

/// LinearAttention, on texts that are padded to the longest with tokens that leave the state as it is.
class GatedDeltaNet {
 public:
  explicit GatedDeltaNet(Expansion& expansion) : e_(expansion) {
    refuse_state_updates(e_);
    token_axes_ = e_.rank(kQuery) - (e_.has_input(kKey) ? 2 : 1);
    if (token_axes_ != 1 && (token_axes_ != 2 || e_.has_input(kOffsets)))
      fail("the query {} has the wrong rank for these inputs", e_.input(kQuery)->type.text());
    if (e_.has_input(kOffsets)) packed_.emplace(e_, e_.input(kOffsets), e_.input(kQuery));
  }

  void expand() {
    Values x = e_.has_input(kKey) ? Values{e_.input(kQuery), e_.input(kKey), e_.input(kValue)} : unpacked();
    if (x[2] == nullptr) fail(ErrorKind::kInvalidModel, "the key and the value must be given together");
    const int64_t heads = shape_of_rank(x[0], token_axes_ + 2, "the query")[token_axes_].value();
    const int64_t value_heads = shape_of_rank(x[2], token_axes_ + 2, "the value")[token_axes_].value();
    Value* result_shape = e_("Shape", {x[2]});
    for (size_t i = 0; i < 2 && e_.get_bool("qk_l2_norm"); ++i) {
      Value* squares = e_("ReduceSumSquare", {x[i], e_.ints({-1})});
      x[i] = e_("Div", {x[i], e_("Sqrt", {e_("Add", {squares, e_.scalar(1e-12, squares)})})});
    }
    const int rule = choice_attribute(e_, "update_rule", {"linear", "gated", "delta", "gated_delta"});
    Attributes attributes = attributes_among(e_, {"scale", "update_rule"});
    attributes.insert(attributes.end(),
                      {{"q_num_heads", heads}, {"kv_num_heads", heads}, {"v_num_heads", value_heads}});
    const Values results = e_.multiple(
        "LinearAttention",
        {by_text(x[0]), by_text(x[1]), by_text(x[2]),
         e_.has_input(kState) ? transposed(e_, e_.input(kState)) : nullptr,
         rule % 2 == 1 ? by_text(decay(value_heads)) : nullptr, rule >= 2 ? by_text(beta()) : nullptr},
        2, std::move(attributes));
    Value* y = results[0];
    if (packed_) {
      const Values columns = {unsqueeze(e_, packed_->text_of_token, {1}),
                              unsqueeze(e_, packed_->position_of_token, {1})};
      y = e_("GatherND", {y, e_("Concat", columns, {{"axis", 1}})});
    }
    e_.set_output(0, e_("Reshape", {y, result_shape}, {{"allowzero", 1}}));
    e_.set_wide_output(1, transposed(e_, results[1]));
    e_.set_wide_output(2, no_state_updates(e_, results[1], {}));
  }

 private:
  enum Input { kQuery, kKey, kValue, kOffsets, kDecay, kBeta, kState, kLogRates, kGateBias };

  Value* required(Input input, std::string_view name) const {
    if (!e_.has_input(input)) fail(ErrorKind::kInvalidModel, "with these settings, {} must be given", name);
    return e_.input(input);
  }

  Values unpacked() {
    const Dims& state = shape_of_rank(required(kState, "initial_state"), 4, "initial_state");
    const int64_t values = (state[1] * state[2]).value();
    const int64_t keys =
        divide_evenly(e_.shape(kQuery).back() - values, 2, "the packed queries and keys").value();
    Values parts = e_.multiple("Split", {e_.input(kQuery), e_.ints({keys, keys, values})}, 3, {{"axis", -1}});
    for (size_t i = 0; i < 3; ++i) {
      const Dim& size = state[i < 2 ? 3 : 2];
      Ints shape(token_axes_, 0);
      shape.insert(shape.end(),
                   {divide_evenly(i < 2 ? keys : values, size, "a packed part").value(), size.value()});
      parts[i] = e_("Reshape", {parts[i], e_.ints(shape)});
    }
    return parts;
  }

  Value* decay(int64_t heads) {
    Value* given = required(kDecay, "decay");
    const int kind = choice_attribute(e_, "gate_activation", {"none", "softplus", "qwen", "sigmoid", "kda"});
    if (kind == 0) return given;
    if (e_.rank(kDecay) == token_axes_ + 1) given = unsqueeze(e_, given, {-1});
    const auto by_head = [&](Value* x) { return e_("Reshape", {x, e_.ints({heads, -1})}); };
    Value* rates = e_("Exp", {by_head(required(kLogRates, "a_log"))});
    Value* shifted = e_("Add", {given, by_head(required(kGateBias, "dt_bias"))});
    if (kind < 3) return e_("Mul", {e_("Neg", {rates}), e_("Softplus", {shifted})});
    Value* bound = e_.scalar(e_.get_float("gate_lower_bound"), shifted);
    return e_("Mul", {bound, e_("Sigmoid", {e_("Mul", {rates, shifted})})});
  }

  Value* beta() {
    Value* given = required(kBeta, "beta");
    return choice_attribute(e_, "beta_activation", {"none", "sigmoid"}) == 0 ? given : e_("Sigmoid", {given});
  }

  /// From [tokens, ...] or [texts, tokens, ...] to [texts, tokens, width].
  Value* by_text(Value* x) {
    const Dims& shape = shape_of(x);
    if (std::ssize(shape) <= token_axes_) fail("{} lacks an axis of heads", x->type.text());
    const int64_t width = product(Dims(shape.begin() + token_axes_, shape.end())).value();
    if (token_axes_ == 2) return e_("Reshape", {x, e_.ints({0, 0, width})});
    if (!packed_) {
      Value* texts = e_("Shape", {required(kState, "initial_state or cu_seqlens")}, {{"end", 1}});
      return e_("Reshape", {x, e_("Concat", {texts, e_.ints({-1, width})}, {{"axis", 0}})});
    }
    // Padding reads a row of zeros, after the last token.
    Value* rows = e_("Pad", {e_("Reshape", {x, e_.ints({0, width})}), e_.ints({0, 0, 1, 0})});
    Value* positions = count_to(e_, e_("ReduceMax", {packed_->lengths}, {{"keepdims", 0}}));
    Value* is_token = e_("Less", {positions, unsqueeze(e_, packed_->lengths, {1})});
    Value* places = e_("Add", {positions, unsqueeze(e_, packed_->starts, {1})});
    return e_("Gather", {rows, e_("Where", {is_token, places, e_.integer(-1)})});
  }

  Expansion& e_;
  int token_axes_ = 0;
  std::optional<PackedTexts> packed_;
};

}  // namespace

void add_microsoft_packed(Registry& registry) {
  const auto stateful = [](const char* type) {
    return Op(type, kMicrosoftDomain).attribute("state_update_capacity", 0).traits(kWidens);
  };
  const auto hashing = [](const char* type) {
    return Op(type, kMicrosoftDomain)
        .required("max_ngram_size", Op::kInt)
        .required("n_head_per_ngram", Op::kInt)
        .required("pad_id", Op::kInt)
        .attribute("reset_on_eos", 0);
  };
  registry.add(stateful("VarlenCausalConvWithState")
                   .inputs("input weight cumulative_sequence_length bias? initial_state", 8)
                   .outputs("output final_state", 3)
                   .attribute("activation", "none")
                   .attribute("dilation", 1)
                   .expand(expand_packed_causal_conv));
  registry.add(stateful("GatedDeltaNet")
                   .inputs("query key? value? cu_seqlens? decay? beta? initial_state? a_log? dt_bias?", 11)
                   .outputs("output final_state?", 3)
                   .attribute("update_rule", "gated_delta")
                   .attribute("gate_activation", "none")
                   .attribute("beta_activation", "none")
                   .attribute("gate_lower_bound", -5.0)
                   .attribute("qk_l2_norm", 0)
                   .attribute("scale", 0.0)
                   .expand([](Expansion& e) { GatedDeltaNet(e).expand(); }));
  registry.add(
      hashing("NGramHashMapping")
          .inputs("input_ids multipliers vocab_sizes past_ids? head_offsets? eos_token_id? segment_ids?")
          .outputs("hash_ids present_ids?")
          .expand(expand_ngram_hashes));
  registry.add(
      hashing("VarlenNGramHashMapping")
          .inputs("input_ids multipliers vocab_sizes cumulative_sequence_length past_ids? head_offsets? "
                  "eos_token_id? segment_ids? past_segment_ids?",
                  10)
          .outputs("hash_ids present_ids?", 4)
          .attribute("state_update_capacity", 0)
          .expand(expand_packed_ngram_hashes));
}

}  // namespace tensorgraft
