#include "runtime/tuned_engine.h"

#include <algorithm>

#include "core/fail.h"
#include "core/memory/budget.h"
#include "core/nearest.h"
#include "ops/fused/group.h"
#include "rewrite/passes.h"
#include "rewrite/rules/folding_budget.h"
#include "runtime/loops/loop_caches.h"
#include "runtime/tuned_run.h"
#include "tensorgraft/limit_error.h"

namespace tensorgraft {
namespace {

constexpr double kFreePackedBytes = 1 << 30;
constexpr double kMostPackedRatio = 32;

/// Gives each body its own handle on the outer constants that it reads, so that its steps can pack them.
void sink_constants(const Block& block) {
  block.for_each_node([](const Node& node) {
    for (const Body& body : node.bodies()) {
      for (Value* capture : body.block->captures()) {
        if (const WeightPtr& weight = capture->constant()) {
          capture->replace_uses_with(body.block->add_constant(capture->name, weight));
        }
      }
    }
  });
}

std::map<std::string, int> count_operators(const Block& main) {
  std::map<std::string, int> counts;
  main.for_each_node([&](const Node& node) {
    ++counts[node.op.domain.empty() ? node.op.type : node.op.domain + "." + node.op.type];
  });
  return counts;
}

}  // namespace

TunedEngine::TunedEngine(Block& main, Backends backends, const std::vector<std::string>& skip,
                         FedStates& states, Threads threads)
    : main_(&main), backends_(std::move(backends)), threads_(threads) {
  for (const std::shared_ptr<Backend>& backend : backends_) {
    if (routines_ == nullptr) routines_ = backend->routines();
    backend->survey(main);
  }
  // Packing pads a narrow matrix to whole panels, and folding can make one from a few bytes.
  const auto most_packed = static_cast<size_t>(kFreePackedBytes + kMostPackedRatio * weight_bytes(main));
  rewrite(main, skip);
  const Placement placement(backends_);
  states.open(main, placement);
  try {
    const auto budget = std::make_shared<Budget>(most_packed);
    const BudgetScope scope(budget.get());
    lower(main, placement);
  } catch (const LimitError& error) {
    if (error.limit() != Limit::kMemory) throw;
    fail(ErrorKind::kUnsupported,
         "the packed weights would take over {} MiB, which is the limit for this model; "
         "the reference engine packs none",
         most_packed >> 20);
  }
  preparations_.admit(main);
}

void TunedEngine::rewrite(Block& main, const std::vector<std::string>& skip) {
  Placement placement(backends_);
  Stages shared = engine_stages(backends_.front()->wants_integer_fusions());
  Stages own;
  for (const std::shared_ptr<Backend>& backend : backends_)
    own.push_back({.rules = backend->rules(placement), .merges = false});
  std::vector<std::string> names = pass_names(shared);
  for (const std::string& name : pass_names(own)) names.push_back(name);
  for (const std::string& name : skip) {
    if (std::find(names.begin(), names.end(), name) == names.end())
      fail("the engine has no pass '{}'{}", name, nearest_names(name, names));
  }
  for (Stages* stages : {&shared, &own})
    keep_passes(*stages,
                [&](const std::string& name) { return std::count(skip.begin(), skip.end(), name) == 0; });

  RewriteReport rewrites;
  report_.before = count_operators(main);
  run_stages(main, shared, rewrites);
  carry_last_pieces(main);
  sink_constants(main);
  report_.after = count_operators(main);
  // Each of these walks infers the graph again, and clears away what the last two steps left unused.
  for (const Stage& stage : own) apply_rules(main, stage.rules, rewrites);
  note_sources(main, rewrites);
  report_.fired = std::move(rewrites.fired);
  report_.near_misses = std::move(rewrites.near_misses);
  report_.options.skip = skip;
}

void TunedEngine::lower(Block& block, const Placement& placement) {
  plans_.try_emplace(&block, block, placement, threads_);
  for (const Node* node : block.nodes()) {
    if (is_group(*node)) continue;
    for (const Body& body : node->bodies()) lower(*body.block, placement);
  }
}

size_t TunedEngine::packed_bytes() const {
  size_t bytes = 0;
  for (const std::shared_ptr<Backend>& backend : backends_) bytes += backend->weight_bytes();
  return bytes;
}

std::vector<SlotValue> TunedEngine::run(std::vector<SlotValue> arguments, Recorder* recorder,
                                        bool results_stay) {
  Arenas arenas = idle_arenas_.take();
  std::vector<SlotValue> results = TunedRun(plans_, preparations_, arenas, threads_, routines_, recorder)
                                       .run_plan(plans_.at(main_), std::move(arguments), results_stay);
  if (recorder != nullptr) recorder->arena_bytes = arenas.bytes_used();
  idle_arenas_.put_back(std::move(arenas));
  return results;
}

}  // namespace tensorgraft
