#pragma once

#include <exception>
#include <memory>
#include <optional>

#include "generate/batch_state.h"
#include "generate/decoder_run.h"
#include "generate/draft_policy.h"
#include "generate/sampling.h"

namespace tensorgraft {

class Generation::State {
 public:
  /// The arguments have been checked. `draft` is null unless it is to be used.
  State(std::shared_ptr<const Decoder> target, std::shared_ptr<const Decoder> draft,
        const std::vector<Tokens>& prompts, const GenerateOptions& options);

  bool is_done() const;
  std::vector<Tokens> step();

  GenerationProgress progress;
  std::exception_ptr failure;

 private:
  /// What a random number is for. Each use of each token of each row has its own.
  enum class Use : uint64_t { kProposing, kAccepting, kDrawing };

  /// The place of a token that is to be chosen: `ahead` tokens after the last one of a row's text.
  struct Place {
    int64_t row;
    int64_t ahead;
  };

  int64_t proposals_wanted();
  void propose_by_model(int64_t most);
  Tokens choose(const Tensor& logits, const std::vector<Place>& places, bool is_draft);
  int64_t sample(std::span<const float> logits, Place place, bool is_draft);
  double uniform(Use use, Place place) const;

  std::shared_ptr<const Decoder> target_;
  std::shared_ptr<const Decoder> draft_;
  GenerateOptions options_;
  int64_t rows_;
  /// Each row's prompt and new tokens. The target's cache has all but the last; the draft's may lag.
  std::vector<Tokens> texts_;
  BatchState batch_;
  DraftPolicy policy_;
  DecoderRun target_run_;
  std::optional<DecoderRun> draft_run_;
  /// For each row, what the draft model drew this step's proposals from.
  std::vector<std::vector<Distribution>> proposed_from_;
};

}  // namespace tensorgraft
