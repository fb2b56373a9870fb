#include "formats/tensorflow/import.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "core/fail.h"
#include "formats/tensorflow/assertions.h"
#include "formats/tensorflow/control_flow.h"
#include "formats/tensorflow/tensor_reader.h"
#include "formats/tensorflow/translation.h"
#include "ir/dead_code.h"
#include "ir/model.h"
#include "ir/validate.h"

namespace tensorgraft::tensorflow {
namespace {

/// Up to this version of the format, a Placeholder's empty shape meant an unknown one.
constexpr int64_t kLastWithoutScalarInputs = 21;

bool is_among(std::string_view op, std::initializer_list<std::string_view> ops) {
  return std::find(ops.begin(), ops.end(), op) != ops.end();
}

const Translators& translators() {
  static const Translators all = [] {
    Translators made;
    for (const auto add : {add_arithmetic, add_arrays, add_checks, add_error_function, add_images,
                           add_reductions, add_slices, add_training})
      add(made);
    return made;
  }();
  return all;
}

bool is_supported(const NodeDef& node) {
  return is_among(node.op, {"Const", "NoOp", "Placeholder"}) || is_switch(node) || is_merge(node) ||
         translators().contains(node.op);
}

/// What the caller says of an input.
struct Override {
  DType dtype = DType::kUndefined;
  std::optional<Dims> shape;
};

Dims dims_from(const std::vector<Dimension>& shape, const std::string& input) {
  Dims dims;
  for (const Dimension& dimension : shape) {
    if (const auto* name = std::get_if<std::string>(&dimension)) {
      dims.push_back(name->empty() ? Dim::unknown() : Dim::symbol(*name));
      continue;
    }
    const int64_t size = std::get<int64_t>(dimension);
    if (size < -1) fail("the shape given for '{}' has the size {}", input, size);
    dims.push_back(size == -1 ? Dim::unknown() : Dim(size));
  }
  return dims;
}

/// The part of a type that a file can declare.
Declaration declaration_of(const Type& type) {
  Type declared{type.dtype, type.shape};
  for (size_t i = 0; type.shape && i < type.shape->size(); ++i) {
    Dim& dim = (*declared.shape)[i];
    if (!dim.is_constant() && !dim.symbol_name()) dim = Dim::unknown();
  }
  return {declared};
}

/// Throws the error that is being handled again, with the node's name.
[[noreturn]] void blame(const NodeDef& node) {
  try {
    throw;
  } catch (const Malformed&) {
    throw;
  } catch (const Undetermined&) {
    fail(ErrorKind::kUnsupported,
         "node '{}' ({}) needs a rank or size that is not known; give the shapes of the graph's inputs",
         node.name, node.op);
  } catch (const Error& error) {
    fail(error.kind() == ErrorKind::kInvalidArgument ? ErrorKind::kInvalidModel : error.kind(),
         "node '{}' ({}): {}", node.name, node.op, error.what());
  }
}

NodesByName by_name(const GraphDef& graph) {
  NodesByName nodes;
  for (const NodeDef& node : graph.nodes) {
    if (!nodes.emplace(node.name, &node).second)
      fail(ErrorKind::kInvalidModel, "two nodes are named '{}'", node.name);
  }
  return nodes;
}

class Importer {
 public:
  Importer(const FileContents& file, const LoadOptions& options, Block& block)
      : file_(file), graph_(file.bytes()), block_(block), translated_{block, Inflation(file.bytes().size())} {
    for (const auto& [name, dtype] : options.input_types) overrides_[named(name, "input")].dtype = dtype;
    for (const auto& [name, shape] : options.input_shapes) {
      overrides_[named(name, "input")].shape = dims_from(shape, name);
    }
    for (const std::string& name : options.outputs) {
      const TensorName output = named(name, "output");
      if (std::count(outputs_.begin(), outputs_.end(), output) > 0)
        fail("the output '{}' is given twice", name);
      outputs_.push_back(output);
    }
  }

