#include "core/arrays/shape.h"

#include <algorithm>

#include "core/fail.h"
#include "core/memory/limits.h"
#include "tensorgraft/maps.h"

namespace tensorgraft {

int64_t element_count(IntSpan shape) {
  // Zeros are left out, so that strides cannot overflow either.
  int64_t count = 1;
  bool empty = false;
  for (const int64_t size : shape) {
    if (size < 0) fail("shape {} has a negative size", to_string(shape));
    if (size == 0) {
      empty = true;
    } else if (__builtin_mul_overflow(count, size, &count) || count > kMostElements) {
      fail("shape {} has too many elements: the limit is 2^48", to_string(shape));
    }
  }
  return empty ? 0 : count;
}

Ints dense_strides(IntSpan shape) {
  Ints strides(shape.size());
  int64_t stride = 1;
  for (size_t axis = shape.size(); axis-- > 0;) {
    strides[axis] = stride;
    stride *= shape[axis];
  }
  return strides;
}

bool is_dense(IntSpan shape, IntSpan strides) {
  int64_t stride = 1;
  bool dense = true;
  for (size_t axis = shape.size(); axis-- > 0;) {
    if (shape[axis] == 0) return true;
    if (shape[axis] != 1 && strides[axis] != stride) dense = false;
    stride *= shape[axis];
  }
  return dense;
}

std::string to_string(IntSpan values) {
  std::string text = "[";
  const size_t shown = std::min(values.size(), 2 * kMostAxes);
  for (size_t i = 0; i < shown; ++i) text += (i == 0 ? "" : ",") + std::to_string(values[i]);
  return text + (shown < values.size() ? ",...]" : "]");
}

std::string describe(DType dtype, IntSpan shape) { return std::string(name_of(dtype)) + to_string(shape); }

std::string describe(const Tensor& tensor) { return describe(tensor.dtype(), tensor.shape()); }

std::string describe(const Datum& datum) {
  if (datum.is_tensor()) return describe(datum.tensor());
  if (datum.is_none()) return "an empty optional";
  if (holds_maps(datum)) {
    const Maps maps = maps_of(datum);
    return fmt::format("{} from {} to {}", maps.is_sequence() ? "a sequence of maps" : "a map",
                       name_of(maps.keys.dtype()), name_of(maps.values.dtype()));
  }
  return fmt::format("a sequence of {} {} tensors", datum.length(), name_of(datum.dtype()));
}

}  // namespace tensorgraft
