#include "tensorgraft/quantize.h"

#include <fnmatch.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <numeric>

#include "core/fail.h"
#include "core/nearest.h"
#include "core/threads/watch.h"
#include "ir/dead_code.h"
#include "quantise/layer_errors.h"
#include "quantise/output_error.h"
#include "quantise/prepare.h"

namespace tensorgraft::quantise {
namespace {

using Widths = std::vector<Width>;

/// For the outputs of all the samples.
constexpr size_t kRoomForOutputs = size_t{256} << 20;

/// The oldest opset that has all that will be written.
int opset_for(std::string_view to, const Job& job) {
  if (to == "int8") return job.sample_count() > 0 && !job.options().dynamic ? 13 : 11;
  if (to != "int4" && to != "float16")
    fail("a model can be quantised to int8, int4 or float16, not '{}'", to);
  if (job.options().dynamic || job.options().ranges != QuantizeOptions().ranges)
    fail("dynamic and ranges are for int8, and mean nothing for {}", to);
  return 7;
}

/// The best of a few runs, after one that warms up.
double seconds_of(const Session& session, const Feeds& feeds) {
  using Clock = std::chrono::steady_clock;
  const Clock::time_point first = Clock::now();
  double best = HUGE_VAL;
  for (int run = 0; run < 2 || (run < 20 && Clock::now() - first < std::chrono::milliseconds(500)); ++run) {
    const Clock::time_point start = Clock::now();
    session.run(feeds);
    best = std::min(best, std::chrono::duration<double>(Clock::now() - start).count());
  }
  return best;
}

/// The least count up to `most` that is enough, or `most` if none below it is. Small counts are tried first.
size_t fewest(size_t most, FunctionRef<bool(size_t)> is_enough) {
  size_t low = 0;
  size_t high = 0;
  for (; high < most && !is_enough(high); high = std::min(most, 2 * high + 1)) low = high + 1;
  while (low < high) {
    const size_t middle = (low + high) / 2;
    is_enough(middle) ? high = middle : low = middle + 1;
  }
  return high;
}

class Quantiser {
 public:
  Quantiser(const Graph& graph, std::string_view to, const Job& job)
      : job_(job),
        prepared_(prepared(graph, opset_for(to, job), job)),
        layers_(find_layers(prepared_.model().main)) {
    report_ = {
        .to = std::string(to), .samples = job.sample_count(), .bytes_before = stored_bytes(graph.model())};
    for (const Layer& layer : layers_)
      report_.layers.push_back({layer.node->label(), layer.node->path(), layer.node->op.type});
    keep_by_name();
    run_original(graph);
    keep_if([&](const Layer& layer) {
      job.show("Reading weights", layer.number, layers_.size());
      return std::isfinite(largest_magnitude(*layer.rows.weight, job.threads()))
                 ? ""
                 : "its weights are not all finite";
    });
    scheme_ = to == "int8"   ? int8_scheme(prepared_.model(), narrowed_layers(), job)
              : to == "int4" ? int4_scheme(prepared_.model(), narrowed_layers(), job)
                             : float16_scheme(prepared_, narrowed_layers(), job);
    keep_if([&](const Layer& layer) { return scheme_->obstacle(layer); });
  }

  /// Returns the quantised graph.
  Graph run() {
    if (job_.sample_count() > 0) measure_layers();
    if (job_.options().max_error) widen_until(*job_.options().max_error);
    const Graph result = written(widths_);
    report_.bytes_after = stored_bytes(result.model());
    for (const Layer& layer : layers_) {
      const Width width = widths_[layer.number];
      QuantizedLayer& entry = report_.layers[layer.number];
      entry.precision =
          width == Width::kOriginal ? name_of(layer.rows.weight->dtype()) : scheme_->precision(layer, width);
      if (!entry.reason.empty() || entry.precision == report_.to) continue;
      entry.reason =
          width != Width::kNarrow ? "kept wider to meet max_error" : "it has no form in " + report_.to;
    }
    if (job_.sample_count() > 0) report_errors();
    if (report_.seconds_before) {
      job_.show("Timing");
      const auto failure =
          failure_of([&] { report_.seconds_after = seconds_of(job_.compile(result), timed_feeds_); });
      if (failure) fail("the quantised model does not run: {}", *failure);
    }
    return result;
  }

  const QuantizeReport& report() const { return report_; }

 private:
  /// `reason` gives why a layer must stay as it is, or nothing.
  void keep_if(FunctionRef<std::string(const Layer&)> reason) {
    for (const Layer& layer : narrowed_layers()) {
      report_.layers[layer.number].reason = reason(layer);
      if (!report_.layers[layer.number].reason.empty()) widths_[layer.number] = Width::kOriginal;
    }
  }

  void keep_by_name() {
    for (const std::string& pattern : job_.options().keep) {
      const auto matches = [&](const QuantizedLayer& layer) {
        const auto fits = [&](const std::string& text) {
          return pattern == text || fnmatch(pattern.c_str(), text.c_str(), 0) == 0;
        };
        return fits(layer.name) || fits(layer.path);
      };
      if (std::ranges::none_of(report_.layers, matches)) {
        std::vector<std::string> names;
        for (const QuantizedLayer& layer : report_.layers) names.push_back(layer.path);
        fail("there is no layer '{}' to keep{}", pattern, nearest_names(pattern, names));
      }
      keep_if(
          [&](const Layer& layer) { return matches(report_.layers[layer.number]) ? "kept as asked" : ""; });
    }
  }

  Layers narrowed_layers() const {
    Layers layers = layers_;
    std::erase_if(layers, [&](const Layer& layer) { return widths_[layer.number] == Width::kOriginal; });
    return layers;
  }

