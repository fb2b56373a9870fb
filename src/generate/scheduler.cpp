#include "generate/scheduler.h"

#include <unistd.h>

#include <algorithm>
#include <utility>

#include "core/fail.h"
#include "core/threads/watch.h"

namespace tensorgraft {
namespace {

/// With this lead, streams that different threads read share their steps.
constexpr size_t kMostUnreadSteps = 2;
/// How long a waiting thread goes without looking whether it should stop.
constexpr std::chrono::milliseconds kPatience{20};

thread_local const Scheduler* worker_of = nullptr;

/// Null if nothing is.
std::exception_ptr thrown_by(FunctionRef<void()> call) {
  try {
    call();
    return nullptr;
  } catch (const std::exception&) {
    return std::current_exception();
  }
}

template <class T>
void append(std::vector<T>& to, std::vector<T>& from) {
  to.insert(to.end(), std::make_move_iterator(from.begin()), std::make_move_iterator(from.end()));
}

}  // namespace

bool Scheduler::is_orphaned() const {
  const int process = busy_process_;
  return process != 0 && process != getpid();
}

Scheduler::Lock Scheduler::locked() {
  if (is_orphaned()) fail("this process was forked while the Generator was at work; make another Generator");
  return Lock(mutex_);
}

GeneratorStatistics Scheduler::statistics() {
  const Lock lock = locked();
  GeneratorStatistics now = totals_;
  for (const std::shared_ptr<Job>& job : jobs_) {
    if (!job->has_ended()) ++(job->is_running ? now.running : now.waiting);
  }
  return now;
}

void Scheduler::add(const Jobs& jobs) {
  const Lock lock = locked();
  for (const std::shared_ptr<Job>& job : jobs) {
    const bool is_background = job->driver == Job::Driver::kBackground;
    if (is_background && !has_worker_) {
      std::thread([self = shared_from_this()] { self->run_in_background(); }).detach();
      has_worker_ = true;
      busy_process_ = getpid();
    }
    jobs_.push_back(job);
    background_jobs_ += is_background ? 1 : 0;
  }
}

void Scheduler::cancel(const Jobs& jobs) noexcept {
  if (is_orphaned()) return;
  Aftermath after;
  Lock lock(mutex_);
  for (const std::shared_ptr<Job>& job : jobs) {
    if (job->has_ended()) continue;
    job->all.ending = Ending::kCancelled;
    has_cancelled_ = true;
  }
  changed_.notify_all();
  // There may be no further step to free their memory.
  if (has_cancelled_ && !has_worker_ && !is_stepping()) after = take_turn(lock, /*only_tidies=*/true);
}

Scheduler::Place Scheduler::take_out(Place place, Jobs& ended) {
  background_jobs_ -= (*place)->driver == Job::Driver::kBackground ? 1 : 0;
  ended.push_back(std::move(*place));
  return jobs_.erase(place);
}

std::vector<Scheduler::Place> Scheduler::next_batch(Jobs& ended) {
  std::vector<Place> batch;
  const bool seeks_all = std::exchange(has_cancelled_, false);
  for (auto next = jobs_.begin(); next != jobs_.end() && (seeks_all || std::ssize(batch) < max_batch_);) {
    Job& job = **next;
    if (job.has_ended()) {
      next = take_out(next, ended);
      continue;
    }
    const bool is_ahead =
        job.driver == Job::Driver::kPaced && job.step_ends.size() >= job.steps_read + kMostUnreadSteps;
    job.is_running = !is_ahead && std::ssize(batch) < max_batch_;
    if (job.is_running) batch.push_back(next);
    ++next;
  }
  return batch;
}

void Scheduler::publish(Job& job, Outcome& outcome) {
  if (job.has_ended()) return;
  job.error = outcome.error;
  if (outcome.update.tokens.empty()) return;
  if (job.step_ends.empty()) totals_.prompt_tokens += static_cast<int64_t>(job.work.text.prompt_size);
  totals_.cached_tokens += outcome.counts.cached_tokens;
  totals_.new_tokens += std::ssize(outcome.update.tokens);
  job.counts.cached_tokens += outcome.counts.cached_tokens;
  job.counts.proposed += outcome.counts.proposed;
  job.counts.accepted += outcome.counts.accepted;
  append(job.all.tokens, outcome.update.tokens);
  append(job.all.logprobs, outcome.update.logprobs);
  job.all.ending = outcome.update.ending;
  job.step_ends.push_back(job.all.tokens.size());
}

std::vector<Outcome> Scheduler::work_on(const std::vector<Place>& batch, Aftermath& after) {
  std::vector<Outcome> outcomes(batch.size());
  try {
    for (const std::shared_ptr<Job>& job : after.ended) stepper_.retire(job->work);
    std::vector<Work*> works;
    for (const auto place : batch) works.push_back(&(*place)->work);
    if (!works.empty()) outcomes = stepper_.step(works);
  } catch (const std::exception&) {
    // If it is only this thread that must stop, another will do the step again.
    after.stop = thrown_by([] { Watch::check(); });
    for (Outcome& outcome : outcomes) outcome.error = after.stop ? nullptr : std::current_exception();
  }
  for (size_t i = 0; i < batch.size(); ++i) {
    if (outcomes[i].is_last()) thrown_by([&] { stepper_.retire((*batch[i])->work); });
  }
  return outcomes;
}

Scheduler::Aftermath Scheduler::take_turn(Lock& lock, bool only_tidies) {
  Aftermath after;
  std::vector<Place> batch = next_batch(after.ended);
  if (only_tidies) batch.clear();
  const int64_t listed = std::ssize(jobs_);
  int64_t cache_bytes = totals_.cache_bytes;
  stepping_thread_ = std::this_thread::get_id();
  busy_process_ = getpid();
  lock.unlock();

  after.outcomes = work_on(batch, after);
  std::vector<Outcome>& outcomes = after.outcomes;
  const bool is_idle = std::ranges::count_if(outcomes, &Outcome::is_last) == listed;
  // Without the memory to move them, the pools stay as large as they are.
  thrown_by([&] {
    const WatchScope unwatched(nullptr);
    cache_bytes = stepper_.tidy(is_idle);
  });

  lock.lock();
  totals_.cache_bytes = cache_bytes;
  totals_.runs = stepper_.runs();
  for (size_t i = 0; i < batch.size(); ++i) {
    const bool is_last = outcomes[i].is_last();
    if (!is_last && !outcomes[i].update.tokens.empty()) after.gained.push_back(*batch[i]);
    publish(**batch[i], outcomes[i]);
    if (is_last) take_out(batch[i], after.ended);
  }
  stepping_thread_ = {};
  has_worker_ = background_jobs_ > 0;
  if (!has_worker_) busy_process_ = 0;
  changed_.notify_all();
  return after;
}

void Scheduler::notify(Job& job) {
  const std::exception_ptr error = job.on_update ? thrown_by(job.on_update) : nullptr;
  if (!error) return;
  const Lock lock(mutex_);
  if (!job.has_ended()) job.error = error;
  has_cancelled_ = true;
  changed_.notify_all();
}

void Scheduler::run_in_background() {
  worker_of = this;
  for (bool goes_on = true; goes_on;) {
    Lock lock(mutex_);
    changed_.wait(lock, [&] { return !is_stepping(); });
    const Aftermath after = take_turn(lock);
    goes_on = has_worker_;
    lock.unlock();
    for (const std::shared_ptr<Job>& job : after.gained) notify(*job);
    for (const std::shared_ptr<Job>& job : after.ended) {
      notify(*job);
      // It may well hold its own request.
      job->on_update = nullptr;
    }
  }
}

bool Scheduler::wait(FunctionRef<bool()> is_ready, std::optional<std::chrono::duration<double>> timeout) {
  const auto start = std::chrono::steady_clock::now();
  for (;;) {
    Aftermath after;
    Lock lock = locked();
    if (is_ready()) return true;
    std::chrono::duration<double> left = kPatience;
    if (timeout)
      left = std::min<std::chrono::duration<double>>(left,
                                                     *timeout - (std::chrono::steady_clock::now() - start));
    if (left.count() <= 0) return false;
    if (worker_of == this || stepping_thread_ == std::this_thread::get_id())
      fail("on_update and a signal's handler cannot wait for the Generator that they have interrupted");
    if (has_worker_ || is_stepping()) {
      changed_.wait_for(lock, left);
    } else {
      after = take_turn(lock);
    }
    lock.unlock();
    if (after.stop) std::rethrow_exception(after.stop);
    Watch::check();
  }
}

}  // namespace tensorgraft
