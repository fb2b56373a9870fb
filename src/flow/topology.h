#pragma once

#include "tensorgraft/flow.h"

namespace tensorgraft::flow {

/// Stands for the pipeline's inputs where a stage's number is expected.
inline constexpr int kFeed = -1;

/// An output of a stage.
struct Source {
  int stage = kFeed;
  int output = 0;

  bool operator==(const Source&) const = default;
};

struct StageSpec {
  std::string name;
  std::vector<Source> inputs;
  StageOptions options;
};

/// The shape of a pipeline. Each stage reads only from those before it.
struct Topology {
  int inputs = 0;
  std::vector<StageSpec> stages;
  std::vector<Source> outputs;
  int capacity = 64;  ///< Of each output.
  bool may_ignore_outputs = false;
};

/// Throws unless the stage may come after `before`, which is the start of the topology's own list.
void check_stage(const Topology& topology, size_t before, const StageSpec& stage);

/// Throws unless every stage is sound and every port is wired.
void check(const Topology& topology);

}  // namespace tensorgraft::flow
