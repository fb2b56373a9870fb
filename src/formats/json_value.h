#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace tensorgraft {

/// A part of a JSON document, which it keeps alive. It hides nlohmann-json, which is slow to compile.
class JsonValue {
 public:
  using Members = std::vector<std::pair<std::string, JsonValue>>;

  /// Throws unless the text is a JSON object. `name` is for the message.
  static JsonValue parse_object(std::string_view text, std::string_view name);

  bool is_null() const;

  /// Each is empty if the value is of another kind. 2.0 is an integer.
  std::optional<bool> flag() const;
  std::optional<int64_t> integer() const;
  std::optional<double> number() const;
  std::optional<std::string> string() const;
  std::optional<std::vector<JsonValue>> items() const;
  std::optional<Members> members() const;

  /// Empty unless this is an object that has the key.
  std::optional<JsonValue> find(const std::string& key) const;

  /// For messages: a short value as JSON writes it, and otherwise its start or its kind.
  std::string brief() const;

 private:
  explicit JsonValue(std::shared_ptr<const void> value) : value_(std::move(value)) {}

  std::shared_ptr<const void> value_;
};

}  // namespace tensorgraft
