#pragma once

namespace tensorgraft {

/// While it lives, bounds the work that kernels may start from this thread, in simple operations on one
/// element. Unlike a deadline, it gives the same answer on every machine. Outer limits hold too.
class WorkLimit {
 public:
  explicit WorkLimit(double operations);
  WorkLimit(const WorkLimit&) = delete;
  WorkLimit& operator=(const WorkLimit&) = delete;
  ~WorkLimit();

  double spent() const { return spent_; }

 private:
  friend void announce_work(double operations);

  double most_;
  double spent_ = 0;
  WorkLimit* outer_;
};

/// Lifts the calling thread's limits for as long as it lives.
class NoWorkLimit {
 public:
  NoWorkLimit();
  NoWorkLimit(const NoWorkLimit&) = delete;
  NoWorkLimit& operator=(const NoWorkLimit&) = delete;
  ~NoWorkLimit();

 private:
  WorkLimit* lifted_;
};

/// Throws if this much more work would pass a limit. It counts for `pace` too.
/// `Threads::for_ranges` announces its own, so a kernel calls this only for work that can far exceed both
/// that and the size of its tensors.
void announce_work(double operations);

}  // namespace tensorgraft
