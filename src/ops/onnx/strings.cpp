// Operators on text.

#include <re2/re2.h>
#include <utf8proc.h>

#include <algorithm>
#include <future>
#include <thread>
#include <unordered_set>

#include "core/arrays/strided_copy.h"
#include "core/memory/budget.h"
#include "core/threads/watch.h"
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
  if (is_ascii(text)) {
    pace(std::ssize(text));
    changed = text;
    const char first = is_upper ? 'a' : 'A';
    for (char& c : changed)
      c = static_cast<char>(c ^ (static_cast<unsigned char>(c - first) < 26 ? 0x20 : 0));
    return changed;
  }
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
  const std::shared_ptr<const RE2> regex =
      *prepared(k, [&] { return std::make_shared<const RE2>(k.get_string("pattern"), RE2::Quiet); });
  if (!regex->ok()) fail(ErrorKind::kInvalidModel, "the pattern is not valid: {}", regex->error());
  const std::span<const std::string> texts = strings_of(k);
  const std::span<bool> out = k.output_as<bool>();
  for (size_t i = 0; i < texts.size(); ++i) out[i] = matches(regex, texts[i]);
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
}

}  // namespace tensorgraft
