#include "cli/workload.h"

#include <charconv>

#include <algorithm>

#include "cli/input_arguments.h"
#include "cli/summary.h"
#include "core/arrays/shape.h"
#include "core/fail.h"
#include "session/devices.h"
#include "tensorgraft/custom.h"

namespace tensorgraft::cli {
namespace {

Engine engine_named(const std::string& name) {
  if (name == "tuned") return Engine::kTuned;
  if (name == "reference") return Engine::kReference;
  fail("--engine must be tuned or reference, not '{}'", name);
}

Precision precision_from(const std::string& name) {
  if (const std::optional<Precision> precision = precision_named(name)) return *precision;
  fail("--precision must be f32, tf32, f16 or bf16, not '{}'", name);
}

size_t memory_limit_from(const std::string& text) {
  constexpr std::pair<std::string_view, double> kUnits[] = {
      {"", 1}, {"kB", 1e3}, {"MB", 1e6}, {"GB", 1e9}, {"KiB", 0x1p10}, {"MiB", 0x1p20}, {"GiB", 0x1p30}};
  double number = -1;
  const char* unit = std::from_chars(text.data(), text.data() + text.size(), number).ptr;
  for (const auto& [name, bytes] : kUnits) {
    if (name == unit && number >= 0 && number * bytes < 0x1p63) return static_cast<size_t>(number * bytes);
  }
  fail("--memory-limit must be a number of bytes, perhaps in kB, MB, GB, KiB, MiB or GiB, not '{}'", text);
}

std::string guess_text(const std::vector<std::string>& guessed) {
  std::string names;
  for (const std::string& name : guessed) names += (names.empty() ? "" : ", ") + name;
  return fmt::format("took {} as 1; set sizes with --shape", names);
}

}  // namespace

std::vector<std::string> split_at_commas(const std::vector<std::string>& arguments) {
  std::vector<std::string> names;
  for (const std::string& argument : arguments) {
    names.emplace_back();
    for (const char letter : argument)
      letter == ',' ? void(names.emplace_back()) : names.back().push_back(letter);
  }
  return names;
}

std::vector<Option> WorkloadArguments::options(const std::vector<Option>& own) {
  std::vector<Option> options = {
      {"model", "FILE", "The ONNX model or TensorFlow graph", &model},
      {"inputs", "FILE", "Inputs: FILE.npz or NAME=FILE.npy. Those left out are random", &inputs},
      {"-i,--input", "FILE", "Another way to give an input file", &inputs},
      shape_option(&shapes),
      {"--seed", "N", "The seed of the random inputs (default 0)", &seed},
      {"--output", "NAME", "A value to compute instead of the model's outputs; may be repeated", &outputs},
      {"--engine", "NAME", "tuned (default), or reference to run the graph as written", &engine},
      {"--precision", "NAME", "f32 (default), or tf32, f16 or bf16 to allow such products", &precision},
      {"--device", "NAME", "cpu (default), cuda, cuda:1, opencl...; see `tensorgraft devices`", &device},
      {"--skip", "PASSES", "Passes of the engine to leave out, separated by commas", &skip},
      {"--threads", "N", "The most threads to use (default: every available CPU)", &threads},
      {"--timeout", "SECONDS", "Stop a run that takes longer", &timeout},
      {"--memory-limit", "SIZE", "Stop a run whose values need more, such as 500MB", &memory_limit},
      {"--plugin", "FILE", "A shared library of operators to load; may be repeated", &plugins},
      {"--json", "", "Print JSON", &json},
  };
  options.insert(options.end(), own.begin(), own.end());
  return import.options(options);
}

SessionOptions WorkloadArguments::session_options() const {
  return {.threads = threads,
          .engine = engine_named(engine),
          .precision = precision_from(precision),
          .device = device,
          .skip = split_at_commas(skip)};
}

RunOptions WorkloadArguments::run_options() const {
  RunOptions limits = {outputs, InterruptScope::is_interrupted};
  if (timeout >= 0) limits.timeout.emplace(timeout);
  if (!memory_limit.empty()) limits.memory_limit = memory_limit_from(memory_limit);
  return limits;
}

void WorkloadArguments::add_settings(Json& object, int threads_used) const {
  object.set("model", model);
  object.set("engine", engine);
  object.set("precision", precision);
  object.set("device", device);
  object.set("threads", threads_used);
}

LoadedModel load_model(const WorkloadArguments& arguments, const std::string& file) {
  const InterruptScope interrupt_scope;
  for (const std::string& plugin : arguments.plugins) load_plugin(plugin);
  const Progress progress("Loading");
  const Stopwatch loading;
  LoadedModel model = {load(file, arguments.import.parse()), file, loading.milliseconds()};
  InterruptScope::check();
  return model;
}

Workload::Workload(const WorkloadArguments& arguments, const LoadedModel& model)
    : arguments_(arguments), run_options_(arguments.run_options()), load_milliseconds_(model.milliseconds) {
  const SessionOptions session_options = arguments.session_options();
  const RandomFeedOptions random_options{arguments.seed, parse_shapes(arguments.shapes)};
  const Graph& graph = model.graph;
  feeds_ = read_inputs(arguments.inputs, graph.inputs());
  InterruptScope::check();

  const Progress progress("Compiling");
  const Stopwatch compiling;
  session_.emplace(graph, session_options);
  compile_milliseconds_ = compiling.milliseconds();

  random_ = random_feeds(graph, feeds_, random_options);
  feeds_.insert(random_.feeds.begin(), random_.feeds.end());
}

Outputs Workload::run() const {
  InterruptScope::check();
  try {
    return session_->run(feeds_, run_options_);
  } catch (const Error& error) {
    if (random_.guessed.empty() || error.kind() == ErrorKind::kUnsupported ||
        error.kind() == ErrorKind::kInterrupted) {
      throw;
    }
    fail(error.kind(), "{} ({})", error.what(), guess_text(random_.guessed));
  }
}

profiling::Typical Workload::typical_profile(int runs) const {
  const Progress progress("Profiling");
  run();
  std::vector<Profile> profiles(std::max(runs, 1));
  for (Profile& profile : profiles) profile = session_->profile(feeds_, run_options_);
  return profiling::Typical::of(std::move(profiles));
}

profiling::Subject Workload::subject() const {
  profiling::Subject subject = profiling::subject_of(*session_, feeds_);
  subject.guessed = random_.guessed;
  return subject;
}

std::string Workload::settings_text() const {
  const int threads = session_->threads();
  return fmt::format("{} engine, {}{} thread{}", arguments_.engine,
                     arguments_.device == "cpu" ? "" : arguments_.device + ", ", threads,
                     threads == 1 ? "" : "s");
}

void Workload::print_inputs() const {
  Rows rows;
  for (const ValueInfo& input : session_->inputs()) {
    if (!feeds_.contains(input.name)) continue;
    const bool is_random = random_.feeds.contains(input.name);
    rows.push_back({input.name, describe(feeds_.at(input.name)),
                    is_random ? fmt::format("random, seed {}", arguments_.seed) : ""});
  }
  print_table("Inputs", rows);
  if (!random_.guessed.empty()) print_line(fmt::format("  ({})", guess_text(random_.guessed)));
}

Json Workload::json(Json object) const {
  Json inputs = Json::array();
  for (const ValueInfo& input : session_->inputs()) {
    if (!feeds_.contains(input.name)) continue;
    Json entry = type_json(input.name, feeds_.at(input.name));
    entry.set("random", random_.feeds.contains(input.name));
    inputs.push(entry);
  }
  arguments_.add_settings(object, session_->threads());
  object.set("inputs", inputs);
  object.set("load_ms", load_milliseconds_);
  object.set("compile_ms", compile_milliseconds_);
  return object;
}

}  // namespace tensorgraft::cli
