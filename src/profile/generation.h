#pragma once

#include <optional>

#include "profile/subject.h"

namespace tensorgraft::profiling {

/// The run of median length, and how far the others were from it.
struct Typical {
  Profile profile;
  double fastest = 0;
  double slowest = 0;

  /// There is at least one.
  static Typical of(std::vector<Profile> runs);
};

struct GenerationOptions {
  int64_t prompt_tokens = 0;  ///< 0 for 128, or as many as the model has room for.
  int64_t batch = 1;          ///< The texts that share a decoding step.
  int runs = 5;
};

/// The two halves of generating text, each after a run that binds and warms the caches.
struct GenerationProfile {
  Typical prompt;
  Typical step;
  int64_t prompt_tokens = 0;
  int64_t batch = 1;
  bool lacks_encoder = false;  ///< Whether zeros stood for the result of an encoder.
  Subject subject;
  OptimizeReport report;
};

/// Whether it has the inputs of a decoder with a KV cache.
bool is_decoder(const Graph& graph);

/// Runs a decoder as a Generator does, on made-up tokens. The timeout and the memory limit hold for each run.
/// Throws `kUnsupported` where a Generator would.
GenerationProfile profile_generation(const Graph& graph, const SessionOptions& session,
                                     const GenerationOptions& options, const RunOptions& limits = {});

}  // namespace tensorgraft::profiling
