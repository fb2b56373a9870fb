#pragma once

#include <functional>

#include "core/budget.h"
#include "ops/kernel.h"

namespace tensorgraft {

/// A Host that stops the run when the caller's `RunOptions::interrupted` says so, or its time is up.
class InterruptibleHost : public Host {
 public:
  InterruptibleHost(Threads threads, const std::function<bool()>& interrupted)
      : Host(threads), interrupted_(&interrupted) {}

  void poll() final {
    if (budget_ != nullptr) budget_->check_time();
    if (*interrupted_ && (*interrupted_)()) fail(ErrorKind::kInterrupted, "the run was interrupted");
  }

 private:
  const std::function<bool()>* interrupted_;
  const Budget* budget_ = Budget::current();
};

}  // namespace tensorgraft