  void run() {
    const bool takes_leaves = outputs_.empty();
    const Checks checks = find_checks(graph_, nodes_, takes_leaves ? find_leaves() : computed_outputs(),
                                      [&](const TensorName& name) { return overrides_.contains(name); });
    if (takes_leaves) leave_out_guards(checks);
    // The checks come first, so that each fails before the nodes that it protects can.
    for (const Assertion& assertion : checks.assertions) {
      for (const Assertion::Term& term : assertion.failure) visit(term.tensor, assertion.node);
      assertions_.emplace(order_.size(), &assertion);
    }
    for (const NodeDef* node : checks.nodes) visit({node->name});
    for (const TensorName& output : outputs_) visit(output);
    // Past a Switch, only translating shows which nodes can run.
    const auto switches = [](const NodeDef* node) { return is_switch(*node); };
    if (on_cycle_ != nullptr || std::none_of(order_.begin(), order_.end(), switches)) refuse_unsupported();
    if (on_cycle_ != nullptr) fail(ErrorKind::kInvalidModel, "node '{}' depends on itself", on_cycle_->name);

    add_inputs();
    for (size_t done = 0; done <= order_.size(); ++done) {
      for (auto [due, end] = assertions_.equal_range(done); due != end; ++due) translate(*due->second);
      if (done < order_.size()) translate(*order_[done]);
    }
    for (const NodeDef* node : checks.nodes) {
      if (flow_.outcome_of({node->name}).kind == Outcome::kUnsupported) refuse_unsupported();
    }
    for (const TensorName& output : outputs_) add_output(output, takes_leaves);
    if (block_.outputs().empty())
      fail(ErrorKind::kInvalidModel, "no node looks like an output; name the outputs");
    flow_.finish();
    remove_dead_code(block_);
  }

 private:
  /// A leaf gives all its results but those that serve training or control flow, and none if it lies in a
  /// branch.
  void add_output(TensorName output, bool is_leaf) {
    const NodeDef& node = *nodes_.at(output.node);
    const Outcome outcome = flow_.outcome_of(output);
    if (outcome.kind == Outcome::kUnsupported) refuse_unsupported();
    if (outcome.kind == Outcome::kDead || outcome.branch != nullptr) {
      if (is_leaf) return;
      fail("the output '{}' lies in a branch that is {} taken", output.text(),
           outcome.kind == Outcome::kDead ? "never" : "not always");
    }
    const bool gives_all = is_leaf && !is_merge(node) && !node.op.starts_with("FusedBatchNorm");
    do {
      Value* value = Translation(node, {}, translated_).after_checks(value_of(output));
      block_.add_output(value, {output.text(), declaration_of(value->type)});
      ++output.index;
    } while (gives_all && values_.contains(output));
  }

  /// A tensor that the caller names.
  TensorName named(const std::string& text, std::string_view role) const {
    const TensorName name = TensorName::parse(text);
    if (nodes_.contains(name.node)) return name;
    std::string placeholders;
    for (const NodeDef& node : graph_.nodes) {
      if (node.op != "Placeholder" || role != "input") continue;
      placeholders +=
          fmt::format("{}'{}'", placeholders.empty() ? "; its Placeholders are " : ", ", node.name);
    }
    fail("the graph has no node '{}' to take as an {}{}", name.node, role, placeholders);
  }

  /// Takes the outputs from the nodes that nothing reads, and returns those that are to run.
  std::vector<std::string_view> find_leaves() {
    std::unordered_set<std::string_view> read;
    for (const NodeDef& node : graph_.nodes) {
      for (const TensorName& input : node.inputs) read.insert(input.node);
      read.insert(node.control_inputs.begin(), node.control_inputs.end());
    }
    std::vector<std::string_view> groups;
    for (const NodeDef& node : graph_.nodes) {
      if (read.contains(node.name) || is_among(node.op, {"Const", "Placeholder"}) || flow_.is_pivot(node))
        continue;
      is_among(node.op, {"Assert", "NoOp"}) ? groups.push_back(node.name) : outputs_.push_back({node.name});
    }
    std::vector<std::string_view> leaves = computed_outputs();
    // Where the caller has cut the graph, they may belong to the part that is left out.
    const auto is_cut = [&](const auto& input) { return nodes_.at(input.first.node)->op != "Placeholder"; };
    if (std::none_of(overrides_.begin(), overrides_.end(), is_cut))
      leaves.insert(leaves.end(), groups.begin(), groups.end());
    return leaves;
  }

  /// The If around an assertion gives a bool, which only an Identity in its own scope reads.
  void leave_out_guards(const Checks& checks) {
    std::unordered_set<std::string_view> guards;
    for (const Assertion& assertion : checks.assertions) guards.insert(assertion.node->name);
    std::erase_if(outputs_, [&](const TensorName& output) {
      const NodeDef& node = *nodes_.at(output.node);
      return node.op == "Identity" && node.inputs.size() == 1 && guards.contains(node.inputs[0].node) &&
             node.name.starts_with(fmt::format("{}/", node.inputs[0].node));
    });
  }

  std::vector<std::string_view> computed_outputs() const {
    std::vector<std::string_view> names;
    for (const TensorName& output : outputs_) {
      if (!overrides_.contains(output)) names.push_back(output.node);
    }
    return names;
  }

