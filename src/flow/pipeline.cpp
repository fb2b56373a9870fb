#include <exception>
#include <thread>
#include <tuple>
#include <utility>

#include "core/fail.h"
#include "flow/future.h"
#include "flow/plan.h"
#include "flow/scheduler.h"

namespace tensorgraft::flow {
namespace {

/// Runs one copy of a stage's function until the stream ends.
class Replica final : public Call {
 public:
  Replica(Scheduler& scheduler, int stage, std::string name, int replica, StageFunction function)
      : scheduler_(scheduler),
        stage_(stage),
        name_(std::move(name)),
        replica_(replica),
        function_(std::move(function)) {}

  void operator()() {
    while (scheduler_.take(stage_, replica_, job_, kNever) == Status::kDone) {
      std::shared_ptr<const Failure> failure = job_.rows.front().failure;
      if (!failure) failure = attempt();
      if (failure) scheduler_.fail(job_, failure, kNever);
      scheduler_.complete(job_);
    }
  }

  int rows() const override { return static_cast<int>(job_.rows.size()); }
  int replica() const override { return replica_; }

  Item& item(int input, int row) override {
    if (row < 0 || row >= rows()) fail("there is no row {} among {}", row, rows());
    std::vector<Item>& items = job_.rows[row].items;
    if (input < 0 || input >= items.size()) fail("there is no input {} among {}", input, items.size());
    return items[input];
  }

  bool emit(Item item, int output, int row) override {
    if (!item.has_value()) fail("an empty item cannot be emitted");
    return scheduler_.emit(job_, item, output, row, kNever) == Status::kDone;
  }

  bool stopped() const override { return scheduler_.is_unwanted(job_); }

 private:
  std::shared_ptr<const Failure> attempt() {
    const auto failure = [this](const char* message) {
      return std::make_shared<Failure>(Failure{name_, message, std::current_exception()});
    };
    try {
      function_(*this);
      scheduler_.check_steps(job_);
      return nullptr;
    } catch (const std::bad_any_cast&) {
      return failure("an item is not of the type that the stage asked for");
    } catch (const std::exception& error) {
      return failure(error.what());
    } catch (...) {
      return failure("the stage threw something that is not a std::exception");
    }
  }

  Scheduler& scheduler_;
  int stage_;
  std::string name_;
  int replica_;
  StageFunction function_;
  Job job_;
};

}  // namespace

struct Pipeline::State {
  explicit State(const Topology& topology) : scheduler(std::make_shared<Scheduler>(topology)) {}

  ~State() {
    scheduler->stop();
    for (std::thread& thread : threads) thread.join();
  }

  std::shared_ptr<Scheduler> scheduler;  ///< Futures hold it too.
  std::vector<std::thread> threads;
};

Pipeline::Pipeline(const Plan& plan, int capacity) {
  Topology topology = plan.state_->topology;
  topology.capacity = capacity;
  state_ = std::make_unique<State>(topology);
  for (int stage = 0; stage < topology.stages.size(); ++stage) {
    const StageSpec& spec = topology.stages[stage];
    for (int replica = 0; replica < spec.options.replicas; ++replica) {
      state_->threads.emplace_back(
          Replica(*state_->scheduler, stage, spec.name, replica, plan.state_->functions[stage]));
    }
  }
}

Pipeline::~Pipeline() {
  // A forked child has none of the threads that the state would wait for.
  if (state_->scheduler->is_inherited()) std::ignore = state_.release();
}

std::optional<int64_t> Pipeline::feed(std::vector<Item> items, Duration timeout) {
  int64_t request = 0;
  const Status status = state_->scheduler->feed(items, request, deadline_after(timeout));
  if (status == Status::kEnded) fail("the pipeline cannot be fed after `finish` or `stop`");
  if (status == Status::kTimedOut) return std::nullopt;
  return request;
}

Future Pipeline::submit(std::vector<Item> items) { return submit(std::move(items), kForever).value(); }

std::optional<Future> Pipeline::submit(std::vector<Item> items, Duration timeout) {
  auto future = std::make_shared<Future::State>(state_->scheduler);
  const Status status =
      state_->scheduler->feed(items, future->request, deadline_after(timeout), {.caller = future->caller});
  if (status == Status::kEnded) fail("the pipeline cannot be fed after `finish` or `stop`");
  if (status == Status::kTimedOut) return std::nullopt;
  state_->scheduler->finish(*future->caller);
  return Future(std::move(future));
}

std::optional<Result> Pipeline::fetch(Duration timeout) {
  Row row;
  const Deadline deadline = deadline_after(timeout);
  if (state_->scheduler->fetch(row, deadline, {.gives_up = deadline}) != Status::kDone) return std::nullopt;
  return result_of(std::move(row));
}

void Pipeline::finish() { state_->scheduler->finish(); }
void Pipeline::stop() { state_->scheduler->stop(); }
bool Pipeline::ended() const { return state_->scheduler->ended(); }
std::vector<StageStats> Pipeline::stats() const { return state_->scheduler->stats(); }

}  // namespace tensorgraft::flow
