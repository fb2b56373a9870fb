#include "ops/speculative/serving_op.h"

#include <algorithm>

#include "ops/inference.h"

namespace tensorgraft {
namespace {

void check_layout(const Type& type, const Parameter& parameter) {
  const auto rank = static_cast<int>(parameter.axes.size());
  bool fits = type.dtype == DType::kUndefined || type.dtype == parameter.dtype;
  if (type.shape) {
    fits = fits && type.rank() >= rank;
    for (int axis = 0; fits && axis < type.rank(); ++axis) {
      fits = (axis < rank && parameter.axes[axis] != "1") || !differ((*type.shape)[axis], 1);
    }
  }
  if (fits) return;
  std::string axes;
  for (const std::string_view axis : parameter.axes) axes.append(axes.empty() ? "" : ",").append(axis);
  fail("{} must be {}[{}] but is {}", parameter.name, name_of(parameter.dtype), axes, type.text());
}

void check_parameters(const Inference& in, const std::vector<Parameter>& parameters) {
  struct Seen {
    std::string_view axis;
    int64_t size;
    const char* parameter;
  };
  std::vector<Seen> seen;
  for (size_t i = 0; i < parameters.size(); ++i) {
    const Parameter& parameter = parameters[i];
    check_layout(in.type(i), parameter);
    for (size_t axis = 0; in.type(i).shape && axis < parameter.axes.size(); ++axis) {
      if (!in.shape(i)[axis].is_constant()) continue;
      const Seen here = {parameter.axes[axis], in.shape(i)[axis].value(), parameter.name};
      const auto first =
          std::find_if(seen.begin(), seen.end(), [&](const Seen& other) { return other.axis == here.axis; });
      if (first == seen.end()) {
        seen.push_back(here);
      } else if (first->size != here.size) {
        fail("the {} size is {} in {} but {} in {}", here.axis, first->size, first->parameter, here.size,
             here.parameter);
      }
    }
  }
}

}  // namespace

NamedOp serving_op(const char* type, std::vector<Parameter> parameters, void (*compute)(KernelCall&),
                   void (*infer_results)(Inference&)) {
  NamedOp op(type, "tensorgraft.speculative");
  for (const Parameter& parameter : parameters) op.add_input(parameter.name, parameter.use);
  op.is_built_in = true;
  op.compute = compute;
  op.infer_results = [parameters = std::move(parameters), infer_results](Inference& in) {
    check_parameters(in, parameters);
    if (infer_results != nullptr) infer_results(in);
  };
  return op;
}

Tensor parameter(KernelCall& k, std::string_view name) {
  const auto& op = static_cast<const NamedOp&>(k.op());
  const size_t input = std::find(op.input_names.begin(), op.input_names.end(), name) - op.input_names.begin();
  const bool is_updated = std::find(op.updated.begin(), op.updated.end(), input) != op.updated.end();
  return is_updated ? k.allocate(op.output_of(input)) : k.input(input);
}

int64_t packed_start(const SlotRows<int32_t>& offsets, int64_t row, int64_t max_seq_len, int64_t count,
                     int64_t total) {
  const int64_t start = row * max_seq_len - offsets[row];
  if (start < 0 || start + count > total) {
    fail("{} puts the tokens of row {} at {} to {}, but there are {}", offsets.name, row, start,
         start + count, total);
  }
  return start;
}

}  // namespace tensorgraft
