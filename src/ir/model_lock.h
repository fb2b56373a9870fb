#pragma once

// One thread at a time works on a model. Every public call that is given a graph or a handle holds a
// ModelLock, even one that only asks, as asking fills caches. Other threads wait their turn, but only for the
// library's own work: where the wait might never end they get an error.

#include <atomic>
#include <cstdint>
#include <vector>

#include "core/function_ref.h"

namespace tensorgraft {

struct Model;

/// Who has a model, and who waits for it. It is used through `ModelLock`.
class ModelMutex {
 private:
  friend class Busy;
  friend class ModelLock;
  struct Waiter;

  void lock();
  void unlock();
  void set_refusing(bool refusing);
  void recover_from_fork();

  std::atomic<uint64_t> holder_ = 0;  ///< A thread's number, or 0.
  std::atomic<int> writers_ = 0;      ///< How many of the holder's locks may change the model.
  int depth_ = 0;
  int refusals_ = 0;
  uint64_t forks_ = 0;
  bool is_torn_ = false;
  std::vector<Waiter*> waiters_;
};

/// Gives the calling thread the model for as long as it lives. Locks nest. Throws if another thread has the
/// model and is `Busy`, or was changing it when this process was forked.
class ModelLock {
 public:
  /// `kRead` promises to write nothing, not even a cache, so a forked child finds the model whole.
  enum Access { kWrite, kRead };

  explicit ModelLock(const Model& model, Access access = kWrite);
  ModelLock(const ModelLock&) = delete;
  ModelLock& operator=(const ModelLock&) = delete;
  ~ModelLock();

 private:
  ModelMutex& mutex_;
  Access access_;
};

/// Marks a stretch in which this thread runs a user's code or waits for another model. It may then be waiting
/// for any other thread, so one that wants a model of this thread's gets an error.
class Busy {
 public:
  Busy();
  Busy(const Busy&) = delete;
  Busy& operator=(const Busy&) = delete;
  ~Busy();

 private:
  std::vector<ModelMutex*> held_;
};

/// Has every wait for a model go through `around`, in which Python lets go of its own lock.
void wrap_model_waits(void (*around)(FunctionRef<void()> wait));

}  // namespace tensorgraft
