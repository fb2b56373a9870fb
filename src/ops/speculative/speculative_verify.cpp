// The speculative-decoding operators that judge proposals. Each checks every row before it changes any.

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "core/keyed_random.h"
#include "core/threads/watch.h"
#include "ops/input_checks.h"
#include "ops/registry.h"
#include "ops/speculative/serving_op.h"

namespace tensorgraft {
namespace {

constexpr auto kUpdated = NamedOp::Use::kUpdated;
constexpr DType kFloat32 = DType::kFloat32;
constexpr DType kInt32 = DType::kInt32;
constexpr DType kInt64 = DType::kInt64;
constexpr DType kBool = DType::kBool;

using Tokens = std::span<const int64_t>;

bool contains(Tokens tokens, int64_t token) {
  return std::find(tokens.begin(), tokens.end(), token) != tokens.end();
}

void infer_candidates(Inference& in) {
  const int64_t most = positive_attribute(in, "candidates_len");
  const Dim count = in.type(0).shape ? in.shape(0)[0] : Dim::unknown();
  in.set_output(0, kFloat32, {count, most});
  in.set_output(1, kInt64, {count, most});
  in.set_output(2, kInt32, {count});
}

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

void top_p_candidates(KernelCall& k) {
  const auto probs = rows_of<float>(k, "probs");
  const auto top_p = rows_of<float>(k, "top_p");
  const auto padding = rows_of<int32_t>(k, "output_padding_offset");
  const int64_t most = k.get_int("candidates_len");
  const int64_t max_seq_len = positive_attribute(k, "max_seq_len");
  for (int64_t i = 0; i < probs.count; ++i) padding.expect_between(i, -i, top_p.count * max_seq_len - 1 - i);
  const std::span<float> scores = k.output_as<float>(0);
  const std::span<int64_t> tokens = k.output_as<int64_t>(1);
  const std::span<int32_t> lengths = k.output_as<int32_t>(2);
  std::fill(scores.begin(), scores.end(), 0);
  std::fill(tokens.begin(), tokens.end(), 0);
  k.threads().for_ranges(probs.count, probs.width + 1, [&](int64_t begin, int64_t end) {
    Ints best;
    for (int64_t i = begin; i < end; ++i) {
      find_likeliest(probs.row(i), most, best);
      const float wanted = top_p[(i + padding[i]) / max_seq_len];
      float sum = 0;
      int32_t length = 0;
      while (length < std::ssize(best) && (length == 0 || sum < wanted)) {
        tokens[i * most + length] = best[length];
        sum += scores[i * most + length] = probs.row(i)[best[length]];
        ++length;
      }
      lengths[i] = length;
    }
  });
}

class Verifier {
 public:
  explicit Verifier(KernelCall& k)
      : accepted_(rows_of<int64_t>(k, "accept_tokens")),
        accept_num_(rows_of<int32_t>(k, "accept_num")),
        step_(rows_of<int64_t>(k, "step_idx")),
        stopped_(rows_of<bool>(k, "stop_flags")),
        encoder_(rows_of<int32_t>(k, "seq_lens_encoder")),
        drafts_(rows_of<int64_t>(k, "draft_tokens")),
        this_time_(rows_of<int32_t>(k, "seq_lens_this_time")),
        candidates_(rows_of<int64_t>(k, "verify_tokens")),
        scores_(rows_of<float>(k, "verify_scores")),
        limit_(rows_of<int64_t>(k, "max_dec_len")),
        ends_(rows_of<int64_t>(k, "end_tokens").all),
        blocked_(rows_of<bool>(k, "is_block_step")),
        offsets_(rows_of<int32_t>(k, "output_cum_offsets")),
        lengths_(rows_of<int32_t>(k, "actual_candidate_len")),
        max_seq_len_(positive_attribute(k, "max_seq_len")),
        window_(k.get_int("verify_window")),
        seed_(k.get_int("seed")),
        draws_(k.get_bool("enable_topp")),
        accepts_none_(k.get_bool("benchmark_mode")),
        accepts_all_(k.get_bool("accept_all_drafts")) {}

