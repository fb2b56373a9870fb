// The speculative-decoding operators that judge proposals.

#include <random>

#include "core/keyed_random.h"
#include "ops/speculative/proposals.h"
#include "ops/speculative/serving_op.h"

namespace tensorgraft {
namespace {

/// Compares a row's proposals with the target's sampled tokens if it is told to, and else with its
/// candidates.
class ProposalJudge {
 public:
  struct Habits {
    bool uses_sampled;
    bool needs_best;
    bool draws;
    bool accepts_none;
    bool accepts_all;
  };

  ProposalJudge(const ServingBatch& b, Habits habits)
      : b_(b), candidates_(b), habits_(habits), window_(b.count("verify_window")) {
    if (habits.draws) top_p_ = b.floats("topp");
  }

  int64_t window() const { return window_; }

  int64_t proposals(int64_t row) const {
    return habits_.accepts_none || b_.encoder[row] != 0 ? 0 : b_.this_time[row] - 1;
  }

  bool passes(int64_t row, int64_t start, int64_t i) const {
    const int64_t token = b_.drafts.at(row, i + 1);
    if (habits_.accepts_all) return true;
    if (habits_.uses_sampled) return b_["sampled_token_ids"][start + i] == token;
    return habits_.needs_best ? candidates_.best(start + i) == token : candidates_.lists(start + i, token);
  }

  bool passes_with_window(int64_t row, int64_t start, int64_t i) const {
    return !habits_.uses_sampled && !habits_.needs_best &&
           candidates_.passes_as_runner_up(row, start, i, window_);
  }

  /// The token that the target adds at a position, as the row's step `step`.
  int64_t target_token(int64_t row, int64_t position, int64_t step) const {
    if (habits_.uses_sampled) return b_["sampled_token_ids"][position];
    if (!habits_.draws) return candidates_.best(position);
    const float wanted = uniform(row, step) * top_p_[row];
    const std::span<const float> scores = candidates_.scores(position);
    float sum = 0;
    for (size_t i = 0; i < scores.size(); ++i) {
      if (wanted <= (sum += scores[i])) return candidates_.listed(position)[i];
    }
    return candidates_.best(position);
  }

 private:
  float uniform(int64_t row, int64_t step) const {
    // FastDeploy's XPU code seeds this generator with 0 for every draw.
    static const float fixed = static_cast<float>(std::mt19937_64(0)()) * 0x1p-64F;
    if (b_.flag("fixed_draw")) return fixed;
    const auto key = [](int64_t value) { return static_cast<uint64_t>(value); };
    return static_cast<float>(keyed_uniform({key(b_.call.get_int("seed")), key(row), key(step)}));
  }

