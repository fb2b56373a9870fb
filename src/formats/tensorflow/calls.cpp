// Nodes that run a subgraph: calls, which are inlined, conditions, and loops.

#include <unordered_set>

#include "core/fail.h"
#include "formats/tensorflow/branches.h"
#include "formats/tensorflow/lists.h"
#include "formats/tensorflow/scope.h"
#include "ops/infer_types.h"

namespace tensorgraft::tensorflow {
namespace {

Subgraph function_of(Translation& t, std::string_view attribute) {
  const auto functions = t.node().functions();
  const auto found = functions.find(attribute);
  if (found == functions.end()) fail(ErrorKind::kInvalidModel, "it lacks the function '{}'", attribute);
  return function_named(t.translated().import.graph, found->second);
}

/// The element type and the fixed sizes. A body may promise no more of what it is given.
Type fixed_part(const Type& type) {
  Type fixed{type.dtype, type.shape};
  for (size_t i = 0; fixed.shape && i < fixed.shape->size(); ++i) {
    if (!(*fixed.shape)[i].is_constant()) (*fixed.shape)[i] = Dim::unknown();
  }
  return fixed;
}

Value* add_body_input(Block& body, const Type& type) {
  Value* input = body.add_input("", fixed_part(type));
  input->declared = Declaration{input->type};
  return input;
}

/// A body must make each of its results itself, and give it only once.
void add_body_output(Block& body, Value* value) {
  Value* copy = body.add_node({"", "Identity", kOpset}, {value})->output();
  body.add_output(copy, {"", Declaration{fixed_part(value->type)}});
}

Node* add_owner(Translation& t, const char* type) {
  Node* node = t.translated().block.add_node({"", type, kOpset}, {}, 0);
  node->name = t.node().name;
  return node;
}

Value* as_condition(Translation& t, Value* value) {
  if (rank_of(value) != 0)
    fail(ErrorKind::kUnsupported, "its condition must be a scalar but is {}", value->type.text());
  return t.cast(value, DType::kBool);
}

Results translate_if(Translation& t) {
  Value* condition = as_condition(t, t.input());
  const Values arguments(t.inputs().begin() + 1, t.inputs().end());
  if (const std::optional<bool> known = known_condition(condition, nullptr))
    return translate_subgraph(function_of(t, *known ? "then_branch" : "else_branch"), arguments,
                              t.translated());
  Node* node = add_owner(t, "If");
  node->set_inputs({condition});
  std::vector<Translated> sides;
  for (const char* name : {"then_branch", "else_branch"}) {
    Translated& side = sides.emplace_back(Translated{node->add_body(name), t.translated().import});
    side.block.name = name;
    Values captured;
    for (Value* argument : arguments) captured.push_back(side.block.capture(argument));
    for (Value* result : translate_subgraph(function_of(t, name), captured, side))
      add_body_output(side.block, result);
  }
  const size_t count = sides[0].block.outputs().size();
  if (count != sides[1].block.outputs().size()) fail("its branches give different numbers of results");
  const bool has_checks = sides[0].passed != nullptr || sides[1].passed != nullptr;
  for (Translated& side : sides) {
    if (has_checks) add_body_output(side.block, Translation(t.node(), {}, side).passed());
    side.finish();
  }
  Values results;
  while (results.size() < count) results.push_back(node->add_output());
  Value* passed = has_checks ? node->add_output() : nullptr;
  if (node->outputs().empty()) return results;
  infer_node(*node);
  if (has_checks) t.note_passed(passed);
  return results;
}

/// A While becomes a Loop. Its condition is translated twice: ahead of the Loop, and at the end of the body.
class WhileTranslation {
 public:
  WhileTranslation(Translation& t, const WhileLoop& loop) : t_(t), loop_(loop) {
    std::vector<bool> unchanged = loop.body.unchanged_arguments();
    if (unchanged.size() > t.inputs().size()) fail("its body gives more results than it has inputs");
    unchanged.resize(t.inputs().size(), true);
    for (size_t i = 0; i < unchanged.size(); ++i)
      variables_.push_back({t.input(i), fixed_part(t.input(i)->type), !unchanged[i]});
  }

  Values emit() {
    Value* starts = condition_on(t_.inputs(), t_);
    // Translating folds the sizes that it knows, so it is repeated until each holds on every trip.
    for (translate_body(); loosen_types(); translate_body()) t_.translated().block.erase(node_);
    choose_roles();
    return connect(starts);
  }

 private:
  struct Variable {
    Value* initial;
    Type type;
    bool changes;
    // The rest belong to the last translation of the body.
    Value* input = nullptr;
    Value* next = nullptr;
    bool is_carried = false;
    /// Set for a list that each trip only writes one element of. The Loop then gathers those as scan outputs.
    std::optional<ListWrite> write;
  };

  Value* condition_on(const Values& values, Translation& t) const {
    const Values results = translate_subgraph(loop_.condition, values, t.translated());
    if (results.size() != 1) fail("its condition gives {} results", results.size());
    return as_condition(t, results[0]);
  }

  void translate_body() {
    node_ = add_owner(t_, "Loop");
    Block& body = node_->add_body("body");
    body.name = "body";
    inner_.emplace(Translated{body, t_.translated().import});
    add_body_input(body, Type::of(DType::kInt64, {}));
    add_body_input(body, Type::of(DType::kBool, {}));
    Values values;
    for (Variable& variable : variables_) {
      variable.input =
          variable.changes ? add_body_input(body, variable.type) : body.capture(variable.initial);
      if (const auto rank = pending_rank_of(*inner_, variable.initial); rank && variable.changes)
        inner_->import.pending_ranks[variable.input] = rank;
      values.push_back(variable.input);
    }
    std::ranges::copy(translate_subgraph(loop_.body, values, *inner_), values.begin());
    for (size_t i = 0; i < values.size(); ++i) variables_[i].next = values[i];
    Translation inside(t_.node(), {}, *inner_);
    goes_on_ = condition_on(values, inside);
  }

