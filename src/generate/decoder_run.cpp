#include "generate/decoder_run.h"

#include <algorithm>

#include "core/arrays/dtypes.h"
#include "core/arrays/shape.h"

namespace tensorgraft {
namespace {

/// The rows of several matrices, one after another.
Tensor joined(const std::vector<Tensor>& parts, int64_t columns) {
  if (parts.size() == 1) return parts[0];
  int64_t rows = 0;
  for (const Tensor& part : parts) rows += part.shape()[0];
  Tensor whole(DType::kFloat32, {rows, columns});
  std::byte* to = whole.bytes();
  for (const Tensor& part : parts) to = std::copy_n(part.bytes(), part.byte_size(), to);
  return whole;
}

}  // namespace

/// The choices that hold for one row of a run.
std::string DecoderRun::choices_in(const BatchCache::Result& result, size_t index, bool with_floats) const {
  std::string bytes;
  for (const ChoiceOutput& choice : decoder_->layout.choices) {
    const Tensor& chosen = result.outputs.tensor(choice.name);
    if (!with_floats && is_float(chosen.dtype())) continue;
    const size_t size = chosen.byte_size() / (choice.is_for_each_row ? result.request.rows.size() : 1);
    bytes.append(reinterpret_cast<const char*>(chosen.bytes()) + (choice.is_for_each_row ? index * size : 0),
                 size);
  }
  return bytes;
}

/// Whether the rows can be expected to make the same choices in one run as they last made alone.
bool DecoderRun::may_share(size_t first_row, const std::vector<RowFeed>& rows) const {
  if (decoder_->layout.has_hidden_choices || (rows.size() > 1 && decoder_->layout.has_fixed_batch))
    return false;
  const Choices* common = nullptr;
  for (size_t i = 0; i < rows.size() && !decoder_->layout.choices.empty(); ++i) {
    if (rows[i].tokens.empty()) continue;
    const Choices& own = choices_[first_row + i];
    if (!own.are_steady || own.length > length(first_row + i) + 1) return false;
    if (common != nullptr && common->bytes != own.bytes) return false;
    common = &own;
  }
  return true;
}

/// Gives nothing, and leaves the cache as it was, unless each row would get the same logits alone.
std::optional<Tensor> DecoderRun::feed_together(size_t first_row, const std::vector<RowFeed>& rows) {
  if (!may_share(first_row, rows)) return std::nullopt;
  BatchCache::Request request = {first_row, rows};
  for (size_t i = 0; i < rows.size(); ++i) {
    request.past = std::max(request.past, length(first_row + i));
    request.width = std::max(request.width, std::ssize(rows[i].tokens));
  }
  bool is_ragged = false;
  for (size_t i = 0; i < rows.size(); ++i) {
    is_ragged |= !rows[i].tokens.empty() &&
                 (length(first_row + i) != request.past || std::ssize(rows[i].tokens) != request.width);
  }
  // While the sizes stay the same from step to step, the engine need not bind the model again.
  constexpr int64_t kSizeStep = 32;
  const int64_t rounded = round_up(request.past, kSizeStep);
  const int64_t most = decoder_->layout.positions.value_or(INT64_MAX);
  if (rounded > 0 && decoder_->ignores_gaps(rounded + request.width, is_ragged)) {
    request.past = rounded;
  } else if (request.past + request.width > most ||
             (is_ragged && !decoder_->ignores_gaps(request.past + request.width, true))) {
    return std::nullopt;
  }
  const BatchCache::Result result = cache_.run(std::move(request));
  // A choice that is the same for a shorter text and for a longer one holds for those between.
  bool is_valid = true;
  for (size_t i = 0; i < rows.size() && !decoder_->layout.choices.empty(); ++i) {
    Choices& own = choices_[first_row + i];
    if (!rows[i].tokens.empty() && choices_in(result, i) != own.bytes) is_valid = own.are_steady = false;
  }
  if (!is_valid) return std::nullopt;
  cache_.keep(result);
  return result.logits;
}

/// Adds the row's tokens up to `end` to its cache, in a run of their own.
BatchCache::Result DecoderRun::run_alone(size_t row, int64_t end) {
  const int64_t past = length(row);
  const RowFeed feed = {std::span(texts_[row]).subspan(past, end - past), 1};
  BatchCache::Result result = cache_.run({row, {feed}, past, end - past});
  cache_.keep(result);
  return result;
}

Tensor DecoderRun::feed_alone(size_t row, int64_t end) {
  const BatchCache::Result result = run_alone(row, end);
  Choices& own = choices_[row];
  Choices now = {choices_in(result, 0), choices_in(result, 0, false), end};
  now.are_steady = !own.bytes || own.bytes == now.bytes;
  const bool has_switched = own.bytes && own.switches != now.switches;
  own = std::move(now);
  if (!has_switched || !rereads_) return result.logits;
  // Keys that one table has rotated mean nothing to queries from another, so the text is read again.
  cache_.roll_back(row, 0);
  const BatchCache::Result again = run_alone(row, end);
  rereads_ = choices_in(again, 0, false) == own.switches;
  return again.logits;
}

Tensor DecoderRun::feed(const std::vector<RowFeed>& rows) {
  for (size_t row = 0; row < rows.size(); ++row) {
    texts_[row].resize(length(row));
    texts_[row].insert(texts_[row].end(), rows[row].tokens.begin(), rows[row].tokens.end());
  }
  if (std::optional<Tensor> logits = feed_together(0, rows)) return *logits;
  std::vector<Tensor> parts;
  for (size_t row = 0; row < rows.size(); ++row) {
    if (rows[row].tokens.empty()) continue;
    if (std::optional<Tensor> logits = rows.size() > 1 ? feed_together(row, {rows[row]}) : std::nullopt) {
      parts.push_back(*logits);
      continue;
    }
    const int64_t all = std::ssize(texts_[row]);
    for (int64_t end = all + 1 - rows[row].wanted; end <= all; ++end) parts.push_back(feed_alone(row, end));
  }
  return joined(parts, decoder_->vocabulary_size);
}

}  // namespace tensorgraft
