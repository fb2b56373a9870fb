// Attention in the spelling that some compilers look for: a product of its own for each of the queries, keys
// and values, then MatMul, Mul, Add, Softmax and MatMul.

#include <algorithm>
#include <utility>

#include "ops/call.h"
#include "rewrite/operands.h"
#include "rewrite/precedes.h"
#include "rewrite/requested/requested_rules.h"
#include "rewrite/requested/writing.h"

namespace tensorgraft::requested {
namespace {

using namespace pattern;

bool is_arithmetic(const Node& node) {
  return node.inputs().size() == 2 && (node.is("Add") || node.is("Sub") || node.is("Mul") || node.is("Div"));
}

/// A product with a constant matrix, and the arithmetic with constants that follows it.
class Projection {
 public:
  /// The one that ends in `value`, if nothing else reads what it makes.
  static std::optional<Projection> ending_in(const Value* value) {
    Projection found;
    for (Node* node = value->producer(); node != nullptr && only_reader(value); node = value->producer()) {
      found.nodes_.insert(found.nodes_.begin(), node);
      if (is_plain_product(*node)) return found;
      if (!is_arithmetic(*node) || !(node->input(0)->constant() || node->input(1)->constant())) break;
      value = node->input(node->input(0)->constant() ? 1 : 0);
    }
    return std::nullopt;
  }

  static Projection of_product(const Node& product) {
    Projection projection;
    projection.nodes_ = {&product};
    return projection;
  }

  static bool is_plain_product(const Node& node) {
    if (!node.is("MatMul") && !node.is("Gemm")) return false;
    if (node.input(1) == nullptr || !node.input(1)->constant() || node.input(1)->type.rank() != 2)
      return false;
    if (node.is("MatMul")) return true;
    const Call call(node);
    return !call.get_bool("transA") && call.get_float("alpha") == 1 && call.get_float("beta") == 1 &&
           (node.input(2) == nullptr || node.input(2)->constant());
  }

  int64_t width() const { return nodes_[0]->input(1)->constant()->shape()[is_transposed() ? 0 : 1]; }

  /// Writes what makes only these columns.
  Value* columns(Emitter& e, int64_t start, int64_t end) const {
    const auto part_of = [&](Value* operand) {
      const Shape& shape = operand->constant()->shape();
      const bool is_whole = shape.empty() || shape.back() == 1 || end - start == width();
      return is_whole ? operand : sliced(e, operand, std::ssize(shape) - 1, start, end);
    };
    const Node& product = *nodes_[0];
    Value* weight = sliced(e, product.input(1), is_transposed() ? 0 : 1, start, end);
    Value* y = e("MatMul", {product.input(0), is_transposed() ? computed(e, "Transpose", {weight}) : weight});
    if (product.input(2) != nullptr) y = e("Add", {y, part_of(product.input(2))});
    for (const Node* node : std::span(nodes_).subspan(1)) {
      Values inputs = node->inputs();
      for (Value*& input : inputs) input = input->constant() ? part_of(input) : y;
      y = e.add(node->op, inputs)->output();
    }
    return y;
  }

 private:
  bool is_transposed() const { return nodes_[0]->is("Gemm") && Call(*nodes_[0]).get_bool("transB"); }

