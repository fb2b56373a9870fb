#pragma once

#include <string>
#include <utility>
#include <vector>

#include "tensorgraft/session.h"

namespace tensorgraft::profiling {

/// What was profiled and how, as far as a summary needs to know it.
struct Subject {
  struct Input {
    std::string name;
    Shape shape;              ///< As it was fed.
    bool is_dynamic = false;  ///< Whether the model leaves any of its sizes open.
    bool has_batch = false;   ///< Whether it leaves the first one open.
  };

  /// Whether suggestions are lines of Python, and not commands for a shell.
  bool is_for_python = false;
  std::string model;  ///< As the user named it. Empty for a Graph.
  std::string file;   ///< Where that lies on this machine.
  /// The command's options that a suggested command must repeat. A flag has no value.
  std::vector<std::pair<std::string, std::string>> arguments;

  SessionOptions options;  ///< With the number of threads that were used.
  int cpus = 1;            ///< That the process may use.
  std::vector<Input> inputs;
  std::vector<std::string> guessed;  ///< The dimensions that nobody gave a size, and that were taken as 1.
  std::vector<NearMiss> near_misses;
};

/// All that the Session and its feeds tell.
Subject subject_of(const Session& session, const Feeds& feeds);

}  // namespace tensorgraft::profiling
