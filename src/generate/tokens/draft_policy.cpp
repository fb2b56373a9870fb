#include "generate/tokens/draft_policy.h"

#include <algorithm>

namespace tensorgraft {

int64_t DraftPolicy::proposals(int64_t rows) {
  // Reading the weights bounds a step, so each token after the first adds only about this share of its time.
  constexpr double kTokenCost = 0.08;
  const double verify_cost =
      kTokenCost * static_cast<double>(rows) / (1 + kTokenCost * static_cast<double>(rows - 1));
  const double rate = accepted_ / judged_;
  int64_t best = 0;
  double best_speed = 1;
  double survival = 1;
  double tokens = 1;
  for (int64_t count = 1; count <= most_; ++count) {
    tokens += survival *= rate;
    const double speed = tokens / (1 + static_cast<double>(count) * (draft_cost_ + verify_cost));
    if (speed <= best_speed) break;
    best = count;
    best_speed = speed;
  }
  if (best > 0) {
    idle_steps_ = 0;
    return best;
  }
  // The text may have become easier, so try again now and then, and ever more rarely.
  if (++idle_steps_ < pause_) return 0;
  constexpr int64_t kLongestPause = 64;
  idle_steps_ = 0;
  pause_ = std::min(2 * pause_, kLongestPause);
  return 1;
}

void DraftPolicy::record(int64_t accepted, int64_t judged) {
  if (judged == 0) return;
  constexpr double kFade = 0.8;
  accepted_ = kFade * accepted_ + static_cast<double>(accepted);
  judged_ = kFade * judged_ + static_cast<double>(judged);
  if (accepted == judged) pause_ = kFirstPause;
}

}  // namespace tensorgraft
