// ONNX Runtime's operators on text and tokens. skl2onnx writes the first two for its vectorisers.

#include <re2/re2.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <memory>
#include <utility>

#include "core/memory/budget.h"
#include "core/threads/watch.h"
#include "core/utf8.h"
#include "ops/fused/attention_parts.h"
#include "ops/input_checks.h"
#include "ops/kernel.h"
#include "ops/microsoft/microsoft_parts.h"
#include "ops/prepared.h"
#include "ops/registry.h"

namespace tensorgraft {
namespace {

using Tokens = std::vector<std::string_view>;
using Regex = std::shared_ptr<const RE2>;

Regex compiled(const std::string& pattern) {
  RE2::Options options(RE2::Quiet);
  options.set_longest_match(true);
  Regex regex = std::make_shared<const RE2>(pattern, options);
  if (!regex->ok())
    fail(ErrorKind::kInvalidModel, "the pattern '{}' is not valid: {}", pattern, regex->error());
  return regex;
}

using AsciiSet = std::array<bool, 128>;

/// The ASCII characters of the class, if the pattern is one class repeated, such as `[a-z0-9]+` or `\w+`.
std::optional<AsciiSet> repeated_class(const RE2& regex) {
  const std::string& pattern = regex.pattern();
  const bool is_listed = pattern.starts_with('[') && pattern.ends_with("]+") &&
                         pattern.find_first_of("[]", 1) == pattern.size() - 2;
  if (!is_listed && pattern != "\\w+" && pattern != "\\S+") return std::nullopt;
  AsciiSet members{};
  for (size_t i = 0; i < members.size(); ++i)
    members[i] = RE2::FullMatch(std::string(1, static_cast<char>(i)), regex);
  return members;
}

Tokens characters_of(std::string_view text) {
  Tokens characters;
  for (std::string_view rest = text; !rest.empty();) {
    const size_t at = text.size() - rest.size();
    if (!take_code_point(rest)) fail("a string is not valid UTF-8 at byte {}", at);
    characters.push_back(text.substr(at, text.size() - rest.size() - at));
  }
  return characters;
}

bool continues_character(char byte) { return (static_cast<unsigned char>(byte) & 0xC0U) == 0x80U; }

size_t after_character(std::string_view text, size_t at) {
  for (++at; at < text.size() && continues_character(text[at]);) ++at;
  return at;
}

class Tokenizer {
 public:
  explicit Tokenizer(const Call& call) : least_(positive_attribute(call, "mincharnum")) {
    if (call.has("separators")) {
      const std::vector<std::string>& patterns = call.get_strings("separators");
      if (patterns.empty()) fail(ErrorKind::kInvalidModel, "the list of separators is empty");
      if (patterns.size() > 1 || !patterns[0].empty()) {
        for (const std::string& pattern : patterns) separators_.push_back(compiled(pattern));
      }
    } else if (call.get_string("tokenexp") != ".") {
      token_ = compiled(call.get_string("tokenexp"));
      token_characters_ = repeated_class(*token_);
    }
    if (separators_.empty() && token_ == nullptr && least_ > 1)
      fail(ErrorKind::kInvalidModel, "mincharnum must be 1 to split into characters but is {}", least_);
  }

  Tokens operator()(std::string_view text) const {
    pace(32 + 8 * std::ssize(text));
    if (token_characters_ && is_ascii(text)) return runs_in(text);
    Tokens tokens = characters_of(text);
    if (token_ != nullptr) return matches_in(text);
    if (!separators_.empty()) tokens = {text};
    for (const Regex& separator : separators_) {
      for (const std::string_view piece : std::exchange(tokens, {})) split(piece, *separator, tokens);
    }
    return tokens;
  }

