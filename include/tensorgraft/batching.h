#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "tensorgraft/session.h"

namespace tensorgraft {

struct BatchingOptions {
  int max_batch = 64;  ///< The most requests that are joined; 1 for none.
  int runs = 0;        ///< The batches that may run at once; 0 for a quarter of the threads, and at least 2.
  /// As in RunOptions, for each batch. A request fails only if it passes the limit on its own.
  std::optional<size_t> memory_limit;
};

struct BatchingStats {
  int64_t requests = 0;  ///< Those that have started.
  int64_t batches = 0;   ///< The runs that they took.
  int64_t queued = 0;
};

/// A model for many callers. Requests that wait together are joined, so that each weight is read once for all
/// of them. None waits while the model is idle, and they need not have the same shapes.
///
/// Only operators that by definition treat each row on its own see several requests. All the others run once
/// for each request. So a result differs from a Session's by rounding alone, and a request fails alone.
///
/// Any thread may call any member. It has threads of its own, so a forked child cannot use it.
class BatchingSession {
 public:
  /// Gets the results, or else the error. It is called once, on any thread, and must not throw.
  using Done = std::function<void(Outputs, std::exception_ptr)>;

  explicit BatchingSession(const Graph& graph, const SessionOptions& options = {},
                           const BatchingOptions& batching = {});
  /// Interrupts the requests that are left.
  ~BatchingSession();

  const std::vector<ValueInfo>& inputs() const;
  const std::vector<ValueInfo>& outputs() const;
  /// Whether the model has work that requests can share with profit. If not, each runs by itself.
  bool joins() const;
  BatchingStats stats() const;

  /// Copies the feeds and returns at once. Throws if they do not suit the model's inputs. Once `cancelled`
  /// returns true the work stops, and the error is `kInterrupted`. It is asked often, on any thread.
  void submit(const Feeds& feeds, Done done, std::function<bool()> cancelled = {}) const;

  /// Submits and waits. The other two are as in RunOptions, and the time in the queue counts.
  Outputs run(const Feeds& feeds, std::optional<std::chrono::duration<double>> timeout = std::nullopt,
              const std::function<bool()>& interrupted = {}) const;

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace tensorgraft
