#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <future>
#include <string>
#include <thread>
#include <vector>

#include "tensorgraft/error.h"
#include "tensorgraft/flow.h"

namespace tensorgraft::flow {
namespace {

using namespace std::chrono_literals;
using Lines = std::vector<std::string>;

constexpr Duration kPatience = 30s;

void pass(Call& call) { call.emit(call.input<int>()); }
void add(Call& call) { call.emit(call.input<int>(0) + call.input<int>(1)); }

void count_to(Call& call) {
  for (int i = 0; i < call.input<int>() && call.emit(i);) ++i;
}

void keep_even(Call& call) {
  if (call.input<int>() % 2 == 0) pass(call);
}

void refuse_three(Call& call) {
  if (call.input<int>() == 3) throw std::runtime_error("not three");
  pass(call);
}

void digits(Call& call) {
  int number = 0;
  for (int row = 0; row < call.rows(); ++row) number = number * 10 + call.input<int>(0, row);
  call.emit(number);
}

/// "request:item,item", or "request:stage!" for a failure.
std::string describe(const Result& result) {
  std::string line = std::to_string(result.request) + ":";
  if (result.failure) return line + result.failure->stage + "!";
  for (const Item& item : result.items) {
    line += (item.has_value() ? std::to_string(std::any_cast<int>(item)) : "-") + ",";
  }
  line.pop_back();
  return line;
}

Lines run(const Plan& plan, const std::vector<int>& numbers, int capacity = 2) {
  Pipeline pipeline(plan, capacity);
  std::thread feeder([&] {
    for (const int number : numbers) EXPECT_TRUE(pipeline.feed({number}, kPatience));
    pipeline.finish();
  });
  Lines lines;
  while (const std::optional<Result> result = pipeline.fetch(kPatience)) lines.push_back(describe(*result));
  EXPECT_TRUE(pipeline.ended());
  feeder.join();
  return lines;
}

Plan single(const StageFunction& function, const StageOptions& options = {}) {
  Plan plan;
  plan.output(plan.add("only", function, {plan.input()}, options)[0]);
  return plan;
}

/// Adds what two stages make of one input.
Plan diamond(const StageFunction& left, const StageFunction& right, const StageOptions& options = {}) {
  Plan plan;
  const Port x = plan.input();
  const Port a = plan.add("left", left, {x}, options)[0];
  const Port b = plan.add("right", right, {x}, {.capacity = 1})[0];
  plan.output(plan.add("join", add, {a, b}, {.capacity = 1})[0]);
  return plan;
}

TEST(Flow, ReplicasKeepTheOrderThroughSmallQueues) {
  std::vector<int> numbers;
  Lines expected;
  for (int i = 0; i < 2000; ++i) {
    numbers.push_back(i);
    if (i == 3) expected.emplace_back("4:right!");
    if (i % 2 == 0) expected.push_back(std::to_string(i + 1) + ":" + std::to_string(2 * i));
  }
  EXPECT_EQ(run(diamond(keep_even, refuse_three, {.replicas = 4, .capacity = 3}), numbers), expected);
}

TEST(Flow, ReplicasRunAtOnce) {
  std::promise<void> second_ran;
  const auto overtake = [&](Call& call) {
    if (call.input<int>() == 2) {
      second_ran.set_value();
    } else {
      EXPECT_EQ(second_ran.get_future().wait_for(kPatience), std::future_status::ready);
    }
    pass(call);
  };
  EXPECT_EQ(run(single(overtake, {.replicas = 2}), {1, 2}), (Lines{"1:1", "2:2"}));
}

TEST(Flow, StagesKeepState) {
  const auto total = [sum = 0](Call& call) mutable { call.emit(sum += call.input<int>()); };
  EXPECT_EQ(run(single(total), {1, 2, 3}), (Lines{"1:1", "2:3", "3:6"}));
}

TEST(Flow, JoinRepeatsASingleItemAndSkipsAnAbsentOne) {
  EXPECT_EQ(run(diamond(count_to, pass), {2, 0, 3}), (Lines{"1:2", "1:3", "3:3", "3:4", "3:5"}));
  EXPECT_EQ(run(diamond(count_to, refuse_three), {3, 1}), (Lines{"1:right!", "2:1"}));
}

TEST(Flow, JoinFailsARequestWhoseCountsDiffer) {
  const auto twice = [](Call& call) { call.emit(10) && call.emit(20); };
  EXPECT_EQ(run(diamond(count_to, twice), {4, 2}), (Lines{"1:10", "1:21", "1:join!", "2:10", "2:21"}));
}

TEST(Flow, JoinFindsTheItemThatAFilteredOneCameFrom) {
  const auto rare = [](Call& call) {
    if (call.input<int>() % 100 == 1) pass(call);
  };
  Plan plan;
  const Port each = plan.add("each", count_to, {plan.input()})[0];
  const Port kept = plan.add("rare", rare, {each}, {.replicas = 3, .capacity = 2})[0];
  plan.output(plan.add("join", add, {each, kept}, {.capacity = 2})[0]);
  EXPECT_EQ(run(plan, {300, 1, 3}), (Lines{"1:2", "1:202", "1:402", "3:2"}));
}

TEST(Flow, JoinRepeatsAnItemForEachOfItsOwnParts) {
  Plan plan;
  const Port each = plan.add("each", count_to, {plan.input()})[0];
  const Port checked = plan.add("check", refuse_three, {each})[0];
  const Port part = plan.add("parts", count_to, {checked})[0];
  plan.output(plan.add("join", add, {each, part}, {.capacity = 1})[0]);
  EXPECT_EQ(run(plan, {5}), (Lines{"1:1", "1:2", "1:3", "1:check!", "1:4", "1:5", "1:6", "1:7"}));
}

TEST(Flow, OutputsThatAreJoinedMustBeInStep) {
  const auto one_and_many = [](Call& call) {
    call.emit(10, 1);
    count_to(call);
  };
  Plan plan;
  plan.output(plan.add("join", add, plan.add("split", one_and_many, {plan.input()}, {.outputs = 2}))[0]);
  EXPECT_EQ(run(plan, {2, 0, 1}), (Lines{"1:10", "1:split!", "3:10"}));
}

TEST(Flow, JoinInOrderIgnoresRequests) {
  Plan plan;
  const Port x = plan.input();
  plan.output(plan.add("join", add, {x, plan.add("even", keep_even, {x})[0]}, {.join = Join::kInOrder})[0]);
  EXPECT_EQ(run(plan, {1, 20, 3, 40}), (Lines{"2:21", "4:60"}));
}

TEST(Flow, DeadlockFailsOneRequest) {
  const auto lopsided = [](Call& call) {
    for (int output = 0; output < 2; ++output) {
      for (int i = 0; i < call.input<int>(); ++i) call.emit(i, output);
    }
  };
  Plan joined;
  joined.output(joined.add("join", add, joined.add("split", lopsided, {joined.input()}, {.outputs = 2}),
                           {.capacity = 2})[0]);
  EXPECT_EQ(run(joined, {9, 2}), (Lines{"1:join!", "2:0", "2:2"}));

  Plan fetched;
  for (const Port port : fetched.add("split", lopsided, {fetched.input()}, {.outputs = 2}))
    fetched.output(port);
  EXPECT_EQ(run(fetched, {9, 1}), (Lines{"1:outputs!", "2:0,0"}));
}

TEST(Flow, OutputsArePairedByRequest) {
  Plan plan;
  const Port x = plan.input();
  plan.output(x);
  plan.output(plan.add("even", keep_even, {x})[0]);
  EXPECT_EQ(run(plan, {1, 2}), (Lines{"1:1,-", "2:2,2"}));
}

TEST(Flow, BatchAnswersEachRequest) {
  const auto sizes = [](Call& call) {
    for (int row = 0; row < call.rows(); ++row) call.emit(call.rows(), 0, row);
  };
  Plan plan;
  plan.output(plan.add("batch", sizes, plan.add("check", refuse_three, {plan.input()}),
                       {.batch = {.size = 3, .timeout = 1h}})[0]);
  EXPECT_EQ(run(plan, {1, 2, 3, 4, 5, 6, 7}), (Lines{"1:2", "2:2", "3:check!", "4:3", "5:3", "6:3", "7:1"}));
  const auto broken = [](Call& call) { call.input<float>(); };
  EXPECT_EQ(run(single(broken, {.batch = {.size = 2, .timeout = 1h}}), {1, 2}),
            (Lines{"1:only!", "2:only!"}));
}

TEST(Flow, ShortBatchLeavesAtItsTimeout) {
  Pipeline pipeline(single(digits, {.batch = {.size = 8, .timeout = 5ms, .merge = true}}));
  pipeline.feed({7});
  EXPECT_EQ(describe(pipeline.fetch(kPatience).value()), "1:7");
}

TEST(Flow, MergingBatchesSlideAndPassJoins) {
  const Batching sliding = {.size = 3, .timeout = kForever, .merge = true, .stride = 2};
  EXPECT_EQ(run(single(digits, {.batch = sliding}), {1, 2, 3, 4, 5, 6}), (Lines{"3:123", "5:345", "6:56"}));
  const Batching five = {.size = 5, .timeout = kForever, .merge = true};
  EXPECT_EQ(run(diamond(digits, pass, {.batch = five}), {1, 2, 3, 4, 5, 6}), (Lines{"5:12350", "6:12"}));
}

TEST(Flow, TimeWindowFollowsSpans) {
  const auto span_of = [](const Item& item) {
    const int start = std::any_cast<int>(item);
    return Span{start, start + 1, start == 4};
  };
  const Batching window = {.size = 99, .timeout = kForever, .merge = true, .span_of = span_of, .window = 3};
  EXPECT_EQ(run(single(digits, {.batch = window}), {1, 2, 3, 4, 5, 9, 7, 7, 8}),
            (Lines{"3:123", "4:4", "6:only!", "8:only!", "9:8"}));
}

TEST(Flow, PlansNest) {
  const Plan inner = diamond(pass, refuse_three);
  Plan plan;
  plan.output(plan.add("b", inner, plan.add("a", inner, {plan.input()}))[0]);
  EXPECT_EQ(run(plan, {1, 3, 5}), (Lines{"1:4", "2:a/right!", "3:20"}));
}

TEST(Flow, FullPipelineTimesOutTheFeederAndReportsItsQueue) {
  std::promise<void> release;
  const auto held = [gate = release.get_future().share()](Call& call) {
    gate.wait_for(kPatience);
    refuse_three(call);
  };
  Pipeline pipeline(single(held, {.capacity = 2}));
  for (int i = 1; i <= 3; ++i) EXPECT_EQ(pipeline.feed({i}, kPatience), i);
  EXPECT_FALSE(pipeline.feed({4}, 5ms));
  EXPECT_FALSE(pipeline.fetch(5ms));
  EXPECT_FALSE(pipeline.ended());
  EXPECT_EQ(pipeline.stats()[0].queued, 2);
  release.set_value();
  pipeline.finish();
  while (pipeline.fetch(kPatience)) continue;
  const StageStats stats = pipeline.stats()[0];
  EXPECT_EQ(stats.count, 3);
  EXPECT_EQ(stats.errors, 1);
  EXPECT_GT(stats.busy_seconds, 0);
  EXPECT_THROW(pipeline.feed({5}), Error);
}

TEST(Flow, StopEndsAnEndlessStageAndWakesTheFeeder) {
  Pipeline pipeline(single(count_to, {.capacity = 1}), 1);
  std::thread feeder([&] { EXPECT_THROW(while (pipeline.feed({1 << 30}, kPatience)) continue, Error); });
  EXPECT_TRUE(pipeline.fetch(kPatience));
  pipeline.stop();
  feeder.join();
  EXPECT_FALSE(pipeline.fetch(kPatience));
  EXPECT_TRUE(pipeline.ended());
}

TEST(Flow, EachThreadFetchesItsOwnResults) {
  Pipeline pipeline(diamond(pass, pass, {.replicas = 2}), 4);
  std::vector<std::jthread> threads;
  threads.reserve(4);
  for (int start = 0; start < 4000; start += 1000) {
    threads.emplace_back([&pipeline, start] {
      for (int first = start; first < start + 300; first += 3) {
        for (int i = first; i < first + 3; ++i) ASSERT_TRUE(pipeline.feed({i}, kPatience));
        for (int i = first; i < first + 3; ++i) {
          EXPECT_EQ(std::any_cast<int>(pipeline.fetch(kPatience).value().items[0]), 2 * i);
        }
      }
    });
  }
}

TEST(Flow, ThreadsThatOnlyFetchServeThoseThatOnlyFeed) {
  Pipeline pipeline(diamond(pass, pass, {.replicas = 2}), 4);
  std::atomic<int> sum = 0;
  std::vector<std::thread> threads;
  for (int pair = 0; pair < 3; ++pair) {
    threads.emplace_back([&] {
      for (int i = 1; i <= 200; ++i) pipeline.feed({i}, kPatience);
    });
    threads.emplace_back([&] {
      for (int i = 0; i < 200; ++i) sum += std::any_cast<int>(pipeline.fetch(kPatience).value().items[0]);
    });
  }
  for (std::thread& thread : threads) thread.join();
  EXPECT_EQ(sum, 3 * 200 * 201);
}

TEST(Flow, UnfetchedResultsHoldNoOtherThreadUp) {
  Pipeline pipeline(single(pass, {.capacity = 1}), 1);
  for (int i = 1; i <= 3; ++i) pipeline.feed({i});
  std::thread([&] {
    ASSERT_TRUE(pipeline.feed({9}, kPatience));
    EXPECT_EQ(describe(pipeline.fetch(kPatience).value()), "4:9");
  }).join();
  EXPECT_FALSE(pipeline.feed({4}, 5ms));
  for (int i = 1; i <= 3; ++i) EXPECT_EQ(pipeline.fetch(kPatience).value().request, i);
}

TEST(Flow, ALongCallSeesThatThePipelineHasStopped) {
  std::promise<void> started;
  Pipeline pipeline(single([&](Call& call) {
    started.set_value();
    while (!call.stopped()) std::this_thread::yield();
  }));
  pipeline.feed({1});
  EXPECT_EQ(started.get_future().wait_for(kPatience), std::future_status::ready);
}

TEST(Flow, AForkedChildGetsAnError) {
  std::optional<Pipeline> pipeline(std::in_place, single(pass));
  const pid_t child = fork();
  if (child == 0) {
    try {
      pipeline->feed({1});
    } catch (const Error&) {
      pipeline.reset();
      _exit(0);
    }
    _exit(1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
  pipeline->feed({2});
  EXPECT_EQ(describe(pipeline->fetch(kPatience).value()), "1:2");
}

TEST(Flow, BadPlansAreRefused) {
  EXPECT_THROW(Pipeline{Plan()}, Error);
  EXPECT_THROW(Pipeline{single(pass, {.outputs = 2})}, Error);
  EXPECT_THROW(Pipeline{single(pass, {.batch = {.size = 2, .timeout = kForever}})}, Error);
  EXPECT_THROW(single(pass, {.replicas = 0}), Error);
  Plan plan = single(pass);
  EXPECT_THROW(plan.add("other", pass, {Plan().input()}), Error);
  EXPECT_THROW(plan.add("only", pass, {plan.input()}), Error);
  EXPECT_THROW(Pipeline{plan}, Error);
  EXPECT_THROW(Pipeline(single(pass)).feed({1, 2}), Error);
  EXPECT_EQ(run(single([](Call& call) { call.emit(1, 1); }), {1}), Lines{"1:only!"});
}

TEST(Flow, FuturesGetTheirOwnResultsInAnyOrder) {
  Plan plan;
  const auto checked = plan.add("check", refuse_three, {plan.input()}, {.replicas = 2, .capacity = 2});
  plan.output(plan.add("count", count_to, checked, {.capacity = 2})[0]);
  Pipeline pipeline(plan, 2);
  const auto ask = [&] {
    std::vector<Future> futures;
    for (int number = 0; number < 30; ++number) futures.push_back(pipeline.submit({number}));
    for (int number = 29; number >= 0; --number) {
      const std::vector<Result>& results = futures[number].get();
      ASSERT_EQ(results.size(), number == 3 ? 1 : number);
      if (number == 0) continue;
      EXPECT_EQ(describe(results.back()), std::to_string(futures[number].request()) + ":" +
                                              (number == 3 ? "check!" : std::to_string(number - 1)));
    }
  };
  const std::jthread first(ask);
  const std::jthread second(ask);
}

TEST(Flow, CancellingAFutureStopsItsCallAndNoOther) {
  const auto wait_if_zero = [](Call& call) {
    while (call.input<int>() == 0 && !call.stopped()) std::this_thread::yield();
    pass(call);
  };
  Plan plan;
  plan.output(plan.add("wait", wait_if_zero, {plan.input()}, {.capacity = 2})[0]);
  auto pipeline = std::make_unique<Pipeline>(plan);
  const Future endless = pipeline->submit({0});
  pipeline->submit({0});  // Nobody keeps it.
  const Future brief = pipeline->submit({5});
  EXPECT_FALSE(brief.wait(1ms));
  const std::jthread waiter([&] { EXPECT_THROW(endless.get(), Error); });
  endless.cancel();
  EXPECT_THROW(endless.get(), Error);
  EXPECT_EQ(describe(brief.get().at(0)), "3:5");
  const Future late = pipeline->submit({0});
  pipeline.reset();
  EXPECT_THROW(late.get(), Error);
  EXPECT_EQ(brief.get().size(), 1);
}

}  // namespace
}  // namespace tensorgraft::flow
