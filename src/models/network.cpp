#include "models/network.h"

#include <numeric>

#include "core/arrays/convert.h"
#include "edit/edit_cache.h"

namespace tensorgraft::models {
namespace {

ValueRef widened(const ValueRef& x) {
  return x.dtype() == DType::kFloat32 ? x : ops::cast(x, DType::kFloat32);
}

ValueRef times_transposed(const ValueRef& x, const ValueRef& matrix) {
  return ops::matmul(x, ops::transpose(matrix, {.perm = {1, 0}}));
}

}  // namespace

ActivationFunction activation_named(const std::string& name, const Settings& settings,
                                    const std::string& key) {
  if (name == "silu" || name == "swish") return [](const ValueRef& x) { return x * ops::sigmoid(x); };
  if (name == "relu") return [](const ValueRef& x) { return ops::relu(x); };
  if (name == "gelu") return [](const ValueRef& x) { return ops::gelu(x); };
  if (name == "gelu_new" || name == "gelu_pytorch_tanh" || name == "gelu_fast")
    return [](const ValueRef& x) { return ops::gelu(x, {.approximate = "tanh"}); };
  settings.refuse(
      key, "and the activations are silu, swish, relu, gelu, gelu_new, gelu_fast and gelu_pytorch_tanh");
}

int64_t width_of(const ValueRef& x) { return std::get<int64_t>(x.shape().value().back()); }

void Network::set_context_length(int64_t tokens) const {
  builder_.graph().model().info.metadata.emplace_back("context_length", std::to_string(tokens));
}

ValueRef Network::as_stored(const std::string& name, WeightPtr weight) const {
  // Builder::constant would read and copy the elements.
  Model& model = builder_.graph().model();
  return {builder_.graph(), *names_of(model).note(model.main.add_constant(name, std::move(weight)))};
}

ValueRef Network::stored(const std::string& name, const Shape& shape) {
  const safetensors::Entry& entry = checkpoint_.take(name, shape);
  const auto known = stored_.find(name);
  if (known != stored_.end()) return known->second;
  return stored_.emplace(name, as_stored(name, entry.weight())).first->second;
}

ValueRef Network::constant(const std::string& name, WeightPtr weight) const {
  return widened(as_stored(name, std::move(weight)));
}

ValueRef Network::weight(const std::string& name, const Shape& shape) { return widened(stored(name, shape)); }

ValueRef Network::vector(const std::string& name, int64_t size, float offset) const {
  Tensor elements = convert(checkpoint_.take(name, {size}).weight()->tensor(), DType::kFloat32).clone();
  if (offset != 0) {
    for (float& element : elements.data<float>()) element += offset;
  }
  return as_stored(name, make_weight(std::move(elements)));
}

ValueRef Network::embedding(const std::string& layer, const Shape& shape, const ValueRef& indices) {
  const Builder::Scope scope = builder_.scope(layer);
  return widened(ops::gather(stored(layer + ".weight", shape), indices));
}

ValueRef Network::linear(const std::string& layer, const ValueRef& x, int64_t outputs, bool has_bias) {
  const Builder::Scope scope = builder_.scope(layer);
  const ValueRef product = times_transposed(x, weight(layer + ".weight", {outputs, width_of(x)}));
  return has_bias ? product + vector(layer + ".bias", outputs) : product;
}

std::vector<ValueRef> Network::linears(const std::string& layer, const ValueRef& x,
                                       const Shape& outputs) const {
  const Builder::Scope scope = builder_.scope(layer);
  const int64_t total = std::accumulate(outputs.begin(), outputs.end(), int64_t{0});
  const safetensors::Entry& entry = checkpoint_.take(layer + ".weight", {total, width_of(x)});
  std::vector<ValueRef> results;
  int64_t first = 0;
  for (const int64_t count : outputs) {
    const std::string name = layer + ".weight." + std::to_string(results.size());
    results.push_back(times_transposed(x, constant(name, entry.rows(first, count))));
    first += count;
  }
  return results;
}

ValueRef Network::layer_norm(const std::string& layer, const ValueRef& x, double epsilon) const {
  const Builder::Scope scope = builder_.scope(layer);
  const ValueRef scale = vector(layer + ".weight", width_of(x));
  return ops::layer_normalization(x, scale, vector(layer + ".bias", width_of(x)), {.epsilon = epsilon});
}

ValueRef Network::rms_norm(const std::string& layer, const ValueRef& x, double epsilon, float offset) const {
  const Builder::Scope scope = builder_.scope(layer);
  return ops::rms_normalization(x, vector(layer + ".weight", width_of(x), offset), {.epsilon = epsilon});
}

ValueRef Network::logits(const std::string& layer, const std::string& embedding, bool is_tied,
                         const ValueRef& x, int64_t vocabulary) {
  const Shape shape = {vocabulary, width_of(x)};
  if (is_tied && checkpoint_.has(layer + ".weight")) {
    const safetensors::Entry& own = checkpoint_.take(layer + ".weight", shape);
    const safetensors::Entry& shared = checkpoint_.take(embedding + ".weight", shape);
    is_tied = own.dtype == shared.dtype && own.bytes == shared.bytes;
  }
  const Builder::Scope scope = builder_.scope(layer);
  return times_transposed(x, weight((is_tied ? embedding : layer) + ".weight", shape));
}

}  // namespace tensorgraft::models
