#include "generate/model/trials.h"

#include <algorithm>
#include <cmath>

#include "core/arrays/convert.h"
#include "core/threads/watch.h"

namespace tensorgraft {
namespace {

/// More than a window keeps in sight at the start of a text.
constexpr int64_t kEarlier = 8;
/// As a share of the largest value, what two runs of the same arithmetic may differ by.
constexpr float kRounding = 1e-4F;

/// The same for runs that add in different orders. A wrong position or a lost key does far more.
float tolerance_of(const Decoder& decoder) { return decoder.layout.rounds_coarsely ? 5e-2F : 10 * kRounding; }

bool are_close(const Tensor& first, const Tensor& second, float tolerance) {
  const std::vector<float> a = to_vector<float>(first);
  const std::vector<float> b = to_vector<float>(second);
  float largest = 0;
  for (const float value : a) largest = std::isfinite(value) ? std::max(largest, std::abs(value)) : largest;
  return std::ranges::equal(
      a, b, [&](float x, float y) { return x == y || std::abs(x - y) <= tolerance * largest; });
}

Tokens varied_tokens(const Decoder& decoder, int64_t count) {
  Tokens tokens;
  for (int64_t i = 1; i <= count; ++i) tokens.push_back(decoder.vocabulary_size * i / (count + 1));
  return tokens;
}

/// A run's logits, and copies of the keys and values that it has put after the sequence's end.
std::vector<Tensor> results_of(Decoder& decoder, const Decoder::Run& run) {
  std::vector<Tensor> results = {decoder.run(run).logits};
  const CachedRow& row = run.feeds[0].sequence->entries;
  const Ints pieces = row.pieces();
  const PieceStore& store = decoder.session.store();
  for (size_t i = 0; i < store.pools().size(); ++i) {
    const Tensor& pool = store.pools()[i].datum.tensor();
    Tensor& entry = results.emplace_back(pool.dtype(), Shape{1, pool.shape()[1], 1, pool.shape()[3]});
    Row(entry.dtype(), entry.shape(), FedStates::kAxis)
        .whole(entry.bytes(), 0)
        .write(0, store.row(i, pieces), row.length(), 1);
  }
  return results;
}

/// Some exports cut their causal mask from a table of a fixed size, or fix the number of tokens.
bool succeeds(FunctionRef<bool()> trial) {
  try {
    return trial();
  } catch (const Error&) {
    Watch::check();
    return false;
  }
}

}  // namespace

bool reads_several_tokens(Decoder& decoder) {
  const Tokens tokens = varied_tokens(decoder, 4);
  const std::span<const int64_t> all = tokens;
  return !decoder.layout.takes_one_token && succeeds([&] {
    Sequence sequence = decoder.trial_sequence();
    Tensor expected;
    for (size_t i = 0; i < 3; ++i) expected = decoder.extend({&sequence, all.subspan(i, 1)}).logits;
    sequence.entries.shorten(1);
    const auto logits_of = [&](const Tokens& pair, int64_t index) {
      const Tensor logits = decoder.run({{{&sequence, pair, 2}}, 1}).logits;
      const std::span<const float> row =
          logits.data<float>().subspan(index * decoder.vocabulary_size, decoder.vocabulary_size);
      return Tensor::of({decoder.vocabulary_size}, std::vector(row.begin(), row.end()));
    };
    return are_close(logits_of({tokens[1], tokens[2]}, 0), logits_of({tokens[1], tokens[3]}, 0), kRounding) &&
           are_close(expected, logits_of({tokens[1], tokens[2]}, 1), tolerance_of(decoder));
  });
}

bool ignores_room(Decoder& decoder, int64_t entries, bool is_packed) {
  const int64_t earlier = std::min(kEarlier, entries - 2);
  if (earlier < 1) return false;
  const Tokens tokens = varied_tokens(decoder, earlier + 1);
  const std::span<const int64_t> all = tokens;
  return succeeds([&] {
    Sequence sequence = decoder.trial_sequence();
    // Both runs get the same keys, so it does not matter whether the model reads several tokens well.
    const int64_t step = decoder.layout.takes_one_token ? 1 : earlier;
    for (int64_t i = 0; i < earlier; i += step) decoder.extend({&sequence, all.subspan(i, step)});
    // The first run must not find the second's entries.
    const RowFeed last = {&sequence, all.last(1)};
    const std::vector<Tensor> found = results_of(decoder, {{last}, entries - 1, is_packed});
    return std::ranges::equal(
        results_of(decoder, {{last}, earlier}), found,
        [&](const Tensor& a, const Tensor& b) { return are_close(a, b, tolerance_of(decoder)); });
  });
}

}  // namespace tensorgraft
