#pragma once

// What the operators share that hold a whole loop of text generation.

#include "ops/microsoft/search/searched_model.h"

namespace tensorgraft {

/// The attributes and the inference of such an operator.
Op search_op(const char* type, int model_type);

/// The input that the operator's record has under this name, or an undefined tensor.
Tensor named_input(const KernelCall& k, std::string_view name);

/// Such an input of int32 and of this shape. It is empty if it was left out.
std::span<const int32_t> named_mask(const KernelCall& k, std::string_view name, const Shape& shape);

/// Such an input of one number.
template <class T>
T setting(const KernelCall& k, std::string_view name, T fallback, T least) {
  const Tensor given = named_input(k, name);
  if (given.defined() && given.size() != 1) fail("{} must be one number but is {}", name, describe(given));
  const T value = given.defined() ? to_vector<T>(given)[0] : fallback;
  if (value >= least) return value;
  fail("{} must be at least {} but is {}", name, least, value);
}

/// The model, the texts so far, and the rules that change the next token's scores.
class Search {
 public:
  using Scores = std::vector<std::vector<float>>;

  Search(KernelCall& k, float temperature);

  const std::vector<Text>& texts() const { return texts_; }
  int64_t length() const { return std::ssize(texts_[0]); }
  int64_t max_length() const { return max_length_; }
  int32_t end() const { return end_; }
  int32_t padding() const { return padding_; }

  /// Runs the model, and returns the score of each next token for each text.
  Scores score(bool as_log_probabilities);
  /// The texts become those at `sources`, each with one more token.
  void extend(Ints sources, const Text& tokens);
  /// Sets the first output to an array of texts of this shape, each padded to the most tokens.
  void write(const std::vector<Text>& texts, Shape shape) const;

 private:
  void discourage_repeats(const Text& text, std::span<float> scores) const;

  KernelCall* k_;
  std::unique_ptr<SearchedModel> model_;
  std::vector<Text> texts_;
  Ints sources_;
  int64_t prompt_length_;
  int64_t max_length_;
  int64_t min_length_;
  int64_t repeat_length_;
  float penalty_;
  float temperature_;
  int32_t end_;
  int32_t padding_;
};

}  // namespace tensorgraft
