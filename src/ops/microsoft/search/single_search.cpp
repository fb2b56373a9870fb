// GreedySearch and Sampling, which keep one text for each prompt.

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

#include "core/threads/watch.h"
#include "ops/fused/attention_parts.h"
#include "ops/microsoft/search/search.h"
#include "ops/registry.h"

namespace tensorgraft {
namespace {

/// The token that ends a text is itself replaced by padding.
void generate(Search search, FunctionRef<int32_t(std::vector<float>& scores)> choose) {
  Ints rows(search.texts().size());
  std::iota(rows.begin(), rows.end(), 0);
  std::vector<bool> has_ended(rows.size());
  while (search.length() < search.max_length() && std::ranges::count(has_ended, false) > 0) {
    Text tokens;
    for (std::vector<float>& scores : search.score(false)) {
      const int32_t token = choose(scores);
      if (token == search.end()) has_ended[tokens.size()] = true;
      tokens.push_back(has_ended[tokens.size()] ? search.padding() : token);
    }
    search.extend(rows, tokens);
  }
  search.write(search.texts(), {std::ssize(rows)});
}

void search_greedily(KernelCall& k) {
  generate(Search(k, 1), [](std::vector<float>& scores) {
    return static_cast<int32_t>(std::ranges::max_element(scores) - scores.begin());
  });
}

/// The running sums of the softmax, before it is divided by the last of them.
std::vector<double> running_weights(std::span<const float> scores) {
  const float largest = std::ranges::max(scores);
  std::vector<double> sums;
  double sum = 0;
  for (const float score : scores) sums.push_back(sum += std::exp(static_cast<double>(score) - largest));
  if (std::isnan(sum)) fail("cannot sample, as the logits hold NaN or infinity");
  return sums;
}

/// Leaves the fewest of the likeliest tokens whose probabilities reach `top_p`.
void keep_nucleus(const Call& call, std::vector<float>& scores) {
  const double enough = call.get_float("top_p") * running_weights(scores).back();
  const int64_t least =
      call.get_bool("custom") ? 1 : std::max<int64_t>(call.get_int("min_tokens_to_keep"), 1);
  const float filtered = call.get_float("filter_value");
  Text order(scores.size());
  std::iota(order.begin(), order.end(), 0);
  std::sort(order.begin(), order.end(), paced([&](int32_t a, int32_t b) {
              return scores[a] > scores[b] || (scores[a] == scores[b] && a < b);
            }));
  const double largest = scores[order[0]];
  double sum = 0;
  int64_t kept = 0;
  for (; kept < std::ssize(order) && (kept < least || sum < enough); ++kept)
    sum += std::exp(scores[order[kept]] - largest);
  for (const int32_t token : std::span(order).subspan(kept)) scores[token] = filtered;
}

/// It draws from the generator that ONNX Runtime has on Linux, so a seed gives the same text in both.
void sample(KernelCall& k) {
  refuse(k, k.get_float("presence_penalty") != 0, "a presence_penalty");
  refuse(k, k.has_output(1), "the output filtered_logits");
  std::minstd_rand0 generator(setting<int32_t>(k, "seed", 0, 0));
  generate(Search(k, std::max(k.get_float("temperature"), 0.0F)), [&](std::vector<float>& scores) {
    keep_nucleus(k, scores);
    const std::vector<double> sums = running_weights(scores);
    const double drawn = std::uniform_real_distribution<double>()(generator) * sums.back();
    return static_cast<int32_t>(std::upper_bound(sums.begin(), sums.end() - 1, drawn) - sums.begin());
  });
}

}  // namespace

void add_single_search(Registry& registry) {
  const std::string inputs =
      "input_ids max_length min_length? repetition_penalty? vocab_mask? prefix_vocab_mask? attention_mask?";
  registry.add(search_op("GreedySearch", 0).inputs(inputs).outputs("sequences").reference(search_greedily));
  registry.add(search_op("Sampling", 0)
                   .inputs(inputs + " presence_mask? seed?")
                   .outputs("sequences", 2)
                   .attribute("custom", 0)
                   .attribute("filter_value", -1e20)
                   .attribute("min_tokens_to_keep", 0)
                   .attribute("presence_penalty", 0.0)
                   .attribute("temperature", 1.0)
                   .attribute("top_p", 0.0)
                   .reference(sample));
}

}  // namespace tensorgraft
