#pragma once

// Operators over a serving batch's state: many arrays of fixed types, each with a row for each request.

#include <initializer_list>
#include <span>
#include <string_view>

#include "ops/kernel.h"
#include "ops/named_op.h"

namespace tensorgraft {

struct Parameter {
  const char* name;
  DType dtype;
  /// A name for each axis, as in {"batch", "width"}. Axes of one name must have one size, and "1" must be 1.
  /// The array may have further axes of size 1.
  std::vector<std::string_view> axes;
  NamedOp::Use use = NamedOp::Use::kRead;
};

/// A record whose `infer` checks the parameters, and then calls `infer_results` if there is one.
NamedOp serving_op(const char* type, std::vector<Parameter> parameters, void (*compute)(KernelCall&),
                   void (*infer_results)(Inference&) = nullptr);

/// An array as the rows of its first axis.
template <class T>
struct SlotRows {
  std::string_view name;
  std::span<T> all;
  int64_t count = 0;
  int64_t width = 0;

  /// The first element of a row, which for most arrays is the only one.
  T& operator[](int64_t index) const { return all[index * width]; }
  std::span<T> row(int64_t index) const { return all.subspan(index * width, width); }

  void expect_width(int64_t least) const {
    if (width < least) fail("the rows of {} must have {} or more elements but have {}", name, least, width);
  }
  void expect_between(int64_t index, int64_t low, int64_t high) const {
    const int64_t value = (*this)[index];
    if (value < low || value > high)
      fail("{}[{}] must be from {} to {} but is {}", name, index, low, high, value);
  }
};

/// The parameter of that name: the input, or if that is updated the output that takes its place.
Tensor parameter(KernelCall& k, std::string_view name);

template <class T>
SlotRows<T> rows_of(KernelCall& k, std::string_view name) {
  Tensor tensor = parameter(k, name);
  const IntSpan shape = tensor.shape();
  return {name, tensor.data<T>(), shape[0], element_count(shape.subspan(1))};
}

/// Where a row's `count` tokens start among `total` packed ones. Throws unless they all lie inside.
int64_t packed_start(const SlotRows<int32_t>& offsets, int64_t row, int64_t max_seq_len, int64_t count,
                     int64_t total);

/// The most that a length or a step count may be, so that the sum of two cannot overflow.
inline constexpr int64_t kLongestSequence = (1 << 30) - 1;

}  // namespace tensorgraft
