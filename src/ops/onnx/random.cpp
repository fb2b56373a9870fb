// Operators that draw random numbers. A node with a seed starts afresh in each run, moves on each time that a
// loop comes back to it, and gives the same numbers on any count of threads. One without always gives new
// ones.

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <cmath>
#include <numbers>
#include <random>

#include "core/threads/watch.h"
#include "ops/expansion.h"
#include "ops/inference.h"
#include "ops/kernel.h"
#include "ops/registry.h"

namespace tensorgraft {
namespace {

/// SplitMix64, whose n-th number needs none of those before it, so threads can draw any part.
class Stream {
 public:
  explicit Stream(uint64_t seed) : start_(mix(seed)) {}

  static Stream unseeded() {
    static const uint64_t entropy = uint64_t{std::random_device()()} << 32 | std::random_device()();
    static std::atomic<uint64_t> count;
    // A forked child inherits both of those.
    return Stream(mix(entropy + getpid()) + count++);
  }

  /// For the draw that follows `earlier` others from the same seed.
  static Stream seeded(uint32_t seed, uint64_t earlier) { return Stream(seed + (earlier << 32)); }

  static Stream of(const KernelCall& k) {
    if (!k.has("seed")) return unseeded();
    return seeded(std::bit_cast<uint32_t>(k.get_float("seed")), k.evaluator().count_draw(k.node()));
  }

  /// In [0, 1), with as many bits as a `T` holds.
  template <class T>
  T uniform(int64_t index) const {
    constexpr int kBits = std::numeric_limits<T>::digits;
    const uint64_t bits = mix(start_ + static_cast<uint64_t>(index) * 0x9e3779b97f4a7c15) >> (64 - kBits);
    return static_cast<T>(static_cast<int64_t>(bits)) / static_cast<T>(int64_t{1} << kBits);
  }

 private:
  static uint64_t mix(uint64_t x) {
    x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
    x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
    return x ^ (x >> 31);
  }

  uint64_t start_;
};

void infer_from_attributes(Inference& in) {
  element_count(in.get_ints("shape"));
  in.set_output(0, in.get_dtype("dtype"), to_dims(in.get_ints("shape")));
}

void infer_like(Inference& in) {
  same_as_input(in);
  if (in.has("dtype")) in.output().dtype = in.get_dtype("dtype");
}

void uniform(KernelCall& k) {
  const Stream stream = Stream::of(k);
  with_float_type(k.output_type().dtype, [&]<class T>(T) {
    const T low = k.get_float("low");
    const T width = k.get_float("high") - low;
    const std::span<T> out = k.output_as<T>();
    k.threads().for_ranges(std::ssize(out), 10, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) out[i] = low + width * stream.uniform<T>(i);
    });
  });
}

// Box and Muller's transform makes two normal numbers from two uniform ones.
void normal(KernelCall& k) {
  const Stream stream = Stream::of(k);
  with_float_type(k.output_type().dtype, [&]<class T>(T) {
    const T mean = k.get_float("mean");
    const T scale = k.get_float("scale");
    const std::span<T> out = k.output_as<T>();
    k.threads().for_ranges(divide_up(std::ssize(out), 2), 100, [&](int64_t begin, int64_t end) {
      for (int64_t i = 2 * begin; i < 2 * end; i += 2) {
        // Drawn as a double, since a float's 24 bits would cut off the tails at 5.8 deviations.
        const T radius = scale * std::sqrt(-2 * std::log(static_cast<T>(1 - stream.uniform<double>(i))));
        const T angle = 2 * std::numbers::pi_v<T> * stream.uniform<T>(i + 1);
        const T pair[] = {std::cos(angle), std::sin(angle)};
        out[i] = mean + radius * pair[0];
        if (i + 1 < std::ssize(out)) out[i + 1] = mean + radius * pair[1];
      }
    });
  });
}

void bernoulli(KernelCall& k) {
  const Stream stream = Stream::of(k);
  with_float_type(k.input().dtype(), [&]<class T>(T) {
    const std::span<const T> chances = k.input_as<T>();
    const std::span<float> out = k.output_as<float>();
    k.threads().for_ranges(std::ssize(out), 10, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i)
        out[i] = static_cast<float>(stream.uniform<double>(i) < chances[i]);
    });
  });
}

void infer_multinomial(Inference& in) {
  in.output().dtype = in.get_dtype("dtype");
  if (in.get_int("sample_size") < 0) fail("sample_size cannot be {}", in.get_int("sample_size"));
  in.output().shape = {in.shape_of_rank(0, 2)[0], in.get_int("sample_size")};
}

