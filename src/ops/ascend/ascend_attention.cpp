// The attention operators of Ascend's CANN, which its scripts write into the default domain.

#include <algorithm>

#include "core/arrays/dtypes.h"
#include "ops/expansion.h"
#include "ops/fused/attention_parts.h"
#include "ops/input_checks.h"
#include "ops/registry.h"

namespace tensorgraft {
namespace {

enum Operand { kQuery, kKey, kValue };

/// `q`, `k` and `v` are [batch, heads, tokens, size].
AttentionInputs inputs_of(Expansion& e, Value* q, Value* k, Value* v, double scale) {
  if (e.dtype(kKey) != e.dtype(kQuery) || e.dtype(kValue) != e.dtype(kQuery) ||
      differ(shape_of(q)[0], shape_of(k)[0]) || differ(shape_of(q)[3], shape_of(k)[3]) ||
      !std::equal(shape_of(k).begin(), shape_of(k).end() - 1, shape_of(v).begin(),
                  [](const Dim& a, const Dim& b) { return !differ(a, b); })) {
    fail("query {}, key {} and value {} do not fit together", e.input(kQuery)->type.text(),
         e.input(kKey)->type.text(), e.input(kValue)->type.text());
  }
  return {.queries = q,
          .transposed_keys = transposed(e, k),
          .values = v,
          .scale = scale,
          .group = divide_evenly(shape_of(q)[1], shape_of(k)[1], "the number of query heads").value()};
}

Value* heads_of_embed_size(Expansion& e, Operand operand, std::string_view name) {
  const int64_t size = positive_attribute(e, "embedSize");
  const int64_t hidden = shape_of_rank(e.input(operand), 3, name)[2].value();
  if (hidden == 0 || hidden % size != 0) {
    fail("the last size of {} {} must be a multiple of embedSize, {}", name, e.input(operand)->type.text(),
         size);
  }
  return split_heads(e, e.input(operand), hidden / size);
}

/// The device derives its strides from a length, so anything but the true one is a mistake. Returns null if
/// the length is known to be that, and otherwise checks it and returns it.
Value* unproven_length(Expansion& e, size_t input, Operand operand, std::string_view name) {
  Value* length = e.input(input);
  if (length->type.contents == Dims{e.shape(operand)[1]}) return nullptr;
  if (differ(product(e.shape(input)), 1))
    fail("{} must hold one length but is {}", name, length->type.text());
  Value* tokens = size_along(e, e.input(operand), 1);
  return checked_lengths(e, length, tokens, tokens, fmt::format("{}, the number of tokens,", name));
}

void expand_flash_attention(Expansion& e) {
  enum Input { kQueryLength = 3, kKeyLength, kMask };
  Value* q = heads_of_embed_size(e, kQuery, "the query");
  Value* k = heads_of_embed_size(e, kKey, "the key");
  AttentionInputs in = inputs_of(e, q, k, heads_of_embed_size(e, kValue, "the value"), e.get_float("tor"));
  in.mask = e.input(kMask);
  if (in.mask != nullptr) {
    const Dims& shape = shape_of_rank(in.mask, 4, "the mask");
    if (!is_float(e.dtype(kMask)) || differ(shape[2], shape_of(q)[2]) || differ(shape[3], shape_of(k)[2])) {
      fail("the mask must hold floats for {} queries and {} keys but is {}", shape_of(q)[2].text(),
           shape_of(k)[2].text(), in.mask->type.text());
    }
  }
  // A check runs only if something reads it, so the lengths go into a limit that hides no key.
  for (Value* length : {unproven_length(e, kQueryLength, kQuery, "qSeqLen"),
                        unproven_length(e, kKeyLength, kKey, "kvSeqLen")}) {
    if (length != nullptr) in.ends = e("Max", {length, in.ends != nullptr ? in.ends : size_along(e, k, 2)});
  }
  e.set_output(0, merge_heads(e, emit_fused_attention(e, in)));
}

class PromptFlashAttention {
 public:
  explicit PromptFlashAttention(Expansion& e)
      : e_(e),
        layout_(
            static_cast<Layout>(choice_attribute(e, "input_layout", {"BSH", "BSND", "BNSD", "BNSD_BSND"}))),
        mode_(e.get_int("sparse_mode")) {
    refuse(e, mode_ < kDefault || mode_ > kBand, fmt::format("sparse_mode {}", mode_));
    for (size_t i = kFirstQuantisation; i < e.input_count(); ++i) refuse(e, e.has_input(i), "quantisation");
    if (mode_ == kAllMask && !e.has_input(kMask))
      fail(ErrorKind::kInvalidModel, "sparse_mode 1 needs atten_mask");
  }

  void expand() {
    const int64_t heads = positive_attribute(e_, "num_heads");
    const int64_t key_heads =
        e_.get_int("num_key_value_heads") == 0 ? heads : positive_attribute(e_, "num_key_value_heads");
    q_ = by_heads(kQuery, heads, "the query");
    k_ = by_heads(kKey, key_heads, "the key");
    AttentionInputs in =
        inputs_of(e_, q_, k_, by_heads(kValue, key_heads, "the value"), e_.get_float("scale_value"));
    in.zeroed = AttentionInputs::Zeroed::kWhollyMasked;
    if (e_.has_input(kShift)) {
      shape_of_rank(e_.input(kShift), 4, "pse_shift");
      in.mask = without_padding(e_.input(kShift), "pse_shift");
    }
    // In the other modes the mask is a fixed triangle, which says nothing that the mode does not.
    if (e_.has_input(kMask) && mode_ <= kAllMask) {
      const int rank = e_.rank(kMask);
      if (rank < 2 || rank > 4)
        fail("atten_mask must have rank 2 to 4 but is {}", e_.input(kMask)->type.text());
      Value* hidden = e_.cast(without_padding(e_.input(kMask), "atten_mask"), DType::kBool);
      in.keep = e_("Not", {rank == 3 ? unsqueeze(e_, hidden, {1}) : hidden});
    }
    limit_keys(in);
    Value* result = emit_fused_attention(e_, in);
    if (layout_ != kBnsd)
      result = layout_ == kBsh ? merge_heads(e_, result) : swap_tokens_and_heads(e_, result);
    e_.set_output(0, result);
  }

