#include "generate/model/decoder.h"

#include <algorithm>
#include <numeric>

#include "core/arrays/convert.h"
#include "core/fail.h"
#include "generate/graph/merged_decoder.h"
#include "generate/graph/wanted_logits.h"

namespace tensorgraft {

Decoder::Decoder(std::shared_ptr<Model> model, const GeneratorOptions& options, bool keeps_branches)
    : layout(prepare_decoder(*model, keeps_branches)),
      session(std::move(model), layout.states, options.session) {
  if (options.positions > 0)
    layout.positions = std::min(options.positions, layout.positions.value_or(INT64_MAX));
  // What a file declares for its logits is only a hint, and often a name.
  const int64_t token = 0;
  Sequence sequence = trial_sequence();
  vocabulary_size = extend({&sequence, {&token, 1}}).logits.shape()[1];
}

Sequence Decoder::trial_sequence() {
  Sequence sequence;
  if (!layout.has_source) return sequence;
  const int64_t length = layout.source_length.value_or(2);
  std::vector<Tensor> zeros;
  for (const SlotValue& pool : session.source_store().pools()) {
    const Shape& shape = pool.datum.tensor().shape();
    zeros.push_back(Tensor::zeros(pool.datum.dtype(), {1, shape[1], length, shape[3]}));
  }
  sequence.source = session.add_source(zeros);
  Encoding encoding = {.mask = Ints(length, 1)};
  if (const auto hidden = layout.inputs.find(kEncodedInput); hidden != layout.inputs.end()) {
    const Type& type = hidden->second;
    if (type.rank() != 3 || !type.shape->back().is_constant())
      fail(ErrorKind::kUnsupported, "input '{}' must be [batch,length,size] with a fixed size, but is {}",
           kEncodedInput, type.text());
    encoding.hidden = Tensor::zeros(type.dtype, {1, length, type.shape->back().value()});
  }
  sequence.encoding = std::make_shared<const Encoding>(std::move(encoding));
  return sequence;
}

void Decoder::offer(Feeds& feeds, const char* name, const Tensor& tensor) const {
  const auto input = layout.inputs.find(name);
  if (input != layout.inputs.end()) feeds.emplace(name, convert(tensor, input->second.dtype));
}

void Decoder::add_sources(const std::vector<const Sequence*>& rows, Feeds& feeds) const {
  const int64_t count = std::ssize(rows);
  int64_t length = 0;
  for (const Sequence* row : rows) length = std::max(length, std::ssize(row->encoding->mask));
  Ints mask(count * length);
  for (int64_t i = 0; i < count; ++i) std::ranges::copy(rows[i]->encoding->mask, mask.begin() + i * length);
  offer(feeds, "encoder_attention_mask", Tensor::of({count, length}, mask));

  Tensor hidden = rows[0]->encoding->hidden;
  if (!hidden.defined()) return;
  if (count > 1) {
    hidden = Tensor(hidden.dtype(), {count, length, hidden.shape()[2]});
    std::byte* to = hidden.bytes();
    for (const Sequence* row : rows)
      to = std::copy_n(row->encoding->hidden.bytes(), row->encoding->hidden.byte_size(), to);
  }
  feeds.emplace(kEncodedInput, hidden);
}

Decoder::Result Decoder::run(const Run& run) {
  const int64_t past = run.past;
  const int64_t width = run.is_packed ? 1 : std::ssize(run.feeds[0].tokens);
  StatefulSession::Window window = {{}, past, width, run.is_packed};
  std::vector<const Sequence*> rows;
  Ints ids;
  Ints positions;
  Ints wanted;
  for (const auto& [sequence, tokens, count] : run.feeds) {
    for (int64_t i = 0; i < std::ssize(tokens); ++i) {
      if (i % width == 0) {
        window.lanes.push_back({&sequence->entries, sequence->length() + i, &sequence->source});
        rows.push_back(sequence);
      }
      ids.push_back(tokens[i]);
      positions.push_back(sequence->length() + i);
      if (i >= std::ssize(tokens) - count) wanted.insert(wanted.end(), {std::ssize(rows) - 1, i % width});
    }
  }
  const int64_t batch = std::ssize(rows);
  Tensor mask = Tensor::zeros(DType::kInt64, {batch, past + width});
  for (int64_t row = 0; row < batch; ++row) {
    int64_t* flags = &mask.data<int64_t>()[row * (past + width)];
    const int64_t start = window.lanes[row].start;
    std::fill_n(flags, start, 1);
    std::fill_n(flags + (run.is_packed ? start : past), width, 1);
  }
  Ints places(width);
  std::iota(places.begin(), places.end(), past);

  Feeds feeds = {{kWantedInput, Tensor::of({std::ssize(wanted) / 2, 1, 2}, wanted)}};
  offer(feeds, "input_ids", Tensor::of({batch, width}, ids));
  offer(feeds, "position_ids", Tensor::of({batch, width}, positions));
  offer(feeds, "attention_mask", mask);
  offer(feeds, "cache_position", Tensor::of({width}, places));
  offer(feeds, kBranchInput, Tensor::of<bool>({1}, {past > 0}));
  if (layout.has_source) add_sources(rows, feeds);

  Outputs outputs = session.run(std::move(feeds), window);
  const Tensor logits = outputs.tensor("logits");
  if (logits.rank() != 3 || logits.shape()[2] == 0)
    fail(ErrorKind::kUnsupported, "output 'logits' must be [batch,tokens,vocabulary]");
  return {std::move(outputs),
          convert(logits, DType::kFloat32).reshaped({logits.shape()[0], logits.shape()[2]})};
}

Decoder::Result Decoder::extend(const RowFeed& feed) {
  Result result = run({{feed}, feed.sequence->length()});
  feed.sequence->entries.extend(std::ssize(feed.tokens));
  return result;
}

}  // namespace tensorgraft
