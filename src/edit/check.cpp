// Inference forgives a body what it cannot follow, as a state's type is widened until the body takes it.
// Checking holds If, Loop and Scan to the types that a run will have.

#include "core/arrays/dtypes.h"
#include "core/fail.h"
#include "ir/clone.h"
#include "ops/call.h"
#include "ops/infer_types.h"
#include "ops/registry.h"
#include "tensorgraft/edit.h"

namespace tensorgraft {
namespace {

void at_node(const Node& node, FunctionRef<void()> check) {
  try {
    check();
  } catch (...) {
    rethrow_at(node);
  }
}

void infer_or_throw(Node& node) {
  if (find_op(node) != nullptr) at_node(node, [&] { infer_node(node); });
}

bool are_of_other_kinds(const Type& a, const Type& b) {
  if (a.dtype == DType::kUndefined || b.dtype == DType::kUndefined) return false;
  return a.dtype != b.dtype || a.is_sequence != b.is_sequence;
}

void expect_one(const Value* value, std::string_view role, std::string_view kind, bool (*fits)(DType)) {
  if (value == nullptr) return;
  const Type& type = value->type;
  if ((type.dtype != DType::kUndefined && !fits(type.dtype)) || type.is_sequence ||
      (type.shape && differ(product(*type.shape), 1))) {
    fail("{} must be one {} but is {}", role, kind, type.text());
  }
}

void expect_condition(const Value* value, std::string_view role) {
  expect_one(value, role, "bool", [](DType dtype) { return dtype == DType::kBool; });
}

/// Where the states of a well-formed Loop or Scan begin, in each list.
struct States {
  explicit States(const Node& node) : body(*node.body("body")) {
    if (node.is("Loop")) {
      node_input = body_input = 2;
      body_output = 1;
      count = body.inputs().size() - body_input;
    } else {
      count = body.inputs().size() - Call(node).get_int("num_scan_inputs");
      node_input = node.inputs().size() - body.inputs().size();
    }
  }

  Block& body;
  size_t node_input = 0;
  size_t body_input = 0;
  size_t body_output = 0;
  size_t count = 0;
};

void check_block(Block& block);

void check_results(const Node& node, const States& states) {
  const Values& results = states.body.outputs();
  if (node.is("Loop")) {
    expect_one(node.input(0), "the trip count", "integer", [](DType dtype) { return is_integer(dtype); });
    expect_condition(node.input(1), "the condition");
    expect_condition(results[0], "the body's condition");
  }
  for (size_t i = 0; states.body_output + i < results.size(); ++i) {
    const Type& result = results[states.body_output + i]->type;
    const Value* start = i < states.count ? node.input(states.node_input + i) : nullptr;
    if (start != nullptr && are_of_other_kinds(start->type, result)) {
      fail("carried value {} must keep its type, but the body turns {} into {}", i, start->type.text(),
           result.text());
    }
    if (i >= states.count && result.is_sequence)
      fail("scan output {} must be a tensor but is {}", i - states.count, result.text());
  }
}

void check_trips(const Node& node) {
  const States states(node);
  // Only a Scan of opset 8 has lengths ahead of its states, and those have a batch axis.
  const bool is_batched = node.is("Scan") && states.node_input > 0;
  std::vector<Type> later(states.count);
  for (size_t i = 0; i < states.count; ++i) {
    const Value* start = node.input(states.node_input + i);
    Type& type = states.body.inputs()[states.body_input + i]->type;
    later[i] = type;
    if (start == nullptr) continue;
    later[i].dtype = start->type.dtype;
    later[i].is_sequence = start->type.is_sequence;
    type = start->type;
    type.contents.reset();
    if (is_batched && type.rank() > 0) type.shape->erase(type.shape->begin());
  }
  // A body within this one may not run at the first trip, so only the sizes of every trip bind it.
  for (Node* inner : states.body.nodes()) infer_or_throw(*inner);
  at_node(node, [&] { check_results(node, states); });
  for (size_t i = 0; i < states.count; ++i) states.body.inputs()[states.body_input + i]->type = later[i];
  check_block(states.body);
}

void check_branches(const Node& node) {
  expect_condition(node.input(0), "the condition");
  for (size_t i = 0; i < node.outputs().size(); ++i) {
    const Type& one = node.body("then_branch")->outputs()[i]->type;
    const Type& other = node.body("else_branch")->outputs()[i]->type;
    if (are_of_other_kinds(one, other))
      fail("the branches must agree on output {}, but give {} and {}", i, one.text(), other.text());
  }
}

void check_block(Block& block) {
  for (Value* capture : block.captures()) capture->type = capture->outer()->type;
  for (Node* node : block.nodes()) {
    infer_or_throw(*node);
    const bool is_known = find_op(*node) != nullptr;
    if (is_known && (node->is("Loop") || node->is("Scan"))) {
      check_trips(*node);
      continue;
    }
    for (const Body& body : node->bodies()) check_block(*body.block);
    if (is_known && node->is("If")) at_node(*node, [&] { check_branches(*node); });
  }
}

}  // namespace

void check(const Graph& graph) {
  const std::unique_ptr<Model> model = clone(graph.model());
  infer_types(model->main);
  check_block(model->main);
}

}  // namespace tensorgraft
