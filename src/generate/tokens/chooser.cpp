#include "generate/tokens/chooser.h"

#include <algorithm>

#include "core/keyed_random.h"

namespace tensorgraft {

Tokens ngram_proposals(const Tokens& text, int64_t size, int64_t most) {
  for (size = std::min(size, std::ssize(text) - 1); size > 0; --size) {
    const auto found = std::search(text.begin(), text.end() - 1, text.end() - size, text.end());
    if (found == text.end() - 1) continue;
    const auto next = found + size;
    return {next, next + std::min(most, text.end() - next)};
  }
  return {};
}

double Chooser::uniform(Use use, const Text& text) const {
  return keyed_uniform({options_->seed, key_, static_cast<uint64_t>(use), text.added().size()});
}

bool Chooser::propose(std::span<const float> logits, Text text, Proposals& proposals) const {
  text.tokens.insert(text.tokens.end(), proposals.tokens.begin(), proposals.tokens.end());
  std::vector<float> room;
  logits = apply_rules(logits, text, *options_, room);
  if (options_->temperature > 0) proposals.drawn_from.push_back(distribution_of(logits, *options_));
  const int64_t token = options_->temperature > 0
                            ? draw(proposals.drawn_from.back(), uniform(Use::kProposing, text))
                            : likeliest(logits);
  proposals.tokens.push_back(token);
  text.tokens.push_back(token);
  return ending_of(text, *options_, limit_) == Ending::kNotYet;
}

int64_t Chooser::pick(std::span<const float> logits, const Text& text, const Proposals& proposals,
                      size_t index) const {
  if (options_->temperature == 0) return likeliest(logits);
  const Distribution probs = distribution_of(logits, *options_);
  // For a proposal that was certain, rejection sampling comes to drawing and comparing.
  if (index >= proposals.drawn_from.size()) return draw(probs, uniform(Use::kDrawing, text));
  return accept_or_redraw(proposals.tokens[index], proposals.drawn_from[index], probs,
                          uniform(Use::kAccepting, text), uniform(Use::kDrawing, text));
}

Update Chooser::choose(std::span<const float> logits, Text text, const Proposals& proposals) const {
  const size_t size = logits.size() / (proposals.tokens.size() + 1);
  std::vector<float> room;
  Update update;
  for (size_t i = 0;; ++i) {
    const std::span<const float> raw = logits.subspan(i * size, size);
    const std::span<const float> ruled = apply_rules(raw, text, *options_, room);
    const int64_t token = pick(ruled, text, proposals, i);
    if (options_->logprobs || !options_->watched_tokens.empty())
      update.logprobs.push_back(logprobs_of(options_->raw_logprobs ? raw : ruled, token, *options_));
    update.tokens.push_back(token);
    text.tokens.push_back(token);
    update.ending = ending_of(text, *options_, limit_);
    if (update.ending != Ending::kNotYet || i == proposals.tokens.size() || token != proposals.tokens[i])
      return update;
  }
}

}  // namespace tensorgraft
