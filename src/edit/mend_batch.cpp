// An exporter that is given a fixed batch size folds it into the targets of Reshape, Expand and Resize, the
// indices of Gather, and the constants that are joined to each row. This finds those by where the inferred
// sizes turn dynamic.

#include "edit/mend_batch.h"

#include <algorithm>
#include <unordered_map>

#include "core/arrays/convert.h"
#include "core/fail.h"
#include "edit/scopes.h"
#include "edit/types.h"
#include "ir/clone.h"
#include "ops/call.h"
#include "ops/infer_types.h"
#include "ops/registry.h"
#include "tensorgraft/edit.h"

namespace tensorgraft {
namespace {

/// The inputs that are fed and have the same constant first size as the first such one.
Values batched_inputs(const Block& main) {
  Values inputs;
  for (Value* input : main.inputs()) {
    if (input->weight() || !input->type.is_tensor() || input->type.rank() < 1) continue;
    const Dim& size = input->type.shape->front();
    if (!size.is_constant() || size.value() < 1) continue;
    if (inputs.empty() || size == inputs[0]->type.shape->front()) inputs.push_back(input);
  }
  if (inputs.empty()) fail("no input has a constant first size to free");
  return inputs;
}

/// The axis of `output` that holds the batch, when `input` is reshaped and has it within `axis`.
std::optional<size_t> reshaped_axis(const Ints& input, size_t axis, const Ints& output, int64_t batch) {
  const int64_t start = product(to_dims(IntSpan(input).first(axis))).value();
  const int64_t end = start * input[axis];
  std::optional<size_t> found;
  int64_t ahead = 1;
  for (size_t i = 0; i < output.size(); ahead *= output[i++]) {
    if (ahead >= start && ahead * output[i] <= end && output[i] == batch) return i;
    // A batch of one that could join either neighbour joins the inner one, unless that is the features.
    const bool joins_features = ahead == start && start > 1 && i + 1 == output.size();
    const bool is_first_of_ties = !found || ahead != start || ahead / output[i - 1] != start;
    if (ahead <= start && !joins_features && is_first_of_ties) found = i;
  }
  return found;
}

class BatchFreer {
 public:
  explicit BatchFreer(Graph graph) : graph_(std::move(graph)) {}

  int64_t run(const std::string& name) {
    Block& main = graph_.model().main;
    const Values inputs = batched_inputs(main);
    batch_ = inputs[0]->type.shape->front().value();
    symbol_ = Dim::symbol(name);
    input_ = inputs[0];
    ensure_types(graph_.model());
    for_each_value(main, [&](const Value& value) { before_[&value] = value.type; });
    for (Value* input : inputs) {
      std::optional<std::vector<Dimension>> shape = to_dimensions(input->type.shape);
      shape->front() = name;
      declare({graph_, *input}, input->type.dtype, shape);
    }
    for (const NodeRef& node : find_nodes(graph_)) {
      if (node.get().output() == nullptr) continue;
      if (node.get().is("Concat")) mend_concat(node);
      const std::optional<size_t> axis = batch_axis(node.get().input(0));
      if (!axis) continue;
      if (node.get().is("Reshape")) mend_reshape(node, *axis);
      if (node.get().is("Expand")) mend_expand(node, *axis);
      if (node.get().is("Resize")) mend_resize(node, *axis);
      if (node.get().is("Gather") && *axis == 0) mend_gather(node);
    }
    return batch_;
  }

 private:
  const Type& type_before(Value* value) { return before_[&origin_of(*value)]; }

  /// The first axis whose size was a number and is no longer, or has come to grow with the batch.
  std::optional<size_t> batch_axis(Value* value) {
    if (value == nullptr || type_before(value).rank() != value->type.rank()) return std::nullopt;
    for (int axis = 0; axis < value->type.rank(); ++axis) {
      const Dim& before = (*type_before(value).shape)[axis];
      const Dim& now = (*value->type.shape)[axis];
      if (!now.is_constant() && (before.is_constant() || now * batch_ == before * symbol_)) return axis;
    }
    return std::nullopt;
  }

