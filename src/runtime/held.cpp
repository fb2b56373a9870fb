#include "runtime/held.h"

#include "core/strided_copy.h"

namespace tensorgraft {

Datum Held::dense(const Threads& threads) const {
  if (strides.empty()) return datum;
  const Tensor& tensor = datum.tensor();
  Tensor copy(tensor.dtype(), tensor.shape());
  StridedCopy(copy.dtype(), copy.shape(), strides, dense_strides(copy.shape()))(tensor.bytes(), copy.bytes(),
                                                                                threads);
  return copy;
}

}  // namespace tensorgraft
