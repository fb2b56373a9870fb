#include "generate/batch_cache.h"

#include <algorithm>

#include "core/arrays/convert.h"
#include "core/fail.h"
#include "generate/wanted_logits.h"

namespace tensorgraft {

BatchCache::BatchCache(const Decoder& decoder, size_t rows) : decoder_(&decoder) {
  for (const CacheSlot& slot : decoder.layout.cache)
    states_.emplace_back(slot.dtype, Shape{static_cast<int64_t>(rows), slot.heads, 0, slot.size},
                         FedStates::kAxis);
}

Feeds BatchCache::feeds_for(const Request& request) const {
  const std::vector<RowFeed>& rows = request.rows;
  const int64_t past = request.past;
  const int64_t width = request.width;
  const int64_t batch = std::ssize(rows);
  Ints ids(batch * width);
  Ints positions(batch * width);
  Ints mask(batch * (past + width), 1);
  Ints wanted;
  // Padding comes after a row's tokens, where the causal mask hides it from them.
  for (int64_t row = 0; row < batch; ++row) {
    const int64_t count = std::ssize(rows[row].tokens);
    const int64_t length = this->length(request.first_row + row);
    for (int64_t i = 0; i < count; ++i) {
      ids[row * width + i] = rows[row].tokens[i];
      positions[row * width + i] = length + i;
      if (i >= count - rows[row].wanted) wanted.insert(wanted.end(), {row, i});
    }
    std::fill_n(mask.begin() + row * (past + width) + length, past - length, 0);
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
  feeds.emplace(kWantedInput, Tensor::of({std::ssize(wanted) / 2, 1, 2}, wanted));
  return feeds;
}

BatchCache::Result BatchCache::run(Request request) {
  Outputs outputs = decoder_->session.run(
      feeds_for(request), states_,
      {static_cast<int64_t>(request.first_row), std::ssize(request.rows), request.past, request.width});
  const Tensor logits = outputs.tensor("logits");
  if (logits.rank() != 3 || logits.shape()[2] == 0) {
    fail(ErrorKind::kUnsupported, "output 'logits' must be [batch,tokens,vocabulary]");
  }
  return {std::move(request), std::move(outputs),
          convert(logits, DType::kFloat32).reshaped({logits.shape()[0], logits.shape()[2]})};
}

void BatchCache::keep(const Result& result) {
  const Request& request = result.request;
  for (size_t slot = 0; slot < states_.size(); ++slot) {
    State& state = states_[slot];
    auto row = static_cast<int64_t>(request.first_row);
    for (const RowFeed& feed : request.rows) {
      const int64_t end = state.length(row);
      if (end != request.past && !decoder_->layout.cache[slot].closes_gaps)
        state.row(row).write(end, state.row(row), request.past, std::ssize(feed.tokens));
      state.set_length(row++, end + std::ssize(feed.tokens));
    }
  }
}

void BatchCache::roll_back(size_t row, int64_t length) {
  const auto index = static_cast<int64_t>(row);
  for (State& state : states_) state.set_length(index, std::min(state.length(index), length));
}

std::vector<Tensor> BatchCache::last_entries(size_t row) const {
  std::vector<Tensor> entries;
  for (size_t i = 0; i < states_.size(); ++i) {
    const CacheSlot& slot = decoder_->layout.cache[i];
    Tensor& entry = entries.emplace_back(slot.dtype, Shape{1, slot.heads, 1, slot.size});
    Row(slot.dtype, entry.shape(), FedStates::kAxis)
        .whole(entry.bytes(), 0)
        .write(0, states_[i].row(static_cast<int64_t>(row)), length(row) - 1, 1);
  }
  return entries;
}

}  // namespace tensorgraft
