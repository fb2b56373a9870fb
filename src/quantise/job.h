#pragma once

#include <string>
#include <string_view>

#include "core/function_ref.h"
#include "core/threads/threads.h"
#include "ir/model.h"
#include "tensorgraft/quantize.h"
#include "verify/random_feeds.h"

namespace tensorgraft::quantise {

/// One call of `quantize`: its options and samples, and the means to run models on those.
class Job {
 public:
  /// Throws if an option is wrong, or a sample does not suit the model or holds a NaN.
  Job(const Graph& graph, const QuantizeOptions& options);

  const QuantizeOptions& options() const { return options_; }
  const Threads& threads() const { return threads_; }

  size_t sample_count() const { return options_.calibration ? options_.calibration->size() : 0; }
  /// Calls `use` with a sample, and puts the sample's name in front of its error.
  void with_sample(size_t index, FunctionRef<void(const Feeds&)> use) const;
  void for_each_sample(std::string_view activity, FunctionRef<void(size_t, const Feeds&)> use) const;
  /// Seeded inputs, of the sizes in the options.
  RandomFeeds made_up_feeds(const Graph& graph) const;

  Session compile(const Graph& graph) const;
  /// Reports progress, and throws if the caller has asked to stop.
  void show(std::string_view activity, size_t done = 0, size_t total = 0) const;

 private:
  const QuantizeOptions& options_;
  Threads threads_;
};

/// Calls `attempt`, and returns the message of its Error, if any. An interruption is thrown on.
std::optional<std::string> failure_of(FunctionRef<void()> attempt);

}  // namespace tensorgraft::quantise
