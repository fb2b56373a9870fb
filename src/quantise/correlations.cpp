#include "quantise/correlations.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "core/arrays/shape.h"
#include "core/arrays/strided_copy.h"
#include "core/arrays/vector_loop.h"
#include "core/fail.h"
#include "core/threads/watch.h"
#include "kernels/gemm/gemm.h"

namespace tensorgraft::quantise {
namespace {

constexpr int64_t kLongestStretch = 768;

double dot(const double* a, const double* b, int64_t count) {
  std::array<double, 8> sums{};
  int64_t i = 0;
  for (; i + 8 <= count; i += 8) {
#pragma GCC unroll 8
    for (int64_t j = 0; j < 8; ++j) sums[j] += a[i + j] * b[i + j];
  }
  return std::inner_product(a + i, a + count, b + i, std::accumulate(sums.begin(), sums.end(), 0.0));
}

/// Writes the matrix as (I + U) D (I + U)', where U is zero on and below the diagonal. Those are the shares
/// and the importance. Returns false if the matrix is not positive.
bool factorise(std::vector<double>& matrix, int64_t size, Feedback& feedback) {
  std::vector<double> diagonal(size);
  std::vector<double> weighted(size);
  for (int64_t k = size - 1; k >= 0; --k) {
    pace(k * (size - k));
    const int64_t later = size - k - 1;
    const double* row = matrix.data() + k * size + k + 1;
    for (int64_t j = 0; j < later; ++j) weighted[j] = row[j] * diagonal[k + 1 + j];
    diagonal[k] = row[-1] - dot(row, weighted.data(), later);
    if (!(diagonal[k] > 0 && std::isfinite(diagonal[k]))) return false;
    for (int64_t i = 0; i < k; ++i) {
      double* entry = &matrix[i * size + k];
      *entry = (*entry - dot(entry + 1, weighted.data(), later)) / diagonal[k];
    }
  }
  feedback.shares.resize(size * size);
  const double mean = std::accumulate(diagonal.begin(), diagonal.end(), 0.0) / static_cast<double>(size);
  for (int64_t i = 0; i < size; ++i) {
    feedback.importance.push_back(static_cast<float>(diagonal[i] / mean));
    for (int64_t j = i + 1; j < size; ++j)
      feedback.shares[i * size + j] = static_cast<float>(matrix[i * size + j]);
  }
  return true;
}

}  // namespace

Correlations::Correlations(int64_t depth, int64_t alignment)
    : depth_(depth), stretch_(round_up(divide_up(depth, divide_up(depth, kLongestStretch)), alignment)) {}

void Correlations::add(const Tensor& floats, const Threads& threads) {
  if (floats.rank() == 0 || floats.shape().back() != depth_)
    fail("its input must have rows of {} but is {}", depth_, describe(floats));
  const int64_t rows = floats.size() / depth_;
  sums_.resize(divide_up(depth_, stretch_));
  Tensor columns(DType::kFloat32, {stretch_, rows});
  Tensor products(DType::kFloat32, {stretch_, stretch_});
  for (size_t part = 0; part < sums_.size(); ++part) {
    const int64_t start = static_cast<int64_t>(part) * stretch_;
    const int64_t size = std::min(stretch_, depth_ - start);
    const float* x = floats.data<float>().data() + start;
    StridedCopy(DType::kFloat32, Ints{size, rows}, Ints{1, depth_}, Ints{rows, 1})(
        reinterpret_cast<const std::byte*>(x), columns.bytes(), threads);
    gemm(columns.data<float>().data(), rows, size, MatrixView{x, rows, size, depth_},
         products.data<float>().data(), size, {}, threads);
    sums_[part].resize(size * size);
    vector_loop(size * size, [to = sums_[part].data(), from = products.data<float>().data()](int64_t i) {
      to[i] += from[i];
    });
  }
  rows_ += rows;
}

std::vector<Feedback> Correlations::feedback(const Threads& threads) const {
  std::vector<Feedback> parts(sums_.size());
  threads.for_each(std::ssize(parts), [&](int64_t part) {
    parts[part].start = part * stretch_;
    const int64_t size = std::min(stretch_, depth_ - parts[part].start);
    std::vector<double> matrix(sums_[part].begin(), sums_[part].end());
    double trace = 0;
    for (int64_t i = 0; i < size; ++i) trace += matrix[i * size + i];
    // Few rows show correlations that are not there, and an input that they leave at zero may still matter.
    const double doubt = static_cast<double>(size) / static_cast<double>(rows_) / 4;
    for (int64_t i = 0; i < size; ++i)
      matrix[i * size + i] = matrix[i * size + i] * (1 + doubt) + 0.01 * trace / static_cast<double>(size);
    // Inputs that were always zero, or whose squares overflow, say nothing of their weights.
    if (factorise(matrix, size, parts[part])) return;
    parts[part].shares.assign(size * size, 0);
    parts[part].importance.assign(size, 1);
  });
  return parts;
}

}  // namespace tensorgraft::quantise
