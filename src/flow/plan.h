#pragma once

#include "flow/topology.h"

namespace tensorgraft::flow {

struct Plan::State {
  uint64_t id = 0;
  Topology topology;
  std::vector<StageFunction> functions;  ///< By stage.
};

}  // namespace tensorgraft::flow
