#pragma once

#include <chrono>
#include <cstddef>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "tensorgraft/devices.h"
#include "tensorgraft/graph.h"
#include "tensorgraft/limit_error.h"
#include "tensorgraft/optimize.h"
#include "tensorgraft/profile.h"
#include "tensorgraft/tensor.h"

namespace tensorgraft {

enum class Engine {
  kTuned,      ///< Rewrites the graph and runs it on SIMD kernels and threads.
  kReference,  ///< Runs the graph as written, on plain kernels.
};

/// What products may round their float32 operands to, where the hardware multiplies that faster. Sums and all
/// else stay float32.
enum class Precision {
  kFloat32,
  kBFloat16,  ///< On a CPU, only in products with constant weights.
  kFloat16,   ///< On a GPU only. Magnitudes over 65,504 become infinite.
  kTF32,      ///< On a GPU only. It has float32's range and float16's ten bits of fraction.
};

struct SessionOptions {
  int threads = 0;  ///< The most threads that one run uses; 0 for every CPU that the process may use.
  Engine engine = Engine::kTuned;
  Precision precision = Precision::kFloat32;
  /// "cpu", "cuda", "cuda:1", "opencl" and so on: see `devices`. What a device does not take runs on the CPU.
  std::string device = "cpu";
  /// Passes of the tuned engine to leave out, by the names that `Session::report` gives.
  std::vector<std::string> skip;
};

struct RunOptions {
  /// The values to return: any of the main graph's, by name. Empty for the graph's outputs.
  std::vector<std::string> outputs;

  /// Asked between steps, and every few milliseconds during a long one, always on the calling thread. If it
  /// returns true the run throws `kInterrupted`.
  std::function<bool()> interrupted;

  /// How long the run may take. After that it throws a LimitError, in the middle of a step too.
  std::optional<std::chrono::duration<double>> timeout;
  /// The most bytes that the run's intermediate values and results may hold at once; weights and feeds do not
  /// count. A run that needs more throws a LimitError before it takes them.
  std::optional<size_t> memory_limit;
};

using Feeds = std::map<std::string, Datum, std::less<>>;

/// The results of a run, in the order in which they were asked for.
class Outputs : public std::vector<std::pair<std::string, Datum>> {
 public:
  /// The tensor of that name. Throws if there is none.
  const Tensor& tensor(std::string_view name) const;
};

/// A value in the host's memory, or a tensor in a GPU's.
using Placed = std::variant<Datum, DeviceTensor>;
using PlacedFeeds = std::map<std::string, Placed, std::less<>>;
using PlacedOutputs = std::vector<std::pair<std::string, Placed>>;

/// Where a run leaves its tensors. Strings and sequences, and all results of a CPU, are the host's.
enum class Results { kOnHost, kOnDevice };

/// A graph made ready to run. Later edits of the graph do not reach it. Any number of threads may call
/// `run` at once.
class Session {
 public:
  explicit Session(const Graph& graph, const SessionOptions& options = {});
  /// The same as loading the file first, but it starts sooner, as it packs weights straight from the file.
  explicit Session(const std::filesystem::path& path, const SessionOptions& options = {});

  const std::vector<ValueInfo>& inputs() const;
  const std::vector<ValueInfo>& outputs() const;
  int threads() const;

  /// A copy of the graph that it was made from, which shares the weights, and the options that it was given.
  Graph graph() const;
  const SessionOptions& options() const;
  /// What the tuned engine's passes did to the graph, and what they nearly did. It is empty on the reference
  /// one.
  const OptimizeReport& report() const;

  /// Feeds are read in place and never written. The results share no memory with them or the Session.
  Outputs run(const Feeds& feeds, const RunOptions& options = {}) const;
  /// The same, with feeds and results that may lie on the Session's GPU. It returns when the GPU has
  /// finished.
  PlacedOutputs run_placed(const PlacedFeeds& feeds, Results results, const RunOptions& options = {}) const;

  /// Runs once on the tuned engine and times each step. The first run at a size also pays for binding.
  Profile profile(const Feeds& feeds, const RunOptions& options = {}) const;
  /// The same, for a caller that also wants the results of that run.
  Outputs run_and_profile(const Feeds& feeds, Profile& profile, const RunOptions& options = {}) const;

 private:
  class State;
  std::shared_ptr<State> state_;
};

}  // namespace tensorgraft