  /// Adds what `root` needs to the order. The stack is explicit, as a graph may be a very long chain.
  void visit(const TensorName& root, const NodeDef* reader = nullptr) {
    std::vector<std::pair<const NodeDef*, size_t>> stack;
    const auto enter = [&](const TensorName& name) {
      if (overrides_.contains(name)) return;
      const auto found = nodes_.find(name.node);
      if (found == nodes_.end()) {
        fail(ErrorKind::kInvalidModel, "node '{}' reads '{}', which the graph lacks",
             (stack.empty() ? reader : stack.back().first)->name, name.node);
      }
      if (name.index == 1 && is_merge(*found->second)) tells_position_.insert(found->second);
      const auto [state, is_new] = is_ordered_.emplace(found->second, false);
      if (is_new) stack.emplace_back(found->second, 0);
      if (!is_new && !state->second) on_cycle_ = found->second;
    };
    for (enter(root); !stack.empty();) {
      const NodeDef* node = stack.back().first;
      const size_t next = stack.back().second++;
      if (next < node->inputs.size()) {
        enter(node->inputs[next]);
        continue;
      }
      if (next - node->inputs.size() < node->control_inputs.size()) {
        const std::string_view awaited = node->control_inputs[next - node->inputs.size()];
        if (flow_.is_gate(awaited) && !is_merge(*node)) enter({awaited});
        continue;
      }
      is_ordered_[node] = true;
      order_.push_back(node);
      stack.pop_back();
    }
  }

  void refuse_unsupported() const {
    std::map<std::string_view, std::vector<std::string_view>> unsupported;
    for (const NodeDef* node : order_) {
      if (!is_supported(*node) && flow_.outcome_of({node->name}).kind != Outcome::kDead)
        unsupported[node->op].push_back(node->name);
    }
    if (unsupported.empty()) return;
    std::string list;
    bool has_variables = false;
    for (const auto& [op, names] : unsupported) {
      list += fmt::format("{}{} (at '{}'{})", list.empty() ? "" : ", ", op, names[0],
                          names.size() > 1 ? fmt::format(" and {} more", names.size() - 1) : "");
      has_variables |=
          is_among(op, {"ReadVariableOp", "ResourceGather", "VarHandleOp", "Variable", "VariableV2"});
    }
    fail(ErrorKind::kUnsupported, "these TensorFlow operators are not supported: {}{}", list,
         has_variables
             ? "; the graph still has variables, so freeze it with convert_variables_to_constants_v2"
             : "");
  }

  /// In the file's order: the Placeholders that are needed, and all that the caller names.
  void add_inputs() {
    for (const NodeDef& node : graph_.nodes) {
      if (node.op == "Placeholder" && is_ordered_.contains(&node)) overrides_.try_emplace({node.name});
      for (auto at = overrides_.lower_bound({node.name}); at != overrides_.end(); ++at) {
        if (at->first.node != node.name) break;
        Value* input = block_.add_input(at->first.text(), input_type(node, at->first, at->second));
        input->declared = Declaration{input->type};
        values_[at->first] = input;
        flow_.feed(at->first);
      }
    }
  }

  Type input_type(const NodeDef& node, const TensorName& name, const Override& given) const {
    Type type{given.dtype, given.shape};
    if (!is_among(node.op, {"Placeholder", "PlaceholderWithDefault"})) {
      if (type.dtype != DType::kUndefined) return type;
      fail("'{}' is not a Placeholder, so it needs an element type to become an input", name.text());
    }
    if (name.index > 0) fail("there is no input '{}', as a Placeholder has one result", name.text());
    try {
      if (type.dtype == DType::kUndefined) type.dtype = node.get_type("dtype");
      const std::optional<Ints> shape = node.get_shape("shape");
      if (!type.shape && shape && (!shape->empty() || graph_.producer > kLastWithoutScalarInputs)) {
        type.shape = dims_from({shape->begin(), shape->end()}, name.text());
      }
      check_limits(type);
    } catch (const Error&) {
      blame(node);
    }
    return type;
  }

  Value* value_of(const TensorName& name) const {
    const auto found = values_.find(name);
    if (found == values_.end()) {
      fail("'{}' is not a result that a {} gives here", name.text(), nodes_.at(name.node)->op);
    }
    return found->second;
  }

