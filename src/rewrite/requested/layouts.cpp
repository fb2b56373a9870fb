// Layers that are moved to another arrangement of their axes, with the elementwise nodes that follow them.

#include <algorithm>
#include <memory>

#include "ops/call.h"
#include "rewrite/operands.h"
#include "rewrite/requested/requested_rules.h"
#include "rewrite/requested/writing.h"

namespace tensorgraft::requested {
namespace {

using namespace pattern;

struct Arrangement {
  /// That of the results before they are rearranged.
  int rank;
  /// Takes operands of a lower rank too, which must broadcast afterwards as they did before.
  Value* (*apply)(Emitter&, Value* operand);
  Value* (*undo)(Emitter&, Value* inner, const Value* outer);
  /// Whether `apply` can take this operand of an elementwise node. Null if it takes any.
  bool (*takes)(const Value* operand, const Value* result) = nullptr;
};

class ArrangedRegion {
 public:
  explicit ArrangedRegion(const Arrangement& arrangement) : arrangement_(arrangement) {}

  Value* enter(Emitter& e, Value* value) {
    return region_.enter(value, [&] { return arrangement_.apply(e, value); });
  }

  /// Writes the node again on operands that are rearranged, and gives its result as it was.
  Value* restate(Emitter& e, const Node& node, const Values& inputs, Attributes attributes) {
    Value* inner = e.add(node.op, inputs, 1, std::move(attributes))->output();
    return region_.leave(inner, arrangement_.undo(e, inner, node.output()));
  }

  /// Counts a conversion that the graph had already as the end of a region.
  void adopt(Value* inner, Value* outer) { region_.leave(inner, outer); }

  /// Takes in a node that reads a result of the region. Only its first `operands` inputs are rearranged.
  Value* extend(Emitter& e, const Node& node, size_t operands) {
    if (node.outputs().size() != 1 || node.output()->type.rank() != arrangement_.rank) return nullptr;
    Values inputs = node.inputs();
    const std::span<Value*> moved = std::span(inputs).first(operands);
    if (std::none_of(moved.begin(), moved.end(), [&](const Value* x) { return region_.gives(x); })) {
      return nullptr;
    }
    for (Value*& operand : moved) {
      if (operand == nullptr) continue;
      if (operand->type.rank() < 0 || operand->type.rank() > arrangement_.rank) return nullptr;
      if (arrangement_.takes != nullptr && !arrangement_.takes(operand, node.output())) return nullptr;
      operand = enter(e, operand);
    }
    return restate(e, node, inputs, node.attributes);
  }

