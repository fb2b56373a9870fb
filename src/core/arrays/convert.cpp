// Every conversion has float, double or int64 at one end, or passes through one of them in short runs.

#include "core/arrays/convert.h"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cmath>
#include <limits>

#include "core/arrays/dtypes.h"
#include "core/arrays/narrow_floats.h"
#include "core/arrays/strided_copy.h"
#include "core/arrays/vector_loop.h"
#include "core/fail.h"
#include "core/threads/watch.h"

namespace tensorgraft {
namespace {

/// The elements converted at a time on the way through another type: few enough to stay in the L1 cache.
constexpr int64_t kRun = 512;
/// Of printing or parsing a number, for `pace`.
constexpr int64_t kTextCost = 64;

bool is_narrow_float(DType dtype) { return is_float(dtype) && bits_of(dtype) < 32; }
bool is_narrow_integer(DType dtype) { return is_integer(dtype) && bits_of(dtype) < 8; }

/// Calls `visit(T{})` with the C++ type that stores an integer, bool, float32 or float64.
template <class Visit>
void with_storage_type(DType dtype, Visit visit) {
  if (dtype == DType::kFloat32) return visit(float{});
  if (dtype == DType::kFloat64) return visit(double{});
  if (dtype == DType::kBool) return visit(uint8_t{});
  const bool is_signed = is_signed_integer(dtype);
  switch (size_of(dtype)) {
    case 1:
      return is_signed ? visit(int8_t{}) : visit(uint8_t{});
    case 2:
      return is_signed ? visit(int16_t{}) : visit(uint16_t{});
    case 4:
      return is_signed ? visit(int32_t{}) : visit(uint32_t{});
    default:
      return is_signed ? visit(int64_t{}) : visit(uint64_t{});
  }
}

/// ONNX leaves a float that is out of an integer's range undefined. Here NaN gives 0, and other values are
/// clamped to the range of int32 or int64 and then wrap, so that -1.0 gives 255 as in NumPy.
template <class To, class From>
To cast(From value) {
  if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To>) {
    if (std::is_same_v<To, uint64_t> && value >= From{0x1p63}) {
      return value < From{0x1p64} ? static_cast<To>(value) : std::numeric_limits<To>::max();
    }
    using Wide = std::conditional_t<sizeof(To) == 8 || std::is_same_v<To, uint32_t>, int64_t, int32_t>;
    using Limits = std::numeric_limits<Wide>;
    if (std::abs(value) < -static_cast<From>(Limits::min())) return static_cast<To>(static_cast<Wide>(value));
    return static_cast<To>(value > 0 ? Limits::max() : value < 0 ? Limits::min() : 0);
  } else {
    return static_cast<To>(value);
  }
}

template <class From, class To>
void cast_all(const From* from, To* to, int64_t count) {
  vector_loop(count, [=](int64_t i) { to[i] = cast<To>(from[i]); });
}

/// `cast` without its branches, so that it vectorises.
void cast_all(const float* from, int32_t* to, int64_t count) {
  vector_loop(count, [=](int64_t i) {
    const float x = from[i];
    const int32_t fits = -static_cast<int32_t>(std::abs(x) < 0x1p31F);
    const int32_t limit =
        (-static_cast<int32_t>(x > 0) & INT32_MAX) | (-static_cast<int32_t>(x < 0) & INT32_MIN);
    to[i] = static_cast<int32_t>(std::bit_cast<float>(std::bit_cast<int32_t>(x) & fits)) | (limit & ~fits);
  });
}

/// Reads any numbers but narrow floats.
template <class Hub>
void load(DType dtype, const std::byte* from, Hub* to, int64_t count) {
  if (is_narrow_integer(dtype) && is_signed_integer(dtype)) {
    const int sign = 1 << (bits_of(dtype) - 1);
    return vector_loop(count, [=](int64_t i) {
      to[i] = static_cast<Hub>(((static_cast<int>(from[i]) & (2 * sign - 1)) ^ sign) - sign);
    });
  }
  with_storage_type(dtype, [&]<class T>(T) { cast_all(reinterpret_cast<const T*>(from), to, count); });
}

/// Integers wrap. A float that is out of range, which ONNX leaves undefined, gives 0 as in ml_dtypes.
template <class Hub>
void store_narrow_integers(const Hub* from, DType dtype, uint8_t* to, int64_t count) {
  const int mask = (1 << bits_of(dtype)) - 1;
  const int lowest = is_signed_integer(dtype) ? -(mask + 1) / 2 : 0;
  for (int64_t i = 0; i < count; ++i) {
    const int32_t value = cast<int32_t>(from[i]);
    to[i] = std::is_integral_v<Hub> || (value >= lowest && value <= lowest + mask) ? value & mask : 0;
  }
}

/// Writes any numbers but narrow floats.
template <class Hub>
void store(const Hub* from, DType dtype, std::byte* to, int64_t count) {
  auto* bytes = reinterpret_cast<uint8_t*>(to);
  if (dtype == DType::kBool) return vector_loop(count, [=](int64_t i) { bytes[i] = from[i] != 0; });
  if (is_narrow_integer(dtype)) return store_narrow_integers(from, dtype, bytes, count);
  with_storage_type(dtype, [&]<class T>(T) { cast_all(from, reinterpret_cast<T*>(to), count); });
}

/// A double that rounds to any narrow float as the 64-bit integer would: the bits that it cannot hold are
/// folded into one that it can.
double sticky_double(uint64_t bits, bool is_signed) {
  constexpr uint64_t kLost = 0x7FF;
  const bool negative = is_signed && static_cast<int64_t>(bits) < 0;
  uint64_t magnitude = negative ? 0 - bits : bits;
  if (magnitude >> 53 != 0 && (magnitude & kLost) != 0) magnitude = (magnitude & ~kLost) | (kLost + 1);
  return negative ? -static_cast<double>(magnitude) : static_cast<double>(magnitude);
}

struct Conversion {
  DType from;
  DType to;
  const ConvertOptions& options;

