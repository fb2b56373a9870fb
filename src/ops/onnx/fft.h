#pragma once

#include <cstdint>
#include <memory>
#include <vector>

namespace tensorgraft {

/// std::complex would check every product for infinities, in a library call.
struct Complex {
  double re = 0;
  double im = 0;

  Complex conjugate() const { return {re, -im}; }
  friend Complex operator+(Complex a, Complex b) { return {a.re + b.re, a.im + b.im}; }
  friend Complex operator-(Complex a, Complex b) { return {a.re - b.re, a.im - b.im}; }
  friend Complex operator*(Complex a, double b) { return {a.re * b, a.im * b}; }
  friend Complex operator*(Complex a, Complex b) {
    return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
  }
};

/// The forward discrete Fourier transform of one length, in O(n log n) for any length above zero. Threads
/// may share it.
class Fft {
 public:
  /// `is_real` promises signals with no imaginary part, which at an even length take half the work.
  Fft(int64_t length, bool is_real);

  /// How many elements `transform` needs as scratch.
  int64_t scratch_size() const;
  /// Replaces a signal by its spectrum.
  void transform(Complex* signal, Complex* scratch) const;

 private:
  enum class Method { kStages, kHalfLength, kChirp };

  void by_stages(Complex* signal, Complex* scratch) const;
  void by_half_length(Complex* signal, Complex* scratch) const;
  void by_chirp(Complex* signal, Complex* scratch) const;

  int64_t length_;
  Method method_ = Method::kStages;
  std::vector<int> radices_;
  /// The roots of unity, or for the chirp method the chirp.
  std::vector<Complex> factors_;
  std::vector<Complex> filter_spectrum_;
  std::unique_ptr<Fft> inner_;
};

}  // namespace tensorgraft
