#include "runtime/step.h"

#include "core/strided_copy.h"
#include "ops/inference.h"

namespace tensorgraft {

void Binder::copy(const Array& from, const Array& to) {
  if (to.size() == 0) return;
  emit([copy = StridedCopy(to.dtype, to.shape, from.strides, to.strides), from = from.place,
        to = to.place](const Frame& frame) {
    copy(frame.at<std::byte>(from), frame.at<std::byte>(to), frame.threads());
  });
}

void Step::infer(Inference& inference) const { run_inference(inference); }

}  // namespace tensorgraft
