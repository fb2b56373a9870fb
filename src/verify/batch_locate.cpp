#include "verify/batch_locate.h"

#include <algorithm>

#include "core/arrays/dtypes.h"
#include "ops/registry.h"
#include "verify/batch_rows.h"
#include "verify/partial_run.h"

namespace tensorgraft {
namespace {

using ValueSet = PartialRun::ValueSet;

/// The values of one run are held together, so a large model is run in several parts.
constexpr double kMostBytesAtOnce = 32 << 20;

ValueSet values_behind(const Value* output) {
  ValueSet found;
  for (std::vector<const Value*> pending = {output}; !pending.empty();) {
    const Value* value = pending.back();
    pending.pop_back();
    if (value == nullptr || !found.insert(value).second || value->producer() == nullptr) continue;
    for (const Value* operand : value->producer()->operands()) pending.push_back(operand);
  }
  return found;
}

double bytes_of(const Type& type) {
  constexpr double kGuess = 1 << 20;
  if (!type.is_static()) return kGuess;
  return static_cast<double>(size_of(type.dtype)) * static_cast<double>(product(*type.shape).value());
}

/// A part may start at any result that is not folded away.
ValueSet joints_of(const Block& main) {
  ValueSet joints = values_reached(main, main.inputs());
  std::erase_if(joints,
                [](const Value* value) { return value->producer() == nullptr || value->type.is_optional; });
  return joints;
}

}  // namespace

ValueSet values_reached(const Block& block, const Values& inputs) {
  ValueSet reached(inputs.begin(), inputs.end());
  for (const Node* node : block.nodes()) {
    const Values operands = node->operands();
    const auto is_reached = [&](const Value* value) { return reached.contains(value); };
    if (has_trait(*node, kShapeOnly) || std::none_of(operands.begin(), operands.end(), is_reached)) continue;
    for (const Value* result : node->outputs()) {
      if (result != nullptr) reached.insert(result);
    }
  }
  return reached;
}

const Node* first_node_that_differs(const Side& fixed, std::span<const Feeds> rows, const Side& freed,
                                    const Feeds& batch, const ValueSet& varying, size_t output) {
  const Block& row_block = fixed.graph.model().main;
  const Block& batch_block = freed.graph.model().main;
  std::unordered_map<std::string, Value*> namesakes;
  for (const Node* node : row_block.nodes()) {
    for (Value* result : node->outputs()) {
      if (result != nullptr && !result->name.empty()) namesakes.emplace(result->name, result);
    }
  }
  const ValueSet needed = values_behind(batch_block.outputs()[output]);
  Values of_rows;
  Values of_batch;
  for (const Node* node : batch_block.nodes()) {
    for (Value* result : node->outputs()) {
      if (!varying.contains(result) || !needed.contains(result) || !namesakes.contains(result->name))
        continue;
      of_rows.push_back(namesakes[result->name]);
      of_batch.push_back(result);
    }
  }

  PartialRun batch_stepper(freed, freed.graph, batch, joints_of(batch_block));
  std::vector<PartialRun> row_steppers;
  for (const Feeds& row : rows) row_steppers.emplace_back(fixed, fixed.graph, row, joints_of(row_block));
  for (ptrdiff_t start = 0, end = 0; start < std::ssize(of_rows); start = end) {
    for (double bytes = 0; end < std::ssize(of_rows) && bytes < kMostBytesAtOnce; ++end)
      bytes += bytes_of(of_rows[end]->type);
    const auto advance = [&](PartialRun& stepper, const Values& values) {
      return stepper.advance({values.begin() + start, values.begin() + end},
                             {values.begin() + end, values.end()});
    };
    const std::vector<Datum> found = advance(batch_stepper, of_batch);
    std::vector<std::vector<Datum>> wanted(found.size());
    for (PartialRun& stepper : row_steppers) {
      const std::vector<Datum> data = advance(stepper, of_rows);
      for (size_t i = 0; i < data.size(); ++i) wanted[i].push_back(data[i]);
    }
    for (size_t i = 0; i < found.size(); ++i) {
      if (!interleaves(found[i], wanted[i])) return of_batch[start + i]->producer();
    }
  }
  return nullptr;
}

}  // namespace tensorgraft
