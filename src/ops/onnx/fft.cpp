#include "ops/onnx/fft.h"
#include "core/threads/watch.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>

namespace tensorgraft {
namespace {

/// A stage costs radix/2 products an element, so beyond this a convolution of twice the length is cheaper.
constexpr int kLargestRadix = 61;

/// exp(-2 pi i k / n), exact at the quarter turns.
Complex root_of_unity(int64_t k, int64_t n) {
  pace(32);
  constexpr Complex kQuarters[] = {{1, 0}, {0, -1}, {-1, 0}, {0, 1}};
  if (4 * k % n == 0) return kQuarters[4 * k / n];
  const double angle = -2 * std::numbers::pi * static_cast<double>(k) / static_cast<double>(n);
  return {std::cos(angle), std::sin(angle)};
}

Complex times_minus_i(Complex z) { return {z.im, -z.re}; }

/// A transform of `radix` points that lie `from_step` apart, into points `to_step` apart.
struct Butterfly {
  const Complex* from;
  int64_t from_step;
  Complex* to;
  int64_t to_step;

  void of_two() const {
    to[0] = from[0] + from[from_step];
    to[to_step] = from[0] - from[from_step];
  }

  void of_four() const {
    const Complex even_sum = from[0] + from[2 * from_step];
    const Complex even_difference = from[0] - from[2 * from_step];
    const Complex odd_sum = from[from_step] + from[3 * from_step];
    const Complex odd_difference = times_minus_i(from[from_step] - from[3 * from_step]);
    to[0] = even_sum + odd_sum;
    to[to_step] = even_difference + odd_difference;
    to[2 * to_step] = even_sum - odd_sum;
    to[3 * to_step] = even_difference - odd_difference;
  }

  /// Points j and radix - j meet conjugate roots, so they are combined first. The radix's own roots of unity
  /// lie `from_step` apart in `roots`.
  void of_odd(int radix, const Complex* roots) const {
    to[0] = from[0];
    for (int k = 1; 2 * k < radix; ++k) {
      to[0] = to[0] + from[k * from_step] + from[(radix - k) * from_step];
      Complex cosines = from[0];
      Complex sines;
      for (int j = 1, turn = k; 2 * j < radix; ++j, turn += turn + k < radix ? k : k - radix) {
        const Complex low = from[j * from_step];
        const Complex high = from[(radix - j) * from_step];
        cosines = cosines + (low + high) * roots[turn * from_step].re;
        sines = sines + (low - high) * roots[turn * from_step].im;
      }
      to[k * to_step] = cosines - times_minus_i(sines);
      to[(radix - k) * to_step] = cosines + times_minus_i(sines);
    }
  }
};

}  // namespace

Fft::Fft(int64_t length, bool is_real) : length_(length) {
  int64_t rest = length;
  for (; rest % 4 == 0; rest /= 4) radices_.push_back(4);
  for (int radix = 2; radix <= kLargestRadix; ++radix) {
    for (; rest % radix == 0; rest /= radix) radices_.push_back(radix);
  }
  if (is_real && length % 2 == 0) {
    method_ = Method::kHalfLength;
    inner_ = std::make_unique<Fft>(length / 2, false);
  } else if (rest > 1) {
    method_ = Method::kChirp;
  }
  factors_ = paced_vector<Complex>(method_ == Method::kHalfLength ? length / 2 : length);
  if (method_ != Method::kChirp) {
    for (int64_t k = 0; k < factors_.size(); ++k) factors_[k] = root_of_unity(k, length);
    return;
  }
  const auto padded = static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(2 * length - 1)));
  inner_ = std::make_unique<Fft>(padded, false);
  filter_spectrum_ = paced_vector<Complex>(padded);
  for (int64_t k = 0, square = 0; k < length; square = (square + 2 * k + 1) % (2 * length), ++k) {
    factors_[k] = root_of_unity(square, 2 * length);
    filter_spectrum_[k] = factors_[k].conjugate() * (1.0 / static_cast<double>(padded));
    filter_spectrum_[(padded - k) % padded] = filter_spectrum_[k];
  }
  std::vector<Complex> scratch = paced_vector<Complex>(inner_->scratch_size());
  inner_->transform(filter_spectrum_.data(), scratch.data());
}

int64_t Fft::scratch_size() const { return inner_ ? inner_->length_ + inner_->scratch_size() : length_; }

void Fft::transform(Complex* signal, Complex* scratch) const {
  switch (method_) {
    case Method::kStages:
      return by_stages(signal, scratch);
    case Method::kHalfLength:
      return by_half_length(signal, scratch);
    case Method::kChirp:
      return by_chirp(signal, scratch);
  }
}

// Stockham's form, which sorts as it goes: each stage splits `stride` interleaved transforms by its radix.
void Fft::by_stages(Complex* signal, Complex* scratch) const {
  Complex* from = signal;
  Complex* to = scratch;
  const bool is_long = length_ > kPace;
  int64_t stride = 1;
  for (const int radix : radices_) {
    const int64_t part = length_ / radix;
    for (int64_t start = 0; start < part; start += stride) {
      for (int64_t i = 0; i < stride; ++i) {
        if (is_long) pace(radix * radix);
        const Butterfly butterfly{from + start + i, part, to + start * radix + i, stride};
        radix == 4   ? butterfly.of_four()
        : radix == 2 ? butterfly.of_two()
                     : butterfly.of_odd(radix, factors_.data());
        for (int k = 1; start > 0 && k < radix; ++k) {
          butterfly.to[k * stride] = butterfly.to[k * stride] * factors_[start * k];
        }
      }
    }
    std::swap(from, to);
    stride *= radix;
  }
  if (from != signal) std::copy_n(from, length_, signal);
}

// The even and odd samples go through one transform as its two parts, and symmetry tells them apart again.
void Fft::by_half_length(Complex* signal, Complex* scratch) const {
  const int64_t half = length_ / 2;
  paced_loop(half, [&](int64_t i) { scratch[i] = {signal[2 * i].re, signal[2 * i + 1].re}; });
  inner_->transform(scratch, scratch + half);
  signal[0] = {scratch[0].re + scratch[0].im, 0};
  signal[half] = {scratch[0].re - scratch[0].im, 0};
  for (int64_t k = 1; k < half; ++k) {
    if (half > kPace) pace(4);
    const Complex mirror = scratch[half - k].conjugate();
    signal[k] = (scratch[k] + mirror + times_minus_i(scratch[k] - mirror) * factors_[k]) * 0.5;
    signal[length_ - k] = signal[k].conjugate();
  }
}

// Bluestein's method: the transform is a convolution with a chirp, done at a length that is a power of two.
void Fft::by_chirp(Complex* signal, Complex* scratch) const {
  const int64_t padded = inner_->length_;
  paced_loop(padded, [&](int64_t k) { scratch[k] = k < length_ ? signal[k] * factors_[k] : Complex(); });
  inner_->transform(scratch, scratch + padded);
  paced_loop(padded, [&](int64_t k) { scratch[k] = (scratch[k] * filter_spectrum_[k]).conjugate(); });
  inner_->transform(scratch, scratch + padded);
  for (int64_t k = 0; k < length_; ++k) signal[k] = scratch[k].conjugate() * factors_[k];
}

}  // namespace tensorgraft
