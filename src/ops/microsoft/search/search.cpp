#include "ops/microsoft/search/search.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "core/threads/watch.h"

namespace tensorgraft {
namespace {

constexpr float kBarred = std::numeric_limits<float>::lowest();

void bar(std::span<const int32_t> allowed, std::span<float> scores) {
  for (size_t i = 0; i < allowed.size(); ++i) scores[i] = allowed[i] == 0 ? kBarred : scores[i];
}

float& of_token(std::span<float> scores, int32_t token) {
  if (token < 0 || token >= std::ssize(scores))
    fail("token {} is out of range for a vocabulary of {}", token, scores.size());
  return scores[token];
}

void take_log_softmax(std::span<float> scores) {
  const float largest = std::ranges::max(scores);
  double sum = 0;
  for (const float each : scores) sum += std::exp(each - largest);
  const auto shift = static_cast<float>(std::log(sum));
  for (float& each : scores) each = each - largest - shift;
}

void infer_search(Inference& in) {
  const bool has_beams = in.op().type.ends_with("BeamSearch");
  in.set_output(0, DType::kInt32, unknown_dims(has_beams ? 3 : 2));
  in.set_output(1, DType::kFloat32, unknown_dims(2));
  infer_searched_model(in);
}

}  // namespace

Op search_op(const char* type, int model_type) {
  return Op(type, kMicrosoftDomain)
      .body("decoder")
      .optional("encoder")
      .optional("init_decoder")
      .required("eos_token_id", Op::kInt)
      .required("pad_token_id", Op::kInt)
      .attribute("decoder_start_token_id", -1)
      .attribute("model_type", model_type)
      .attribute("no_repeat_ngram_size", 0)
      .attribute("vocab_size", -1)
      .infer(infer_search);
}

Tensor named_input(const KernelCall& k, std::string_view name) {
  const std::vector<std::string>& names = k.op().input_names;
  const size_t index = std::ranges::find(names, name) - names.begin();
  return index < names.size() && k.has_input(index) ? k.input(index) : Tensor();
}

std::span<const int32_t> named_mask(const KernelCall& k, std::string_view name, const Shape& shape) {
  const Tensor given = named_input(k, name);
  if (!given.defined()) return {};
  if (given.shape() != shape)
    fail("{} must have shape {} but is {}", name, to_string(to_dims(shape)), describe(given));
  return given.data<int32_t>();
}

Search::Search(KernelCall& k, float temperature)
    : k_(&k),
      model_(SearchedModel::of(k, named_input(k, "attention_mask"), named_input(k, "decoder_input_ids"))),
      texts_(model_->prompts()),
      prompt_length_(length()),
      max_length_(setting<int32_t>(k, "max_length", 0, static_cast<int32_t>(prompt_length_ + 1))),
      min_length_(setting<int32_t>(k, "min_length", 0, INT32_MIN)),
      repeat_length_(k.get_int("no_repeat_ngram_size")),
      penalty_(setting(k, "repetition_penalty", 1.0F, std::numeric_limits<float>::min())),
      temperature_(temperature),
      end_(static_cast<int32_t>(k.get_int("eos_token_id"))),
      padding_(static_cast<int32_t>(k.get_int("pad_token_id"))) {}

Search::Scores Search::score(bool as_log_probabilities) {
  Watch::check();
  const bool is_first = length() == prompt_length_;
  const Tensor logits =
      convert(is_first ? model_->start() : model_->advance(texts_, sources_), DType::kFloat32);
  const Shape& shape = logits.shape();
  // The logits may be padded beyond the vocabulary.
  const int64_t stated = k_->get_int("vocab_size");
  if (logits.rank() != 3 || logits.size() == 0 || shape[0] != std::ssize(texts_) || stated > shape[2])
    fail("the logits must be [{}, tokens, vocabulary] but are {}", texts_.size(), describe(logits));
  const int64_t vocabulary = stated > 0 ? stated : shape[2];
  Scores scores(texts_.size());
  const std::span<const int32_t> allowed = named_mask(*k_, "vocab_mask", {vocabulary});
  const auto first =
      is_first ? named_mask(*k_, "prefix_vocab_mask", {shape[0], vocabulary}) : std::span<const int32_t>();
  k_->threads().for_ranges(shape[0], 16 * vocabulary, [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) {
      const float* last = logits.data<float>().data() + ((row + 1) * shape[1] - 1) * shape[2];
      scores[row].assign(last, last + vocabulary);
      if (as_log_probabilities) take_log_softmax(scores[row]);
      discourage_repeats(texts_[row], scores[row]);
      bar(allowed, scores[row]);
      if (!first.empty()) bar(first.subspan(row * vocabulary, vocabulary), scores[row]);
      if (length() < min_length_ && end_ >= 0) of_token(scores[row], end_) = kBarred;
      if (temperature_ == 0 || temperature_ == 1) continue;
      for (float& each : scores[row]) each /= temperature_;
    }
  });
  return scores;
}

void Search::extend(Ints sources, const Text& tokens) {
  sources_ = std::move(sources);
  const std::vector<Text> old = std::exchange(texts_, {});
  for (size_t i = 0; i < tokens.size(); ++i) texts_.emplace_back(old[sources_[i]]).push_back(tokens[i]);
}

void Search::write(const std::vector<Text>& texts, Shape shape) const {
  shape.push_back(max_length_);
  const std::span<int32_t> out = k_->allocate(0, DType::kInt32, std::move(shape)).data<int32_t>();
  std::ranges::fill(out, padding_);
  for (size_t i = 0; i < texts.size(); ++i) std::ranges::copy(texts[i], out.subspan(i * max_length_).begin());
}

void Search::discourage_repeats(const Text& text, std::span<float> scores) const {
  if (penalty_ != 1) {
    Text seen = text;
    std::ranges::sort(seen);
    seen.erase(std::unique(seen.begin(), seen.end()), seen.end());
    for (const int32_t token : seen) {
      float& score = of_token(scores, token);
      score = score < 0 ? score * penalty_ : score / penalty_;
    }
  }
  if (repeat_length_ <= 0) return;
  const int64_t context = repeat_length_ - 1;
  for (int64_t at = context; at < std::ssize(text); ++at) {
    if (std::equal(text.end() - context, text.end(), text.begin() + (at - context)))
      of_token(scores, text[at]) = kBarred;
  }
}

}  // namespace tensorgraft
