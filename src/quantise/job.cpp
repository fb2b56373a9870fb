#include "quantise/job.h"

#include <algorithm>
#include <cmath>

#include "core/arrays/convert.h"
#include "core/arrays/dtypes.h"
#include "core/fail.h"
#include "core/threads/watch.h"
#include "runtime/feeds.h"

namespace tensorgraft::quantise {
namespace {

void refuse_nan(const std::string& name, const Tensor& tensor) {
  if (!is_float(tensor.dtype())) return;
  const Tensor floats = convert(tensor, DType::kFloat32);
  const std::span<const float> values = floats.data<float>();
  const auto found = std::ranges::find_if(values, [](float value) { return std::isnan(value); });
  if (found != values.end()) fail("input '{}' holds NaN, at element {}", name, found - values.begin());
}

void check_sample(const Block& main, const Feeds& feeds) {
  const std::vector<const Datum*> matched = match_feeds(main, feeds);
  for (size_t i = 0; i < matched.size(); ++i) {
    const Value& input = *main.inputs()[i];
    if (matched[i] == nullptr && !input.weight() && !input.type.is_optional)
      fail("input '{}' is missing; it must be {}", input.name, input.type.text());
  }
  for (const auto& [name, datum] : feeds) {
    if (datum.is_tensor()) refuse_nan(name, datum.tensor());
    for (size_t i = 0; datum.is_sequence() && i < datum.length(); ++i) refuse_nan(name, datum.at(i));
  }
}

bool is_empty(const Feeds& feeds) {
  return !feeds.empty() && std::ranges::all_of(feeds, [](const auto& feed) {
    return feed.second.is_tensor() && feed.second.tensor().size() == 0;
  });
}

}  // namespace

Job::Job(const Graph& graph, const QuantizeOptions& options)
    : options_(options), threads_(options.threads > 0 ? options.threads : available_cpus()) {
  if (options.threads < 0) fail("threads must be 0 or more but is {}", options.threads);
  constexpr std::string_view kMethods[] = {"margin", "minmax", "percentile", "mse"};
  if (std::ranges::count(kMethods, options.ranges) == 0)
    fail("ranges must be margin, minmax, percentile or mse, not '{}'", options.ranges);
  if (options.max_error && !(*options.max_error > 0 && std::isfinite(*options.max_error)))
    fail("max_error must be a number above 0, such as 0.02 for 2%, but is {}", *options.max_error);
  if (options.calibration && options.calibration->empty())
    fail("the calibration data has no samples; give at least one, or leave it out to quantise without any");
  if (options.max_error && !options.calibration)
    fail("max_error needs calibration samples, on which to measure the error");
  if (options.shapes && options.calibration)
    fail("shapes are for made-up inputs, and the calibration samples have their own");
  for (size_t i = 0; i < sample_count(); ++i) {
    with_sample(i, [&](const Feeds& feeds) {
      check_sample(graph.model().main, feeds);
      if (is_empty(feeds)) fail("its arrays have no elements");
    });
  }
}

void Job::with_sample(size_t index, FunctionRef<void(const Feeds&)> use) const {
  try {
    use(options_.calibration->at(index));
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::kInterrupted) throw;
    const std::vector<std::string>& names = options_.sample_names;
    fail(error.kind(), "calibration sample {}: {}",
         index < names.size() ? names[index] : std::to_string(index), error.what());
  }
}

void Job::for_each_sample(std::string_view activity, FunctionRef<void(size_t, const Feeds&)> use) const {
  for (size_t i = 0; i < sample_count(); ++i) {
    show(activity, i, sample_count());
    with_sample(i, [&](const Feeds& feeds) { use(i, feeds); });
  }
}

RandomFeeds Job::made_up_feeds(const Graph& graph) const {
  return random_feeds(graph, {}, {.shapes = options_.shapes.value_or(std::map<std::string, Shape>())});
}

Session Job::compile(const Graph& graph) const { return Session(graph, {.threads = options_.threads}); }

void Job::show(std::string_view activity, size_t done, size_t total) const {
  Watch::check();
  if (!options_.progress) return;
  const Busy busy;
  options_.progress(activity, static_cast<int64_t>(done), static_cast<int64_t>(total));
}

std::optional<std::string> failure_of(FunctionRef<void()> attempt) {
  try {
    attempt();
  } catch (const LimitError& error) {
    return error.what();
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::kInterrupted) throw;
    return error.what();
  }
  return std::nullopt;
}

}  // namespace tensorgraft::quantise
