#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <condition_variable>
#include <future>
#include <list>
#include <mutex>
#include <thread>
#include <tuple>
#include <utility>

#include "core/fail.h"
#include "core/memory/budget.h"
#include "core/threads/threads.h"
#include "core/threads/watch.h"
#include "flow/batching/joined_model.h"
#include "ir/clone.h"
#include "runtime/feeds.h"
#include "tensorgraft/batching.h"

namespace tensorgraft {
namespace {

struct Queued : flow::Request {
  BatchingSession::Done done;
  std::optional<double> share;  ///< Of a batch. With none, it runs on the whole model.
};

using Queue = std::list<Queued>;

Datum own_copy(const Datum& datum) {
  if (!datum.is_sequence()) return datum.is_tensor() ? datum.tensor().clone() : datum;
  std::vector<Tensor> elements;
  for (const Tensor& element : datum.sequence()) elements.push_back(element.clone());
  return {std::move(elements), datum.dtype()};
}

void answer(Queued& request) {
  if (request.is_unwanted())
    request.error = std::make_exception_ptr(Error(ErrorKind::kInterrupted, "the request was cancelled"));
  request.done(request.error ? Outputs() : std::move(request.outputs), request.error);
}

}  // namespace

class BatchingSession::State {
 public:
  State(const Graph& graph, SessionOptions options, const BatchingOptions& batching)
      : inputs(graph.inputs()),
        outputs(graph.outputs()),
        graph_(clone(graph.model())),
        options_(std::move(options)),
        batching_(batching) {
    if (batching.max_batch < 1) fail("max_batch must be 1 or more but is {}", batching.max_batch);
    if (batching.runs < 0) fail("runs must be 0 (the default) or more but is {}", batching.runs);
    if (batching.max_batch > 1) joined_ = flow::JoinedModel::make(graph_.model(), options_);
    if (!joined_) whole();
    const int threads = options_.threads > 0 ? options_.threads : available_cpus();
    runs_ = batching.runs > 0 ? batching.runs : std::max(2, threads / 4);
  }

  ~State() {
    {
      const std::lock_guard lock(mutex_);
      is_closing_ = true;
    }
    has_work_.notify_all();
    for (std::thread& worker : workers_) worker.join();
  }

  bool is_inherited() const { return getpid() != process_; }
  bool joins() const { return joined_ != nullptr; }

  BatchingStats stats() {
    const std::unique_lock lock = enter();
    return {stats_.requests, stats_.batches, std::ssize(queue_)};
  }

  void submit(const Feeds& feeds, Done done, std::function<bool()> cancelled) {
    Queue arrived(1);
    Queued& request = arrived.front();
    request.share = share_of(feeds);
    for (const auto& [name, datum] : feeds) request.feeds.emplace(name, own_copy(datum));
    request.done = std::move(done);
    request.is_unwanted = [this, cancelled = std::move(cancelled)] {
      return is_closing_ || (cancelled && cancelled());
    };
    Queue unwanted;
    {
      const std::unique_lock lock = enter();
      while (workers_.size() < runs_) workers_.emplace_back([this] { work(); });
      // While long runs hold every worker, abandoned requests must not pile up.
      if (queue_.size() >= next_sweep_) unwanted = sweep();
      queue_.splice(queue_.end(), arrived);
    }
    has_work_.notify_one();
    std::ranges::for_each(unwanted, answer);
  }

  const std::vector<ValueInfo> inputs;
  const std::vector<ValueInfo> outputs;

 private:
  using Clock = std::chrono::steady_clock;

  static constexpr size_t kShortQueue = 8;
  /// A batch that has run for so long holds no other back.
  static constexpr std::chrono::milliseconds kLongBatch{50};

  std::unique_lock<std::mutex> enter() {
    if (is_inherited())
      fail("a BatchingSession cannot be used in a forked child, which lacks its threads; make one there");
    return std::unique_lock(mutex_);
  }

  std::optional<double> share_of(const Feeds& feeds) const {
    const Block& main = graph_.model().main;
    const std::vector<const Datum*> matched = match_feeds(main, feeds);
    for (size_t i = 0; i < matched.size(); ++i) {
      const Value& input = *main.inputs()[i];
      if (matched[i] == nullptr && !input.weight() && !input.type.is_optional)
        fail("input '{}' is missing; it must be {}", input.name, input.type.text());
    }
    return joined_ && names_agree(main, matched) ? joined_->share_of(matched) : std::nullopt;
  }

  /// A model that joins requests needs this only for unusual ones, so it is compiled when one comes.
  const Session& whole() {
    const std::lock_guard lock(compiling_);
    if (!whole_) whole_.emplace(graph_, options_);
    return *whole_;
  }

  Queue sweep() {
    Queue unwanted;
    for (auto request = queue_.begin(); request != queue_.end();) {
      const auto current = request++;
      if (current->is_unwanted()) unwanted.splice(unwanted.end(), queue_, current);
    }
    next_sweep_ = 2 * queue_.size() + kShortQueue;
    return unwanted;
  }

