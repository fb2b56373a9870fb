#include "quantise/output_error.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>

#include "core/arrays/convert.h"
#include "core/arrays/dtypes.h"
#include "core/arrays/strided_copy.h"

namespace tensorgraft::quantise {
namespace {

std::vector<Tensor> tensors_of(const Datum& datum) {
  return datum.is_sequence() ? datum.sequence()
         : datum.is_tensor() ? std::vector{datum.tensor()}
                             : std::vector<Tensor>();
}

Tensor thinned(const Tensor& tensor, int64_t stride) {
  // Small outputs cost little, and could not spare any element.
  constexpr int64_t kFewestKept = 1 << 14;
  stride = std::min(stride, tensor.size() / kFewestKept);
  if (stride <= 1) return tensor;
  // A stride that shared a factor with a size would skip whole rows or columns.
  while (std::gcd(stride, tensor.size()) != 1) ++stride;
  Tensor kept(tensor.dtype(), {tensor.size() / stride});
  StridedCopy(tensor.dtype(), kept.shape(), Ints{stride}, Ints{1})(tensor.bytes(), kept.bytes());
  return kept;
}

bool are_equal(const Tensor& a, const Tensor& b, int64_t index) {
  if (a.dtype() == DType::kString) return a.data<std::string>()[index] == b.data<std::string>()[index];
  const size_t width = size_of(a.dtype());
  return std::memcmp(a.bytes() + index * width, b.bytes() + index * width, width) == 0;
}

/// The same elements as floats, if they are real or complex numbers.
std::optional<Tensor> as_doubles(const Tensor& tensor) {
  if (is_float(tensor.dtype())) return convert(tensor, DType::kFloat64);
  if (tensor.dtype() != DType::kComplex64 && tensor.dtype() != DType::kComplex128) return std::nullopt;
  const DType part = tensor.dtype() == DType::kComplex64 ? DType::kFloat32 : DType::kFloat64;
  return convert(Tensor::borrow(part, {2 * tensor.size()}, tensor.bytes()), DType::kFloat64);
}

}  // namespace

Expected::Expected(const Outputs& outputs, size_t room) {
  size_t bytes = 0;
  for (const auto& [name, datum] : outputs) {
    for (const Tensor& tensor : tensors_of(datum)) bytes += tensor.byte_size();
  }
  stride_ = static_cast<int64_t>(bytes / std::max<size_t>(room, 1) + 1);
  for (const auto& [name, datum] : outputs) {
    outputs_.emplace_back();
    for (const Tensor& tensor : tensors_of(datum))
      outputs_.back().push_back({tensor.shape(), thinned(tensor, stride_)});
  }
}

void OutputErrors::Sums::add(const Tensor& expected, const Tensor& found) {
  const std::optional<Tensor> wanted = as_doubles(expected);
  are_squares = wanted.has_value();
  if (!are_squares) {
    size += static_cast<double>(expected.size());
    for (int64_t i = 0; i < expected.size(); ++i)
      difference += found.defined() && are_equal(expected, found, i) ? 0 : 1;
    return;
  }
  const Tensor given = found.defined() ? *as_doubles(found) : Tensor::zeros(DType::kFloat64, wanted->shape());
  const std::span<const double> a = wanted->data<double>();
  const std::span<const double> b = given.data<double>();
  for (size_t i = 0; i < a.size(); ++i) {
    if (std::isfinite(a[i]) && std::isfinite(b[i])) {
      size += a[i] * a[i];
      difference += (a[i] - b[i]) * (a[i] - b[i]);
    } else if (a[i] != b[i] && !(std::isnan(a[i]) && std::isnan(b[i]))) {
      difference = HUGE_VAL;
    }
  }
}

void OutputErrors::add(const Expected& expected, const Outputs& found) {
  outputs_.resize(expected.outputs_.size());
  for (size_t output = 0; output < outputs_.size(); ++output) {
    const std::vector<Expected::Part>& parts = expected.outputs_[output];
    const std::vector<Tensor> tensors = tensors_of(found.at(output).second);
    for (size_t i = 0; i < parts.size(); ++i) {
      const bool is_alike = tensors.size() == parts.size() && tensors[i].shape() == parts[i].shape;
      outputs_[output].add(parts[i].elements, is_alike ? thinned(tensors[i], expected.stride_) : Tensor());
    }
  }
}

std::vector<double> OutputErrors::each() const {
  std::vector<double> errors;
  for (const Sums& sums : outputs_) {
    const double ratio = sums.difference == 0 ? 0 : sums.difference / sums.size;
    errors.push_back(sums.are_squares ? std::sqrt(ratio) : ratio);
  }
  return errors;
}

double OutputErrors::largest() const {
  const std::vector<double> errors = each();
  return errors.empty() ? 0 : *std::ranges::max_element(errors);
}

}  // namespace tensorgraft::quantise