  void run() const {
    if (ends_.empty()) fail("end_tokens must hold a token");
    if (window_ < 0) fail("verify_window must be 0 or more but is {}", window_);
    candidates_.expect_width(1);
    accepted_.expect_width(1);
    for (int64_t i = 0; i < lengths_.count; ++i) lengths_.expect_between(i, 0, candidates_.width);
    for (int64_t row = 0; row < drafts_.count; ++row) {
      if (stopped_[row] || blocked_[row]) continue;
      if (encoder_[row] <= 0) this_time_.expect_between(row, 1, std::min(drafts_.width, accepted_.width));
      step_.expect_between(row, 0, kLongestSequence);
      start(row);
    }
    for (int64_t row = 0; row < drafts_.count; ++row) {
      if (stopped_[row] || blocked_[row]) continue;
      const int64_t count = count_accepted(row);
      accept_num_[row] = 0;
      for (int64_t i = 0; i < count && !stopped_[row]; ++i) append(row, drafts_.row(row)[i + 1]);
      if (!stopped_[row]) append(row, target_token(row, start(row) + count));
    }
  }

 private:
  int64_t proposals(int64_t row) const { return encoder_[row] > 0 ? 0 : this_time_[row] - 1; }
  int64_t start(int64_t row) const {
    return packed_start(offsets_, row, max_seq_len_, proposals(row) + 1, candidates_.count);
  }

  int64_t count_accepted(int64_t row) const {
    const int64_t count = accepts_none_ ? 0 : proposals(row);
    if (count == 0 || accepts_all_) return count;
    const Tokens proposed = drafts_.row(row).subspan(1);
    const int64_t first = start(row);
    int64_t i = 0;
    while (i < count && contains(candidates_.row(first + i).first(lengths_[first + i]), proposed[i])) ++i;
    // A runner-up passes if the target agrees with all of the window after it.
    if (window_ == 0 || window_ >= count - i || candidates_.width < 2 ||
        proposed[i] != candidates_.row(first + i)[1])
      return i;
    for (int64_t j = i + 1; j <= i + window_; ++j) {
      if (proposed[j] != candidates_[first + j]) return i;
    }
    return i + 1 + window_;
  }

  int64_t target_token(int64_t row, int64_t position) const {
    const std::span<const float> scores = scores_.row(position).first(draws_ ? lengths_[position] : 0);
    double left = std::accumulate(scores.begin(), scores.end(), 0.0) *
                  keyed_uniform({seed_, static_cast<uint64_t>(row), static_cast<uint64_t>(step_[row])});
    size_t chosen = 0;
    while (chosen + 1 < scores.size() && left >= scores[chosen]) left -= scores[chosen++];
    return candidates_.row(position)[chosen];
  }

  void append(int64_t row, int64_t token) const {
    const bool is_full = ++step_[row] >= limit_[row];
    stopped_[row] = is_full || contains(ends_, token);
    accepted_.row(row)[accept_num_[row]++] = is_full ? ends_[0] : token;
  }

