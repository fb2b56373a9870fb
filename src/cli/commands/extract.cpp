#include <memory>

#include "cli/command.h"
#include "cli/import_arguments.h"
#include "cli/json.h"
#include "cli/terminal.h"
#include "core/fail.h"
#include "edit/types.h"
#include "tensorgraft/edit.h"

namespace tensorgraft::cli {
namespace {

struct Arguments {
  std::string model;
  std::string destination;
  std::vector<std::string> from;
  std::vector<std::string> to;
  bool external_data = false;
  bool json = false;
};

std::vector<ValueRef> values_named(const Graph& graph, const std::vector<std::string>& names) {
  std::vector<ValueRef> values;
  values.reserve(names.size());
  for (const std::string& name : names) values.push_back(find_value(graph, name));
  return values;
}

Rows rows_of(const std::vector<ValueInfo>& infos) {
  Rows rows;
  for (const ValueInfo& info : infos) {
    const Type type{info.dtype, from_dimensions(info.shape), info.is_sequence, info.is_optional};
    if (!info.has_default) rows.push_back({info.name, type.text()});
  }
  return rows;
}

Json json_of(const Rows& rows) {
  Json list = Json::array();
  for (const auto& row : rows) list.push(Json::object({{"name", row[0]}, {"type", row[1]}}));
  return list;
}

int run(const Arguments& arguments) {
  if (arguments.destination.empty()) fail("extract needs a file to write; give it with -o");
  if (arguments.from.empty() && arguments.to.empty())
    fail("extract needs a value to cut at; give --from or --to");
  const InterruptScope interrupt_scope;
  const Graph graph = load(arguments.model, command_load_options());
  const Graph part = extract(graph, values_named(graph, arguments.from), values_named(graph, arguments.to));
  for (const ValueRef& input : BodyRef(part).inputs()) {
    if (input.get().uses().empty()) fail("no output depends on '{}'; does it come after them?", input.name());
  }
  InterruptScope::check();
  part.save(arguments.destination, {.external_data = arguments.external_data});

  const Rows inputs = rows_of(part.inputs());
  const Rows outputs = rows_of(part.outputs());
  const size_t nodes = find_nodes(part).size();
  if (arguments.json) {
    print(Json::object({{"file", arguments.destination},
                        {"nodes", nodes},
                        {"inputs", json_of(inputs)},
                        {"outputs", json_of(outputs)}})
              .text());
    return kSuccess;
  }
  print_table("Inputs", inputs);
  print_table("Outputs", outputs);
  print_line(
      fmt::format("Saved {} of {} nodes to {}", nodes, find_nodes(graph).size(), arguments.destination));
  return kSuccess;
}

}  // namespace

Command extract_command() {
  const auto arguments = std::make_shared<Arguments>();
  return {"extract",
          "Save the part of a model that lies between named values",
          {"extract model.onnx -o head.onnx --from features",
           "extract model.onnx -o step.onnx --from token --to logits"},
          {{"model", "MODEL", "The ONNX file", &arguments->model},
           {"-o,--output", "FILE", "Where to write the part", &arguments->destination},
           {"--from", "NAME", "A value that becomes an input; others that are needed stay", &arguments->from},
           {"--to", "NAME", "A value that becomes an output (default: the model's outputs)", &arguments->to},
           {"--external-data", "", "Put the weights in a file beside it", &arguments->external_data},
           {"--json", "", "Print JSON", &arguments->json}},
          [arguments] { return run(*arguments); }};
}

}  // namespace tensorgraft::cli
