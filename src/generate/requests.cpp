#include "generate/requests.h"

#include <algorithm>
#include <utility>

#include "core/fail.h"

namespace tensorgraft {
namespace {

bool has_unread_steps(const Job& job) { return job.steps_read < job.step_ends.size(); }

/// Reads up to `most` of a job's steps. The last of them brings the ending.
Update read_steps(Job& job, size_t most) {
  const auto tokens_read = [&] {
    return static_cast<int64_t>(job.steps_read > 0 ? job.step_ends[job.steps_read - 1] : 0);
  };
  const int64_t first = tokens_read();
  job.steps_read += std::min(most, job.step_ends.size() - job.steps_read);
  const Update& all = job.all;
  Update update = {{all.tokens.begin() + first, all.tokens.begin() + tokens_read()}};
  if (!all.logprobs.empty())
    update.logprobs = {all.logprobs.begin() + first, all.logprobs.begin() + tokens_read()};
  if (!has_unread_steps(job)) update.ending = all.ending;
  return update;
}

}  // namespace

std::optional<Update> Request::next(std::optional<std::chrono::duration<double>> timeout) const {
  if (timeout && !(timeout->count() >= 0)) fail("timeout must be 0 or more but is {}", timeout->count());
  Job& job = *submission_->jobs[0];
  std::optional<Update> update;
  submission_->scheduler->wait(
      [&] {
        if (job.is_end_read) return true;
        if (!has_unread_steps(job) && job.error) std::rethrow_exception(job.error);
        if (!has_unread_steps(job) && !job.has_ended()) return false;
        update = read_steps(job, SIZE_MAX);
        job.is_end_read = update->ending != Ending::kNotYet;
        return true;
      },
      timeout);
  return update;
}

Update Request::result() const {
  submission_->wait_for_each([](const Job&) { return false; });
  return submission_->jobs[0]->all;
}

void Request::cancel() const { submission_->scheduler->cancel(submission_->jobs); }

RequestCounts Request::counts() const {
  RequestCounts counts;
  submission_->scheduler->wait([&] {
    counts = submission_->jobs[0]->counts;
    return true;
  });
  return counts;
}

void Submission::wait_for_each(FunctionRef<bool(const Job&)> is_ready) const {
  auto next = jobs.begin();
  scheduler->wait([&] {
    for (; next != jobs.end() && (is_ready(**next) || (*next)->has_ended()); ++next) {
      if ((*next)->error && !is_ready(**next)) std::rethrow_exception((*next)->error);
    }
    return next == jobs.end();
  });
}

Generation::State::State(std::shared_ptr<Scheduler> scheduler, Jobs jobs)
    : submission_(std::move(scheduler), std::move(jobs)) {
  const size_t rows = submission_.jobs.size();
  progress.tokens.resize(rows);
  progress.logprobs.resize(rows);
  progress.cached_tokens.resize(rows);
  for (const std::shared_ptr<Job>& job : submission_.jobs) progress.endings.push_back(job->all.ending);
}

bool Generation::State::is_done() const { return std::ranges::count(progress.endings, Ending::kNotYet) == 0; }

std::vector<Tokens> Generation::State::read(bool to_the_end) {
  std::vector<Tokens> gained;
  progress.proposed = progress.accepted = 0;
  for (const std::shared_ptr<Job>& job : submission_.jobs) {
    const size_t row = gained.size();
    Update update = read_steps(*job, to_the_end ? SIZE_MAX : 1);
    progress.tokens[row].insert(progress.tokens[row].end(), update.tokens.begin(), update.tokens.end());
    std::ranges::move(update.logprobs, std::back_inserter(progress.logprobs[row]));
    progress.endings[row] = update.ending;
    progress.cached_tokens[row] = job->counts.cached_tokens;
    progress.proposed += job->counts.proposed;
    progress.accepted += job->counts.accepted;
    progress.steps = std::max(progress.steps, static_cast<int64_t>(job->steps_read));
    gained.push_back(std::move(update.tokens));
  }
  return gained;
}

std::vector<Tokens> Generation::State::advance(bool to_the_end) {
  if (failure_) std::rethrow_exception(failure_);
  std::vector<Tokens> gained(progress.tokens.size());
  if (is_done()) return gained;
  try {
    if (!std::exchange(has_begun_, true)) submission_.scheduler->add(submission_.jobs);
    submission_.wait_for_each([&](const Job& job) { return !to_the_end && has_unread_steps(job); });
    submission_.scheduler->wait([&] {
      gained = read(to_the_end);
      return true;
    });
  } catch (...) {
    failure_ = std::current_exception();
    submission_.scheduler->cancel(submission_.jobs);
    throw;
  }
  return gained;
}

bool Generation::is_done() const { return state_->is_done(); }
const GenerationProgress& Generation::progress() const { return state_->progress; }
std::vector<Tokens> Generation::step() { return state_->advance(/*to_the_end=*/false); }

}  // namespace tensorgraft
