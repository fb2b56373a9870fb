#include "generate/model/reader.h"

#include <algorithm>
#include <bit>

#include "core/arrays/dtypes.h"
#include "core/threads/watch.h"
#include "generate/graph/merged_decoder.h"
#include "generate/model/trials.h"
#include "ir/clone.h"

namespace tensorgraft {
namespace {

/// So many tokens repay a pass over the weights by themselves. Run apart, they leave the other texts' run at
/// sizes for which the model is already bound.
constexpr int64_t kLoneWidth = 64;

/// The choices that hold for one of a run's rows.
std::string choices_in(const DecoderLayout& layout, const Outputs& outputs, size_t row, size_t rows,
                       bool with_floats = true) {
  std::string bytes;
  for (const ChoiceOutput& choice : layout.choices) {
    const Tensor& chosen = outputs.tensor(choice.name);
    if (!with_floats && is_float(chosen.dtype())) continue;
    const size_t size = chosen.byte_size() / (choice.is_for_each_row ? rows : 1);
    bytes.append(reinterpret_cast<const char*>(chosen.bytes()) + (choice.is_for_each_row ? row * size : 0),
                 size);
  }
  return bytes;
}

}  // namespace

Reader::Reader(const Graph& graph, const GeneratorOptions& options) {
  std::shared_ptr<Model> model = clone(graph.model());
  const bool is_merged = find_input(model->main, kBranchInput) != nullptr;
  try {
    decoder_ = std::make_unique<Decoder>(std::move(model), options, /*keeps_branches=*/false);
  } catch (const Error&) {
    // Its half with a cache may not run on an empty one.
    if (!is_merged || options.encoder) throw;
    Watch::check();
  }
  if (decoder_) {
    const DecoderLayout& layout = decoder_->layout;
    const bool may_split = !layout.mixes_tokens && !layout.has_hidden_choices;
    // GroupQueryAttention hides later tokens itself. Any other decoder may have been traced with one token.
    const bool is_causal =
        !is_merged && !layout.takes_one_token && std::ranges::all_of(layout.states, &StatePorts::closes_gaps);
    if (may_split && (is_causal || reads_several_tokens(*decoder_))) return;
    const bool takes_prompts = !may_split && !is_merged && !layout.has_source && !layout.takes_one_token;
    reading_ = takes_prompts ? Reading::kWholePrompt : Reading::kSingleTokens;
    if (!is_merged || layout.has_source || (may_split && allows(Form::kPacked, 1))) return;
  }
  decoder_.reset();
  is_allowed_.clear();
  decoder_ = std::make_unique<Decoder>(clone(graph.model()), options, /*keeps_branches=*/true);
  reading_ = Reading::kWholePrompt;
}

int64_t Reader::room_for(int64_t end) const {
  constexpr uint64_t kLeastTried = 256;
  const auto doubled = static_cast<int64_t>(std::max(kLeastTried, std::bit_ceil(static_cast<uint64_t>(end))));
  return std::min(doubled, decoder_->layout.positions.value_or(INT64_MAX));
}

bool Reader::allows(Form form, int64_t end) {
  const bool is_packed = form == Form::kPacked;
  const DecoderLayout& layout = decoder_->layout;
  if (is_packed ? !decoder_->session.can_pack() || layout.inputs.contains(kEncodedInput)
                : !layout.inputs.contains("attention_mask"))
    return false;
  const int64_t room = room_for(end);
  const auto known = is_allowed_.find({form, room});
  if (known != is_allowed_.end()) return known->second;
  const bool is_allowed = ignores_room(*decoder_, room, is_packed);
  return is_allowed_[{form, room}] = is_allowed;
}

bool Reader::needs_equal_lengths(int64_t length) {
  const DecoderLayout& layout = decoder_->layout;
  return !layout.has_hidden_choices && !layout.mixes_tokens && !layout.has_fixed_batch &&
         !allows(Form::kPacked, length) && !allows(Form::kWithGaps, length);
}

/// Nothing if the feed must have runs of its own, as the model was meant to be run.
std::optional<Reader::Kind> Reader::kind_of(const Feed& feed, size_t index) {
  const DecoderLayout& layout = decoder_->layout;
  const Sequence& sequence = *feed.sequence;
  const int64_t width = std::ssize(feed.tokens);
  const int64_t end = sequence.length() + width;
  const Choices& choices = sequence.choices;
  if (layout.has_hidden_choices || layout.mixes_tokens) return std::nullopt;
  if (!layout.choices.empty() && (!choices.are_steady || choices.length > sequence.length() + 1))
    return std::nullopt;
  if (reading_ == Reading::kWholePrompt ? feed.is_prompt || width > 1
                                        : reading_ == Reading::kAnyParts && width >= kLoneWidth)
    return std::nullopt;

  Kind kind = {.choices = choices.bytes.value_or(""), .loner = layout.has_fixed_batch ? index : 0};
  const bool stops_at_source_end =
      decoder_->session.knows_source_ends() || layout.inputs.contains("encoder_attention_mask");
  if (layout.has_source && (!stops_at_source_end || layout.inputs.contains(kEncodedInput)))
    kind.source_length = std::ssize(sequence.encoding->mask);
  if ((width == 1 || !layout.has_fixed_batch) && allows(Form::kPacked, end)) {
    kind.form = Form::kPacked;
    return kind;
  }
  if (width > 1 && reading_ == Reading::kSingleTokens) return std::nullopt;
  kind.width = width;
  kind.form = sequence.length() > 0 && allows(Form::kWithGaps, end) ? Form::kWithGaps : Form::kEven;
  if (kind.form == Form::kEven) kind.past = sequence.length();
  return kind;
}

/// Gives no answers, and leaves the sequences as they were, unless each gets the logits that it would get
/// alone.
void Reader::feed_together(Form form, const std::vector<RowFeed>& feeds,
                           const std::vector<Answer*>& answers) {
  const bool is_packed = form == Form::kPacked;
  int64_t end = 0;
  size_t rows = 0;
  for (const RowFeed& feed : feeds) {
    end = std::max(end, feed.sequence->length() + std::ssize(feed.tokens));
    rows += is_packed ? feed.tokens.size() : 1;
  }
  // While the sizes stay the same from step to step, the engine need not bind the model again. Packed
  // attention stops at each row's end, but a gap is worked through.
  if (form != Form::kEven) end = std::min(round_up(end, is_packed ? 256 : 32), room_for(end));
  const Decoder::Result result =
      decoder_->run({feeds, end - (is_packed ? 1 : std::ssize(feeds[0].tokens)), is_packed});

  ++runs_;

  // A choice that is the same for a shorter text and for a longer one holds for those between.
  bool is_valid = true;
  size_t row = 0;
  for (const RowFeed& feed : feeds) {
    Choices& own = feed.sequence->choices;
    for (size_t i = 0; i < (is_packed ? feed.tokens.size() : 1) && !decoder_->layout.choices.empty(); ++i) {
      if (choices_in(decoder_->layout, result.outputs, row++, rows) != own.bytes)
        is_valid = own.are_steady = false;
    }
  }
  if (!is_valid) return;
  std::span<const float> logits = result.logits.data<float>();
  for (size_t i = 0; i < feeds.size(); ++i) {
    feeds[i].sequence->entries.extend(std::ssize(feeds[i].tokens));
    *answers[i] = {logits.first(feeds[i].wanted * decoder_->vocabulary_size), result.logits};
    logits = logits.subspan(answers[i]->logits.size());
  }
}

/// In one run. Gives nothing if the prompt must start again.
Tensor Reader::read_up_to(Sequence& sequence, int64_t end, bool is_prompt) {
  const DecoderLayout& layout = decoder_->layout;
  const auto read = [&] {
    ++runs_;
    return decoder_->extend({&sequence, std::span(sequence.tokens).first(end).subspan(sequence.length())});
  };
  const bool has_keys = sequence.length() > 0;
  const Decoder::Result result = read();
  Choices& own = sequence.choices;
  Choices now = {choices_in(layout, result.outputs, 0, 1), choices_in(layout, result.outputs, 0, 1, false),
                 end};
  now.are_steady = !has_keys || own.bytes == now.bytes;
  now.have_changed = has_keys && (own.have_changed || !now.are_steady);
  const bool has_switched = has_keys && own.switches != now.switches;
  own = std::move(now);
  if (own.are_steady || reading_ == Reading::kSingleTokens) return result.logits;
  if (is_prompt) {
    sequence.roll_back(0);
    sequence.reads_whole = true;
    return {};
  }
  if (!has_switched || !rereads_) return result.logits;
  // Keys that one table has rotated mean nothing to queries from another, so the text is read again.
  sequence.entries.shorten(0);
  const Decoder::Result again = read();
  rereads_ = choices_in(layout, again.outputs, 0, 1, false) == own.switches;
  return again.logits;
}

Reader::Answer Reader::feed_alone(const Feed& feed) {
  Sequence& sequence = *feed.sequence;
  const int64_t all = std::ssize(sequence.tokens);
  const int64_t first_wanted = all + 1 - feed.wanted;
  const bool goes_singly =
      reading_ == Reading::kSingleTokens || (reading_ == Reading::kWholePrompt && sequence.length() > 0);
  Tensor logits(DType::kFloat32, {feed.wanted, decoder_->vocabulary_size});
  float* to = logits.data<float>().data();
  for (int64_t end = goes_singly ? sequence.length() + 1 : first_wanted; end <= all; ++end) {
    const Tensor part = read_up_to(sequence, end, feed.is_prompt);
    if (!part.defined()) return {};
    if (end >= first_wanted) to = std::ranges::copy(part.data<float>(), to).out;
  }
  return {logits.data<float>(), logits};
}

std::vector<Reader::Answer> Reader::feed(const std::vector<Feed>& feeds) {
  std::map<Kind, std::vector<size_t>> groups;
  for (size_t i = 0; i < feeds.size(); ++i) {
    Sequence& sequence = *feeds[i].sequence;
    sequence.tokens.resize(sequence.length());
    sequence.tokens.insert(sequence.tokens.end(), feeds[i].tokens.begin(), feeds[i].tokens.end());
    if (const std::optional<Kind> kind = kind_of(feeds[i], i)) groups[*kind].push_back(i);
  }
  std::vector<Answer> answers(feeds.size());
  for (const auto& [kind, members] : groups) {
    std::vector<RowFeed> some;
    std::vector<Answer*> theirs;
    for (const size_t i : members) {
      some.push_back(feeds[i]);
      theirs.push_back(&answers[i]);
    }
    try {
      feed_together(kind.form, some, theirs);
    } catch (const std::exception&) {
      // Alone, only those that are to blame will fail.
      Watch::check();
    }
  }
  for (size_t i = 0; i < feeds.size(); ++i) {
    try {
      if (answers[i].logits.empty()) answers[i] = feed_alone(feeds[i]);
    } catch (const std::exception&) {
      Watch::check();
      answers[i].error = std::current_exception();
    }
  }
  return answers;
}

}  // namespace tensorgraft
