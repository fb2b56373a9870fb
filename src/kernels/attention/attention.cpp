#include "kernels/attention/attention.h"

#include <algorithm>

#include "kernels/attention/attention_rules.h"
#include "kernels/attention/score_math.h"

namespace tensorgraft {

void Attention::run(FunctionRef<Head(int64_t)> locate, const Threads& threads) const {
  if (heads == 0 || queries == 0) return;
  // Panels hold a query in each lane, so a few are quicker one at a time.
  if (queries < std::max<int64_t>(4, vector_lanes() / 2) && (k.column == 1 || k.row == 1) && v.column == 1)
    return attend_by_spans(*this, locate, threads);
  constexpr int64_t kLeastThreadedCost = 1 << 15;
  const int64_t cost = keys * (head_size + value_size) / 4 + 4 * keys;
  attend_by_panels(*this, locate, heads * queries * cost < kLeastThreadedCost ? Threads() : threads);
}

}  // namespace tensorgraft
