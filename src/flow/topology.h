#pragma once

#include <limits>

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

/// How long a partial join waits for an item that may yet come. One that comes later is a row of its own.
struct Patience {
  Duration timeout = kForever;
  int most = std::numeric_limits<int>::max();  ///< The most items that wait for partners at an input.
  bool drops = false;                          ///< Whether an incomplete row is dropped.
};

/// Ways of taking items that the public interface does not offer.
struct Intake {
  bool overwrites = false;      ///< A full queue drops its oldest item, so its writer never waits.
  bool by_turns = false;        ///< The replicas take requests in turn, unless an item names its lane.
  bool pulls = false;           ///< A call starts with no items, once any waits, and takes what it likes.
  bool pairs_by_origin = true;  ///< If not, its join knows only the request of an item.
  Patience patience;
};

struct StageSpec {
  std::string name;
  std::vector<Source> inputs;
  StageOptions options;
  Intake intake;
};

/// The shape of a pipeline. Each stage reads only from those before it.
struct Topology {
  int inputs = 0;
  std::vector<StageSpec> stages;
  std::vector<Source> outputs;
  int capacity = 64;  ///< Of each output.
  bool may_ignore_outputs = false;
  bool keeps_callers_apart = true;  ///< If not, a result goes to whichever thread fetches next.
  Intake intake;                    ///< Of the outputs.
};

/// The pipeline's outputs, as a stage that reads them.
StageSpec outputs_of(const Topology& topology);

/// Throws unless the stage may come after `before`, which is the start of the topology's own list.
void check_stage(const Topology& topology, size_t before, const StageSpec& stage);

/// Throws unless every stage is sound and every port is wired.
void check(const Topology& topology);

}  // namespace tensorgraft::flow
