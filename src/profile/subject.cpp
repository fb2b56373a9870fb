#include "profile/subject.h"

#include <algorithm>

#include "core/threads/threads.h"

namespace tensorgraft::profiling {

Subject subject_of(const Session& session, const Feeds& feeds) {
  Subject subject = {
      .options = session.options(), .cpus = available_cpus(), .near_misses = session.report().near_misses};
  subject.options.threads = session.threads();
  const auto is_open = [](const Dimension& size) { return std::holds_alternative<std::string>(size); };
  for (const ValueInfo& input : session.inputs()) {
    const auto feed = feeds.find(input.name);
    if (feed == feeds.end() || !feed->second.is_tensor()) continue;
    subject.inputs.push_back({input.name, feed->second.tensor().shape(),
                              !input.shape || std::ranges::any_of(*input.shape, is_open),
                              input.shape && !input.shape->empty() && is_open(input.shape->front())});
  }
  return subject;
}

}  // namespace tensorgraft::profiling
