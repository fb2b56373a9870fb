// PyTorch writes an EmbeddingBag as a Loop with a trip for each bag, whose sizes change on every trip.

#include "ops/call.h"
#include "ops/fused/group.h"
#include "ops/onnx/reductions/reduction_axes.h"
#include "rewrite/fusions/fusions.h"
#include "rewrite/operands.h"

namespace tensorgraft {
namespace {

using namespace pattern;

struct BagBody {
  Pattern trip = any();
  Pattern table = any();
  Pattern ids = any();
  Pattern starts = any();
  Pattern ends = any();
  Pattern weights = any();
  Pattern start = op_with(kReshape, {op("Gather", {starts, trip})});
  Pattern end = op_with(kReshape, {op("Gather", {ends, trip})});
  Pattern own_ids = op("Slice", {ids, start, end});
  Pattern own_weights = op("Slice", {weights, start, end});
  Pattern column = op("Unsqueeze", {own_weights});
  Pattern rows = op("Gather", {table, own_ids});
  Pattern terms = rows | rows * column;
  Pattern sum = op("ReduceSum", {terms}) | op("ReduceMean", {terms});

  /// Whether the attributes and the ranks are those of a bag.
  bool fits(const Match& m, const Block& body) const {
    const auto is_outer = [&](const Pattern& operand, int rank) {
      return m[operand]->outer() != nullptr && m[operand]->type.rank() == rank;
    };
    const auto has_no_step = [&](const Pattern& slice) {
      return m.node(slice).input(4) == nullptr || ints_of(m.node(slice).input(4)) == Ints{1};
    };
    if (m[weights] != nullptr &&
        !(is_outer(weights, 1) && same_shape(m[weights], m[ids]) && has_no_step(own_weights) &&
          m[column]->type.rank() == 2 && m[column]->type.shape->back() == 1))
      return false;
    return m[trip] == body.inputs()[0] && m[trip]->type.rank() == 0 && is_outer(table, 2) &&
           is_outer(ids, 1) && is_outer(starts, 1) && is_outer(ends, 1) && has_no_step(own_ids) &&
           m.result()->type.dtype == DType::kFloat32 && Call(m.node(rows)).get_int("axis") == 0 &&
           reduction_axes(m.root()) == Ints{0} && !Call(m.root()).get_bool("keepdims");
  }
};

/// Whether the Loop carries nothing, has one result, and always makes all its trips.
bool is_plain_count(const Node& loop, const Block& body) {
  if (loop.inputs().size() != 2 || loop.input(0) == nullptr || loop.outputs().size() != 1 ||
      body.inputs().size() != 2 || body.outputs().size() != 2)
    return false;
  return (loop.input(1) == nullptr || uniform_value(loop.input(1)) == 1.0) &&
         (body.outputs()[0] == body.inputs()[1] || uniform_value(body.outputs()[0]) == 1.0);
}

}  // namespace

void add_bag_loop_rules(Rules& rules) {
  rules.push_back({"bag_loop", op("Loop"), [bag = BagBody()](Match& loop, Emitter& e) -> Replacement {
                     const Block& body = Call(loop.root()).body("body");
                     if (!is_plain_count(loop.root(), body) || body.outputs()[1]->producer() == nullptr)
                       return nullptr;
                     Value* result = nullptr;
                     Match::find(bag.sum, *body.outputs()[1]->producer(), [&](Match& m) {
                       if (!bag.fits(m, body)) return false;
                       Values inputs = {m[bag.table]->outer(), m[bag.ids]->outer(), m[bag.starts]->outer(),
                                        m[bag.ends]->outer(), loop.root().input(0)};
                       if (m[bag.weights] != nullptr) inputs.push_back(m[bag.weights]->outer());
                       result = e.add({std::string(kEngineDomain), "RaggedBags", 1}, inputs, 1,
                                      {{"takes_mean", m.root().is("ReduceMean")}})
                                    ->output();
                       return true;
                     });
                     return result;
                   }});
}

}  // namespace tensorgraft
