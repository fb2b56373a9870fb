// The speculative-decoding operators that cut the accepted tokens short: at a stop sequence, or where a
// reasoning model has thought or replied for long enough.

#include <algorithm>
#include <optional>

#include "ops/speculative/proposals.h"
#include "ops/speculative/serving_op.h"

namespace tensorgraft {
namespace {

/// Puts an end token in the first of a row's `slots` that follows `stop`, and drops the later ones.
bool end_after_stop_sequence(const ServingBatch& b, int64_t row, TokenSpan history, int64_t slots,
                             TokenSpan stop) {
  const TokenSpan recent = b.accepted.tokens(row, 0, slots);
  for (int64_t at = 0; at < slots; ++at) {
    if (!text_ends_in(history, recent.first(at), stop)) continue;
    b.accepted.at(row, at) = b.ends[0];
    b.accept_num[row] = at + 1;
    return true;
  }
  return false;
}

void stop_at_sequences(ServingBatch& b) {
  for (int64_t row = 0; row < b.live; ++row) {
    if (b.stopped[row] || b.accept_num.length(row) == 0) continue;
    const int64_t earlier = b.step[row] - b.accept_num[row];
    // A history that has outgrown pre_ids has no known end, so only the accepted tokens can match.
    const bool is_known = earlier > 0 && earlier < b.pre_ids.width;
    const TokenSpan history = is_known ? b.pre_ids.tokens(row, 1, earlier) : TokenSpan();
    b.stopped[row] = std::ranges::any_of(stop_sequences_of(b, row), [&](TokenSpan stop) {
      return end_after_stop_sequence(b, row, history, b.accept_num[row], stop);
    });
  }
}

void stop_at_sequences_after_prompt(ServingBatch& b) {
  for (int64_t row = 0; row < b.live; ++row) {
    if (b.stopped[row]) continue;
    for (const TokenSpan stop : stop_sequences_of(b, row)) {
      const int64_t count = b.accept_num.length(row);
      if (b.step[row] + count < b["min_tokens"][row]) break;
      const TokenSpan history = b["token_ids_all"].tokens(row, b["prompt_lens"][row], b.step[row]);
      end_after_stop_sequence(b, row, history, std::max<int64_t>(count, 1), stop);
    }
  }
}

using Replacement = std::optional<int64_t>;

/// Calls `replace(token, step)` for a row's accepted tokens until it gives a token to put in one's place, and
/// drops those that follow.
template <class Replace>
void replace_and_cut(const ServingBatch& b, int64_t row, Replace replace) {
  const int64_t count = b.accept_num[row];
  for (int64_t i = 0; i < count; ++i) {
    const int64_t later = count - 1 - i;
    const Replacement token = replace(int64_t{b.accepted.at(row, i)}, b.step[row] - later);
    if (!token) continue;
    b.accepted.at(row, i) = *token;
    b.accept_num[row] = i + 1;
    b.step[row] -= later;
    if (b.decoder.is_given()) b.decoder[row] -= later;
    return;
  }
}

void limit_thinking_with_end_token(ServingBatch& b) {
  constexpr int64_t kReplying = 2;
  const BatchArray& status = b["limit_status"];
  const int64_t think_end = b.call.get_int("think_end_id");
  for (int64_t row = 0; row < b.live; ++row) {
    const int64_t most = b["max_think_lens"][row];
    if (most < 0) continue;
    replace_and_cut(b, row, [&](int64_t token, int64_t step) {
      const bool is_forced = status[row] < 1 && (step >= most || b.is_end(token));
      if (is_forced && step < most) b.stopped[row] = 0;
      if (is_forced || (status[row] < kReplying && token == think_end)) status[row] = kReplying;
      return is_forced ? Replacement(think_end) : std::nullopt;
    });
  }
}

void limit_thinking_with_line_breaks(ServingBatch& b) {
  constexpr int64_t kInjecting = 1;
  constexpr int64_t kInjected = 2;
  constexpr int64_t kReplying = 3;
  const BatchArray& status = b["limit_status"];
  const int64_t think_end = b.call.get_int("think_end_id");
  const int64_t line_break = b.call.get_int("line_break_id");
  const Ints closing = {line_break, think_end, line_break, line_break};
  for (int64_t row = 0; row < b.live; ++row) {
    const int64_t most = b["max_think_lens"][row];
    if (most < 0) continue;
    replace_and_cut(b, row, [&](int64_t token, int64_t step) -> Replacement {
      if (status[row] <= kInjecting && step >= most && step - most < std::ssize(closing)) {
        status[row] = step - most + 1 < std::ssize(closing) ? kInjecting : kReplying;
        return closing[step - most];
      }
      if (status[row] == kInjected || (status[row] == 0 && token == think_end)) status[row] = kReplying;
      return std::nullopt;
    });
  }
}

/// A row's limit_status is 0 while it thinks, then the number of the next token to inject, then `done_` for
/// the token that ends the thinking, and from there on counts the reply.
class ThinkingLimiter {
 public:
  ThinkingLimiter(const ServingBatch& b, int64_t row)
      : b_(b),
        injected_(b["inject_token_ids"].all()),
        done_(std::ssize(injected_) + 1),
        most_thought_(b["max_think_lens"][row]),
        most_replied_(b["max_reply_lens"][row]),
        status_(b["limit_status"][row]) {}