  /// Returns whether any variable had a type that does not hold on the next trip.
  bool loosen_types() {
    bool has_loosened = false;
    for (Variable& variable : variables_) {
      const auto rank = pending_rank_of(*inner_, variable.initial);
      if (!variable.changes || !rank || *rank < 0) continue;
      variable.initial = with_element_rank(t_, variable.initial, *rank);
      variable.type = fixed_part(variable.initial->type);
      has_loosened = true;
    }
    if (has_loosened) return true;
    for (Variable& variable : variables_) {
      const Type& next = variable.next->type;
      if (next.dtype != variable.type.dtype)
        fail("a variable starts as {} but becomes {}", variable.type.text(), next.text());
      if (!variable.changes || !variable.type.shape) continue;
      if (next.rank() != variable.type.rank()) {
        variable.type.shape.reset();
        has_loosened = true;
      }
      for (int axis = 0; axis < variable.type.rank(); ++axis) {
        Dim& size = (*variable.type.shape)[axis];
        if (!size.is_constant() || size == (*next.shape)[axis]) continue;
        size = Dim::unknown();
        has_loosened = true;
      }
    }
    return has_loosened;
  }

  /// Carries only the variables that something reads, after the loop or on a later trip.
  void choose_roles() {
    Values pending = {goes_on_, inner_->passed};
    std::unordered_map<const Value*, Variable*> by_input;
    const auto carry = [&](Variable& variable) {
      variable.is_carried = true;
      variable.write.reset();
      pending.push_back(variable.next);
    };
    for (size_t i = 0; i < variables_.size(); ++i) {
      Variable& variable = variables_[i];
      if (!variable.changes) continue;
      by_input[variable.input] = &variable;
      if (!t_.is_read(i)) continue;
      const auto write = inner_->list_writes.find(variable.next);
      // A write to a fixed place replaces the one before, so those need not be kept.
      if (write == inner_->list_writes.end() || write->second.list != variable.input ||
          write->second.index->constant()) {
        carry(variable);
        continue;
      }
      variable.write = write->second;
      pending.insert(pending.end(), {write->second.index, write->second.item});
    }
    for (std::unordered_set<const Value*> seen; !pending.empty();) {
      const Value* value = pending.back();
      pending.pop_back();
      if (value == nullptr || !seen.insert(value).second) continue;
      if (const auto found = by_input.find(value); found != by_input.end()) carry(*found->second);
      if (value->producer() != nullptr)
        std::ranges::copy(value->producer()->operands(), std::back_inserter(pending));
    }
  }

  Values connect(Value* starts) {
    Block& body = inner_->block;
    Values inputs = {nullptr, starts};
    Values results(variables_.size());
    add_body_output(body, goes_on_);
    for (size_t i = 0; i < variables_.size(); ++i) {
      if (!variables_[i].changes) results[i] = variables_[i].initial;
      if (!variables_[i].is_carried) continue;
      inputs.push_back(variables_[i].initial);
      add_body_output(body, variables_[i].next);
      results[i] = node_->add_output();
    }
    // The checks' zero is carried too. It also serves a Loop that would have no inputs beyond its controls.
    Value* passed = nullptr;
    if (inner_->passed != nullptr || inputs.size() == 2) {
      Translation inside(t_.node(), {}, *inner_);
      inside.note_passed(add_body_input(body, Type::of(DType::kInt64, {})));
      inputs.push_back(t_.integer(0));
      add_body_output(body, inside.passed());
      passed = node_->add_output();
    }
    size_t scanned = node_->outputs().size();
    for (const Variable& variable : variables_) {
      if (!variable.write) continue;
      for (Value* value : {variable.write->index, variable.write->item}) {
        add_body_output(body, value);
        node_->add_output();
      }
    }
    inner_->finish();
    for (const Variable& variable : variables_) {
      if (variable.changes && !variable.is_carried) body.erase(variable.input);
    }
    node_->set_inputs(inputs);
    infer_node(*node_);
    if (passed != nullptr) t_.note_passed(passed);
    for (size_t i = 0; i < variables_.size(); ++i) {
      if (!variables_[i].write) continue;
      results[i] = written_all(t_, variables_[i].initial, node_->output(scanned), node_->output(scanned + 1),
                               variables_[i].write->grows);
      scanned += 2;
    }
    return results;
  }

  Translation& t_;
  const WhileLoop& loop_;
  std::vector<Variable> variables_;
  Node* node_ = nullptr;
  std::optional<Translated> inner_;
  Value* goes_on_ = nullptr;
};

Results translate_while(Translation& t) {
  if (t.node().loop) return WhileTranslation(t, *t.node().loop).emit();
  const WhileLoop loop = {function_of(t, "cond"), function_of(t, "body")};
  return WhileTranslation(t, loop).emit();
}

}  // namespace

void add_calls(Translators& translators) {
  for (const char* name : {"PartitionedCall", "StatefulPartitionedCall"})
    translators[name] = [](Translation& t) {
      return translate_subgraph(function_of(t, "f"), t.inputs(), t.translated());
    };
  for (const char* name : {"If", "StatelessIf"}) translators[name] = translate_if;
  for (const char* name : {"While", "StatelessWhile"}) translators[name] = translate_while;
}

}  // namespace tensorgraft::tensorflow
