// BeamSearch and WhisperBeamSearch.

#include <algorithm>
#include <cmath>

#include "core/threads/watch.h"
#include "ops/fused/attention_parts.h"
#include "ops/microsoft/search/search.h"
#include "ops/registry.h"

namespace tensorgraft {
namespace {

struct Candidate {
  float score;
  int64_t source;
  int32_t token;
};

/// Puts an entry into a list of at most `most`, sorted by falling score, behind those that tie with it.
template <class Entry>
void keep_best(std::vector<Entry>& best, Entry entry, int64_t most) {
  if (std::ssize(best) == most) {
    if (!(entry.score > best.back().score)) return;
    best.pop_back();
  }
  pace(most);
  const auto place =
      std::ranges::find_if(best, [&](const Entry& other) { return entry.score > other.score; });
  best.insert(place, std::move(entry));
}

class BeamSearch {
 public:
  explicit BeamSearch(KernelCall& k)
      : k_(&k),
        search_(k, setting(k, "temperature", 1.0F, 0.0F)),
        beams_(setting<int32_t>(k, "num_beams", 0, 1)),
        returned_(setting<int32_t>(k, "num_return_sequences", 0, 1)),
        length_penalty_(setting(k, "length_penalty", 1.0F, -INFINITY)),
        rows_(search_.texts().size()),
        totals_(rows_.size()) {
    constexpr int64_t kMostBeams = 128;
    if (beams_ > kMostBeams) fail("num_beams must be at most {} but is {}", kMostBeams, beams_);
    if (returned_ > beams_) fail("cannot return {} sequences from {} beams", returned_, beams_);
    refuse(k, setting<int32_t>(k, "logits_processor", 0, 0) != 0, "a logits_processor other than 0");
    refuse(k, named_input(k, "extra_decoding_ids").defined(), "extra_decoding_ids");
    refuse(k, k.has_output(2), "the output scores");
    refuse(k, k.has_output(3), "the output cross_qk");
    refuse(k, k.has_output(4), "the output non_speech_probs");
  }

  void run() {
    while (search_.length() < search_.max_length() && !std::ranges::all_of(rows_, &Row::is_done)) step();
    std::vector<Text> texts;
    std::vector<float> scores;
    for (size_t row = 0; row < rows_.size(); ++row) {
      for (int64_t beam = 0; beam < beams_ && !rows_[row].is_done; ++beam)
        finish(rows_[row], row * beams_ + beam, totals_[row * beams_ + beam]);
      for (const Finished& each : std::span(rows_[row].finished).first(returned_)) {
        texts.push_back(each.text);
        scores.push_back(each.score);
      }
    }
    const Shape shape = {std::ssize(rows_), returned_};
    search_.write(texts, shape);
    k_->set_output(1, Tensor::of(shape, scores));
  }

 private:
  struct Finished {
    float score;
    Text text;
  };
  /// One input of the batch.
  struct Row {
    std::vector<Finished> finished;
    bool is_done = false;
  };

  float for_length(float total) const {
    return total / std::pow(static_cast<float>(search_.length()), length_penalty_);
  }

  void finish(Row& row, size_t text, float total) {
    keep_best(row.finished, {for_length(total), search_.texts()[text]}, beams_);
  }

  /// Twice as many as there are beams, since each beam may end. At first an input has one text, which stands
  /// for all its beams, and the others start too low to be chosen while that has any token left.
  std::vector<Candidate> candidates(const Search::Scores& scores, int64_t row) const {
    constexpr float kHandicap = -1e9;
    const bool has_one_text = scores.size() == rows_.size();
    if (scores[0].size() < 2) fail("a beam search needs a vocabulary of at least two tokens");
    std::vector<Candidate> best;
    for (int64_t beam = 0; beam < beams_; ++beam) {
      const int64_t source = has_one_text ? row : row * beams_ + beam;
      const float total = has_one_text && beam > 0 ? kHandicap : totals_[source];
      int32_t token = 0;
      for (const float score : scores[source]) keep_best(best, {total + score, source, token++}, 2 * beams_);
    }
    return best;
  }

  void step() {
    const Search::Scores scores = search_.score(true);
    std::vector<Candidate> next;
    for (int64_t index = 0; index < std::ssize(rows_); ++index) {
      Row& row = rows_[index];
      const size_t full = (index + 1) * beams_;
      if (row.is_done) {
        next.resize(full, {0, index * std::ssize(scores) / std::ssize(rows_), search_.padding()});
        continue;
      }
      const std::vector<Candidate> best = candidates(scores, index);
      for (int64_t rank = 0; next.size() < full; ++rank) {
        if (best[rank].token != search_.end()) {
          next.push_back(best[rank]);
        } else if (rank < beams_) {
          finish(row, best[rank].source, best[rank].score);
        }
      }
      row.is_done =
          std::ssize(row.finished) == beams_ &&
          (k_->get_bool("early_stopping") || row.finished.back().score >= for_length(best[0].score));
    }
    Ints sources;
    Text tokens;
    totals_.clear();
    for (const Candidate& each : next) {
      totals_.push_back(each.score);
      sources.push_back(each.source);
      tokens.push_back(each.token);
    }
    search_.extend(std::move(sources), tokens);
  }

  KernelCall* k_;
  Search search_;
  int64_t beams_;
  int64_t returned_;
  float length_penalty_;
  std::vector<Row> rows_;
  std::vector<float> totals_;  ///< The sum of the scores of each text's tokens.
};

Op beam_search_op(const char* type, int model_type) {
  return search_op(type, model_type).attribute("early_stopping", 0).reference([](KernelCall& k) {
    BeamSearch(k).run();
  });
}

}  // namespace

void add_beam_search(Registry& registry) {
  const std::string inputs =
      "input_ids max_length min_length? num_beams num_return_sequences length_penalty? repetition_penalty? "
      "vocab_mask? prefix_vocab_mask? attention_mask? decoder_input_ids? logits_processor?";
  registry.add(beam_search_op("BeamSearch", 0).inputs(inputs).outputs("sequences sequences_scores?", 3));
  registry.add(beam_search_op("WhisperBeamSearch", 2)
                   .inputs(inputs + " cross_qk_layer_head? extra_decoding_ids? temperature?")
                   .outputs("sequences sequences_scores?", 5));
}

}  // namespace tensorgraft
