#include "models/experts.h"

#include <cstring>

#include "core/arrays/convert.h"
#include "core/fail.h"
#include "tensorgraft/ops/microsoft.h"

namespace tensorgraft::models {
namespace {

using Matrices = std::vector<WeightPtr>;

/// Each expert's own matrix of this name.
Matrices matrices_named(Checkpoint& checkpoint, const std::string& experts, int64_t count, const char* name,
                        const Shape& shape) {
  Matrices matrices;
  for (int64_t i = 0; i < count; ++i) {
    matrices.push_back(checkpoint.take(fmt::format("{}.{}.{}.weight", experts, i, name), shape).weight());
  }
  return matrices;
}

/// The same from a weight that holds them all, where each expert has `parts` matrices, one after the other.
Matrices matrices_within(safetensors::Entry entry, int64_t part, int64_t parts) {
  const int64_t count = entry.shape[0];
  const int64_t rows = entry.shape[1] / parts;
  entry.shape = {count * entry.shape[1], entry.shape[2]};
  Matrices matrices;
  for (int64_t i = 0; i < count; ++i) matrices.push_back(entry.rows((i * parts + part) * rows, rows));
  return matrices;
}

/// [experts, rows, columns], in which the parts' rows alternate: the one layout that ONNX Runtime takes on a
/// CPU.
WeightPtr interleaved(const std::vector<Matrices>& parts) {
  DType dtype = parts[0][0]->dtype();
  for (const Matrices& part : parts) {
    for (const WeightPtr& matrix : part) dtype = matrix->dtype() == dtype ? dtype : DType::kFloat32;
  }
  const int64_t rows = parts[0][0]->shape()[0];
  const int64_t columns = parts[0][0]->shape()[1];
  const size_t row_bytes = columns * size_of(dtype);
  Tensor all(dtype, {std::ssize(parts[0]), rows * std::ssize(parts), columns});
  for (size_t expert = 0; expert < parts[0].size(); ++expert) {
    for (size_t part = 0; part < parts.size(); ++part) {
      const Tensor matrix = convert(parts[part][expert]->tensor(), dtype);
      for (int64_t row = 0; row < rows; ++row) {
        std::memcpy(all.bytes() + ((expert * rows + row) * parts.size() + part) * row_bytes,
                    matrix.bytes() + row * row_bytes, row_bytes);
      }
      parts[part][expert]->release();
    }
  }
  return make_weight(std::move(all));
}

}  // namespace

ValueRef mix_experts(Network& network, const std::string& layer, const ValueRef& x,
                     const ExpertSettings& settings) {
  Checkpoint& checkpoint = network.checkpoint();
  const std::string experts = layer + ".experts";
  const int64_t count = settings.count;
  const int64_t hidden = width_of(x);
  const int64_t inner = settings.inner_size;
  Matrices gate, up, down;
  if (checkpoint.has(experts + ".gate_up_proj")) {
    const safetensors::Entry& both = checkpoint.take(experts + ".gate_up_proj", {count, 2 * inner, hidden});
    gate = matrices_within(both, 0, 2);
    up = matrices_within(both, 1, 2);
    down = matrices_within(checkpoint.take(experts + ".down_proj", {count, hidden, inner}), 0, 1);
  } else {
    gate = matrices_named(checkpoint, experts, count, settings.names[0], {inner, hidden});
    up = matrices_named(checkpoint, experts, count, settings.names[1], {inner, hidden});
    down = matrices_named(checkpoint, experts, count, settings.names[2], {hidden, inner});
  }

  const ValueRef scores = network.linear(layer + ".gate", x, count);
  const Builder::Scope scope = network.builder().scope(experts);
  const ValueRef first = network.constant(experts + ".gate_up_proj", interleaved({gate, up}));
  const ValueRef second = network.constant(experts + ".down_proj", interleaved({down}));
  return ops::microsoft::moe(x, ops::flatten(scores, {.axis = 2}), first, second, {}, {}, {}, {},
                             {.activation_alpha = 1,
                              .activation_beta = 0,
                              .activation_type = "swiglu",
                              .k = settings.chosen,
                              .normalize_routing_weights = settings.normalizes ? 1 : 0,
                              .swiglu_fusion = 1});
}

}  // namespace tensorgraft::models
