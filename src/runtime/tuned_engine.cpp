#include "runtime/tuned_engine.h"

#include "ir/dead_code.h"
#include "kernels/bfloat16_gemm.h"
#include "ops/infer_types.h"
#include "rewrite/passes.h"
#include "runtime/loop_caches.h"
#include "runtime/tuned_run.h"

namespace tensorgraft {
namespace {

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

TunedEngine::TunedEngine(Block& main, Threads threads, bool allows_bfloat16)
    : main_(&main), threads_(threads), store_(allows_bfloat16 && has_bfloat16_dots()) {
  prepare_for_tuned_engine(main);
  sink_constants(main);
  remove_dead_code(main);
  infer_types(main);
  if (carry_last_pieces(main)) infer_types(main);
  lower(main);
}

void TunedEngine::lower(Block& block) {
  plans_.try_emplace(&block, block, store_, threads_);
  for (const Node* node : block.nodes()) {
    for (const Body& body : node->bodies()) lower(*body.block);
  }
}

std::vector<Datum> TunedEngine::run(std::vector<Datum> arguments, const std::function<bool()>& interrupted,
                                    Recorder* recorder) {
  Arena arena = idle_arenas_.take();
  std::vector<Datum> results =
      TunedRun(plans_, arena, threads_, interrupted, recorder).run_block(*main_, std::move(arguments));
  if (recorder != nullptr) recorder->arena_bytes = arena.bytes_used();
  idle_arenas_.put_back(std::move(arena));
  return results;
}

}  // namespace tensorgraft
