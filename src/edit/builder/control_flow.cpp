// The operators whose bodies are built by callbacks. An error from a callback already names its own node,
// so only our own steps are put under the owner's path.

#include "core/arrays/dtypes.h"
#include "edit/builder/draft.h"
#include "edit/builder/literals.h"
#include "edit/builder/place.h"
#include "edit/edit_cache.h"
#include "ops/call.h"
#include "ops/onnx/control/iteration.h"
#include "tensorgraft/ops.h"

namespace tensorgraft::ops {
namespace {

template <class Step>
auto at(const Node& node, Step step) {
  try {
    return step();
  } catch (const Error&) {
    rethrow_at(node);
  }
}

template <class Callback, class... Given>
auto call_user(const Callback& callback, const Given&... given) {
  const Busy busy;
  return callback(given...);
}

Arguments joined(Arguments first, const Arguments& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Node& start_owner(Draft& draft, const std::string& type, const Arguments& inputs) {
  Node& node = draft.start(type);
  at(node, [&] {
    find_signature(node.op);
    for (size_t i = 0; i < inputs.size(); ++i) node.set_input(i, draft.place(draft.value(inputs[i])));
  });
  return node;
}

Results finish_owner(Draft& draft, Node& node, size_t outputs) {
  return at(node, [&] {
    if (outputs == 0) fail("the body must return at least one value");
    return draft.keep(draft.finish(node, outputs));
  });
}

void check_scalar(std::string_view what, const Type& type, DType dtype) {
  const bool is_wrong_type = type.dtype != dtype && type.dtype != DType::kUndefined;
  if (is_wrong_type || type.is_sequence || (type.shape && differ(product(*type.shape), 1))) {
    fail("{} must be one {} but is {}", what, name_of(dtype), type.text());
  }
}

bool conflict(const Type& a, const Type& b) {
  if (a.dtype == DType::kUndefined || b.dtype == DType::kUndefined) return false;
  return a.dtype != b.dtype || a.is_sequence != b.is_sequence;
}

class BodyWriter {
 public:
  BodyWriter(const Graph& graph, Node& owner, const std::string& name)
      : graph_(graph), block_(owner.add_body(name)), prefix_(fmt::format("{}/{}/", owner.path(), name)) {
    block_.name = name;
  }

  [[nodiscard]] Builder::Scope open() const { return open_body(graph_, block_); }

  ValueRef input(const std::string& name, Type type) {
    type.contents.reset();
    return {graph_, *names_of(graph_.model()).note(block_.add_input(prefix_ + name, std::move(type)))};
  }

  /// An input for each of the owner's from `first` up to `end`, whose types `adapt` may change.
  Results inputs(std::string_view stem, size_t first, size_t end, Type (*adapt)(const Type&) = nullptr) {
    Results values;
    for (size_t i = first; i < end; ++i) {
      const Type& type = block_.owner()->input(i)->type;
      values.push_back(input(fmt::format("{}_{}", stem, i - first), adapt != nullptr ? adapt(type) : type));
    }
    return values;
  }

  /// `dtype` is for a literal. Returns the output's type.
  Type output(const Argument& result, DType dtype = DType::kUndefined) {
    const Builder::Scope scope = open();
    Draft draft(graph_, {});
    Value* value = draft.place(draft.value(result, dtype));
    // Other runtimes want each output of a body to come from a node of its own.
    if (value->producer() == nullptr || value->is_output()) {
      value = &draft("Identity", {ValueRef(graph_, *value)}).get();
    }
    block_.add_output(value);
    return draft.keep(value->type);
  }

  /// Adds the next states, and then the values to be stacked.
  void outputs(const Arguments& results, const Results& states) {
    for (size_t i = 0; i < results.size(); ++i) {
      const Type before = i < states.size() ? states[i].get().type : Type();
      const Type after = output(results[i], before.dtype);
      if (conflict(before, after)) {
        fail("state {} must keep its type, but the body turns {} into {}", i, before.text(), after.text());
      }
    }
  }

 private:
  const Graph& graph_;
  Block& block_;
  std::string prefix_;
};

void check_state_count(const Arguments& results, const Results& states) {
  if (results.size() < states.size()) {
    fail("the body must return the next {} states but returns {} values", states.size(), results.size());
  }
}

/// The element type of a branch's result, which a literal takes from the other branch.
DType shared_type(const Argument& a, const Argument& b) {
  const DType first = type_of_argument(a).dtype;
  const DType second = type_of_argument(b).dtype;
  return a.is_literal() && (!b.is_literal() || is_float(second)) ? second : first;
}

Type row_of(const Type& type) {
  Type row{type.dtype, type.shape};
  if (row.rank() == 0 || type.is_sequence) fail("cannot scan {}, which has no first axis", type.text());
  if (row.shape) row.shape->erase(row.shape->begin());
  return row;
}

Type item_of(const Type& type) { return type.is_sequence ? any_one_of(type) : type; }

}  // namespace

Results if_(const ValueRef& condition, const std::function<Arguments()>& then_branch,
            const std::function<Arguments()>& else_branch) {
  Draft draft("If", {condition});
  Node& node = start_owner(draft, "If", {condition});
  at(node, [&] { check_scalar("the condition", node.input(0)->type, DType::kBool); });
  BodyWriter then_body(draft.graph(), node, "then_branch");
  BodyWriter else_body(draft.graph(), node, "else_branch");
  const auto build = [](const BodyWriter& body, const std::function<Arguments()>& branch) {
    const Builder::Scope scope = body.open();
    return call_user(branch);
  };
  const Arguments if_true = build(then_body, then_branch);
  const Arguments if_false = build(else_body, else_branch);
  at(node, [&] {
    if (if_true.size() != if_false.size()) {
      fail("the branches must return as many values, but return {} and {}", if_true.size(), if_false.size());
    }
    for (size_t i = 0; i < if_true.size(); ++i) {
      const DType dtype = shared_type(if_true[i], if_false[i]);
      const Type a = then_body.output(if_true[i], dtype);
      const Type b = else_body.output(if_false[i], dtype);
      if (conflict(a, b))
        fail("the branches must agree on result {}, but give {} and {}", i, a.text(), b.text());
    }
  });
  return finish_owner(draft, node, if_true.size());
}

Results loop(const std::function<Arguments(const ValueRef&, const Results&)>& body, const Arguments& states,
             const LoopOptions& options) {
  if (!options.trips.is_given() && !options.while_)
    fail("a loop needs 'trips' or 'while_', or it would never end");
  Draft draft("Loop", joined(states, {options.trips}));
  Results initial;
  for (const Argument& state : states) initial.push_back(draft.value(state));
  // The first condition is built ahead of the Loop, and has to go with it if the body fails.
  Argument condition;
  if (options.while_) draft.adopt([&] { condition = options.while_(initial); });

  Node& node = draft.start("Loop");
  at(node, [&] {
    node.set_inputs({draft.place(options.trips, DType::kInt64), draft.place(condition)});
    if (node.input(0) != nullptr) check_scalar("'trips'", node.input(0)->type, DType::kInt64);
    if (node.input(1) != nullptr) check_scalar("the condition", node.input(1)->type, DType::kBool);
    for (const ValueRef& state : initial) node.set_input(node.inputs().size(), draft.place(state));
  });
  BodyWriter writer(draft.graph(), node, "body");
  const ValueRef trip = writer.input("trip", Type::of(DType::kInt64, {}));
  ValueRef goes_on = writer.input("condition", Type::of(DType::kBool, {}));
  const Results current = writer.inputs("state", 2, node.inputs().size());

  Builder::Scope scope = writer.open();
  Arguments results = call_user(body, trip, current);
  Results next;
  at(node, [&] {
    check_state_count(results, current);
    Draft inner(draft.graph(), {});
    for (size_t i = 0; i < current.size(); ++i) {
      results[i] = next.emplace_back(inner.value(results[i], current[i].dtype()));
    }
    inner.commit();
  });
  if (options.while_) goes_on = call_user(options.while_, next);
  scope.reset();
  at(node, [&] {
    check_scalar("the condition", writer.output(goes_on), DType::kBool);
    writer.outputs(results, current);
  });
  return finish_owner(draft, node, results.size());
}

Results scan(const std::function<Arguments(const Results&, const Results&)>& body, const Arguments& states,
             const Arguments& inputs) {
  if (inputs.empty()) fail("Scan needs at least one input to scan");
  const Arguments all = joined(states, inputs);
  Draft draft("Scan", all);
  Node& node = start_owner(draft, "Scan", all);
  node.set_attribute({"num_scan_inputs", inputs.size()});
  BodyWriter writer(draft.graph(), node, "body");
  const Results current = writer.inputs("state", 0, states.size());
  const Results rows = at(node, [&] { return writer.inputs("row", states.size(), all.size(), row_of); });
  Builder::Scope scope = writer.open();
  const Arguments results = call_user(body, current, rows);
  scope.reset();
  at(node, [&] {
    check_state_count(results, current);
    writer.outputs(results, current);
  });
  return finish_owner(draft, node, results.size());
}

Results sequence_map(const std::function<Arguments(const Results&)>& body, const Arguments& inputs) {
  Draft draft("SequenceMap", inputs);
  Node& node = start_owner(draft, "SequenceMap", inputs);
  at(node, [&] { check_input_types(node, *find_signature(node.op)); });
  BodyWriter writer(draft.graph(), node, "body");
  const Results items = writer.inputs("item", 0, inputs.size(), item_of);
  Builder::Scope scope = writer.open();
  const Arguments results = call_user(body, items);
  scope.reset();
  at(node, [&] { writer.outputs(results, {}); });
  return finish_owner(draft, node, results.size());
}

}  // namespace tensorgraft::ops
