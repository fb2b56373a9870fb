#include "generate/decoder.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "core/arrays/convert.h"
#include "generate/batch_cache.h"

namespace tensorgraft {
namespace {

bool are_close(const Tensor& first, const Tensor& second) {
  const std::vector<float> a = to_vector<float>(first);
  const std::vector<float> b = to_vector<float>(second);
  float largest = 0;
  for (const float value : a) largest = std::isfinite(value) ? std::max(largest, std::abs(value)) : largest;
  return std::equal(a.begin(), a.end(), b.begin(), b.end(),
                    [&](float x, float y) { return x == y || std::abs(x - y) <= 1e-4F * largest; });
}

/// Compares a token that follows a few others in the cache with the same token at its far end.
bool try_gap(const Decoder& decoder, int64_t entries, bool is_padded) {
  // More than a window keeps in sight at the start of the text.
  constexpr int64_t kEarlier = 8;
  const int64_t width = is_padded ? 2 : 1;
  const int64_t earlier = std::min(kEarlier, entries - width - 1);
  if (earlier < 1) return false;
  Tokens tokens;
  for (int64_t i = 1; i <= earlier + 1; ++i) tokens.push_back(decoder.vocabulary_size * i / (kEarlier + 2));
  const RowFeed last = {std::span(tokens).last(1), 1};
  try {
    BatchCache cache(decoder, 1);
    cache.keep(cache.run({.rows = {{std::span(tokens).first(earlier), 1}}, .width = earlier}));
    const BatchCache::Result near = cache.run({.rows = {last}, .past = earlier, .width = 1});
    cache.keep(near);
    const std::vector<Tensor> expected = cache.last_entries(0);
    cache.roll_back(0, earlier);
    const BatchCache::Result far = cache.run({.rows = {last}, .past = entries - width, .width = width});
    cache.keep(far);
    const std::vector<Tensor> found = cache.last_entries(0);
    return are_close(near.logits, far.logits) &&
           std::equal(expected.begin(), expected.end(), found.begin(), are_close);
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::kInterrupted) throw;
    // Some exports cut their causal mask from a table of a fixed size.
    return false;
  }
}

std::vector<StatePorts> ports_of(const DecoderGraph& layout) {
  std::vector<StatePorts> ports;
  for (const CacheSlot& slot : layout.cache) ports.push_back(slot.ports);
  return ports;
}

}  // namespace

Decoder::Decoder(const Graph& graph, const GeneratorOptions& options)
    : layout(prepare_decoder(graph)), session(layout.graph, ports_of(layout), options.session) {
  if (options.positions > 0)
    layout.positions = std::min(options.positions, layout.positions.value_or(INT64_MAX));
  // What a file declares for its logits is only a hint, and often a name.
  const int64_t token = 0;
  vocabulary_size = BatchCache(*this, 1).run({.rows = {{{&token, 1}, 1}}, .width = 1}).logits.shape()[1];
}

bool Decoder::ignores_gaps(int64_t entries, bool is_padded) const {
  if (!layout.inputs.contains("attention_mask") || entries > layout.positions.value_or(INT64_MAX))
    return false;
  constexpr int64_t kFewestTried = 128;
  const auto doubled = static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(entries)));
  const int64_t tried = std::min(std::max(kFewestTried, doubled), layout.positions.value_or(INT64_MAX));
  const std::lock_guard lock(mutex_);
  const auto known = ignores_gaps_.find({tried, is_padded});
  if (known != ignores_gaps_.end()) return known->second;
  return ignores_gaps_[{tried, is_padded}] = try_gap(*this, tried, is_padded);
}

}  // namespace tensorgraft