 private:
  /// Where the next match begins and ends.
  static std::optional<std::pair<size_t, size_t>> find(const RE2& regex, std::string_view text, size_t from) {
    pace(int64_t{64} * regex.ProgramSize());
    re2::StringPiece found;
    if (from > text.size() ||
        !regex.Match({text.data(), text.size()}, from, text.size(), RE2::UNANCHORED, &found, 1))
      return std::nullopt;
    const size_t begin = found.data() - text.data();
    return std::pair{begin, begin + found.size()};
  }

  bool keep(std::string_view token, Tokens& tokens) const {
    const bool is_long = std::ssize(token) - std::ranges::count_if(token, continues_character) >= least_;
    if (is_long) tokens.push_back(token);
    return is_long;
  }

  Tokens runs_in(std::string_view text) const {
    const auto belongs = [&](char c) { return (*token_characters_)[static_cast<unsigned char>(c)]; };
    Tokens tokens;
    tokens.reserve(std::min<size_t>(text.size() / 4 + 2, 256));
    for (auto at = text.begin(); (at = std::find_if(at, text.end(), belongs)) != text.end();) {
      const std::string_view token(at, std::find_if_not(at, text.end(), belongs));
      if (std::ssize(token) >= least_) tokens.push_back(token);
      at += token.size();
    }
    return tokens;
  }

  Tokens matches_in(std::string_view text) const {
    Tokens tokens;
    for (size_t at = 0; const auto match = find(*token_, text, at);) {
      const auto [begin, end] = *match;
      at = keep(text.substr(begin, end - begin), tokens) ? end : after_character(text, begin);
    }
    return tokens;
  }

  void split(std::string_view text, const RE2& separator, Tokens& tokens) const {
    size_t at = 0;
    while (const auto match = find(separator, text, at)) {
      const auto [begin, end] = *match;
      keep(text.substr(at, begin - at), tokens);
      at = end > begin ? end : after_character(text, begin);
    }
    if (at < text.size()) keep(text.substr(at), tokens);
  }

