#include "ops/microsoft/search/searched_model.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "ir/block.h"
#include "ops/fused/attention_parts.h"
#include "ops/infer_types.h"
#include "ops/onnx/control/iteration.h"
#include "ops/onnx/movement/element_moves.h"

namespace tensorgraft {
namespace {

using Tensors = std::vector<Tensor>;

/// The element type, the rank and the fixed sizes that an input of a subgraph declares.
Type declared_type(const Value& input) {
  if (!input.declared || !input.declared->type.shape)
    fail(ErrorKind::kInvalidModel, "the subgraph's input '{}' must declare its type and shape", input.name);
  return any_one_of(input.declared->type);
}

/// The axis along which a cache has its rows. A decoder-only model's keys and values lie on one before it.
int row_axis(int rank) { return rank == 5 ? 1 : 0; }

Tensors run_subgraph(KernelCall& k, std::string_view name, const Tensors& feeds, size_t outputs) {
  check_body(k, name, feeds.size(), outputs);
  for (size_t i = 0; i < feeds.size(); ++i) {
    const Value& input = *k.body(name).inputs()[i];
    const Type type = declared_type(input);
    const auto fits = [](const Dim& declared, int64_t size) { return !differ(declared, size); };
    if (type.dtype != feeds[i].dtype() || !std::ranges::equal(*type.shape, feeds[i].shape(), fits))
      fail("the {}'s input '{}' is {} but would get {}", name, input.name, type.text(), describe(feeds[i]));
  }
  Tensors results;
  for (const Datum& result : k.run_body(name, {feeds.begin(), feeds.end()}))
    results.push_back(result.tensor());
  return results;
}

/// A cache of no tokens.
Tensor empty_cache(const Value& input, int64_t rows) {
  Dims shape = *declared_type(input).shape;
  if (shape.size() == 4 || shape.size() == 5) {
    shape[row_axis(static_cast<int>(shape.size()))] = rows;
    shape[shape.size() - 2] = 0;
    if (all_constant(shape)) return {input.declared->type.dtype, to_ints(shape)};
  }
  fail(ErrorKind::kInvalidModel, "the cache '{}' must declare its heads and their size, but is {}",
       input.name, input.declared->type.text());
}

/// Leaves each tensor with the rows at `sources`, out of `count`.
void take_rows(std::span<Tensor> tensors, const Ints& sources, int64_t count, const Threads& threads) {
  Ints same(count);
  std::iota(same.begin(), same.end(), 0);
  for (Tensor& tensor : tensors) {
    const int axis = row_axis(tensor.rank());
    if (tensor.rank() == 0 || tensor.shape()[axis] != count)
      fail("expected {} rows but a subgraph gave {}", count, describe(tensor));
    if (sources == same) continue;
    Shape shape = tensor.shape();
    shape[axis] = std::ssize(sources);
    const Tensor taken(tensor.dtype(), shape);
    const int64_t planes = axis == 0 ? 1 : shape[0];
    if (taken.size() > 0)
      take_blocks(tensor, planes, sources, tensor.size() / planes / count, taken, threads);
    tensor = taken;
  }
}

/// The last `count` elements of each text, as a matrix.
Tensor ends_of(const std::vector<Text>& texts, int64_t count) {
  Tensor ends(DType::kInt32, {std::ssize(texts), count});
  auto out = ends.data<int32_t>().begin();
  for (const Text& text : texts) out = std::copy(text.end() - count, text.end(), out);
  return ends;
}

Tensor whole(const std::vector<Text>& texts) { return ends_of(texts, std::ssize(texts[0])); }

std::vector<Text> rows_of(const Tensor& matrix, std::string_view name) {
  if (matrix.dtype() != DType::kInt32 || matrix.rank() != 2 || matrix.size() == 0)
    fail("{} must be int32 [batch, tokens] and not empty, but is {}", name, describe(matrix));
  std::vector<Text> rows;
  const std::span<const int32_t> all = matrix.data<int32_t>();
  for (auto row = all.begin(); row != all.end(); row += matrix.shape()[1])
    rows.emplace_back(row, row + matrix.shape()[1]);
  return rows;
}

/// The given mask, or one that hides the padding: all of it, or only what comes before a text.
std::vector<Text> mask_of(const KernelCall& k, const Tensor& given, bool hides_all_padding) {
  if (given.defined()) {
    if (given.shape() != k.input().shape())
      fail("attention_mask {} must have the shape of input_ids {}", describe(given), describe(k.input()));
    return rows_of(given, "attention_mask");
  }
  const int64_t padding = k.get_int("pad_token_id");
  std::vector<Text> mask = rows_of(k.input(), "input_ids");
  for (Text& row : mask) {
    bool has_begun = false;
    for (int32_t& entry : row) {
      has_begun = entry != padding || (has_begun && !hides_all_padding);
      entry = has_begun ? 1 : 0;
    }
  }
  return mask;
}

/// The decoder takes tokens, positions, a mask and its caches, and gives logits and the caches.
class DecoderOnly : public SearchedModel {
 public:
  DecoderOnly(KernelCall& k, const Tensor& mask)
      : k_(&k), prompts_(rows_of(k.input(), "input_ids")), mask_(mask_of(k, mask, true)) {}

