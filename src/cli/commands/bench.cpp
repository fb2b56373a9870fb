#include <algorithm>
#include <cmath>
#include <cstdio>
#include <memory>
#include <numeric>

#include "cli/workload.h"
#include "core/fail.h"

namespace tensorgraft::cli {
namespace {

struct Arguments : WorkloadArguments {
  int warmup = 2;
  int runs = 0;
  double seconds = 2;
};

struct Timings {
  double first = 0;
  std::vector<double> sorted;

  /// Interpolates between the two nearest runs.
  double quantile(double share) const {
    const double position = share * static_cast<double>(sorted.size() - 1);
    const auto below = static_cast<size_t>(position);
    return std::lerp(sorted[below], sorted[std::min(below + 1, sorted.size() - 1)],
                     position - std::floor(position));
  }
  double mean() const {
    return std::accumulate(sorted.begin(), sorted.end(), 0.0) / static_cast<double>(sorted.size());
  }
};

double time_run(const Workload& workload) {
  const Stopwatch running;
  workload.run();
  return running.milliseconds();
}

Timings measure(const Workload& workload, const Arguments& arguments) {
  constexpr size_t kFewestRuns = 3;
  constexpr double kProgressMilliseconds = 200;
  const Progress progress("Warming up");
  Timings timings{time_run(workload)};
  for (int i = 0; i < arguments.warmup; ++i) workload.run();

  std::vector<double>& times = timings.sorted;
  const Stopwatch total;
  const auto is_enough = [&] {
    if (arguments.runs > 0) return times.size() >= static_cast<size_t>(arguments.runs);
    return times.size() >= kFewestRuns && total.milliseconds() >= arguments.seconds * 1000;
  };
  for (double next_progress = 0; !is_enough();) {
    times.push_back(time_run(workload));
    if (total.milliseconds() >= next_progress) {
      progress.show(fmt::format("Run {}: {}", times.size(), duration_text(times.back())));
      next_progress = total.milliseconds() + kProgressMilliseconds;
    }
  }
  std::sort(times.begin(), times.end());
  return timings;
}

/// The most resident bytes so far, or 0 if unknown. getrusage would count the parent's from before exec.
uint64_t peak_memory() {
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> status(std::fopen("/proc/self/status", "r"),
                                                               std::fclose);
  unsigned long long kilobytes = 0;
  char line[256];
  while (status && std::fgets(line, sizeof line, status.get()) != nullptr) {
    if (std::sscanf(line, "VmHWM: %llu", &kilobytes) == 1) break;
  }
  return kilobytes * 1024;
}

int bench(const Arguments& arguments) {
  const Workload workload(arguments);
  const Timings timings = measure(workload, arguments);
  const uint64_t memory = peak_memory();
  if (arguments.json) {
    Json json = workload.json();
    json.set("first_run_ms", timings.first);
    json.set("runs", timings.sorted.size());
    json.set("median_ms", timings.quantile(0.5));
    json.set("min_ms", timings.sorted.front());
    json.set("p90_ms", timings.quantile(0.9));
    json.set("max_ms", timings.sorted.back());
    json.set("mean_ms", timings.mean());
    json.set("peak_memory_bytes", memory > 0 ? Json(memory) : Json());
    print(json.text());
    return kSuccess;
  }
  workload.print_inputs();
  print_table(fmt::format("Timed {} runs ({})", timings.sorted.size(), workload.settings_text()),
              {{"median", duration_text(timings.quantile(0.5))},
               {"fastest", duration_text(timings.sorted.front())},
               {"90th percentile", duration_text(timings.quantile(0.9))},
               {"slowest", duration_text(timings.sorted.back())},
               {"load", duration_text(workload.load_milliseconds())},
               {"compile", duration_text(workload.compile_milliseconds())},
               {"first run", duration_text(timings.first)},
               {"peak memory", memory > 0 ? bytes_text(memory) : "unknown"}});
  return kSuccess;
}

}  // namespace

Command bench_command() {
  const auto arguments = std::make_shared<Arguments>();
  return {"bench",
          "Time a model",
          {"bench model.onnx --shape batch=8 --threads 2", "bench model.onnx inputs.npz --runs 100 --json"},
          arguments->options({
              {"--seconds", "S", "How long to keep timing, with at least 3 runs (default 2)",
               &arguments->seconds},
              {"--runs", "N", "Time exactly this many runs instead", &arguments->runs},
              {"--warmup", "N", "Untimed runs after the first (default 2)", &arguments->warmup},
          }),
          [arguments] { return bench(*arguments); }};
}

}  // namespace tensorgraft::cli
