#include "generate/model/prefixes.h"

#include <algorithm>
#include <cstring>

namespace tensorgraft {
namespace {

/// Each new prompt is compared with so many.
constexpr size_t kMostTexts = 256;
constexpr int64_t kLeastDefaultBytes = int64_t{128} << 20;

bool are_equal(const Feeds& first, const Feeds& second) {
  return std::ranges::equal(first, second, [](const auto& one, const auto& other) {
    const Tensor& a = one.second.tensor();
    const Tensor& b = other.second.tensor();
    return one.first == other.first && a.dtype() == b.dtype() && a.dtype() != DType::kString &&
           a.shape() == b.shape() && std::memcmp(a.bytes(), b.bytes(), a.byte_size()) == 0;
  });
}

/// How many of the tokens have their entries in the sequence.
int64_t common_length(const Sequence& sequence, std::span<const int64_t> tokens) {
  const std::span<const int64_t> read = std::span(sequence.tokens).first(sequence.length());
  return std::ranges::mismatch(read, tokens).in1 - read.begin();
}

bool has_ended(const std::shared_ptr<Sequence>& sequence) { return sequence.use_count() == 1; }

}  // namespace

Prefixes::Prefixes(const Reader& reader, std::optional<int64_t> most_bytes)
    : store_(&reader.decoder().session.store()),
      source_store_(&reader.decoder().session.source_store()),
      is_on_(most_bytes != 0),
      shares_tokens_(reader.reads_in_parts()),
      keeps_latest_(!most_bytes) {
  const DecoderLayout& layout = reader.decoder().layout;
  const int64_t bytes =
      most_bytes.value_or(std::max(kLeastDefaultBytes, static_cast<int64_t>(layout.weight_bytes)));
  // A source is usually far longer than its text.
  source_store_->set_usual_bytes(layout.has_source ? bytes / 4 * 3 : 0);
  store_->set_usual_bytes(bytes - source_store_->usual_bytes());
}

std::shared_ptr<Sequence> Prefixes::find(std::span<const int64_t> prompt, const Feeds* inputs) {
  prompt = prompt.first(shares_tokens_ ? std::max<int64_t>(0, std::ssize(prompt) - kLeastPart) : 0);
  auto best = recent_.end();
  int64_t longest = inputs != nullptr ? -1 : kLeastPart - 1;
  for (auto text = recent_.begin(); text != recent_.end(); ++text) {
    const int64_t length = (*text)->choices.have_changed ? 0 : common_length(**text, prompt);
    if (length <= longest || (inputs != nullptr && !are_equal(*inputs, *(*text)->encoding->inputs))) continue;
    best = text;
    longest = length;
  }
  if (best == recent_.end()) return inputs != nullptr ? nullptr : std::make_shared<Sequence>();
  recent_.splice(recent_.begin(), recent_, best);
  const Sequence& found = **best;
  if (longest < kLeastPart) longest = 0;
  return std::make_shared<Sequence>(Sequence{{prompt.begin(), prompt.begin() + longest},
                                             found.entries.prefix(longest),
                                             found.encoding,
                                             found.source.prefix(found.source.length()),
                                             longest > 0 ? found.choices : Choices()});
}

void Prefixes::add(const std::shared_ptr<Sequence>& sequence) {
  if (!is_on_ || (!shares_tokens_ && !sequence->encoding)) return;
  recent_.push_front(sequence);
  if (recent_.size() > kMostTexts) recent_.pop_back();
}

void Prefixes::remember(std::shared_ptr<Sequence> sequence) {
  const bool is_of_use =
      shares_tokens_ && !sequence->choices.have_changed && sequence->length() >= kLeastPart;
  sequence->roll_back(is_of_use ? sequence->length() : 0);
  sequence->entries.copy = sequence->source.copy = {};
  std::erase_if(recent_, [&](const std::shared_ptr<Sequence>& other) {
    return other == sequence || (has_ended(other) && other->encoding == sequence->encoding &&
                                 common_length(*other, sequence->tokens) == other->length());
  });
  if (is_of_use || sequence->encoding) add(sequence);
  latest_source_bytes_ = source_store_->bytes_to_reserve(CachedRow(), sequence->source.length());
}

int64_t Prefixes::encoding_bytes() const {
  size_t bytes = 0;
  for (const std::shared_ptr<Sequence>& text : recent_) {
    if (!text->encoding) break;
    for (const auto& input : *text->encoding->inputs) bytes += input.second.tensor().byte_size();
    if (text->encoding->hidden.defined()) bytes += text->encoding->hidden.byte_size();
  }
  return static_cast<int64_t>(bytes);
}

int64_t Prefixes::used_bytes() const {
  return store_->used_bytes() + source_store_->used_bytes() + encoding_bytes();
}

void Prefixes::forget(int64_t entry_bytes, int64_t source_bytes, bool spares_latest) {
  const auto has_too_many_entries = [&] {
    return store_->used_bytes() + entry_bytes > store_->usual_bytes();
  };
  const auto has_too_many_sources = [&] {
    return source_store_->used_bytes() + encoding_bytes() + source_bytes > source_store_->usual_bytes();
  };
  for (auto text = recent_.end();
       text != recent_.begin() && (has_too_many_entries() || has_too_many_sources());) {
    if (!has_ended(*--text) || (spares_latest && text == recent_.begin())) continue;
    // Its start is the part that other prompts are likeliest to share.
    Sequence& sequence = **text;
    while (sequence.length() > 0 && has_too_many_entries())
      sequence.roll_back((sequence.length() - 1) / PieceStore::kPieceLength * PieceStore::kPieceLength);
    if (sequence.encoding ? has_too_many_sources() : sequence.length() == 0) text = recent_.erase(text);
  }
}

void Prefixes::make_room(const std::vector<Reader::Feed>& feeds) {
  int64_t bytes = 0;
  for (const Reader::Feed& feed : feeds)
    bytes +=
        store_->bytes_to_reserve(feed.sequence->entries, feed.sequence->length() + std::ssize(feed.tokens));
  if (bytes > 0) forget(bytes, 0, /*spares_latest=*/false);
}

void Prefixes::make_room_for_source() { forget(0, latest_source_bytes_, /*spares_latest=*/false); }

void Prefixes::tidy(bool is_idle) {
  forget(0, 0, keeps_latest_);
  if (!is_idle) return;
  store_->compact();
  source_store_->compact();
}

}  // namespace tensorgraft
