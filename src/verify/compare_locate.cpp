#include "verify/compare_locate.h"

#include <algorithm>
#include <cmath>
#include <unordered_map>
#include <unordered_set>

#include "core/arrays/dtypes.h"
#include "core/fail.h"
#include "edit/scopes.h"
#include "ir/clone.h"
#include "ir/dead_code.h"
#include "ops/infer_types.h"
#include "rewrite/inline_functions.h"
#include "rewrite/optimize_model.h"
#include "rewrite/passes.h"
#include "tensorgraft/edit.h"
#include "verify/partial_run.h"

namespace tensorgraft {
namespace {

using Names = std::vector<std::string>;

/// The values of one run are held together, so a large model is run in several parts.
constexpr double kMostBytesAtOnce = 64 << 20;

/// How much of a Loop is looked at. With a single trip, even values that change their shape can be stacked.
enum class Trips { kAll, kFirst };

void stop_after_first_trip(const Graph& graph, Node& node) {
  const NodeRef loop(graph, node);
  ValueRef trips = add_constant(graph, Tensor::of<int64_t>({}, {1}));
  if (node.input(0) != nullptr) {
    const ValueRef is_lower = add_node(graph, "Less", {loop.input(0), trips}).output();
    trips = add_node(graph, "Where", {is_lower, loop.input(0), trips}).output();
  }
  set_input(loop, 0, trips);
}

Graph as_tuned_engine_sees(const Graph& graph, RewriteReport& report) {
  Graph rewritten(clone(graph.model()));
  inline_functions(rewritten.model());
  run_stages(rewritten.model().main, engine_stages(), report);
  return rewritten;
}

/// A copy with only what the differing output needs, and with the sizes that it has in this case.
Graph narrowed(const Witness& witness) {
  Graph graph(clone(witness.side.graph.model()));
  Block& main = graph.model().main;
  for (size_t i = main.outputs().size(); i-- > 0;) {
    if (i != witness.output) main.remove_output(i);
  }
  remove_dead_code(main);
  for (Value* input : main.inputs()) {
    const auto feed = witness.feeds.find(input->name);
    if (feed != witness.feeds.end() && input->type.is_tensor()) input->type = Type::of(feed->second);
  }
  infer_types(main);
  graph.model().is_inferred = true;
  return graph;
}

using NamedValues = std::unordered_map<std::string, Value*>;

/// Null for a name that several bodies have.
NamedValues visible_values(const Side& side, const Block& main) {
  NamedValues values;
  for_each_value(main, [&](Value& value) {
    if (!value.name.empty() && !values.emplace(value.name, &value).second) values[value.name] = nullptr;
  });
  if (!side.is_tuned) return values;
  // Asking for a value that the engine would fuse away prevents the fusion, which may be at fault.
  RewriteReport report;
  const Graph rewritten = as_tuned_engine_sees(side.graph, report);
  std::unordered_set<std::string> kept;
  for_each_value(rewritten.model().main, [&](const Value& value) { kept.insert(value.name); });
  std::erase_if(values, [&](const auto& entry) { return !kept.contains(entry.first); });
  return values;
}

/// The values that can be fed in place of their nodes. Those that an engine would fold or fuse away cannot,
/// or it would run another graph than the one that differs.
PartialRun::ValueSet joints_of(const Side& side, const Block& main, const NamedValues& visible) {
  PartialRun::ValueSet varying(main.inputs().begin(), main.inputs().end());
  PartialRun::ValueSet joints;
  for (const Node* node : main.nodes()) {
    const Values operands = node->operands();
    if (std::none_of(operands.begin(), operands.end(), [&](Value* v) { return varying.contains(v); }))
      continue;
    for (const Value* result : node->outputs()) {
      const bool is_folded =
          result == nullptr || (result->type.contents && all_constant(*result->type.contents));
      if (is_folded) continue;
      varying.insert(result);
      if (!result->type.is_optional && (!side.is_tuned || visible.contains(result->name)))
        joints.insert(result);
    }
  }
  return joints;
}

/// One side, and those of its values that can be looked at.
class Subject {
 public:
  explicit Subject(const Witness& witness)
      : side_(witness.side),
        graph_(narrowed(witness)),
        values_(visible_values(side_, main())),
        stepper_(side_, graph_, witness.feeds, joints_of(side_, main(), values_)) {}

