#pragma once

// What the rules that run on request write with.

#include <unordered_map>

#include "core/function_ref.h"
#include "ops/emitter.h"

namespace tensorgraft::requested {

/// As `e(type, inputs, attributes)`, but of constants it gives a constant. These passes may run without the
/// one that folds.
Value* computed(Emitter& e, std::string_view type, const Values& inputs, Attributes attributes = {});

/// The elements from `start` up to `end` along one axis.
Value* sliced(Emitter& e, Value* value, int64_t axis, int64_t start, int64_t end, int64_t step = 1);

/// The node's attributes but those of these names.
Attributes attributes_without(const Node& node, std::initializer_list<std::string_view> names);

/// The node that reads `value`, if there is just one reader and it reads it once as an input.
Node* only_reader(const Value* value);

/// Connected nodes that are given another layout or element type, one by one. Each converts its result back,
/// and the next reaches past that conversion, so only those at the region's borders remain.
class Region {
 public:
  /// Whether the value is a result of the region.
  bool gives(const Value* outer) const;
  /// The value in the region's form. `convert` makes that when it is first needed.
  Value* enter(Value* outer, FunctionRef<Value*()> convert);
  /// Notes that `outer` is `inner` converted back, and returns it.
  Value* leave(Value* inner, Value* outer);

 private:
  struct Form {
    Value* inner = nullptr;
    bool is_result = false;
  };
  std::unordered_map<const Value*, Form> forms_;
};

}  // namespace tensorgraft::requested
