#include "tensorgraft/optimize.h"

#include <algorithm>
#include <set>
#include <unordered_set>

#include "core/fail.h"
#include "core/nearest.h"
#include "edit/scopes.h"
#include "ir/dead_code.h"
#include "ir/names.h"
#include "ir/validate.h"
#include "ops/call.h"
#include "ops/known_opsets.h"
#include "ops/registry.h"
#include "ops/size_assumptions.h"
#include "rewrite/fused_functions.h"
#include "rewrite/inline_functions.h"
#include "rewrite/optimize_model.h"
#include "rewrite/requested/requested.h"
#include "rewrite/rules/rules.h"
#include "rewrite/targets.h"
#include "rewrite/user_rules.h"

namespace tensorgraft {
namespace {

using Names = std::vector<std::string>;

constexpr const char* kInlinePass = "inline_functions";
/// Before this version every initializer has to be an input too, so no constant could be added.
constexpr int64_t kIrWithConstants = 4;

bool contains(const Names& names, const std::string& name) {
  return std::find(names.begin(), names.end(), name) != names.end();
}

void check_pass_names(const OptimizeOptions& options) {
  Names passes = optimize_passes(options);
  for (const std::string& name : requested_pass_names()) passes.push_back(name);
  for (const Names* names : {&options.skip, &options.only}) {
    for (const std::string& name : *names) {
      if (contains(passes, name)) continue;
      fail("there is no pass '{}' under these options{}", name, nearest_names(name, passes));
    }
  }
}

Stages stages_for(const Graph& graph, const OptimizeOptions& options) {
  Rules own;
  for (const RewriteRule& rule : options.rules) own.push_back(adapt_rule(graph, rule));
  Stages stages = find_target(options.target).plan(graph.model(), options);
  for (Stage& stage : stages) stage.rules.insert(stage.rules.begin(), own.begin(), own.end());
  add_requested_stages(stages, options.only, default_opset(graph.model()));
  own.insert(own.begin(), lift_constants());
  stages.insert(stages.begin(), Stage{.rules = std::move(own), .merges = false});
  return stages;
}

/// While it lives, the inputs' types say only what every runtime checks of its feeds.
class CheckedInputTypes {
 public:
  CheckedInputTypes(Model& model, bool trust_dimensions) : model_(model) {
    if (!trust_dimensions) scope_.emplace(assumed_);
    for (Value* input : model.main.inputs()) {
      saved_.emplace_back(input, input->type);
      std::optional<Dims>& shape = input->type.shape;
      if (input->type.is_sequence) shape.reset();
      if (!shape || trust_dimensions) continue;
      for (Dim& size : *shape) size = size.is_constant() ? size : Dim::unknown();
    }
  }
  CheckedInputTypes(const CheckedInputTypes&) = delete;
  CheckedInputTypes& operator=(const CheckedInputTypes&) = delete;
  ~CheckedInputTypes() {
    for (auto& [input, type] : saved_) input->type = std::move(type);
    model_.is_inferred = false;
    model_.edit_cache.reset();
  }

