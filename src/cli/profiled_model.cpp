#include "cli/profiled_model.h"

#include "core/fail.h"
#include "tensorgraft/quantize.h"

namespace tensorgraft::cli {

std::vector<Option> ProfileArguments::profile_options(std::vector<Option> own) {
  own.insert(
      own.end(),
      {{"--prompt-tokens", "N", "For a language model: the prompt's length (default 128)", &prompt_tokens},
       {"--batch", "N", "For a language model: how many texts it decodes at once (default 1)", &batch},
       {"--quantize", "TYPE", "Quantise the weights to int8 or int4 first, without saving", &quantize}});
  return own;
}

LoadedModel load_located(const ProfileArguments& arguments, const ModelLocator& locate) {
  if (!arguments.quantize.empty() && arguments.quantize != "int8" && arguments.quantize != "int4")
    fail("--quantize must be int8 or int4, not '{}'", arguments.quantize);
  LoadedModel model = load_model(arguments, locate ? locate(arguments.model) : arguments.model);
  if (!arguments.quantize.empty()) {
    const InterruptScope interrupt_scope;
    const Progress progress("Quantising");
    quantize(model.graph, arguments.quantize, {.threads = arguments.threads});
  }
  return model;
}

void note_command(const ProfileArguments& arguments, const LoadedModel& model, profiling::Subject& subject) {
  subject.model = arguments.model;
  subject.file = model.file;
  const auto add_each = [&](const char* flag, const std::vector<std::string>& values) {
    for (const std::string& value : values) subject.arguments.emplace_back(flag, value);
  };
  const auto add_if = [&](bool is_given, const char* flag, const std::string& value) {
    if (is_given) subject.arguments.emplace_back(flag, value);
  };
  add_each("--input", arguments.inputs);
  add_each("--shape", arguments.shapes);
  add_each("--output", arguments.outputs);
  add_each("--plugin", arguments.plugins);
  add_each("--skip", arguments.skip);
  add_each("--tf-input", arguments.import.inputs);
  add_each("--tf-output", arguments.import.outputs);
  add_if(arguments.import.allow_newer_opset, "--allow-newer-opset", "");
  add_if(arguments.seed != 0, "--seed", std::to_string(arguments.seed));
  add_if(arguments.threads != 0, "--threads", std::to_string(arguments.threads));
  add_if(arguments.precision != "f32", "--precision", arguments.precision);
  add_if(arguments.device != "cpu", "--device", arguments.device);
  add_if(arguments.prompt_tokens != 0, "--prompt-tokens", std::to_string(arguments.prompt_tokens));
  add_if(arguments.batch != 0, "--batch", std::to_string(arguments.batch));
  add_if(!arguments.quantize.empty(), "--quantize", arguments.quantize);
}

std::optional<profiling::GenerationProfile> profile_if_decoder(const ProfileArguments& arguments,
                                                               const Graph& graph, int runs) {
  const bool is_asked_for = arguments.prompt_tokens != 0 || arguments.batch != 0;
  if (!arguments.inputs.empty() || !arguments.shapes.empty() || !arguments.outputs.empty()) {
    if (is_asked_for) fail("--prompt-tokens and --batch cannot go with inputs, --shape or --output");
    return std::nullopt;
  }
  if (!profiling::is_decoder(graph)) {
    if (is_asked_for)
      fail(
          "--prompt-tokens and --batch are for a decoder with a KV cache; set this model's sizes with "
          "--shape");
    return std::nullopt;
  }
  const InterruptScope interrupt_scope;
  const Progress progress("Profiling a prompt and a decoding step");
  try {
    return profiling::profile_generation(graph, arguments.session_options(),
                                         {arguments.prompt_tokens, std::max(arguments.batch, 1), runs},
                                         arguments.run_options());
  } catch (const Error& error) {
    if (is_asked_for || error.kind() != ErrorKind::kUnsupported) throw;
    warn(fmt::format("profiling one plain run, as this decoder cannot generate: {}", error.what()));
    return std::nullopt;
  }
}

}  // namespace tensorgraft::cli
