#include "runtime/plan/schedule.h"

#include <algorithm>
#include <iterator>
#include <utility>

namespace tensorgraft {

Schedule::Work& Schedule::add(Work work) {
  if (!work.is_transfer && !work.space->is_host()) return on_device_.emplace_back(std::move(work));
  finish_downloads();
  return placed_.emplace_back(std::move(work));
}

void Schedule::add_download(Work work, Place from, Place to, int64_t bytes) {
  if (!downloads_.empty() && download_work_.space != work.space) finish_downloads();
  if (downloads_.empty()) download_work_ = std::move(work);
  download_work_.cost.bytes += bytes;
  downloads_.push_back({from, to, bytes});
}

void Schedule::finish_downloads() {
  if (downloads_.empty()) return;
  end_phase();
  download_work_.task = [downloads = std::exchange(downloads_, {}),
                         device = download_work_.space](const Frame& frame) {
    std::vector<MemorySpace::Transfer> transfers;
    transfers.reserve(downloads.size());
    for (const auto& [from, to, bytes] : downloads)
      transfers.push_back({frame.at<std::byte>(from), frame.at<std::byte>(to), static_cast<size_t>(bytes)});
    device->download(transfers);
  };
  placed_.push_back(std::exchange(download_work_, {}));
}

void Schedule::end_phase() {
  std::move(on_device_.begin(), on_device_.end(), std::back_inserter(placed_));
  on_device_.clear();
  phase_start_ = position_;
}

std::vector<Schedule::Work> Schedule::finish() {
  finish_downloads();
  end_phase();
  return std::move(placed_);
}

}  // namespace tensorgraft