 private:
  Arrangement arrangement_;
  Region region_;
};

Rule elementwise_follower(const std::shared_ptr<ArrangedRegion>& region) {
  return {"", op_with(kElementwise),
          [=](Match& m, Emitter& e) { return region->extend(e, m.root(), m.root().inputs().size()); }};
}

/// The rules for an arrangement that leaves the batch and the channels where they are. `rearrange` is given
/// each of a Conv's lists that has a number for each axis, and the number for an axis that does nothing.
Rules rearranged_convs(const Arrangement& arrangement, std::function<bool(const Value* image)> is_wanted,
                       Ints (*rearrange)(IntSpan, int64_t neutral)) {
  const auto region = std::make_shared<ArrangedRegion>(arrangement);
  const auto conv = [=](Match& m, Emitter& e) -> Replacement {
    const Node& node = m.root();
    if (node.input(0)->type.rank() != arrangement.rank || node.input(1)->type.rank() != arrangement.rank ||
        !is_wanted(node.input(0))) {
      return nullptr;
    }
    const Call call(node);
    Attributes attributes = attributes_without(node, {"kernel_shape", "strides", "dilations", "pads"});
    for (const char* name : {"kernel_shape", "strides", "dilations"}) {
      if (call.has(name)) attributes.emplace_back(name, rearrange(call.get_ints(name), 1));
    }
    if (call.has("pads")) {
      const IntSpan given = call.get_ints("pads");
      Ints pads = rearrange(given.first(given.size() / 2), 0);
      for (const int64_t pad : rearrange(given.last(given.size() / 2), 0)) pads.push_back(pad);
      attributes.emplace_back("pads", std::move(pads));
    }
    const Values inputs = {region->enter(e, node.input(0)), region->enter(e, node.input(1)), node.input(2)};
    return region->restate(e, node, inputs, std::move(attributes));
  };
  const auto batch_norm = [=](Match& m, Emitter& e) {
    return m.root().input(1)->type.rank() == 1 ? region->extend(e, m.root(), 1) : nullptr;
  };
  return {{"", op("Conv"), conv}, {"", op("BatchNormalization"), batch_norm}, elementwise_follower(region)};
}

Value* with_unit_height(Emitter& e, Value* x) {
  return x->type.rank() < 2 ? x : computed(e, "Unsqueeze", {x, e.ints({x->type.rank() - 1})});
}

Value* with_last_axes_swapped(Emitter& e, Value* x) {
  const int rank = x->type.rank();
  if (rank < 2) return rank == 0 ? x : computed(e, "Unsqueeze", {x, e.ints({1})});
  Ints order;
  for (int axis = 0; axis < rank; ++axis) order.push_back(axis);
  std::swap(order[rank - 2], order[rank - 1]);
  return computed(e, "Transpose", {x}, {{"perm", order}});
}

bool has_fixed_elements(const Value* value) {
  const std::optional<Dims>& shape = value->type.shape;
  return shape && all_constant(*shape) && product(*shape) != 0;
}

bool has_fixed_rows(const Value* value) { return value->type.rank() == 3 && has_fixed_elements(value); }

/// It starts from what a Reshape ahead of it reads.
Value* reshaped_once(Emitter& e, Value* x, const Dims& shape) {
  if (const Node* earlier = made_by(x, "Reshape")) x = earlier->input(0);
  return x->type.shape == shape ? x : computed(e, "Reshape", {x, e.ints(to_ints(shape))});
}

Value* as_matrix(Emitter& e, Value* x) {
  const Dims& shape = *x->type.shape;
  return shape.size() < 3 ? x : reshaped_once(e, x, {shape[0] * shape[1], shape[2]});
}

bool has_all_rows_or_one(const Value* operand, const Value* result) {
  if (!has_fixed_elements(operand) || !has_fixed_rows(result)) return false;
  const Dims& shape = *operand->type.shape;
  if (shape.empty() || product(shape) == shape.back()) return true;
  return shape.size() == 3 && std::equal(shape.begin(), shape.end() - 1, result->type.shape->begin());
}

}  // namespace

Rules conv1d_to_2d() {
  const auto undo = [](Emitter& e, Value* y, const Value*) { return e("Squeeze", {y, e.ints({2})}); };
  return rearranged_convs(
      {3, with_unit_height, undo}, [](const Value*) { return true; },
      [](IntSpan list, int64_t neutral) {
        Ints longer = {neutral};
        longer.insert(longer.end(), list.begin(), list.end());
        return longer;
      });
}

Rules transpose_wide_convs(int64_t least_width) {
  const auto undo = [](Emitter& e, Value* y, const Value*) { return with_last_axes_swapped(e, y); };
  const auto is_wide = [=](const Value* image) {
    const std::span<const Dim> sizes = std::span(*image->type.shape).last(2);
    return all_constant(sizes) && sizes[0].value() < least_width && sizes[1].value() >= least_width;
  };
  return rearranged_convs({4, with_last_axes_swapped, undo}, is_wide,
                          [](IntSpan list, int64_t) { return Ints(list.rbegin(), list.rend()); });
}

Rules flatten_rows() {
  const auto undo = [](Emitter& e, Value* y, const Value* outer) {
    return e("Reshape", {y, e.ints(to_ints(*outer->type.shape))});
  };
  const auto region = std::make_shared<ArrangedRegion>(Arrangement{3, as_matrix, undo, has_all_rows_or_one});
  const auto by_row = [=](Match& m, Emitter& e) -> Replacement {
    const Node& node = m.root();
    if (node.outputs().size() != 1 || !has_fixed_rows(node.input(0)) || !has_fixed_rows(m.result())) {
      return nullptr;
    }
    const auto has_rank = [&](size_t index, int rank) {
      return node.input(index) == nullptr || node.input(index)->type.rank() == rank;
    };
    Values inputs = node.inputs();
    Attributes attributes = attributes_without(node, {"axis", "axes"});
    if (node.is("MatMul")) {
      if (!has_rank(1, 2)) return nullptr;
    } else if (node.is("LayerNormalization")) {
      if (normalize_axis(Call(node).get_int("axis"), 3) != 2 || !has_rank(1, 1) || !has_rank(2, 1)) {
        return nullptr;
      }
    } else {
      const std::optional<Ints> axes = list_of(node, "axes", 1);
      if (axes != Ints{2} && axes != Ints{-1}) return nullptr;
      if (inputs.size() > 1) inputs[1] = e.ints({1});
      if (node.attribute("axes") != nullptr) attributes.emplace_back("axes", Ints{1});
    }
    inputs[0] = region->enter(e, inputs[0]);
    return region->restate(e, node, inputs, std::move(attributes));
  };
  const auto reshape = [=](Match& m, Emitter& e) -> Replacement {
    Value* x = m.root().input(0);
    if (!has_fixed_elements(m.result())) return nullptr;
    const Dims& shape = *m.result()->type.shape;
    if (made_by(x, "Reshape") != nullptr) return reshaped_once(e, x, shape);
    if (shape.size() == 3 && x->type.shape == Dims{shape[0] * shape[1], shape[2]})
      region->adopt(x, m.result());
    return nullptr;
  };
  return {{"", op("MatMul", {any(), constant()}) | op("LayerNormalization") | op("ReduceMean"), by_row},
          {"", op("Reshape"), reshape},
          elementwise_follower(region)};
}

}  // namespace tensorgraft::requested
