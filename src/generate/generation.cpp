#include "generate/generation.h"

#include <algorithm>

#include "core/fail.h"
#include "core/keyed_random.h"
#include "core/threads/threads.h"
#include "tensorgraft/custom.h"

namespace tensorgraft {
namespace {

/// The last new token is never read, so it needs no position.
Tokens limits_of(const std::vector<Tokens>& prompts, int64_t most, std::optional<int64_t> positions) {
  Tokens limits;
  for (const Tokens& prompt : prompts)
    limits.push_back(positions ? std::min(most, *positions - std::ssize(prompt) + 1) : most);
  return limits;
}

Tokens likeliest(const Tensor& logits, int threads) {
  const int64_t count = logits.shape()[0];
  const std::vector<Tensor> found =
      call_operator({"top_p_candidates", kSpeculativeDomain},
                    {logits, Tensor::zeros(DType::kFloat32, {count}), Tensor::zeros(DType::kInt32, {count})},
                    {{"candidates_len", int64_t{1}}, {"max_seq_len", int64_t{1}}}, threads);
  for (const int32_t length : found[2].data<int32_t>()) {
    if (length == 0) fail("the model's logits are not finite");
  }
  const std::span<const int64_t> tokens = found[1].data<int64_t>();
  return {tokens.begin(), tokens.end()};
}

}  // namespace

Generation::State::State(std::shared_ptr<const Decoder> target, std::shared_ptr<const Decoder> draft,
                         const std::vector<Tokens>& prompts, const GenerateOptions& options)
    : target_(std::move(target)),
      draft_(std::move(draft)),
      options_(options),
      rows_(std::ssize(prompts)),
      texts_(prompts),
      batch_(prompts, limits_of(prompts, options.max_new_tokens, target_->layout.positions), options,
             target_->session.threads()),
      policy_(draft_ ? draft_->layout.weight_bytes / std::max(target_->layout.weight_bytes, 1.0) : 0,
              options.draft_tokens),
      target_run_(*target_, rows_),
      proposed_from_(rows_) {
  if (draft_) draft_run_.emplace(*draft_, rows_);
  progress.tokens.resize(rows_);
  progress.endings.assign(rows_, options.max_new_tokens == 0 ? Ending::kLength : Ending::kNotYet);
}

bool Generation::State::is_done() const {
  return std::find(progress.endings.begin(), progress.endings.end(), Ending::kNotYet) ==
         progress.endings.end();
}

double Generation::State::uniform(Use use, Place place) const {
  return keyed_uniform({options_.seed, static_cast<uint64_t>(use), static_cast<uint64_t>(place.row),
                        progress.tokens[place.row].size() + place.ahead});
}

int64_t Generation::State::sample(std::span<const float> logits, Place place, bool is_draft) {
  Distribution probs = distribution_of(logits, options_.temperature, options_.top_p);
  std::vector<Distribution>& proposed_from = proposed_from_[place.row];
  if (is_draft) return draw(proposed_from.emplace_back(std::move(probs)), uniform(Use::kProposing, place));
  // For a proposal that was certain, as an n-gram's is, rejection sampling comes to drawing and comparing.
  if (place.ahead >= std::ssize(proposed_from)) return draw(probs, uniform(Use::kDrawing, place));
  return accept_or_redraw(batch_.drafted(place.row)[place.ahead + 1], proposed_from[place.ahead], probs,
                          uniform(Use::kAccepting, place), uniform(Use::kDrawing, place));
}

Tokens Generation::State::choose(const Tensor& logits, const std::vector<Place>& places, bool is_draft) {
  const int threads = target_->session.threads();
  if (options_.temperature == 0) return likeliest(logits, threads);
  const int64_t size = logits.shape()[1];
  Tokens tokens(places.size());
  Threads(threads).for_ranges(std::ssize(places), 20 * size, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i)
      tokens[i] = sample(logits.data<float>().subspan(i * size, size), places[i], is_draft);
  });
  return tokens;
}