  int64_t least_;
  std::vector<Regex> separators_;
  Regex token_;
  std::optional<AsciiSet> token_characters_;
};

void infer_tokenizer(Inference& in) {
  in.output().dtype = DType::kString;
  expect_dtype_of(in, 0, DType::kString);
  if (in.rank(0) != 1 && in.rank(0) != 2) fail("the input must have rank 1 or 2 but is {}", in.describe(0));
  Dims shape = in.shape(0);
  // Without any text, the result gains no axis.
  if (product(shape) == 0) {
    shape.back() = 0;
  } else {
    shape.push_back(Dim::unknown());
  }
  in.output().shape = std::move(shape);
}

void tokenize(KernelCall& k) {
  const auto tokenizer = prepared(k, [&] { return Tokenizer(k); });
  if (k.input().size() == 0) return k.set_output(0, k.allocate());
  std::vector<Tokens> rows;
  int64_t width = 0;
  for (const std::string& text : k.input().data<std::string>())
    width = std::max<int64_t>(width, std::ssize(rows.emplace_back((*tokenizer)(text))));
  const bool marks = k.get_bool("mark") && width > 0;
  if (marks) width += 2;
  Shape shape = k.input().shape();
  shape.push_back(width);
  Tensor result(DType::kString, std::move(shape));
  const std::string& padding = k.get_string("pad_value");
  require_memory(padding.size() * result.size());
  auto out = result.data<std::string>().begin();
  for (Tokens& row : rows) {
    pace(16 * width);
    if (marks) {
      row.insert(row.begin(), "\x02");
      row.emplace_back("\x03");
    }
    out = std::fill_n(std::copy(row.begin(), row.end(), out), width - std::ssize(row), padding);
  }
  k.set_output(0, std::move(result));
}

/// Austin Appleby's MurmurHash3, in its form for 32 bits.
uint32_t murmur_hash(std::span<const std::byte> bytes, uint32_t seed) {
  uint32_t hash = seed;
  for (size_t at = 0; at < bytes.size(); at += 4) {
    const size_t count = std::min<size_t>(4, bytes.size() - at);
    uint32_t word = 0;
    std::memcpy(&word, bytes.data() + at, count);
    hash ^= std::rotl(word * 0xCC9E2D51U, 15) * 0x1B873593U;
    if (count == 4) hash = std::rotl(hash, 13) * 5 + 0xE6546B64U;
  }
  hash ^= static_cast<uint32_t>(bytes.size());
  hash = (hash ^ hash >> 16U) * 0x85EBCA6BU;
  hash = (hash ^ hash >> 13U) * 0xC2B2AE35U;
  return hash ^ hash >> 16U;
}

void infer_hash(Inference& in) {
  in.output() = {in.get_int("positive") == 1 ? DType::kUInt32 : DType::kInt32, in.type(0).shape};
  if (in.dtype(0) != DType::kString && size_of(in.dtype(0)) < 4)
    fail("expected strings, or numbers of 32 or 64 bits, but got {}", in.describe(0));
}

void hash(KernelCall& k) {
  const Tensor& x = k.input();
  const auto seed = static_cast<uint32_t>(k.get_int("seed"));
  const bool is_text = x.dtype() == DType::kString;
  const size_t size = size_of(x.dtype());
  Tensor y = k.allocate();
  for (int64_t i = 0; i < x.size(); ++i) {
    const std::span<const std::byte> bytes = is_text ? std::as_bytes(std::span(x.data<std::string>()[i]))
                                                     : std::span<const std::byte>(x.bytes() + i * size, size);
    pace(16 + std::ssize(bytes));
    const uint32_t code = murmur_hash(bytes, seed);
    std::memcpy(y.bytes() + i * sizeof(code), &code, sizeof(code));
  }
}

void infer_repeat_block(Inference& in) {
  in.output() = in.type(1);
  positive_attribute(in, "ngram_size");
  expect_integers(in, 0, "input_ids");
  expect_shape(in, 1, "the scores", {in.shape_of_rank(0, 2)[0], in.shape_of_rank(1, 2)[1]});
}

/// Bars each token that has followed the row's last tokens before.
void block_repeats(KernelCall& k) {
  const int64_t context = k.get_int("ngram_size") - 1;
  const int64_t length = k.input(0).shape()[1];
  const int64_t vocabulary = k.input(1).shape()[1];
  const std::span<const int64_t> ids = k.input_as<int64_t>(0);
  const std::span<float> scores = k.output_as<float>();
  std::ranges::copy(k.input_as<float>(1), scores.begin());
  for (int64_t row = 0; length > context && row < k.input(0).shape()[0]; ++row) {
    const std::span<const int64_t> text = ids.subspan(row * length, length);
    for (int64_t at = context; at < length; ++at) {
      pace(context + 1);
      if (!std::ranges::equal(text.subspan(at - context, context), text.last(context))) continue;
      if (text[at] < 0 || text[at] >= vocabulary)
        fail("token {} is out of range for {} scores", text[at], vocabulary);
      scores[row * vocabulary + text[at]] = -INFINITY;
    }
  }
}

void infer_bifurcation(Inference& in) {
  in.set_output(0, DType::kInt64, {Dim::unknown()});
  in.output(1) = {DType::kInt64, in.type(2).shape};
  expect_one_element(in, 2);
  for (size_t i = 0; i < in.input_count(); ++i) {
    if (in.has_input(i)) expect_integers(in, i, "each input");
  }
}

/// Aggressive decoding, which guesses that a text goes on as its source does. It accepts the predicted tokens
/// up to the first that leaves the source, and then looks for the one place in the source where the text
/// ends.
void detect_bifurcation(KernelCall& k) {
  const std::span<const int64_t> source = k.input_as<int64_t>(0);
  Ints text = to_vector<int64_t>(k.input(1));
  if (k.has_input(3)) {
    const std::span<const int64_t> predicted = k.input_as<int64_t>(3);
    const int64_t matched = k.input_as<int64_t>(2)[0];
    if (matched < 0 || matched > std::ssize(source) ||
        std::ssize(predicted) != std::ssize(source) + 1 - matched) {
      fail("{} predicted tokens do not fit {} source tokens of which {} are matched", predicted.size(),
           source.size(), matched);
    }
    text.insert(text.end(), predicted.begin(),
                std::ranges::mismatch(source.subspan(matched), predicted).in2 + 1);
  }
  int64_t place = -1;
  const int64_t longest = std::min<int64_t>(positive_attribute(k, "max_ngram_size"), std::ssize(text));
  for (int64_t n = positive_attribute(k, "min_ngram_size"); n <= longest && place < std::ssize(source); ++n) {
    const auto next_from = [&](auto at) {
      return std::search(at, source.end(), text.end() - n, text.end(), paced(std::equal_to<>()));
    };
    const auto first = next_from(source.begin());
    if (first == source.end()) break;
    place = next_from(first + 1) == source.end() ? first - source.begin() + n : -1;
  }
  k.output_as<int64_t>(1)[0] = place;
  k.set_output(0, Tensor::of({std::ssize(text)}, text));
}

/// A word is a row of characters that is padded with zeros. Its embedding is the best over its windows.
void expand_word_embedding(Expansion& e) {
  Value* words = e.input(0);
  shape_of_rank(words, 2, "the sequence");
  shape_of_rank(e.input(1), 4, "the weights");
  Value* characters = unsqueeze(e, e("Gather", {e.input(3), words}), {1});
  Value* scores = e("Squeeze", {e("Conv", {characters, e.input(1), e.input(2)}), e.ints({3})});
  Value* is_given = e("Greater", {words, e.scalar(0, words)});
  Value* lengths = e("ReduceSum", {e.cast(is_given, DType::kInt64), e.ints({1})});
  Value* last = e("Max", {e("Sub", {lengths, size_along(e, e.input(1), 2)}), e.integer(0)});
  Value* is_inside = e("LessOrEqual", {count_to(e, size_along(e, scores, 2)), unsqueeze(e, last, {2})});
  scores = e("Where", {is_inside, scores, e.scalar(-INFINITY, scores)});
  Value* best = e("Tanh", {e("ReduceMax", {scores, e.ints({2})}, {{"keepdims", 0}})});
  e.set_output(0, e("Where", {e("Gather", {is_given, e.ints({0})}, {{"axis", 1}}), best, e.scalar(0, best)}));
}

}  // namespace

void add_microsoft_text(Registry& registry) {
  registry.add(Op("Tokenizer", kMicrosoftDomain)
                   .inputs("x")
                   .required("mark", Op::kInt)
                   .required("mincharnum", Op::kInt)
                   .required("pad_value", Op::kString)
                   .optional("separators", kStringList)
                   .optional("tokenexp", Op::kString)
                   .infer(infer_tokenizer)
                   .reference(tokenize));
  registry.add(Op("MurmurHash3", kMicrosoftDomain)
                   .inputs("x")
                   .attribute("positive", 1)
                   .attribute("seed", 0)
                   .infer(infer_hash)
                   .reference(hash));
  registry.add(Op("NGramRepeatBlock", kMicrosoftDomain)
                   .inputs("input_ids scores")
                   .outputs("scores_out")
                   .required("ngram_size", Op::kInt)
                   .infer(infer_repeat_block)
                   .reference(block_repeats));
  registry.add(Op("BifurcationDetector", kMicrosoftDomain)
                   .inputs("src_tokens cur_tokens prev_suffix_match_idx pred_tokens?")
                   .outputs("tokens suffix_match_idx")
                   .attribute("min_ngram_size", 1)
                   .attribute("max_ngram_size", 3)
                   .infer(infer_bifurcation)
                   .reference(detect_bifurcation));
  registry.add(
      Op("WordConvEmbedding", kMicrosoftDomain).inputs("sequence w b c").expand(expand_word_embedding));
}

}  // namespace tensorgraft
