#pragma once

// Generates tokens with a causal language model, plainly or by speculative decoding.

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "tensorgraft/graph.h"
#include "tensorgraft/session.h"

namespace tensorgraft {

using Tokens = std::vector<int64_t>;

/// Where proposals come from. The choice changes the speed, and not the distribution of the text.
enum class Drafts {
  kNone,
  kModel,  ///< The Generator's draft model.
  kNgram,  ///< What followed the latest tokens where they first occurred, in the prompt or the new text.
};

struct GenerateOptions {
  int64_t max_new_tokens = 64;
  Tokens end_tokens;
  std::vector<Tokens> stop_sequences;

  double temperature = 0;  ///< 0 takes the likeliest token.
  double top_p = 1;
  uint64_t seed = 0;

  Drafts drafts = Drafts::kNone;
  int64_t draft_tokens = 5;  ///< The most proposals for one row in one step.
  int64_t ngram_size = 3;    ///< The longest n-gram that is looked for.
  bool back_off = true;      ///< Whether to propose less, or nothing, while too few proposals are accepted.
};

enum class Ending { kNotYet, kEndToken, kStopSequence, kLength };

struct GenerationProgress {
  /// For each prompt, the new tokens, with the end token or stop sequence that ended them.
  std::vector<Tokens> tokens;
  std::vector<Ending> endings;
  int64_t steps = 0;  ///< Runs of the target model.
  int64_t proposed = 0;
  int64_t accepted = 0;

  double acceptance_rate() const {
    return proposed == 0 ? 0 : static_cast<double>(accepted) / static_cast<double>(proposed);
  }
};

/// One batch of prompts on its way. It is for one thread at a time, and may outlive its Generator.
class Generation {
 public:
  bool is_done() const;
  /// Runs the target once, and returns the tokens that each row has gained. Once it has thrown it always
  /// does.
  std::vector<Tokens> step();
  const GenerationProgress& progress() const;

 private:
  friend class Generator;
  class State;

  explicit Generation(std::shared_ptr<State> state) : state_(std::move(state)) {}

  std::shared_ptr<State> state_;
};

struct GeneratorOptions {
  SessionOptions session;
  /// The most tokens that the target can read. 0 takes the size of its table of positions, if it has one.
  int64_t positions = 0;
};

/// A decoder in Hugging Face's ONNX layout, made ready to generate. Any number of threads may use it at once.
class Generator {
 public:
  explicit Generator(const Graph& target, const std::optional<Graph>& draft = std::nullopt,
                     const GeneratorOptions& options = {});

  int64_t vocabulary_size() const;
  /// None if the model does not tell, and the options did not.
  std::optional<int64_t> positions() const;

  /// Checks the prompts and options. No model runs until the first `step`.
  Generation start(const std::vector<Tokens>& prompts, const GenerateOptions& options = {}) const;
  GenerationProgress generate(const std::vector<Tokens>& prompts, const GenerateOptions& options = {}) const;

 private:
  std::shared_ptr<const class Decoder> target_;
  std::shared_ptr<const class Decoder> draft_;
};

}  // namespace tensorgraft
