#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "cli/command.h"
#include "cli/import_arguments.h"
#include "cli/json.h"
#include "cli/terminal.h"
#include "profile/generation.h"
#include "tensorgraft/session.h"
#include "verify/random_feeds.h"

namespace tensorgraft::cli {

/// The options of every command that runs a model.
struct WorkloadArguments {
  std::string model;
  ImportArguments import;
  std::vector<std::string> inputs;
  std::vector<std::string> shapes;
  uint64_t seed = 0;
  std::vector<std::string> outputs;
  std::vector<std::string> plugins;
  std::string engine = "tuned";
  std::string precision = "f32";
  std::string device = "cpu";
  std::vector<std::string> skip;
  int threads = 0;
  double timeout = -1;  ///< In seconds; negative for none.
  std::string memory_limit;
  bool json = false;

  /// The options that set these members, followed by the command's own.
  std::vector<Option> options(const std::vector<Option>& own);

  SessionOptions session_options() const;
  /// With these, Ctrl-C stops a run while an InterruptScope lives.
  RunOptions run_options() const;
  /// Sets the model, the engine and so on in a JSON object. `threads_used` is never 0.
  void add_settings(Json& object, int threads_used) const;
};

struct LoadedModel {
  Graph graph;
  std::string file;
  double milliseconds = 0;
};

/// Loads the plug-ins, and then the model in `file`.
LoadedModel load_model(const WorkloadArguments& arguments, const std::string& file);

/// "a,b" and "c" as three names.
std::vector<std::string> split_at_commas(const std::vector<std::string>& arguments);

class Stopwatch {
 public:
  double milliseconds() const {
    return std::chrono::duration<double, std::milli>(Clock::now() - start_).count();
  }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_ = Clock::now();
};

/// A model that is loaded, compiled and given its inputs. While it lives, Ctrl-C stops a run.
class Workload {
 public:
  explicit Workload(const WorkloadArguments& arguments)
      : Workload(arguments, load_model(arguments, arguments.model)) {}
  Workload(const WorkloadArguments& arguments, const LoadedModel& model);

  Outputs run() const;
  /// The run of median length, after one that binds and warms the caches.
  profiling::Typical typical_profile(int runs) const;
  profiling::Subject subject() const;

  const OptimizeReport& report() const { return session_->report(); }
  int threads() const { return session_->threads(); }

  double load_milliseconds() const { return load_milliseconds_; }
  double compile_milliseconds() const { return compile_milliseconds_; }
  /// "tuned engine, 2 threads"
  std::string settings_text() const;

  void print_inputs() const;
  /// The object with the model, the settings and the inputs added, for the command to add its results to.
  Json json(Json object = Json::object()) const;

 private:
  const WorkloadArguments& arguments_;
  InterruptScope interrupt_scope_;
  std::optional<Session> session_;
  Feeds feeds_;
  RandomFeeds random_;
  RunOptions run_options_;
  double load_milliseconds_ = 0;
  double compile_milliseconds_ = 0;
};

}  // namespace tensorgraft::cli
