#include "generate/tokens/sampling.h"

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

/// The tokens with the `count` largest logits, the likeliest first.
std::vector<std::pair<int64_t, float>> largest(std::span<const float> logits, int64_t count) {
  using Entry = std::pair<int64_t, float>;
  const auto is_before = [](const Entry& a, const Entry& b) {
    return a.second != b.second ? a.second > b.second : a.first < b.first;
  };
  std::vector<Entry> heap;
  for (int64_t token = 0; token < std::ssize(logits) && count > 0; ++token) {
    if (std::ssize(heap) == count) {
      if (logits[token] <= heap.front().second) continue;
      std::pop_heap(heap.begin(), heap.end(), is_before);
      heap.pop_back();
    }
    heap.emplace_back(token, logits[token]);
    std::push_heap(heap.begin(), heap.end(), is_before);
  }
  std::sort_heap(heap.begin(), heap.end(), is_before);
  return heap;
}

/// Below this a weight would be a denormal float.
constexpr float kVanishing = -87;

void normalise(Distribution& probs, double sum) {
  const auto factor = static_cast<float>(1 / sum);
  for (float& prob : probs) prob *= factor;
}

}  // namespace

int64_t likeliest(std::span<const float> logits) {
  // A loop of this form becomes vector instructions, and most blocks hold nothing better than the best so
  // far.
  constexpr size_t kBlock = 64;
  float peak = -HUGE_VALF;
  int64_t best = -1;
  for (size_t first = 0; first < logits.size(); first += kBlock) {
    const std::span<const float> block = logits.subspan(first, std::min(kBlock, logits.size() - first));
    int no_better = 0;
    for (const float logit : block) no_better += logit <= peak ? 1 : 0;
    for (size_t i = 0; i < block.size() && no_better != std::ssize(block); ++i) {
      if (!(block[i] < HUGE_VALF)) fail("the model's logits are not finite");
      if (block[i] <= peak) continue;
      peak = block[i];
      best = static_cast<int64_t>(first + i);
    }
  }
  if (best < 0) fail("the model's logits are not finite, or the options rule out every token");
  return best;
}

Distribution distribution_of(std::span<const float> logits, const GenerateOptions& options) {
  // Taking the peak off first keeps a tiny temperature from making infinities.
  const double peak = logits[likeliest(logits)];
  const bool has_top_k = options.top_k > 0 && options.top_k < std::ssize(logits);
  const float least = has_top_k ? largest(logits, options.top_k).back().second : -HUGE_VALF;
  Distribution probs(logits.size());
  double sum = 0;
  for (size_t i = 0; i < probs.size(); ++i) {
    if (logits[i] < least) continue;
    const auto exponent = static_cast<float>((logits[i] - peak) / options.temperature);
    sum += probs[i] = exponent < kVanishing ? 0 : std::exp(exponent);
  }
  normalise(probs, sum);
  if (options.top_p < 1) keep_nucleus(probs, options.top_p);
  if (options.min_p > 0) {
    const double floor = options.min_p * probs[likeliest(probs)];
    std::replace_if(
        probs.begin(), probs.end(), [&](float prob) { return prob < floor; }, 0);
    normalise(probs, sum_of(probs));
  }
  return probs;
}

double log_sum(std::span<const float> logits) {
  const float peak = *std::max_element(logits.begin(), logits.end());
  if (std::isinf(peak)) return peak;
  double sum = 0;
  for (const float logit : logits) sum += logit - peak < kVanishing ? 0 : std::exp(logit - peak);
  return peak + std::log(sum);
}

TokenLogprobs logprobs_of(std::span<const float> logits, int64_t chosen, const GenerateOptions& options) {
  const double total = log_sum(logits);
  const auto logprob = [&](int64_t token) { return static_cast<float>(logits[token] - total); };
  TokenLogprobs result = {logprob(chosen), largest(logits, options.logprobs.value_or(0))};
  for (auto& [token, value] : result.top) value = logprob(token);
  for (const int64_t token : options.watched_tokens) result.watched.push_back(logprob(token));
  return result;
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
