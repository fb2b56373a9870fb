// DequantizePacked, which decodes the block formats of GGUF files, and DecodeRows, which does so for the
// expansions of other operators. A format is a formula for element `i` of a block.

#include <cmath>
#include <cstring>

#include "ops/fused/group.h"
#include "ops/inference.h"
#include "ops/kernel.h"
#include "ops/registry.h"

namespace tensorgraft {
namespace {

using Bytes = const uint8_t*;

/// A float with `bits` bits of fraction, from its fields, where exponent 0 means subnormal.
float small_float(int exponent, int fraction, int bits, int bias) {
  return std::ldexp(static_cast<float>(exponent == 0 ? 2 * fraction : fraction + (1 << bits)),
                    exponent - bias - bits);
}

float half(Bytes at) {
  const int exponent = (at[1] >> 2) & 31;
  const int fraction = (at[1] & 3) << 8 | at[0];
  const float magnitude = exponent < 31   ? small_float(exponent, fraction, 10, 15)
                          : fraction == 0 ? INFINITY
                                          : NAN;
  return at[1] < 128 ? magnitude : -magnitude;
}

/// Field `i` of `bits` bits, where each run of `width` bytes holds its first `width` fields in their lowest
/// bits, the next `width` in the bits above those, and so on.
int field(Bytes at, int i, int bits, int width) {
  const int per_run = width * 8 / bits;
  return (at[i / per_run * width + i % width] >> (i % per_run / width * bits)) & ((1 << bits) - 1);
}

int signed_byte(Bytes at, int i) { return static_cast<int8_t>(at[i]); }
int nibble(Bytes at, int i) { return field(at, i, 4, 16); }
int five_bits(Bytes at, int i) { return field(at, i, 1, 1) << 4 | nibble(at + 4, i); }

int nonlinear(int code) {
  constexpr int8_t kLevels[] = {-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113};
  return kLevels[code];
}

/// Twice the value of a 4-bit float, which is an integer.
int doubled_fp4(int code) {
  const int magnitude = static_cast<int>(small_float((code >> 1) & 3, code & 1, 1, 0));
  return code < 8 ? magnitude : -magnitude;
}

/// Q4_K and Q5_K give each 32 elements a 6-bit scale and a 6-bit minimum, spread over 12 bytes.
float scale_and_offset(Bytes b, int i, int code) {
  const int group = i / 32;
  const auto six_bits = [&](int which) {
    const int byte = b[4 + 4 * which + group % 4];
    return group < 4 ? byte & 63 : (byte >> 6) << 4 | ((b[8 + group] >> (4 * which)) & 15);
  };
  return half(b) * six_bits(0) * code - half(b + 2) * six_bits(1);
}

float single_float(Bytes at) {
  float value = 0;
  std::memcpy(&value, at, sizeof(value));
  return value;
}

float q8_k(Bytes b, int i) { return single_float(b) * signed_byte(b + 4, i); }

float q2_k(Bytes b, int i) {
  return half(b + 80) * (b[i / 16] & 15) * field(b + 16, i, 2, 32) - half(b + 82) * (b[i / 16] >> 4);
}

float q3_k(Bytes b, int i) {
  const int scale = field(b + 104, i / 16, 2, 4) << 4 | field(b + 96, i / 16, 4, 8);
  return half(b + 108) * (scale - 32) * ((field(b, i, 1, 32) << 2 | field(b + 32, i, 2, 32)) - 4);
}

float q4_k(Bytes b, int i) { return scale_and_offset(b, i, field(b + 16, i, 4, 32)); }

float q5_k(Bytes b, int i) {
  return scale_and_offset(b, i, field(b + 16, i, 1, 32) << 4 | field(b + 48, i, 4, 32));
}

float q6_k(Bytes b, int i) {
  const int code = field(b + 128, i, 2, 32) << 4 | field(b, i, 4, 64);
  return half(b + 208) * signed_byte(b + 192, i / 16) * (code - 32);
}

float iq4_xs(Bytes b, int i) {
  const int scale = field(b + 2, i / 32, 2, 1) << 4 | field(b + 4, i / 32, 4, 1);
  return half(b) * (scale - 32) * nonlinear(nibble(b + 8, i));
}

/// A byte is a fraction of 256 whose leading digits in base 3 are the codes. Runs are 32, 16 and 4 bytes.
float tq1_0(Bytes b, int i) {
  const int start = i < 160 ? 0 : i < 240 ? 32 : 48;
  const int width = i < 160 ? 32 : i < 240 ? 16 : 4;
  const int within = i - 5 * start;
  int fraction = b[start + within % width];
  for (int digit = 0; digit < within / width; ++digit) fraction = fraction * 3 % 256;
  return half(b + 52) * (((fraction * 3) >> 8) - 1);
}

float mxfp4(Bytes b, int i) { return std::ldexp(1.F, b[0] - 128) * doubled_fp4(nibble(b + 1, i)); }

float nvfp4(Bytes b, int i) {
  const int scale = b[i / 16];
  return (scale == 127 ? 0 : small_float((scale >> 3) & 15, scale & 7, 3, 8)) *
         doubled_fp4(field(b + 4, i, 4, 8));
}

struct Format {
  std::string_view name;
  int elements;
  int bytes;
  float (*element)(Bytes block, int i);
};

constexpr Format kFormats[] = {
    {"gguf:q1_0", 128, 18, [](Bytes b, int i) { return half(b) * (2 * field(b + 2, i, 1, 1) - 1); }},
    {"gguf:q2_0", 64, 18, [](Bytes b, int i) { return half(b) * (field(b + 2, i, 2, 1) - 1); }},
    {"gguf:q4_0", 32, 18, [](Bytes b, int i) { return half(b) * (nibble(b + 2, i) - 8); }},
    {"gguf:q4_1", 32, 20, [](Bytes b, int i) { return half(b) * nibble(b + 4, i) + half(b + 2); }},
    {"gguf:q5_0", 32, 22, [](Bytes b, int i) { return half(b) * (five_bits(b + 2, i) - 16); }},
    {"gguf:q5_1", 32, 24, [](Bytes b, int i) { return half(b) * five_bits(b + 4, i) + half(b + 2); }},
    {"gguf:q8_0", 32, 34, [](Bytes b, int i) { return half(b) * signed_byte(b + 2, i); }},
    {"gguf:q8_1", 32, 36, [](Bytes b, int i) { return half(b) * signed_byte(b + 4, i); }},
    {"gguf:q2_k", 256, 84, q2_k},
    {"gguf:q3_k", 256, 110, q3_k},
    {"gguf:q4_k", 256, 144, q4_k},
    {"gguf:q5_k", 256, 176, q5_k},
    {"gguf:q6_k", 256, 210, q6_k},
    {"gguf:q8_k", 256, 292, q8_k},
    {"gguf:iq4_nl", 32, 18, [](Bytes b, int i) { return half(b) * nonlinear(nibble(b + 2, i)); }},
    {"gguf:iq4_xs", 256, 136, iq4_xs},
    {"gguf:tq1_0", 256, 54, tq1_0},
    {"gguf:tq2_0", 256, 66, [](Bytes b, int i) { return half(b + 64) * (field(b, i, 2, 32) - 1); }},
    {"gguf:mxfp4", 32, 17, mxfp4},
    {"gguf:nvfp4", 64, 36, nvfp4},
};

float brain_float(Bytes b, int /*i*/) {
  const uint8_t bytes[] = {0, 0, b[0], b[1]};
  return single_float(bytes);
}

/// Those that only ONNX Runtime's operators have.
constexpr Format kRowFormats[] = {
    {"float32", 1, 4, [](Bytes b, int) { return single_float(b); }},
    {"float16", 1, 2, [](Bytes b, int) { return half(b); }},
    {"bfloat16", 1, 2, brain_float},
    {"mlas:q4_0", 32, 20, [](Bytes b, int i) { return single_float(b) * (nibble(b + 4, i) - 8); }},
    {"mlas:q4_1", 32, 21, [](Bytes b, int i) { return single_float(b) * (nibble(b + 5, i) - b[4]); }},
    {"mlas:q4_2", 64, 36, [](Bytes b, int i) { return single_float(b) * (nibble(b + 4, i) - 8); }},
    {"mlas:q4_4", 128, 68, [](Bytes b, int i) { return single_float(b) * (nibble(b + 4, i) - 8); }},
};

const Format& format_of(const Call& call) {
  const std::string& name = call.get_string("format");
  for (const Format& format : kFormats) {
    if (format.name == name) return format;
  }
  for (const Format& format : kRowFormats) {
    if (format.name == name && call.op().domain == kEngineDomain) return format;
  }
  fail(ErrorKind::kUnsupported, "the packed format '{}' is not supported", name);
}

void infer_dequantize_packed(Inference& in) {
  const Format& format = format_of(in);
  const Ints& shape = in.get_ints("shape");
  const int64_t blocks = element_count(shape) / format.elements;
  if (shape.empty() || shape.back() % format.elements != 0) {
    fail("the shape {} must end in a multiple of {}, the block size of {}", to_string(shape), format.elements,
         format.name);
  }
  const DType dtype = in.get_dtype("output_dtype");
  if (!is_float(dtype) || bits_of(dtype) < 16) fail("cannot dequantise to {}", name_of(dtype));
  in.set_output(0, dtype, to_dims(shape));
  if (in.dtype(0) != DType::kUInt8 || in.rank(0) != 1 || differ(in.shape(0)[0], blocks * format.bytes)) {
    fail("the shape {} in {} needs uint8[{}] but the input is {}", to_string(shape), format.name,
         blocks * format.bytes, in.describe(0));
  }
}

void infer_decoded_rows(Inference& in) {
  in.output().dtype = DType::kFloat32;
  const Format& format = format_of(in);
  Dims shape = in.shape(0);
  if (in.dtype(0) != DType::kUInt8 || shape.empty() || shape.back().value() % format.bytes != 0)
    fail("{} does not hold rows of {}, whose blocks have {} bytes", in.describe(0), format.name,
         format.bytes);
  shape.back() = shape.back().value() / format.bytes * format.elements;
  in.output().shape = std::move(shape);
}

void dequantize_packed(KernelCall& k) {
  const Format& format = format_of(k);
  const Bytes in = k.input().data<uint8_t>().data();
  float* out = k.output_as<float>().data();
  k.threads().for_ranges(
      k.input().size() / format.bytes, 30 * format.elements, [&](int64_t begin, int64_t end) {
        for (int64_t block = begin; block < end; ++block) {
          for (int i = 0; i < format.elements; ++i) {
            out[block * format.elements + i] = format.element(in + block * format.bytes, i);
          }
        }
      });
}

}  // namespace

void add_gguf(Registry& registry) {
  registry.add(Op("DequantizePacked")
                   .since(29)
                   .required("format")
                   .required("shape")
                   .attribute("output_dtype", static_cast<int>(DType::kFloat32))
                   .infer(infer_dequantize_packed)
                   .reference(dequantize_packed));
  registry.add(Op("DecodeRows", kEngineDomain)
                   .required("format", Op::kString)
                   .infer(infer_decoded_rows)
                   .reference(dequantize_packed));
}

}  // namespace tensorgraft
