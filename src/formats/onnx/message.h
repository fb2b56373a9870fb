#pragma once

#include <climits>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "core/function_ref.h"
#include "core/memory/weight.h"

namespace tensorgraft::onnx {

/// Protobuf's parsers refuse a larger message, and some of them one that is within a few bytes of this.
inline constexpr uint64_t kLargestMessage = INT_MAX - 1024;

using Sink = FunctionRef<void(std::string_view)>;

/// Gives a weight's raw data to `sink` a few megabytes at a time, and lets go of mapped pages as it goes.
void stream_weight(const Weight& weight, Sink sink);

/// A protobuf message being written. It only refers to weights, so its size is known before any is read.
class Message {
 public:
  void add_integer(uint32_t field, int64_t value);
  void add_float(uint32_t field, float value);
  void add_bytes(uint32_t field, std::string_view bytes);
  void add_unless_empty(uint32_t field, std::string_view bytes);
  void add_message(uint32_t field, const Message& message);
  void add_raw_data(uint32_t field, WeightPtr weight);
  /// Adds a StringStringEntryProto.
  void add_entry(uint32_t field, std::string_view key, std::string_view value);
  /// Adds another message's fields as its own.
  void add_fields(const Message& message);
  /// Adds fields that are encoded already.
  void add_wire(std::string_view fields) { tail_ += fields; }

  uint64_t size() const { return pieces_size_ + tail_.size(); }
  void stream(Sink sink) const;
  std::string bytes() const;

 private:
  /// Encoded bytes, and then a weight's raw data.
  struct Piece {
    std::string head;
    WeightPtr weight;
  };

  void add_length(uint32_t field, uint64_t length);
  void end_piece(WeightPtr weight);

  std::vector<Piece> pieces_;
  uint64_t pieces_size_ = 0;
  std::string tail_;
};

}  // namespace tensorgraft::onnx
