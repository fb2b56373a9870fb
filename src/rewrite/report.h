#pragma once

#include <map>
#include <string>
#include <vector>

namespace tensorgraft {

/// A place where a pass found its pattern and still had to leave the graph alone.
struct NearMiss {
  std::string pass;
  std::string node;  ///< The path of the pattern's last node.
  std::string reason;
};

struct RewriteReport {
  std::map<std::string, int> fired;  ///< How often, by the name of the pass.
  std::vector<NearMiss> near_misses;
};

}  // namespace tensorgraft
