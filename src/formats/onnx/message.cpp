#include "formats/onnx/message.h"

#include <protozero/pbf_writer.hpp>
#include <utility>

#include "core/arrays/dtypes.h"
#include "formats/onnx/read_tensor.h"
#include "formats/onnx/schema.h"

namespace tensorgraft::onnx {
namespace {

/// Large enough to hide the cost of a call, and a whole number of bytes for elements of any width.
constexpr size_t kChunk = size_t{8} << 20;

/// Packs elements that each take a byte into a little-endian stream of `bits` each.
std::string pack(std::string_view elements, int bits) {
  std::string packed;
  unsigned window = 0;
  int filled = 0;
  for (const char element : elements) {
    window |= (static_cast<unsigned>(element) & ((1U << bits) - 1)) << filled;
    filled += bits;
    if (filled >= 8) {
      packed += static_cast<char>(window);
      window >>= 8;
      filled -= 8;
    }
  }
  if (filled > 0) packed += static_cast<char>(window);
  return packed;
}

}  // namespace

void stream_weight(const Weight& weight, Sink sink) {
  const int bits = bits_of(weight.dtype());
  const bool needs_packing = weight.stored() == nullptr && bits < 8;
  const std::string_view bytes(reinterpret_cast<const char*>(weight.unaligned_bytes()),
                               needs_packing ? weight.size() : raw_size(weight.dtype(), weight.size()));
  for (size_t at = 0; at < bytes.size(); at += kChunk) {
    const std::string_view chunk = bytes.substr(at, kChunk);
    needs_packing ? sink(pack(chunk, bits)) : sink(chunk);
    weight.release();
  }
}

void Message::add_integer(uint32_t field, int64_t value) {
  protozero::pbf_writer(tail_).add_int64(field, value);
}
void Message::add_float(uint32_t field, float value) { protozero::pbf_writer(tail_).add_float(field, value); }

void Message::add_length(uint32_t field, uint64_t length) {
  const auto wire_type = static_cast<uint32_t>(protozero::pbf_wire_type::length_delimited);
  protozero::add_varint_to_buffer(&tail_, field << 3 | wire_type);
  protozero::add_varint_to_buffer(&tail_, length);
}

void Message::add_bytes(uint32_t field, std::string_view bytes) {
  add_length(field, bytes.size());
  tail_ += bytes;
}

void Message::add_unless_empty(uint32_t field, std::string_view bytes) {
  if (!bytes.empty()) add_bytes(field, bytes);
}

void Message::end_piece(WeightPtr weight) {
  pieces_size_ += tail_.size() + raw_size(weight->dtype(), weight->size());
  pieces_.push_back({std::exchange(tail_, {}), std::move(weight)});
}

void Message::add_message(uint32_t field, const Message& message) {
  add_length(field, message.size());
  add_fields(message);
}

void Message::add_fields(const Message& message) {
  for (const Piece& piece : message.pieces_) {
    tail_ += piece.head;
    end_piece(piece.weight);
  }
  tail_ += message.tail_;
}

void Message::add_raw_data(uint32_t field, WeightPtr weight) {
  // A graph may have thousands of tiny constants, and each piece costs a write.
  constexpr size_t kLargestCopied = 256;
  const size_t size = raw_size(weight->dtype(), weight->size());
  add_length(field, size);
  if (size <= kLargestCopied) {
    stream_weight(*weight, [&](std::string_view bytes) { tail_ += bytes; });
  } else {
    end_piece(std::move(weight));
  }
}

void Message::add_entry(uint32_t field, std::string_view key, std::string_view value) {
  Message entry;
  entry.add_bytes(entry_field::kKey, key);
  entry.add_bytes(entry_field::kValue, value);
  add_message(field, entry);
}

void Message::stream(Sink sink) const {
  for (const Piece& piece : pieces_) {
    sink(piece.head);
    stream_weight(*piece.weight, sink);
  }
  sink(tail_);
}

std::string Message::bytes() const {
  std::string whole;
  whole.reserve(size());
  stream([&](std::string_view part) { whole += part; });
  return whole;
}

}  // namespace tensorgraft::onnx