int64_t Generation::State::proposals_wanted() {
  if (options_.drafts == Drafts::kNone) return 0;
  int64_t live = 0;
  int64_t longest = 0;
  for (int64_t row = 0; row < rows_; ++row) {
    if (!batch_.is_live(row)) continue;
    ++live;
    longest = std::max(longest, std::ssize(texts_[row]));
  }
  int64_t most = options_.back_off ? policy_.proposals(live) : options_.draft_tokens;
  for (const Decoder* decoder : {target_.get(), draft_.get()}) {
    if (decoder != nullptr && decoder->layout.positions)
      most = std::min(most, *decoder->layout.positions - longest);
  }
  return most;
}

void Generation::State::propose_by_model(int64_t most) {
  batch_.begin_drafting(most);
  Tokens latest(rows_);
  for (int64_t ahead = 0;; ++ahead) {
    std::vector<RowFeed> feeds(rows_);
    std::vector<Place> places;
    for (int64_t row = 0; row < rows_; ++row) {
      if (!batch_.is_drafting(row)) continue;
      feeds[row] = {
          ahead == 0 ? std::span(texts_[row]).subspan(draft_run_->length(row)) : std::span(&latest[row], 1),
          1};
      places.push_back({row, ahead});
    }
    if (places.empty()) break;
    const Tokens tokens = choose(draft_run_->feed(feeds), places, /*is_draft=*/true);
    for (size_t i = 0; i < places.size(); ++i) latest[places[i].row] = tokens[i];
    batch_.add_proposals(tokens);
  }
  batch_.end_drafting();
}

std::vector<Tokens> Generation::State::step() {
  const bool is_prefill = progress.steps == 0;
  if (!is_prefill) {
    const int64_t most = proposals_wanted();
    most <= 0 ? batch_.propose_nothing() : draft_ ? propose_by_model(most) : batch_.propose_ngrams(most);
  }
  std::vector<RowFeed> feeds(rows_);
  std::vector<Place> places;
  std::vector<Tokens> proposals(rows_);
  for (int64_t row = 0; row < rows_; ++row) {
    if (!batch_.is_live(row)) continue;
    feeds[row] =
        is_prefill ? RowFeed{texts_[row], 1} : RowFeed{batch_.drafted(row), std::ssize(batch_.drafted(row))};
    if (!is_prefill) proposals[row].assign(feeds[row].tokens.begin() + 1, feeds[row].tokens.end());
    for (int64_t ahead = 0; ahead < feeds[row].wanted; ++ahead) places.push_back({row, ahead});
  }
  std::vector<BatchState::Verdict> verdicts =
      batch_.verify(choose(target_run_.feed(feeds), places, /*is_draft=*/false));

  std::vector<Tokens> gained(rows_);
  int64_t accepted = 0;
  int64_t judged = 0;
  for (int64_t row = 0; row < rows_; ++row) {
    const Tokens& tokens = gained[row] = std::move(verdicts[row].tokens);
    if (tokens.empty()) continue;
    const Tokens& proposed = proposals[row];
    accepted += std::mismatch(proposed.begin(), proposed.end(), tokens.begin(), tokens.end()).first -
                proposed.begin();
    judged += std::min(std::ssize(proposed), std::ssize(tokens));
    progress.proposed += std::ssize(proposed);
    progress.endings[row] = verdicts[row].ending;
    for (Tokens* text : {&texts_[row], &progress.tokens[row]})
      text->insert(text->end(), tokens.begin(), tokens.end());
    const int64_t kept = batch_.is_live(row) ? std::ssize(texts_[row]) - 1 : 0;
    target_run_.roll_back(row, kept);
    if (draft_run_) draft_run_->roll_back(row, kept);
    proposed_from_[row].clear();
  }
  policy_.record(accepted, judged);
  progress.accepted += accepted;
  ++progress.steps;
  return gained;
}

bool Generation::is_done() const { return state_->is_done(); }
const GenerationProgress& Generation::progress() const { return state_->progress; }

std::vector<Tokens> Generation::step() {
  if (state_->failure) std::rethrow_exception(state_->failure);
  if (is_done()) return std::vector<Tokens>(progress().tokens.size());
  try {
    return state_->step();
  } catch (...) {
    state_->failure = std::current_exception();
    throw;
  }
}

}  // namespace tensorgraft
