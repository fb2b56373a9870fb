#pragma once

#include "ir/model.h"
#include "ops/inference_hook.h"

namespace tensorgraft {

/// While it lives, inference follows calls of the model's functions through their bodies.
class FunctionTypes final : public InferenceHook {
 public:
  explicit FunctionTypes(Model& model) : model_(model) {}

  bool infer(Node& node) override;

 private:
  const Function* callee(const Node& node) const;
  void infer_call(Node& call, const Function& function);

  Model& model_;
  int depth_ = 0;
  size_t copied_ = 0;
};

}  // namespace tensorgraft
