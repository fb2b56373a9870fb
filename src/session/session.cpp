#include "tensorgraft/session.h"

#include <algorithm>

#include "core/fail.h"
#include "core/memory/budget.h"
#include "core/threads/watch.h"
#include "ir/clone.h"
#include "models/load.h"
#include "runtime/feeds.h"
#include "runtime/profiler.h"
#include "session/map_feeds.h"
#include "session/packed_originals.h"
#include "session/placed_run.h"
#include "session/programs.h"

namespace tensorgraft {
namespace {

/// Copies a result unless nothing else can reach its memory.
void make_private(Datum& datum) {
  if (datum.is_sequence()) {
    std::vector<Tensor> elements;
    for (const Tensor& element : datum.sequence()) elements.push_back(element.clone());
    datum = Datum(std::move(elements), datum.dtype());
  } else if (datum.is_tensor() && datum.tensor().owner().use_count() != 1) {
    datum = datum.tensor().clone();
  }
}

}  // namespace

class Session::State {
 public:
  State(const std::shared_ptr<Model>& model, const SessionOptions& options)
      : inputs(Graph(model).inputs()),
        outputs(Graph(model).outputs()),
        maps(declared_maps(Graph(model))),
        programs(model, {}, options) {}

  Outputs run(const Feeds& feeds, const RunOptions& options, Profile* profile) const {
    Outputs named;
    with_program(feeds, options, [&](const Program& program, const Matched& matched, const Chosen& chosen) {
      std::vector<SlotValue> arguments = program.arguments_from(matched);
      std::vector<Datum> results = profile == nullptr ? program.run(std::move(arguments))
                                                      : run_profiled(program, std::move(arguments), *profile);
      for (const auto& [name, result] : chosen) named.emplace_back(name, results[result]);
      results.clear();
      for (auto& output : named) make_private(output.second);
    });
    return named;
  }

  PlacedOutputs run_placed(const PlacedFeeds& feeds, Results where, const RunOptions& options) const {
    const PlacedRun run(programs.options().device, feeds, where);
    PlacedOutputs named;
    with_program(run.feeds(), options,
                 [&](const Program& program, const Matched& matched, const Chosen& chosen) {
                   std::vector<SlotValue> results =
                       program.run_held(run.placed(program.arguments_from(matched)), run.results_stay());
                   std::vector<SlotValue> picked;
                   for (const auto& [name, result] : chosen) picked.push_back(results[result]);
                   results.clear();
                   std::vector<Placed> delivered = run.finish(std::move(picked), programs.threads());
                   for (size_t i = 0; i < chosen.size(); ++i) {
                     if (auto* datum = std::get_if<Datum>(&delivered[i])) make_private(*datum);
                     named.emplace_back(chosen[i].first, std::move(delivered[i]));
                   }
                 });
    return named;
  }

  const std::vector<ValueInfo> inputs;
  const std::vector<ValueInfo> outputs;
  const std::vector<MapInfo> maps;
  Programs programs;
  std::filesystem::path path;  ///< Empty if it was made from a Graph.

 private:
  using Matched = std::vector<const Datum*>;
  /// The name of each output that is wanted, and its place among the program's results.
  using Chosen = std::vector<std::pair<std::string_view, size_t>>;

  /// Calls `use` under the run's limits, with the program that suits the feeds.
  void with_program(const Feeds& feeds, const RunOptions& options,
                    FunctionRef<void(const Program&, const Matched&, const Chosen&)> use) const {
    const Watch watch(options.interrupted, options.timeout);
    const std::optional<Feeds> converted = with_declared_maps(feeds, maps);
    const Matched matched = match_feeds(programs.model().main, converted ? *converted : feeds);
    Variant variant;
    Chosen chosen;
    for (size_t i = 0; options.outputs.empty() && i < outputs.size(); ++i)
      chosen.emplace_back(outputs[i].name, i);
    // A choice among the graph's own outputs is not worth a second copy of the packed weights.
    for (const std::string& name : options.outputs) {
      const auto own = std::find_if(outputs.begin(), outputs.end(),
                                    [&](const ValueInfo& output) { return output.name == name; });
      chosen.emplace_back(name, own - outputs.begin());
      if (own == outputs.end() && variant.outputs.empty()) variant.outputs = options.outputs;
    }
    for (size_t i = 0; i < variant.outputs.size(); ++i) chosen[i].second = i;

    const std::shared_ptr<const Program> program = programs.choose(matched, std::move(variant));
    const auto budget = options.memory_limit ? std::make_shared<Budget>(*options.memory_limit) : nullptr;
    const BudgetScope scope(budget ? budget.get() : Budget::current());
    use(*program, matched, chosen);
  }
};

Session::Session(const Graph& graph, const SessionOptions& options)
    : state_(std::make_shared<State>(clone(graph.model()), options)) {}

Session::Session(const std::filesystem::path& path, const SessionOptions& options) {
  const bool is_made = try_reading([&](OpenFiles& files) {
    {
      const Graph graph = read_model(files, path, {});
      files.copy_ahead(never_packed_whole(graph.model()));
      state_ = std::make_shared<State>(clone(graph.model()), options);
    }
    state_->programs.let_go_of(files);
  });
  if (!is_made) {
    // A file that changes often may still rest for as long as it takes to copy it.
    state_.reset();
    state_ = std::make_shared<State>(clone(load(path).model()), options);
  }
  state_->path = path;
}

const std::vector<ValueInfo>& Session::inputs() const { return state_->inputs; }
const std::vector<ValueInfo>& Session::outputs() const { return state_->outputs; }
int Session::threads() const { return state_->programs.threads().count(); }
Graph Session::graph() const { return Graph(clone(state_->programs.whole_model())); }
const SessionOptions& Session::options() const { return state_->programs.options(); }
const OptimizeReport& Session::report() const { return state_->programs.usual().report(); }

Outputs Session::run(const Feeds& feeds, const RunOptions& options) const {
  return state_->run(feeds, options, nullptr);
}

PlacedOutputs Session::run_placed(const PlacedFeeds& feeds, Results results,
                                  const RunOptions& options) const {
  return state_->run_placed(feeds, results, options);
}

Outputs Session::run_and_profile(const Feeds& feeds, Profile& profile, const RunOptions& options) const {
  if (this->options().engine != Engine::kTuned) fail("only the tuned engine can be profiled");
  profile = {.model = state_->path.string()};
  return state_->run(feeds, options, &profile);
}

Profile Session::profile(const Feeds& feeds, const RunOptions& options) const {
  Profile profile;
  run_and_profile(feeds, profile, options);
  return profile;
}

const Tensor& Outputs::tensor(std::string_view name) const {
  for (const auto& [candidate, datum] : *this) {
    if (candidate == name) return datum.tensor();
  }
  fail("there is no output named '{}'", name);
}

}  // namespace tensorgraft
