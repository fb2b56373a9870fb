#include "runtime/tuned_engine.h"

#include "core/memory.h"
#include "ir/dead_code.h"
#include "ops/infer_types.h"
#include "rewrite/passes.h"
#include "runtime/interruptible_host.h"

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

class TunedEngine::Run final : public InterruptibleHost {
 public:
  Run(TunedEngine& engine, const std::function<bool()>& interrupted)
      : InterruptibleHost(engine.threads_, interrupted), engine_(&engine) {
    const std::lock_guard lock(engine.mutex_);
    if (engine.idle_arenas_.empty()) return;
    arena_ = std::move(engine.idle_arenas_.back());
    engine.idle_arenas_.pop_back();
  }

  ~Run() override {
    const std::lock_guard lock(engine_->mutex_);
    engine_->idle_arenas_.push_back(std::move(arena_));
  }

  std::vector<Datum> run_block(const Block& block, std::vector<Datum> slots) override {
    const auto found = engine_->plans_.find(&block);
    if (found == engine_->plans_.end()) return Host::run_block(block, std::move(slots));
    const Plan& plan = found->second;
    slots.resize(plan.slots.size());
    for (int position = 0; position < static_cast<int>(plan.instructions.size());) {
      if (!plan.instructions[position].is_dynamic) {
        const std::shared_ptr<const Segment> segment = segment_at(plan, position, slots);
        segment->run(slots, arena(segment->arena_bytes), *this);
        position = segment->end;
        if (!segment->ends_at_dynamic) continue;
      }
      run_dynamic(plan, position++, slots);
    }
    return read(plan, plan.outputs, slots);
  }

 private:
  static std::vector<Datum> read(const Plan& plan, const std::vector<int>& wanted,
                                 const std::vector<Datum>& slots) {
    std::vector<Datum> data(wanted.size());
    for (size_t i = 0; i < data.size(); ++i) {
      if (wanted[i] < 0) continue;
      const Tensor& constant = plan.slots[wanted[i]].constant;
      data[i] = constant.defined() ? constant : slots[wanted[i]];
    }
    return data;
  }

  std::shared_ptr<const Segment> segment_at(const Plan& plan, int position, const std::vector<Datum>& slots) {
    auto& bound = plan.segments[position];
    if (auto found = bound.find([&](const Segment& segment) { return segment.fits(slots); })) return found;
    return bound.add(std::make_shared<const Segment>(bind_segment(plan, position, slots, threads())));
  }

  void run_dynamic(const Plan& plan, int position, std::vector<Datum>& slots) {
    poll();
    const Instruction& instruction = plan.instructions[position];
    std::vector<Datum> results =
        evaluate(instruction.call.node(), read(plan, instruction.operands, slots), *this);
    for (const int slot : instruction.operands) {
      if (slot >= 0 && plan.slots[slot].last_use == position) slots[slot] = {};
    }
    for (size_t i = 0; i < results.size(); ++i) {
      const int slot = instruction.results[i];
      if (slot >= 0 && plan.slots[slot].last_use > position) slots[slot] = std::move(results[i]);
    }
  }

  std::byte* arena(size_t bytes) {
    if (bytes > arena_.bytes) {
      // Sizes that creep up, as in decoding, must not get new memory every time. Spare pages stay untouched.
      const size_t generous = std::max(bytes, arena_.bytes + arena_.bytes / 2);
      arena_ = {};
      arena_ = {allocate_pages(generous), generous};
    }
    return arena_.memory.get();
  }

  TunedEngine* engine_;
  Arena arena_;
};

TunedEngine::TunedEngine(Block& main, Threads threads) : main_(&main), threads_(threads) {
  prepare_for_tuned_engine(main);
  sink_constants(main);
  remove_dead_code(main);
  infer_types(main);
  lower(main);
}

void TunedEngine::lower(Block& block) {
  plans_.try_emplace(&block, block, store_, threads_);
  for (const Node* node : block.nodes()) {
    for (const Body& body : node->bodies()) lower(*body.block);
  }
}

std::vector<Datum> TunedEngine::run(std::vector<Datum> arguments, const std::function<bool()>& interrupted) {
  return Run(*this, interrupted).run_block(*main_, std::move(arguments));
}

}  // namespace tensorgraft
