#pragma once

#include "generate/scheduler.h"

namespace tensorgraft {

/// Some jobs, which are cancelled when this goes.
class Submission {
 public:
  Submission(std::shared_ptr<Scheduler> owner, Jobs own)
      : scheduler(std::move(owner)), jobs(std::move(own)) {}
  Submission(const Submission&) = delete;
  Submission& operator=(const Submission&) = delete;
  ~Submission() { scheduler->cancel(jobs); }

  /// Waits until each job has ended or `is_ready`, and throws the first one's error that does not.
  void wait_for_each(FunctionRef<bool(const Job&)> is_ready) const;

  const std::shared_ptr<Scheduler> scheduler;
  const Jobs jobs;
};

class Generation::State {
 public:
  State(std::shared_ptr<Scheduler> scheduler, Jobs jobs);

  bool is_done() const;
  /// Waits for one more step of each row, or with `to_the_end` for all, and returns what they have gained.
  std::vector<Tokens> advance(bool to_the_end);

  GenerationProgress progress;

 private:
  std::vector<Tokens> read(bool to_the_end);

  Submission submission_;
  bool has_begun_ = false;
  std::exception_ptr failure_;
};

}  // namespace tensorgraft
