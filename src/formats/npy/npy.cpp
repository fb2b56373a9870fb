#include "formats/npy/npy.h"

#include <algorithm>
#include <charconv>
#include <cstring>

#include "core/arrays/convert.h"
#include "core/arrays/dtypes.h"
#include "core/arrays/strided_copy.h"
#include "core/fail.h"
#include "core/memory/limits.h"
#include "core/utf8.h"
#include "formats/atomic_file.h"
#include "formats/npy/header.h"
#include "formats/open_files.h"

namespace tensorgraft {
namespace {

constexpr std::pair<DType, std::string_view> kCodes[] = {
    {DType::kBool, "b1"},      {DType::kInt8, "i1"},        {DType::kUInt8, "u1"},   {DType::kInt16, "i2"},
    {DType::kUInt16, "u2"},    {DType::kInt32, "i4"},       {DType::kUInt32, "u4"},  {DType::kInt64, "i8"},
    {DType::kUInt64, "u8"},    {DType::kFloat16, "f2"},     {DType::kFloat32, "f4"}, {DType::kFloat64, "f8"},
    {DType::kComplex64, "c8"}, {DType::kComplex128, "c16"},
};

std::string_view code_of(DType dtype) {
  for (const auto& [candidate, code] : kCodes) {
    if (candidate == dtype) return code;
  }
  return {};
}

/// How a file's elements are laid out.
struct Layout {
  DType dtype = DType::kUndefined;
  size_t width = 0;  ///< The bytes of an element.
  size_t unit = 0;   ///< The bytes of each number or character in it, to which byte order applies.
  bool is_big_endian = false;
};

Layout layout_of(std::string_view descr) {
  const bool is_big_endian = descr.starts_with('>');
  const std::string_view code = descr.substr(std::min(descr.find_first_not_of("<>|="), descr.size()));
  for (const auto& [dtype, candidate] : kCodes) {
    const size_t width = size_of(dtype);
    if (candidate == code) return {dtype, width, code[0] == 'c' ? width / 2 : width, is_big_endian};
  }
  if (code.starts_with('U') || code.starts_with('S')) {
    uint32_t length = 0;
    std::from_chars(code.data() + 1, code.data() + code.size(), length);
    const size_t unit = code[0] == 'U' ? 4 : 1;
    if (length > 0) return {DType::kString, length * unit, unit, is_big_endian};
  }
  if (code.starts_with('O'))
    fail("holds pickled Python objects; for strings, save it after .astype(\"str\")");
  fail("has the element type '{}', which cannot be read; save it after .astype(\"float32\")", descr);
}

void swap_units(std::span<std::byte> bytes, size_t unit) {
  for (size_t at = 0; at < bytes.size(); at += unit) std::reverse(&bytes[at], &bytes[at] + unit);
}

std::string decode_string(std::string_view element, const Layout& layout) {
  std::string text;
  if (layout.unit == 1) {
    text = element;
  } else {
    for (size_t at = 0; at < element.size(); at += layout.unit) {
      uint32_t code = 0;
      std::memcpy(&code, &element[at], sizeof code);
      if (layout.is_big_endian) code = __builtin_bswap32(code);
      if (!append_code_point(text, code))
        fail("holds a string with U+{:04X}, which is not a character", code);
    }
  }
  text.erase(text.find_last_not_of('\0') + 1);
  return text;
}

Tensor decode_elements(std::string_view bytes, const Layout& layout, const Shape& shape) {
  Tensor tensor(layout.dtype, shape);
  if (layout.dtype == DType::kString) {
    for (std::string& text : tensor.data<std::string>()) {
      text = decode_string(bytes.substr(0, layout.width), layout);
      bytes.remove_prefix(layout.width);
    }
    return tensor;
  }
  const std::span<std::byte> elements(tensor.bytes(), tensor.byte_size());
  std::memcpy(elements.data(), bytes.data(), elements.size());
  if (layout.is_big_endian) swap_units(elements, layout.unit);
  if (layout.dtype == DType::kBool) {
    for (std::byte& element : elements) element = std::min(element, std::byte{1});
  }
  return tensor;
}

Tensor from_column_major(const Tensor& stored) {
  const Shape& shape = stored.shape();
  Ints strides = dense_strides(Shape(shape.rbegin(), shape.rend()));
  std::reverse(strides.begin(), strides.end());
  Tensor tensor(stored.dtype(), shape);
  StridedCopy(stored.dtype(), shape, strides, dense_strides(shape))(stored.bytes(), tensor.bytes());
  return tensor;
}

Tensor decode(std::string_view bytes) {
  const npy::Header header = npy::take_header(bytes);
  const Layout layout = layout_of(header.descr);
  // In floating point, as a damaged header's sizes may overflow.
  auto needed = static_cast<double>(layout.width);
  double places = 1;
  for (const int64_t size : header.shape) {
    needed *= static_cast<double>(size);
    places *= static_cast<double>(std::max<int64_t>(size, 1));
  }
  if (places > kMostElements)
    fail("has the shape {}, over the limit of 2^48 elements", to_string(header.shape));
  if (needed > static_cast<double>(bytes.size())) {
    fail("is truncated: {} needs {:.0f} bytes but has {}", describe(layout.dtype, header.shape), needed,
         bytes.size());
  }
  const Tensor tensor = decode_elements(bytes, layout, header.shape);
  return header.is_fortran_order && tensor.size() > 1 ? from_column_major(tensor) : tensor;
}

void encode_strings(const Tensor& tensor, FunctionRef<void(std::string_view)> sink) {
  std::vector<std::u32string> strings;
  size_t length = 1;
  for (std::string_view text : tensor.data<std::string>()) {
    std::u32string& codes = strings.emplace_back();
    while (!text.empty()) {
      const std::optional<char32_t> code = take_code_point(text);
      if (!code) fail("string {} is not UTF-8, so NumPy cannot hold it as text", strings.size() - 1);
      codes += *code;
    }
    length = std::max(length, codes.size());
  }
  sink(npy::encode_header({fmt::format("<U{}", length), false, tensor.shape()}));
  for (std::u32string codes : strings) {
    codes.resize(length);
    sink({reinterpret_cast<const char*>(codes.data()), length * sizeof(char32_t)});
  }
}

DType storable_type(DType dtype) {
  if (is_numpy_type(dtype)) return dtype;
  if (is_float(dtype)) return DType::kFloat32;
  return is_signed_integer(dtype) ? DType::kInt8 : DType::kUInt8;
}

}  // namespace

bool is_numpy_type(DType dtype) { return dtype == DType::kString || !code_of(dtype).empty(); }

Tensor decode_npy(std::string_view bytes, std::string_view name) {
  try {
    return decode(bytes);
  } catch (const Error& error) {
    fail(ErrorKind::kFile, "{} {}", name, error.what());
  }
}

void encode_npy(const Tensor& tensor, FunctionRef<void(std::string_view)> sink) {
  if (tensor.dtype() == DType::kString) return encode_strings(tensor, sink);
  const Tensor stored = convert(tensor, storable_type(tensor.dtype()));
  const char order = size_of(stored.dtype()) == 1 ? '|' : '<';
  sink(npy::encode_header({order + std::string(code_of(stored.dtype())), false, stored.shape()}));
  sink({reinterpret_cast<const char*>(stored.bytes()), stored.byte_size()});
}

Tensor read_npy(const std::filesystem::path& path) {
  Tensor tensor;
  read_steadily(path, [&](OpenFiles& files) {
    const FileContents file = files.open(path);
    refuse_placeholder(file.bytes(), path.string(), "an array");
    tensor = decode_npy(file.bytes(), path.string());
  });
  return tensor;
}

void write_npy(const std::filesystem::path& path, const Tensor& tensor) {
  AtomicFile file(path);
  encode_npy(tensor, [&](std::string_view bytes) { file.append(bytes); });
  file.commit();
}

}  // namespace tensorgraft
