#include "verify/compare_tensors.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "core/arrays/convert.h"
#include "core/arrays/dtypes.h"
#include "core/arrays/shape.h"
#include "core/fail.h"

namespace tensorgraft {
namespace {

constexpr int64_t kBatch = 4096;

/// A flat view, with a complex number as its two parts.
Tensor as_reals(const Tensor& tensor) {
  const DType dtype = tensor.dtype();
  if (dtype != DType::kComplex64 && dtype != DType::kComplex128) return tensor.reshaped({tensor.size()});
  const DType part = dtype == DType::kComplex64 ? DType::kFloat32 : DType::kFloat64;
  return Tensor::borrow(part, {2 * tensor.size()}, tensor.bytes());
}

std::vector<double> batch_at(const Tensor& flat, int64_t start) {
  const int64_t count = std::min(kBatch, flat.size() - start);
  return to_vector<double>(
      Tensor::borrow(flat.dtype(), {count}, flat.bytes() + start * size_of(flat.dtype())));
}

/// The median of the first batch, which the huge numbers of a mask do not sway as they would a mean.
double typical_magnitude(const Tensor& flat) {
  if (flat.size() == 0) return 0;
  std::vector<double> sample = batch_at(flat, 0);
  for (double& element : sample) element = std::isfinite(element) ? std::abs(element) : 0;
  const auto middle = sample.begin() + std::ssize(sample) / 2;
  std::nth_element(sample.begin(), middle, sample.end());
  return *middle;
}

void set_tolerance(const Tensor& flat, const Tolerance& tolerance, Difference& difference) {
  const DType dtype = flat.dtype();
  if (!is_float(dtype)) return;
  const bool is_narrow = bits_of(dtype) <= 16;
  const double ulp = dtype == DType::kFloat16 ? 0x1p-10 : dtype == DType::kBFloat16 ? 0x1p-7 : 0;
  difference.rtol = tolerance.rtol.value_or(is_narrow ? 4 * ulp : 1e-4);
  difference.atol = tolerance.atol.value_or(is_narrow ? 4 * ulp : 1e-5);
  if (tolerance.follows_scale) difference.atol += difference.rtol * typical_magnitude(flat);
}

void measure_numbers(const Tensor& reference, const Tensor& candidate, Difference& difference) {
  const size_t width = size_of(reference.dtype());
  const bool is_exact = !is_float(reference.dtype());
  double sum = 0;
  double squares = 0;
  for (int64_t start = 0; start < reference.size(); start += kBatch) {
    const std::vector<double> wanted = batch_at(reference, start);
    const std::vector<double> found = batch_at(candidate, start);
    for (size_t i = 0; i < wanted.size(); ++i) {
      const size_t offset = (start + i) * width;
      // Two 64-bit integers may differ and still be one double.
      const bool same = is_exact
                            ? std::memcmp(reference.bytes() + offset, candidate.bytes() + offset, width) == 0
                            : wanted[i] == found[i] || (std::isnan(wanted[i]) && std::isnan(found[i]));
      if (same) continue;
      const double gap = std::abs(wanted[i] - found[i]);
      const double error = std::isnan(gap) ? HUGE_VAL : std::max(gap, is_exact ? 1.0 : 0.0);
      difference.max_abs = std::max(difference.max_abs, error);
      sum += error;
      squares += error * error;
      const bool is_near =
          std::isfinite(error) && error <= difference.atol + difference.rtol * std::abs(wanted[i]);
      difference.outside_tolerance += is_near ? 0 : 1;
    }
  }
  const auto count = static_cast<double>(std::max<int64_t>(reference.size(), 1));
  difference.mean_abs = sum / count;
  difference.rmse = std::sqrt(squares / count);
}

void measure(const Tensor& reference, const Tensor& candidate, const Tolerance& tolerance,
             Difference& difference) {
  difference.shape_equal = reference.shape() == candidate.shape();
  if (!difference.shape_equal || reference.dtype() != candidate.dtype()) return;
  if (reference.dtype() == DType::kString) {
    const auto found = candidate.data<std::string>();
    const auto wanted = reference.data<std::string>();
    for (size_t i = 0; i < wanted.size(); ++i) difference.outside_tolerance += wanted[i] != found[i] ? 1 : 0;
  } else {
    set_tolerance(as_reals(reference), tolerance, difference);
    measure_numbers(as_reals(reference), as_reals(candidate), difference);
  }
  difference.allclose = difference.outside_tolerance == 0;
  difference.exact_equal = difference.allclose && difference.max_abs == 0;
}

/// A quick answer for the usual case, as a search looks at every value of a model. False proves nothing.
bool are_close_floats(const Datum& reference, const Datum& candidate, const Tolerance& tolerance) {
  if (!reference.is_tensor() || !candidate.is_tensor() || reference.dtype() != DType::kFloat32 ||
      candidate.dtype() != DType::kFloat32 || reference.tensor().shape() != candidate.tensor().shape()) {
    return false;
  }
  const auto wanted = reference.tensor().data<float>();
  const auto found = candidate.tensor().data<float>();
  if (wanted.empty() || std::memcmp(wanted.data(), found.data(), wanted.size_bytes()) == 0) return true;
  Difference limits;
  set_tolerance(as_reals(reference.tensor()), tolerance, limits);
  for (size_t i = 0; i < wanted.size(); ++i) {
    const double element = wanted[i];
    const double margin = limits.atol + limits.rtol * std::abs(element) - std::abs(element - found[i]);
    if (!(margin >= 0) && element != found[i]) return false;
  }
  return true;
}

}  // namespace

void add_differences(const std::string& name, const Datum& reference, const Datum& candidate,
                     const Tolerance& tolerance, std::vector<Difference>& differences) {
  const bool same_length = reference.is_sequence() && candidate.is_sequence() &&
                           reference.sequence().size() == candidate.sequence().size();
  if (same_length && !reference.sequence().empty()) {
    for (size_t i = 0; i < reference.sequence().size(); ++i) {
      add_differences(fmt::format("{}[{}]", name, i), reference.sequence()[i], candidate.sequence()[i],
                      tolerance, differences);
    }
    return;
  }
  Difference difference = {name, describe(reference), describe(candidate)};
  if (reference.is_tensor() && candidate.is_tensor()) {
    measure(reference.tensor(), candidate.tensor(), tolerance, difference);
  } else if (same_length || (reference.is_none() && candidate.is_none())) {
    difference.shape_equal = difference.exact_equal = difference.allclose = true;
  }
  differences.push_back(std::move(difference));
}

std::optional<Difference> mismatch(const std::string& name, const Datum& reference, const Datum& candidate,
                                   const Tolerance& tolerance) {
  if (are_close_floats(reference, candidate, tolerance)) return std::nullopt;
  std::vector<Difference> differences;
  add_differences(name, reference, candidate, tolerance, differences);
  for (Difference& difference : differences) {
    if (!difference.allclose) return std::move(difference);
  }
  return std::nullopt;
}

}  // namespace tensorgraft
