#include "generate/model/encoder.h"

#include <algorithm>

#include "core/arrays/convert.h"
#include "core/fail.h"
#include "generate/graph/merged_decoder.h"
#include "ir/clone.h"
#include "rewrite/inline_functions.h"

namespace tensorgraft {
namespace {

constexpr const char* kMask = "attention_mask";

const ValueInfo* named(const std::vector<ValueInfo>& infos, std::string_view name) {
  const auto found = std::ranges::find(infos, name, &ValueInfo::name);
  return found != infos.end() ? &*found : nullptr;
}

Graph projection_of(const Graph& decoder, const std::vector<std::string>& names) {
  std::shared_ptr<Model> model = clone(decoder.model());
  Block& main = model->main;
  model->is_inferred = false;
  inline_functions(*model);
  take_branch(main, /*uses_cache=*/false);
  keep_outputs(main, [&](const std::string& name) { return std::ranges::count(names, name) > 0; });
  const auto is_cache = [](const Value* input) { return input->name.starts_with("past"); };
  if (main.outputs().size() != names.size() || std::ranges::any_of(main.inputs(), is_cache)) {
    fail(ErrorKind::kUnsupported,
         "nothing makes '{}' from the encoder's result; use the merged decoder, or give the one without a "
         "cache as "
         "first_decoder",
         names[0]);
  }
  return Graph(std::move(model));
}

/// A traced decoder takes the size of the batch from its tokens, so it is given one.
Feeds projection_feeds(const Session& projection, const Tensor& hidden) {
  Feeds feeds = {{kEncodedInput, hidden}};
  for (const ValueInfo& input : projection.inputs()) {
    if (input.name == kEncodedInput || input.has_default) continue;
    Shape shape(input.shape ? input.shape->size() : 2, 1);
    if (input.name == "encoder_attention_mask") shape = {1, hidden.shape()[1]};
    const Ints values(element_count(shape), input.name.ends_with(kMask) ? 1 : 0);
    feeds.emplace(input.name, convert(Tensor::of(shape, values), input.dtype));
  }
  return feeds;
}

}  // namespace

Encoder::Encoder(const Graph& target, Decoder& decoder, const GeneratorOptions& options)
    : decoder_(&decoder), session_(*options.encoder, options.session) {
  for (const StatePorts& ports : decoder.layout.states) {
    if (ports.output.empty()) source_names_.push_back(present_of(ports.input));
  }
  const auto is_made = [&](const std::string& name) { return named(session_.outputs(), name) != nullptr; };
  if (!std::ranges::all_of(source_names_, is_made))
    projection_.emplace(projection_of(options.first_decoder.value_or(target), source_names_),
                        options.session);
  if (!projection_ && !decoder.layout.inputs.contains(kEncodedInput)) return;
  hidden_name_ = is_made(kEncodedInput) ? kEncodedInput : "last_hidden_state";
  if (!is_made(hidden_name_))
    fail(ErrorKind::kUnsupported, "the encoder needs the output '{}', which it lacks", hidden_name_);
}

std::shared_ptr<const Feeds> Encoder::checked(const Feeds& given) const {
  Feeds feeds;
  for (const auto& [name, datum] : given) {
    const ValueInfo* input = named(inputs(), name);
    if (input == nullptr) fail("the encoder has no input '{}'", name);
    if (!datum.is_tensor() || datum.tensor().size() == 0 ||
        (datum.tensor().rank() > 0 && datum.tensor().shape()[0] != 1))
      fail("the encoder's input '{}' must be a batch of one, and not empty, but is {}", name,
           describe(datum));
    if (input->dtype != DType::kUndefined && datum.dtype() != input->dtype)
      fail("the encoder's input '{}' must be {} but is {}", name, name_of(input->dtype),
           name_of(datum.dtype()));
    feeds.emplace(name, datum.tensor().clone());
  }
  const Tensor* masked = nullptr;
  for (const ValueInfo& input : inputs()) {
    if (input.name == kMask || input.has_default) continue;
    if (!feeds.contains(input.name)) fail("the encoder's input '{}' is missing", input.name);
    if (masked == nullptr) masked = &feeds.at(input.name).tensor();
  }
  const ValueInfo* mask = named(inputs(), kMask);
  if (mask != nullptr && !feeds.contains(kMask) && masked != nullptr && masked->rank() >= 2) {
    const int64_t length = masked->shape()[1];
    feeds.emplace(kMask, convert(Tensor::of({1, length}, Ints(length, 1)), mask->dtype));
  }
  return std::make_shared<const Feeds>(std::move(feeds));
}

Sequence Encoder::encode(std::shared_ptr<const Feeds> inputs) const {
  Outputs outputs = session_.run(*inputs);
  const Tensor hidden = hidden_name_.empty() ? Tensor() : outputs.tensor(hidden_name_);
  if (hidden.defined() && (hidden.rank() != 3 || hidden.shape()[0] != 1))
    fail("the encoder's output '{}' must be [1,length,size] but is {}", hidden_name_, describe(hidden));
  if (projection_) outputs = projection_->run(projection_feeds(*projection_, hidden));
  std::vector<Tensor> tensors;
  for (const std::string& name : source_names_) tensors.push_back(outputs.tensor(name));

  Sequence sequence;
  sequence.source = decoder_->session.add_source(tensors);
  const int64_t length = tensors.empty() ? hidden.shape()[1] : sequence.source.length();
  const DecoderLayout& layout = decoder_->layout;
  Encoding encoding = {std::move(inputs), Ints(length, 1),
                       layout.inputs.contains(kEncodedInput) ? hidden : Tensor()};
  if (const auto mask = encoding.inputs->find(kMask);
      mask != encoding.inputs->end() && mask->second.tensor().size() == length)
    encoding.mask = to_vector<int64_t>(mask->second.tensor());
  if (std::ranges::count(encoding.mask, 0) > 0 && !layout.inputs.contains("encoder_attention_mask"))
    fail("the decoder takes no encoder_attention_mask, so the encoder's inputs must come without padding");
  sequence.encoding = std::make_shared<const Encoding>(std::move(encoding));
  return sequence;
}

}  // namespace tensorgraft
