#include "tensorgraft/session.h"

#include <algorithm>

#include "core/budget.h"
#include "core/fail.h"
#include "core/memory.h"
#include "core/watch.h"
#include "formats/load.h"
#include "ir/clone.h"
#include "kernels/simd.h"
#include "ops/known_opsets.h"
#include "runtime/feeds.h"
#include "runtime/packed_originals.h"
#include "runtime/profiler.h"
#include "runtime/program.h"
#include "runtime/recently_used.h"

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

struct ScratchTrimmer {
  ~ScratchTrimmer() { trim_thread_scratch(); }
};

Threads threads_for(const SessionOptions& options) {
  if (options.threads < 0) fail("threads must be 0 (all CPUs) or more but is {}", options.threads);
  return Threads(options.threads == 0 ? available_cpus() : options.threads);
}

}  // namespace

class Session::State {
 public:
  State(std::shared_ptr<Model> model, const SessionOptions& options)
      : inputs(Graph(model).inputs()),
        outputs(Graph(model).outputs()),
        threads(threads_for(options)),
        engine(options.engine),
        given_options(options),
        model_(std::move(model)) {
    simd_limit();  // A misspelt one would otherwise be blamed on the first node that asks.
    refuse_newer_opsets(*model_);
    usual_ = std::make_shared<const Program>(*model_, Variant{}, given_options, threads);
  }

  /// Ends all use of the files that the model was read from. No other graph may share its weights.
  void let_go_of(OpenFiles& files) {
    if (usual_->store() == nullptr) return files.detach();
    files.detach(originals_.emplace(*model_, *usual_->store()).owners());
  }

  Outputs run(const Feeds& feeds, const RunOptions& options, Profile* profile) {
    const Watch watch(options.interrupted, options.timeout);
    const Block& main = model_->main;
    const std::vector<const Datum*> matched = match_feeds(main, feeds);
    Variant variant;
    variant.names_agree = engine == Engine::kReference || names_agree(main, matched);
    for (size_t i = 0; i < matched.size(); ++i) {
      if (matched[i] != nullptr && main.inputs()[i]->weight()) variant.overridden.push_back(i);
    }
    // A choice among the graph's own outputs is not worth a second copy of the packed weights.
    std::vector<size_t> chosen;
    for (const std::string& name : options.outputs) {
      chosen.push_back(std::find_if(outputs.begin(), outputs.end(),
                                    [&](const ValueInfo& output) { return output.name == name; }) -
                       outputs.begin());
      if (chosen.back() == outputs.size() && variant.outputs.empty()) variant.outputs = options.outputs;
    }
    if (!variant.outputs.empty()) chosen.clear();

    std::shared_ptr<const Program> compiled = program(variant);
    if (!compiled->suits(matched)) {
      variant.sizes_are_usual = false;
      compiled = program(variant);
    }
    const auto budget = options.memory_limit ? std::make_shared<Budget>(*options.memory_limit) : nullptr;
    const BudgetScope scope(budget ? budget.get() : Budget::current());
    const ScratchTrimmer trimmer;
    std::vector<Datum> results =
        profile == nullptr ? compiled->run(matched) : run_profiled(*compiled, matched, *profile);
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

  Graph graph() { return Graph(clone(whole_model())); }

  const std::vector<ValueInfo> inputs;
  const std::vector<ValueInfo> outputs;
  const Threads threads;
  const Engine engine;
  const SessionOptions given_options;

 private:
  /// The model, with every weight readable.
  const Model& whole_model() {
    if (originals_) originals_->restore(threads);
    return *model_;
  }

  std::shared_ptr<const Program> program(const Variant& variant) {
    if (variant == usual_->variant()) return usual_;
    if (auto found = others_.find([&](const Program& other) { return other.variant() == variant; }))
      return found;
    // A memory limit met while compiling would be taken for a node that cannot be folded.
    const BudgetScope unlimited(nullptr);
    return others_.add(std::make_shared<const Program>(whole_model(), variant, given_options, threads));
  }

  std::shared_ptr<Model> model_;
  std::shared_ptr<const Program> usual_;
  std::optional<PackedOriginals> originals_;
  RecentlyUsed<Program, 3> others_;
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
    state_->let_go_of(files);
  });
  if (is_made) return;
  // A file that changes often may still rest for as long as it takes to copy it.
  state_.reset();
  state_ = std::make_shared<State>(clone(load(path).model()), options);
}

const std::vector<ValueInfo>& Session::inputs() const { return state_->inputs; }
const std::vector<ValueInfo>& Session::outputs() const { return state_->outputs; }
int Session::threads() const { return state_->threads.count(); }
Graph Session::graph() const { return state_->graph(); }
const SessionOptions& Session::options() const { return state_->given_options; }

Outputs Session::run(const Feeds& feeds, const RunOptions& options) const {
  return state_->run(feeds, options, nullptr);
}

Profile Session::profile(const Feeds& feeds, const RunOptions& options) const {
  if (state_->engine != Engine::kTuned) fail("only the tuned engine can be profiled");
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
