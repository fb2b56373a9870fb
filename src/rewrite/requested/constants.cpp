// Parameters that can be worked out beforehand, in more cases than the simplifying passes take.

#include <algorithm>
#include <cmath>

#include "core/arrays/convert.h"
#include "ops/call.h"
#include "rewrite/operands.h"
#include "rewrite/requested/requested_rules.h"

namespace tensorgraft::requested {
namespace {

using namespace pattern;

Replacement affine_on_own_axis(Match& m, Emitter& e, const Node& transpose, const Node& norm) {
  Value* x = transpose.input(0);
  const std::optional<Ints> there = permutation_of(transpose);
  const std::optional<Ints> back = permutation_of(m.root());
  if (!there || !back || there->size() != back->size() || there->size() < 2) return nullptr;
  for (size_t axis = 0; axis < back->size(); ++axis) {
    if ((*there)[(*back)[axis]] != axis) return m.refuse("the second Transpose does not undo the first");
  }
  const Call call(norm);
  if (norm.outputs().size() != 1 || (call.has("training_mode") && call.get_bool("training_mode"))) {
    return m.refuse("the BatchNormalization is training");
  }
  const DType dtype = x->type.dtype;
  if (dtype != DType::kFloat32 && dtype != DType::kFloat64) return nullptr;
  std::vector<std::vector<double>> lists;
  for (size_t i = 1; i <= 4; ++i) {
    if (norm.input(i)->type.rank() != 1) return nullptr;
    lists.push_back(to_vector<double>(norm.input(i)->constant()->tensor()));
    if (lists.back().size() != lists[0].size()) return nullptr;
  }
  std::vector<double> factors = lists[0];
  std::vector<double> offsets = lists[1];
  const std::vector<double>& means = lists[2];
  bool is_centred = true;
  for (size_t c = 0; c < factors.size(); ++c) {
    factors[c] /= std::sqrt(lists[3][c] + call.get_float("epsilon"));
    offsets[c] -= means[c] * factors[c];
    is_centred = is_centred && std::abs(means[c] * factors[c]) <= kLargestFoldedBias;
  }
  Shape shape(there->size() - (*there)[1], 1);
  shape[0] = std::ssize(factors);
  const auto by_channel = [&](const std::vector<double>& list) {
    return e.constant(convert(Tensor::of(shape, list), dtype));
  };
  // A large mean is taken off first, as scaling it apart from the input would round their difference away.
  if (!is_centred) x = e("Sub", {x, by_channel(means)});
  return e("Add", {e("Mul", {x, by_channel(factors)}), by_channel(is_centred ? offsets : lists[1])});
}

/// A Reshape to a constant target can copy a size only from the same position. Axes of size 1 that are added
/// to its input or taken from its result bring the two in line.
struct AlignedTarget {
  Ints target;
  Ints added_to_input;
  Ints taken_from_result;
};

/// The size at `free`, if there is one, is left to a -1.
std::optional<AlignedTarget> aligned_target(const Dims& from, const Dims& to, size_t free) {
  AlignedTarget aligned;
  Ints& target = aligned.target;
  auto unused = from.begin();
  for (size_t i = 0; i < to.size(); ++i) {
    if (i == free || (to[i].is_constant() && to[i] != 0)) {
      target.push_back(i == free ? -1 : to[i].value());
      continue;
    }
    const auto source = std::find(unused, from.end(), to[i]);
    if (source == from.end()) return std::nullopt;
    unused = source + 1;
    const auto position = [&] { return source - from.begin() + std::ssize(aligned.added_to_input); };
    while (position() < std::ssize(target)) aligned.added_to_input.push_back(position());
    while (position() > std::ssize(target)) {
      aligned.taken_from_result.push_back(std::ssize(target));
      target.push_back(1);
    }
    target.push_back(0);
  }
  return aligned;
}

Replacement reshape_to_constant(Match& m, Emitter& e) {
  Value* x = m.root().input(0);
  const Value* given = m.root().input(1);
  // A target that is fed, rather than worked out from shapes, has to be checked when it comes.
  if (given == nullptr || given->constant() || !given->type.contents) return nullptr;
  if (!x->type.shape || !m.result()->type.shape) return nullptr;
  const Dims& to = *m.result()->type.shape;
  const auto cost = [](const AlignedTarget& aligned) {
    return aligned.added_to_input.size() + aligned.taken_from_result.size();
  };
  std::optional<AlignedTarget> best = aligned_target(*x->type.shape, to, to.size());
  for (size_t free = 0; free < to.size(); ++free) {
    if (to[free].is_constant()) continue;
    const std::optional<AlignedTarget> other = aligned_target(*x->type.shape, to, free);
    if (other && (!best || cost(*other) < cost(*best))) best = other;
  }
  if (!best) return m.refuse("several sizes are neither constant nor those of the input");
  if (!best->added_to_input.empty()) x = e("Unsqueeze", {x, e.ints(best->added_to_input)});
  x = e("Reshape", {x, e.ints(best->target)});
  return best->taken_from_result.empty() ? x : e("Squeeze", {x, e.ints(best->taken_from_result)});
}

}  // namespace

Rules transposed_batch_norm() {
  const Pattern transpose = op("Transpose").shared();
  const Pattern norm = op("BatchNormalization", {transpose, constant(), constant(), constant(), constant()});
  return {{"", op("Transpose", {norm}),
           [=](Match& m, Emitter& e) { return affine_on_own_axis(m, e, m.node(transpose), m.node(norm)); }}};
}

Rules constant_reshapes() { return {{"", op("Reshape"), reshape_to_constant}}; }

}  // namespace tensorgraft::requested
