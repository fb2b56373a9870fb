// Convolutions of 8-bit integers: ConvInteger and QLinearConv.

#include <algorithm>

#include "ops/kernel.h"
#include "ops/onnx/images/convolution_operands.h"
#include "ops/onnx/images/window.h"
#include "ops/onnx/products/integer_operands.h"
#include "ops/registry.h"
#include "ops/routines.h"

namespace tensorgraft {
namespace {

void infer_conv_integer(Inference& in) {
  in.output().dtype = DType::kInt32;
  in.output().shape = conv_output_shape(in, in.shape(0), in.shape(1));
  check_byte_operand(in, 0, 2);
  check_byte_operand(in, 1, 3);
  check_one_or_each(in, 2, 1);
  check_one_or_each(in, 3, in.shape(1)[0]);
}

const uint8_t* bytes_of(const Tensor& tensor) { return reinterpret_cast<const uint8_t*>(tensor.bytes()); }

/// Writes a row for each tap of each channel, with a column for each selected position.
void gather_patches(const uint8_t* x, int64_t channels, int64_t channel_size, const WindowTaps& taps,
                    int64_t count, uint8_t padding, uint8_t* patches) {
  for (int64_t channel = 0; channel < channels; ++channel, x += channel_size) {
    for (int64_t tap = 0; tap < taps.taps(); ++tap, patches += count) {
      const int64_t* offsets = taps.offsets(tap);
      for (int64_t i = 0; i < count; ++i) patches[i] = offsets[i] >= 0 ? x[offsets[i]] : padding;
    }
  }
}

/// Each group's filters times its patches, a piece of the output positions at a time.
void conv_integer(KernelCall& k) {
  const Tensor& x = k.input(0);
  const Tensor& w = k.input(1);
  const std::span<int32_t> y = k.output_as<int32_t>();
  if (y.empty()) return;
  const Window window = conv_window(k, x.shape(), w.shape());
  const int64_t groups = k.get_int("group");
  const int64_t filters = w.shape()[0] / groups;
  const int64_t channels = w.shape()[1];
  const int64_t depth = w.size() / w.shape()[0];
  const int64_t channel_size = element_count(window.input);
  const int64_t positions = element_count(window.output);
  const uint8_t x_zero = k.has_input(2) ? *bytes_of(k.input(2)) : 0;
  const bool has_zero_per_filter = k.has_input(3) && k.input(3).size() > 1;
  // The patches stay in the second-level cache. 64 positions are whole panels on every SIMD target.
  constexpr int64_t kPatchBytes = 1 << 17;
  const int64_t piece = std::min(WindowTaps::piece_size(window), round_up(kPatchBytes / (depth + 1) + 1, 64));
  const int64_t planes = x.shape()[0] * groups;
  const int64_t tasks = divide_up(positions, piece) * planes;
  const Threads inner = tasks < k.threads().count() ? k.threads() : Threads();
  k.threads().for_ranges(tasks, (filters / 8 + 1) * depth * piece, [&](int64_t begin, int64_t end) {
    WindowTaps taps(window);
    std::vector<uint8_t> patches(depth * std::min(piece, positions));
    for (int64_t task = begin; task < end; ++task) {
      const int64_t plane = task % planes;
      const int64_t first = task / planes * piece;
      const int64_t count = std::min(piece, positions - first);
      if (task == begin || plane == 0) taps.select(first, count);
      gather_patches(bytes_of(x) + plane * channels * channel_size, channels, channel_size, taps, count,
                     x_zero, patches.data());
      const int64_t filter = plane % groups * filters;
      const uint8_t* zeros = k.has_input(3) ? bytes_of(k.input(3)) : nullptr;
      k.routines().multiply({.sizes = {filters, count, depth},
                             .a = bytes_of(w) + filter * depth,
                             .is_a_signed = w.dtype() == DType::kInt8,
                             .a_zeros = has_zero_per_filter ? zeros + filter : zeros,
                             .has_zero_per_row = has_zero_per_filter,
                             .b = patches.data(),
                             .is_b_signed = x.dtype() == DType::kInt8,
                             .b_zero = x_zero,
                             .sums = &y[plane * filters * positions + first],
                             .sums_stride = positions},
                            inner);
    }
  });
}

void infer_qlinear_conv(Inference& in) {
  in.output().dtype = in.type(7).dtype;
  in.output().shape = conv_output_shape(in, in.shape(0), in.shape(3));
  for (const size_t parameter : {1, 2, 6, 7}) check_one_or_each(in, parameter, 1);
  for (const size_t parameter : {4, 5, 8}) check_one_or_each(in, parameter, in.shape(3)[0]);
}

void expand_qlinear_conv(Expansion& e) {
  Ints filter_shape(std::max(e.rank(3), 3) - 1, 1);
  filter_shape[0] = -1;
  const auto per_filter = [&](size_t input) { return e("Reshape", {e.input(input), e.ints(filter_shape)}); };
  Value* sums = e("ConvInteger", {e.input(0), e.input(3), e.input(2), e.input(5)}, e.node().attributes);
  if (e.has_input(8)) sums = e("Add", {sums, per_filter(8)});
  e.set_output(0, requantised(e, sums, per_filter(1), per_filter(4)));
}

}  // namespace

void add_integer_convolution(Registry& registry) {
  registry.add(with_conv_attributes(Op("ConvInteger").since(10).inputs(2, 4))
                   .infer(infer_conv_integer)
                   .reference(conv_integer));
  registry.add(with_conv_attributes(Op("QLinearConv").since(10).inputs(8, 9))
                   .infer(infer_qlinear_conv)
                   .expand(expand_qlinear_conv));
}

}  // namespace tensorgraft
