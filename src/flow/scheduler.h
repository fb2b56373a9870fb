#pragma once

#include <atomic>
#include <mutex>

#include "flow/batcher.h"
#include "flow/callers.h"
#include "flow/topology.h"

namespace tensorgraft::flow {

enum class Status {
  kDone,
  kTimedOut,  ///< The call may be repeated with the same arguments.
  kEnded,     ///< The stream is over, the pipeline has stopped or the request has been cancelled.
};

/// A call of a stage, from `take` to `complete`.
class Job {
 public:
  /// If the first has failed, it is the only one, and its failure is to be passed to `fail`.
  std::vector<Row> rows;

 private:
  friend class Scheduler;
  int stage_ = 0;
  int64_t ticket_ = 0;
  int emitted_row_ = -1;
  std::vector<int64_t> counts_;  ///< Of the items for that row, by output, if any have to be in step.
  size_t failures_sent_ = 0;
  bool threw_ = false;
  Clock::time_point started_;
  Duration waited_{0};
};

struct Feeding {
  std::shared_ptr<Caller> caller;  ///< Null for this thread.
  bool or_result = false;          ///< Whether a wait for room times out as soon as the caller has a result.

  // For a request whose items are fed in several calls:
  bool continues = false;  ///< The last feed said that more would follow, and this is it.
  bool more = false;       ///< The next feed may continue this one.
};

struct Fetching {
  std::shared_ptr<Caller> caller;  ///< Null for this thread.
  Deadline gives_up = kNever;      ///< The end of the whole wait, of which one call may be a slice.
};

/// Decides what runs when. It has no threads and calls no stage: the threads of a stage's replicas, which may
/// be C++'s or Python's, come to it for work. One lock covers it all, which is held for well under a
/// microsecond at a time and lets it tell a deadlock from slowness exactly.
class Scheduler {
 public:
  explicit Scheduler(const Topology& topology);
  ~Scheduler();

  /// Whether this process is a fork of the one that made it. It can then be neither used nor destroyed.
  bool is_inherited() const { return generation() != generation_; }
  /// Throws if it is.
  void check_process() const;

  /// Takes the items, and sets `request`, only if it returns `kDone`.
  Status feed(std::vector<Item>& items, int64_t& request, Deadline deadline, const Feeding& how = {});
  /// The next result for the caller, with the outputs paired by request.
  Status fetch(Row& result, Deadline deadline, const Fetching& how);
  /// The next item of one output, in a pipeline that does not keep its callers apart.
  Status fetch_one(int output, Row& result, Deadline deadline);
  void finish();
  /// Ends the stream of one caller that is not a thread.
  void finish(Caller& caller);
  /// Drops the work and the results of what the caller, or this thread, has fed so far.
  void cancel(Caller* caller);
  void stop();
  bool is_stopped() const { return stopped_; }
  /// Whether the pipeline has stopped or all the job's requests have been cancelled.
  bool is_unwanted(const Job& job) const;
  /// Whether this thread will get no more results.
  bool ended();
  std::vector<StageStats> stats() const;

  Status take(int stage, int replica, Job& job, Deadline deadline);
  /// For a stage that pulls: the next item of one input. What the job emits then belongs to that request.
  Status pull(Job& job, int input, Row& row, Deadline deadline);
  int waiting(int stage, int input) const;
  /// Whether the replica is working on a request that has been cancelled.
  bool works_in_vain(int stage, int replica) const;
  /// Takes the item only if it returns `kDone`. An empty one leaves a gap, which keeps the outputs in step.
  Status emit(Job& job, Item& item, int output, int row, Deadline deadline, int64_t lane = kAnyLane);
  /// Throws if the last row's items on outputs that a later stage pairs are not as many.
  void check_steps(const Job& job) const;
  /// Sends the failure to every output, for each row that has not been answered.
  Status fail(Job& job, const std::shared_ptr<const Failure>& failure, Deadline deadline);
  void complete(Job& job);

 private:
  struct Node;
  using Lock = std::unique_lock<std::mutex>;

  /// The number of forks that led to this process.
  static int generation();
  /// Takes the lock for a caller. Throws in a forked child.
  Lock enter() const;
  int64_t done() const;
  bool is_full(const Caller& caller) const;
  void wake_callers();
  bool set_aside(const Caller& mover, Deadline& look_again);
  void drop_through(int64_t request);
  bool is_cancelled(int64_t request) const { return request <= dropped_ || callers_.is_cancelled(request); }

  Status send(Lock& lock, Job& job, Message& message, int output, int row, Deadline deadline);
  void deliver(Node& node, int output, Message message);
  void advance(Node& node);
  void made_room(Node& node);
  std::optional<Row> next_row(Node& node, Deadline& look_again);
  std::vector<Row> next_call(Node& node, int replica, Deadline& look_again);
  bool waits_for(const Node& node, const Node& join, std::vector<const Node*>& path) const;
  bool starves_for(const Node& node, const Node& join, std::vector<const Node*>& path) const;
  const Node* feed_blocker() const;

  mutable std::mutex mutex_;
  /// The feed, the stages, and the outputs.
  std::vector<std::unique_ptr<Node>> nodes_;
  Callers callers_;
  int generation_ = generation();
  int64_t fed_ = 0;
  int64_t dropped_ = 0;  ///< The queues refuse the requests up to this one.
  int64_t tickets_ = 0;
  int awaiting_room_ = 0;  ///< Feeds that wait at the outputs.
  bool fed_partly_ = false;
  bool more_to_feed_ = false;  ///< Of the last request.
  bool finished_ = false;
  std::atomic<bool> stopped_ = false;
  std::atomic<int64_t> last_cancelled_ = 0;  ///< Spares later requests the lock.
};

}  // namespace tensorgraft::flow