  const ServingBatch& b_;
  CandidateTable candidates_;
  Habits habits_;
  int64_t window_;
  std::span<const float> top_p_;
};

/// Accepts a runner-up and its window at once. As in FastDeploy, a row that stops among them counts them all
/// in accept_num, and all but one in its step.
void accept_window(const ServingBatch& b, int64_t row, int64_t first, int64_t count) {
  const bool is_full = (b.step[row] += count) >= b.limit[row];
  b.accept_num[row] = first + count;
  for (int64_t i = first; i < first + count && !b.stopped[row]; ++i) {
    const int64_t token = b.drafts.at(row, i + 1);
    b.accepted.at(row, i) = is_full ? int64_t{b.ends[0]} : token;
    b.stopped[row] = is_full || b.is_end(token);
  }
  if (b.stopped[row]) b.step[row] -= 1;
}

void speculate_verify(ServingBatch& b) {
  const ProposalJudge judge(b, {.uses_sampled = b["sampled_token_ids"].is_given(),
                                .needs_best = b.flag("use_topk"),
                                .draws = b.flag("enable_topp"),
                                .accepts_none = b.flag("benchmark_mode"),
                                .accepts_all = b.flag("accept_all_drafts")});
  for (int64_t row = 0; row < b.live; ++row) {
    if (b.stopped[row] || b.blocked[row]) continue;
    const int64_t start = b.packed_start(row);
    const int64_t count = judge.proposals(row);
    int64_t i = 0;
    for (; i < count && !b.stopped[row] && judge.passes(row, start, i); ++i)
      accept_token(b, row, i, b.drafts.at(row, i + 1));
    if (i < count && !b.stopped[row] && judge.passes_with_window(row, start, i)) {
      accept_window(b, row, i, judge.window() + 1);
      i += judge.window() + 1;
    }
    if (b.stopped[row]) continue;
    accept_token(b, row, i, judge.target_token(row, start + i, b.step[row]));
    if (b.flag("stops_all")) b.stopped[row] = 1;
  }
}

/// Writes a row's tokens, but leaves its step and its stop flag to unified_update_model_status.
void verify_one_draft(const ServingBatch& b, const ProposalJudge& judge, int64_t row) {
  const int64_t start = b["cu_seqlens_q_output"][row];
  const int64_t count = b["reasoning_status"][row] == 1 ? 0 : judge.proposals(row);
  int64_t passed = 0;  // How many proposals are known to pass.
  for (int64_t i = 0;; ++i) {
    if (i == passed && i < count) {
      if (judge.passes(row, start, i)) {
        ++passed;
      } else if (judge.passes_with_window(row, start, i)) {
        passed += judge.window() + 1;
      }
    }
    const int64_t step = b.step[row] + i;
    const int64_t token =
        i < passed ? int64_t{b.drafts.at(row, i + 1)} : judge.target_token(row, start + i, step);
    const bool is_full = step + 1 >= b.limit[row];
    b.accepted.at(row, i) = is_full && !b.is_end(token) ? int64_t{b.ends[0]} : token;
    b.accept_num[row] = i + 1;
    if (i == passed || is_full || b.is_end(token)) return;
  }
}

void verify_draft_tokens(ServingBatch& b) {
  const int64_t strategy = b.count("verify_strategy");
  if (strategy > 2)
    fail("verify_strategy must be 0 (top-p), 1 (greedy) or 2 (target match) but is {}", strategy);
  for (const char* name : {"sampled_token_ids", "verify_tokens", "verify_scores", "actual_candidate_len"}) {
    const bool is_needed = (strategy != 0) == (name == std::string_view("sampled_token_ids"));
    if (is_needed && !b[name].is_given()) fail("verify_strategy {} needs the input {}", strategy, name);
  }
  const ProposalJudge judge(b, {.uses_sampled = strategy != 0,
                                .needs_best = false,
                                .draws = strategy == 0,
                                .accepts_none = b.flag("reject_all"),
                                .accepts_all = b.flag("accept_all")});
  for (int64_t row = 0; row < b.live; ++row) {
    b.accept_num[row] = 0;
    if (!b.stopped[row] && !b.blocked[row]) verify_one_draft(b, judge, row);
  }
}

}  // namespace

void add_speculative_verify(Registry& /*registry*/) {
  define_serving_op(
      "speculate_verify", 2,
      "*accept_tokens *accept_num *step_idx *stop_flags seq_lens_encoder draft_tokens "
      "seq_lens_this_time verify_tokens verify_scores max_dec_len end_tokens is_block_step "
      "output_cum_offsets actual_candidate_len topp sampled_token_ids? "
      "; max_seq_len verify_window enable_topp=0 benchmark_mode=0 accept_all_drafts=0 use_topk=0 "
      "stops_all=0 seed=0 fixed_draw=0",
      speculate_verify);
  define_serving_op("verify_draft_tokens", 2,
                    "*accept_tokens *accept_num draft_tokens topp stop_flags seq_lens_encoder "
                    "seq_lens_this_time end_tokens is_block_step cu_seqlens_q_output reasoning_status "
                    "max_dec_len step_idx sampled_token_ids? verify_tokens? verify_scores? "
                    "actual_candidate_len? "
                    "; verify_window verify_strategy reject_all=0 accept_all=0 seed=0 fixed_draw=0",
                    verify_draft_tokens);
}

}  // namespace tensorgraft
