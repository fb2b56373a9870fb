#pragma once

#include <map>
#include <string>

#include "models/checkpoint.h"
#include "models/settings.h"
#include "tensorgraft/ops.h"

namespace tensorgraft::models {

using ActivationFunction = ValueRef (*)(const ValueRef&);

/// The function that transformers calls `name`. A refusal names the setting `key`.
ActivationFunction activation_named(const std::string& name, const Settings& settings,
                                    const std::string& key);

/// The size of the last axis, which must be fixed.
int64_t width_of(const ValueRef& x);

/// A float32 graph that is being built, with the layers that all architectures have. A layer is named as in
/// the checkpoint, without ".weight". Large weights stay in their file, in its type and order, behind a Cast
/// and a Transpose that an engine folds.
class Network {
 public:
  Network(Checkpoint& checkpoint, const std::string& name) : builder_(name), checkpoint_(checkpoint) {}

  const Builder& builder() const { return builder_; }
  Checkpoint& checkpoint() const { return checkpoint_; }

  /// Says in the metadata how many tokens the model can read.
  void set_context_length(int64_t tokens) const;

  /// Each gives float32.
  ValueRef constant(const std::string& name, WeightPtr weight) const;
  ValueRef weight(const std::string& name, const Shape& shape);
  /// A small weight, with `offset` added to each element.
  ValueRef vector(const std::string& name, int64_t size, float offset = 0) const;

  ValueRef embedding(const std::string& layer, const Shape& shape, const ValueRef& indices);
  ValueRef linear(const std::string& layer, const ValueRef& x, int64_t outputs, bool has_bias = false);
  /// One layer whose outputs are several, one after the other.
  std::vector<ValueRef> linears(const std::string& layer, const ValueRef& x, const Shape& outputs) const;
  ValueRef layer_norm(const std::string& layer, const ValueRef& x, double epsilon) const;
  ValueRef rms_norm(const std::string& layer, const ValueRef& x, double epsilon, float offset = 0) const;

  /// The output layer, which has the weight of `embedding` if `is_tied`, unless it has another of its own.
  ValueRef logits(const std::string& layer, const std::string& embedding, bool is_tied, const ValueRef& x,
                  int64_t vocabulary);

 private:
  ValueRef as_stored(const std::string& name, WeightPtr weight) const;
  ValueRef stored(const std::string& name, const Shape& shape);

  Builder builder_;
  Checkpoint& checkpoint_;
  std::map<std::string, ValueRef> stored_;
};

}  // namespace tensorgraft::models
