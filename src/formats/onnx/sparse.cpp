#include "formats/onnx/sparse.h"

#include <cstdlib>

#include "core/arrays/convert.h"
#include "core/arrays/dtypes.h"
#include "core/arrays/strided_copy.h"
#include "core/fail.h"
#include "core/memory/limits.h"

namespace tensorgraft::onnx {
namespace {

/// Owns the dense elements. Being their deleter ties the sparse form to them through every edit of the graph.
struct DenseOwner {
  Tensor dense;
  SparseForm form;
  void operator()(const void*) const {}
};

Tensor lazy_zeros(DType dtype, const Shape& shape, Inflation& inflation) {
  const int64_t size = element_count(shape);
  const auto width = static_cast<int64_t>(size_of(dtype));
  inflation.take(static_cast<double>(size * width));
  if (dtype == DType::kString) return {dtype, shape};
  const std::shared_ptr<void> zeros(std::calloc(size + 1, width), std::free);
  if (!zeros) fail("out of memory: cannot make a sparse {} dense", describe(dtype, shape));
  return Tensor::borrow(dtype, shape, zeros.get(), zeros);
}

}  // namespace

WeightPtr densify(SparseForm form, const Shape& shape, Inflation& inflation) {
  check_rank(shape.size());
  const Tensor values = form.values->tensor();
  Tensor dense = lazy_zeros(values.dtype(), shape, inflation);
  const int64_t count = values.size();
  if (count > 0) {
    if (!form.indices) fail(ErrorKind::kInvalidModel, "it is sparse but has no indices");
    const bool is_flat = form.indices->shape() == Shape{count};
    if (!is_integer(form.indices->dtype()) ||
        (!is_flat && form.indices->shape() != Shape{count, dense.rank()})) {
      fail(ErrorKind::kInvalidModel, "{} indices cannot place {} values in a sparse {}",
           describe(form.indices->dtype(), form.indices->shape()), count, describe(dense));
    }
    const Shape bounds = is_flat ? Shape{dense.size()} : shape;
    const Ints indices = to_vector<int64_t>(form.indices->tensor());
    const size_t width = size_of(values.dtype());
    auto index = indices.begin();
    for (int64_t i = 0; i < count; ++i) {
      int64_t position = 0;
      for (const int64_t bound : bounds) {
        if (*index < 0 || *index >= bound) {
          fail(ErrorKind::kInvalidModel, "index {} is outside the sparse {}", *index, describe(dense));
        }
        position = position * bound + *index++;
      }
      copy_elements(values.dtype(), values.bytes() + i * width, dense.bytes() + position * width, 1);
    }
  }
  const std::shared_ptr<const void> owner(dense.bytes(), DenseOwner{dense, std::move(form)});
  return make_weight(Tensor::borrow(dense.dtype(), shape, dense.bytes(), owner));
}

const SparseForm* sparse_form(const Weight& weight) {
  if (weight.stored() != nullptr) return nullptr;
  const Tensor tensor = weight.tensor();
  const auto* owner = std::get_deleter<DenseOwner>(tensor.owner());
  // A view of the dense elements shares their owner but is another tensor.
  const bool is_same = owner != nullptr && owner->dense.bytes() == tensor.bytes() &&
                       owner->dense.dtype() == tensor.dtype() && owner->dense.shape() == tensor.shape();
  return is_same ? &owner->form : nullptr;
}

}  // namespace tensorgraft::onnx
