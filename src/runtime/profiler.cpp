#include "runtime/profiler.h"

#include <map>

#include "ops/fused/group.h"
#include "rewrite/passes.h"
#include "runtime/backend.h"
#include "runtime/recorder.h"

namespace tensorgraft {
namespace {

bool multiplies_bytes(const Node& node, const std::string& type) {
  constexpr int64_t kInt8Level = 4;
  if (type == "MatMulNBits") return is_group(node) || Call(node).get_int("accuracy_level") == kInt8Level;
  const auto is_bytes = [&](size_t input) {
    return input < node.inputs().size() && node.input(input) != nullptr &&
           (node.input(input)->type.dtype == DType::kInt8 || node.input(input)->type.dtype == DType::kUInt8);
  };
  return is_bytes(0) || is_bytes(1);
}

Profile::Step step_of(const Recorder::Event& event) {
  if (event.node == nullptr) return {"", "(binding)"};
  const Node& node = *event.node;
  Profile::Step step = {node.path(), is_group(node) ? Call(node).get_string("lead") : node.op.type,
                        sources_of(node)};
  if (event.is_transfer) step.type = "(transfer)";
  if (event.backend != nullptr) step.device = event.backend->name();
  return step;
}

}  // namespace

std::vector<Datum> run_profiled(const Program& program, std::vector<SlotValue> arguments, Profile& profile) {
  const auto seconds = [](Recorder::Clock::duration span) {
    return std::chrono::duration<double>(span).count();
  };
  Recorder recorder;
  recorder.events.reserve(4096);
  const Recorder::Clock::time_point start = Recorder::Clock::now();
  std::vector<Datum> results = program.run(std::move(arguments), &recorder);
  profile.seconds = seconds(Recorder::Clock::now() - start);
  profile.arena_bytes = recorder.arena_bytes;
  profile.weight_bytes = program.packed_bytes();

  std::map<std::pair<const Node*, bool>, size_t> numbers;
  for (const Recorder::Event& event : recorder.events) {
    const auto [entry, is_new] = numbers.try_emplace({event.node, event.is_transfer}, profile.steps.size());
    if (is_new) profile.steps.push_back(step_of(event));
    Profile::Step& step = profile.steps[entry->second];
    step.seconds += seconds(event.end - event.start);
    step.flops += event.cost.flops;
    step.bytes += event.cost.bytes;
    step.weight_bytes += event.cost.weight_bytes;
    step.is_reference |= event.cost.is_reference;
    if (event.cost.flops > 0 && step.device == "cpu" && step.precision.empty()) {
      step.precision = event.cost.is_narrow                       ? "bfloat16"
                       : multiplies_bytes(*event.node, step.type) ? "int8"
                                                                  : "float32";
    }
    profile.events.push_back({entry->second, seconds(event.start - start), seconds(event.end - event.start)});
  }
  return results;
}

}  // namespace tensorgraft
