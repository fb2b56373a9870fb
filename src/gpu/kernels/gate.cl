// MoeGate, with a group of threads for each token. Whatever is chosen is so by counting how many beat it.

#include "activations.cl"
#include "lines.cl"
#include "order.cl"

// How many of the `count` orders come before the one at `own`. Ties go to the first.
FUNCTION int rank_among(IN_SHARED const unsigned* orders, int count, int own) {
  int rank = 0;
  for (int i = 0; i < count; ++i) rank += orders[i] > orders[own] || (orders[i] == orders[own] && i < own);
  return rank;
}

KERNEL {
  OFFSETS;
  SHARED float spare[THREADS];
  SHARED float scores[MOST_EXPERTS];
  SHARED float choices[MOST_EXPERTS];
  SHARED unsigned orders[MOST_EXPERTS];
  const int lane = THREAD, lanes = THREADS, spacing = 1;
  float peak = -INFINITY;
  for (int i = THREAD; i < experts; i += THREADS) {
    const float logit = LOAD(logits, GROUP * experts + i);
    scores[i] = IS_SIGMOID ? logistic(logit) : logit;
    peak = larger(peak, logit);
  }
#if IS_SOFTMAX
  ACROSS_LINE(spare, peak, larger);
  float sum = 0;
  for (int i = THREAD; i < experts; i += THREADS) sum += scores[i] = exp(scores[i] - peak);
  ACROSS_LINE(spare, sum, PLUS);
  for (int i = THREAD; i < experts; i += THREADS) scores[i] /= sum;
#endif
  for (int i = THREAD; i < experts; i += THREADS) {
    choices[i] = scores[i];
#if HAS_bias
    choices[i] += LOAD(bias, i);
#endif
  }
  BARRIER;

  const int size = experts / groups;
  const int judged = kept_groups < groups ? groups : 0;
  for (int group = THREAD; group < judged; group += THREADS) {
    float best = choices[group * size], second = -INFINITY;
    for (int i = 1; i < size; ++i) {
      const float value = choices[group * size + i];
      second = larger(second, order_of(value) > order_of(best) ? best : value);
      best = larger(best, value);
    }
    orders[group] = order_of(group_terms == 2 ? best + second : best);
  }
  BARRIER;
  for (int group = THREAD; group < judged; group += THREADS) {
    if (rank_among(orders, groups, group) < kept_groups) continue;
    for (int i = 0; i < size; ++i) choices[group * size + i] = fill;
  }
  BARRIER;
  for (int i = THREAD; i < experts; i += THREADS) orders[i] = order_of(choices[i]);
  BARRIER;
  // From here on, `choices` holds the scores of those that are chosen.
  for (int i = THREAD; i < experts; i += THREADS) {
    const int rank = rank_among(orders, experts, i);
    if (rank >= count) continue;
    choices[rank] = scores[i];
#if HAS_indices
    indices[GROUP * count + rank] = i;
#endif
  }
  BARRIER;
#if HAS_weights
  for (int rank = THREAD; rank < count; rank += THREADS) {
    float total = 0;
    for (int i = 0; i < count; ++i) total += choices[i];
    STORE(weights, GROUP * count + rank, (normalizes ? choices[rank] / (total + epsilon) : choices[rank]) * scale);
  }
#endif
}