  bool has_limit() const { return most_thought_ >= 0 || most_replied_ >= 0; }

  Replacement operator()(int64_t token, int64_t step) const {
    if (status_ < 0) status_ = 0;
    const int64_t before = status_;
    if (before == 0 && token == b_.call.get_int("think_end_id")) {
      status_ = done_;
      if (most_replied_ >= 0) most_replied_ += 2;  // For the line breaks that follow.
    }
    const Replacement replaced = most_thought_ >= 0 ? limit_thought(token, step) : std::nullopt;
    if (most_replied_ < 0 || status_ < done_ || (status_ == done_ && before < done_)) return replaced;
    const int64_t replied = std::max<int64_t>(status_ - done_ - 1, 0);
    status_ = done_ + 1 + std::min<int64_t>(replied + 1, most_replied_);
    if (replied < most_replied_) return replaced;
    return b_.ends.rows > 0 ? int64_t{b_.ends[0]} : token;
  }

 private:
  Replacement limit_thought(int64_t token, int64_t step) const {
    if (status_ == 0 && most_thought_ == 0) {
      // A decoding server comes after one that has injected the first token.
      status_ = b_.flag("splitwise_role_is_decode") ? 2 : 1;
    } else if (status_ == 0 && (step - 1 == most_thought_ || (!injected_.empty() && b_.is_end(token)))) {
      status_ = 1;
    }
    if (status_ < 1 || status_ >= done_) return std::nullopt;
    return injected_[(status_ += 1) - 2];
  }

  const ServingBatch& b_;
  TokenSpan injected_;
  int64_t done_;
  int64_t most_thought_;
  BatchArray::Cell most_replied_;
  BatchArray::Cell status_;
};

void limit_thinking_and_reply(ServingBatch& b) {
  for (int64_t row = 0; row < b.live; ++row) {
    const ThinkingLimiter limiter(b, row);
    if (!b.stopped[row] && limiter.has_limit()) replace_and_cut(b, row, std::cref(limiter));
  }
}

}  // namespace

void add_speculative_endings(Registry& /*registry*/) {
  define_serving_op("speculate_set_stop_value_multi_seqs", 2,
                    "*accept_tokens *accept_num pre_ids step_idx *stop_flags stop_seqs stop_seqs_len end_ids",
                    stop_at_sequences);
  define_serving_op("speculate_set_stop_value_after_prompt", 2,
                    "*accept_tokens *accept_num token_ids_all prompt_lens step_idx stop_flags stop_seqs "
                    "stop_seqs_len end_ids min_tokens",
                    stop_at_sequences_after_prompt);
  define_serving_op("speculate_limit_thinking_content_length", 2,
                    "*accept_tokens max_think_lens *max_reply_lens *step_idx *limit_status *accept_num "
                    "stop_flags end_ids inject_token_ids ; think_end_id splitwise_role_is_decode=0",
                    limit_thinking_and_reply);
  const std::string state =
      "*accept_tokens max_think_lens *step_idx *limit_status *accept_num *seq_lens_decoder ";
  define_serving_op("speculate_limit_thinking_content_length_v1", 2,
                    state + "*stop_flags end_ids ; think_end_id", limit_thinking_with_end_token);
  define_serving_op("speculate_limit_thinking_content_length_v2", 2, state + "; think_end_id line_break_id",
                    limit_thinking_with_line_breaks);
}

}  // namespace tensorgraft
