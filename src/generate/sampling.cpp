#include "generate/sampling.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/fail.h"

namespace tensorgraft {
namespace {

double sum_of(std::span<const float> weights) { return std::accumulate(weights.begin(), weights.end(), 0.0); }

void keep_nucleus(Distribution& probs, double top_p) {
  // All the tokens below this together have less than 1 - top_p, so none of them is in the nucleus.
  const double floor = (1 - top_p) / static_cast<double>(probs.size()) / 2;
  std::vector<std::pair<float, int64_t>> heap;
  for (int64_t token = 0; token < std::ssize(probs); ++token) {
    if (probs[token] >= floor) heap.emplace_back(probs[token], -token);
  }
  std::make_heap(heap.begin(), heap.end());
  auto kept = heap.end();
  double sum = 0;
  while (kept != heap.begin() && sum < top_p) {
    std::pop_heap(heap.begin(), kept--);
    sum += kept->first;
  }
  std::fill(probs.begin(), probs.end(), 0);
  for (; kept != heap.end(); ++kept) probs[-kept->second] = static_cast<float>(kept->first / sum);
}

}  // namespace

Distribution distribution_of(std::span<const float> logits, double temperature, double top_p) {
  // Taking the peak off first keeps a tiny temperature from making infinities.
  const double peak = *std::max_element(logits.begin(), logits.end());
  // Below this the weight would be a denormal float.
  constexpr float kVanishing = -87;
  Distribution probs(logits.size());
  double sum = 0;
  for (size_t i = 0; i < probs.size(); ++i) {
    const auto exponent = static_cast<float>((logits[i] - peak) / temperature);
    sum += probs[i] = exponent < kVanishing ? 0 : std::exp(exponent);
  }
  if (std::isnan(sum)) fail("the model's logits are not finite");
  const auto factor = static_cast<float>(1 / sum);
  for (float& prob : probs) prob *= factor;
  if (top_p < 1) keep_nucleus(probs, top_p);
  return probs;
}

int64_t draw(std::span<const float> weights, double uniform) {
  double left = uniform * sum_of(weights);
  int64_t chosen = -1;
  for (int64_t token = 0; token < std::ssize(weights) && left >= 0; ++token) {
    if (weights[token] > 0) chosen = token;
    left -= weights[token];
  }
  return chosen;
}

int64_t accept_or_redraw(int64_t proposal, const Distribution& draft, const Distribution& target,
                         double for_accepting, double for_redrawing) {
  if (for_accepting * draft[proposal] < target[proposal]) return proposal;
  Distribution excess(target.size());
  for (size_t i = 0; i < excess.size(); ++i) excess[i] = std::max(target[i] - draft[i], 0.0F);
  const int64_t token = draw(excess, for_redrawing);
  // Only rounding can leave no excess anywhere.
  return token >= 0 ? token : draw(target, for_redrawing);
}

}  // namespace tensorgraft
