#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "tensorgraft/session.h"

namespace tensorgraft {

struct RandomFeedOptions {
  uint64_t seed = 0;
  /// By an input's name its shape, or by a dynamic dimension's name its one size.
  std::map<std::string, Shape> shapes;
};

struct RandomFeeds {
  Feeds feeds;
  /// The dynamic dimensions that nothing gave a size, and that were taken as 1.
  std::vector<std::string> guessed;
};

/// Makes a feed for each input that is not in `given` and has no default. The values suit what reads them,
/// so that the model runs: indices stay within their table, and masks and counts are ones. An input's values
/// depend on the seed and its name, and not on the other inputs.
RandomFeeds random_feeds(const Graph& graph, const Feeds& given, const RandomFeedOptions& options);

}  // namespace tensorgraft