 private:
  enum Input { kShift = 3, kMask, kQueryLengths, kKeyLengths, kFirstQuantisation };
  enum Layout { kBsh, kBsnd, kBnsd, kBnsdToBsnd };
  enum Mode { kDefault, kAllMask, kCausalFromTop, kCausalFromBottom, kBand };

  Value* by_heads(Operand operand, int64_t heads, std::string_view name) {
    Value* x = e_.input(operand);
    if (layout_ == kBsh) return split_heads(e_, x, heads);
    if (shape_of_rank(x, 4, name)[layout_ == kBsnd ? 2 : 1].value() != heads) {
      fail("{} {} must have {} heads in the layout {}", name, x->type.text(), heads,
           e_.get_string("input_layout"));
    }
    return layout_ == kBsnd ? swap_tokens_and_heads(e_, x) : x;
  }

  /// A matrix may have more rows and columns than there are queries and keys.
  Value* without_padding(Value* x, std::string_view name) {
    const Dims& shape = shape_of(x);
    const Dim& queries = shape_of(q_)[2];
    const Dim& keys = shape_of(k_)[2];
    if ((keys - shape.back() - 1).is_non_negative() ||
        (differ(shape.end()[-2], 1) && (queries - shape.end()[-2] - 1).is_non_negative())) {
      fail("{} {} must cover {} queries and {} keys", name, x->type.text(), queries.text(), keys.text());
    }
    const auto tokens = [&](Value* heads) { return e_("Shape", {heads}, {{"start", 2}, {"end", 3}}); };
    return e_("Slice",
              {x, e_.ints({0, 0}), e_("Concat", {tokens(q_), tokens(k_)}, {{"axis", 0}}), e_.ints({-2, -1})});
  }

  /// Each sequence's number of tokens, as [batch or 1, 1, 1, 1] or a scalar.
  Value* lengths(Input input, Value* heads, std::string_view name) {
    Value* tokens = size_along(e_, heads, 2);
    if (!e_.has_input(input)) return tokens;
    const Dim& count = shape_of_rank(e_.input(input), 1, name)[0];
    const Dim& batch = shape_of(heads)[0];
    if (differ(count, 1) && (batch - count - 1).is_non_negative()) {
      fail("{} must hold 1 or {} lengths but is {}", name, batch.text(), e_.input(input)->type.text());
    }
    Value* used = e_("Slice", {e_.input(input), e_.ints({0}), e_("Shape", {heads}, {{"end", 1}})});
    return unsqueeze(e_, checked_lengths(e_, used, e_.integer(0), tokens, name), {1, 2, 3});
  }

  /// The limit keeps sums from overflowing; no tensor has so many tokens.
  int64_t tokens_attribute(std::string_view name) const {
    constexpr int64_t kMost = int64_t{1} << 56;
    return std::clamp(e_.get_int(name), -kMost, kMost);
  }

  void limit_keys(AttentionInputs& in) {
    Value* queries = lengths(kQueryLengths, q_, "actual_seq_lengths");
    Value* keys = lengths(kKeyLengths, k_, "actual_seq_lengths_kv");
    Value* position = unsqueeze(e_, count_to(e_, size_along(e_, q_, 2)), {1});
    Value* diagonal =
        mode_ >= kCausalFromBottom ? e_("Add", {position, e_("Sub", {keys, queries})}) : position;
    in.ends = keys;
    if (mode_ == kBand || (mode_ == kDefault && e_.has_input(kMask))) {
      in.starts = e_("Sub", {diagonal, e_.integer(tokens_attribute("pre_tokens"))});
      in.ends = e_("Min", {keys, e_("Add", {diagonal, e_.integer(tokens_attribute("next_tokens") + 1)})});
    } else if (mode_ >= kCausalFromTop) {
      in.ends = e_("Min", {keys, e_("Add", {diagonal, e_.integer(1)})});
    }
    if (e_.has_input(kQueryLengths))
      in.ends = e_("Where", {e_("Less", {position, queries}), in.ends, e_.integer(0)});
  }

  Expansion& e_;
  Layout layout_;
  int64_t mode_;
  Value* q_ = nullptr;
  Value* k_ = nullptr;
};

}  // namespace

void add_ascend_attention(Registry& registry) {
  registry.add(Op("FlashAttentionSoftmaxFp32")
                   .inputs("query key value q_seq_len kv_seq_len mask?")
                   .attribute("embedSize", 64)
                   .attribute("tor", 0.125)
                   .expand(expand_flash_attention));
  registry.add(
      Op("PromptFlashAttention")
          .inputs("query key value pse_shift? atten_mask? actual_seq_lengths? actual_seq_lengths_kv?", 12)
          .required("num_heads", Op::kInt)
          .attribute("scale_value", 1.0)
          .attribute("pre_tokens", 214748647)
          .attribute("next_tokens", 0)
          .attribute("input_layout", "BSH")
          .attribute("num_key_value_heads", 0)
          .attribute("sparse_mode", 0)
          .attribute("inner_precise", 1)
          .expand([](Expansion& e) { PromptFlashAttention(e).expand(); }));
}

}  // namespace tensorgraft
