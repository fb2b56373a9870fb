#pragma once

#include "flow/inbox.h"

namespace tensorgraft::flow {

/// Gathers a stage's rows into calls. A failed row always goes alone. It does no locking.
class Batcher {
 public:
  /// Throws if the options make no sense.
  Batcher(std::string stage, Batching options);

  bool merges() const { return options_.merge; }

  /// Whether `add` may be called.
  bool has_room() const { return !complete_ && !failed_; }
  void add(Row row);
  /// The first row that it holds for a call, if any.
  const Row* front() const { return fresh_ ? &rows_.front() : nullptr; }

  /// The rows of the next call, or none yet. If `ended`, no more will be added.
  std::vector<Row> take(bool ended);

  /// When `take` will give rows even if none is added.
  Deadline deadline() const;
  /// The last request for which it holds nothing back.
  int64_t done() const;
  /// The same for the steps of a traced stage. A merging batch passes no origin on, and is not asked.
  int64_t last_step(int stage) const;

 private:
  /// Whether the row completes the time window. Throws if it does not fit.
  bool closes_window(const Row& row);

  std::string stage_;
  Batching options_;
  std::vector<Row> rows_;
  std::optional<Row> failed_;
  bool fresh_ = false;  ///< Whether any of `rows_` has yet to be in a call.
  bool complete_ = false;
  int64_t latest_ = 0;
  Span covered_;
  Deadline due_ = kNever;
};

}  // namespace tensorgraft::flow
