#include "ops/input_checks.h"

#include "core/arrays/dtypes.h"

namespace tensorgraft {

const Dims& shape_of_least_rank(const Inference& in, size_t input, int rank) {
  if (in.rank(input) < rank) {
    fail("input {} must have rank {} or more but is {}", input, rank, in.describe(input));
  }
  return in.shape(input);
}

void expect_shape(const Inference& in, size_t input, std::string_view name, const Dims& expected) {
  if (!in.has_input(input) || !in.type(input).shape) return;
  const Dims& shape = in.shape(input);
  bool fits = shape.size() == expected.size();
  for (size_t i = 0; fits && i < shape.size(); ++i) fits = !differ(shape[i], expected[i]);
  if (!fits) fail("{} must have shape {} but is {}", name, to_string(expected), in.describe(input));
}

void expect_broadcast_to(const Inference& in, size_t input, std::string_view name, const Dims& target) {
  if (!in.has_input(input) || !in.type(input).shape) return;
  const Dims& shape = in.shape(input);
  bool fits = shape.size() <= target.size();
  for (size_t i = 1; fits && i <= shape.size(); ++i) {
    const Dim& size = shape[shape.size() - i];
    fits = !differ(size, 1) || !differ(size, target[target.size() - i]);
  }
  if (!fits) fail("{} must broadcast to {} but is {}", name, to_string(target), in.describe(input));
}

void expect_dtype_of_first(const Inference& in, std::initializer_list<size_t> inputs) {
  const DType first = in.type(0).dtype;
  for (const size_t input : inputs) {
    if (!in.has_input(input)) continue;
    const DType dtype = in.type(input).dtype;
    if (first != DType::kUndefined && dtype != DType::kUndefined && dtype != first) {
      fail("inputs 0 and {} must have one element type but are {} and {}", input, in.describe(0),
           in.describe(input));
    }
  }
}

DType shared_dtype(const Inference& in, size_t first) {
  DType shared = DType::kUndefined;
  for (size_t i = first; i < in.input_count(); ++i) {
    if (!in.has_input(i) || in.type(i).dtype == DType::kUndefined) continue;
    if (shared != DType::kUndefined && in.type(i).dtype != shared) {
      fail("the inputs of {} must have one element type but have {} and {}", in.op().type, name_of(shared),
           name_of(in.type(i).dtype));
    }
    shared = in.type(i).dtype;
  }
  return shared;
}

void expect_dtype_of(const Inference& in, size_t input, DType dtype) {
  const DType actual = in.type(input).dtype;
  if (actual != dtype && actual != DType::kUndefined && dtype != DType::kUndefined) {
    fail("input {} must be {} but is {}", input, name_of(dtype), in.describe(input));
  }
}

void expect_one_element(const Inference& in, size_t input) {
  if (in.type(input).shape && differ(product(in.shape(input)), 1)) {
    fail("input {} must hold one element but is {}", input, in.describe(input));
  }
}

void expect_integers(const Inference& in, size_t input, std::string_view name) {
  if (!in.has_input(input) || in.type(input).dtype == DType::kUndefined) return;
  if (!is_integer(in.dtype(input))) fail("{} must hold integers but is {}", name, in.describe(input));
}

int64_t positive_attribute(const Call& call, std::string_view name) {
  const int64_t value = call.get_int(name);
  if (value < 1 || value > INT32_MAX) {
    fail(ErrorKind::kInvalidModel, "attribute '{}' must be positive and below 2^31 but is {}", name, value);
  }
  return value;
}

int choice_attribute(const Call& call, std::string_view name,
                     std::initializer_list<std::string_view> choices) {
  const std::string& value = call.get_string(name);
  for (size_t i = 0; i < choices.size(); ++i) {
    if (choices.begin()[i] == value) return static_cast<int>(i);
  }
  std::string listed;
  for (const std::string_view choice : choices) listed.append(listed.empty() ? "" : ", ").append(choice);
  fail(ErrorKind::kInvalidModel, "attribute '{}' must be one of {} but is '{}'", name, listed, value);
}

Dim divide_evenly(const Dim& size, const Dim& parts, std::string_view what) {
  if (parts == 0 || (size.is_constant() && parts.is_constant() && size.value() % parts.value() != 0)) {
    fail("{} must be a multiple of {} but is {}", what, parts.text(), size.text());
  }
  return floor_div(size, parts);
}

}  // namespace tensorgraft