  Block& main() const { return graph_.model().main; }

  const Value* find(const std::string& name) const {
    const auto found = values_.find(name);
    return found != values_.end() ? found->second : nullptr;
  }

  /// The values of the first of these parts of the main graph. The others are asked for next.
  std::vector<Datum> advance(std::span<const Names> parts) {
    Values wanted;
    Values later;
    for (const Names& names : parts) {
      for (const std::string& name : names)
        (&names == parts.data() ? wanted : later).push_back(values_.at(name));
    }
    return stepper_.advance(wanted, later);
  }

  /// Values of bodies. Those of a Loop's come with a first axis of iterations.
  std::vector<Datum> run_bodies(const Names& names, Trips trips) const {
    NodeSet owners;
    Values operands;
    for (const std::string& name : names) {
      Node* owner = ancestor_in(main(), *values_.at(name)->block().owner());
      if (!owners.insert(owner).second) continue;
      for (Value* operand : owner->operands()) operands.push_back(operand);
    }
    PartialRun::Part part = stepper_.last_part(operands);
    Block& copy = part.graph.model().main;
    for (const Node* owner : owners) copy_node(*owner, copy, part.copies);
    NodeSet shortened;
    for (const std::string& name : names) {
      Value& value = *part.copies.at(values_.at(name));
      Node* owner = value.block().owner();
      if (trips == Trips::kFirst && owner->is("Loop") && shortened.insert(owner).second)
        stop_after_first_trip(part.graph, *owner);
      expose(ValueRef(part.graph, value), name + ":iterations");
    }
    remove_dead_code(copy);
    return side_.compile(part.graph)(part.feeds);
  }

