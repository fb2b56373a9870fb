#include "generate/tokens/logit_rules.h"

#include <algorithm>
#include <cfloat>
#include <cmath>

#include "generate/tokens/sampling.h"

namespace tensorgraft {
namespace {

constexpr float kNever = -HUGE_VALF;

/// A huge bias or penalty must not make an infinity of a finite logit.
void assign(float& logit, double value) {
  if (std::isfinite(logit)) logit = static_cast<float>(std::clamp<double>(value, -FLT_MAX, FLT_MAX));
}

template <class Visit>
void for_each_distinct(std::span<const int64_t> tokens, size_t vocabulary_size, Visit visit) {
  std::vector<bool> is_seen(vocabulary_size);
  for (const int64_t token : tokens) {
    if (!is_seen[token]) visit(token);
    is_seen[token] = true;
  }
}

void penalise(std::span<float> logits, const Text& text, const GenerateOptions& options) {
  if (const double penalty = options.repetition_penalty; penalty != 1) {
    for_each_distinct(text.tokens, logits.size(), [&](int64_t token) {
      assign(logits[token], logits[token] < 0 ? logits[token] * penalty : logits[token] / penalty);
    });
  }
  if (options.presence_penalty == 0 && options.frequency_penalty == 0) return;
  for_each_distinct(text.added(), logits.size(),
                    [&](int64_t token) { assign(logits[token], logits[token] - options.presence_penalty); });
  for (const int64_t token : text.added()) assign(logits[token], logits[token] - options.frequency_penalty);
}

void forbid_repeats(std::span<float> logits, const Tokens& tokens, int64_t size) {
  for (int64_t last = size - 1; last < std::ssize(tokens); ++last) {
    if (std::equal(tokens.end() - (size - 1), tokens.end(), tokens.begin() + last - (size - 1)))
      logits[tokens[last]] = kNever;
  }
}

void follow_timestamps(std::span<float> logits, std::span<const int64_t> added, const TimestampRules& rules) {
  const std::span<float> others = logits.first(rules.first);
  const std::span<float> times = logits.subspan(rules.first);
  const auto is_time = [&](int64_t token) { return token >= rules.first; };
  if (added.empty()) {
    std::ranges::fill(others, kNever);
    if (rules.max_initial)
      std::ranges::fill(times.subspan(std::min(*rules.max_initial + 1, std::ssize(times))), kNever);
    return;
  }
  const bool has_closed = is_time(added.back()) && added.size() > 1 && !is_time(added.end()[-2]);
  if (is_time(added.back())) std::ranges::fill(has_closed ? logits.first(rules.end_token) : times, kNever);
  // A segment may start when the last one closed, but cannot be empty.
  if (const auto latest = std::find_if(added.rbegin(), added.rend(), is_time); latest != added.rend())
    std::ranges::fill(times.first(*latest - rules.first + (has_closed ? 0 : 1)), kNever);
  if (log_sum(times) > *std::ranges::max_element(others)) std::ranges::fill(others, kNever);
}

}  // namespace

std::span<const float> apply_rules(std::span<const float> logits, const Text& text,
                                   const GenerateOptions& options, std::vector<float>& room) {
  Tokens suppressed = options.suppress_tokens;
  const auto suppress = [&](const Tokens& tokens) {
    suppressed.insert(suppressed.end(), tokens.begin(), tokens.end());
  };
  if (text.added().empty()) suppress(options.begin_suppress_tokens);
  if (std::ssize(text.added()) < options.min_new_tokens) suppress(options.end_tokens);
  if (suppressed.empty() && options.logit_bias.empty() && options.repetition_penalty == 1 &&
      options.presence_penalty == 0 && options.frequency_penalty == 0 && options.no_repeat_ngram_size == 0 &&
      !options.timestamps)
    return logits;

  likeliest(logits);  // A rule might otherwise hide a NaN.
  room.assign(logits.begin(), logits.end());
  for (const auto& [token, bias] : options.logit_bias) {
    if (std::isinf(bias)) suppressed.push_back(token);
    assign(room[token], room[token] + bias);
  }
  penalise(room, text, options);
  if (options.no_repeat_ngram_size > 0) forbid_repeats(room, text.tokens, options.no_repeat_ngram_size);
  for (const int64_t token : suppressed) room[token] = kNever;
  if (options.timestamps) follow_timestamps(room, text.added(), *options.timestamps);
  return room;
}

Ending ending_of(const Text& text, const GenerateOptions& options, int64_t limit) {
  const std::span<const int64_t> added = text.added();
  for (const Tokens& stop : options.stop_sequences) {
    if (stop.size() <= added.size() && std::ranges::equal(stop, added.last(stop.size())))
      return Ending::kStopSequence;
  }
  if (std::ranges::count(options.end_tokens, added.back()) > 0) return Ending::kEndToken;
  return std::ssize(added) >= limit ? Ending::kLength : Ending::kNotYet;
}

}  // namespace tensorgraft