  std::vector<const Node*> nodes_;
};

/// The readers of `value` in the order of their indices, if they are Gathers that each take one element of
/// the axis, and take them all. Otherwise none.
std::vector<const Node*> gathers_by_index(const Value* value, int axis) {
  const auto count = std::ssize(value->uses());
  if (count < 2 || (*value->type.shape)[axis] != count) return {};
  std::vector<const Node*> gathers(count);
  for (const Use& use : value->uses()) {
    const Node& gather = *use.node;
    if (!gather.is("Gather") || gather.output() == nullptr) return {};
    const std::optional<Ints> index = ints_of(gather.input(1));
    if (!index || gather.input(1)->type.rank() != 0) return {};
    if (normalize_axis(Call(gather).get_int("axis"), value->type.rank()) != axis) return {};
    const Node*& slot = gathers[normalize_axis((*index)[0], count)];
    if (slot != nullptr) return {};
    slot = &gather;
  }
  return gathers;
}

/// The first of the Gathers stands for all of them.
Replacement product_for_each_gather(Match& m, Emitter& e, const Node& reshape, const Node& transpose) {
  const std::optional<Projection> projection = Projection::ending_in(reshape.input(0));
  std::optional<Ints> order = permutation_of(transpose);
  if (!projection || !order || !reshape.output()->type.shape || reshape.input(1) == nullptr) return nullptr;
  const int axis = normalize_axis(Call(m.root()).get_int("axis"), std::ssize(*order));
  const std::vector<const Node*> gathers = gathers_by_index(transpose.output(), axis);
  if (gathers.empty()) return m.refuse("the Gathers do not take each part once");
  const int64_t cut = (*order)[axis];
  const std::span<const Dim> tail = std::span(*reshape.output()->type.shape).subspan(cut);
  if (!all_constant(tail) || product(tail) != projection->width() || projection->width() == 0) {
    return m.refuse("the parts are not blocks of the product's columns");
  }
  const Values sizes = {sliced(e, reshape.input(1), 0, 0, cut), e.ints(to_ints(tail.subspan(1)))};
  Value* target = computed(e, "Concat", sizes, {{"axis", 0}});
  order->erase(order->begin() + axis);
  for (int64_t& source : *order) source -= source > cut ? 1 : 0;

  const int64_t width = projection->width() / std::ssize(gathers);
  Replacement replacement = nullptr;
  for (int64_t i = 0; i < std::ssize(gathers); ++i) {
    Value* taken = gathers[i]->output();
    if (precedes(*taken, m.root())) return nullptr;
    Value* columns = projection->columns(e, i * width, (i + 1) * width);
    Value* heads = e.add(reshape.op, {columns, target}, 1, reshape.attributes)->output();
    Value* part = e("Transpose", {heads}, {{"perm", *order}});
    part->name = taken->name;
    if (taken == m.result()) replacement.values = {part};
    if (taken != m.result()) replacement.others.emplace_back(taken, part);
    // Keys are often transposed again, and one Transpose can do both.
    const Node* next = only_reader(taken);
    if (next == nullptr || !next->is("Transpose") || next->attribute("perm") == nullptr) continue;
    Ints both = Call(*next).get_ints("perm");
    for (int64_t& source : both) source = (*order)[normalize_axis(source, std::ssize(*order))];
    replacement.others.emplace_back(next->output(), e("Transpose", {heads}, {{"perm", both}}));
    replacement.others.back().second->name = next->output()->name;
  }
  return replacement;
}

Replacement product_for_each_part(Match& m, Emitter& e) {
  const Node& split = m.root();
  const Value* joint = split.input(0);
  const Node* reshape = only_reader(joint) != nullptr ? made_by(joint, "Reshape") : nullptr;
  const std::optional<Projection> projection = Projection::ending_in(reshape ? reshape->input(0) : joint);
  if (split.outputs().size() != 3 || !projection || !joint->type.shape) return nullptr;
  const int last = joint->type.rank() - 1;
  if (normalize_axis(Call(split).get_int("axis"), last + 1) != last) return nullptr;
  if (joint->type.shape->back() != projection->width()) return nullptr;
  Values parts;
  int64_t start = 0;
  for (const Value* part : split.outputs()) {
    if (part == nullptr || !part->type.shape || !part->type.shape->back().is_constant()) return nullptr;
    const int64_t end = start + part->type.shape->back().value();
    Value* y = projection->columns(e, std::exchange(start, end), end);
    if (reshape != nullptr) {
      const Values sizes = {sliced(e, reshape->input(1), 0, 0, last),
                            e.ints({part->type.shape->back().value()})};
      y = e.add(reshape->op, {y, computed(e, "Concat", sizes, {{"axis", 0}})}, 1, reshape->attributes)
              ->output();
    }
    parts.push_back(y);
  }
  return parts;
}

/// Whether the value is what a Softmax weighs values by, after at most `steps` of arithmetic.
bool becomes_attention_weights(const Value* scores, int steps) {
  const Node* next = only_reader(scores);
  if (next == nullptr || next->output() == nullptr) return false;
  if (is_arithmetic(*next)) return steps > 0 && becomes_attention_weights(next->output(), steps - 1);
  const std::vector<Use>& uses = next->output()->uses();
  return next->is("Softmax") && std::any_of(uses.begin(), uses.end(), [](const Use& use) {
           return use.node->is("MatMul") && use.index == 0;
         });
}

/// The factor by which the node scales its first input, if that is all that it does.
std::optional<double> plain_factor(const Node* node) {
  if (node == nullptr || !(node->is("Mul") || node->is("Div"))) return std::nullopt;
  const std::optional<double> number = scalar_of(node->input(1));
  // Narrow floats are scaled early so that they do not overflow.
  if (!number || node->input(1)->type.dtype != DType::kFloat32) return std::nullopt;
  constexpr double kMildest = 1 << 20;
  if (!(*number >= 1 / kMildest && *number <= kMildest) || node->input(1)->type.rank() > 1)
    return std::nullopt;
  return node->is("Mul") ? *number : 1 / *number;
}

Replacement scores_of_plain_heads(Match& m, Emitter& e) {
  if (m.result()->type.rank() != 4 || !becomes_attention_weights(m.result(), 2)) return nullptr;
  Values operands = m.root().inputs();
  double factor = 1;
  for (Value*& operand : operands) {
    const std::optional<double> own = plain_factor(operand->producer());
    if (!own) continue;
    factor *= *own;
    operand = operand->producer()->input(0);
  }
  const Node* keys = made_by(operands[1], "Transpose");
  if (keys != nullptr && permutation_of(*keys) == Ints{0, 2, 3, 1}) {
    Value* by_head = e("Transpose", {keys->input(0)}, {{"perm", Ints{0, 2, 1, 3}}});
    operands[1] = e("Transpose", {by_head}, {{"perm", Ints{0, 1, 3, 2}}});
  }
  const Node* next = only_reader(m.result());
  const bool is_scaled_next = factor == 1 && (next->is("Mul") || next->is("Div"));
  if (is_scaled_next && operands == m.root().inputs()) return nullptr;
  Value* scores = e("MatMul", operands);
  return is_scaled_next ? scores : e("Mul", {scores, e.scalar(factor, scores)});
}

Replacement scores_times_factor(Match& m, Emitter& e) {
  const std::optional<double> factor = plain_factor(&m.root());
  if (!factor || !becomes_attention_weights(m.result(), 1)) return nullptr;
  return e("Mul", {m.root().input(0), e.scalar(*factor, DType::kFloat32)});
}

/// The mask is added, and is broadcast over the heads only.
Replacement scores_plus_full_mask(Match& m, Emitter& e, Value* scores, Value* given) {
  if (!becomes_attention_weights(m.result(), 0)) return nullptr;
  Value* mask = m.root().is("Sub") ? computed(e, "Neg", {given}) : given;
  if (m.result()->type.is_static() && m.result()->type.rank() == 4 && mask->type.is_static()) {
    Dims full = *m.result()->type.shape;
    const Dims& shape = *mask->type.shape;
    full[1] = shape.size() >= 3 ? shape[shape.size() - 3] : 1;
    if (shape != full) mask = e("Expand", {mask, e.ints(to_ints(full))});
  }
  return mask != given ? e("Add", {scores, mask}) : nullptr;
}

}  // namespace

Rules split_qkv() {
  const Pattern reshape = op("Reshape");
  const Pattern transpose = op("Transpose", {reshape}).shared();
  return {{"", op("Gather", {transpose, constant()}), [=](Match& m, Emitter& e) {
             return product_for_each_gather(m, e, m.node(reshape), m.node(transpose));
           }}};
}

Rules plain_attention() {
  const Pattern scaled = op("Mul", {op("MatMul").shared(), scalar()}).shared();
  const Pattern mask = any();
  const Pattern context = op("Reshape", {op("Transpose", {op("MatMul", {op("Softmax").shared()})})}).shared();
  const auto output_layer = [](Match& m, Emitter& e) -> Replacement {
    if (!Projection::is_plain_product(m.root())) return nullptr;
    const Projection projection = Projection::of_product(m.root());
    return projection.columns(e, 0, projection.width());
  };
  return {{"", op("Split"), product_for_each_part},
          {"", op("MatMul"), scores_of_plain_heads},
          {"", op("MatMul").shared() / scalar(), scores_times_factor},
          {"", (scaled + mask) | (scaled - mask),
           [=](Match& m, Emitter& e) { return scores_plus_full_mask(m, e, m[scaled], m[mask]); }},
          {"", op("Gemm", {context | op("Reshape", {context}).shared()}), output_layer}};
}

}  // namespace tensorgraft::requested
