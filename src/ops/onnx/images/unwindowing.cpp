// Operators that put the elements of windows back into an image: MaxUnpool and Col2Im.

#include <algorithm>

#include "core/threads/watch.h"
#include "ops/input_checks.h"
#include "ops/kernel.h"
#include "ops/onnx/images/window.h"
#include "ops/registry.h"

namespace tensorgraft {
namespace {

/// The sizes that an input lists, of which there must be `count`.
Dims listed_sizes(const Inference& in, size_t input, std::string_view name, int64_t count) {
  expect_shape(in, input, name, {count});
  Dims sizes = in.dims(input);
  for (const Dim& size : sizes) {
    if (size.is_constant() && size.value() < 0) fail("{} {} has a negative size", name, to_string(sizes));
  }
  return sizes;
}

void infer_max_unpool(Inference& in) {
  in.output().dtype = in.type(0).dtype;
  const Dims& x = shape_of_least_rank(in, 0, 3);
  expect_shape(in, 1, "the indices", x);
  expect_integers(in, 1, "the indices");
  if (in.has_input(2)) {
    in.output().shape = listed_sizes(in, 2, "output_shape", in.rank(0));
    return;
  }
  Dims shape = transposed_sizes(in, std::span(x).subspan(2), to_dims(kernel_shape(in, x.size() - 2)));
  shape.insert(shape.begin(), {x[0], x[1]});
  in.output().shape = std::move(shape);
}

void max_unpool(KernelCall& k) {
  const std::span<const int64_t> indices = k.input_as<int64_t>(1);
  with_number_type(k.input().dtype(), [&]<class T>(T) {
    const std::span<const T> x = k.input_as<T>();
    const std::span<T> y = k.output_as<T>();
    std::fill(y.begin(), y.end(), T{});
    for (size_t i = 0; i < x.size(); ++i) {
      pace(4);
      if (indices[i] < 0 || indices[i] >= std::ssize(y)) {
        fail("index {} is out of range for an output of {} elements", indices[i], y.size());
      }
      y[indices[i]] = x[i];
    }
  });
}

void infer_col2im(Inference& in) {
  in.output().dtype = in.type(0).dtype;
  const Dims& x = in.shape_of_rank(0, 3);
  const int64_t axes = in.shape_of_rank(1, 1)[0].value();
  Dims shape = listed_sizes(in, 1, "image_shape", axes);
  const Dims block = listed_sizes(in, 2, "block_shape", axes);
  expect_shape(in, 0, "the input", {x[0], x[1], product(sliding_sizes(in, shape, block))});
  shape.insert(shape.begin(), {x[0], divide_evenly(x[1], product(block), "the input's second size")});
  in.output().shape = std::move(shape);
}

void col2im(KernelCall& k) {
  const Window window = sliding_window(k, k.input_as<int64_t>(1), k.input_as<int64_t>(2));
  const int64_t area = element_count(window.input);
  const int64_t blocks = k.input().shape()[2];
  const int64_t piece = WindowTaps::piece_size(window);
  with_number_type(k.input().dtype(), [&]<class T>(T) {
    // Unsigned sums have the same bits as signed ones, and may overflow.
    using Sum = std::conditional_t<std::is_integral_v<T>, uint64_t, T>;
    const T* x = k.input_as<T>().data();
    const std::span<T> y = k.output_as<T>();
    if (y.empty()) return;
    std::fill(y.begin(), y.end(), T{});
    k.threads().for_ranges(std::ssize(y) / area, blocks * element_count(window.kernel),
                           [&](int64_t begin, int64_t end) {
                             WindowTaps taps(window);
                             for (int64_t first = 0; first < blocks; first += piece) {
                               const int64_t count = std::min(piece, blocks - first);
                               taps.select(first, count);
                               for (int64_t row = begin * taps.taps(); row < end * taps.taps(); ++row) {
                                 pace(count);
                                 T* plane = &y[row / taps.taps() * area];
                                 const int64_t* offsets = taps.offsets(row % taps.taps());
                                 for (int64_t i = 0; i < count; ++i) {
                                   if (offsets[i] >= 0)
                                     plane[offsets[i]] += static_cast<Sum>(x[row * blocks + first + i]);
                                 }
                               }
                             }
                           });
  });
}

}  // namespace

void add_unwindowing(Registry& registry) {
  registry.add(Op("MaxUnpool")
                   .since(9)
                   .inputs(2, 3)
                   .required("kernel_shape")
                   .optional("pads")
                   .optional("strides")
                   .infer(infer_max_unpool)
                   .reference(max_unpool));
  registry.add(
      with_window_attributes(Op("Col2Im").since(18).inputs(3)).infer(infer_col2im).reference(col2im));
}

}  // namespace tensorgraft
