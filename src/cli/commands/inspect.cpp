#include <algorithm>
#include <map>
#include <memory>

#include "cli/command.h"
#include "cli/import_arguments.h"
#include "cli/json.h"
#include "cli/terminal.h"
#include "core/arrays/dtypes.h"
#include "core/fail.h"
#include "ir/clone.h"
#include "ir/text.h"
#include "ops/known_opsets.h"
#include "ops/registry.h"
#include "rewrite/inline_functions.h"
#include "tensorgraft/graph.h"

namespace tensorgraft::cli {
namespace {

struct Arguments {
  std::string model;
  ImportArguments import;
  bool text = false;
  bool json = false;
};

/// Counts over the main graph and its bodies, with functions written out.
struct Census {
  size_t nodes = 0;
  uint64_t parameters = 0;
  uint64_t weight_bytes = 0;
  std::map<std::string, size_t> operators;
  /// The nodes' paths, by operator and version.
  std::map<std::pair<std::string, int>, std::vector<std::string>> unsupported;

  void add(const WeightPtr& weight) {
    if (!weight) return;
    parameters += weight->size();
    if (weight->dtype() == DType::kString) return;
    weight_bytes += divide_up(weight->size() * bits_of(weight->dtype()), 8);
  }

  void add(const Block& block) {
    for (const Value* input : block.inputs()) add(input->weight());
    for (const Value* constant : block.constants()) add(constant->weight());
    for (const Node* node : block.nodes()) {
      ++nodes;
      ++operators[qualified_name(node->op)];
      if (find_op(*node) == nullptr)
        unsupported[{qualified_name(node->op), node->op.version}].push_back(node->path());
      for (const Attribute& attribute : node->attributes) {
        if (const auto* weight = attribute.get<WeightPtr>()) add(*weight);
      }
      for (const Body& body : node->bodies()) add(*body.block);
    }
  }