  SlotRows<int64_t> accepted_;
  SlotRows<int32_t> accept_num_;
  SlotRows<int64_t> step_;
  SlotRows<bool> stopped_;
  SlotRows<int32_t> encoder_;
  SlotRows<int64_t> drafts_;
  SlotRows<int32_t> this_time_;
  SlotRows<int64_t> candidates_;
  SlotRows<float> scores_;
  SlotRows<int64_t> limit_;
  Tokens ends_;
  SlotRows<bool> blocked_;
  SlotRows<int32_t> offsets_;
  SlotRows<int32_t> lengths_;
  int64_t max_seq_len_;
  int64_t window_;
  uint64_t seed_;
  bool draws_;
  bool accepts_none_;
  bool accepts_all_;
};

void speculate_update(KernelCall& k) {
  const auto encoder = rows_of<int32_t>(k, "seq_lens_encoder");
  const auto decoder = rows_of<int32_t>(k, "seq_lens_decoder");
  const auto drafts = rows_of<int64_t>(k, "draft_tokens");
  const auto budget = rows_of<int32_t>(k, "actual_draft_token_nums");
  const auto accepted = rows_of<int64_t>(k, "accept_tokens");
  const auto accept_num = rows_of<int32_t>(k, "accept_num");
  const auto stopped = rows_of<bool>(k, "stop_flags");
  const auto this_time = rows_of<int32_t>(k, "seq_lens_this_time");
  const auto blocked = rows_of<bool>(k, "is_block_step");
  drafts.expect_width(1);
  for (int64_t row = 0; row < drafts.count; ++row) {
    if (blocked[row]) continue;
    accept_num.expect_between(row, 0, accepted.width);
    for (const auto* lengths : {&encoder, &decoder, &budget})
      lengths->expect_between(row, 0, kLongestSequence);
  }
  for (int64_t row = 0; row < drafts.count; ++row) {
    if (blocked[row]) continue;
    if (encoder[row] == 0 && this_time[row] > 1) {
      budget[row] = accept_num[row] == this_time[row]
                        ? static_cast<int32_t>(std::min<int64_t>(budget[row] + 2, drafts.width - 1))
                        : std::max(budget[row] - 1, 1);
    }
    decoder[row] += encoder[row] > 0 ? std::exchange(encoder[row], 0) : accept_num[row];
    if (accept_num[row] > 0) drafts[row] = accepted.row(row)[accept_num[row] - 1];
    if (stopped[row]) decoder[row] = 0;
  }
  rows_of<bool>(k, "not_need_stop")[0] =
      std::count(stopped.all.begin(), stopped.all.end(), true) < rows_of<int64_t>(k, "stop_nums")[0];
}

/// Whether `history` followed by `recent` ends in `suffix`.
bool ends_in(Tokens history, Tokens recent, Tokens suffix) {
  if (suffix.size() > history.size() + recent.size()) return false;
  const size_t late = std::min(suffix.size(), recent.size());
  const Tokens early = suffix.first(suffix.size() - late);
  return std::equal(suffix.last(late).begin(), suffix.end(), recent.last(late).begin()) &&
         std::equal(early.begin(), early.end(), history.last(early.size()).begin());
}

void stop_at_sequences(KernelCall& k) {
  const auto accepted = rows_of<int64_t>(k, "accept_tokens");
  const auto accept_num = rows_of<int32_t>(k, "accept_num");
  const auto pre_ids = rows_of<int64_t>(k, "pre_ids");
  const auto step = rows_of<int64_t>(k, "step_idx");
  const auto stopped = rows_of<bool>(k, "stop_flags");
  const auto sequences = rows_of<int64_t>(k, "stop_seqs");
  const auto lengths = rows_of<int32_t>(k, "stop_seqs_len");
  const Tokens ends = rows_of<int64_t>(k, "end_ids").all;
  const int64_t longest = parameter(k, "stop_seqs").shape()[2];
  if (ends.empty()) fail("end_ids must hold a token");
  for (int64_t row = 0; row < accepted.count; ++row) {
    if (stopped[row]) continue;
    accept_num.expect_between(row, 0, accepted.width);
    step.expect_between(row, accept_num[row], accept_num[row] + pre_ids.width);
    for (const int32_t length : lengths.row(row)) {
      if (length > longest)
        fail("stop_seqs_len holds {} in row {}, but stop_seqs has room for {}", length, row, longest);
    }
  }
  for (int64_t row = 0; row < accepted.count; ++row) {
    if (stopped[row]) continue;
    const Tokens history = pre_ids.row(row).first(step[row] - accept_num[row]);
    for (int32_t at = 0; at < accept_num[row] && !stopped[row]; ++at) {
      for (int64_t i = 0; i < lengths.width && !stopped[row]; ++i) {
        const int32_t length = lengths.row(row)[i];
        stopped[row] = length > 0 && ends_in(history, accepted.row(row).first(at),
                                             sequences.row(row).subspan(i * longest, length));
      }
      if (!stopped[row]) continue;
      accepted.row(row)[at] = ends[0];
      accept_num[row] = at + 1;
    }
  }
}

NamedOp candidates_record() {
  NamedOp op = serving_op("top_p_candidates",
                          {{"probs", kFloat32, {"tokens", "vocabulary"}},
                           {"top_p", kFloat32, {"batch"}},
                           {"output_padding_offset", kInt32, {"tokens"}}},
                          top_p_candidates, infer_candidates);
  op.declared_results = 3;
  op.outputs("verify_scores verify_tokens actual_candidate_len");
  op.required("candidates_len", Op::kInt).required("max_seq_len", Op::kInt);
  return op;
}

NamedOp verify_record() {
  NamedOp op = serving_op("speculate_verify",
                          {{"accept_tokens", kInt64, {"batch", "accepted"}, kUpdated},
                           {"accept_num", kInt32, {"batch"}, kUpdated},
                           {"step_idx", kInt64, {"batch"}, kUpdated},
                           {"stop_flags", kBool, {"batch"}, kUpdated},
                           {"seq_lens_encoder", kInt32, {"batch"}},
                           {"draft_tokens", kInt64, {"batch", "width"}},
                           {"seq_lens_this_time", kInt32, {"batch"}},
                           {"verify_tokens", kInt64, {"tokens", "candidates"}},
                           {"verify_scores", kFloat32, {"tokens", "candidates"}},
                           {"max_dec_len", kInt64, {"batch"}},
                           {"end_tokens", kInt64, {"ends"}},
                           {"is_block_step", kBool, {"batch"}},
                           {"output_cum_offsets", kInt32, {"batch"}},
                           {"actual_candidate_len", kInt32, {"tokens"}}},
                          [](KernelCall& k) { Verifier(k).run(); });
  op.required("max_seq_len", Op::kInt);
  for (const char* name : {"verify_window", "enable_topp", "benchmark_mode", "accept_all_drafts", "seed"})
    op.attribute(name, 0);
  return op;
}

}  // namespace

void add_speculative_verify(Registry& /*registry*/) {
  add_named_ops({candidates_record(), verify_record(),
                 serving_op("speculate_update",
                            {{"seq_lens_encoder", kInt32, {"batch"}, kUpdated},
                             {"seq_lens_decoder", kInt32, {"batch"}, kUpdated},
                             {"not_need_stop", kBool, {"1"}, kUpdated},
                             {"draft_tokens", kInt64, {"batch", "width"}, kUpdated},
                             {"actual_draft_token_nums", kInt32, {"batch"}, kUpdated},
                             {"accept_tokens", kInt64, {"batch", "accepted"}},
                             {"accept_num", kInt32, {"batch"}},
                             {"stop_flags", kBool, {"batch"}},
                             {"seq_lens_this_time", kInt32, {"batch"}},
                             {"is_block_step", kBool, {"batch"}},
                             {"stop_nums", kInt64, {"1"}}},
                            speculate_update),
                 serving_op("speculate_set_stop_value_multi_seqs",
                            {{"accept_tokens", kInt64, {"batch", "accepted"}, kUpdated},
                             {"accept_num", kInt32, {"batch"}, kUpdated},
                             {"pre_ids", kInt64, {"batch", "history"}},
                             {"step_idx", kInt64, {"batch"}},
                             {"stop_flags", kBool, {"batch"}, kUpdated},
                             {"stop_seqs", kInt64, {"batch", "sequences", "longest"}},
                             {"stop_seqs_len", kInt32, {"batch", "sequences"}},
                             {"end_ids", kInt64, {"ends"}}},
                            stop_at_sequences)});
}

}  // namespace tensorgraft