  void run(const std::byte* in, std::byte* out, int64_t count) const;

  /// Calls `fill(source, buffer, count)` on each run, and converts the buffer.
  template <class Hub, class Fill>
  void run_buffered(const std::byte* in, std::byte* out, int64_t count, Fill fill) const {
    std::array<Hub, kRun> buffer;
    for (int64_t start = 0; start < count; start += kRun) {
      const int64_t length = std::min(kRun, count - start);
      fill(in + start * size_of(from), buffer.data(), length);
      Conversion{dtype_of<Hub>(), to, options}.run(reinterpret_cast<std::byte*>(buffer.data()),
                                                   out + start * size_of(to), length);
    }
  }

  template <class Hub>
  void run_through(const std::byte* in, std::byte* out, int64_t count) const {
    run_buffered<Hub>(in, out, count, [&](const std::byte* source, Hub* buffer, int64_t length) {
      Conversion{from, dtype_of<Hub>(), options}.run(source, reinterpret_cast<std::byte*>(buffer), length);
    });
  }

  void run_to_narrow_float(const std::byte* in, std::byte* out, int64_t count) const {
    if (from == DType::kFloat32)
      return narrow_floats(reinterpret_cast<const float*>(in), to, out, count, options);
    if (from == DType::kFloat64)
      return narrow_floats(reinterpret_cast<const double*>(in), to, out, count, options);
    if (size_of(from) < 4) return run_through<float>(in, out, count);
    if (size_of(from) == 4) return run_through<double>(in, out, count);
    run_buffered<double>(in, out, count, [&](const std::byte* source, double* buffer, int64_t length) {
      const auto* integers = reinterpret_cast<const uint64_t*>(source);
      for (int64_t i = 0; i < length; ++i) buffer[i] = sticky_double(integers[i], from == DType::kInt64);
    });
  }
};

void Conversion::run(const std::byte* in, std::byte* out, int64_t count) const {
  if (from == to) return copy_elements(from, in, out, count);
  if (is_narrow_float(to)) return run_to_narrow_float(in, out, count);
  if (is_narrow_float(from)) {
    return to == DType::kFloat32 ? widen_floats(from, in, reinterpret_cast<float*>(out), count)
                                 : run_through<float>(in, out, count);
  }
  if (to == DType::kFloat32) return load(from, in, reinterpret_cast<float*>(out), count);
  if (to == DType::kFloat64) return load(from, in, reinterpret_cast<double*>(out), count);
  if (to == DType::kInt64) return load(from, in, reinterpret_cast<int64_t*>(out), count);
  if (from == DType::kFloat32) return store(reinterpret_cast<const float*>(in), to, out, count);
  if (from == DType::kFloat64) return store(reinterpret_cast<const double*>(in), to, out, count);
  if (from == DType::kInt64) return store(reinterpret_cast<const int64_t*>(in), to, out, count);
  if (to == DType::kInt32 && !is_narrow_integer(from))
    return load(from, in, reinterpret_cast<int32_t*>(out), count);
  run_through<int64_t>(in, out, count);
}

template <class T>
void print_all(const Tensor& from, std::span<std::string> to) {
  const std::vector<T> values = to_vector<T>(from);
  std::array<char, 400> text;  // The smallest double has 324 decimals.
  for (size_t i = 0; i < values.size(); ++i) {
    pace(kTextCost);
    if constexpr (std::is_integral_v<T>) {
      to[i] = std::to_string(values[i]);
    } else if (std::isfinite(values[i])) {
      to[i].assign(
          text.data(),
          std::to_chars(text.data(), text.data() + text.size(), values[i], std::chars_format::fixed).ptr);
    } else {
      to[i] = std::isnan(values[i]) ? "NaN" : values[i] > 0 ? "INF" : "-INF";
    }
  }
}

void print(const Tensor& from, std::span<std::string> to) {
  if (from.dtype() == DType::kFloat64) return print_all<double>(from, to);
  if (is_float(from.dtype())) return print_all<float>(from, to);
  from.dtype() == DType::kUInt64 ? print_all<uint64_t>(from, to) : print_all<int64_t>(from, to);
}

/// Parses the whole text as a `T` and converts that. Returns false if the text is not a `T`.
template <class T>
bool parse_as(std::string_view text, DType dtype, std::byte* out, const ConvertOptions& options) {
  T value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error == std::errc::invalid_argument || end != text.data() + text.size()) return false;
  if (error == std::errc::result_out_of_range) {
    if constexpr (!std::is_same_v<T, double>) return false;
    const bool tiny =
        text.find("e-") != text.npos || text.find("E-") != text.npos ||
        (text.find_first_of("eE") == text.npos && text.find('.') < text.find_first_of("123456789"));
    value = cast<T>(std::copysign(tiny ? 0.0 : HUGE_VAL, text.front() == '-' ? -1.0 : 1.0));
  }
  Conversion{dtype_of<T>(), dtype, options}.run(reinterpret_cast<const std::byte*>(&value), out, 1);
  return true;
}

