#include "runtime/feeds.h"

#include <algorithm>

#include "core/fail.h"
#include "tensorgraft/maps.h"

namespace tensorgraft {
namespace {

void check_tensor(const Value& input, const Tensor& tensor) {
  const Type& type = input.type;
  if (type.dtype != DType::kUndefined && tensor.dtype() != type.dtype) {
    fail("input '{}' must be {} but is {}; convert it with .astype(\"{}\")", input.name, name_of(type.dtype),
         name_of(tensor.dtype()), type.dtype == DType::kString ? "str" : name_of(type.dtype));
  }
  // Models declare the shape of a sequence's elements loosely, so nothing relies on it.
  if (!type.shape || type.is_sequence) return;
  const auto refuse = [&](const std::string& reason) {
    fail("input '{}' must have shape {} but has {}: {}", input.name, to_string(*type.shape),
         to_string(tensor.shape()), reason);
  };
  if (type.rank() != tensor.rank()) refuse(fmt::format("its rank is {}, not {}", tensor.rank(), type.rank()));
  for (int axis = 0; axis < tensor.rank(); ++axis) {
    const Dim& size = (*type.shape)[axis];
    if (size.is_constant() && size.value() != tensor.shape()[axis]) {
      refuse(fmt::format("axis {} is {}, not {}", axis, tensor.shape()[axis], size.value()));
    }
  }
}

void check_feed(const Value& input, const Datum& datum) {
  const Type& type = input.type;
  const bool untyped = type == Type{};
  const bool is_stray_map = holds_maps(datum) && type.dtype != DType::kUndefined;
  if (is_stray_map ||
      (!untyped && (datum.is_none() ? !type.is_optional : datum.is_sequence() != type.is_sequence))) {
    fail("input '{}' must be {} but is {}", input.name, type.text(), describe(datum));
  }
  if (datum.is_tensor()) check_tensor(input, datum.tensor());
  if (!datum.is_sequence()) return;
  for (const Tensor& element : datum.sequence()) check_tensor(input, element);
}

[[noreturn]] void refuse_name(const Block& block, const std::string& name) {
  std::string names;
  for (const Value* input : block.inputs()) {
    if (!input->weight()) names += fmt::format("{}'{}'", names.empty() ? "" : ", ", input->name);
  }
  fail("the model has no input '{}'; {}", name, names.empty() ? "it needs none" : "its inputs are " + names);
}

}  // namespace

std::vector<const Datum*> match_feeds(const Block& block, const Feeds& feeds) {
  const Values& inputs = block.inputs();
  std::vector<const Datum*> matched(inputs.size());
  size_t found = 0;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const auto feed = feeds.find(inputs[i]->name);
    if (feed == feeds.end()) continue;
    check_feed(*inputs[i], feed->second);
    matched[i] = &feed->second;
    ++found;
  }
  if (found == feeds.size()) return matched;
  for (const auto& feed : feeds) {
    if (std::find(matched.begin(), matched.end(), &feed.second) == matched.end())
      refuse_name(block, feed.first);
  }
  return matched;
}

bool names_agree(const Block& block, const std::vector<const Datum*>& feeds) {
  std::vector<std::pair<const Dim*, int64_t>> sizes;
  for (size_t i = 0; i < feeds.size(); ++i) {
    const Type& type = block.inputs()[i]->type;
    if (!type.shape || type.is_sequence) continue;
    const WeightPtr& fallback = block.inputs()[i]->weight();
    const Shape* shape = feeds[i] != nullptr && feeds[i]->is_tensor() ? &feeds[i]->tensor().shape()
                         : fallback                                   ? &fallback->shape()
                                                                      : nullptr;
    if (shape == nullptr || shape->size() != type.shape->size()) continue;
    for (size_t axis = 0; axis < shape->size(); ++axis) {
      const Dim& dim = (*type.shape)[axis];
      if (dim.is_constant()) continue;
      const auto seen =
          std::find_if(sizes.begin(), sizes.end(), [&](const auto& size) { return *size.first == dim; });
      if (seen == sizes.end()) {
        sizes.emplace_back(&dim, (*shape)[axis]);
      } else if (seen->second != (*shape)[axis]) {
        return false;
      }
    }
  }
  return true;
}

}  // namespace tensorgraft
