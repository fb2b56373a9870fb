#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

namespace tensorgraft::cli {

/// A JSON value to print. It hides nlohmann-json, which is slow to compile. Copies share the value.
class Json {
 public:
  // NOLINTBEGIN(google-explicit-constructor)
  /// null
  Json();
  Json(bool value);
  Json(int64_t value);
  Json(std::integral auto value) : Json(static_cast<int64_t>(value)) {}
  /// JSON has no NaN or infinity, so those are null.
  Json(double value);
  Json(std::string_view value);
  Json(const std::string& value) : Json(std::string_view(value)) {}
  Json(const char* value) : Json(std::string_view(value)) {}
  // NOLINTEND(google-explicit-constructor)

  static Json array();
  /// Members keep their order.
  static Json object(std::initializer_list<std::pair<std::string_view, Json>> members = {});

  void push(const Json& element);
  void set(std::string_view key, const Json& member);

  /// Indented ASCII text that ends in a newline. Bytes that are not UTF-8 become U+FFFD.
  std::string text() const;

 private:
  struct Value;
  std::shared_ptr<Value> value_;
};

}  // namespace tensorgraft::cli
