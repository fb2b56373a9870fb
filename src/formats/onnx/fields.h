#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tensorgraft/error.h"

namespace tensorgraft::onnx {

/// Thrown where the bytes are not the protobuf message that they should be.
class Malformed : public Error {
 public:
  explicit Malformed(const char* reason) : Error(ErrorKind::kInvalidModel, reason) {}
};

/// Walks the fields of one protobuf message in place. Each accessor checks the field's wire type.
class Fields {
 public:
  explicit Fields(std::string_view message) : rest_(message) {}

  /// Moves to the next field, and returns false after the last.
  bool next();

  uint32_t number() const { return number_; }
  /// The field with its tag, as it would be written again.
  std::string_view wire() const { return wire_; }

  int64_t integer() const;
  float real() const;
  /// A string, bytes or an embedded message.
  std::string_view bytes() const;

  /// The elements in this occurrence of a repeated field, packed or not.
  void append_integers(std::vector<int64_t>& values) const;
  std::string_view fixed_width_elements(size_t width) const;

 private:
  std::string_view rest_;
  std::string_view wire_;
  std::string_view payload_;
  uint64_t varint_ = 0;
  uint32_t number_ = 0;
  int wire_type_ = 0;
};

/// The key and value of a StringStringEntryProto.
std::pair<std::string, std::string> read_entry(std::string_view message);

}  // namespace tensorgraft::onnx
