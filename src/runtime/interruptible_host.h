#pragma once

#include <functional>

#include "ops/kernel.h"

namespace tensorgraft {

/// A Host that stops the run when the caller's `RunOptions::interrupted` says so.
class InterruptibleHost : public Host {
 public:
  InterruptibleHost(Threads threads, const std::function<bool()>& interrupted)
      : Host(threads), interrupted_(&interrupted) {}

  void poll() final {
    if (*interrupted_ && (*interrupted_)()) fail(ErrorKind::kInterrupted, "the run was interrupted");
  }

 private:
  const std::function<bool()>* interrupted_;
};

}  // namespace tensorgraft
