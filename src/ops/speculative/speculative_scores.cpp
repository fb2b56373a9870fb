// The speculative-decoding operators on the target model's scores over the vocabulary.

#include <algorithm>
#include <cmath>

#include "core/threads/watch.h"
#include "ops/speculative/serving_op.h"

namespace tensorgraft {
namespace {

/// The `count` likeliest tokens, likeliest first and the lower of two equals first. NaN is no candidate.
void find_likeliest(std::span<const float> probs, size_t count, Ints& best) {
  const auto is_ahead = [&](int64_t a, int64_t b) {
    return probs[a] > probs[b] || (probs[a] == probs[b] && a < b);
  };
  best.clear();
  float threshold = -INFINITY;
  for (int64_t token = 0; token < std::ssize(probs); ++token) {
    if (!(probs[token] > threshold)) continue;
    if (best.size() == count) {
      std::pop_heap(best.begin(), best.end(), is_ahead);
      best.pop_back();
    }
    best.push_back(token);
    std::push_heap(best.begin(), best.end(), is_ahead);
    pace(32);
    if (best.size() == count) threshold = probs[best.front()];
  }
  std::sort_heap(best.begin(), best.end(), paced(is_ahead));
}

void top_p_candidates(ServingBatch& b) {
  const std::span<const float> probs = b.floats("probs");
  const std::span<const float> top_p = b.floats("top_p");
  const int64_t vocabulary = b["probs"].width;
  const int64_t most = b.positive("candidates_len");
  const Ints rows = b.rows_of_packed_tokens();
  for (const int64_t row : rows) b["top_p"].expect_rows(row, 1);
  const std::span<float> scores = b.call.output_as<float>(0);
  const std::span<int64_t> tokens = b.call.output_as<int64_t>(1);
  const std::span<int32_t> lengths = b.call.output_as<int32_t>(2);
  std::fill(scores.begin(), scores.end(), 0);
  std::fill(tokens.begin(), tokens.end(), 0);
  b.call.threads().for_ranges(std::ssize(rows), vocabulary + 1, [&](int64_t begin, int64_t end) {
    Ints best;
    for (int64_t i = begin; i < end; ++i) {
      const std::span<const float> row = probs.subspan(i * vocabulary, vocabulary);
      find_likeliest(row, most, best);
      const float wanted = top_p[rows[i]];
      float sum = 0;
      int32_t length = 0;
      while (length < std::ssize(best) && (length == 0 || sum < wanted)) {
        tokens[i * most + length] = best[length];
        sum += scores[i * most + length] = row[best[length]];
        ++length;
      }
      lengths[i] = length;
    }
  });
}

constexpr float kBannedLogit = -1e10F;

/// The penalties of one request.
struct RowPenalties {
  Ints history;  ///< Sorted, with each token as often as it has occurred.
  TokenSpan bad_tokens;
  float repetition = 1;
  float frequency = 0;
  float presence = 0;
  float temperature = 1;

  void apply(std::span<float> logits) const {
    for (auto token = history.begin(); token != history.end();) {
      const auto next = std::upper_bound(token, history.end(), *token);
      float& logit = logits[*token];
      logit = logit < 0 ? logit * repetition : logit / repetition;
      logit = logit - static_cast<float>(next - token) * frequency - presence;
      token = next;
    }
    for (float& logit : logits) logit /= temperature;
    for (const int64_t token : bad_tokens) {
      if (token >= 0 && token < std::ssize(logits)) logits[token] = kBannedLogit;
    }
  }
};

std::vector<RowPenalties> penalties_of_rows(const ServingBatch& b) {
  const BatchArray& bad = b["bad_tokens"];
  const bool is_shared = bad.tensor.rank() < 2;
  const BatchArray bad_rows(bad.name, is_shared ? bad.tensor.reshaped({1, bad.rows}) : bad.tensor, {});
  const auto repetition = b.floats("penalty_scores");
  const auto frequency = b.floats("frequency_scores");
  const auto presence = b.floats("presence_scores");
  const auto temperature = b.floats("temperatures");
  std::vector<RowPenalties> all;
  for (int64_t row = 0; row < b.live; ++row) {
    const TokenSpan slots = b["cur_len"][row] < 0 ? TokenSpan() : b.pre_ids.tokens(row);
    Ints history(slots.begin(), std::ranges::find_if(slots, [](int64_t token) { return token < 0; }));
    std::erase_if(history, [vocabulary = b["logits"].width](int64_t token) { return token >= vocabulary; });
    std::sort(history.begin(), history.end(), paced());
    all.push_back({std::move(history), bad_rows.tokens(bad_rows.rows == 1 ? 0 : row), repetition[row],
                   frequency[row], presence[row], temperature[row]});
  }
  return all;
}

void apply_token_penalties(ServingBatch& b) {
  const std::vector<RowPenalties> penalties = penalties_of_rows(b);
  const Ints rows = b.rows_of_packed_tokens();
  const int64_t vocabulary = b["logits"].width;
  std::vector<bool> is_too_short(rows.size());
  for (int64_t i = 0; i < std::ssize(rows); ++i) {
    if (rows[i] >= b.live || b["cur_len"][rows[i]] < 0) continue;
    is_too_short[i] = b["cur_len"][rows[i]] + i - b.packed_start(rows[i]) < b["min_len"][rows[i]];
    for (const int64_t token : is_too_short[i] ? b.ends.all() : TokenSpan()) {
      if (token < 0 || token >= vocabulary)
        fail("end_ids holds the token {}, but logits has a vocabulary of {}", token, vocabulary);
    }
  }
  Tensor logits = b["logits"].tensor;
  Tensor wide = convert(logits, DType::kFloat32);
  const float banned = logits.dtype() == DType::kFloat16 ? -1e4F : kBannedLogit;
  b.call.threads().for_ranges(std::ssize(rows), vocabulary + 1, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      const std::span<float> line = wide.data<float>().subspan(i * vocabulary, vocabulary);
      for (const int64_t token : is_too_short[i] ? b.ends.all() : TokenSpan()) line[token] = banned;
      if (rows[i] < b.live) penalties[rows[i]].apply(line);
    }
  });
  if (logits.dtype() != DType::kFloat32) convert_into(wide, logits);
}

}  // namespace

void add_speculative_scores(Registry& /*registry*/) {
  define_serving_op(
      "top_p_candidates", 1,
      "probs top_p:float[batch] output_padding_offset ; candidates_len max_seq_len "
      "-> verify_scores:float[tokens,candidates_len] verify_tokens:int64[tokens,candidates_len] "
      "actual_candidate_len",
      top_p_candidates);
  define_serving_op("speculate_get_token_penalty_multi_scores", 2,
                    "pre_ids *logits penalty_scores frequency_scores presence_scores temperatures bad_tokens "
                    "cur_len min_len end_ids seq_lens_this_time output_padding_offset output_cum_offsets "
                    "; max_seq_len",
                    apply_token_penalties);
}

}  // namespace tensorgraft
