#include "formats/tensorflow/import.h"

#include <algorithm>
#include <unordered_set>

#include "core/fail.h"
#include "formats/tensorflow/scope.h"
#include "ir/model.h"
#include "ir/validate.h"

namespace tensorgraft::tensorflow {
namespace {

/// Up to this version of the format, a Placeholder's empty shape meant an unknown one.
constexpr int64_t kLastWithoutScalarInputs = 21;

bool is_among(std::string_view op, std::initializer_list<std::string_view> ops) {
  return std::find(ops.begin(), ops.end(), op) != ops.end();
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

GraphDef read_graph(const FileContents& file) {
  GraphDef graph(file.bytes());
  graph.nodes = with_loops(std::move(graph.nodes));
  return graph;
}

class Importer {
 public:
  Importer(const FileContents& file, const LoadOptions& options, Block& block)
      : graph_(read_graph(file)), block_(block), import_{file, graph_, Inflation(file.bytes().size())} {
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
    for (const auto& input : overrides_) scope_.cut(input.first);
    const Checks checks = scope_.checks_before(takes_leaves ? find_leaves() : computed_outputs());
    if (takes_leaves) {
      leave_out_guards(checks);
      for (const TensorName& output : outputs_) scope_.read_all(output.node);
    }
    scope_.plan(checks, outputs_);
    add_inputs();
    scope_.translate(checks);
    for (const TensorName& output : outputs_) add_output(output, takes_leaves);
    if (block_.outputs().empty())
      fail(ErrorKind::kInvalidModel, "no node looks like an output; name the outputs");
    translated_.finish();
  }

 private:
  /// A leaf gives all its results but those that serve training or control flow, and none if it lies in a
  /// branch.
  void add_output(TensorName output, bool is_leaf) {
    const NodeDef& node = *nodes_.at(output.node);
    const Outcome outcome = scope_.outcome_of(output);
    if (outcome.kind == Outcome::kDead || outcome.branch != nullptr) {
      if (is_leaf) return;
      fail("the output '{}' lies in a branch that is {} taken", output.text(),
           outcome.kind == Outcome::kDead ? "never" : "not always");
    }
    const bool gives_all = is_leaf && !is_merge(node) && !node.op.starts_with("FusedBatchNorm");
    do {
      Value* value = Translation(node, {}, translated_).after_checks(scope_.value_of(output));
      block_.add_output(value, {output.text(), declaration_of(value->type)});
      ++output.index;
    } while (gives_all && scope_.has(output));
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
      if (read.contains(node.name) ||
          is_among(node.op,
                   {"Const", "Placeholder", "EmptyTensorList", "TensorArrayV3", "TensorListReserve"}) ||
          scope_.flow().is_pivot(node))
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

  /// In the file's order: the Placeholders that are needed, and all that the caller names.
  void add_inputs() {
    for (const NodeDef& node : graph_.nodes) {
      if (node.op == "Placeholder" && scope_.needs(node)) overrides_.try_emplace({node.name});
      for (auto at = overrides_.lower_bound({node.name}); at != overrides_.end(); ++at) {
        if (at->first.node != node.name) break;
        Value* input = block_.add_input(at->first.text(), input_type(node, at->first, at->second));
        input->declared = Declaration{input->type};
        scope_.feed(at->first, input);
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

  const GraphDef graph_;
  Block& block_;
  Import import_;
  Translated translated_{block_, import_};
  Scope scope_{graph_.nodes, translated_};
  const NodesByName& nodes_ = scope_.nodes();
  std::map<TensorName, Override> overrides_;
  std::vector<TensorName> outputs_;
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
