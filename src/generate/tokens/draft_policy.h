#pragma once

#include <cstdint>

namespace tensorgraft {

/// Decides how many tokens are worth proposing. It goes by counts and never by the clock, so that a seed
/// always gives the same text.
class DraftPolicy {
 public:
  /// `draft_cost` is the time to propose one token, as a share of the target's time to decode one.
  DraftPolicy(double draft_cost, int64_t most) : draft_cost_(draft_cost), most_(most) {}

  /// For the next step of a batch with so many live rows.
  int64_t proposals(int64_t rows);

  /// `judged` leaves out the proposals that followed a rejected one.
  void record(int64_t accepted, int64_t judged);

 private:
  static constexpr int64_t kFirstPause = 8;

  double draft_cost_;
  int64_t most_;
  // Counts that fade. They start hopeful.
  double accepted_ = 1.5;
  double judged_ = 2;
  int64_t idle_steps_ = 0;
  int64_t pause_ = kFirstPause;
};

}  // namespace tensorgraft
