#include "generate/batch_cache.h"

#include <cstring>

#include "core/convert.h"
#include "core/fail.h"
#include "core/strided_copy.h"

namespace tensorgraft {

void BatchCache::reserve(int64_t needed) {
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

Tensor BatchCache::rows_of(size_t slot, const Request& request) const {
  const Tensor& whole = storage_[slot];
  Shape shape = whole.shape();
  shape[0] = std::ssize(request.rows);
  return Tensor::borrow(whole.dtype(), std::move(shape),
                        whole.bytes() + request.first_row * (whole.byte_size() / lengths_.size()),
                        whole.owner());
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
    const int64_t length = lengths_[request.first_row + row];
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
  feeds.emplace(kWantedInput, Tensor::of({std::ssize(wanted) / 2, 2}, wanted));
  feeds.emplace(kFilledInput, Tensor(DType::kInt64, {past, 0}));
  for (size_t i = 0; i < storage_.size(); ++i)
    feeds.emplace(decoder_->layout.cache[i].input, rows_of(i, request));
  return feeds;
}

BatchCache::Result BatchCache::run(Request request) {
  reserve(request.past + request.width);
  Outputs outputs = decoder_->session.run(feeds_for(request));
  const Tensor logits = outputs.tensor("logits");
  if (logits.rank() != 2 || logits.shape()[1] == 0) {
    fail(ErrorKind::kUnsupported, "output 'logits' must be [batch,tokens,vocabulary]");
  }
  for (const CacheSlot& slot : decoder_->layout.cache) {
    const Shape expected = {std::ssize(request.rows), slot.heads, request.past + request.width, slot.size};
    if (slot.output.empty()) continue;
    const Tensor& present = outputs.tensor(slot.output);
    if (present.shape() == expected && present.dtype() == slot.dtype) continue;
    fail(ErrorKind::kUnsupported, "output '{}' must be {} but is {}", slot.output,
         describe(slot.dtype, expected), describe(present));
  }
  return {std::move(request), std::move(outputs), convert(logits, DType::kFloat32)};
}

/// Moves each row's new entries to its own end, from where the model has put them.
void BatchCache::settle(size_t slot, const Result& result) {
  const Request& request = result.request;
  const CacheSlot& layout = decoder_->layout.cache[slot];
  Tensor storage = rows_of(slot, request);
  const Tensor& source = layout.output.empty() ? storage : result.outputs.tensor(layout.output);
  const size_t entry_bytes = layout.size * size_of(layout.dtype);
  for (int64_t row = 0; row < std::ssize(request.rows); ++row) {
    const int64_t end = lengths_[request.first_row + row];
    const int64_t start = layout.closes_gaps ? end : request.past;
    if (layout.output.empty() && start == end) continue;
    for (int64_t head = row * layout.heads; head < (row + 1) * layout.heads; ++head) {
      std::memmove(storage.bytes() + (head * capacity_ + end) * entry_bytes,
                   source.bytes() + (head * source.shape()[2] + start) * entry_bytes,
                   request.rows[row].tokens.size() * entry_bytes);
    }
  }
}

void BatchCache::keep(const Result& result) {
  for (size_t slot = 0; slot < storage_.size(); ++slot) settle(slot, result);
  size_t row = result.request.first_row;
  for (const RowFeed& feed : result.request.rows) lengths_[row++] += std::ssize(feed.tokens);
}

std::vector<Tensor> BatchCache::last_entries(size_t row) const {
  std::vector<Tensor> entries;
  for (size_t i = 0; i < storage_.size(); ++i) {
    const CacheSlot& slot = decoder_->layout.cache[i];
    Tensor& entry = entries.emplace_back(slot.dtype, Shape{slot.heads, slot.size});
    const int64_t first =
        (static_cast<int64_t>(row) * slot.heads * capacity_ + lengths_[row] - 1) * slot.size;
    StridedCopy(slot.dtype, entry.shape(), Ints{capacity_ * slot.size, 1}, dense_strides(entry.shape()))(
        storage_[i].bytes() + first * size_of(slot.dtype), entry.bytes());
  }
  return entries;
}

}  // namespace tensorgraft
