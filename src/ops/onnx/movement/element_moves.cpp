#include "ops/onnx/movement/element_moves.h"

#include <algorithm>

#include "core/arrays/strided_copy.h"
#include "core/arrays/vector_loop.h"
#include "core/threads/watch.h"

namespace tensorgraft {

void fill_elements(DType dtype, const std::byte* element, std::byte* to, int64_t count) {
  if (count == 0) return;
  with_movable_type(dtype, [&]<class T>(const T&) {
    in_paced_ranges(count, [&](int64_t begin, int64_t end) {
      vector_loop(end - begin, [out = reinterpret_cast<T*>(to) + begin,
                                value = *reinterpret_cast<const T*>(element)](int64_t i) { out[i] = value; });
    });
  });
}

void copy_view(const Tensor& from, int64_t offset, IntSpan shape, IntSpan strides, Tensor to,
               const Threads& threads) {
  if (to.size() == 0) return;
  StridedCopy(from.dtype(), shape, strides, dense_strides(shape))(
      from.bytes() + offset * size_of(from.dtype()), to.bytes(), threads);
}

void copy_permuted(const Tensor& from, IntSpan shape, IntSpan order, Tensor to, const Threads& threads) {
  if (to.size() == 0) return;
  const Ints dense = dense_strides(shape);
  Ints sizes;
  Ints strides;
  for (const int64_t axis : order) {
    sizes.push_back(shape[axis]);
    strides.push_back(dense[axis]);
  }
  copy_view(from, 0, sizes, strides, std::move(to), threads);
}

void take_blocks(const Tensor& from, int64_t planes, IntSpan positions, int64_t block, Tensor to,
                 const Threads& threads) {
  if (to.size() == 0) return;
  const int64_t plane_size = from.size() / planes;
  const int64_t count = std::ssize(positions);
  with_movable_type(from.dtype(), [&]<class T>(const T&) {
    threads.for_ranges(planes * count, block + 1, [&](int64_t begin, int64_t end) {
      const T* in = reinterpret_cast<const T*>(from.bytes()) + begin / count * plane_size;
      T* out = reinterpret_cast<T*>(to.bytes()) + begin * block;
      const int64_t* const at = positions.data();
      for (int64_t first = begin % count; begin < end; first = 0, in += plane_size) {
        const int64_t last = std::min(count, first + end - begin);
        if (block == 1) {
          for (int64_t i = first; i < last; ++i) *out++ = in[at[i]];
        } else {
          for (int64_t i = first; i < last; ++i) out = std::copy_n(in + at[i] * block, block, out);
        }
        begin += last - first;
      }
    });
  });
}

}  // namespace tensorgraft
