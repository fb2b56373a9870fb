#pragma once

// Ctrl-C for work that releases the GIL.

#include <chrono>
#include <exception>
#include <functional>

#include "core/function_ref.h"
#include "core/threads/watch.h"
#include "gil.h"

namespace tensorgraft::python {

/// Runs Python's signal handlers now and then, for a thread that has released the GIL.
class SignalWatch {
 public:
  /// Whether a handler has raised an exception.
  bool raised() {
    if (error_) return true;
    if (Clock::now() < next_) return false;
    const HeldGil acquired;
    try {
      if (PyErr_CheckSignals() < 0) throw nb::python_error();
      // Handlers run on the main thread alone, so no other need take the GIL again.
      next_ = is_main_thread() ? Clock::now() + kInterval : Clock::time_point::max();
    } catch (const nb::python_error&) {
      error_ = std::current_exception();
    }
    return error_ != nullptr;
  }

  void rethrow_if_raised() const {
    if (error_) std::rethrow_exception(error_);
  }

 private:
  using Clock = std::chrono::steady_clock;
  /// Taking the GIL from a busy thread costs 5 ms, so this loses a tenth of a run at worst.
  static constexpr std::chrono::milliseconds kInterval{50};

  static bool is_main_thread() {
    const nb::object main = nb::module_::import_("threading").attr("main_thread")();
    return main.attr("ident").equal(nb::int_(PyThread_get_thread_ident()));
  }

  Clock::time_point next_ = Clock::now() + kInterval;
  std::exception_ptr error_;
};

/// Does the work without the GIL. What a signal handler raised meanwhile takes the place of its error.
inline void run_released(const SignalWatch& signals, FunctionRef<void()> work) {
  try {
    const ReleasedGil released;
    work();
  } catch (const Error&) {
    signals.rethrow_if_raised();
    throw;
  }
  signals.rethrow_if_raised();
}

/// The same, for work that takes no `interrupted` of its own.
inline void run_interruptibly(FunctionRef<void()> work) {
  SignalWatch signals;
  const std::function<bool()> interrupted = [&signals] { return signals.raised(); };
  run_released(signals, [&] {
    const Watch watch(interrupted);
    work();
  });
}

}  // namespace tensorgraft::python
