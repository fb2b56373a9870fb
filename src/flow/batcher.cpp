#include "flow/batcher.h"

#include <utility>

#include "core/fail.h"

namespace tensorgraft::flow {

Batcher::Batcher(std::string stage, Batching options)
    : stage_(std::move(stage)), options_(std::move(options)) {
  const Batching& batch = options_;
  if (batch.size < 1) fail("stage '{}': a batch must hold at least one row, not {}", stage_, batch.size);
  if (batch.stride < 0 || batch.stride > batch.size) {
    fail("stage '{}': the stride must be from 0 to the size, {}, but is {}", stage_, batch.size,
         batch.stride);
  }
  if (!batch.merge && (batch.stride != 0 || batch.span_of || batch.timeout == kForever)) {
    fail("stage '{}': only a merging batch may slide, follow spans or wait for ever", stage_);
  }
  if (batch.window < 0 || (batch.window > 0 && (!batch.span_of || batch.stride != 0))) {
    fail("stage '{}': a time window needs `span_of`, a length that is not negative, and no stride", stage_);
  }
}

bool Batcher::closes_window(const Row& row) {
  const Span span = options_.span_of(row.items.front());
  if (span.closes && span.start == span.end) return true;
  if (span.end < span.start) fail("an item ends at {}, before its start at {}", span.end, span.start);
  if (!rows_.empty() && span.start < covered_.end) {
    fail("an item starts at {}, before the last one's end at {}", span.start, covered_.end);
  }
  covered_ = {rows_.empty() ? span.start : covered_.start, span.end};
  if (options_.window == 0) return span.closes;
  const uint64_t length = static_cast<uint64_t>(covered_.end) - static_cast<uint64_t>(covered_.start);
  if (length > options_.window) {
    fail("the items from {} to {} overshoot the window of {}", covered_.start, covered_.end, options_.window);
  }
  return span.closes || length == options_.window;
}

void Batcher::add(Row row) {
  latest_ = row.request;
  if (!row.failure && options_.span_of) {
    try {
      complete_ = closes_window(row);
    } catch (const std::exception& error) {
      row = failed_row(row.request, stage_, error.what());
      rows_.clear();
      fresh_ = false;
    }
  }
  if (row.failure) {
    // Rows that keep their own requests have to leave before a later failure does.
    complete_ = fresh_ && !options_.merge;
    failed_ = std::move(row);
    return;
  }
  if (!std::exchange(fresh_, true)) due_ = deadline_after(options_.timeout);
  rows_.push_back(std::move(row));
  complete_ |= rows_.size() == options_.size;
}

std::vector<Row> Batcher::take(bool ended) {
  std::vector<Row> rows;
  if (failed_ && !complete_) {
    rows.push_back(*std::exchange(failed_, std::nullopt));
    return rows;
  }
  if (!fresh_ || (!complete_ && !ended && Clock::now() < due_)) return rows;
  rows.swap(rows_);
  if (rows.size() == options_.size && options_.stride > 0)
    rows_.assign(rows.begin() + options_.stride, rows.end());
  fresh_ = complete_ = false;
  if (options_.merge) {
    for (Row& row : rows) row.request = latest_;
  }
  return rows;
}

Deadline Batcher::deadline() const {
  if (!has_room()) return kAtOnce;
  return fresh_ ? due_ : kNever;
}

int64_t Batcher::done() const {
  if (fresh_ && !options_.merge) return rows_.front().request - 1;
  return fresh_ || failed_ ? latest_ - 1 : kEnd;
}

int64_t Batcher::last_step(int stage) const {
  if (fresh_) return step_before(rows_.front().origin, stage);
  return failed_ ? step_before(failed_->origin, stage) : kEnd;
}

}  // namespace tensorgraft::flow
