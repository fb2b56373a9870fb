#pragma once

// Generates tokens with a language model, plainly or by speculative decoding, for many requests at once.

#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <utility>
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

/// Whisper's rules: the text starts with a timestamp, timestamps come in pairs and never go back, and one is
/// taken whenever they are together likelier than any other token.
struct TimestampRules {
  int64_t first = 0;                   ///< The token of the time 0. All the later tokens are timestamps too.
  int64_t end_token = 0;               ///< The tokens before this one are text.
  std::optional<int64_t> max_initial;  ///< The latest that the first timestamp may be, counted from `first`.
};

struct GenerateOptions {
  int64_t max_new_tokens = 64;
  int64_t min_new_tokens = 0;  ///< No end token is chosen until there are so many.
  Tokens end_tokens;
  std::vector<Tokens> stop_sequences;

  double temperature = 0;  ///< 0 takes the likeliest token.
  int64_t top_k = 0;       ///< 0 keeps all.
  double top_p = 1;
  double min_p = 0;  ///< Drops the tokens that have less than this share of the likeliest one's probability.
  uint64_t seed = 0;

  std::map<int64_t, double> logit_bias;
  /// For each token of the prompt or the new text, divides its logit, or multiplies a negative one.
  double repetition_penalty = 1;
  double presence_penalty = 0;       ///< Is taken once from the logit of each token of the new text.
  double frequency_penalty = 0;      ///< The same, for each time that it occurs.
  int64_t no_repeat_ngram_size = 0;  ///< No run of so many tokens occurs twice.
  Tokens suppress_tokens;
  Tokens begin_suppress_tokens;  ///< These cannot be the first new token.
  std::optional<TimestampRules> timestamps;

  /// Asks for the TokenLogprobs of each new token, with so many of the likeliest.
  std::optional<int64_t> logprobs;
  Tokens watched_tokens;  ///< Asks for them too, with the log-probabilities of these.
  /// Whether they are the model's own. Otherwise they follow the bias, the penalties and the rules, but not
  /// the temperature.
  bool raw_logprobs = true;

  Drafts drafts = Drafts::kNone;
  int64_t draft_tokens = 5;  ///< The most proposals for one row in one step.
  int64_t ngram_size = 3;    ///< The longest n-gram that is looked for.
  bool back_off = true;      ///< Whether to propose less, or nothing, while too few proposals are accepted.
};

struct Prompt {
  Tokens tokens;  ///< With an encoder, these are the decoder's first tokens.
  Feeds inputs;   ///< The encoder's, for a batch of one. They are copied.
};

enum class Ending { kNotYet, kEndToken, kStopSequence, kLength, kCancelled };

struct TokenLogprobs {
  float logprob = 0;                           ///< Of the token that was chosen.
  std::vector<std::pair<int64_t, float>> top;  ///< The likeliest first.
  std::vector<float> watched;
};

/// Some of a request's new tokens. An end token or a stop sequence is among them.
struct Update {
  Tokens tokens;
  std::vector<TokenLogprobs> logprobs;  ///< One for each token, if they were asked for.
  Ending ending = Ending::kNotYet;
};

struct RequestCounts {
  int64_t cached_tokens = 0;  ///< Of the prompt: those that did not have to be read.
  int64_t proposed = 0;
  int64_t accepted = 0;
};

/// One prompt that runs in the background. Any thread may use it, and it may outlive its Generator. It is
/// cancelled when its last copy goes. If it fails, the calls that read throw once its tokens have been read.
class Request {
 public:
  /// Waits for tokens or the end, and returns all that came since the last read. Gives nothing if the time
  /// runs out, or if the end has been read.
  std::optional<Update> next(std::optional<std::chrono::duration<double>> timeout = std::nullopt) const;
  /// Waits for the end, and returns all the tokens, read or not.
  Update result() const;
  /// Ends it at once, unless it has ended.
  void cancel() const;
  RequestCounts counts() const;

 private:
  friend class Generator;

  explicit Request(std::shared_ptr<class Submission> submission) : submission_(std::move(submission)) {}

  std::shared_ptr<Submission> submission_;
};

struct GenerationProgress {
  /// For each prompt, the new tokens, with the end token or stop sequence that ended them.
  std::vector<Tokens> tokens;
  std::vector<Ending> endings;
  int64_t steps = 0;  ///< The most times that any row has gained tokens.
  int64_t proposed = 0;
  int64_t accepted = 0;
  std::vector<std::vector<TokenLogprobs>> logprobs;
  std::vector<int64_t> cached_tokens;

  double acceptance_rate() const {
    return proposed == 0 ? 0 : static_cast<double>(accepted) / static_cast<double>(proposed);
  }
};

/// A batch of prompts that runs only as far as it is asked to. It is for one thread at a time, and may
/// outlive its Generator.
class Generation {
 public:
  bool is_done() const;
  /// Returns the tokens that each row gains from one more run of the target. Once it has thrown it always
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
  /// The most tokens that the target can read. 0 takes what the model tells, if it does.
  int64_t positions = 0;

  /// Makes what the target's cross-attention reads, once for each request.
  std::optional<Graph> encoder;
  /// The decoder without a cache, where only that makes cross-attention's keys and values.
  std::optional<Graph> first_decoder;

  /// The most memory that each model's cache keeps for later requests. By default it is 128 MiB, or the size
  /// of the model's weights or of the latest request's cache if either is larger.
  std::optional<int64_t> cache_bytes;
  int64_t max_batch = 128;  ///< The most requests in one step. The others wait their turn.
  /// How many tokens of a prompt are read in one step. 0 takes what suits the device.
  int64_t chunk_tokens = 0;
};

struct GeneratorStatistics {
  int64_t running = 0;
  int64_t waiting = 0;
  int64_t cache_bytes = 0;  ///< In use, by requests that run and by what is remembered.
  // Totals since the Generator was made.
  int64_t prompt_tokens = 0;
  int64_t cached_tokens = 0;
  int64_t new_tokens = 0;
  int64_t runs = 0;  ///< Of the target. The fewer for the same tokens, the more the requests have shared.
};

/// A decoder in Hugging Face's ONNX layout, made ready to generate. Any number of threads may use it at once,
/// and their requests share its steps.
class Generator {
 public:
  explicit Generator(const Graph& target, const std::optional<Graph>& draft = std::nullopt,
                     const GeneratorOptions& options = {});

  int64_t vocabulary_size() const;
  /// None if the model does not tell, and the options did not.
  std::optional<int64_t> positions() const;
  /// Empty if there is no encoder.
  const std::vector<ValueInfo>& encoder_inputs() const;
  GeneratorStatistics statistics() const;

  /// Checks the prompt and options, and returns at once. `on_update` is called whenever the request has more
  /// to read. It runs between two steps, so it must be quick, and cannot wait for any request.
  Request submit(const Prompt& prompt, const GenerateOptions& options = {},
                 std::function<void()> on_update = nullptr) const;

  /// Checks the prompts and options. No model runs for them until the first `step`. `inputs` has the
  /// encoder's for each prompt, if there is an encoder.
  Generation start(const std::vector<Tokens>& prompts, const GenerateOptions& options = {},
                   const std::vector<Feeds>& inputs = {}) const;
  GenerationProgress generate(const std::vector<Tokens>& prompts, const GenerateOptions& options = {},
                              const std::vector<Feeds>& inputs = {}) const;

 private:
  std::shared_ptr<class Scheduler> scheduler_;
};

}  // namespace tensorgraft
