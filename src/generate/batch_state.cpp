#include "generate/batch_state.h"

#include <algorithm>

#include "tensorgraft/custom.h"

namespace tensorgraft {
namespace {

constexpr int64_t kNoToken = -1;

int64_t longest(const std::vector<Tokens>& lists) {
  size_t size = 0;
  for (const Tokens& list : lists) size = std::max(size, list.size());
  return static_cast<int64_t>(size);
}

template <class T>
BatchArray<T> filled(int64_t rows, T value) {
  BatchArray<T> array(rows);
  std::fill_n(&array[0], rows, value);
  return array;
}

template <class T>
BatchArray<T> plus_one(BatchArray<T>& array) {
  BatchArray<T> larger(array.size());
  for (int64_t row = 0; row < array.size(); ++row) larger[row] = array[row] + 1;
  return larger;
}

/// The `output_cum_offsets` for a `max_seq_len` of 1, under which row r has `count(r)` packed tokens.
template <class Count>
Tensor packing(int64_t rows, Count count) {
  BatchArray<int32_t> offsets(rows);
  int64_t start = 0;
  for (int64_t row = 0; row < rows; start += count(row++)) offsets[row] = static_cast<int32_t>(row - start);
  return offsets;
}

}  // namespace

BatchState::BatchState(const std::vector<Tokens>& prompts, const Tokens& limits,
                       const GenerateOptions& options, int threads)
    : rows_(std::ssize(prompts)),
      width_(options.draft_tokens + 1),
      ngram_size_(options.ngram_size),
      backs_off_(options.back_off),
      threads_(threads),
      prompts_(rows_, longest(prompts)),
      generated_(rows_, *std::max_element(limits.begin(), limits.end())) {
  const Tokens ends = options.end_tokens.empty() ? Tokens{kNoToken} : options.end_tokens;
  end_tokens_ = Tensor::of({std::ssize(ends)}, ends);
  const int64_t count = std::ssize(options.stop_sequences);
  const int64_t stop_width = longest(options.stop_sequences);
  BatchArray<int64_t> sequences(rows_ * count, stop_width);
  BatchArray<int32_t> lengths(rows_, count);
  for (int64_t row = 0; row < rows_; ++row) {
    std::copy(prompts[row].begin(), prompts[row].end(), prompts_.row(row).begin());
    prompt_length_[row] = this_time_[row] = encoder_[row] = static_cast<int32_t>(prompts[row].size());
    limit_[row] = limits[row];
    budget_[row] = static_cast<int32_t>(options.draft_tokens);
    stopped_[row] = limits[row] == 0;
    for (int64_t i = 0; i < count; ++i) {
      const Tokens& sequence = options.stop_sequences[i];
      std::copy(sequence.begin(), sequence.end(), sequences.row(row * count + i).begin());
      lengths.row(row)[i] = static_cast<int32_t>(sequence.size());
    }
  }
  stop_sequences_ = sequences.reshaped({rows_, count, stop_width});
  stop_lengths_ = lengths;
}

void BatchState::call(const char* name, const std::vector<Tensor>& inputs,
                      const std::vector<std::pair<std::string, int64_t>>& attributes) const {
  call_operator({name, kSpeculativeDomain}, inputs, {attributes.begin(), attributes.end()}, threads_);
}

void BatchState::propose_nothing() {
  for (int64_t row = 0; row < rows_; ++row) this_time_[row] = is_live(row) ? 1 : 0;
}

void BatchState::propose_ngrams(int64_t most) {
  const Tensor budget = backs_off_ ? budget_ : filled(rows_, static_cast<int32_t>(most));
  call("ngram_match",
       {prompts_, prompt_length_, generated_, step_, budget, drafts_, this_time_, encoder_, decoder_, limit_},
       {{"max_ngram_size", ngram_size_}, {"max_draft_tokens", most}, {"token_budget", INT32_MAX}});
}

void BatchState::begin_drafting(int64_t most) {
  substep_ = 0;
  most_substeps_ = most;
  for (int64_t row = 0; row < rows_; ++row) {
    std::fill(drafts_.row(row).begin() + 1, drafts_.row(row).end(), kNoToken);
    draft_stopped_[row] = !is_live(row) || room(row) == 0;
  }
}

void BatchState::add_proposals(const Tokens& tokens) {
  // The draft's lengths are its DecoderRun's affair, so the operator gets blank ones. Its own limit would put
  // an end token in place of a proposal, so it gets none.
  const auto blank = [&] { return BatchArray<int64_t>(rows_); };
  call("draft_model_update",
       {Tensor::of({std::ssize(tokens)}, tokens), blank(), blank(), filled(rows_, 1), filled(rows_, 0),
        filled(rows_, 0), blank(), packing(rows_, [&](int64_t row) { return is_drafting(row) ? 1 : 0; }),
        draft_stopped_, BatchArray<bool>(1), filled(rows_, INT64_MAX), end_tokens_, drafts_},
       {{"max_seq_len", 1}, {"substep", substep_++}});
  for (int64_t row = 0; row < rows_; ++row) {
    if (substep_ >= std::min(most_substeps_, room(row))) draft_stopped_[row] = true;
  }
}

void BatchState::end_drafting() {
  call("draft_model_postprocess", {drafts_, this_time_, encoder_, stopped_});
}

/// The operator sees a stop sequence only once a token follows it, and passes over rows that have just ended.
/// So it is shown one token more, and the flags from before the step.
std::vector<bool> BatchState::cut_at_stop_sequences(const Tensor& stopped_before) {
  std::vector<bool> is_cut(rows_);
  if (stop_lengths_.size() == 0) return is_cut;
  BatchArray<int32_t> shown = plus_one(accept_num_);
  const Tensor stopped = stopped_before.clone();
  call("speculate_set_stop_value_multi_seqs",
       {accepted_, shown, generated_, plus_one(step_), stopped, stop_sequences_, stop_lengths_, end_tokens_});
  for (int64_t row = 0; row < rows_; ++row) {
    if (stopped.data<bool>()[row] == stopped_before.data<bool>()[row]) continue;
    step_[row] -= accept_num_[row] - (shown[row] - 1);
    accept_num_[row] = shown[row] - 1;
    is_cut[row] = true;
  }
  return is_cut;
}

std::vector<BatchState::Verdict> BatchState::verify(const Tokens& chosen) {
  const int64_t count = std::ssize(chosen);
  const Tensor offsets = packing(rows_, [&](int64_t row) {
    return !is_live(row) ? 0 : encoder_[row] > 0 ? 1 : this_time_[row];
  });
  const Tensor stopped_before = stopped_.clone();
  std::fill_n(&accept_num_[0], rows_, 0);
  // At its limit the operator overwrites the token, so it is told one that no row reaches.
  call(
      "speculate_verify",
      {accepted_, accept_num_, step_, stopped_, encoder_, drafts_, this_time_, Tensor::of({count, 1}, chosen),
       filled(count, 1.0F), plus_one(limit_), end_tokens_, blocked_, offsets, filled(count, 1)},
      {{"max_seq_len", 1}});
  const std::vector<bool> is_cut = cut_at_stop_sequences(stopped_before);
  std::vector<Verdict> verdicts(rows_);
  for (int64_t row = 0; row < rows_; ++row) {
    if (accept_num_[row] == 0) continue;
    const std::span<const int64_t> tokens = accepted_.row(row).first(accept_num_[row]);
    std::copy(tokens.begin(), tokens.end(), generated_.row(row).begin() + step_[row] - accept_num_[row]);
    verdicts[row] = {{tokens.begin(), tokens.end()},
                     is_cut[row]                 ? Ending::kStopSequence
                     : stopped_[row]             ? Ending::kEndToken
                     : step_[row] == limit_[row] ? Ending::kLength
                                                 : Ending::kNotYet};
    stopped_[row] = verdicts[row].ending != Ending::kNotYet;
  }
  call("speculate_update", {encoder_, decoder_, BatchArray<bool>(1), drafts_, budget_, accepted_, accept_num_,
                            stopped_, this_time_, blocked_, filled(1, rows_)});
  return verdicts;
}

}  // namespace tensorgraft
