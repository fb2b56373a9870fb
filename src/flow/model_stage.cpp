#include <utility>

#include "core/fail.h"
#include "tensorgraft/flow.h"

namespace tensorgraft::flow {

std::vector<Port> Plan::add(const std::string& name, const Session& session, const std::vector<Port>& inputs,
                            StageOptions options) {
  std::vector<std::string> names;
  for (const ValueInfo& input : session.inputs()) {
    if (!input.has_default) names.push_back(input.name);
  }
  if (names.size() != inputs.size()) {
    fail("model '{}' has {} inputs but was given {}", name, names.size(), inputs.size());
  }
  options.outputs = static_cast<int>(session.outputs().size());
  const auto run = [session, names](Call& call) {
    const RunOptions until_stopped = {.interrupted = [&call] { return call.stopped(); }};
    for (int row = 0; row < call.rows(); ++row) {
      Feeds feeds;
      for (int input = 0; input < names.size(); ++input) {
        const auto* tensor = std::any_cast<Tensor>(&call.item(input, row));
        if (tensor == nullptr) fail("the item for input '{}' is not a Tensor", names[input]);
        feeds.emplace(names[input], *tensor);
      }
      int output = 0;
      for (const auto& result : session.run(feeds, until_stopped)) {
        call.emit(result.second.tensor(), output++, row);
      }
    }
  };
  return add(name, run, inputs, options);
}

}  // namespace tensorgraft::flow
