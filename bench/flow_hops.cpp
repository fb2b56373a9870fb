// Prints the microseconds of a hop between C++ stages: in a stream, for one request at a time, and for a
// request that finds the pipeline idle.

#include <chrono>
#include <cstdio>
#include <string>
#include <thread>

#include "tensorgraft/flow.h"

namespace {

namespace flow = tensorgraft::flow;

constexpr int kStages = 4;

template <class Work>
double microseconds_a_hop(int requests, const Work& work) {
  const auto start = std::chrono::steady_clock::now();
  work(requests);
  const std::chrono::duration<double, std::micro> taken = std::chrono::steady_clock::now() - start;
  return taken.count() / requests / (kStages + 1);
}

}  // namespace

int main() {
  flow::Plan plan;
  flow::Port port = plan.input();
  for (int stage = 0; stage < kStages; ++stage) {
    port = plan.add(std::to_string(stage), [](flow::Call& call) { call.emit(call.input<int>()); }, {port})[0];
  }
  plan.output(port);
  flow::Pipeline pipeline(plan);

  const double stream = microseconds_a_hop(200000, [&](int requests) {
    std::thread feeder([&] {
      for (int i = 0; i < requests; ++i) pipeline.feed({i});
    });
    for (int i = 0; i < requests; ++i) pipeline.fetch();
    feeder.join();
  });
  const auto one_at_a_time = [&](int requests) {
    for (int i = 0; i < requests; ++i) {
      pipeline.feed({i});
      pipeline.fetch();
    }
  };
  const double alone = microseconds_a_hop(10000, one_at_a_time);
  constexpr int kPauses = 300;
  double idle = 0;
  for (int pause = 0; pause < kPauses; ++pause) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
    idle += microseconds_a_hop(1, one_at_a_time) / kPauses;
  }
  std::printf("%f %f %f\n", stream, alone, idle);
}
