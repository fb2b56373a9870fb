// Operators on text.

#include <re2/re2.h>
#include <utf8proc.h>

#include <algorithm>
#include <future>
#include <thread>
#include <unordered_map>
#include <unordered_set>

#include "core/arrays/strided_copy.h"
#include "core/memory/budget.h"
#include "core/threads/watch.h"
#include "core/threads/work_limit.h"
#include "core/utf8.h"
#include "ops/input_checks.h"
#include "ops/prepared.h"
#include "ops/registry.h"

namespace tensorgraft {
namespace {

std::span<const std::string> strings_of(const KernelCall& k, size_t input = 0) {
  return k.input(input).data<std::string>();
}

void infer_concat(Inference& in) {
  in.output().dtype = DType::kString;
  in.output().shape = broadcast_shapes(in.shape(0), in.shape(1));
}

void broadcast_into(const Tensor& from, Tensor& to) {
  Ints strides = dense_strides(from.shape());
  for (int axis = 0; axis < from.rank(); ++axis) strides[axis] = from.shape()[axis] == 1 ? 0 : strides[axis];
  strides.insert(strides.begin(), to.rank() - from.rank(), 0);
  StridedCopy(from.dtype(), to.shape(), strides, dense_strides(to.shape()))(from.bytes(), to.bytes());
}

void concat(KernelCall& k) {
  if (k.input(0).dtype() != DType::kString || k.input(1).dtype() != DType::kString) {
    fail("expected strings but got {} and {}", describe(k.input(0)), describe(k.input(1)));
  }
  Tensor heads = k.allocate();
  // Text is not charged to a run, but here it can double with each node.
  double bytes = 0;
  for (const size_t input : {0, 1}) {
    const std::span<const std::string> texts = strings_of(k, input);
    for (const std::string& text : texts)
      bytes += static_cast<double>(text.size()) / static_cast<double>(texts.size());
  }
  require_memory(static_cast<size_t>(bytes * static_cast<double>(heads.size())));
  Tensor tails(DType::kString, heads.shape());
  broadcast_into(k.input(0), heads);
  broadcast_into(k.input(1), tails);
  paced_loop(heads.size(), [&](int64_t i) { heads.data<std::string>()[i] += tails.data<std::string>()[i]; });
}

void infer_split(Inference& in) {
  in.output(0) = {DType::kString, in.type(0).shape};
  in.output(1) = {DType::kInt64, in.type(0).shape};
  if (in.output(0).shape) in.output(0).shape->push_back(Dim::unknown());
}

using Pieces = std::vector<std::string_view>;

Pieces split_at(std::string_view text, std::string_view delimiter, size_t most_splits) {
  Pieces pieces;
  for (size_t at; pieces.size() < most_splits && (at = text.find(delimiter)) != std::string_view::npos;) {
    pace(16);
    pieces.push_back(text.substr(0, at));
    text.remove_prefix(at + delimiter.size());
  }
  pieces.push_back(text);
  return pieces;
}

Pieces split_at_spaces(std::string_view text, size_t most_splits) {
  constexpr std::string_view kSpaces = " \t\n\v\f\r";
  text = text.substr(0, text.find_last_not_of(kSpaces) + 1);
  Pieces pieces;
  while (!text.empty()) {
    pace(16);
    text.remove_prefix(text.find_first_not_of(kSpaces));
    pieces.push_back(pieces.size() < most_splits ? text.substr(0, text.find_first_of(kSpaces)) : text);
    text.remove_prefix(pieces.back().size());
  }
  return pieces;
}

void split(KernelCall& k) {
  const std::string& delimiter = k.get_string("delimiter");
  const size_t most_splits =
      k.has("maxsplit") && k.get_int("maxsplit") >= 0 ? k.get_int("maxsplit") : SIZE_MAX;
  std::vector<Pieces> rows;
  int64_t width = 0;
  for (const std::string& text : strings_of(k)) {
    pace(32 + std::ssize(text));
    rows.push_back(delimiter.empty() ? split_at_spaces(text, most_splits)
                                     : split_at(text, delimiter, most_splits));
    width = std::max<int64_t>(width, std::ssize(rows.back()));
  }
  Shape shape = k.input().shape();
  shape.push_back(width);
  Tensor pieces(DType::kString, std::move(shape));
  Tensor counts = k.allocate(1);
  for (size_t i = 0; i < rows.size(); ++i) {
    pace(16 * width);
    std::copy(rows[i].begin(), rows[i].end(), pieces.data<std::string>().begin() + i * width);
    counts.data<int64_t>()[i] = std::ssize(rows[i]);
  }
  k.set_output(0, std::move(pieces));
}

/// By Unicode's one-to-one mappings, under which a sharp s stays as it is.
std::string with_case(std::string_view text, bool is_upper) {
  constexpr char32_t kSharpS = 0xDF;
  std::string changed;
  for (std::string_view rest = text; !rest.empty();) {
    pace(8);
    const size_t at = text.size() - rest.size();
    const std::optional<char32_t> point = take_code_point(rest);
    if (!point) fail("a string is not valid UTF-8 at byte {}", at);
    const auto change = is_upper ? utf8proc_toupper : utf8proc_tolower;
    append_code_point(changed, *point == kSharpS ? kSharpS : change(static_cast<int32_t>(*point)));
  }
  return changed;
}

void infer_normalizer(Inference& in) {
  in.output().dtype = DType::kString;
  if (in.rank(0) != 1 && (in.rank(0) != 2 || differ(in.shape(0)[0], 1))) {
    fail("the input must have shape [C] or [1,C] but is {}", in.describe(0));
  }
  in.output().shape = in.rank(0) == 1 ? Dims{Dim::unknown()} : Dims{1, Dim::unknown()};
}

void normalizer(KernelCall& k) {
  const int action = choice_attribute(k, "case_change_action", {"NONE", "LOWER", "UPPER"});
  const bool is_case_sensitive = k.get_bool("is_case_sensitive");
  const auto key = [&](const std::string& text) { return is_case_sensitive ? text : with_case(text, false); };
  const auto stop_words = prepared(k, [&] {
    std::unordered_set<std::string> keys;
    if (k.has("stopwords")) {
      for (const std::string& word : k.get_strings("stopwords")) keys.insert(key(word));
    }
    return keys;
  });
  std::vector<std::string> kept;
  for (const std::string& text : strings_of(k)) {
    pace(32 + std::ssize(text));
    if (!stop_words->empty() && stop_words->contains(key(text))) continue;
    kept.push_back(action == 0 ? text : with_case(text, action == 2));
  }
  if (kept.empty()) kept.emplace_back();
  Shape shape = k.input().shape();
  shape.back() = std::ssize(kept);
  k.set_output(0, Tensor::of(std::move(shape), kept));
}

/// RE2 cannot be stopped, so a match that may take long runs on a thread that a stopped run leaves to finish.
bool matches(const std::shared_ptr<const RE2>& regex, const std::string& text) {
  constexpr int64_t kMostSteps = 1 << 23;
  const int64_t steps = regex->ProgramSize() * (std::ssize(text) + 1);
  pace(steps);
  if (steps <= kMostSteps || Watch::current() == nullptr) return RE2::FullMatch(text, *regex);
  std::packaged_task<bool()> match([regex, text] { return RE2::FullMatch(text, *regex); });
  std::future<bool> result = match.get_future();
  std::thread(std::move(match)).detach();
  while (result.wait_for(std::chrono::milliseconds(2)) != std::future_status::ready) Watch::check();
  return result.get();
}

void full_match(KernelCall& k) {
  const auto regex = std::make_shared<const RE2>(k.get_string("pattern"), RE2::Quiet);
  if (!regex->ok()) fail(ErrorKind::kInvalidModel, "the pattern is not valid: {}", regex->error());
  const std::span<const std::string> texts = strings_of(k);
  const std::span<bool> out = k.output_as<bool>();
  for (size_t i = 0; i < texts.size(); ++i) out[i] = matches(regex, texts[i]);
}

void infer_tf_idf(Inference& in) {
  in.output().dtype = DType::kFloat32;
  int64_t width = 0;
  for (const int64_t index : in.get_ints("ngram_indexes")) {
    if (index < 0 || index >= INT32_MAX) fail("ngram_indexes cannot hold {}", index);
    width = std::max(width, index + 1);
  }
  if (in.rank(0) != 1 && in.rank(0) != 2) fail("the input must have rank 1 or 2 but is {}", in.describe(0));
  in.output().shape = in.rank(0) == 1 ? Dims{width} : Dims{in.shape(0)[0], width};
}

/// Extends the key of an n-gram by a token. Lengths keep the tokens apart, whatever they hold.
void append_token(std::string& key, const std::string& token) {
  key.append(std::to_string(token.size())).append(":").append(token);
}

/// The position of each n-gram in the pool. Integer tokens are handled as their text.
std::unordered_map<std::string, size_t> read_pool(const KernelCall& k) {
  std::vector<std::string> pool;
  if (k.input().dtype() == DType::kString) {
    pool = k.get_strings("pool_strings");
  } else {
    for (const int64_t token : k.get_ints("pool_int64s")) pool.push_back(std::to_string(token));
  }
  const Ints& starts = k.get_ints("ngram_counts");
  std::unordered_map<std::string, size_t> positions;
  size_t count = 0;
  for (int64_t n = 1; n <= std::ssize(starts); ++n) {
    const int64_t begin = starts[n - 1];
    const int64_t end = n < std::ssize(starts) ? starts[n] : std::ssize(pool);
    if (begin < 0 || end < begin || end > std::ssize(pool) || (end - begin) % n != 0) {
      fail("ngram_counts {} does not divide a pool of {} tokens", to_string(starts), pool.size());
    }
    for (int64_t at = begin; at < end; at += n) {
      std::string key;
      for (int64_t i = 0; i < n; ++i) append_token(key, pool[at + i]);
      positions[key] = count++;
      pace(64 * n);
    }
  }
  for (const size_t size :
       {k.get_ints("ngram_indexes").size(), k.has("weights") ? k.get_floats("weights").size() : count}) {
    if (size != count)
      fail("the pool has {} n-grams, but ngram_indexes or weights has {} values", count, size);
  }
  return positions;
}

void tf_idf(KernelCall& k) {
  enum Mode { kTf, kIdf, kTfIdf };
  const int mode = choice_attribute(k, "mode", {"TF", "IDF", "TFIDF"});
  const auto pool = prepared(
      k, [&] { return read_pool(k); }, static_cast<int>(k.input().dtype()));
  const std::unordered_map<std::string, size_t>& positions = *pool;
  const Ints& columns = k.get_ints("ngram_indexes");
  const float* weights = mode != kTf && k.has("weights") ? k.get_floats("weights").data() : nullptr;
  const int64_t length = k.input().shape().back();
  const int64_t shortest = positive_attribute(k, "min_gram_length");
  const int64_t longest =
      std::min<int64_t>(positive_attribute(k, "max_gram_length"), std::ssize(k.get_ints("ngram_counts")));
  const int64_t widest_step = std::clamp<int64_t>(k.get_int("max_skip_count"), 0, length) + 1;
  const int64_t width = k.output_shape().back();
  const std::span<const std::string> tokens = k.input_as<std::string>();
  const std::span<float> out = k.output_as<float>();
  std::fill(out.begin(), out.end(), 0);
  std::string key;
  for (int64_t start = 0; start < std::ssize(tokens); ++start) {
    announce_work(16 * static_cast<double>(widest_step * longest));
    const int64_t row = start / length;
    for (int64_t step = 1; step <= widest_step; ++step) {
      pace(16 * longest);
      key.clear();
      for (int64_t n = 1, at = start; n <= longest && at < (row + 1) * length; ++n, at += step) {
        append_token(key, tokens[at]);
        // A single token has no gaps, so it counts at one step only.
        const auto found = n < shortest || (n == 1 && step > 1) ? positions.end() : positions.find(key);
        if (found == positions.end()) continue;
        float& score = out[row * width + columns[found->second]];
        score = (mode == kIdf ? 0 : score) + (weights != nullptr ? weights[found->second] : 1);
      }
    }
  }
}

}  // namespace

void add_strings(Registry& registry) {
  registry.add(Op("StringConcat").since(20).inputs(2).infer(infer_concat).reference(concat));
  registry.add(Op("StringSplit")
                   .since(20)
                   .outputs(2)
                   .attribute("delimiter", "")
                   .optional("maxsplit")
                   .infer(infer_split)
                   .reference(split));
  registry.add(Op("StringNormalizer")
                   .since(10)
                   .attribute("case_change_action", "NONE")
                   .attribute("is_case_sensitive", 0)
                   .optional("locale")
                   .optional("stopwords")
                   .infer(infer_normalizer)
                   .reference(normalizer));
  registry.add(
      Op("RegexFullMatch").since(20).attribute("pattern", "").reference(full_match).infer([](Inference& in) {
        in.output() = {DType::kBool, in.type(0).shape};
      }));
  Op vectorizer = Op("TfIdfVectorizer").since(9).infer(infer_tf_idf).reference(tf_idf);
  for (const char* name :
       {"mode", "min_gram_length", "max_gram_length", "max_skip_count", "ngram_counts", "ngram_indexes"}) {
    vectorizer.required(name);
  }
  registry.add(vectorizer.optional("pool_int64s").optional("pool_strings").optional("weights"));
}

}  // namespace tensorgraft
