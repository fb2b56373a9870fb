#pragma once

#include "generate/job.h"
#include "generate/model/encoder.h"
#include "generate/model/prefixes.h"

namespace tensorgraft {

/// A Generator's models and caches, and one step of a batch on them. Only its const functions are for more
/// than one thread at a time.
class Stepper {
 public:
  Stepper(const Graph& target, const std::optional<Graph>& draft, const GeneratorOptions& options);

  int64_t vocabulary_size() const { return target_.reader.decoder().vocabulary_size; }
  std::optional<int64_t> positions() const { return target_.reader.decoder().layout.positions; }
  /// Null if there is none.
  const Encoder* encoder() const { return encoder_ ? &*encoder_ : nullptr; }
  /// The time to propose a token with the draft model, as a share of the target's; nothing without one.
  std::optional<double> draft_cost() const;

  /// Gives each text that has been read its next tokens, and reads some of the prompts, the earliest first.
  /// It throws only when the calling thread's work is stopped, and can then be called again.
  std::vector<Outcome> step(const std::vector<Work*>& batch);

  /// Of the target.
  int64_t runs() const { return target_.reader.runs(); }

  /// Takes over the caches of a request that has ended.
  void retire(Work& work);
  /// Brings the caches within their bounds, and returns the bytes in use.
  int64_t tidy(bool is_idle);

 private:
  struct Cached {
    Cached(const Graph& graph, const GeneratorOptions& options)
        : reader(graph, options), prefixes(reader, options.cache_bytes) {}

    std::vector<Reader::Answer> feed(const std::vector<Reader::Feed>& feeds);

    Reader reader;
    Prefixes prefixes;
  };

  /// One request's part in a step.
  struct Turn {
    Work* work;
    Outcome* outcome;
    DraftPolicy policy;  ///< A copy, as the step may yet be stopped.
    Tokens tokens;       ///< For the target to read.
    bool is_prompt = false;
    int64_t most_proposals = 0;
    Proposals proposals;
  };

  void begin(Work& work);
  /// The next tokens of a text that a model has yet to read: all of them, or a chunk.
  std::span<const int64_t> next_part(const Cached& model, const Sequence& sequence, const Text& text) const;
  /// Whether a text should sit out this step, so that slightly shorter ones can share its later runs.
  bool lets_others_catch_up(const Work& work, const std::vector<Work*>& batch);
  std::vector<Turn> plan(const std::vector<Work*>& batch, std::vector<Outcome>& outcomes);
  int64_t proposals_wanted(Turn& turn, int64_t rows) const;
  void propose_by_model(std::vector<Turn*> turns);
  static void commit(Turn& turn);

  Cached target_;
  std::optional<Cached> draft_;
  std::optional<Encoder> encoder_;
  int64_t chunk_;
  Threads threads_;
};

}  // namespace tensorgraft
