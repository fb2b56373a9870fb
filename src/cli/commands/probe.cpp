#include "verify/probe.h"

#include <memory>

#include "cli/command.h"
#include "cli/import_arguments.h"
#include "cli/input_arguments.h"
#include "cli/json.h"
#include "cli/terminal.h"
#include "core/fail.h"
#include "tensorgraft/edit.h"

namespace tensorgraft::cli {
namespace {

/// The Loop had to be stopped.
constexpr int kEndless = 1;

struct Arguments {
  std::string model;
  ProbeOptions probe;
  int token = static_cast<int>(ProbeOptions().token);
  int eos = -1;
  int most_tokens = static_cast<int>(ProbeOptions().most_tokens);
  std::vector<std::string> shapes;
  std::string save;
  bool allow_newer_opset = false;
  bool json = false;
};

Json number_or_null(const std::optional<int64_t>& number) { return number ? Json(*number) : Json(); }

void print_json(const ProbeResult& result, const ProbeOptions& options) {
  print(Json::object({{"loop", result.loop},
                      {"argmax", result.argmax},
                      {"output", result.output},
                      {"pinned_token", options.token},
                      {"eos", number_or_null(result.eos)},
                      {"nodes", find_nodes(result.control).size()},
                      {"stopped", result.stopped},
                      {"tokens_including_bos", result.length},
                      {"generated_tokens", result.generated},
                      {"last_token", number_or_null(result.last_token)},
                      {"eos_present", result.eos ? Json(result.has_eos) : Json()}})
            .text());
}

void print_report(const Graph& graph, const ProbeResult& result, const ProbeOptions& options) {
  print_line(fmt::format("Pinned {} to token {}, which leaves {} of {} nodes", result.argmax, options.token,
                         find_nodes(result.control).size(), find_nodes(graph).size()));
  if (!result.stopped)
    return print_line(fmt::format("The loop did not stop within {} tokens", options.most_tokens));
  print_table(
      "",
      {{"Generated tokens", fmt::format("{} ({} in '{}')", result.generated, result.length, result.output)},
       {"Last token", result.last_token ? std::to_string(*result.last_token) : "none"},
       {"EOS", result.eos
                   ? fmt::format("{} (token {})", result.has_eos ? "came" : "did not come", *result.eos)
                   : "unknown; name the token with --eos"}});
}

int run(const Arguments& arguments) {
  const InterruptScope interrupt_scope;
  ProbeOptions options = arguments.probe;
  options.token = arguments.token;
  if (arguments.eos >= 0) options.eos = arguments.eos;
  options.most_tokens = arguments.most_tokens;
  options.shapes = parse_shapes(arguments.shapes);
  options.interrupted = InterruptScope::is_interrupted;
  const Graph graph = load(arguments.model, command_load_options(arguments.allow_newer_opset));
  const ProbeResult result = probe(graph, options);
  InterruptScope::check();
  if (!arguments.save.empty()) result.control.save(arguments.save);

  arguments.json ? print_json(result, options) : print_report(graph, result, options);
  if (!arguments.json && !arguments.save.empty()) print_line("Saved to " + arguments.save);
  return result.stopped ? kSuccess : kEndless;
}

}  // namespace

Command probe_command() {
  const auto arguments = std::make_shared<Arguments>();
  return {"probe",
          "Find where a decoder Loop stops if its model never ends the text",
          {"probe decoder.onnx", "probe decoder.onnx --token 5 --eos 2 --save control.onnx"},
          {{"model", "MODEL", "The ONNX file", &arguments->model},
           {"--token", "ID", "The token that is picked at every step (default: 7)", &arguments->token},
           {"--eos", "ID", "The end token (default: the one that the Loop tests for)", &arguments->eos},
           {"--argmax", "NODE", "The ArgMax that picks the token, if there are several",
            &arguments->probe.argmax},
           {"--output", "NAME", "The output that holds the tokens, if there are several",
            &arguments->probe.output},
           shape_option(&arguments->shapes),
           {"--max-tokens", "N", "Give up after this many tokens (default: 20000)", &arguments->most_tokens},
           {"--save", "FILE", "Write the graph that is left", &arguments->save},
           newer_opset_option(&arguments->allow_newer_opset),
           {"--json", "", "Print JSON", &arguments->json}},
          [arguments] { return run(*arguments); }};
}

}  // namespace tensorgraft::cli
