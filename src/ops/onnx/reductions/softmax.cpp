// Operators that normalise along one axis: Softmax, LogSoftmax and Hardmax.

#include <algorithm>
#include <cmath>

#include "core/threads/watch.h"
#include "ops/inference.h"
#include "ops/kernel.h"
#include "ops/registry.h"

namespace tensorgraft {
namespace {

enum class Kind { kSoftmax, kLogSoftmax, kHardmax };

void infer_softmax(Inference& in) {
  same_as_input(in);
  normalize_axis(in.get_int("axis"), in.rank(0));
}

template <class T>
void normalize_line(Kind kind, const T* in, T* out, int64_t size, int64_t stride) {
  int64_t best = 0;
  paced_loop(size, [&](int64_t i) {
    if (in[i * stride] > in[best * stride]) best = i;
  });
  const double peak = in[best * stride];
  // The peak's own term is 1. Leaving it out keeps a log-probability close to 0 from rounding to 0.
  double others = std::isfinite(peak) ? 0 : NAN;
  paced_loop(size, [&](int64_t i) { others += i == best ? 0 : std::exp(in[i * stride] - peak); });
  const double log_sum = std::log1p(others);
  paced_loop(size, [&](int64_t i) {
    const double shifted = in[i * stride] - peak;
    out[i * stride] = static_cast<T>(kind == Kind::kSoftmax      ? std::exp(shifted) / (1 + others)
                                     : kind == Kind::kLogSoftmax ? shifted - log_sum
                                                                 : static_cast<double>(i == best));
  });
}

void normalize(KernelCall& k, Kind kind) {
  const IntSpan shape = k.input().shape();
  const int axis = normalize_axis(k.get_int("axis"), k.input().rank());
  // Before version 13, the axis and all after it count as one.
  const int64_t size = k.version() < 13 ? element_count(shape.subspan(axis)) : shape[axis];
  const int64_t inner = k.version() < 13 ? 1 : element_count(shape.subspan(axis + 1));
  with_float_type(k.input().dtype(), [&]<class T>(T) {
    const std::span<const T> in = k.input_as<T>();
    const std::span<T> out = k.output_as<T>();
    if (in.empty()) return;
    k.threads().for_ranges(k.input().size() / size, 20 * size, [&](int64_t begin, int64_t end) {
      for (int64_t line = begin; line < end; ++line) {
        const int64_t start = line / inner * size * inner + line % inner;
        normalize_line(kind, &in[start], &out[start], size, inner);
      }
    });
  });
}

}  // namespace

void add_softmax(Registry& registry) {
  const auto add = [&](const char* type, void (*reference)(KernelCall&)) {
    registry.add(Op(type).attribute("axis", 1).infer(infer_softmax).reference(reference));
    registry.add(Op(type).since(13).attribute("axis", -1).infer(infer_softmax).reference(reference));
  };
  add("Softmax", [](KernelCall& k) { normalize(k, Kind::kSoftmax); });
  add("LogSoftmax", [](KernelCall& k) { normalize(k, Kind::kLogSoftmax); });
  add("Hardmax", [](KernelCall& k) { normalize(k, Kind::kHardmax); });
}

}  // namespace tensorgraft
