// Fourier transforms, window functions and the mel filter bank.

#include <algorithm>
#include <cmath>
#include <numbers>

#include "core/threads/watch.h"
#include "ops/input_checks.h"
#include "ops/kernel.h"
#include "ops/onnx/fft.h"
#include "ops/registry.h"

namespace tensorgraft {
namespace {

/// An input that holds one integer, which must be `least` or more.
Dim size_input(const Inference& in, size_t input, std::string_view name, int64_t least) {
  const Dims values = in.dims(input);
  if (values.size() != 1) fail("{} must be one integer but is {}", name, in.describe(input));
  if (!values[0].is_constant()) return values[0].is_non_negative() ? values[0] : Dim::unknown();
  if (values[0].value() < least) fail("{} must be {} or more but is {}", name, least, values[0].value());
  return values[0];
}

/// Throws unless the last axis has the size that tells real from complex numbers.
void check_parts(const Inference& in, bool may_be_real, bool may_be_complex) {
  const Dim& parts = in.shape(0).back();
  if ((may_be_real && !differ(parts, 1)) || (may_be_complex && !differ(parts, 2))) return;
  const char* wanted = !may_be_complex ? "1 (real), as onesided is set,"
                       : !may_be_real  ? "2 (complex), as onesided and inverse are set,"
                                       : "1 (real) or 2 (complex)";
  fail("the last size of the signal must be {} but it is {}", wanted, in.describe(0));
}

int transform_axis(int64_t axis, int rank) {
  if (normalize_axis(axis, rank) == rank - 1) fail("axis {} holds the parts of complex numbers", axis);
  return normalize_axis(axis, rank);
}

void infer_dft(Inference& in) {
  in.output().dtype = in.type(0).dtype;
  Dims shape = shape_of_least_rank(in, 0, 2);
  const bool to_real = in.get_bool("onesided") && in.get_bool("inverse");
  const bool from_real = in.get_bool("onesided") && !to_real;
  check_parts(in, !to_real, !from_real);
  in.output().shape = unknown_dims(shape.size());
  const Ints axes = in.has_input(2) ? in.ints(2) : Ints{in.version() < 20 ? in.get_int("axis") : -2};
  if (axes.size() != 1) fail("axis must be one integer but is {}", in.describe(2));
  Dim& size = shape[transform_axis(axes[0], in.rank(0))];
  const Dim length = in.has_input(1) ? size_input(in, 1, "dft_length", 1) : to_real ? 2 * (size - 1) : size;
  if (length.is_constant() && length.value() < 1) fail("the signal {} is too short", in.describe(0));
  size = from_real ? floor_div(length, 2) + 1 : length;
  shape.back() = to_real ? 1 : 2;
  in.output().shape = std::move(shape);
}

/// Transforms `lines` signals. `load` fills one, over zeros, and `store` takes its spectrum.
void transform_lines(const Threads& threads, int64_t lines, int64_t length, bool is_real,
                     FunctionRef<void(int64_t, Complex*)> load,
                     FunctionRef<void(int64_t, const Complex*)> store) {
  const Fft fft(length, is_real);
  threads.for_ranges(lines, 100 * length, [&](int64_t begin, int64_t end) {
    std::vector<Complex> buffer = paced_vector<Complex>(length + fft.scratch_size());
    for (int64_t line = begin; line < end; ++line) {
      std::fill_n(buffer.begin(), length, Complex());
      load(line, buffer.data());
      fft.transform(buffer.data(), buffer.data() + length);
      store(line, buffer.data());
    }
  });
}

void dft(KernelCall& k) {
  const IntSpan shape = k.input().shape();
  const int64_t given_axis = k.has_input(2)     ? k.input_as<int64_t>(2)[0]
                             : k.version() < 20 ? k.get_int("axis")
                                                : -2;
  const int axis = transform_axis(given_axis, k.input().rank());
  const bool inverse = k.get_bool("inverse");
  const bool to_real = inverse && k.get_bool("onesided");
  const int64_t size = shape[axis];
  const int64_t bins = k.output_shape()[axis];
  const int64_t length = k.has_input(1) ? k.input_as<int64_t>(1)[0] : to_real ? bins : size;
  const int64_t inner = element_count(shape.subspan(axis + 1, shape.size() - axis - 2));
  const int64_t parts = shape.back();
  const int64_t output_parts = to_real ? 1 : 2;
  // The inverse is the forward transform between two conjugations.
  const double sign = inverse ? -1 : 1;
  const double scale = inverse ? 1.0 / static_cast<double>(length) : 1;
  with_float_type(k.input().dtype(), [&]<class T>(T) {
    const T* in = k.input_as<T>().data();
    const std::span<T> out = k.output_as<T>();
    if (out.empty()) return;
    const auto load = [&](int64_t line, Complex* signal) {
      const T* at = in + (line / inner * size * inner + line % inner) * parts;
      for (int64_t i = 0; i < std::min(size, to_real ? length / 2 + 1 : length); ++i, at += inner * parts) {
        pace(1);
        signal[i] = {at[0], parts == 2 ? sign * at[1] : 0};
        if (to_real && i > 0) signal[length - i] = signal[i].conjugate();
      }
    };
    const auto store = [&](int64_t line, const Complex* spectrum) {
      T* at = &out[(line / inner * bins * inner + line % inner) * output_parts];
      for (int64_t i = 0; i < bins; ++i, at += inner * output_parts) {
        pace(1);
        at[0] = static_cast<T>(spectrum[i].re * scale);
        if (!to_real) at[1] = static_cast<T>(spectrum[i].im * sign * scale);
      }
    };
    transform_lines(k.threads(), out.size() / bins / output_parts, length, parts == 1, load, store);
  });
}

void infer_stft(Inference& in) {
  in.output().dtype = in.type(0).dtype;
  // Some exporters leave out the last axis of a real signal.
  const Dims& signal = in.rank(0) == 2 ? in.shape(0) : in.shape_of_rank(0, 3);
  if (signal.size() == 3) check_parts(in, true, !in.get_bool("onesided"));
  const Dim step = size_input(in, 1, "frame_step", 1);
  Dim length = in.has_input(3) ? size_input(in, 3, "frame_length", 1) : signal[1];
  if (in.has_input(2)) {
    if (in.has_input(3)) expect_shape(in, 2, "window", {length});
    length = in.shape_of_rank(2, 1)[0];
  }
  const Dim spare = signal[1] - length;
  if (length == 0 || (spare.is_constant() && spare.value() < 0)) {
    fail("cannot cut frames of {} samples from a signal of {}", length.text(), signal[1].text());
  }
  const Dim bins = in.get_bool("onesided") ? floor_div(length, 2) + 1 : length;
  in.output().shape = {signal[0], floor_div(spare, step) + 1, bins, 2};
}

/// The imaginary part of a bin. On the negative real axis, where the first and last bins of a real signal
/// often lie, the phase is +pi. PyTorch's exporter spells atan2 with `imaginary > 0`, which makes it -pi for
/// an exact zero, and vocoders then sound different. So such a bin is lifted by far less than a double's
/// rounding error.
double imaginary_part(Complex bin) { return bin.im == 0 && bin.re < 0 ? bin.re * -0x1p-60 : bin.im; }

void stft(KernelCall& k) {
  const int64_t samples = k.input().shape()[1];
  const int64_t parts = k.input().rank() == 2 ? 1 : k.input().shape()[2];
  const int64_t step = k.input_as<int64_t>(1)[0];
  const std::vector<double> window =
      k.has_input(2) ? to_vector<double>(k.input(2))
                     : std::vector<double>(k.has_input(3) ? k.input_as<int64_t>(3)[0] : samples, 1);
  const Shape shape = k.output_shape();
  const int64_t frames = shape[1];
  const int64_t bins = shape[2];
  with_float_type(k.input().dtype(), [&]<class T>(T) {
    const T* in = k.input_as<T>().data();
    const std::span<T> out = k.output_as<T>();
    if (out.empty()) return;
    const auto load = [&](int64_t line, Complex* signal) {
      const T* at = in + (line / frames * samples + line % frames * step) * parts;
      for (size_t i = 0; i < window.size(); ++i, at += parts) {
        signal[i] = {at[0] * window[i], parts == 2 ? at[1] * window[i] : 0};
      }
    };
    const auto store = [&](int64_t line, const Complex* spectrum) {
      for (int64_t i = 0; i < bins; ++i) {
        out[(line * bins + i) * 2] = static_cast<T>(spectrum[i].re);
        out[(line * bins + i) * 2 + 1] = static_cast<T>(imaginary_part(spectrum[i]));
      }
    };
    transform_lines(k.threads(), shape[0] * frames, std::ssize(window), parts == 1, load, store);
  });
}

void infer_window(Inference& in) {
  in.output().dtype = in.get_dtype("output_datatype");
  in.output().shape = Dims{size_input(in, 0, "size", 0)};
}

/// a0 - a1 cos(x) + a2 cos(2x), over one turn.
void cosine_window(KernelCall& k, double a0, double a1, double a2 = 0) {
  const std::span<double> out = k.output_as<double>();
  const double period = static_cast<double>(out.size()) - (k.get_bool("periodic") ? 0 : 1);
  for (size_t i = 0; i < out.size(); ++i) {
    pace(32);
    const double angle = 2 * std::numbers::pi * static_cast<double>(i) / period;
    // Summed so that the ends of a Blackman window are exactly zero.
    out[i] = a0 + a2 * std::cos(2 * angle) - a1 * std::cos(angle);
  }
}

void infer_mel(Inference& in) {
  in.output().dtype = in.get_dtype("output_datatype");
  size_input(in, 2, "sample_rate", 1);
  in.output().shape = {floor_div(size_input(in, 1, "dft_length", 0), 2) + 1,
                       size_input(in, 0, "num_mel_bins", 0)};
}

double mel_of(KernelCall& k, size_t input) {
  if (k.input(input).size() != 1) fail("an edge must be one frequency but is {}", describe(k.input(input)));
  return 2595 * std::log10(1 + k.input_as<double>(input)[0] / 700);
}

void mel_weights(KernelCall& k) {
  const Shape shape = k.output_shape();
  const int64_t bands = shape[1];
  const double lowest = mel_of(k, 3);
  // The specification's own results divide the range by the count of edges, not of the gaps between them.
  const double step = (mel_of(k, 4) - lowest) / static_cast<double>(bands + 2);
  const double bins_per_hertz = (k.input_as<double>(1)[0] + 1) / k.input_as<double>(2)[0];
  const auto edge = [&](int64_t index) {
    const double hertz = 700 * (std::pow(10, (lowest + step * static_cast<double>(index)) / 2595) - 1);
    const double bin = std::floor(hertz * bins_per_hertz);
    if (!(step >= 0 && bin >= 0 && bin < static_cast<double>(shape[0]))) {
      fail("the edges must rise from 0 to at most half the sample rate of {}, but are {} and {}",
           k.input_as<double>(2)[0], k.input_as<double>(3)[0], k.input_as<double>(4)[0]);
    }
    return static_cast<int64_t>(bin);
  };
  const std::span<double> out = k.output_as<double>();
  std::fill(out.begin(), out.end(), 0);
  for (int64_t band = 0; band < bands; ++band) {
    pace(shape[0] / bands + 64);
    const int64_t peak = edge(band + 1);
    for (const int64_t foot : {edge(band), edge(band + 2)}) {
      for (int64_t bin = std::min(foot, peak) + 1; bin < std::max(foot, peak); ++bin) {
        out[bin * bands + band] = static_cast<double>(bin - foot) / static_cast<double>(peak - foot);
      }
    }
    out[peak * bands + band] = 1;
  }
}

}  // namespace

void add_signal(Registry& registry) {
  const Op transform =
      Op("DFT").attribute("inverse", 0).attribute("onesided", 0).infer(infer_dft).reference(dft);
  registry.add(Op(transform).since(17).inputs(1, 2).attribute("axis", 1));
  registry.add(Op(transform).since(20).inputs(1, 3));
  registry.add(Op("STFT").since(17).inputs(2, 4).attribute("onesided", 1).infer(infer_stft).reference(stft));

  const auto generator = [](const char* type) { return Op(type).since(17).attribute("output_datatype", 1); };
  const auto window = [&](const char* type, void (*reference)(KernelCall&)) {
    return generator(type).attribute("periodic", 1).infer(infer_window).reference(reference);
  };
  registry.add(window("HannWindow", [](KernelCall& k) { cosine_window(k, 0.5, 0.5); }));
  registry.add(window("BlackmanWindow", [](KernelCall& k) { cosine_window(k, 0.42, 0.5, 0.08); }));
  registry.add(window("HammingWindow", [](KernelCall& k) { cosine_window(k, 25.0 / 46, 21.0 / 46); }));
  registry.add(window("HammingWindow",
                      [](KernelCall& k) { cosine_window(k, k.get_float("alpha"), k.get_float("beta")); })
                   .since(29)
                   .attribute("alpha", 0.54)
                   .attribute("beta", 0.46));
  registry.add(generator("MelWeightMatrix").inputs(5).infer(infer_mel).reference(mel_weights));
}

}  // namespace tensorgraft
