#include "verify/compare_cases.h"

#include <algorithm>
#include <cstring>

#include "core/arrays/convert.h"
#include "core/arrays/dtypes.h"
#include "core/fail.h"
#include "verify/random_feeds.h"

namespace tensorgraft {
namespace {

constexpr size_t kGuesses = 3;

/// First all ones. Then small sizes that differ by name, to show a swap. Then 32 throughout, which suits
/// strided convolutions and dimensions that must be equal under different names. A first axis is taken for a
/// batch.
int64_t guess_size(size_t round, size_t axis, size_t ordinal) {
  if (round % kGuesses == 0) return 1;
  if (round % kGuesses == 1) return axis == 0 ? 2 : 5 + 2 * static_cast<int64_t>(ordinal % 8);
  return axis == 0 ? 3 : 32;
}

bool is_input(const std::vector<ValueInfo>& inputs, const std::string& name) {
  return std::any_of(inputs.begin(), inputs.end(),
                     [&](const ValueInfo& input) { return input.name == name; });
}

/// Gives each input that `first` made the shape that it has in this round.
void ask_for_guesses(const std::vector<ValueInfo>& inputs, const RandomFeeds& first, size_t round,
                     RandomFeedOptions& options) {
  std::map<std::string, int64_t> sizes;
  for (const ValueInfo& input : inputs) {
    const auto feed = first.feeds.find(input.name);
    if (feed == first.feeds.end() || !feed->second.is_tensor() || options.shapes.contains(input.name))
      continue;
    Shape shape = feed->second.tensor().shape();
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      const auto* name = std::get_if<std::string>(&(*input.shape)[axis]);
      if (name == nullptr) continue;
      if (name->empty()) {
        if (options.shapes.contains(fmt::format("{}[{}]", input.name, axis))) continue;
        shape[axis] = guess_size(round, axis, 0);
      } else if (std::find(first.guessed.begin(), first.guessed.end(), *name) != first.guessed.end()) {
        shape[axis] = sizes.try_emplace(*name, guess_size(round, axis, sizes.size())).first->second;
      }
    }
    options.shapes[input.name] = shape;
  }
}

/// `random_feeds` fills with ones what is neither a number nor an index. A short list may be sizes or counts.
bool is_mask(const Datum& datum) {
  if (!datum.is_tensor()) return false;
  const Tensor& tensor = datum.tensor();
  const int least_rank = tensor.dtype() == DType::kBool ? 1 : 2;
  if (tensor.dtype() != DType::kBool && !is_integer(tensor.dtype())) return false;
  if (tensor.rank() < least_rank || tensor.size() == 0 || tensor.shape().back() < 2) return false;
  const std::vector<int64_t> elements = to_vector<int64_t>(tensor);
  return std::all_of(elements.begin(), elements.end(), [](int64_t element) { return element == 1; });
}

/// Zeros at the end of each row, as padding has. The rows differ, and each keeps at least half.
Tensor padded(const Tensor& ones, uint64_t seed) {
  Tensor mask = ones.clone();
  const auto length = static_cast<uint64_t>(mask.shape().back());
  const size_t width = size_of(mask.dtype());
  for (uint64_t row = 0; row < mask.size() / length; ++row) {
    const uint64_t hidden = 1 + (seed + row * 7 + length / 4) % (length / 2);
    std::memset(mask.bytes() + ((row + 1) * length - hidden) * width, 0, hidden * width);
  }
  return mask;
}

SeededCase complete(const Feeds& given, const Feeds& seeded, uint64_t seed, bool is_guessed) {
  SeededCase result = {given, given, is_guessed};
  bool has_mask = false;
  for (const auto& [name, datum] : seeded) {
    const bool masks = is_mask(datum);
    has_mask |= masks;
    result.feeds[name] = masks ? padded(datum.tensor(), seed) : datum;
    result.unmasked[name] = datum;
  }
  if (!has_mask) result.unmasked.clear();
  return result;
}

void add_cases(const Graph& graph, const Feeds& given, const CompareOptions& options,
               std::vector<SeededCase>& cases) {
  const std::vector<ValueInfo> inputs = graph.inputs();
  size_t rounds = 1;
  for (size_t round = 0; round < rounds; ++round) {
    RandomFeedOptions random = {options.seed + cases.size(), options.shapes};
    for (auto& [name, sizes] : random.shapes) {
      if (is_input(inputs, name) || sizes.empty()) continue;
      rounds = std::max(rounds, sizes.size());
      sizes = {sizes[round % sizes.size()]};
    }
    RandomFeeds seeded = random_feeds(graph, given, random);
    const bool is_guessed = !seeded.guessed.empty();
    if (is_guessed) {
      rounds = std::max(rounds, kGuesses);
      ask_for_guesses(inputs, seeded, round, random);
      seeded = random_feeds(graph, given, random);
    }
    cases.push_back(complete(given, seeded.feeds, random.seed, is_guessed));
  }
}

}  // namespace

std::vector<SeededCase> seeded_cases(const Graph& graph, const CompareOptions& options) {
  std::vector<SeededCase> cases;
  if (options.feeds.empty()) add_cases(graph, {}, options, cases);
  for (const Feeds& given : options.feeds) add_cases(graph, given, options, cases);
  return cases;
}

}  // namespace tensorgraft
