// Conv and ConvTranspose, as products of the weights with the windows laid out in columns.

#include "ops/onnx/images/convolution_operands.h"

#include <algorithm>

#include "core/threads/watch.h"
#include "ops/input_checks.h"
#include "ops/kernel.h"
#include "ops/onnx/images/window.h"
#include "ops/onnx/products/matrix_product.h"
#include "ops/registry.h"

namespace tensorgraft {
namespace {

/// A convolution's operands and sizes. The channels are those of one group; the areas those of one channel.
template <class T>
struct Operands {
  /// Also fills the output with the bias.
  Operands(KernelCall& k, const Window& window)
      : x(k.input_as<T>(0).data()),
        w(k.input_as<T>(1).data()),
        y(k.output_as<T>()),
        batch(k.input().shape()[0]),
        groups(k.get_int("group")),
        in_channels(k.input().shape()[1] / groups),
        out_channels(k.output_shape()[1] / groups),
        in_area(element_count(window.input)),
        out_area(element_count(window.output)),
        taps(element_count(window.kernel)) {
    const std::span<const T> bias = k.has_input(2) ? k.input_as<T>(2) : std::span<const T>();
    for (size_t at = 0; at < y.size(); at += out_area) {
      pace(out_area);
      std::fill_n(&y[at], out_area, bias.empty() ? T{} : bias[at / out_area % bias.size()]);
    }
  }

  const T* x;
  const T* w;
  std::span<T> y;
  int64_t batch, groups, in_channels, out_channels, in_area, out_area, taps;
};

template <class T>
void convolve(KernelCall& k) {
  const Window window = conv_window(k, k.input(0).shape(), k.input(1).shape());
  const Operands<T> c(k, window);
  if (c.y.empty()) return;
  const int64_t depth = c.in_channels * c.taps;
  const int64_t piece = WindowTaps::piece_size(window);
  const int64_t images = c.batch * c.groups;
  const int64_t cost = piece * depth * (1 + c.out_channels / 4);
  k.threads().for_ranges(divide_up(c.out_area, piece) * images, cost, [&](int64_t begin, int64_t end) {
    WindowTaps taps(window);
    std::vector<T> columns(depth * piece);
    for (int64_t task = begin; task < end; ++task) {
      const int64_t image = task % images;
      const int64_t first = task / images * piece;
      const int64_t count = std::min(piece, c.out_area - first);
      if (task == begin || image == 0) taps.select(first, count);
      T* column = columns.data();
      for (int64_t channel = 0; channel < c.in_channels; ++channel) {
        pace(c.taps * count);
        const T* plane = c.x + (image * c.in_channels + channel) * c.in_area;
        for (int64_t tap = 0; tap < c.taps; ++tap) {
          const int64_t* offsets = taps.offsets(tap);
          for (int64_t i = 0; i < count; ++i) *column++ = offsets[i] < 0 ? T{} : plane[offsets[i]];
        }
      }
      add_product<T>({c.out_channels, count, depth}, {c.w + image % c.groups * c.out_channels * depth, depth},
                     {columns.data(), count}, &c.y[image * c.out_channels * c.out_area + first], c.out_area);
    }
  });
}

void infer_conv_transpose(Inference& in) {
  in.output().dtype = in.type(0).dtype;
  expect_dtype_of_first(in, {1, 2});
  const Dims& w = in.shape(1);
  in.output().shape =
      conv_transpose_output_shape(in, in.type(0).shape ? in.shape(0) : unknown_dims(w.size()), w);
  expect_shape(in, 2, "the bias", {(*in.output().shape)[1]});
}

template <class T>
void convolve_transposed(KernelCall& k) {
  Window window = conv_transpose_window(k, k.input(0).shape(), k.input(1).shape());
  const Operands<T> c(k, window);
  if (c.y.empty() || k.input().size() == 0) return;
  std::swap(window.input, window.output);
  const int64_t piece = WindowTaps::piece_size(window);
  // Windows overlap in the output, so threads divide its channels and not its positions.
  const int64_t channels = c.batch * c.groups * c.out_channels;
  const int64_t parts = std::min<int64_t>(channels, k.threads().count());
  k.threads().for_ranges(
      parts, channels / parts * c.in_area * c.taps * c.in_channels,
      [&](int64_t first_part, int64_t end_part) {
        const int64_t begin = channels * first_part / parts;
        const int64_t end = channels * end_part / parts;
        WindowTaps taps(window);
        std::vector<T> columns;
        for (int64_t first = 0; first < c.in_area; first += piece) {
          const int64_t count = std::min(piece, c.in_area - first);
          taps.select(first, count);
          for (int64_t at = begin; at < end;) {
            const int64_t image = at / c.out_channels;
            const int64_t rows = (std::min(end, (image + 1) * c.out_channels) - at) * c.taps;
            const T* weights =
                c.w + (image % c.groups * c.in_channels * c.out_channels + at % c.out_channels) * c.taps;
            columns.assign(rows * count, T{});
            add_product<T>({rows, count, c.in_channels}, {weights, 1, c.out_channels * c.taps},
                           {c.x + image * c.in_channels * c.in_area + first, c.in_area}, columns.data(),
                           count);
            for (int64_t row = 0; row < rows; ++row) {
              T* plane = &c.y[(at + row / c.taps) * c.out_area];
              const int64_t* offsets = taps.offsets(row % c.taps);
              for (int64_t i = 0; i < count; ++i) {
                if (offsets[i] >= 0) plane[offsets[i]] += columns[row * count + i];
              }
            }
            at += rows / c.taps;
          }
        }
      });
}

}  // namespace

void add_convolution(Registry& registry) {
  registry.add(with_conv_attributes(Op("Conv").inputs(2, 3)).infer(infer_conv).reference([](KernelCall& k) {
    with_float_type(k.input().dtype(), [&]<class T>(T) { convolve<T>(k); });
  }));
  registry.add(with_conv_attributes(Op("ConvTranspose").inputs(2, 3))
                   .optional("output_padding")
                   .optional("output_shape")
                   .infer(infer_conv_transpose)
                   .reference([](KernelCall& k) {
                     with_float_type(k.input().dtype(), [&]<class T>(T) { convolve_transposed<T>(k); });
                   }));
}

}  // namespace tensorgraft
