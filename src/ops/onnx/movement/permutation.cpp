#include "ops/onnx/movement/permutation.h"

#include "ops/onnx/movement/axes.h"

namespace tensorgraft {

Ints transpose_permutation(const Call& call, int rank) {
  if (!call.has("perm")) {
    const Ints axes = first_axes(rank);
    return {axes.rbegin(), axes.rend()};
  }
  const Ints& given = call.get_ints("perm");
  if (std::ssize(given) != rank) fail("the permutation {} does not fit rank {}", to_string(given), rank);
  const std::vector<int> axes = distinct_axes(given, rank);
  return {axes.begin(), axes.end()};
}

}  // namespace tensorgraft
