#pragma once

#include <deque>
#include <memory>
#include <vector>

#include "flow/inbox.h"

namespace tensorgraft::flow {

/// Whoever a request belongs to: a thread, or a stream of requests that shares its results with nobody.
struct Caller {
  std::deque<Row> results;   ///< Taken off the pipeline's outputs, and not yet fetched.
  int64_t last = 0;          ///< Its latest request.
  int64_t cancelled = 0;     ///< Its requests up to this one are not wanted.
  bool finished = false;     ///< It will feed no more.
  bool is_answered = false;  ///< It has finished, and has fetched all the results of its last request.

  bool is_thread = false;
  std::weak_ptr<void> life;  ///< Expires when the thread ends.
  bool just_fed = false;     ///< No fetch has ended since it fed.
  bool fetches = false;      ///< It has asked for results of its own.
  bool is_helped = false;    ///< Another thread has fetched for it.

  bool is_cancelled() const { return cancelled == last; }
  /// Whether it has results, or may get some, when the outputs are `done` with that request.
  bool is_owed(int64_t done) const { return last > done || !results.empty(); }
};

/// One call of `fetch`.
struct Claim {
  const Caller& caller;
  bool waits_for_ever;
  bool is_finished;  ///< Whether the pipeline's stream is.
  int64_t done;      ///< The last request that the outputs are done with.
};

/// Knows whose each request is, and who may fetch its results. It does no locking.
class Callers {
 public:
  /// Unless `are_apart`, all threads count as one.
  explicit Callers(bool are_apart) : are_apart_(are_apart) {}

  const std::shared_ptr<Caller>& this_thread(int64_t done);
  void record(const std::shared_ptr<Caller>& caller, int64_t request, int64_t done);

  /// Hands a result to its owner, which it returns.
  const Caller& set_aside(Row row);
  /// Who holds the result that the claim gets next, if anybody does yet.
  Caller* holder(const Claim& claim, Caller& own) const;
  /// Whether a result that the claim may get is still in the pipeline.
  bool is_pending(const Claim& claim) const;
  /// Whether the pipeline holds requests whose results no fetch on behalf of `caller` would take.
  bool has_rivals(const Caller& caller, int64_t done) const;

  void cancel(Caller& caller);
  bool is_cancelled(int64_t request) const {
    return request <= cancelled_ && request <= owner(request).cancelled;
  }
  /// The last request up to which all are done or cancelled.
  int64_t unwanted(int64_t done) const;
  /// Drops the results that threads have not fetched.
  void clear();

 private:
  /// Consecutive requests of one caller.
  struct Run {
    int64_t last;
    std::shared_ptr<Caller> caller;
  };

  Caller& owner(int64_t request) const;

  bool are_apart_;
  std::vector<std::shared_ptr<Caller>> threads_;
  std::deque<Run> runs_;
  int64_t cancelled_ = 0;  ///< No later request is.
};

}  // namespace tensorgraft::flow
