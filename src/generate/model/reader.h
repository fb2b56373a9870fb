#pragma once

#include <exception>
#include <map>

#include "generate/model/decoder.h"

namespace tensorgraft {

/// Feeds tokens to a decoder. Each text gets the logits that it would get alone, with its prompt in one run
/// and then a token in each. Texts, proposals and the parts of a prompt share or split runs only where that
/// makes no difference.
class Reader {
 public:
  Reader(const Graph& graph, const GeneratorOptions& options);

  struct Feed : RowFeed {
    bool is_prompt = false;  ///< Whether the tokens are part of the prompt.
  };

  struct Answer {
    /// Empty if there is an error, or if the sequence has been emptied to read its prompt in one run.
    std::span<const float> logits;
    Tensor owner;
    std::exception_ptr error;
  };

  /// Adds each feed's tokens to its sequence. It throws only when the calling thread's work is stopped.
  std::vector<Answer> feed(const std::vector<Feed>& feeds);

  /// Whether a prompt may be read in parts, and so whether one text's keys can serve another.
  bool reads_in_parts() const { return reading_ != Reading::kWholePrompt; }

  /// Whether texts of about this length share a run only if they are equally long.
  bool needs_equal_lengths(int64_t length);

  /// How often `feed` has run the model, trials apart.
  int64_t runs() const { return runs_; }

  Decoder& decoder() const { return *decoder_; }

 private:
  enum class Reading { kAnyParts, kSingleTokens, kWholePrompt };
  enum class Form { kPacked, kWithGaps, kEven };

  /// What feeds must have in common to share a run.
  struct Kind {
    Form form;
    int64_t width = 0;
    int64_t past = 0;
    int64_t source_length = 0;
    std::string choices;
    size_t loner = 0;

    auto operator<=>(const Kind& other) const = default;
  };

  std::optional<Kind> kind_of(const Feed& feed, size_t index);
  /// The room for which the model is tried, when a text has `end` entries.
  int64_t room_for(int64_t end) const;
  bool allows(Form form, int64_t end);
  void feed_together(Form form, const std::vector<RowFeed>& feeds, const std::vector<Answer*>& answers);
  Answer feed_alone(const Feed& feed);
  Tensor read_up_to(Sequence& sequence, int64_t end, bool is_prompt);

  std::unique_ptr<Decoder> decoder_;
  Reading reading_ = Reading::kAnyParts;
  std::map<std::pair<Form, int64_t>, bool> is_allowed_;
  /// False once a switch has turned out to follow the size of the cache and not the length of the text.
  bool rereads_ = true;
  int64_t runs_ = 0;
};

}  // namespace tensorgraft
