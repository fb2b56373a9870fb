#include "fuzz/exercise.h"

#include <algorithm>
#include <chrono>
#include <optional>

#include "core/function_ref.h"
#include "ir/clone.h"
#include "tensorgraft/optimize.h"
#include "tensorgraft/session.h"
#include "verify/random_feeds.h"

namespace tensorgraft::fuzz {
namespace {

constexpr int64_t kDynamicSize = 3;
constexpr double kMostFedElements = 1 << 15;

bool succeeds(FunctionRef<void()> action) {
  try {
    action();
    return true;
  } catch (const Error&) {
    return false;
  }
}

/// Nothing if the inputs are too large or too vague to make up.
std::optional<Feeds> feeds_for(const Graph& graph) {
  RandomFeedOptions options;
  double elements = 0;
  for (const ValueInfo& input : graph.inputs()) {
    if (input.has_default) continue;
    Shape shape;
    double count = 1;
    for (const Dimension& dimension : input.shape.value_or(std::vector<Dimension>{kDynamicSize})) {
      shape.push_back(std::holds_alternative<int64_t>(dimension) ? std::get<int64_t>(dimension)
                                                                 : kDynamicSize);
      count *= static_cast<double>(shape.back());
    }
    options.shapes[input.name] = shape;
    elements += count;
  }
  std::optional<Feeds> feeds;
  if (elements <= kMostFedElements) succeeds([&] { feeds = random_feeds(graph, {}, options).feeds; });
  return feeds;
}

bool runs(const Graph& graph, Engine engine, const std::optional<Feeds>& feeds) {
  const auto run = [&] {
    const Session session(graph, {.threads = 1, .engine = engine});
    if (feeds) session.run(*feeds, {.timeout = std::chrono::milliseconds(100), .memory_limit = 4 << 20});
  };
  return succeeds(run) && feeds;
}

/// Many steps are only taken with constant weights, and a change of size would make a file's own invalid. So
/// seeds declare their weights as inputs, and all but the first become constants here.
void run_with_weights(const Graph& graph, Feeds feeds) {
  const Graph frozen(clone(graph.model()));
  const Values inputs = frozen.model().main.inputs();
  for (size_t i = 1; i < inputs.size(); ++i) {
    const auto feed = feeds.find(inputs[i]->name);
    if (feed == feeds.end() || !feed->second.is_tensor()) continue;
    frozen.model().main.freeze_input(inputs[i], make_weight(feed->second.tensor()));
    feeds.erase(feed);
  }
  runs(frozen, Engine::kTuned, feeds);
}

}  // namespace

Outcome exercise_model(std::string_view bytes) {
  std::optional<Graph> graph;
  if (!succeeds([&] { graph = load_bytes(bytes); })) return Outcome::kNotRead;
  succeeds([&] { graph->text(); });
  const std::optional<Feeds> feeds = feeds_for(*graph);
  const bool has_run = runs(*graph, Engine::kReference, feeds);
  runs(*graph, Engine::kTuned, feeds);
  if (feeds && feeds->size() > 1) run_with_weights(*graph, *feeds);
  succeeds([&] {
    optimize(*graph, {.fuse = true});
    graph->to_bytes();
  });
  return has_run ? Outcome::kRan : Outcome::kNotRun;
}

}  // namespace tensorgraft::fuzz
