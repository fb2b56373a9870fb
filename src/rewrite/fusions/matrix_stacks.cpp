#include "rewrite/fusions/matrix_stacks.h"

#include <algorithm>
#include <numeric>

#include "ops/registry.h"
#include "rewrite/operands.h"

namespace tensorgraft {
namespace {

/// For a shape with several sizes that only a run knows, of which one leading size may be.
Value* reshaped_at_run_time(Emitter& e, Value* value, const Dims& leading) {
  Ints known;
  for (const Dim& size : leading) {
    if (size.is_constant() && size.value() > 0) known.push_back(size.value());
  }
  if (known.size() + 1 < leading.size()) return nullptr;
  Values target;
  for (const Dim& size : leading) {
    target.push_back(size.is_constant() ? e.ints({size.value()})
                                        : e("Div", {e("ReduceProd", {e("Shape", {value}, {{"end", -2}})}),
                                                    e.ints({element_count(known)})}));
  }
  target.push_back(e("Shape", {value}, {{"start", -2}}));
  return e("Reshape", {value, e("Concat", target, {{"axis", 0}})}, {{"allowzero", 1}});
}

}  // namespace

Value* before_reshape(const Value* value) {
  const Node* node = value->producer();
  return node != nullptr && value->index() == 0 && has_trait(*node, kReshape) ? node->input(0) : nullptr;
}

Value* reshaped_to(Emitter& e, Value* value, const Dims& shape) {
  for (Value* earlier = value; earlier != nullptr; earlier = before_reshape(earlier)) {
    if (earlier->type.shape == shape) return earlier;
  }
  const std::optional<Ints> target =
      value->type.shape ? reshape_target(*value->type.shape, shape) : std::nullopt;
  return target ? e("Reshape", {value, e.ints(*target)}) : nullptr;
}

bool has_matrices_of(const Value* value, const Dims& shape) {
  return value->type.rank() >= 2 && std::equal(shape.end() - 2, shape.end(), value->type.shape->end() - 2);
}

Value* restacked(Emitter& e, Value* value, const Dims& from, const Dims& to) {
  if (from == to) return value;
  if (!value->type.shape) return nullptr;
  const Dims& shape = *value->type.shape;
  if (shape.size() <= 2) return value;
  // A value that varies only along the axes that both shapes end in fits either.
  const auto shared = std::mismatch(from.rbegin(), from.rend(), to.rbegin(), to.rend()).first - from.rbegin();
  const int64_t ones =
      std::find_if(shape.begin(), shape.end() - 2, [](const Dim& size) { return size != 1; }) - shape.begin();
  if (std::ssize(shape) - ones <= shared) {
    Ints axes(std::abs(std::ssize(shape) - std::ssize(to)));
    std::iota(axes.begin(), axes.end(), 0);
    return axes.empty() ? value
                        : e(shape.size() > to.size() ? "Squeeze" : "Unsqueeze", {value, e.ints(axes)});
  }
  if (!std::equal(shape.begin(), shape.end() - 2, from.begin(), from.end() - 2)) return nullptr;
  const Dims leading(to.begin(), to.end() - 2);
  Dims wanted = leading;
  wanted.insert(wanted.end(), shape.end() - 2, shape.end());
  Value* reshaped = reshaped_to(e, value, wanted);
  return reshaped != nullptr ? reshaped : reshaped_at_run_time(e, value, leading);
}

}  // namespace tensorgraft
