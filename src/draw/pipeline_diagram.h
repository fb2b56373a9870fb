#pragma once

#include "draw/diagram.h"

namespace tensorgraft::draw {

/// An output of a stage, or with a stage of kNone an input of the pipeline.
struct Source {
  int stage = kNone;
  int output = 0;
};

struct Stage {
  std::string name;
  std::vector<Source> inputs;  ///< Of earlier stages.
  int outputs = 1;
  std::vector<std::string> notes;
  double busy_seconds = 0;
};

Diagram diagram_of(int inputs, const std::vector<Stage>& stages, const std::vector<Source>& outputs);

}  // namespace tensorgraft::draw
