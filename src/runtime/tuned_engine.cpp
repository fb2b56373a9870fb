#include "runtime/tuned_engine.h"

#include "core/budget.h"
#include "core/fail.h"
#include "ir/dead_code.h"
#include "kernels/bfloat16_gemm.h"
#include "ops/infer_types.h"
#include "rewrite/passes.h"
#include "rewrite/rules/folding_budget.h"
#include "runtime/loop_caches.h"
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

}  // namespace

TunedEngine::TunedEngine(Block& main, Threads threads, bool allows_bfloat16, FedStates& states)
    : main_(&main), threads_(threads), store_(allows_bfloat16 && has_bfloat16_dots()) {
  // Packing pads a narrow matrix to whole panels, and folding can make one from a few bytes.
  const auto most_packed = static_cast<size_t>(kFreePackedBytes + kMostPackedRatio * weight_bytes(main));
  prepare_for_tuned_engine(main);
  sink_constants(main);
  remove_dead_code(main);
  infer_types(main);
  if (carry_last_pieces(main)) infer_types(main);
  states.open(main);
  try {
    const auto budget = std::make_shared<Budget>(most_packed);
    const BudgetScope scope(budget.get());
    lower(main);
  } catch (const LimitError& error) {
    if (error.limit() != Limit::kMemory) throw;
    fail(ErrorKind::kUnsupported,
         "the packed weights would take over {} MiB, which is the limit for this model; "
         "the reference engine packs none",
         most_packed >> 20);
  }
}

void TunedEngine::lower(Block& block) {
  plans_.try_emplace(&block, block, store_, threads_);
  for (const Node* node : block.nodes()) {
    for (const Body& body : node->bodies()) lower(*body.block);
  }
}

std::vector<Datum> TunedEngine::run(std::vector<Held> arguments, Recorder* recorder) {
  Arena arena = idle_arenas_.take();
  std::vector<Datum> results =
      TunedRun(plans_, arena, threads_, recorder).run_plan(plans_.at(main_), std::move(arguments));
  if (recorder != nullptr) recorder->arena_bytes = arena.bytes_used();
  idle_arenas_.put_back(std::move(arena));
  return results;
}

}  // namespace tensorgraft
