#include <memory>

#include "cli/profile_text.h"
#include "cli/profiled_model.h"
#include "cli/trace.h"
#include "core/fail.h"

namespace tensorgraft::cli {
namespace {

struct ProfileCommandArguments : ProfileArguments {
  int runs = 5;
  int top = kUsualRows;
  bool passes = false;
  std::string trace;
};

Json texts_json(const std::vector<std::string>& texts) {
  Json json = Json::array();
  for (const std::string& text : texts) json.push(text);
  return json;
}

Json profile_summary_json(const profiling::Summary& summary) {
  Json json = Json::object({{"headlines", texts_json(summary.headlines)}});
  for (const profiling::Summary::Section& section : summary.sections)
    json.set(section.name, texts_json(section.lines));
  Json suggestions = Json::array();
  for (const auto& [name, reason, commands] : summary.suggestions)
    suggestions.push(Json::object({{"name", name}, {"reason", reason}, {"commands", texts_json(commands)}}));
  json.set("suggestions", suggestions);
  return json;
}

void add_run_json(const Profile& profile, Json& json) {
  Json steps = Json::array();
  for (const Profile::Step& step : profile.steps) {
    steps.push(Json::object({{"name", step.name},
                             {"type", step.type},
                             {"device", step.device},
                             {"nodes", texts_json(step.nodes)},
                             {"ms", step.seconds * 1e3},
                             {"flops", step.flops},
                             {"bytes", step.bytes},
                             {"weight_bytes", step.weight_bytes},
                             {"precision", step.precision},
                             {"is_reference", step.is_reference}}));
  }
  json.set("run_ms", profile.seconds * 1e3);
  json.set("weight_bytes", profile.weight_bytes);
  json.set("arena_bytes", profile.arena_bytes);
  json.set("steps", steps);
}

void add_peaks_json(const std::optional<MachinePeaks>& peaks, Json& json) {
  const auto peak = [&](double MachinePeaks::*rate) {
    return peaks && (*peaks).*rate > 0 ? Json((*peaks).*rate) : Json();
  };
  json.set("peak_flops_per_second", peak(&MachinePeaks::flops_per_second));
  json.set("peak_bfloat16_per_second", peak(&MachinePeaks::bfloat16_per_second));
  json.set("peak_int8_per_second", peak(&MachinePeaks::int8_per_second));
  json.set("peak_bytes_per_second", peak(&MachinePeaks::bytes_per_second));
}

void show_generation(const ProfileCommandArguments& arguments,
                     const profiling::GenerationProfile& generation) {
  const Profile& step = generation.step.profile;
  const int threads = generation.subject.options.threads;
  const std::optional<MachinePeaks> peaks = profiling::peaks_for(step, arguments.device, threads);
  const profiling::Summary summary = profiling::summarize(generation, peaks);
  if (!arguments.trace.empty()) write_trace(step, arguments.trace);
  if (arguments.json) {
    Json json = Json::object({{"summary", profile_summary_json(summary)}});
    arguments.add_settings(json, threads);
    json.set("batch", generation.batch);
    add_peaks_json(peaks, json);
    add_run_json(step, json);
    Json prompt = Json::object({{"tokens", generation.prompt_tokens}});
    add_run_json(generation.prompt.profile, prompt);
    json.set("prompt", prompt);
    print(json.text());
    return;
  }
  print(summary.text() + "\n" + details_text(generation, peaks, arguments.top));
  if (arguments.passes) print(generation.report.text() + "\n");
}

void show_run(const ProfileCommandArguments& arguments, const LoadedModel& model) {
  const Workload workload(arguments, model);
  const profiling::Typical run = workload.typical_profile(arguments.runs);
  const std::optional<MachinePeaks> peaks =
      profiling::peaks_for(run.profile, arguments.device, workload.threads());
  profiling::Subject subject = workload.subject();
  note_command(arguments, model, subject);
  const profiling::Summary summary = profiling::summarize(subject, run, peaks);
  if (!arguments.trace.empty()) write_trace(run.profile, arguments.trace);
  if (arguments.json) {
    Json json = workload.json(Json::object({{"summary", profile_summary_json(summary)}}));
    add_peaks_json(peaks, json);
    add_run_json(run.profile, json);
    print(json.text());
    return;
  }
  print(summary.text() + "\n");
  workload.print_inputs();
  print(details_text(fmt::format("One run ({})", workload.settings_text()), run.profile, peaks,
                     arguments.device, arguments.top));
  if (arguments.passes) print(workload.report().text() + "\n");
}

int profile(const ProfileCommandArguments& arguments, const ModelLocator& locate) {
  const LoadedModel model = load_located(arguments, locate);
  if (auto generation = profile_if_decoder(arguments, model.graph, arguments.runs)) {
    note_command(arguments, model, generation->subject);
    show_generation(arguments, *generation);
  } else {
    show_run(arguments, model);
  }
  return kSuccess;
}

}  // namespace

Command profile_command(const ModelLocator& locate) {
  const auto arguments = std::make_shared<ProfileCommandArguments>();
  return {"profile",
          "Show where a run's time goes, and what to try next",
          {"profile model.onnx --shape batch=8", "profile model.onnx inputs.npz --trace trace.json",
           "profile HuggingFaceTB/SmolLM2-135M-Instruct --prompt-tokens 512 --quantize int4"},
          arguments->options(arguments->profile_options({
              {"--runs", "N", "Show the median of this many runs (default 5)", &arguments->runs},
              {"--top", "N", "The most rows in each table (default 10)", &arguments->top},
              {"--passes", "", "Say which of the engine's passes fired, and which nearly did",
               &arguments->passes},
              {"--trace", "FILE", "Write a trace that opens in Perfetto", &arguments->trace},
          })),
          [arguments, locate] { return profile(*arguments, locate); }};
}

}  // namespace tensorgraft::cli
