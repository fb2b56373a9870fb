#include "generate/tokens/option_checks.h"

#include <cmath>

#include "core/fail.h"

namespace tensorgraft {
namespace {

constexpr int64_t kMostTokens = 1 << 24;

void check_number(const char* name, double value, bool is_within, const char* range) {
  if (!std::isfinite(value) || !is_within) fail("{} must be {} but is {}", name, range, value);
}

void check_sampling(const GenerateOptions& o) {
  check_number("temperature", o.temperature, o.temperature >= 0, "0 or more");
  check_count("top_k", o.top_k, 0, INT32_MAX);
  check_number("top_p", o.top_p, o.top_p > 0 && o.top_p <= 1, "above 0 and at most 1");
  check_number("min_p", o.min_p, o.min_p >= 0 && o.min_p <= 1, "from 0 to 1");
}

void check_rules(const GenerateOptions& o, int64_t vocabulary_size) {
  check_number("repetition_penalty", o.repetition_penalty, o.repetition_penalty > 0, "above 0");
  check_number("presence_penalty", o.presence_penalty, true, "finite");
  check_number("frequency_penalty", o.frequency_penalty, true, "finite");
  check_count("no_repeat_ngram_size", o.no_repeat_ngram_size, 0, kMostTokens);
  for (const auto& [token, bias] : o.logit_bias) {
    check_tokens("logit_bias", {token}, vocabulary_size);
    if (!(bias < HUGE_VAL)) fail("the bias of token {} must be finite or -inf but is {}", token, bias);
  }
  check_tokens("suppress_tokens", o.suppress_tokens, vocabulary_size);
  check_tokens("begin_suppress_tokens", o.begin_suppress_tokens, vocabulary_size);
  if (!o.timestamps) return;
  check_count("the first timestamp", o.timestamps->first, 1, vocabulary_size - 1);
  check_count("the timestamps' end_token", o.timestamps->end_token, 0, o.timestamps->first - 1);
  check_count("max_initial", o.timestamps->max_initial.value_or(0), 0, INT32_MAX);
}

}  // namespace

void check_count(const char* name, int64_t value, int64_t least, int64_t most) {
  if (value < least || value > most) fail("{} must be from {} to {} but is {}", name, least, most, value);
}

void check_tokens(const std::string& what, const Tokens& tokens, int64_t vocabulary_size) {
  for (const int64_t token : tokens) {
    if (token < 0 || token >= vocabulary_size)
      fail("{} holds the token {}, but the vocabulary has {}", what, token, vocabulary_size);
  }
}

void check_options(const GenerateOptions& options, int64_t vocabulary_size) {
  check_count("max_new_tokens", options.max_new_tokens, 0, kMostTokens);
  check_count("min_new_tokens", options.min_new_tokens, 0, kMostTokens);
  check_count("draft_tokens", options.draft_tokens, 1, 256);
  check_count("ngram_size", options.ngram_size, 1, 256);
  check_count("logprobs", options.logprobs.value_or(0), 0, vocabulary_size);
  check_tokens("watched_tokens", options.watched_tokens, vocabulary_size);
  check_tokens("end_tokens", options.end_tokens, vocabulary_size);
  for (const Tokens& sequence : options.stop_sequences) {
    if (sequence.empty()) fail("a stop sequence cannot be empty");
    check_tokens("a stop sequence", sequence, vocabulary_size);
  }
  check_sampling(options);
  check_rules(options, vocabulary_size);
}

}  // namespace tensorgraft
