#include "cpu/low_precision/code_images.h"

#include "kernels/low_precision/byte_rows.h"

namespace tensorgraft {

CodeImages::Input CodeImages::find_input(Binder& b) {
  const Array& x = b.input(0);
  const Ints order = channels_last(x.rank());
  const int64_t channels = x.shape[1];
  Input input = {x.place, static_cast<uint8_t>(x.dtype == DType::kInt8 ? 0x80 : 0), channels, channels,
                 element_count(IntSpan(x.shape).subspan(2))};
  if (x.has_strides(strides_in_order(x.shape, order))) return input;
  const Layout pixels = {x.dtype, permuted(x.shape, order), permuted(x.strides, order)};
  const int64_t stride = pixels.merged_stride(0, x.rank() - 1).value_or(0);
  if (x.strides[1] == 1 && stride > channels) {
    input.pixel_stride = stride;
  } else if (channels <= 4 && x.has_strides(dense_strides(x.shape))) {
    input.pixel_stride = 0;
  } else {
    input.place = b.input_in_order(0, order).place;
  }
  return input;
}

CodeImages::CodeImages(Binder& b, const Window& window, bool is_always_copied)
    : input_(find_input(b)),
      images_(window, b.input(0).shape, 1, is_always_copied || !is_dense()),
      copy_(is_copied() ? b.scratch(images_.bytes()) : Place()) {}

const uint8_t* CodeImages::copy(const Frame& frame, uint8_t padding) const {
  const Input& in = input_;
  const uint8_t* codes = frame.at<uint8_t>(in.place);
  images_.copy(frame.at<uint8_t>(copy_), padding, frame.threads(),
               [&](int64_t first, int64_t count, uint8_t* to) {
                 if (is_dense()) return flip_bytes(codes + first, in.flip, to, count);
                 const int64_t pixel = first / in.channels;
                 const int64_t pixels = count / in.channels;
                 if (in.pixel_stride != 0) {
                   return copy_rows({codes + pixel * in.pixel_stride, in.pixel_stride}, {to, in.channels},
                                    {pixels, in.channels}, in.flip);
                 }
                 const int64_t image = pixel / in.pixels;
                 interleave_planes({codes + image * (in.channels - 1) * in.pixels + pixel, in.pixels},
                                   {in.channels, pixels}, in.flip, to);
               });
  return frame.at<uint8_t>(copy_);
}

}  // namespace tensorgraft
