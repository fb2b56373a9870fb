#include "flow/callers.h"

#include <algorithm>
#include <utility>

namespace tensorgraft::flow {
namespace {

/// Whether a thread may fetch for another. One that never feeds is there to do so. One that feeds may too,
/// as it can have warmed the pipeline up or belong to a pool, but never while it is owed a result itself.
bool may_help(const Claim& claim, const Caller& other) {
  const Caller& own = claim.caller;
  if (!own.is_thread || own.is_owed(claim.done)) return false;
  if (own.last == 0) return true;
  const bool only_feeds = !other.fetches || other.is_helped;
  if (claim.is_finished) return only_feeds || other.life.expired();
  // With a timeout it may be finding out that its own request gave nothing, or nothing more.
  return claim.waits_for_ever || (only_feeds && !own.just_fed);
}

}  // namespace

const std::shared_ptr<Caller>& Callers::this_thread(int64_t done) {
  // Unlike a thread's id, this is never given to a later thread.
  thread_local const std::shared_ptr<void> life = std::make_shared<char>();
  for (const std::shared_ptr<Caller>& thread : threads_) {
    if (!are_apart_ || (!thread->life.owner_before(life) && !life.owner_before(thread->life))) return thread;
  }
  std::erase_if(threads_,
                [done](const auto& thread) { return thread->life.expired() && !thread->is_owed(done); });
  const std::shared_ptr<Caller>& thread = threads_.emplace_back(std::make_shared<Caller>());
  thread->is_thread = true;
  thread->life = life;
  return thread;
}

void Callers::record(const std::shared_ptr<Caller>& caller, int64_t request, int64_t done) {
  if (runs_.empty() || runs_.back().caller != caller) runs_.push_back({request, caller});
  runs_.back().last = caller->last = request;
  caller->just_fed = true;
  while (runs_.size() > 1 && runs_.front().last <= done) runs_.pop_front();
}

Caller& Callers::owner(int64_t request) const {
  return *std::ranges::lower_bound(runs_.begin(), runs_.end() - 1, request, {}, &Run::last)->caller;
}

const Caller& Callers::set_aside(Row row) {
  Caller& caller = owner(row.request);
  if (row.request > caller.cancelled) caller.results.push_back(std::move(row));
  return caller;
}

Caller* Callers::holder(const Claim& claim, Caller& own) const {
  if (!own.results.empty()) return &own;
  Caller* found = nullptr;
  for (const std::shared_ptr<Caller>& thread : threads_) {
    if (thread->results.empty() || !may_help(claim, *thread)) continue;
    if (found == nullptr || thread->results.front().request < found->results.front().request)
      found = thread.get();
  }
  return found;
}

bool Callers::is_pending(const Claim& claim) const {
  return claim.caller.last > claim.done || std::ranges::any_of(threads_, [&](const auto& thread) {
           return thread->last > claim.done && may_help(claim, *thread);
         });
}

bool Callers::has_rivals(const Caller& caller, int64_t done) const {
  return std::ranges::any_of(runs_, [&](const Run& run) {
    return run.last > done && run.caller.get() != &caller && !(caller.is_helped && run.caller->is_helped);
  });
}

void Callers::cancel(Caller& caller) {
  caller.cancelled = caller.last;
  caller.results.clear();
  cancelled_ = std::max(cancelled_, caller.last);
}

int64_t Callers::unwanted(int64_t done) const {
  int64_t request = 0;
  for (const Run& run : runs_) {
    if (run.last > std::max(done, run.caller->cancelled)) break;
    request = run.last;
  }
  return request;
}

void Callers::clear() {
  for (const std::shared_ptr<Caller>& thread : threads_) thread->results.clear();
}

}  // namespace tensorgraft::flow