 private:
  const Side& side_;
  Graph graph_;
  NamedValues values_;
  PartialRun stepper_;
};

double bytes_of(const Type& type) {
  constexpr double kGuess = 1 << 20;
  if (!type.is_static()) return kGuess;
  auto bytes = static_cast<double>(size_of(type.dtype));
  for (const Dim& size : *type.shape) bytes *= static_cast<double>(size.value());
  return bytes;
}

/// The names that both sides have in this block of the reference, in its order and in parts that fit in
/// memory.
std::vector<Names> shared_names(const Block& block, const Subject& reference, const Subject& candidate,
                                Trips trips = Trips::kAll) {
  std::vector<Names> parts;
  double bytes = HUGE_VAL;
  const auto add = [&](const Value* value) {
    const Value* other = value != nullptr ? candidate.find(value->name) : nullptr;
    if (other == nullptr || reference.find(value->name) != value || other->kind() == Value::Kind::kInput)
      return;
    const bool is_inner = block.owner() != nullptr;
    if (is_inner != (other->block().owner() != nullptr)) return;
    const auto can_stack = [&](const Type& type) {
      return trips == Trips::kAll ? type.is_static() : type.is_tensor() && type.dtype != DType::kUndefined;
    };
    if (is_inner && (!can_stack(value->type) || !can_stack(other->type))) return;
    if ((bytes += bytes_of(value->type)) > kMostBytesAtOnce) {
      parts.emplace_back();
      bytes = bytes_of(value->type);
    }
    parts.back().push_back(value->name);
  };
  std::unordered_set<const Value*> weights;
  for (const Node* node : block.nodes()) {
    for (const Value* input : node->operands()) {
      const bool is_weight = input != nullptr && input->kind() == Value::Kind::kConstant && !block.owner();
      if (is_weight && weights.insert(input).second) add(input);
    }
    for (const Value* result : node->outputs()) add(result);
  }
  return parts;
}

Tensor iteration_of(const Tensor& stacked, int64_t index) {
  const Shape shape(stacked.shape().begin() + 1, stacked.shape().end());
  const size_t stride = stacked.byte_size() / stacked.shape()[0];
  return Tensor::borrow(stacked.dtype(), shape, stacked.bytes() + index * stride);
}

std::optional<Difference> first_in_loop(const Block& body, const Subject& reference, const Subject& candidate,
                                        const Tolerance& tolerance, Trips trips) {
  std::optional<Difference> first;
  int64_t earliest = INT64_MAX;
  for (const Names& names : shared_names(body, reference, candidate, trips)) {
    const std::vector<Datum> wanted = reference.run_bodies(names, trips);
    const std::vector<Datum> found = candidate.run_bodies(names, trips);
    for (size_t i = 0; i < names.size(); ++i) {
      const Tensor& a = wanted[i].tensor();
      const Tensor& b = found[i].tensor();
      for (int64_t step = 0; step < std::min({earliest, a.shape()[0], b.shape()[0]}); ++step) {
        if (auto difference = mismatch(names[i], iteration_of(a, step), iteration_of(b, step), tolerance)) {
          first = std::move(difference);
          earliest = step;
        }
      }
    }
  }
  return first;
}

}  // namespace

std::optional<Difference> first_difference(const Witness& reference, const Witness& candidate,
                                           Tolerance tolerance) {
  tolerance.follows_scale = true;
  std::optional<Difference> first;
  try {
    Subject own(reference);
    Subject other(candidate);
    const std::vector<Names> parts = shared_names(own.main(), own, other);
    for (std::span rest(parts); !rest.empty() && !first; rest = rest.subspan(1)) {
      const std::vector<Datum> wanted = own.advance(rest);
      const std::vector<Datum> found = other.advance(rest);
      for (size_t i = 0; i < wanted.size() && !first; ++i)
        first = mismatch(rest[0][i], wanted[i], found[i], tolerance);
    }
    const Value* value = first ? own.find(first->name) : own.main().outputs()[0];
    const Node* producer = value != nullptr ? value->producer() : nullptr;
    if (producer != nullptr && (producer->is("Loop") || producer->is("Scan")) && producer->body("body")) {
      const auto search = [&](Trips trips) {
        if (auto inner = first_in_loop(*producer->body("body"), own, other, tolerance, trips))
          first = std::move(inner);
      };
      search(Trips::kAll);
      if (producer->is("Loop")) search(Trips::kFirst);
    }
  } catch (const Error& error) {
    // An engine may be unable to return some value. What was found so far still holds.
    failure_text(error);
  }
  return first;
}

void find_culprit(const Witness& reference, const Witness& candidate, const CompareOptions& options,
                  Comparison& comparison) {
  const Graph& original = reference.side.graph;
  const bool is_one_model = &original.model() == &candidate.side.graph.model();
  if (is_one_model && !candidate.side.is_tuned) return;
  const Tolerance tolerance = {options.rtol, options.atol};
  const Side runs =
      is_one_model ? side_on(original, Engine::kReference, options.interrupted) : candidate.side;
  // A run that fails gives nothing, which differs from any tensor.
  const auto replay = [&](RewriteReport& report) {
    try {
      const Graph graph =
          is_one_model ? as_tuned_engine_sees(original, report) : Graph(clone(original.model()));
      if (!is_one_model) optimize_model(graph, options.optimized_with, report);
      return runs.compile(graph)(reference.feeds)[reference.output];
    } catch (const Error& error) {
      failure_text(error);
      return Datum();
    }
  };
  const auto is_broken = [&](const Datum& result) {
    return mismatch("", reference.result, result, tolerance);
  };

  RewriteReport bad;
  const Datum whole = replay(bad);
  if (!is_broken(whole) || mismatch("", candidate.result, whole, tolerance)) return;
  int64_t sound = -1;
  int64_t broken = bad.rewrites + 1;
  while (broken - sound > 1) {
    RewriteReport report = {.most_rewrites = (sound + broken) / 2};
    if (is_broken(replay(report))) {
      broken = report.most_rewrites;
      comparison.culprit_pass = report.last_pass;
      comparison.culprit_node = report.last_node;
    } else {
      sound = report.most_rewrites;
    }
  }
}

}  // namespace tensorgraft
