#include "core/arrays/dtypes.h"

#include <array>

namespace tensorgraft {
namespace {

enum class Family { kOther, kFloat, kSigned, kUnsigned };

struct Facts {
  std::string_view name;
  int bits;
  Family family;
};

constexpr std::array<Facts, 29> kFacts = {{
    {"undefined", 0, Family::kOther},
    {"float32", 32, Family::kFloat},
    {"uint8", 8, Family::kUnsigned},
    {"int8", 8, Family::kSigned},
    {"uint16", 16, Family::kUnsigned},
    {"int16", 16, Family::kSigned},
    {"int32", 32, Family::kSigned},
    {"int64", 64, Family::kSigned},
    {"string", 8 * sizeof(std::string), Family::kOther},
    {"bool", 8, Family::kOther},
    {"float16", 16, Family::kFloat},
    {"float64", 64, Family::kFloat},
    {"uint32", 32, Family::kUnsigned},
    {"uint64", 64, Family::kUnsigned},
    {"complex64", 64, Family::kOther},
    {"complex128", 128, Family::kOther},
    {"bfloat16", 16, Family::kFloat},
    {"float8_e4m3fn", 8, Family::kFloat},
    {"float8_e4m3fnuz", 8, Family::kFloat},
    {"float8_e5m2", 8, Family::kFloat},
    {"float8_e5m2fnuz", 8, Family::kFloat},
    {"uint4", 4, Family::kUnsigned},
    {"int4", 4, Family::kSigned},
    {"float4_e2m1fn", 4, Family::kFloat},
    {"float8_e8m0fnu", 8, Family::kFloat},
    {"uint2", 2, Family::kUnsigned},
    {"int2", 2, Family::kSigned},
    {"float6_e2m3fn", 6, Family::kFloat},
    {"float6_e3m2fn", 6, Family::kFloat},
}};

const Facts& facts(DType dtype) { return kFacts.at(static_cast<size_t>(dtype)); }

}  // namespace

std::string_view name_of(DType dtype) { return facts(dtype).name; }
size_t size_of(DType dtype) { return (facts(dtype).bits + 7) / 8; }
int bits_of(DType dtype) { return facts(dtype).bits; }
bool is_float(DType dtype) { return facts(dtype).family == Family::kFloat; }
bool is_signed_integer(DType dtype) { return facts(dtype).family == Family::kSigned; }
bool is_integer(DType dtype) { return is_signed_integer(dtype) || facts(dtype).family == Family::kUnsigned; }

std::optional<DType> dtype_from_code(int64_t code) {
  if (code <= 0 || code >= static_cast<int64_t>(kFacts.size())) return std::nullopt;
  return static_cast<DType>(code);
}

std::optional<DType> dtype_from_name(std::string_view name) {
  for (size_t code = 1; code < kFacts.size(); ++code) {
    if (kFacts[code].name == name) return static_cast<DType>(code);
  }
  return std::nullopt;
}

}  // namespace tensorgraft
