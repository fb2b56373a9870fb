// What can be worked out before any input comes: nodes of constants, and the branch that an If takes.

#include <algorithm>
#include <cmath>

#include "core/memory/budget.h"
#include "core/threads/work_limit.h"
#include "ir/clone.h"
#include "ops/fused/quantised_product.h"
#include "ops/kernel.h"
#include "ops/registry.h"
#include "rewrite/operands.h"
#include "rewrite/rules/folding_budget.h"
#include "rewrite/rules/rules.h"

namespace tensorgraft {
namespace {

using namespace pattern;

/// Results may be this large however small the inputs are: enough for a table of positions or a small mask.
constexpr double kFreeBytes = 4 << 20;
constexpr double kFreeBytesInFile = 1 << 20;
constexpr double kFreeScratchBytes = 64 << 20;

/// A double, as a shape that is only inferred may be too large for an integer.
double bytes_of(DType dtype, IntSpan shape) {
  auto bytes = static_cast<double>(size_of(dtype));
  for (const int64_t size : shape) bytes *= static_cast<double>(size);
  return bytes;
}

bool is_matrix_weight(const Use& use) {
  return use.index == 1 && (use.node->is("MatMul") || use.node->is("Gemm"));
}

bool feeds_weight(const Value& value, int depth_left = 3) {
  return std::any_of(value.uses().begin(), value.uses().end(), [&](const Use& use) {
    const Node& user = *use.node;
    if (is_matrix_weight(use) || (use.index == 1 && (user.is("Conv") || user.is("ConvTranspose"))))
      return true;
    const bool hands_on =
        user.is("Transpose") || user.is("Mul") || user.is("Cast") || has_trait(user, kReshape);
    return hands_on && depth_left > 0 && user.output() != nullptr &&
           feeds_weight(*user.output(), depth_left - 1);
  });
}

/// Whether the constant goes when its one reader does.
bool has_one_reader(const Value& value) {
  return value.uses().size() == 1 && (value.outer() == nullptr || has_one_reader(*value.outer()));
}

/// The bytes of the inputs: all of them, or those that go when the node does.
double input_bytes(const Node& node, bool only_freed) {
  double bytes = 0;
  for (const Value* input : node.inputs()) {
    if (input == nullptr || (only_freed && !has_one_reader(*input))) continue;
    bytes += bytes_of(input->constant()->dtype(), input->constant()->shape());
  }
  return bytes;
}

/// The most bytes that the node's results may take.
double allowance(const Node& node, Folding folding) {
  if (node.is("Constant")) return HUGE_VAL;
  const bool is_saved = folding == Folding::kForSaving;
  double bytes = input_bytes(node, is_saved);
  if (is_saved) return std::max(bytes, kFreeBytesInFile);
  // A weight is better widened once than in every run. Four-bit elements take a byte each in memory.
  if (node.is("Cast") || node.is("DequantizeLinear")) {
    const bool from_half = is_float(node.input(0)->type.dtype) && size_of(node.input(0)->type.dtype) == 2;
    bytes *= feeds_weight(*node.output()) ? 4 : from_half ? 2 : 1;
  }
  if (node.is("DequantizeLevels", kEngineDomain)) bytes *= 8;
  return std::max(bytes, kFreeBytes);
}

/// Whether the node is how a file keeps a weight small, which other runtimes also look for.
bool unpacks_weight(const Node& node) {
  constexpr int64_t kSmallestWeight = 1024;
  if (node.op.type.starts_with("Dequantize") || node.attribute("sparse_value") != nullptr) return true;
  if (!node.is("Cast") || node.input(0)->constant()->size() < kSmallestWeight) return false;
  const DType from = node.input(0)->type.dtype;
  return size_of(from) <= 2 && size_of(node.output()->type.dtype) > size_of(from);
}

/// Matrix products read a weight in either order, so a transposed copy would be wasted.
bool is_transposed_matrix(const Node& node) {
  const Value* result = node.output();
  return node.is("Transpose") && result->type.dtype == DType::kFloat32 && result->type.rank() == 2 &&
         std::all_of(result->uses().begin(), result->uses().end(), is_matrix_weight);
}

/// The result's weight, if it can be had without reading any.
WeightPtr unread_result(const Node& node) {
  if (node.is("Constant")) {
    const Attribute* value = node.attribute("value");
    return value != nullptr && value->get<WeightPtr>() != nullptr ? *value->get<WeightPtr>() : nullptr;
  }
  if (node.outputs().size() != 1 || !has_trait(node, kReshape)) return nullptr;
  const Weight& input = *node.input(0)->constant();
  const Type& type = node.output()->type;
  if (input.stored() == nullptr || !type.is_static() || type.dtype != input.dtype()) return nullptr;
  return std::make_shared<const Weight>(type.dtype, to_ints(*type.shape), *input.stored());
}

/// The longest text that an element of the node's result could have. That of its inputs need not be shared.
double longest_text(const Node& node) {
  size_t total = 0;
  for (const Value* input : node.inputs()) {
    if (input == nullptr || input->constant()->dtype() != DType::kString) continue;
    const Tensor strings = input->constant()->tensor();
    size_t longest = 0;
    for (const std::string& text : strings.data<std::string>()) longest = std::max(longest, text.size());
    total += longest;
  }
  return static_cast<double>(total);
}

/// `result_bytes` are those that inference foresees. Throws if the work is over the budget.
std::vector<Datum> run_on_constants(const Node& node, double result_bytes, FoldingBudget& budget) {
  // Some results cannot be foreseen. A kernel may widen each byte that it reads or writes to eight.
  const double most_bytes = kFreeScratchBytes + 16 * (input_bytes(node, false) + result_bytes);
  const auto memory = std::make_shared<Budget>(static_cast<size_t>(most_bytes));
  const BudgetScope scope(memory.get());
  const WorkLimit limit(budget.work_left());
  std::vector<Datum> results;
  try {
    if (!has_trait(node, kShapeOnly) && !has_trait(node, kReshape)) {
      announce_work(result_bytes + (has_trait(node, kMovement) ? 0 : input_bytes(node, false)));
    }
    std::vector<Datum> operands(node.inputs().size());
    for (size_t i = 0; i < operands.size(); ++i) {
      if (node.input(i) != nullptr) operands[i] = node.input(i)->constant()->tensor();
    }
    Evaluator evaluator;
    results = evaluate(node, operands, evaluator);
  } catch (const Error&) {
    budget.spend_work(limit.spent());
    throw;
  }
  budget.spend_work(limit.spent());
  for (const Value* input : node.inputs()) {
    if (input != nullptr) input->constant()->release();
  }
  return results;
}

Replacement fold(Match& m, Emitter& e, Folding folding, FoldingBudget& budget) {
  const Node& node = m.root();
  const auto varies = [](const Value* input) { return input != nullptr && !input->constant(); };
  // A body might never end.
  if (std::any_of(node.inputs().begin(), node.inputs().end(), varies) || !node.bodies().empty())
    return nullptr;
  if (!is_pure(node)) return nullptr;
  if (folding == Folding::kForSaving ? unpacks_weight(node) : is_transposed_matrix(node)) return nullptr;
  if (WeightPtr weight = unread_result(node)) return e.block().add_constant("", std::move(weight));

  const auto too_large = [&](double bytes) {
    return m.refuse(fmt::format("the result would add {:.1f} MB of constants", bytes / 1e6));
  };
  double bytes = 0;
  for (const Value* result : node.outputs()) {
    if (result == nullptr) continue;
    if (!result->type.is_tensor()) return nullptr;
    if (!result->type.is_static()) continue;
    const Shape shape = to_ints(*result->type.shape);
    bytes += bytes_of(result->type.dtype, shape);
    if (result->type.dtype == DType::kString) bytes += bytes_of(DType::kUInt8, shape) * longest_text(node);
  }
  budget.open(node);
  const double freed = input_bytes(node, true);
  const bool is_view = has_trait(node, kReshape);
  const double most = std::min(allowance(node, folding), is_view ? HUGE_VAL : freed + budget.bytes_left());
  if (bytes > most) return too_large(bytes);

  const std::vector<Datum> results = run_on_constants(node, bytes, budget);
  Values constants(results.size());
  bytes = 0;
  for (size_t i = 0; i < results.size(); ++i) {
    if (node.output(i) == nullptr) continue;
    if (!results[i].is_tensor()) return nullptr;
    bytes += static_cast<double>(results[i].tensor().byte_size());
    constants[i] = e.constant(results[i].tensor());
  }
  if (bytes > most) return too_large(bytes);
  if (!is_view) budget.spend_bytes(bytes - freed);
  return constants;
}

/// Copies of the rule share its budget, so it serves one graph.
Rule folding_rule(const char* pass, const Pattern& pattern, Folding folding) {
  const auto budget = std::make_shared<FoldingBudget>();
  return {pass, pattern, [=](Match& m, Emitter& e) { return fold(m, e, folding, *budget); }};
}

Replacement taken_branch(Match& m, Emitter& e) {
  Node& node = m.root();
  const std::optional<Ints> condition = ints_of(node.input(0));
  if (!condition || condition->size() != 1) return nullptr;
  const Block& branch = Call(node).body((*condition)[0] != 0 ? "then_branch" : "else_branch");
  if (!branch.inputs().empty() || branch.outputs().size() != node.outputs().size()) return nullptr;
  ValueMap map;
  for (const Value* capture : branch.captures()) map[capture] = capture->outer();
  copy_nodes(branch, e.block(), map, &node);
  // An error in a moved node still names the path that the model gives it.
  const std::string prefix = node.label() + ((*condition)[0] != 0 ? "/then_branch/" : "/else_branch/");
  Node* copy = &node;
  for (size_t i = 0; i < branch.node_count(); ++i) {
    copy = copy->previous();
    copy->name = prefix + copy->label();
  }
  Values results;
  for (const Value* output : branch.outputs()) results.push_back(map.at(output));
  return results;
}

Replacement cast_to_known_type(Match& m, Emitter& e) {
  if (m.result()->type.dtype == DType::kUndefined) return nullptr;
  Attributes attributes = m.root().attributes;
  attributes.emplace_back("to", m.result()->type.dtype);
  return e.add({"", "Cast", m.root().op.version}, {m.root().input(0)}, 1, std::move(attributes))->output();
}

}  // namespace

Rule lift_constants() { return folding_rule("lift_constants", op("Constant"), Folding::kForSaving); }

void add_folding_rules(Rules& rules, Folding folding) {
  rules.push_back({"fold_constants", op("CastLike"), cast_to_known_type});
  rules.push_back(folding_rule("fold_constants", any_op(), folding));
  rules.push_back({"constant_branches", op("If"), taken_branch});
}

}  // namespace tensorgraft
