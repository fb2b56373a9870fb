#include "formats/onnx/default_graphs.h"

#include <array>
#include <map>

#include "core/fail.h"
#include "formats/onnx/fields.h"
#include "formats/onnx/read_attribute.h"
#include "formats/onnx/read_graph.h"
#include "formats/onnx/schema.h"
#include "ir/function_calls.h"

namespace tensorgraft::onnx {
namespace {

/// About how many times larger a graph is in memory than in a file.
constexpr double kGrowth = 32;

/// The default graphs of one function.
struct Defaults {
  Defaults(const FunctionInfo& function, const ModelInfo& model) : source(FileContents::of(function.extras)) {
    scope.opsets = function.opsets;
    scope.opsets.insert(scope.opsets.end(), model.opsets.begin(), model.opsets.end());
    for (Fields field(source.model().bytes()); field.next();) {
      if (field.number() != function_field::kDefault) continue;
      if (auto [attribute, graph] = read_attribute(field.bytes(), source); graph)
        graphs.emplace(std::move(attribute.name), *graph);
    }
  }

  Source source;
  ModelInfo scope;
  std::map<std::string, std::string_view> graphs;
};

}  // namespace

void pass_default_graphs(Model& model, Inflation& inflation) {
  using Key = std::array<std::string_view, 3>;
  std::map<Key, Defaults> by_function;
  for (const auto& function : model.functions) {
    const FunctionInfo& info = function->info;
    if (info.extras.empty()) continue;
    const auto entry =
        by_function.try_emplace({info.domain, info.name, info.overload}, info, model.info).first;
    if (entry->second.graphs.empty()) by_function.erase(entry);
  }
  if (by_function.empty()) return;
  const auto pass = [&](Node& call) {
    const auto found = by_function.find({call.op.domain, call.op.type, call.op.overload});
    if (found == by_function.end()) return;
    Defaults& defaults = found->second;
    for (const auto& [name, graph] : defaults.graphs) {
      if (call.attribute(name) != nullptr || call.body(name) != nullptr) continue;
      if (depth_of(call) >= kDeepestBody)
        fail(ErrorKind::kUnsupported, "default graphs nest over {} deep, which is the limit", kDeepestBody);
      inflation.take(kGrowth * static_cast<double>(graph.size() + name.size() + 1));
      read_main_graph(graph, defaults.scope, defaults.source, call.add_body(name));
    }
  };
  model.main.for_each_node(pass);
  for (const auto& function : model.functions) function->body.for_each_node(pass);
}

}  // namespace tensorgraft::onnx
