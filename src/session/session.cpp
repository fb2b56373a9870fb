#include "tensorgraft/session.h"

#include <algorithm>

#include "core/fail.h"
#include "core/memory/budget.h"
#include "core/threads/watch.h"
#include "ir/clone.h"
#include "models/load.h"
#include "runtime/feeds.h"
#include "runtime/profiler.h"
#include "session/packed_originals.h"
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
      : inputs(Graph(model).inputs()), outputs(Graph(model).outputs()), programs(model, {}, options) {}

  Outputs run(const Feeds& feeds, const RunOptions& options, Profile* profile) const {
    const Watch watch(options.interrupted, options.timeout);
    const std::vector<const Datum*> matched = match_feeds(programs.model().main, feeds);
    Variant variant;
    // A choice among the graph's own outputs is not worth a second copy of the packed weights.
    std::vector<size_t> chosen;
    for (const std::string& name : options.outputs) {
      chosen.push_back(std::find_if(outputs.begin(), outputs.end(),
                                    [&](const ValueInfo& output) { return output.name == name; }) -
                       outputs.begin());
      if (chosen.back() == outputs.size() && variant.outputs.empty()) variant.outputs = options.outputs;
    }
    if (!variant.outputs.empty()) chosen.clear();

    const std::shared_ptr<const Program> compiled = programs.choose(matched, std::move(variant));
    const auto budget = options.memory_limit ? std::make_shared<Budget>(*options.memory_limit) : nullptr;
    const BudgetScope scope(budget ? budget.get() : Budget::current());
    std::vector<Datum> results = profile == nullptr ? compiled->run(compiled->arguments_from(matched))
                                                    : run_profiled(*compiled, matched, *profile);
    Outputs named;
    const size_t count = chosen.empty() ? results.size() : chosen.size();
    for (size_t i = 0; i < count; ++i) {
      named.emplace_back(options.outputs.empty() ? outputs[i].name : options.outputs[i],
                         results[chosen.empty() ? i : chosen[i]]);
    }
    results.clear();
    for (auto& output : named) make_private(output.second);
    return named;
  }

  const std::vector<ValueInfo> inputs;
  const std::vector<ValueInfo> outputs;
  Programs programs;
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
  if (is_made) return;
  // A file that changes often may still rest for as long as it takes to copy it.
  state_.reset();
  state_ = std::make_shared<State>(clone(load(path).model()), options);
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

Profile Session::profile(const Feeds& feeds, const RunOptions& options) const {
  if (this->options().engine != Engine::kTuned) fail("only the tuned engine can be profiled");
  Profile profile;
  state_->run(feeds, options, &profile);
  return profile;
}

const Tensor& Outputs::tensor(std::string_view name) const {
  for (const auto& [candidate, datum] : *this) {
    if (candidate == name) return datum.tensor();
  }
  fail("there is no output named '{}'", name);
}

}  // namespace tensorgraft
