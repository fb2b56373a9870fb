#include "generate/stepper.h"

#include <algorithm>
#include <utility>

#include "core/fail.h"
#include "core/threads/watch.h"

namespace tensorgraft {
namespace {

/// A chunk holds up the other requests, so it is no longer than the products need to reach their full speed.
int64_t chunk_for(const GeneratorOptions& options) {
  return options.chunk_tokens > 0 ? options.chunk_tokens : options.session.device == "cpu" ? 256 : 2048;
}

/// An error in one request's part is that request's alone.
void attempt(Outcome& outcome, FunctionRef<void()> part) {
  try {
    part();
  } catch (const std::exception&) {
    Watch::check();
    outcome.error = std::current_exception();
  }
}

/// A step that was stopped, or proposals that were not accepted, may have left more in the cache.
void keep_only_text(Sequence& sequence, const Text& text) {
  sequence.roll_back(std::mismatch(sequence.tokens.begin(), sequence.tokens.end(), text.tokens.begin(),
                                   text.tokens.end() - 1)
                         .first -
                     sequence.tokens.begin());
}

}  // namespace

Stepper::Stepper(const Graph& target, const std::optional<Graph>& draft, const GeneratorOptions& options)
    : target_(target, options),
      chunk_(chunk_for(options)),
      threads_(target_.reader.decoder().session.threads()) {
  Decoder& decoder = target_.reader.decoder();
  if (decoder.layout.has_source != options.encoder.has_value()) {
    fail("{}", options.encoder ? "there is an encoder, but the decoder reads nothing of its result"
                               : "the decoder reads an encoder's result; give the encoder too");
  }
  if (options.encoder) encoder_.emplace(target, decoder, options);
  if (!draft) return;
  const Decoder& small = draft_.emplace(*draft, options).reader.decoder();
  if (small.layout.has_source) fail(ErrorKind::kUnsupported, "a draft model cannot have an encoder");
  if (small.vocabulary_size != decoder.vocabulary_size)
    fail("the draft's vocabulary has {} tokens but the target's has {}", small.vocabulary_size,
         decoder.vocabulary_size);
}

std::optional<double> Stepper::draft_cost() const {
  if (!draft_) return std::nullopt;
  return draft_->reader.decoder().layout.weight_bytes /
         std::max(target_.reader.decoder().layout.weight_bytes, 1.0);
}

std::vector<Reader::Answer> Stepper::Cached::feed(const std::vector<Reader::Feed>& feeds) {
  prefixes.make_room(feeds);
  return reader.feed(feeds);
}

void Stepper::begin(Work& work) {
  std::shared_ptr<Sequence> sequence = target_.prefixes.find(work.text.tokens, work.inputs.get());
  if (!sequence) {
    target_.prefixes.make_room_for_source();
    sequence = std::make_shared<Sequence>(encoder_->encode(work.inputs));
  }
  work.cached_tokens = sequence->length();
  work.sequence = std::move(sequence);
}

std::span<const int64_t> Stepper::next_part(const Cached& model, const Sequence& sequence,
                                            const Text& text) const {
  const std::span<const int64_t> rest = std::span(text.tokens).subspan(sequence.length());
  const int64_t of_prompt = static_cast<int64_t>(text.prompt_size) - sequence.length();
  if (!model.reader.reads_in_parts() || sequence.reads_whole)
    return of_prompt > 0 ? rest.first(of_prompt) : rest;
  return std::ssize(rest) < chunk_ + std::min(chunk_, kLeastPart) ? rest : rest.first(chunk_);
}

bool Stepper::lets_others_catch_up(const Work& work, const std::vector<Work*>& batch) {
  constexpr size_t kLongestWait = 16;
  const size_t size = work.text.tokens.size();
  return batch.size() > 1 && work.chooser.options().drafts == Drafts::kNone &&
         target_.reader.needs_equal_lengths(static_cast<int64_t>(size)) &&
         std::ranges::any_of(batch, [&](const Work* other) {
           return other->text.tokens.size() < size && other->text.tokens.size() + kLongestWait >= size;
         });
}

std::vector<Stepper::Turn> Stepper::plan(const std::vector<Work*>& batch, std::vector<Outcome>& outcomes) {
  std::vector<Turn> turns;
  // The earliest prompt always gets a chunk. Later ones may pass it if they fit into another, whole.
  const Tokens* earliest = nullptr;
  int64_t room = chunk_;
  for (size_t i = 0; i < batch.size(); ++i) {
    Work& work = *batch[i];
    const Tokens& tokens = work.text.tokens;
    const int64_t size = std::ssize(tokens);
    const bool is_prompt = work.text.added().empty();
    const bool would_pass = is_prompt && earliest != nullptr;
    const bool is_new = !work.sequence;
    if (is_prompt ? would_pass && room < std::min(size, kLeastPart) : lets_others_catch_up(work, batch))
      continue;
    if (is_new) attempt(outcomes[i], [&] { begin(work); });
    if (outcomes[i].error) continue;
    work.sequence->roll_back(size - 1);
    if (would_pass && !(is_new && encoder_)) {
      const int64_t done = work.sequence->length();
      const int64_t shared = std::ranges::mismatch(tokens, *earliest).in1 - tokens.begin();
      const bool gains_by_waiting =
          is_new && target_.prefixes.shares_tokens() && shared >= done + 2 * kLeastPart;
      if (size - done > room || gains_by_waiting) {
        // By the time its turn comes, more of it may have been read.
        if (is_new) work.sequence.reset();
        continue;
      }
      room -= size - done;
    }
    // An encoder holds up the others as a chunk does.
    if (is_new && encoder_) room = 0;
    if (is_prompt && earliest == nullptr) earliest = &tokens;
    if (is_new) target_.prefixes.add(work.sequence);
    const std::span<const int64_t> part = next_part(target_, *work.sequence, work.text);
    turns.push_back({&work, &outcomes[i], work.policy, {part.begin(), part.end()}, is_prompt});
  }
  return turns;
}

int64_t Stepper::proposals_wanted(Turn& turn, int64_t rows) const {
  const Work& work = *turn.work;
  const GenerateOptions& options = work.chooser.options();
  if (options.drafts == Drafts::kNone) return 0;
  const bool is_by_model = options.drafts == Drafts::kModel;
  // A text that is sampled with a draft model depends on the number of proposals, so that must not follow the
  // number of other requests.
  if (is_by_model && options.temperature > 0) rows = 1;
  int64_t most = options.back_off ? turn.policy.proposals(rows) : options.draft_tokens;
  most = std::min(most, work.chooser.limit() - std::ssize(work.text.added()) - 1);
  const std::optional<int64_t> positions =
      is_by_model ? draft_->reader.decoder().layout.positions : std::nullopt;
  return positions ? std::min(most, *positions - std::ssize(work.text.tokens) + 1) : most;
}

void Stepper::propose_by_model(std::vector<Turn*> turns) {
  for (const Turn* turn : turns) {
    Work& work = *turn->work;
    if (!work.draft_sequence) {
      work.draft_sequence =
          draft_->prefixes.find(std::span(work.text.tokens).first(work.text.prompt_size), nullptr);
      draft_->prefixes.add(work.draft_sequence);
    }
    keep_only_text(*work.draft_sequence, work.text);
  }
  while (!turns.empty()) {
    std::vector<Reader::Feed> feeds;
    for (const Turn* turn : turns) {
      Sequence& sequence = *turn->work->draft_sequence;
      const Text& text = turn->work->text;
      const Tokens& proposed = turn->proposals.tokens;
      feeds.push_back(
          {{&sequence, proposed.empty() ? next_part(*draft_, sequence, text) : std::span(proposed).last(1)},
           std::cmp_less(sequence.length(), text.prompt_size)});
    }
    const std::vector<Reader::Answer> answers = draft_->feed(feeds);
    threads_.for_ranges(std::ssize(turns), 4 * vocabulary_size(), [&](int64_t first, int64_t last) {
      for (int64_t i = first; i < last; ++i) {
        Turn& turn = *turns[i];
        const Work& work = *turn.work;
        // The target can do without the proposals of a draft that fails.
        Outcome trial = {.error = answers[i].error};
        if (!trial.error && work.draft_sequence->length() >= std::ssize(work.text.tokens)) {
          attempt(trial, [&] {
            if (!work.chooser.propose(answers[i].logits, work.text, turn.proposals)) turn.most_proposals = 0;
          });
        }
        if (trial.error) turn.most_proposals = 0;
      }
    });
    std::erase_if(
        turns, [](const Turn* turn) { return std::ssize(turn->proposals.tokens) >= turn->most_proposals; });
  }
}

void Stepper::commit(Turn& turn) {
  Work& work = *turn.work;
  const Tokens& tokens = turn.outcome->update.tokens;
  if (tokens.empty()) return;
  const Tokens& proposed = turn.proposals.tokens;
  const int64_t accepted = std::ranges::mismatch(proposed, tokens).in1 - proposed.begin();
  turn.outcome->counts = {turn.is_prompt && !work.sequence->reads_whole ? work.cached_tokens : 0,
                          std::ssize(proposed), accepted};
  work.policy = turn.policy;
  work.policy.record(accepted, std::min(std::ssize(proposed), std::ssize(tokens)));
  work.text.tokens.insert(work.text.tokens.end(), tokens.begin(), tokens.end());
  work.sequence->roll_back(std::ssize(work.text.tokens) - 1);
}

std::vector<Outcome> Stepper::step(const std::vector<Work*>& batch) {
  std::vector<Outcome> outcomes(batch.size());
  std::vector<Turn> turns = plan(batch, outcomes);
  std::vector<Turn*> drafting;
  for (Turn& turn : turns) {
    const Work& work = *turn.work;
    // Only a text that was being read again when a step was stopped has more.
    if (turn.is_prompt || turn.tokens.size() > 1) continue;
    turn.most_proposals = proposals_wanted(turn, std::ssize(turns));
    if (turn.most_proposals <= 0) continue;
    const GenerateOptions& options = work.chooser.options();
    if (options.drafts == Drafts::kModel) drafting.push_back(&turn);
    if (options.drafts == Drafts::kNgram)
      turn.proposals.tokens = ngram_proposals(work.text.tokens, options.ngram_size, turn.most_proposals);
  }
  propose_by_model(std::move(drafting));

  std::vector<Reader::Feed> feeds;
  for (Turn& turn : turns) {
    const Tokens& proposed = turn.proposals.tokens;
    turn.tokens.insert(turn.tokens.end(), proposed.begin(), proposed.end());
    feeds.push_back({{turn.work->sequence.get(), turn.tokens, std::ssize(proposed) + 1}, turn.is_prompt});
  }
  const std::vector<Reader::Answer> answers = target_.feed(feeds);
  threads_.for_ranges(std::ssize(turns), 4 * vocabulary_size(), [&](int64_t first, int64_t last) {
    for (int64_t i = first; i < last; ++i) {
      const Work& work = *turns[i].work;
      Outcome& outcome = *turns[i].outcome;
      outcome.error = answers[i].error;
      if (outcome.error || work.sequence->length() < std::ssize(work.text.tokens)) continue;
      attempt(outcome, [&] {
        outcome.update = work.chooser.choose(answers[i].logits, work.text, turns[i].proposals);
      });
    }
  });
  for (Turn& turn : turns) commit(turn);
  return outcomes;
}

void Stepper::retire(Work& work) {
  if (work.sequence) target_.prefixes.remember(std::move(work.sequence));
  if (work.draft_sequence) draft_->prefixes.remember(std::move(work.draft_sequence));
  work.inputs.reset();
}

int64_t Stepper::tidy(bool is_idle) {
  target_.prefixes.tidy(is_idle);
  if (draft_) draft_->prefixes.tidy(is_idle);
  return target_.prefixes.used_bytes() + (draft_ ? draft_->prefixes.used_bytes() : 0);
}

}  // namespace tensorgraft
