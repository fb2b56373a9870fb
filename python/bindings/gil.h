#pragma once

// Guards for the GIL. nanobind's own abort the process if Python exits while a daemon thread is inside one.

#include <chrono>
#include <thread>

#include "bindings.h"
#include "core/fail.h"

namespace tensorgraft::python {

/// Python ends a daemon thread that wants the GIL during its exit by unwinding the thread's stack, and our
/// frames would then free Python objects without the GIL. This makes such a thread sleep instead. `call` must
/// not throw.
template <class Call>
auto outliving_exit(Call call) {
  struct Trap {
    bool is_set = true;
    ~Trap() {
      while (is_set) std::this_thread::sleep_for(std::chrono::hours(1));
    }
  } trap;
  const auto result = call();
  trap.is_set = false;
  return result;
}

inline bool holds_gil() {
#ifdef Py_LIMITED_API
  // The stable ABI lacks PyGILState_Check. From Python 3.12 on, this asks about the calling thread alone.
  return PyThreadState_GetDict() != nullptr;
#else
  return PyGILState_Check() != 0;
#endif
}

class HeldGil {
 public:
  HeldGil() {
    if (Py_IsInitialized() == 0) fail(ErrorKind::kInterrupted, "Python is exiting");
    state_ = outliving_exit([] { return PyGILState_Ensure(); });
  }
  HeldGil(const HeldGil&) = delete;
  HeldGil& operator=(const HeldGil&) = delete;
  ~HeldGil() { PyGILState_Release(state_); }

 private:
  PyGILState_STATE state_;
};

class ReleasedGil {
 public:
  ReleasedGil() : thread_(PyEval_SaveThread()) {}
  ReleasedGil(const ReleasedGil&) = delete;
  ReleasedGil& operator=(const ReleasedGil&) = delete;
  ~ReleasedGil() {
    outliving_exit([this] {
      PyEval_RestoreThread(thread_);
      return true;
    });
  }

 private:
  PyThreadState* thread_;
};

}  // namespace tensorgraft::python
