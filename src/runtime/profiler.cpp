#include "runtime/profiler.h"

#include <unordered_map>

#include "rewrite/passes.h"
#include "runtime/recorder.h"

namespace tensorgraft {

std::vector<Datum> run_profiled(const Program& program, const std::vector<const Datum*>& feeds,
                                Profile& profile) {
  const auto seconds = [](Recorder::Clock::duration span) {
    return std::chrono::duration<double>(span).count();
  };
  Recorder recorder;
  recorder.events.reserve(4096);
  const Recorder::Clock::time_point start = Recorder::Clock::now();
  std::vector<Datum> results = program.run(program.arguments_from(feeds), &recorder);
  profile.seconds = seconds(Recorder::Clock::now() - start);
  profile.arena_bytes = recorder.arena_bytes;
  profile.weight_bytes = program.packed_bytes();

  std::unordered_map<const Node*, size_t> numbers;
  for (const Recorder::Event& event : recorder.events) {
    const auto [entry, is_new] = numbers.try_emplace(event.node, profile.steps.size());
    if (is_new) {
      const Node* node = event.node;
      profile.steps.push_back(node != nullptr ? Profile::Step{node->path(), node->op.type, sources_of(*node)}
                                              : Profile::Step{"", "(binding)"});
    }
    Profile::Step& step = profile.steps[entry->second];
    step.seconds += seconds(event.end - event.start);
    step.flops += event.cost.flops;
    step.bytes += event.cost.bytes;
    profile.events.push_back({entry->second, seconds(event.start - start), seconds(event.end - event.start)});
  }
  return results;
}

}  // namespace tensorgraft
