#include "ops/onnx/reductions/reduction_axes.h"

#include <algorithm>

#include "ops/kernel.h"
#include "ops/onnx/movement/axes.h"

namespace tensorgraft {
namespace {

/// `given` holds the elements of the node's second input, if it has one.
Ints resolve(const Call& call, Ints given, int rank) {
  if (!call.has_input(1) && call.has("axes")) given = call.get_ints("axes");
  if (given.empty()) {
    return call.has("noop_with_empty_axes") && call.get_bool("noop_with_empty_axes") ? Ints()
                                                                                     : first_axes(rank);
  }
  for (int64_t& axis : given) axis = normalize_axis(axis, rank);
  std::sort(given.begin(), given.end());
  given.erase(std::unique(given.begin(), given.end()), given.end());
  return given;
}

}  // namespace

Ints reduction_axes(const Inference& in) {
  return resolve(in, in.has_input(1) ? in.ints(1) : Ints(), in.rank(0));
}

Ints reduction_axes(const KernelCall& k) {
  return resolve(k, k.has_input(1) ? to_vector<int64_t>(k.input(1)) : Ints(), k.input().rank());
}

std::optional<Ints> reduction_axes(const Node& node) {
  if (node.input(0) == nullptr || !node.input(0)->type.shape) return std::nullopt;
  try {
    Ints given;
    if (const Value* axes = node.input(1)) {
      if (!axes->constant() && !axes->type.contents) return std::nullopt;
      given =
          axes->constant() ? to_vector<int64_t>(axes->constant()->tensor()) : to_ints(*axes->type.contents);
    }
    return resolve(Call(node), std::move(given), node.input(0)->type.rank());
  } catch (const Error&) {
    return std::nullopt;
  }
}

}  // namespace tensorgraft
