// Compiling a model for each layer would pack every weight each time. So one model holds both forms of every
// layer, in the branches of an If that an extra input switches.

#include "quantise/layer_errors.h"

#include <algorithm>

#include "core/arrays/dtypes.h"
#include "core/arrays/strided_copy.h"
#include "core/fail.h"
#include "ir/dead_code.h"
#include "quantise/output_error.h"
#include "rewrite/targets.h"

namespace tensorgraft::quantise {
namespace {

std::string switch_name(const Layer& layer) { return fmt::format("tensorgraft.narrows.{}", layer.number); }

Tensor flag(bool value) { return Tensor::of<bool>({}, {value}); }

/// Fills a branch with a copy of the layer, and returns that.
Layer copy_into(Block& branch, const Layer& layer) {
  ValueMap map;
  for (const Node* node : {layer.node, layer.bias_add}) {
    if (node == nullptr) continue;
    for (Value* input : node->inputs()) {
      if (input != nullptr && !map.contains(input)) map[input] = branch.capture(input);
    }
    copy_node(*node, branch, map);
  }
  for (const Value* result : (layer.bias_add != nullptr ? layer.bias_add : layer.node)->outputs()) {
    if (result != nullptr) branch.add_output(map.at(result));
  }
  return layer.in_copy(map);
}

/// Puts an If in the layer's place, and returns the copy of the layer that runs when it is switched on.
Layer make_switchable(Model& model, const Layer& layer) {
  Block& block = layer.node->block();
  Value* condition = model.main.add_input(switch_name(layer), Type::of(DType::kBool, {}));
  Node* choice = block.add_node({"", "If", default_opset(model)}, {block.capture(condition)}, 0, layer.node);
  choice->name = layer.node->label();
  const Layer narrow = copy_into(choice->add_body("then_branch"), layer);
  copy_into(choice->add_body("else_branch"), layer);
  for (Value* result : (layer.bias_add != nullptr ? layer.bias_add : layer.node)->outputs()) {
    if (result == nullptr) continue;
    Value* chosen = choice->add_output(result->name);
    chosen->type = result->type;
    result->replace_uses_with(chosen);
  }
  if (layer.bias_add != nullptr) block.erase(layer.bias_add);
  block.erase(layer.node);
  return narrow;
}

Session switchable_session(const Model& model, const Layers& layers, std::span<const Width> widths,
                           Scheme& scheme, const Job& job) {
  const ModelCopy copy(model);
  Layers narrow;
  for (const Layer& layer : layers)
    narrow.push_back(make_switchable(copy.graph.model(), layer.in_copy(copy.map)));
  scheme.write(copy.graph.model(), narrow, widths);
  remove_dead_code(copy.graph.model().main);
  return job.compile(copy.graph);
}

/// The start of a text is a text too, and a model of many layers takes long over each. A sample is taken for
/// one if all that it holds are integers.
Feeds shortened(const Feeds& sample, const Model& model, size_t layers) {
  constexpr size_t kManyLayers = 100;
  constexpr int64_t kMostTokens = 64;
  const auto holds_integers = [](const auto& feed) {
    return feed.second.is_tensor() && (is_integer(feed.second.dtype()) || feed.second.tensor().size() == 0);
  };
  Feeds feeds = sample;
  if (layers < kManyLayers || !std::ranges::all_of(sample, holds_integers)) return feeds;
  for (const Value* input : model.main.inputs()) {
    const auto feed = feeds.find(input->name);
    if (feed == feeds.end() || input->type.rank() != 2 || input->type.shape->back().is_constant()) continue;
    const Tensor whole = feed->second.tensor();
    Tensor start(whole.dtype(), {whole.shape()[0], std::min(whole.shape()[1], kMostTokens)});
    StridedCopy(whole.dtype(), start.shape(), dense_strides(whole.shape()), dense_strides(start.shape()))(
        whole.bytes(), start.bytes());
    feed->second = start;
  }
  return feeds;
}

/// A sample on the switchable model.
class Trial {
 public:
  Trial(const Session& session, const Layers& layers, Feeds sample)
      : session_(session),
        feeds_(switched_off(std::move(sample), layers)),
        expected_(session.run(feeds_), kRoom) {}

  void add_error(const Layer& layer, OutputErrors& errors) const {
    Feeds feeds = feeds_;
    feeds[switch_name(layer)] = flag(true);
    Outputs outputs;
    // Rounding may take the model where it cannot go, as to an index out of range.
    if (failure_of([&] { outputs = session_.run(feeds); })) outputs.resize(session_.outputs().size());
    errors.add(expected_, outputs);
  }

 private:
  static constexpr size_t kRoom = size_t{4} << 20;

  static Feeds switched_off(Feeds feeds, const Layers& layers) {
    for (const Layer& layer : layers) feeds[switch_name(layer)] = flag(false);
    return feeds;
  }

  const Session& session_;
  Feeds feeds_;
  Expected expected_;
};

}  // namespace

std::vector<double> errors_alone(const Model& model, const Layers& layers, std::span<const Width> widths,
                                 Scheme& scheme, const Job& job) {
  if (layers.empty()) return {};
  const Session session = switchable_session(model, layers, widths, scheme, job);
  // This takes about as many runs as calibrating and checking do, but a choice of layers is worth more.
  const size_t samples = job.sample_count();
  const size_t used =
      std::min(samples, std::max<size_t>(4 * samples / layers.size(), job.options().max_error ? 3 : 1));
  std::vector<size_t> order;
  for (size_t i = 0; i < used; ++i) order.push_back(i * samples / used);
  for (size_t i = 0; i < samples; ++i) {
    if (!std::binary_search(order.begin(), order.begin() + static_cast<ptrdiff_t>(used), i))
      order.push_back(i);
  }

  std::vector<OutputErrors> errors(layers.size());
  for (size_t turn = 0; turn < samples; ++turn) {
    job.with_sample(order[turn], [&](const Feeds& sample) {
      std::optional<Trial> trial;
      for (size_t i = 0; i < layers.size(); ++i) {
        // A layer in a body may run for only some samples, so those are tried until one reaches it.
        const bool may_be_unreached = layers[i].node->block().owner() != nullptr && errors[i].largest() == 0;
        if (turn >= used && !may_be_unreached) continue;
        job.show("Measuring each layer", std::min(turn * layers.size() + i, used * layers.size()),
                 used * layers.size());
        if (!trial &&
            failure_of([&] { trial.emplace(session, layers, shortened(sample, model, layers.size())); }))
          trial.emplace(session, layers, sample);
        trial->add_error(layers[i], errors[i]);
      }
    });
  }
  std::vector<double> largest;
  for (const OutputErrors& error : errors) largest.push_back(error.largest());
  return largest;
}

}  // namespace tensorgraft::quantise