  std::vector<Text> prompts() const override { return prompts_; }

  Tensor start() override {
    const int64_t padding = k_->get_int("pad_token_id");
    std::vector<Text> positions = prompts_;
    for (Text& row : positions) {
      int32_t count = 0;
      for (int32_t& entry : row) entry = entry == padding ? 0 : count++;
      next_positions_.push_back({count});
    }
    const Values& inputs = k_->body("decoder").inputs();
    for (size_t i = 3; i < inputs.size(); ++i)
      caches_.push_back(empty_cache(*inputs[i], std::ssize(prompts_)));
    return run(k_->node().body("init_decoder") != nullptr ? "init_decoder" : "decoder", whole(prompts_),
               positions);
  }

  Tensor advance(const std::vector<Text>& texts, const Ints& sources) override {
    take_rows(caches_, sources, std::ssize(mask_), k_->threads());
    const std::vector<Text> mask = std::exchange(mask_, {});
    std::vector<Text> positions;
    for (const int64_t source : sources) {
      mask_.emplace_back(mask[source]).push_back(1);
      positions.push_back(next_positions_[source]);
    }
    next_positions_ = positions;
    for (Text& position : next_positions_) ++position[0];
    return run("decoder", ends_of(texts, 1), positions);
  }

 private:
  Tensor run(std::string_view name, const Tensor& tokens, const std::vector<Text>& positions) {
    Tensors feeds = {tokens, whole(positions), whole(mask_)};
    feeds.insert(feeds.end(), caches_.begin(), caches_.end());
    const Tensors results = run_subgraph(*k_, name, feeds, 1 + caches_.size());
    caches_.assign(results.begin() + 1, results.end());
    return results[0];
  }

  KernelCall* k_;
  std::vector<Text> prompts_;
  std::vector<Text> mask_;
  std::vector<Text> next_positions_;
  Tensors caches_;
};

/// The decoder takes tokens, some of what the encoder took or made, its own caches, and as many for
/// cross-attention. An encoder that takes the decoder's first tokens also gives their logits, its hidden
/// states and both kinds of cache. Any other gives only the second kind.
class EncoderDecoder : public SearchedModel {
 public:
  EncoderDecoder(KernelCall& k, const Tensor& mask, const Tensor& forced_ids) : k_(&k), feeds_{k.input()} {
    const bool is_speech = k.get_int("model_type") == 2;
    if (!is_speech) feeds_.push_back(whole(mask_of(k, mask, false)));
    if (k.input().rank() == 0 || k.input().shape()[0] == 0)
      fail("the input {} has no rows", describe(k.input()));
    const int64_t batch = k.input().shape()[0];
    if (is_speech && forced_ids.defined()) {
      prompts_ = rows_of(forced_ids, "decoder_input_ids");
      if (std::ssize(prompts_) != batch)
        fail("decoder_input_ids {} must have {} rows", describe(forced_ids), batch);
    } else {
      const int64_t first = k.get_int("decoder_start_token_id");
      if (first < 0 || first > INT32_MAX)
        fail(ErrorKind::kInvalidModel, "decoder_start_token_id is {}", first);
      prompts_.assign(batch, {static_cast<int32_t>(first)});
    }
    owners_.resize(batch);
    std::iota(owners_.begin(), owners_.end(), 0);
  }

