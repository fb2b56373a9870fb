#include "tensorgraft/compare.h"

#include <algorithm>

#include "core/arrays/shape.h"
#include "core/fail.h"
#include "core/threads/watch.h"
#include "session/devices.h"
#include "tensorgraft/edit.h"
#include "verify/compare_cases.h"
#include "verify/compare_locate.h"
#include "verify/compare_weights.h"

namespace tensorgraft {
namespace {

using Infos = std::vector<ValueInfo>;

constexpr size_t kUnpaired = SIZE_MAX;

/// For each of `own`, the position of its namesake among `others`. If equally many are left on both sides,
/// those pair up in their order.
std::vector<size_t> pair_up(const Infos& own, const Infos& others) {
  std::map<std::string, size_t> positions;
  for (size_t i = 0; i < others.size(); ++i) positions.emplace(others[i].name, i);
  std::vector<size_t> pairs;
  std::vector<size_t> lone;
  std::vector<bool> is_taken(others.size());
  for (const ValueInfo& info : own) {
    const auto found = positions.find(info.name);
    if (found != positions.end()) is_taken[found->second] = true;
    if (found == positions.end() && !info.has_default) lone.push_back(pairs.size());
    pairs.push_back(found != positions.end() ? found->second : kUnpaired);
  }
  std::vector<size_t> left;
  for (size_t i = 0; i < others.size(); ++i) {
    if (!is_taken[i] && !others[i].has_default) left.push_back(i);
  }
  for (size_t i = 0; i < lone.size() && lone.size() == left.size(); ++i) pairs[lone[i]] = left[i];
  return pairs;
}

void check_tolerance(const char* name, const std::optional<double>& tolerance) {
  if (tolerance && !(*tolerance >= 0)) fail("{} must be 0 or more but is {}", name, *tolerance);
}

class Comparer {
 public:
  Comparer(const Side& reference, const Side& candidate, const CompareOptions& options)
      : reference_(reference), candidate_(candidate), options_(options), outputs_(reference.graph.outputs()) {
    const Infos own = reference.graph.inputs();
    const Infos others = candidate.graph.inputs();
    const std::vector<size_t> pairs = pair_up(own, others);
    for (size_t i = 0; i < own.size(); ++i) {
      if (pairs[i] != kUnpaired) input_names_[own[i].name] = others[pairs[i]].name;
    }
    for (size_t i = 0; i < others.size(); ++i) {
      if (others[i].has_default || others[i].is_optional || std::count(pairs.begin(), pairs.end(), i) > 0)
        continue;
      fail("the candidate needs the input '{}', which the reference does not have", others[i].name);
    }
    output_pairs_ = pair_up(outputs_, candidate.graph.outputs());
    for (size_t i = 0; i < outputs_.size(); ++i) {
      if (output_pairs_[i] == kUnpaired)
        fail("the candidate lacks the reference's output '{}'", outputs_[i].name);
    }
    run_reference_ = reference.compile(reference.graph);
    run_candidate_ = candidate.compile(candidate.graph);
  }

  void add_case(SeededCase seeded, Comparison& comparison) const {
    ComparedCase& result = comparison.cases.emplace_back();
    for (const auto& [name, datum] : seeded.feeds) result.input_types[name] = describe(datum);
    std::vector<Datum> wanted;
    try {
      wanted = run_reference(seeded);
    } catch (const Error& error) {
      if (!seeded.is_guessed) fail(error.kind(), "the reference fails: {}", error.what());
      result.reference_error = failure_text(error);
      return;
    }
    Feeds renamed;
    for (const auto& [name, datum] : seeded.feeds) {
      if (input_names_.contains(name)) renamed[input_names_.at(name)] = datum;
    }
    std::vector<Datum> found(
        wanted.empty() ? 0 : 1 + *std::max_element(output_pairs_.begin(), output_pairs_.end()));
    try {
      found = run_candidate_(renamed);
    } catch (const Error& error) {
      result.candidate_error = failure_text(error);
    }
    const Tolerance tolerance = {options_.rtol, options_.atol};
    for (size_t i = 0; i < wanted.size(); ++i) {
      const Datum& other = found[output_pairs_[i]];
      if (result.candidate_error.empty())
        add_differences(outputs_[i].name, wanted[i], other, tolerance, result.outputs);
      if (!comparison.agree || !result.differs()) continue;
      comparison.agree = false;
      explain({reference_, seeded.feeds, i, wanted[i]}, {candidate_, renamed, output_pairs_[i], other},
              comparison);
    }
  }