  void run_original(const Graph& graph) {
    std::vector<std::string> guessed;
    if (job_.sample_count() > 0) {
      job_.show("Compiling");
      const Session session = job_.compile(graph);
      job_.for_each_sample("Running the original", [&](size_t /*index*/, const Feeds& feeds) {
        expected_.emplace_back(session.run(feeds), kRoomForOutputs / job_.sample_count());
      });
      timed_feeds_ = job_.options().calibration->front();
      report_.seconds_before = seconds_of(session, timed_feeds_);
    } else if (const auto& shapes = job_.options().shapes) {
      job_.show("Timing");
      const auto time = [&] {
        RandomFeeds made_up = job_.made_up_feeds(prepared_);
        timed_feeds_ = std::move(made_up.feeds);
        guessed = std::move(made_up.guessed);
        report_.seconds_before = seconds_of(job_.compile(graph), timed_feeds_);
      };
      // Sizes that the caller chose must work. Those that were guessed need not.
      shapes->empty() ? void(report_.timing_note = failure_of(time).value_or("")) : time();
    } else {
      report_.timing_note = "there were no samples or shapes";
    }
    if (!report_.seconds_before) return;
    std::vector<std::string> inputs;
    for (const auto& [name, datum] : timed_feeds_) inputs.push_back(name + " " + describe(datum));
    report_.timing_note = listed(inputs);
    if (!guessed.empty())
      report_.timing_note += fmt::format(" (took {} as 1; set sizes with --shape)", listed(guessed));
  }

  Graph written(const Widths& widths) const {
    const ModelCopy copy(prepared_.model());
    Layers layers;
    for (const Layer& layer : layers_) layers.push_back(layer.in_copy(copy.map));
    scheme_->write(copy.graph.model(), layers, widths);
    remove_dead_code(copy.graph.model().main);
    return copy.graph;
  }

  const OutputErrors& errors_with(const Widths& widths) {
    if (const auto found = measured_.find(widths); found != measured_.end()) return found->second;
    const Session session = job_.compile(written(widths));
    const auto wider = std::ranges::count_if(widths, [](Width width) { return width != Width::kNarrow; });
    OutputErrors errors;
    job_.for_each_sample(fmt::format("Checking with {} of {} layers wider", wider, widths.size()),
                         [&](size_t i, const Feeds& feeds) { errors.add(expected_[i], session.run(feeds)); });
    return measured_[widths] = std::move(errors);
  }

  void measure_layers() {
    const Layers layers = narrowed_layers();
    const std::vector<double> errors = errors_alone(prepared_.model(), layers, widths_, *scheme_, job_);
    const auto square = [](double error) { return std::min(error * error, 1e30); };
    const double total = std::transform_reduce(errors.begin(), errors.end(), 0.0, std::plus<>(), square);
    for (size_t i = 0; i < layers.size(); ++i) {
      report_.layers[layers[i].number].error = errors[i];
      report_.layers[layers[i].number].share = total > 0 ? square(errors[i]) / total : 0;
    }
  }

  /// The costliest layers stay as they are, the next get the middle width, and the rest are narrow.
  void widen_until(double max_error) {
    Layers ranked = narrowed_layers();
    std::ranges::sort(ranked, {}, [&](const Layer& layer) {
      return std::pair(-*report_.layers[layer.number].error, layer.number);
    });
    const auto widths_for = [&](size_t original, size_t middle) {
      Widths widths = widths_;
      for (size_t i = 0; i < original + middle; ++i)
        widths[ranked[i].number] = i < original ? Width::kOriginal : Width::kMiddle;
      return widths;
    };
    const auto is_enough = [&](size_t original, size_t middle) {
      return errors_with(widths_for(original, middle)).largest() <= max_error;
    };
    const auto most_middle = [&](size_t original) {
      return scheme_->has_middle() ? ranked.size() - original : 0;
    };
    if (is_enough(0, 0)) return;
    const size_t original =
        fewest(ranked.size(), [&](size_t count) { return is_enough(count, most_middle(count)); });
    const size_t middle =
        fewest(most_middle(original), [&](size_t count) { return is_enough(original, count); });
    widths_ = widths_for(original, middle);
    if (const double error = errors_with(widths_).largest(); !(error <= max_error)) {
      fail(
          "max_error={} cannot be met: with no layer narrowed the error is {:.3g}, from float32's own "
          "rounding "
          "or from a model that draws random numbers",
          max_error, error);
    }
  }

  void report_errors() {
    const OutputErrors& errors = errors_with(widths_);
    const std::vector<double> each = errors.each();
    const std::vector<Port>& ports = prepared_.model().main.ports();
    for (size_t i = 0; i < each.size(); ++i) report_.output_errors.emplace_back(ports[i].name, each[i]);
    report_.error = errors.largest();
  }

  const Job& job_;
  Graph prepared_;
  Layers layers_;
  Widths widths_ = Widths(layers_.size(), Width::kNarrow);
  std::unique_ptr<Scheme> scheme_;
  std::vector<Expected> expected_;
  std::map<Widths, OutputErrors> measured_;
  Feeds timed_feeds_;
  QuantizeReport report_;
};

}  // namespace
}  // namespace tensorgraft::quantise

namespace tensorgraft {

QuantizeReport quantize(const Graph& graph, std::string_view to, const QuantizeOptions& options) {
  const ModelLock lock(graph.model());
  const Watch watch(options.interrupted);
  const quantise::Job job(graph, options);
  job.show("Simplifying");
  quantise::Quantiser quantiser(graph, to, job);
  const Graph result = quantiser.run();
  Watch::check();
  quantise::replace_contents(graph, result);
  return quantiser.report();
}

}  // namespace tensorgraft
