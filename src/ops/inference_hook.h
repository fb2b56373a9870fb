#pragma once

#include "ir/node.h"

namespace tensorgraft {

/// While one lives, `infer_node` asks it first on this thread. Bodies are inferred from within their
/// operators, so there is no other way to reach the nodes in them.
class InferenceHook {
 public:
  InferenceHook(const InferenceHook&) = delete;
  InferenceHook& operator=(const InferenceHook&) = delete;

  /// Whether it has set the types of the node's results.
  virtual bool infer(Node& node) = 0;

 protected:
  InferenceHook();
  ~InferenceHook();

 private:
  InferenceHook* outer_;
};

}  // namespace tensorgraft
