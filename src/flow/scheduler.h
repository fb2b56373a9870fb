#pragma once

#include <condition_variable>
#include <mutex>

#include "flow/batcher.h"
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
  size_t failures_sent_ = 0;
  bool threw_ = false;
  Clock::time_point started_;
  Duration waited_{0};
};

/// Decides what runs when. It has no threads and calls no stage: the threads of a stage's replicas, which may
/// be C++'s or Python's, come to it for work. One lock covers it all, which is held for well under a
/// microsecond at a time and lets it tell a deadlock from slowness exactly.
class Scheduler {
 public:
  /// Stands for all outputs, paired by request.
  static constexpr int kEveryOutput = -1;

  explicit Scheduler(const Topology& topology);
  ~Scheduler();

  /// Takes the items, and sets `request`, only if it returns `kDone`.
  Status feed(std::vector<Item>& items, int64_t& request, Deadline deadline);
  /// Returns `kEnded` once the requests up to `through` have no more results. With `or_room`, it times out as
  /// soon as a feed would not have to wait.
  Status fetch(Result& result, Deadline deadline, int output = kEveryOutput, int64_t through = kEnd,
               bool or_room = false);
  void finish();
  /// Drops the work and the results of the requests up to `through`.
  void cancel(int64_t through);
  void stop();
  bool ended() const;
  std::vector<StageStats> stats() const;

  Status take(int stage, Job& job, Deadline deadline);
  /// Takes the item only if it returns `kDone`.
  Status emit(Job& job, Item& item, int output, int row, Deadline deadline);
  /// Sends the failure to every output, for each row that has not been answered.
  Status fail(Job& job, const std::shared_ptr<const Failure>& failure, Deadline deadline);
  void complete(Job& job);

 private:
  struct Node;
  using Lock = std::unique_lock<std::mutex>;

  Status send(Lock& lock, Job& job, Message& message, int output, Deadline deadline);
  void deliver(Node& node, int output, Message message);
  void advance(Node& node);
  void made_room(Node& node);
  std::optional<Row> next_row(Node& node, Deadline& look_again);
  bool is_deadlocked(const Node& join) const;
  const Node* feed_blocker() const;

  mutable std::mutex mutex_;
  /// The feed, the stages, and the outputs.
  std::vector<std::unique_ptr<Node>> nodes_;
  int64_t fed_ = 0;
  int64_t cancelled_ = 0;
  int64_t tickets_ = 0;
  int awaiting_room_ = 0;
  bool fed_partly_ = false;
  bool finished_ = false;
  bool stopped_ = false;
};

}  // namespace tensorgraft::flow