  /// What is known of the elements of a list of sizes; empty if nothing is.
  static Dims sizes_in(Value* value) {
    if (value == nullptr || value->type.dtype != DType::kInt64) return {};
    const WeightPtr weight = weight_behind(*value);
    return weight ? to_dims(to_vector<int64_t>(weight->tensor())) : value->type.contents.value_or(Dims());
  }

  ValueRef list(const Ints& values) const {
    return add_constant(graph_, Tensor::of({static_cast<int64_t>(values.size())}, values));
  }

  ValueRef apply(const std::string& op_type, const Operands& inputs) const {
    return add_node(graph_, op_type, inputs).output();
  }

  ValueRef scalar(int64_t value) const { return add_constant(graph_, Tensor::of<int64_t>({}, {value})); }

  ValueRef first_size(const ValueRef& value) const {
    return apply("Gather", {apply("Shape", {value}), scalar(0)});
  }

  /// `sizes`, with the entry at `axis` taken from the shape of `source`.
  ValueRef with_size_of(const ValueRef& source, size_t axis, Ints sizes) const {
    Ints mask(sizes.size(), 0);
    mask[axis] = 1;
    sizes[axis] = 0;
    return apply("Add", {apply("Mul", {apply("Shape", {source}), list(mask)}), list(sizes)});
  }

  void mend_reshape(const NodeRef& node, size_t axis) {
    Node& reshape = node.get();
    const Dims target = sizes_in(reshape.input(1));
    const Type input = type_before(reshape.input(0));
    const Type output = type_before(reshape.output());
    if (target.empty()) return;
    if (input.is_static() && output.is_static() && all_constant(target) && product(*input.shape) != 0) {
      Ints sizes = to_ints(*output.shape);
      if (const std::optional<size_t> open = reshaped_axis(to_ints(*input.shape), axis, sizes, batch_)) {
        sizes[*open] = -1;
        set_input(node, 1, list(sizes));
      }
      return;
    }
    // With other sizes dynamic the -1 may be taken, but a 0 copies the input's size.
    if (axis != 0) return;
    Ints mask(target.size(), 1);
    mask[0] = 0;
    if (target[0] != input.shape->front()) {
      if (target[0] != batch_) return;
      // Rows that were flattened together are taken apart again.
      Ints first(target.size(), 0);
      first[0] = 1;
      const ValueRef batch = apply("Mul", {first_size({graph_, *input_}), list(first)});
      set_input(node, 1, apply("Add", {apply("Mul", {node.input(1), list(mask)}), batch}));
      return;
    }
    if (reshape.attribute("allowzero") != nullptr) set_attribute(node, "allowzero", std::nullopt);
    set_input(node, 1, apply("Mul", {node.input(1), list(mask)}));
  }

  void mend_expand(const NodeRef& node, size_t axis) {
    const Dims target = sizes_in(node.get().input(1));
    const size_t from_end = node.get().input(0)->type.rank() - axis;
    if (!all_constant(target) || target.size() < from_end || target[target.size() - from_end] == 1) return;
    Ints sizes = to_ints(target);
    sizes[sizes.size() - from_end] = 1;
    set_input(node, 1, list(sizes));
  }

  void mend_resize(const NodeRef& node, size_t axis) {
    constexpr size_t kSizes = 3;
    const Dims target = sizes_in(node.get().input(kSizes));
    const Dims shape = *type_before(node.get().input(0)).shape;
    if (!all_constant(target) || target.size() != shape.size() || target[axis] != shape[axis]) return;
    set_input(node, kSizes, with_size_of(node.input(0), axis, to_ints(target)));
  }

