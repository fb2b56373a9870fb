#include "formats/onnx/fields.h"

#include <bit>
#include <cstring>
#include <protozero/pbf_reader.hpp>

#include "formats/onnx/schema.h"

namespace tensorgraft::onnx {
namespace {

static_assert(std::endian::native == std::endian::little, "weights are used in place, as ONNX stores them");

using WireType = protozero::pbf_wire_type;

void expect(int wire_type, WireType expected) {
  if (wire_type != static_cast<int>(expected)) throw Malformed("a field has the wrong encoding");
}

}  // namespace

bool Fields::next() {
  if (rest_.empty()) return false;
  protozero::pbf_reader reader(rest_.data(), rest_.size());
  size_t payload_size = 0;
  try {
    reader.next();
    number_ = reader.tag();
    wire_type_ = static_cast<int>(reader.wire_type());
    if (reader.wire_type() == WireType::varint) {
      varint_ = reader.get_uint64();
    } else if (reader.wire_type() == WireType::length_delimited) {
      payload_size = reader.get_view().size();
    } else {
      payload_size = reader.wire_type() == WireType::fixed32 ? 4 : 8;
      reader.skip();
    }
  } catch (const protozero::end_of_buffer_exception&) {
    throw Malformed("it ends in the middle of a field");
  } catch (const protozero::exception&) {
    throw Malformed("a field has an invalid tag or number");
  }
  wire_ = rest_.substr(0, rest_.size() - reader.length());
  payload_ = wire_.substr(wire_.size() - payload_size);
  rest_.remove_prefix(wire_.size());
  return true;
}

int64_t Fields::integer() const {
  expect(wire_type_, WireType::varint);
  return static_cast<int64_t>(varint_);
}

float Fields::real() const {
  expect(wire_type_, WireType::fixed32);
  float value = 0;
  std::memcpy(&value, payload_.data(), sizeof value);
  return value;
}

std::string_view Fields::bytes() const {
  expect(wire_type_, WireType::length_delimited);
  return payload_;
}

void Fields::append_integers(std::vector<int64_t>& values) const {
  if (wire_type_ == static_cast<int>(WireType::varint)) return values.push_back(integer());
  const char* next = bytes().data();
  const char* const end = next + payload_.size();
  try {
    while (next != end) values.push_back(static_cast<int64_t>(protozero::decode_varint(&next, end)));
  } catch (const protozero::exception&) {
    throw Malformed("a list of integers is cut short");
  }
}

std::string_view Fields::fixed_width_elements(size_t width) const {
  if (wire_type_ != static_cast<int>(WireType::length_delimited)) {
    expect(wire_type_, width == 4 ? WireType::fixed32 : WireType::fixed64);
  }
  if (payload_.size() % width != 0) throw Malformed("a list of floats is cut short");
  return payload_;
}

std::pair<std::string, std::string> read_entry(std::string_view message) {
  std::pair<std::string, std::string> entry;
  for (Fields field(message); field.next();) {
    if (field.number() == entry_field::kKey) entry.first = field.bytes();
    if (field.number() == entry_field::kValue) entry.second = field.bytes();
  }
  return entry;
}

}  // namespace tensorgraft::onnx
