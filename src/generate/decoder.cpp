#include "generate/decoder.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "core/convert.h"
#include "core/fail.h"
#include "core/strided_copy.h"

namespace tensorgraft {
namespace {

int64_t width_of(const std::vector<DecoderRun::Feed>& rows) {
  int64_t width = 0;
  for (const DecoderRun::Feed& row : rows) width = std::max(width, std::ssize(row.tokens));
  return width;
}

bool are_close(std::span<const float> a, std::span<const float> b) {
  float largest = 0;
  for (const float value : a) largest = std::isfinite(value) ? std::max(largest, std::abs(value)) : largest;
  return std::equal(a.begin(), a.end(), b.begin(), b.end(),
                    [&](float x, float y) { return x == y || std::abs(x - y) <= 1e-4F * largest; });
}

/// Compares the logits after two tokens that are neighbours in the cache, and that are at its two ends.
bool try_gap(const Decoder& decoder, int64_t entries) {
  const Tokens tokens = {decoder.vocabulary_size / 3, decoder.vocabulary_size * 2 / 3};
  DecoderRun run(decoder, 1);
  const Tensor near = run.feed_after(0, {{tokens, 1}});
  run.roll_back(0, 1);
  try {
    return are_close(near.data<float>(), run.feed_after(entries - 1, {{{&tokens[1], 1}, 1}}).data<float>());
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::kInterrupted) throw;
    // Some exports cut their causal mask from a table of a fixed size.
    return false;
  }
}

}  // namespace

Decoder::Decoder(const Graph& graph, const GeneratorOptions& options)
    : layout(prepare_decoder(graph)), session(layout.graph, options.session) {
  if (options.positions > 0)
    layout.positions = std::min(options.positions, layout.positions.value_or(INT64_MAX));
  // What a file declares for its logits is only a hint, and often a name.
  const int64_t token = 0;
  vocabulary_size = DecoderRun(*this, 1).feed_after(0, {{{&token, 1}, 1}}).shape()[1];
}

bool Decoder::ignores_gaps(int64_t entries) const {
  if (!takes_ragged_rows()) return false;
  constexpr int64_t kFewestTried = 128;
  int64_t tried = std::max(kFewestTried, static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(entries))));
  if (layout.positions && entries <= *layout.positions) tried = std::min(tried, *layout.positions);
  const std::lock_guard lock(mutex_);
  const auto known = ignores_gaps_.find(tried);
  if (known != ignores_gaps_.end()) return known->second;
  return ignores_gaps_[tried] = try_gap(*this, tried);
}

void DecoderRun::reserve(int64_t needed) {
  if (needed <= capacity_) return;
  const int64_t past = *std::max_element(lengths_.begin(), lengths_.end());
  // An odd capacity keeps the heads from sharing cache sets.
  capacity_ = (needed + needed / 2 + 64) | 1;
  for (size_t i = 0; i < storage_.size(); ++i) {
    const CacheSlot& slot = decoder_->layout.cache[i];
    // A masked entry is still multiplied, so it must be finite.
    Tensor larger = Tensor::zeros(slot.dtype, {std::ssize(lengths_), slot.heads, capacity_, slot.size});
    if (past > 0) {
      const Shape filled = {std::ssize(lengths_), slot.heads, past, slot.size};
      StridedCopy(slot.dtype, filled, dense_strides(storage_[i].shape()), dense_strides(larger.shape()))(
          storage_[i].bytes(), larger.bytes());
    }
    storage_[i] = std::move(larger);
  }
}