 private:
  Model& model_;
  std::vector<std::pair<Value*, Type>> saved_;
  SizeAssumptions assumed_ = SizeAssumptions::for_file();
  std::optional<SizeAssumptions::Scope> scope_;
};

void inline_user_functions(Model& model, RewriteReport& report) {
  std::set<std::string> unused_domains;
  int count = 0;
  for (const auto& function : model.functions) {
    if (function->info.domain != kOwnDomain) ++count;
    if (!function->info.domain.empty()) unused_domains.insert(function->info.domain);
  }
  if (count == 0) return;
  inline_functions(model);
  report.fired[kInlinePass] = count;
  model.main.for_each_node([&](const Node& node) { unused_domains.erase(node.op.domain); });
  std::erase_if(model.info.opsets, [&](const Opset& opset) { return unused_domains.contains(opset.domain); });
}

/// Rules take a node's required inputs for granted. They leave any other fault for a run to report.
void check_required_inputs(const Node& node) {
  const Op* op = find_op(node);
  try {
    for (int i = 0; op != nullptr && i < op->least_inputs; ++i) {
      if (node.input(i) == nullptr) check_signature(Call(node, *op));
    }
  } catch (...) {
    rethrow_at(node);
  }
}

/// A name that saving made up might be one that the model had for another value, and so mislead a comparison.
void name_new_values(Block& main, std::unordered_set<std::string>& taken) {
  std::map<std::string, int> counts;
  for_each_value(main, [&](Value& value) {
    if (!value.name.empty()) return;
    const std::string stem = value.producer() != nullptr ? value.producer()->op.type : "constant";
    do {
      value.name = fmt::format("{}_{}", stem, ++counts[stem]);
    } while (!taken.insert(value.name).second);
  });
}

/// Counts the nodes of the saved file, where an output that is another name for a value takes an Identity.
void count_operators(const Block& block, const UniqueNames* outer, std::map<std::string, int>& counts) {
  const UniqueNames names(block, outer);
  for (const Node* node : block.nodes()) {
    ++counts[node->op.domain.empty() ? node->op.type : node->op.domain + "." + node->op.type];
    for (const Body& body : node->bodies()) count_operators(*body.block, &names, counts);
  }
  std::set<std::string_view> aliases;
  for (size_t i = 0; i < block.outputs().size(); ++i) {
    const std::string& name = names.of_output(i);
    if (name != names.of(block.outputs()[i]) && aliases.insert(name).second) ++counts["Identity"];
  }
}

}  // namespace

void optimize_model(const Graph& graph, const OptimizeOptions& options, RewriteReport& report) {
  const ModelLock lock(graph.model());
  Model& model = graph.model();
  check_pass_names(options);
  validate(model.main);
  const auto is_wanted = [&](const std::string& pass) {
    // No other pass sees a constant that is still a node.
    const bool is_chosen =
        options.only.empty() || contains(options.only, pass) || pass == lift_constants().pass;
    return is_chosen && !contains(options.skip, pass);
  };
  std::unordered_set<std::string> names;
  for_each_value(model.main, [&](const Value& value) { names.insert(value.name); });

  const CheckedInputTypes input_types(model, options.trust_dimensions);
  if (is_wanted(kInlinePass)) inline_user_functions(model, report);
  model.main.for_each_node([](const Node& node) { check_required_inputs(node); });
  Stages stages = stages_for(graph, options);
  keep_passes(stages, is_wanted);
  model.info.ir_version = std::max(model.info.ir_version, kIrWithConstants);
  const auto make_saveable = [&] {
    lower_to_opset(model.main, default_opset(model));
    remove_dead_code(model.main);
    define_fused_operators(model, default_opset(model));
    name_new_values(model.main, names);
  };
  try {
    run_stages(model.main, stages, report);
  } catch (...) {
    // A user's rule has thrown. Each rewrite so far is whole, so the graph is still right.
    make_saveable();
    throw;
  }
  make_saveable();
}

OptimizeReport optimize(const Graph& graph, const OptimizeOptions& options) {
  const ModelLock lock(graph.model());
  Model& model = graph.model();
  refuse_newer_opsets(model);
  OptimizeReport result = {.options = options};
  count_operators(model.main, nullptr, result.before);
  RewriteReport report;
  optimize_model(graph, options, report);
  count_operators(model.main, nullptr, result.after);
  result.fired = std::move(report.fired);
  result.near_misses = std::move(report.near_misses);
  return result;
}

Names optimize_passes(const OptimizeOptions& options) {
  const Graph empty(std::make_shared<Model>());
  Names names = {kInlinePass};
  for (const std::string& name : pass_names(stages_for(empty, options))) names.push_back(name);
  return names;
}

}  // namespace tensorgraft
