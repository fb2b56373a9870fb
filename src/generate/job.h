#pragma once

#include <exception>

#include "generate/model/sequence.h"
#include "generate/tokens/chooser.h"
#include "generate/tokens/draft_policy.h"

namespace tensorgraft {

/// What one step has done for a request.
struct Outcome {
  Update update;
  RequestCounts counts;  ///< Those of this step.
  std::exception_ptr error;

  bool is_last() const { return error || update.ending != Ending::kNotYet; }
};

/// What the thread that runs a step knows of a request.
struct Work {
  Chooser chooser;
  /// The target's cache has at most all but the last token; the draft's may lag.
  Text text;
  std::shared_ptr<const Feeds> inputs;
  DraftPolicy policy;
  /// Null until its prompt's turn comes.
  std::shared_ptr<Sequence> sequence;
  std::shared_ptr<Sequence> draft_sequence;
  int64_t cached_tokens = 0;
};

/// A request. All but its `work` and `on_update` is behind the Scheduler's lock.
struct Job {
  enum class Driver {
    kBackground,  ///< It runs whether or not anybody waits.
    kCaller,      ///< Its caller runs steps until it has ended.
    kPaced,       ///< It does not get far ahead of its reader.
  };

  bool has_ended() const { return error || all.ending != Ending::kNotYet; }

  Work work;
  Driver driver = Driver::kBackground;
  std::function<void()> on_update;

  Update all;
  std::vector<size_t> step_ends;  ///< The number of tokens after each step that gave some.
  RequestCounts counts;
  std::exception_ptr error;
  bool is_running = false;
  size_t steps_read = 0;
  bool is_end_read = false;
};

}  // namespace tensorgraft
