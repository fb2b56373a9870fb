// MatMul, Gemm, GroupedMatMul and Det.

#include <algorithm>
#include <cmath>
#include <map>

#include "core/arrays/loop_nest.h"
#include "core/threads/watch.h"
#include "core/threads/work_limit.h"
#include "ops/input_checks.h"
#include "ops/kernel.h"
#include "ops/onnx/products/matrix_product.h"
#include "ops/registry.h"
#include "ops/routines.h"

namespace tensorgraft {
namespace {

/// Signed integers are multiplied as unsigned ones, which give the same bits and may overflow.
template <class T>
using Wrapping = std::conditional_t<std::is_integral_v<T>, uint64_t, T>;

template <class T>
const Wrapping<T>* wrapping_input(KernelCall& k, size_t index) {
  return reinterpret_cast<const Wrapping<T>*>(k.input_as<T>(index).data());
}

template <class T>
Wrapping<T>* zeroed_output(KernelCall& k) {
  const std::span<T> out = k.output_as<T>();
  in_paced_ranges(std::ssize(out), [&](int64_t begin, int64_t end) {
    std::fill(out.begin() + begin, out.begin() + end, T{});
  });
  return reinterpret_cast<Wrapping<T>*>(out.data());
}

void infer_matmul(Inference& in) {
  in.output().dtype = in.type(0).dtype;
  expect_dtype_of_first(in, {1});
  in.output().shape = matmul_shape(in.type(0), in.type(1));
}

IntSpan batch_of(IntSpan shape) { return shape.first(shape.size() < 2 ? 0 : shape.size() - 2); }

template <class T>
void multiply_batches(const KernelCall& k, const T* a, const T* b, T* c) {
  const Shape& left = k.input(0).shape();
  const Shape& right = k.input(1).shape();
  const ProductSizes sizes{left.size() > 1 ? left[left.size() - 2] : 1, right.size() > 1 ? right.back() : 1,
                           left.back()};
  Shape batch = k.output_shape();
  if (element_count(batch) == 0 || sizes.depth == 0) return;
  batch.resize(std::max(batch_of(left).size(), batch_of(right).size()));
  if (element_count(batch_of(right)) == 1) {
    return add_product<T>({element_count(batch) * sizes.rows, sizes.columns, sizes.depth}, {a, sizes.depth},
                          {b, sizes.columns}, c, sizes.columns, k.threads());
  }
  const LoopNest nest(batch, {broadcast_strides(batch_of(left), batch),
                              broadcast_strides(batch_of(right), batch), dense_strides(batch)});
  const int64_t cost = sizes.rows * sizes.columns * sizes.depth / 4 + 1;
  k.threads().for_ranges(nest.size(), cost, [&](int64_t begin, int64_t end) {
    nest.for_each_run(begin, end, [&](const int64_t* offsets, int64_t length) {
      for (int64_t i = 0; i < length; ++i) {
        const auto matrix = [&](size_t array) { return offsets[array] + i * nest.inner_stride(array); };
        add_product<T>(sizes, {a + matrix(0) * sizes.rows * sizes.depth, sizes.depth},
                       {b + matrix(1) * sizes.depth * sizes.columns, sizes.columns},
                       c + matrix(2) * sizes.rows * sizes.columns, sizes.columns);
      }
    });
  });
}

void matmul(KernelCall& k) {
  with_number_type(k.input().dtype(), [&]<class T>(T) {
    multiply_batches(k, wrapping_input<T>(k, 0), wrapping_input<T>(k, 1), zeroed_output<T>(k));
  });
}

void infer_gemm(Inference& in) {
  in.output().dtype = in.type(0).dtype;
  expect_dtype_of_first(in, {1, 2});
  // From version 29 on, A may have any rank but 0.
  const bool any_rank = in.version() >= 29;
  if (!any_rank) in.output().shape = unknown_dims(2);
  const auto operand = [&](Dims shape, const char* transposed) {
    if (shape.size() > 1 && in.get_bool(transposed)) std::swap(shape[shape.size() - 2], shape.back());
    return Type::of(in.type(0).dtype, std::move(shape));
  };
  const Type a = operand(any_rank ? in.shape(0) : in.shape_of_rank(0, 2), "transA");
  in.output().shape = matmul_shape(a, operand(in.shape_of_rank(1, 2), "transB"));
  expect_broadcast_to(in, 2, "C", *in.output().shape);
}

/// `alpha * product + beta * addend`. Integers stay exact if the factors are whole numbers.
template <class T>
T combine(float alpha, T product, float beta, T addend) {
  if constexpr (std::is_integral_v<T>) {
    // The limit is the largest double below 2^63.
    const auto whole = [](double x) {
      return x == x ? static_cast<int64_t>(std::clamp(x, -0x1p63, 0x1.fffffffffffffp62)) : 0;
    };
    if (whole(alpha) == alpha && whole(beta) == beta) {
      return static_cast<uint64_t>(whole(alpha)) * product + static_cast<uint64_t>(whole(beta)) * addend;
    }
    return whole(alpha * static_cast<double>(product) + beta * static_cast<double>(addend));
  } else {
    return alpha * product + beta * addend;
  }
}

template <class T>
void gemm_as(KernelCall& k) {
  const Shape shape = k.output_shape();
  const int64_t size = element_count(shape);
  Wrapping<T>* out = zeroed_output<T>(k);
  if (size == 0) return;
  const int64_t columns = shape.back();
  const int64_t depth = k.input(1).size() / columns;
  const bool transposed = k.get_bool("transA") && shape.size() > 1;
  const int64_t rows = transposed ? shape[shape.size() - 2] : size / columns;
  using View = StridedMatrix<Wrapping<T>>;
  const Wrapping<T>* a = wrapping_input<T>(k, 0);
  const Wrapping<T>* b = wrapping_input<T>(k, 1);
  for (int64_t at = 0; at < size; at += rows * columns, a += rows * depth) {
    add_product({rows, columns, depth}, transposed ? View{a, 1, rows} : View{a, depth},
                k.get_bool("transB") ? View{b, 1, depth} : View{b, columns}, out + at, columns, k.threads());
  }

  const float alpha = k.get_float("alpha");
  const float beta = k.get_float("beta");
  const bool has_addend = k.has_input(2) && beta != 0;
  const T zero{};
  const T* addend = has_addend ? k.input_as<T>(2).data() : &zero;
  const LoopNest nest(shape, {broadcast_strides(has_addend ? k.input(2).shape() : Shape(), shape)});
  const int64_t step = nest.inner_stride(0);
  in_paced_ranges(size, [&](int64_t begin, int64_t end) {
    nest.for_each_run(begin, end, [&](const int64_t* offsets, int64_t length) {
      for (int64_t i = 0; i < length; ++i, ++out) {
        *out = combine<T>(alpha, *out, has_addend ? beta : 0, addend[offsets[0] + i * step]);
      }
    });
  });
}

void gemm(KernelCall& k) {
  with_number_type(k.input().dtype(), [&]<class T>(T) { gemm_as<T>(k); });
}

void infer_grouped_matmul(Inference& in) {
  in.output().dtype = in.type(0).dtype;
  expect_dtype_of_first(in, {1, 3});
  const Dims& x = in.shape_of_rank(0, 2);
  const Dims& w = in.shape_of_rank(1, 3);
  const Dim& choices = in.shape_of_rank(2, 2)[1];
  const bool transposed = in.get_bool("transB");
  const Dim& columns = w[transposed ? 1 : 2];
  in.output().shape = {x[0], choices, columns};
  expect_shape(in, 1, "the weights", transposed ? Dims{w[0], columns, x[1]} : Dims{w[0], x[1], columns});
  expect_shape(in, 2, "group_indices", {x[0], choices});
  expect_integers(in, 2, "group_indices");
  expect_shape(in, 3, "the bias", {w[0], columns});
}

/// Gathers the rows that chose each group, so that its weights are read once.
template <class T>
void multiply_groups(KernelCall& k) {
  const std::span<T> y = k.output_as<T>();
  if (y.empty()) return;
  const T* x = k.input_as<T>(0).data();
  const T* weights = k.input_as<T>(1).data();
  const std::span<const int64_t> groups = k.input_as<int64_t>(2);
  const T* bias = k.has_input(3) ? k.input_as<T>(3).data() : nullptr;
  const int64_t depth = k.input(0).shape()[1];
  const int64_t group_count = k.input(1).shape()[0];
  const int64_t choices = k.input(2).shape()[1];
  const int64_t columns = k.output_shape()[2];
  const bool transposed = k.get_bool("transB");
  std::map<int64_t, Ints> slots_of_group;
  for (int64_t slot = 0; slot < std::ssize(groups); ++slot) slots_of_group[groups[slot]].push_back(slot);
  std::vector<T> gathered;
  std::vector<T> products;
  for (const auto& [group, slots] : slots_of_group) {
    if (group < 0 || group >= group_count) fail("group {} is out of range for {} groups", group, group_count);
    const int64_t rows = std::ssize(slots);
    gathered.resize(rows * depth);
    products.resize(rows * columns);
    for (int64_t i = 0; i < rows; ++i)
      std::copy_n(x + slots[i] / choices * depth, depth, gathered.data() + i * depth);
    const StridedMatrix<T> matrix{weights + group * depth * columns, transposed ? 1 : columns,
                                  transposed ? depth : 1};
    const LinearMap<T> map = k.routines().linear_map({rows, columns, depth}, matrix, k.threads());
    map(gathered.data(), rows, products.data(), columns);
    for (int64_t i = 0; i < rows; ++i) {
      T* out = &y[slots[i] * columns];
      std::copy_n(&products[i * columns], columns, out);
      for (int64_t j = 0; bias != nullptr && j < columns; ++j) out[j] += bias[group * columns + j];
    }
  }
}

void grouped_matmul(KernelCall& k) {
  with_float_type(k.input().dtype(), [&]<class T>(T) { multiply_groups<T>(k); });
}

void infer_det(Inference& in) {
  in.output().dtype = in.type(0).dtype;
  const Dims& x = shape_of_least_rank(in, 0, 2);
  if (differ(x.back(), x[x.size() - 2])) fail("the matrices of {} are not square", in.describe(0));
  in.output().shape = Dims(x.begin(), x.end() - 2);
}

/// By Gaussian elimination with partial pivoting, which overwrites the matrix.
double determinant(double* matrix, int64_t size) {
  double result = 1;
  for (int64_t i = 0; i < size; ++i) {
    if (size - i > 16) announce_work(static_cast<double>((size - i) * (size - i)));
    double* top = matrix + i * size;
    double* pivot = top;
    for (double* row = top + size; row < matrix + size * size; row += size) {
      if (std::abs(row[i]) > std::abs(pivot[i]) || std::isnan(row[i])) pivot = row;
    }
    if (pivot != top) std::swap_ranges(top, top + size, pivot);
    result *= pivot == top ? top[i] : -top[i];
    for (double* row = top + size; top[i] != 0 && row < matrix + size * size; row += size) {
      pace(size - i);
      const double factor = row[i] / top[i];
      for (int64_t j = i + 1; j < size; ++j) row[j] -= factor * top[j];
    }
  }
  return result;
}

void det(KernelCall& k) {
  const int64_t size = k.input().shape().back();
  std::vector<double> matrices = to_vector<double>(k.input());
  const std::span<double> y = k.output_as<double>();
  k.threads().for_ranges(std::ssize(y), size * size, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) y[i] = determinant(matrices.data() + i * size * size, size);
  });
}

}  // namespace

void add_matmul(Registry& registry) {
  registry.add(Op("GroupedMatMul")
                   .since(29)
                   .inputs(3, 4)
                   .attribute("transB", 0)
                   .infer(infer_grouped_matmul)
                   .reference(grouped_matmul));
  registry.add(Op("Det").since(11).infer(infer_det).reference(det));
  registry.add(Op("MatMul").inputs(2).infer(infer_matmul).reference(matmul));
  registry.add(Op("Gemm")
                   .inputs(2, 3)
                   .attribute("alpha", 1.0)
                   .attribute("beta", 1.0)
                   .attribute("transA", 0)
                   .attribute("transB", 0)
                   .optional("broadcast")
                   .infer(infer_gemm)
                   .reference(gemm));
}

}  // namespace tensorgraft