  std::vector<Text> prompts() const override { return prompts_; }

  Tensor start() override {
    const Block& decoder = k_->body("decoder");
    const size_t count = std::max<size_t>(decoder.outputs().size(), 1) - 1;
    if (decoder.inputs().size() <= 2 * count) check_body(*k_, "decoder", 1 + 2 * count, 1 + count);
    const size_t first_cache = decoder.inputs().size() - 2 * count;
    context_.assign(feeds_.begin() + 1, feeds_.end());
    if (k_->body("encoder").inputs().size() == feeds_.size()) {
      cross_caches_ = run_subgraph(*k_, "encoder", feeds_, count);
      for (size_t i = 0; i < count; ++i)
        caches_.push_back(empty_cache(*decoder.inputs()[first_cache + i], std::ssize(prompts_)));
      return run(whole(prompts_));
    }
    feeds_.push_back(whole(prompts_));
    const Tensors results = run_subgraph(*k_, "encoder", feeds_, 2 + 2 * count);
    if (first_cache > 1 + context_.size()) {
      if (decoder.inputs()[1]->name == "encoder_input_ids") context_.insert(context_.begin(), feeds_[0]);
      if (first_cache > 1 + context_.size()) context_.push_back(results[1]);
    }
    const auto middle = results.end() - static_cast<ptrdiff_t>(count);
    caches_.assign(results.begin() + 2, middle);
    cross_caches_.assign(middle, results.end());
    return results[0];
  }

  Tensor advance(const std::vector<Text>& texts, const Ints& sources) override {
    Ints owners;
    for (const int64_t source : sources) owners.push_back(owners_[source]);
    take_rows(caches_, sources, std::ssize(owners_), k_->threads());
    // The beams of one input share what the encoder made, so that moves only when they first part.
    if (owners != owners_) {
      take_rows(context_, sources, std::ssize(owners_), k_->threads());
      take_rows(cross_caches_, sources, std::ssize(owners_), k_->threads());
    }
    owners_ = std::move(owners);
    // A decoder that does not fix its width at one token reads the whole text each time.
    const Dims width = *declared_type(*k_->body("decoder").inputs()[0]).shape;
    return run(width.size() == 2 && width[1] != 1 ? whole(texts) : ends_of(texts, 1));
  }

 private:
  Tensor run(const Tensor& tokens) {
    Tensors feeds = {tokens};
    for (const Tensors* part : {&context_, &caches_, &cross_caches_})
      feeds.insert(feeds.end(), part->begin(), part->end());
    const Tensors results = run_subgraph(*k_, "decoder", feeds, 1 + caches_.size());
    caches_.assign(results.begin() + 1, results.end());
    return results[0];
  }

  KernelCall* k_;
  Tensors feeds_;  ///< The encoder's.
  std::vector<Text> prompts_;
  Ints owners_;  ///< The row of the batch that each text continues.
  Tensors context_;
  Tensors caches_;
  Tensors cross_caches_;
};

}  // namespace

std::unique_ptr<SearchedModel> SearchedModel::of(KernelCall& k, const Tensor& mask,
                                                 const Tensor& forced_ids) {
  const int64_t type = k.get_int("model_type");
  if (type < 0 || type > 2) fail(ErrorKind::kInvalidModel, "model_type must be 0, 1 or 2 but is {}", type);
  const Values& inputs = k.body("decoder").inputs();
  refuse(k, std::ranges::count(inputs, "past_sequence_length", &Value::name) > 0,
         "past_present_share_buffer");
  if (type == 0) return std::make_unique<DecoderOnly>(k, mask);
  return std::make_unique<EncoderDecoder>(k, mask, forced_ids);
}

void infer_searched_model(Inference& in) {
  for (const Body& body : in.node().bodies()) {
    std::vector<Type> inputs;
    for (const Value* input : body.block->inputs()) inputs.push_back(declared_type(*input));
    infer_body(in, *body.block, inputs);
  }
}

}  // namespace tensorgraft
