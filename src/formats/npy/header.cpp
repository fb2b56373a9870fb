#include "formats/npy/header.h"

#include <algorithm>
#include <charconv>
#include <cstring>

#include "core/arrays/shape.h"
#include "core/fail.h"
#include "core/memory/limits.h"

namespace tensorgraft::npy {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";

[[noreturn]] void damaged() { fail("has a damaged header"); }

/// Reads the Python literal that describes the array.
class Literal {
 public:
  explicit Literal(std::string_view text) : rest_(text) {}

  Header header() {
    Header header;
    bool has_shape = false;
    expect("{");
    while (!accept("}")) {
      const std::string_view key = string();
      expect(":");
      if (key == "descr") {
        if (accept("[")) fail("holds a structured array, which is not a tensor");
        header.descr = string();
      } else if (key == "fortran_order") {
        header.is_fortran_order = accept("True");
        if (!header.is_fortran_order) expect("False");
      } else if (key == "shape") {
        header.shape = tuple();
        has_shape = true;
      } else {
        damaged();
      }
      accept(",");
    }
    if (header.descr.empty() || !has_shape) damaged();
    return header;
  }

 private:
  bool accept(std::string_view token) {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\n"), rest_.size()));
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!accept(token)) damaged();
  }

  std::string_view string() {
    const bool is_double = accept("\"");
    if (!is_double) expect("'");
    const size_t end = rest_.find(is_double ? '"' : '\'');
    if (end == std::string_view::npos) damaged();
    const std::string_view text = rest_.substr(0, end);
    rest_.remove_prefix(end + 1);
    return text;
  }

  Shape tuple() {
    Shape sizes;
    expect("(");
    while (!accept(")")) {
      const auto [end, error] =
          std::from_chars(rest_.data(), rest_.data() + rest_.size(), sizes.emplace_back());
      if (error != std::errc() || sizes.back() < 0) damaged();
      if (sizes.size() > kMostAxes) fail("has over {} axes, which is the limit", kMostAxes);
      rest_.remove_prefix(end - rest_.data());
      accept("L");  // Python 2 marked long integers.
      accept(",");
    }
    return sizes;
  }

  std::string_view rest_;
};

std::string_view take(std::string_view& bytes, size_t count) {
  if (bytes.size() < count) fail("is truncated: it ends within its header");
  const std::string_view front = bytes.substr(0, count);
  bytes.remove_prefix(count);
  return front;
}

}  // namespace

Header take_header(std::string_view& bytes) {
  if (!bytes.starts_with(kMagic)) fail("is not an .npy file; write it with numpy.save");
  const int version = static_cast<unsigned char>(take(bytes, kMagic.size() + 2)[kMagic.size()]);
  if (version < 1 || version > 3) fail("has .npy version {}, which is unknown", version);
  const std::string_view length_bytes = take(bytes, version == 1 ? 2 : 4);
  uint32_t length = 0;
  std::memcpy(&length, length_bytes.data(), length_bytes.size());
  return Literal(take(bytes, length)).header();
}

std::string encode_header(const Header& header) {
  constexpr size_t kPreamble = kMagic.size() + 4;
  constexpr size_t kDataAlignment = 64;
  if (header.shape.size() > kMostAxes) fail("NumPy cannot hold an array of rank {}", header.shape.size());
  std::string sizes;
  for (const int64_t size : header.shape) sizes += fmt::format("{}, ", size);
  std::string text = fmt::format("{{'descr': '{}', 'fortran_order': {}, 'shape': ({}), }}", header.descr,
                                 header.is_fortran_order ? "True" : "False", sizes);
  text.resize(round_up(kPreamble + text.size() + 1, kDataAlignment) - kPreamble, ' ');
  text.back() = '\n';
  const std::string version_and_length = {1, 0, static_cast<char>(text.size()),
                                          static_cast<char>(text.size() >> 8)};
  return std::string(kMagic) + version_and_length + text;
}

}  // namespace tensorgraft::npy
