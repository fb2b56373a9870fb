#pragma once

#include <atomic>
#include <condition_variable>
#include <list>
#include <mutex>
#include <thread>

#include "generate/stepper.h"

namespace tensorgraft {

using Jobs = std::vector<std::shared_ptr<Job>>;

/// The requests of one Generator, and who runs its steps. While any runs in the background a thread of its
/// own does. Otherwise a caller that is waiting does, for all the others too.
class Scheduler : public std::enable_shared_from_this<Scheduler> {
 public:
  Scheduler(const Graph& target, const std::optional<Graph>& draft, const GeneratorOptions& options)
      : stepper_(target, draft, options), max_batch_(options.max_batch) {}

  const Stepper& stepper() const { return stepper_; }
  GeneratorStatistics statistics();

  /// The jobs can run from now on.
  void add(const Jobs& jobs);
  /// Ends those that have not ended.
  void cancel(const Jobs& jobs) noexcept;

  /// Returns true once `is_ready` does, which is called under the lock, or false after `timeout`.
  bool wait(FunctionRef<bool()> is_ready,
            std::optional<std::chrono::duration<double>> timeout = std::nullopt);

 private:
  using Lock = std::unique_lock<std::mutex>;
  using Place = std::list<std::shared_ptr<Job>>::iterator;

  /// What is left to do after a turn, once the lock has been let go.
  struct Aftermath {
    std::vector<Outcome> outcomes;  ///< Letting go of an error may run a user's code.
    Jobs gained;
    Jobs ended;
    std::exception_ptr stop;  ///< Why the calling thread's work was stopped.
  };

  bool is_orphaned() const;
  Lock locked();
  bool is_stepping() const { return stepping_thread_ != std::thread::id(); }
  Place take_out(Place place, Jobs& ended);
  /// Takes out the jobs that have ended, and returns those for the next step.
  std::vector<Place> next_batch(Jobs& ended);
  /// The part of a turn that needs no lock.
  std::vector<Outcome> work_on(const std::vector<Place>& batch, Aftermath& after);
  /// Runs a step, unless it `only_tidies`. The lock is let go meanwhile.
  Aftermath take_turn(Lock& lock, bool only_tidies = false);
  void publish(Job& job, Outcome& outcome);
  void notify(Job& job);
  void run_in_background();

  Stepper stepper_;
  int64_t max_batch_;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::list<std::shared_ptr<Job>> jobs_;  ///< In the order in which they came.
  std::thread::id stepping_thread_;       ///< None between steps.
  bool has_worker_ = false;
  bool has_cancelled_ = false;
  int64_t background_jobs_ = 0;
  GeneratorStatistics totals_;
  /// The process in which a thread is at work, or 0. A child that is forked meanwhile has lost that thread.
  std::atomic<int> busy_process_ = 0;
};

}  // namespace tensorgraft