  /// The strings among the constants that a failed assertion would print.
  std::string message_of(const Assertion& assertion) {
    constexpr size_t kLongest = 500;
    std::string message;
    for (const NodeDef& constant : assertion.printed) {
      const WeightPtr weight = read_tensor(constant.get_tensor("value"), file_, translated_.inflation);
      if (weight->dtype() != DType::kString || weight->size() != 1) continue;
      const std::string text = weight->tensor().data<std::string>()[0];
      if (!text.empty() && message.size() + text.size() <= kLongest)
        message += (message.empty() ? "" : " ") + text;
    }
    return message.empty() ? "its condition is false" : message;
  }

  void translate(const Assertion& assertion) try {
    std::vector<TensorName> terms;
    for (const Assertion::Term& term : assertion.failure) terms.push_back(term.tensor);
    const Outcome outcome = flow_.outcome_after(terms);
    if (outcome.kind == Outcome::kUnsupported) refuse_unsupported();
    if (outcome.kind == Outcome::kLive)
      flow_.emit_in(outcome.branch, *assertion.node, [&] { emit(assertion); });
  } catch (const Error&) {
    blame(*assertion.node);
  }

  void emit(const Assertion& assertion) {
    Translation t(*assertion.node, {}, translated_);
    Value* fails = nullptr;
    for (const Assertion::Term& term : assertion.failure) {
      Value* flag = value_of(term.tensor);
      if (flag->type.dtype != DType::kBool) fail("its condition must be a bool but is {}", flag->type.text());
      if (!term.value) flag = t("Not", {flag});
      fails = fails != nullptr ? t("And", {fails, flag}) : flag;
    }
    t.fail_if(fails, message_of(assertion));
  }

  void translate(const NodeDef& node) try {
    if (node.op == "Placeholder") return;
    const auto value = [&](const TensorName& name) { return value_of(name); };
    if (is_switch(node)) return name_results(node, flow_.pass_switch(node, value));
    if (is_merge(node)) return name_results(node, flow_.merge(node, value, tells_position_.contains(&node)));
    const Outcome outcome = flow_.settle(node, is_supported(node));
    if (outcome.kind == Outcome::kLive && node.op != "NoOp")
      flow_.emit_in(outcome.branch, node, [&] { emit(node); });
  } catch (const Error&) {
    blame(node);
  }

  void emit(const NodeDef& node) {
    Values results;
    if (node.op == "Const") {
      results = {
          block_.add_constant("", read_tensor(node.get_tensor("value"), file_, translated_.inflation))};
    } else {
      Values inputs;
      for (const TensorName& input : node.inputs) inputs.push_back(value_of(input));
      Translation translation(node, inputs, translated_);
      results = translators().at(node.op)(translation).values;
      if (results.size() == 1)
        translated_.origins.try_emplace(results[0], Origin{node.op, std::move(inputs)});
    }
    name_results(node, results);
  }

  void name_results(const NodeDef& node, const Values& results) {
    for (size_t i = 0; i < results.size(); ++i) {
      const TensorName name{node.name, i};
      if (results[i] != nullptr && values_.emplace(name, results[i]).second && results[i]->name.empty())
        results[i]->name = name.text();
    }
  }

  const FileContents& file_;
  const GraphDef graph_;
  Block& block_;
  Translated translated_;
  const NodesByName nodes_ = by_name(graph_);
  ControlFlow flow_{graph_, nodes_, translated_};
  std::map<TensorName, Override> overrides_;
  std::vector<TensorName> outputs_;
  /// The nodes that the outputs need. One is false while its inputs are being visited.
  std::unordered_map<const NodeDef*, bool> is_ordered_;
  std::vector<const NodeDef*> order_;
  /// The Merge nodes whose second result is read.
  std::unordered_set<const NodeDef*> tells_position_;
  /// By how many nodes of the order each needs.
  std::multimap<size_t, const Assertion*> assertions_;
  const NodeDef* on_cycle_ = nullptr;
  std::map<TensorName, Value*> values_;
};

}  // namespace

Graph import_graph(const FileContents& file, std::string_view name, const LoadOptions& options) {
  auto model = std::make_shared<Model>();
  model->info = {.ir_version = kIrVersion, .opsets = {{"", kOpset}}, .producer_name = "tensorgraft"};
  model->main.name = "tensorflow";
  try {
    Importer(file, options, model->main).run();
  } catch (const Malformed& error) {
    fail(ErrorKind::kInvalidModel, "{} is a truncated or damaged TensorFlow graph ({} bytes): {}", name,
         file.bytes().size(), error.what());
  } catch (const Error& error) {
    fail(error.kind(), "{}: {}", name, error.what());
  }
  return Graph(std::move(model));
}

}  // namespace tensorgraft::tensorflow
