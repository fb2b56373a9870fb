#include "core/threads/work_limit.h"

#include <algorithm>
#include <utility>

#include "core/fail.h"
#include "core/threads/watch.h"

namespace tensorgraft {
namespace {

thread_local WorkLimit* innermost = nullptr;

}  // namespace

WorkLimit::WorkLimit(double operations) : most_(operations), outer_(std::exchange(innermost, this)) {}
WorkLimit::~WorkLimit() { innermost = outer_; }

NoWorkLimit::NoWorkLimit() : lifted_(std::exchange(innermost, nullptr)) {}
NoWorkLimit::~NoWorkLimit() { innermost = lifted_; }

void announce_work(double operations) {
  pace(static_cast<int64_t>(std::min<double>(kPace, operations)));
  for (const WorkLimit* limit = innermost; limit != nullptr; limit = limit->outer_) {
    if (limit->spent_ + operations > limit->most_) {
      fail(ErrorKind::kUnsupported, "it would take over the limit of {:.2g} operations", limit->most_);
    }
  }
  for (WorkLimit* limit = innermost; limit != nullptr; limit = limit->outer_) limit->spent_ += operations;
}

}  // namespace tensorgraft