void multinomial(KernelCall& k) {
  const Stream stream = Stream::of(k);
  const int64_t classes = k.input().shape()[1];
  const int64_t samples = k.get_int("sample_size");
  const std::span<const double> logits = k.input_as<double>();
  const std::span<int64_t> out = k.output_as<int64_t>();
  if (out.empty()) return;
  k.threads().for_ranges(k.input().shape()[0], 50 * (classes + samples), [&](int64_t begin, int64_t end) {
    std::vector<double> cumulative(classes);
    for (int64_t row = begin; row < end; ++row) {
      const std::span<const double> line = logits.subspan(row * classes, classes);
      const double peak = classes > 0 ? *std::max_element(line.begin(), line.end()) : 0;
      double total = 0;
      paced_loop(classes, [&](int64_t i) { cumulative[i] = total += std::exp(line[i] - peak); });
      if (!(total > 0)) fail("row {} has no finite log-probability, or has NaN or +inf", row);
      for (int64_t i = row * samples; i < (row + 1) * samples; ++i) {
        pace(32);
        const double draw = total * stream.uniform<double>(i);
        out[i] = std::upper_bound(cumulative.begin(), cumulative.end() - 1, draw) - cumulative.begin();
      }
    }
  });
}

/// Before version 10 the mask has the type of the data.
DType mask_type(const Call& call, DType data) { return call.version() < 10 ? data : DType::kBool; }

void infer_dropout(Inference& in) {
  same_as_input(in);
  in.output(1) = {mask_type(in, in.type(0).dtype), in.type(0).shape};
}

double only_element(const Tensor& tensor, std::string_view name) {
  if (tensor.size() != 1) fail("{} must be one value but is {}", name, describe(tensor));
  return to_vector<double>(tensor)[0];
}

void expand_dropout(Expansion& e) {
  if (const Value* training = e.input(2)) {
    if (!training->constant() || only_element(training->constant()->tensor(), "training_mode") != 0) {
      throw Undetermined();
    }
  }
  e.set_output(0, e.input());
  if (!e.has_output(1)) return;
  e.set_output(1, e("Expand", {e.scalar(1, mask_type(e, e.input()->type.dtype)), e("Shape", {e.input()})}));
}

/// With a seed, the first mask is that of NumPy's RandomState, by which ONNX states the operator's results.
void draw_mask(const KernelCall& k, double ratio, std::span<bool> kept) {
  const auto seed = static_cast<uint32_t>(k.has("seed") ? k.get_int("seed") : 0);
  if (const uint64_t earlier = k.evaluator().count_draw(k.node()); earlier > 0 || !k.has("seed")) {
    const Stream stream = k.has("seed") ? Stream::seeded(seed, earlier) : Stream::unseeded();
    for (int64_t i = 0; i < std::ssize(kept); ++i) kept[i] = stream.uniform<double>(i) >= ratio;
    return;
  }
  std::mt19937 twister(seed);
  for (bool& keep : kept) {
    pace(16);
    const uint64_t high = twister() >> 5;
    keep = static_cast<double>(high << 26 | twister() >> 6) * 0x1p-53 >= ratio;
  }
}

void dropout(KernelCall& k) {
  const bool is_training = k.has_input(2) && only_element(k.input(2), "training_mode") != 0;
  const double ratio = !is_training ? 0 : k.has_input(1) ? only_element(k.input(1), "ratio") : 0.5;
  if (!(ratio >= 0 && ratio < 1)) fail("ratio must lie in [0, 1) but is {}", ratio);
  Tensor mask(DType::kBool, ratio > 0 || k.has_output(1) ? k.input().shape() : Shape{0});
  const std::span<bool> kept = mask.data<bool>();
  if (ratio == 0) {
    std::fill(kept.begin(), kept.end(), true);
    k.set_output(0, k.input());
  } else {
    draw_mask(k, ratio, kept);
    with_float_type(k.input().dtype(), [&]<class T>(T) {
      const std::span<const T> in = k.input_as<T>();
      const std::span<T> out = k.output_as<T>();
      const T scale = static_cast<T>(1 / (1 - ratio));
      paced_loop(std::ssize(in), [&](int64_t i) { out[i] = in[i] * static_cast<T>(kept[i]) * scale; });
    });
  }
  if (k.has_output(1)) k.set_output(1, convert(mask, k.output_type(1).dtype));
}

}  // namespace

void add_random(Registry& registry) {
  const auto random = [](const char* type) { return Op(type).traits(kRandom).optional("seed"); };
  const auto shaped = [&](const char* type) {
    return random(type).inputs(0).required("shape").attribute("dtype", 1).infer(infer_from_attributes);
  };
  const auto like = [&](const char* type) { return random(type).optional("dtype").infer(infer_like); };
  for (Op op : {shaped("RandomUniform"), like("RandomUniformLike")}) {
    registry.add(op.attribute("low", 0.0).attribute("high", 1.0).reference(uniform));
  }
  for (Op op : {shaped("RandomNormal"), like("RandomNormalLike")}) {
    registry.add(op.attribute("mean", 0.0).attribute("scale", 1.0).reference(normal));
  }
  registry.add(like("Bernoulli").since(15).reference(bernoulli));
  registry.add(random("Multinomial")
                   .since(7)
                   .attribute("dtype", static_cast<int>(DType::kInt32))
                   .attribute("sample_size", 1)
                   .infer(infer_multinomial)
                   .reference(multinomial));
  const Op drop = Op("Dropout").outputs(1, 2).infer(infer_dropout).reference(dropout).expand(expand_dropout);
  registry.add(Op(drop).since(7).attribute("ratio", 0.5));
  registry.add(Op(drop).since(12).inputs(1, 3).optional("seed").traits(kRandom));
}

}  // namespace tensorgraft