  /// How many requests, from the oldest, fit in a batch, and whether that is full.
  std::pair<int, bool> next_batch() const {
    int count = 0;
    double filled = 0;
    for (const Queued& request : queue_) {
      filled += request.share.value_or(HUGE_VAL);
      if (filled > 1 || count == batching_.max_batch) return {std::max(count, 1), true};
      ++count;
    }
    return {count, count == batching_.max_batch};
  }

  /// The next batch, which is empty at the end. A batch uses every thread, so one that has room goes on
  /// filling while another runs: two small ones would each read all the weights.
  Queue take(std::unique_lock<std::mutex>& lock) {
    while (!is_closing_) {
      const Clock::time_point due = last_start_ + kLongBatch;
      if (queue_.empty()) {
        has_work_.wait(lock);
      } else if (running_ == 0 || next_batch().second || Clock::now() >= due) {
        break;
      } else {
        has_work_.wait_until(lock, due);
      }
    }
    Queue batch;
    batch.splice(batch.end(), queue_, queue_.begin(), std::next(queue_.begin(), next_batch().first));
    if (!queue_.empty()) has_work_.notify_one();
    last_start_ = Clock::now();
    next_sweep_ = std::min(next_sweep_, 2 * queue_.size() + kShortQueue);
    stats_.requests += std::ssize(batch);
    stats_.batches += batch.empty() ? 0 : 1;
    return batch;
  }

  void run_joined(const std::vector<flow::Request*>& batch) const {
    const auto budget = batching_.memory_limit ? std::make_shared<Budget>(*batching_.memory_limit) : nullptr;
    const BudgetScope scope(budget.get());
    joined_->run(batch);
  }

  void run_alone(Queued& request) {
    request.error = nullptr;
    request.outputs.clear();
    try {
      if (request.share) {
        run_joined({&request});
      } else if (!request.is_unwanted()) {
        request.outputs = whole().run(
            request.feeds, {.interrupted = request.is_unwanted, .memory_limit = batching_.memory_limit});
      }
    } catch (...) {
      request.error = std::current_exception();
    }
  }

  void run(Queue batch) {
    if (batch.size() > 1) {
      std::vector<flow::Request*> requests;
      for (Queued& request : batch) requests.push_back(&request);
      run_joined(requests);
      batch.remove_if([](Queued& request) {
        if (request.error) return false;
        answer(request);
        return true;
      });
    }
    // Only a run of its own shows whose fault an error is.
    for (Queued& request : batch) {
      run_alone(request);
      answer(request);
    }
  }

  void work() {
    std::unique_lock lock(mutex_);
    while (true) {
      Queue batch = take(lock);
      if (batch.empty()) return;
      ++running_;
      lock.unlock();
      run(std::move(batch));
      lock.lock();
      --running_;
    }
  }

  const Graph graph_;
  const SessionOptions options_;
  const BatchingOptions batching_;
  const pid_t process_ = getpid();
  std::unique_ptr<flow::JoinedModel> joined_;
  std::mutex compiling_;
  std::optional<Session> whole_;

  std::mutex mutex_;
  std::condition_variable has_work_;
  Queue queue_;
  size_t next_sweep_ = kShortQueue;
  BatchingStats stats_;
  std::vector<std::thread> workers_;
  size_t runs_ = 0;
  int running_ = 0;
  Clock::time_point last_start_;
  std::atomic<bool> is_closing_ = false;
};

BatchingSession::BatchingSession(const Graph& graph, const SessionOptions& options,
                                 const BatchingOptions& batching)
    : state_(std::make_unique<State>(graph, options, batching)) {}

BatchingSession::~BatchingSession() {
  // A forked child has none of the threads that the state would wait for.
  if (state_->is_inherited()) std::ignore = state_.release();
}

const std::vector<ValueInfo>& BatchingSession::inputs() const { return state_->inputs; }
const std::vector<ValueInfo>& BatchingSession::outputs() const { return state_->outputs; }
bool BatchingSession::joins() const { return state_->joins(); }
BatchingStats BatchingSession::stats() const { return state_->stats(); }

void BatchingSession::submit(const Feeds& feeds, Done done, std::function<bool()> cancelled) const {
  state_->submit(feeds, std::move(done), std::move(cancelled));
}

Outputs BatchingSession::run(const Feeds& feeds, std::optional<std::chrono::duration<double>> timeout,
                             const std::function<bool()>& interrupted) const {
  constexpr std::chrono::milliseconds kSlice{5};
  const Watch watch(interrupted, timeout);
  const auto promise = std::make_shared<std::promise<Outputs>>();
  std::future<Outputs> future = promise->get_future();
  // The request is wanted for as long as this call lasts.
  const auto waiting = std::make_shared<char>();
  submit(
      feeds,
      [promise](Outputs outputs, const std::exception_ptr& error) {
        error ? promise->set_exception(error) : promise->set_value(std::move(outputs));
      },
      [call = std::weak_ptr(waiting)] { return call.expired(); });
  while (future.wait_for(kSlice) != std::future_status::ready) Watch::check();
  return future.get();
}

}  // namespace tensorgraft