  /// PyTorch indexes two axes at once by flattening them and adding `row * length` to the indices, which for
  /// a batch of one folds to nothing.
  void mend_gather(const NodeRef& node) {
    const Node* flatten = origin_of(*node.get().input(0)).producer();
    Value* indices = node.get().input(1);
    if (batch_ != 1 || flatten == nullptr || !has_trait(*flatten, kReshape) || indices == nullptr) return;
    const Type& rows = flatten->input(0)->type;
    const Type& picks = indices->type;
    if (Call(node.get()).get_int("axis") != 0 || rows.rank() < 2 || rows.shape->front() != symbol_ ||
        picks.dtype != DType::kInt64 || picks.rank() < 2 || picks.shape->front() != 1 ||
        batch_axis(indices)) {
      return;
    }
    Ints column(picks.rank(), 1);
    column[0] = -1;
    const ValueRef batch = first_size({graph_, *input_});
    const ValueRef length = apply("Div", {first_size(node.input(0)), batch});
    const ValueRef row = apply("Reshape", {apply("Range", {scalar(0), batch, scalar(1)}), list(column)});
    set_input(node, 1, apply("Add", {apply("Mul", {row, length}), apply("Mod", {node.input(1), length})}));
  }

  /// Repeats for each row an operand, such as a class token, that was made for a batch of one.
  void mend_concat(const NodeRef& node) {
    const Values inputs = node.get().inputs();
    const auto source = std::find_if(inputs.begin(), inputs.end(),
                                     [&](Value* input) { return batch_axis(input).has_value(); });
    if (source == inputs.end()) return;
    const size_t axis = *batch_axis(*source);
    const int rank = (*source)->type.rank();
    if (normalize_axis(Call(node.get()).get_int("axis"), rank) == static_cast<int>(axis)) return;
    const ValueRef batched(graph_, **source);
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (inputs[i] == nullptr || inputs[i]->type.rank() != rank || (*inputs[i]->type.shape)[axis] != 1)
        continue;
      set_input(node, i, apply("Expand", {node.input(i), with_size_of(batched, axis, Ints(rank, 1))}));
    }
  }

  Graph graph_;
  int64_t batch_ = 0;
  Dim symbol_;
  Value* input_ = nullptr;
  std::unordered_map<const Value*, Type> before_;
};

/// Why the operator refuses the node's inputs; empty if it does not.
std::string refusal(Node& node) {
  try {
    if (find_op(node) != nullptr) infer_node(node);
  } catch (const Error& error) {
    return error.what();
  }
  return "";
}

/// Whether a node that is given more rows picks no more, as a Gather with baked indices does.
bool drops_rows(const Node& before, const Node& after) {
  if (!has_trait(before, kMovement) || before.input(0) == nullptr || before.output() == nullptr) return false;
  const Type& input = before.input(0)->type;
  const Type& output = before.output()->type;
  return input.is_static() && output.is_static() && input.shape != after.input(0)->type.shape &&
         output.shape == after.output()->type.shape;
}

void check_step(const Graph& freed, const std::string& name, int64_t batch, int64_t other) {
  const std::vector<NodeRef> before = find_nodes(at_batch(freed, name, batch));
  const std::vector<NodeRef> after = find_nodes(at_batch(freed, name, other));
  for (size_t i = 0; i < after.size(); ++i) {
    const std::string reason = drops_rows(before[i].get(), after[i].get())
                                   ? "it still picks the rows of the old batch"
                                   : refusal(after[i].get());
    if (reason.empty() || !refusal(before[i].get()).empty()) continue;
    fail("cannot free the batch size: at a batch of {}, {}: {}", other, after[i].path(), reason);
  }
}

}  // namespace

int64_t mend_batch(const Graph& graph, const std::string& name) { return BatchFreer(graph).run(name); }

Graph at_batch(const Graph& graph, const std::string& name, int64_t batch) {
  constexpr int64_t kOtherSize = 64;
  Graph sized(clone(graph.model()));
  for (Value* input : sized.model().main.inputs()) {
    if (!input->type.shape) continue;
    for (Dim& size : *input->type.shape) {
      if (!size.is_constant()) size = size.symbol_name() == name ? batch : kOtherSize;
    }
  }
  ensure_types(sized.model());
  return sized;
}

void check_batch_shapes(const Graph& freed, const std::string& name, int64_t batch) {
  check_step(freed, name, batch, batch == 3 ? 5 : 3);
  // Some limits, such as the end of a Slice, lie beyond the batches that can be run to check them.
  constexpr int64_t kLarge = 1009;
  check_step(freed, name, batch, batch * kLarge);
  check_step(freed, name, batch * kLarge, batch * (kLarge + 1));
}

}  // namespace tensorgraft