void parse(const std::string& whole, DType dtype, std::byte* out, const ConvertOptions& options) {
  std::string_view text = whole;
  text.remove_prefix(std::min(text.size(), text.find_first_not_of(" \t\r\n")));
  text = text.substr(0, text.find_last_not_of(" \t\r\n") + 1);
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  if (is_integer(dtype) &&
      (parse_as<int64_t>(text, dtype, out, options) || parse_as<uint64_t>(text, dtype, out, options))) {
    return;
  }
  if (dtype == DType::kFloat32 && parse_as<float>(text, dtype, out, options)) return;
  if (!parse_as<double>(text, dtype, out, options))
    fail("cannot convert the string '{}' to {}", whole, name_of(dtype));
}

}  // namespace

void convert_into(const Tensor& from, Tensor& to, const ConvertOptions& options) {
  if (from.size() != to.size())
    fail("cannot convert {} into {}: their sizes differ", describe(from), describe(to));
  if (from.dtype() == to.dtype()) return copy_elements(from.dtype(), from.bytes(), to.bytes(), from.size());
  for (const DType dtype : {from.dtype(), to.dtype()}) {
    if (!is_float(dtype) && !is_integer(dtype) && dtype != DType::kBool && dtype != DType::kString) {
      fail(ErrorKind::kUnsupported, "cannot convert {} to {}", name_of(from.dtype()), name_of(to.dtype()));
    }
  }
  if (to.dtype() == DType::kString) return print(from, to.data<std::string>());
  if (from.dtype() != DType::kString) {
    return in_paced_ranges(from.size(), [&](int64_t begin, int64_t end) {
      Conversion{from.dtype(), to.dtype(), options}.run(from.bytes() + begin * size_of(from.dtype()),
                                                        to.bytes() + begin * size_of(to.dtype()),
                                                        end - begin);
    });
  }
  std::byte* out = to.bytes();
  for (const std::string& text : from.data<std::string>()) {
    pace(kTextCost);
    parse(text, to.dtype(), out, options);
    out += size_of(to.dtype());
  }
}

Tensor convert(const Tensor& from, DType dtype, const ConvertOptions& options) {
  if (from.dtype() == dtype) return from;
  Tensor to(dtype, from.shape());
  convert_into(from, to, options);
  return to;
}

}  // namespace tensorgraft