Feeds DecoderRun::feeds_for(const std::vector<Feed>& rows, int64_t past, int64_t width) const {
  const int64_t batch = std::ssize(rows);
  Ints ids(batch * width);
  Ints positions(batch * width);
  Ints mask(batch * (past + width), 1);
  Ints wanted;
  // Padding comes after a row's tokens, where the causal mask hides it from them.
  for (int64_t row = 0; row < batch; ++row) {
    const int64_t count = std::ssize(rows[row].tokens);
    for (int64_t i = 0; i < count; ++i) {
      ids[row * width + i] = rows[row].tokens[i];
      positions[row * width + i] = lengths_[row] + i;
      if (i >= count - rows[row].wanted) wanted.insert(wanted.end(), {row, i});
    }
    std::fill_n(mask.begin() + row * (past + width) + lengths_[row], past - lengths_[row], 0);
  }
  Feeds feeds;
  const auto offer = [&](const char* name, const Tensor& tensor) {
    const auto input = decoder_->layout.inputs.find(name);
    if (input != decoder_->layout.inputs.end()) feeds.emplace(name, convert(tensor, input->second));
  };
  offer("input_ids", Tensor::of({batch, width}, ids));
  offer("position_ids", Tensor::of({batch, width}, positions));
  offer("attention_mask", Tensor::of({batch, past + width}, mask));
  offer("use_cache_branch", Tensor::of<bool>({1}, {past > 0}));
  feeds.emplace(kWantedInput, Tensor::of({std::ssize(wanted) / 2, 2}, wanted));
  feeds.emplace(kFilledInput, Tensor(DType::kInt64, {past, 0}));
  for (size_t i = 0; i < storage_.size(); ++i) feeds.emplace(decoder_->layout.cache[i].input, storage_[i]);
  return feeds;
}

/// The model puts every row's new entries at `past`. This moves them to the row's own end, if that is
/// elsewhere.
void DecoderRun::settle(size_t slot, const Outputs& outputs, const std::vector<Feed>& rows, int64_t past,
                        int64_t width) {
  const CacheSlot& layout = decoder_->layout.cache[slot];
  const bool is_in_place = layout.output.empty();
  const Tensor& source = is_in_place ? storage_[slot] : outputs.tensor(layout.output);
  const Shape expected = {std::ssize(rows), layout.heads, is_in_place ? capacity_ : past + width,
                          layout.size};
  if (source.shape() != expected || source.dtype() != layout.dtype) {
    fail(ErrorKind::kUnsupported, "output '{}' must be {} but is {}", layout.output,
         describe(layout.dtype, expected), describe(source));
  }
  const size_t entry_bytes = layout.size * size_of(layout.dtype);
  for (int64_t row = 0; row < std::ssize(rows); ++row) {
    if (is_in_place && lengths_[row] == past) continue;
    for (int64_t head = row * layout.heads; head < (row + 1) * layout.heads; ++head) {
      std::memmove(storage_[slot].bytes() + (head * capacity_ + lengths_[row]) * entry_bytes,
                   source.bytes() + (head * expected[2] + past) * entry_bytes,
                   rows[row].tokens.size() * entry_bytes);
    }
  }
}

Tensor DecoderRun::feed(const std::vector<Feed>& rows) {
  const int64_t longest = *std::max_element(lengths_.begin(), lengths_.end());
  const int64_t width = width_of(rows);
  // While the sizes stay the same from step to step, the engine need not bind the model again.
  constexpr int64_t kSizeStep = 32;
  const int64_t rounded = round_up(longest, kSizeStep);
  if (longest > 0 && rounded + width <= decoder_->layout.positions.value_or(INT64_MAX) &&
      decoder_->ignores_gaps(rounded + width)) {
    return feed_after(rounded, rows);
  }
  for (size_t row = 0; row < rows.size(); ++row) {
    if (rows[row].tokens.empty() || lengths_[row] == longest || decoder_->ignores_gaps(longest + width))
      continue;
    fail(ErrorKind::kUnsupported,
         "rows of {} and {} tokens cannot share a batch, as this model's attention depends on where in the "
         "cache "
         "a token lies; give one prompt at a time",
         lengths_[row], longest);
  }
  return feed_after(longest, rows);
}

Tensor DecoderRun::feed_after(int64_t past, const std::vector<Feed>& rows) {
  const int64_t width = width_of(rows);
  reserve(past + width);
  const Outputs outputs = decoder_->session.run(feeds_for(rows, past, width));
  for (size_t slot = 0; slot < storage_.size(); ++slot) settle(slot, outputs, rows, past, width);
  for (size_t row = 0; row < rows.size(); ++row) lengths_[row] += std::ssize(rows[row].tokens);
  const Tensor& logits = outputs.tensor("logits");
  if (logits.rank() != 2 || logits.shape()[1] == 0) {
    fail(ErrorKind::kUnsupported, "output 'logits' must be [batch,tokens,vocabulary]");
  }
  return logits.dtype() == DType::kFloat32 ? logits : convert(logits, DType::kFloat32);
}

}  // namespace tensorgraft
