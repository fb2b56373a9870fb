#include <cmath>

#include "core/fail.h"
#include "generate/generation.h"

namespace tensorgraft {
namespace {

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
  check_count("max_new_tokens", options.max_new_tokens, 0, 1 << 24);
  check_count("draft_tokens", options.draft_tokens, 1, 256);
  check_count("ngram_size", options.ngram_size, 1, 256);
  if (!std::isfinite(options.temperature) || options.temperature < 0) {
    fail("temperature must be 0 or more but is {}", options.temperature);
  }
  if (!(options.top_p > 0 && options.top_p <= 1))
    fail("top_p must be above 0 and at most 1 but is {}", options.top_p);
  check_tokens("end_tokens", options.end_tokens, vocabulary_size);
  for (const Tokens& sequence : options.stop_sequences) {
    if (sequence.empty()) fail("a stop sequence cannot be empty");
    check_tokens("a stop sequence", sequence, vocabulary_size);
  }
}

void check_prompts(const std::vector<Tokens>& prompts, const Decoder& target) {
  if (prompts.empty()) fail("there are no prompts");
  for (size_t row = 0; row < prompts.size(); ++row) {
    if (prompts[row].empty()) fail("prompt {} is empty; start it with the model's first token", row);
    check_tokens(fmt::format("prompt {}", row), prompts[row], target.vocabulary_size);
    const std::optional<int64_t>& positions = target.layout.positions;
    if (positions && std::ssize(prompts[row]) > *positions) {
      fail("prompt {} has {} tokens, but the model has {} positions", row, prompts[row].size(), *positions);
    }
  }
}

}  // namespace

Generator::Generator(const Graph& target, const std::optional<Graph>& draft,
                     const GeneratorOptions& options) {
  check_count("positions", options.positions, 0, INT32_MAX);
  target_ = std::make_shared<const Decoder>(target, options);
  if (!draft) return;
  draft_ = std::make_shared<const Decoder>(*draft, options);
  if (draft_->vocabulary_size != target_->vocabulary_size) {
    fail("the draft's vocabulary has {} tokens but the target's has {}", draft_->vocabulary_size,
         target_->vocabulary_size);
  }
}

int64_t Generator::vocabulary_size() const { return target_->vocabulary_size; }
std::optional<int64_t> Generator::positions() const { return target_->layout.positions; }

Generation Generator::start(const std::vector<Tokens>& prompts, const GenerateOptions& options) const {
  check_options(options, vocabulary_size());
  check_prompts(prompts, *target_);
  if (options.drafts == Drafts::kModel && !draft_)
    fail("drafts cannot come from a model, as this Generator has no draft");
  std::shared_ptr<const Decoder> draft = options.drafts == Drafts::kModel ? draft_ : nullptr;
  return Generation(std::make_shared<Generation::State>(target_, std::move(draft), prompts, options));
}

GenerationProgress Generator::generate(const std::vector<Tokens>& prompts,
                                       const GenerateOptions& options) const {
  Generation generation = start(prompts, options);
  while (!generation.is_done()) generation.step();
  return generation.progress();
}

}  // namespace tensorgraft