 private:
  /// Leaves in `seeded.feeds` those that the model took.
  std::vector<Datum> run_reference(SeededCase& seeded) const {
    try {
      return run_reference_(seeded.feeds);
    } catch (const Error& error) {
      if (seeded.unmasked.empty() || error.kind() == ErrorKind::kInterrupted) throw;
    }
    seeded.feeds = std::move(seeded.unmasked);
    return run_reference_(seeded.feeds);
  }

  void explain(const Witness& reference, const Witness& candidate, Comparison& comparison) const {
    const Tolerance tolerance = {options_.rtol, options_.atol};
    if (comparison.cases.back().candidate_error.empty()) {
      std::optional<Difference>& first = comparison.first_difference;
      first = first_difference(reference, candidate, tolerance);
      if (!first)
        first = mismatch(outputs_[reference.output].name, reference.result, candidate.result, tolerance);
    }
    find_culprit(reference, candidate, options_, comparison);
  }

  const Side& reference_;
  const Side& candidate_;
  const CompareOptions& options_;
  Infos outputs_;
  std::map<std::string, std::string> input_names_;  ///< The candidate's, by the reference's.
  std::vector<size_t> output_pairs_;
  Runner run_reference_;
  Runner run_candidate_;
};

}  // namespace

bool ComparedCase::differs() const {
  return !candidate_error.empty() || std::any_of(outputs.begin(), outputs.end(),
                                                 [](const Difference& output) { return !output.allclose; });
}

std::string failure_text(const Error& error) {
  if (error.kind() == ErrorKind::kInterrupted) throw error;
  return error.what();
}

Side side_on(const Graph& graph, Engine engine, const std::function<bool()>& interrupted,
             const std::string& device) {
  // A device that cannot be had must not pass for a model that differs.
  backends_for({.engine = engine, .device = device});
  const auto compile = [=](const Graph& source) -> Runner {
    return [=, session = Session(source, {.engine = engine, .device = device})](const Feeds& feeds) {
      std::vector<Datum> results;
      for (auto& [name, datum] : session.run(feeds, {.interrupted = interrupted}))
        results.push_back(std::move(datum));
      return results;
    };
  };
  return {graph, compile, engine == Engine::kTuned};
}

Comparison compare_sides(Side reference, Side candidate, const CompareOptions& options) {
  // Other threads may edit the graphs meanwhile.
  const bool is_one_model = &reference.graph.model() == &candidate.graph.model();
  reference.graph = copy(reference.graph);
  candidate.graph = is_one_model ? reference.graph : copy(candidate.graph);
  check_tolerance("rtol", options.rtol);
  check_tolerance("atol", options.atol);
  const Watch watch(options.interrupted);
  const Comparer comparer(reference, candidate, options);
  Comparison comparison = {.agree = true};
  for (SeededCase& seeded : seeded_cases(reference.graph, options))
    comparer.add_case(std::move(seeded), comparison);
  const auto has_run = [](const ComparedCase& compared) { return compared.reference_error.empty(); };
  if (std::none_of(comparison.cases.begin(), comparison.cases.end(), has_run)) {
    fail("the reference fails at every size that was tried, so give it inputs or shapes: {}",
         comparison.cases.back().reference_error);
  }
  if (!is_one_model) comparison.weights = match_weights(reference.graph, candidate.graph);
  return comparison;
}

Comparison compare(const Graph& reference, const Graph& candidate, const CompareOptions& options) {
  return compare_sides(
      side_on(reference, options.reference_engine, options.interrupted),
      side_on(candidate, options.candidate_engine, options.interrupted, options.candidate_device), options);
}

}  // namespace tensorgraft
