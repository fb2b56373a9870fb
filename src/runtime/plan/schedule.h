#pragma once

#include <vector>

#include "runtime/plan/segment.h"

namespace tensorgraft {

/// Puts a segment's work in an order that keeps a device busy. Between two downloads, the host's tasks and
/// the uploads all come first, so that the device's tasks are one stretch. Downloads are put off until the
/// host needs one of them, and then share one wait.
class Schedule {
 public:
  using Work = Segment::Work;

  explicit Schedule(int first_instruction) : phase_start_(first_instruction), position_(first_instruction) {}

  void move_to(int instruction) { position_ = instruction; }
  /// The first instruction whose work may come after an upload that is added now.
  int phase_start() const { return phase_start_; }

  /// A task or an upload. The reference lasts until the next call.
  Work& add(Work work);
  /// `work` says whose it is, and has no task.
  void add_download(Work work, Place from, Place to, int64_t bytes);
  /// Places the downloads that were put off. Their sources may be overwritten afterwards.
  void finish_downloads();

  std::vector<Work> finish();

 private:
  struct Download {
    Place from;
    Place to;
    int64_t bytes;
  };

  void end_phase();

  std::vector<Work> placed_;
  std::vector<Work> on_device_;  ///< Of this phase.
  std::vector<Download> downloads_;
  Work download_work_{};
  int phase_start_;
  int position_;
};

}  // namespace tensorgraft
