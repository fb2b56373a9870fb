// Arithmetic on shapes, replaced by what inference has tracked of its results.

#include <algorithm>

#include "core/arrays/convert.h"
#include "ops/call.h"
#include "rewrite/operands.h"
#include "rewrite/rules/rules.h"

namespace tensorgraft {
namespace {

using namespace pattern;

const Dims* contents_of(const Match& m) {
  if (m.root().outputs().size() != 1 || !m.root().bodies().empty()) return nullptr;
  const Type& type = m.result()->type;
  return type.contents && type.is_static() ? &*type.contents : nullptr;
}

Replacement known_contents(Match& m, Emitter& e) {
  const Dims* contents = contents_of(m);
  if (contents == nullptr || !all_constant(*contents)) return nullptr;
  const Type& type = m.result()->type;
  return e.constant(convert(Tensor::of(to_ints(*type.shape), to_ints(*contents)), type.dtype));
}

Replacement constant_reshape_target(Match& m, Emitter& e) {
  Value* data = m.root().input(0);
  const Value* given = m.root().input(1);
  if (given == nullptr || given->constant() || !data->type.shape || !m.result()->type.shape) return nullptr;
  // A target that is fed, rather than worked out from shapes, has to be checked when it comes.
  if (!given->type.contents) return nullptr;
  const std::optional<Ints> target = reshape_target(*data->type.shape, *m.result()->type.shape);
  return target ? e("Reshape", {data, e.ints(*target)}) : nullptr;
}

struct Axis {
  Value* value = nullptr;
  int64_t index = 0;
};

/// An axis of this size among the values that enter the block.
Axis find_axis(const Block& block, const Dim& size) {
  for (const Values* values : {&block.inputs(), &block.captures()}) {
    // A body may capture thousands of weights, and a size that none has is sought for node after node.
    constexpr size_t kMostSearched = 512;
    for (Value* value : std::span(*values).first(std::min(values->size(), kMostSearched))) {
      if (!value->type.is_tensor() || !value->type.shape) continue;
      const Dims& shape = *value->type.shape;
      const auto found = std::find(shape.begin(), shape.end(), size);
      if (found != shape.end()) return {value, found - shape.begin()};
    }
  }
  return {};
}

bool is_shape_of_input(const Value* value) {
  const Node* shape = made_by(value, "Shape");
  return shape != nullptr && shape->input(0)->producer() == nullptr;
}

bool reads_inputs_directly(const Node& node) {
  // Before version 15 a Shape has no bounds, and a Gather takes the part.
  const auto is_part = [&](const Value* value) {
    const Node* gather = node.is("Concat") ? made_by(value, "Gather") : nullptr;
    return gather != nullptr && gather->op.version < 15 && reads_inputs_directly(*gather);
  };
  if (!node.is("Concat") && !node.is("Gather")) return is_shape_of_input(node.output());
  return std::all_of(node.inputs().begin(), node.inputs().end(), [&](const Value* input) {
    return input->constant() || is_shape_of_input(input) || is_part(input);
  });
}

/// A list of constants and input sizes is read straight from the inputs. That ends the chain that made it,
/// and with it the uses that would keep an intermediate value from being fused.
Replacement sizes_from_inputs(Match& m, Emitter& e) {
  const Dims* sizes = contents_of(m);
  if (sizes == nullptr || all_constant(*sizes) || reads_inputs_directly(m.root())) return nullptr;
  if (m.result()->type.dtype != DType::kInt64 || m.result()->type.rank() > 1) return nullptr;
  Values pieces;
  for (size_t i = 0; i < sizes->size();) {
    if ((*sizes)[i].is_constant()) {
      pieces.push_back(e.ints({(*sizes)[i++].value()}));
      continue;
    }
    const auto [source, start] = find_axis(e.block(), (*sizes)[i]);
    if (source == nullptr) return nullptr;
    if (m.result()->type.rank() == 0) return e("Gather", {e("Shape", {source}), e.integer(start)});
    const Dims& shape = *source->type.shape;
    int64_t end = start;
    for (; i < sizes->size() && end < shape.size() && shape[end] == (*sizes)[i]; ++i) ++end;
    const bool whole = start == 0 && end == shape.size();
    pieces.push_back(e("Shape", {source}, whole ? Attributes() : Attributes{{"start", start}, {"end", end}}));
  }
  return pieces.size() == 1 ? pieces[0] : e("Concat", pieces, {{"axis", 0}});
}

}  // namespace

void add_shape_rules(Rules& rules) {
  rules.push_back({"fold_shapes", any_op(), known_contents});
  rules.push_back({"fold_shapes", op("Reshape"), constant_reshape_target});
  rules.push_back({"fold_shapes", any_op(), sizes_from_inputs});
}

}  // namespace tensorgraft