  std::vector<std::pair<std::string, size_t>> commonest_first() const {
    std::vector<std::pair<std::string, size_t>> sorted(operators.begin(), operators.end());
    std::stable_sort(sorted.begin(), sorted.end(),
                     [](const auto& a, const auto& b) { return a.second > b.second; });
    return sorted;
  }
};

Census census_of(const Model& model) {
  const std::unique_ptr<Model> inlined = model.functions.empty() ? nullptr : clone(model);
  if (inlined) inline_functions(*inlined);
  Census census;
  census.add(inlined ? inlined->main : model.main);
  return census;
}

std::string domain_name(const Opset& opset) { return opset.domain.empty() ? "ai.onnx" : opset.domain; }

Json interface_json(const std::vector<ValueInfo>& infos) {
  Json list = Json::array();
  for (const ValueInfo& info : infos) {
    Json shape = info.shape ? Json::array() : Json();
    for (const Dimension& dimension : info.shape.value_or(std::vector<Dimension>())) {
      const auto* name = std::get_if<std::string>(&dimension);
      shape.push(name == nullptr ? Json(std::get<int64_t>(dimension)) : name->empty() ? Json() : Json(*name));
    }
    list.push(Json::object({{"name", info.name},
                            {"dtype", info.dtype == DType::kUndefined ? Json() : name_of(info.dtype)},
                            {"shape", shape},
                            {"is_sequence", info.is_sequence},
                            {"is_optional", info.is_optional},
                            {"has_default", info.has_default}}));
  }
  return list;
}

Json report_json(const Arguments& arguments, const Graph& graph, const Census& census) {
  const ModelInfo& info = graph.model().info;
  Json opsets = Json::object();
  for (const Opset& opset : info.opsets) opsets.set(domain_name(opset), opset.version);
  Json metadata = Json::object();
  for (const auto& [key, value] : info.metadata) metadata.set(key, value);
  Json operators = Json::object();
  for (const auto& [name, count] : census.commonest_first()) operators.set(name, count);
  Json unsupported = Json::array();
  for (const auto& [op, paths] : census.unsupported) {
    Json nodes = Json::array();
    for (const std::string& path : paths) nodes.push(path);
    unsupported.push(Json::object({{"operator", op.first}, {"version", op.second}, {"nodes", nodes}}));
  }
  Json json = Json::object({{"model", arguments.model},
                            {"ir_version", info.ir_version},
                            {"producer_name", info.producer_name},
                            {"producer_version", info.producer_version},
                            {"opsets", opsets},
                            {"metadata", metadata},
                            {"inputs", interface_json(graph.inputs())},
                            {"outputs", interface_json(graph.outputs())},
                            {"nodes", census.nodes},
                            {"functions", graph.model().functions.size()},
                            {"parameters", census.parameters},
                            {"weight_bytes", census.weight_bytes},
                            {"operators", operators},
                            {"unsupported", unsupported}});
  if (arguments.text) json.set("text", graph.text());
  return json;
}

void print_overview(const std::string& path, const Model& model, const Census& census) {
  constexpr size_t kLongestValue = 80;
  const ModelInfo& info = model.info;
  std::string opsets;
  for (const Opset& opset : info.opsets) {
    opsets += fmt::format("{}{} {}", opsets.empty() ? "" : ", ", domain_name(opset), opset.version);
  }
  Rows rows = {{"IR version", std::to_string(info.ir_version)}, {"opsets", opsets}};
  if (!info.producer_name.empty())
    rows.push_back({"producer", info.producer_name + " " + info.producer_version});
  rows.push_back({"nodes", std::to_string(census.nodes)});
  if (!model.functions.empty()) rows.push_back({"functions", std::to_string(model.functions.size())});
  rows.push_back({"parameters", fmt::format("{} ({})", census.parameters, bytes_text(census.weight_bytes))});
  print_table(path, rows);

  Rows metadata;
  for (const auto& [key, value] : info.metadata) {
    metadata.push_back({key, value.substr(0, kLongestValue) + (value.size() > kLongestValue ? "..." : "")});
  }
  print_table("Metadata", metadata);
}

void print_interface(const Block& main) {
  // An old exporter lists every weight as an input.
  constexpr size_t kMostDefaults = 8;
  Rows inputs;
  size_t defaults = 0;
  for (const Value* input : main.inputs()) {
    if (input->weight() && ++defaults > kMostDefaults) continue;
    inputs.push_back({input->name, input->type.text(), input->weight() ? "has a default" : ""});
  }
  print_table("Inputs", inputs);
  if (defaults > kMostDefaults)
    print_line(fmt::format("  and {} more with defaults", defaults - kMostDefaults));
  Rows outputs;
  for (const Port& port : main.ports())
    outputs.push_back({port.name, port.declared.value_or(Declaration()).type.text()});
  print_table("Outputs", outputs);
}

void print_operators(const Census& census) {
  constexpr size_t kMostPaths = 3;
  Rows operators;
  for (const auto& [name, count] : census.commonest_first())
    operators.push_back({name, std::to_string(count)});
  print_table("Operators", operators);
  Rows unsupported;
  for (const auto& [op, paths] : census.unsupported) {
    std::string places = "at " + paths[0];
    for (size_t i = 1; i < std::min(paths.size(), kMostPaths); ++i) places += ", " + paths[i];
    if (paths.size() > kMostPaths) places += fmt::format(" and {} more", paths.size() - kMostPaths);
    unsupported.push_back({fmt::format("{} (version {})", op.first, op.second), places});
  }
  print_table("Unsupported operators", unsupported);
  if (unsupported.empty()) print_line("Every operator is supported.");
}

int inspect(const Arguments& arguments) {
  const Graph graph = load(arguments.model, arguments.import.parse());
  if (arguments.json) {
    print(report_json(arguments, graph, census_of(graph.model())).text());
  } else if (arguments.text) {
    print(graph.text());
  } else {
    const Census census = census_of(graph.model());
    print_overview(arguments.model, graph.model(), census);
    print_interface(graph.model().main);
    print_operators(census);
    if (const std::optional<std::string> newer = find_newer_opset(graph.model()))
      print_line(fmt::format("It runs only with --allow-newer-opset: {}.", *newer));
  }
  return kSuccess;
}

}  // namespace

Command inspect_command() {
  const auto arguments = std::make_shared<Arguments>();
  return {
      "inspect",
      "Describe a model without reading its weights",
      {"inspect model.onnx", "inspect model.onnx --text | less"},
      arguments->import.options(
          {{"model", "FILE", "The ONNX model or TensorFlow graph", &arguments->model},
           {"--text", "", "Print the whole graph, a node to a line, with inferred types", &arguments->text},
           {"--json", "", "Print JSON", &arguments->json}}),
      [arguments] { return inspect(*arguments); }};
}

}  // namespace tensorgraft::cli
