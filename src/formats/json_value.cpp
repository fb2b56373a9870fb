#include "formats/json_value.h"

#include <cmath>
#include <nlohmann/json.hpp>

#include "core/fail.h"

namespace tensorgraft {
namespace {

const nlohmann::json& json_of(const std::shared_ptr<const void>& value) {
  return *static_cast<const nlohmann::json*>(value.get());
}

}  // namespace

JsonValue JsonValue::parse_object(std::string_view text, std::string_view name) {
  std::shared_ptr<const nlohmann::json> document;
  try {
    document = std::make_shared<nlohmann::json>(nlohmann::json::parse(text.begin(), text.end()));
  } catch (const nlohmann::json::exception& error) {
    // The library's message starts with its own code, and ends with raw bytes of the input.
    std::string_view reason = error.what();
    reason.remove_prefix(reason.find(' ') + 1);
    fail(ErrorKind::kInvalidModel, "{} is not JSON in UTF-8: {}", name,
         reason.substr(0, std::min<size_t>(reason.find("; last read"), 200)));
  }
  JsonValue value(document);
  if (!document->is_object())
    fail(ErrorKind::kInvalidModel, "{} must hold a JSON object, not {}", name, value.brief());
  return value;
}

bool JsonValue::is_null() const { return json_of(value_).is_null(); }

std::optional<bool> JsonValue::flag() const {
  const nlohmann::json& json = json_of(value_);
  return json.is_boolean() ? std::optional(json.get<bool>()) : std::nullopt;
}

std::optional<int64_t> JsonValue::integer() const {
  constexpr double kLargestExact = 0x1p53;
  const std::optional<double> value = number();
  if (!value || std::abs(*value) >= kLargestExact || *value != std::trunc(*value)) return std::nullopt;
  return static_cast<int64_t>(*value);
}

std::optional<double> JsonValue::number() const {
  const nlohmann::json& json = json_of(value_);
  return json.is_number() ? std::optional(json.get<double>()) : std::nullopt;
}

std::optional<std::string> JsonValue::string() const {
  const nlohmann::json& json = json_of(value_);
  return json.is_string() ? std::optional(json.get<std::string>()) : std::nullopt;
}

std::optional<std::vector<JsonValue>> JsonValue::items() const {
  const nlohmann::json& json = json_of(value_);
  if (!json.is_array()) return std::nullopt;
  std::vector<JsonValue> items;
  for (const nlohmann::json& item : json) items.push_back(JsonValue({value_, &item}));
  return items;
}

std::optional<JsonValue::Members> JsonValue::members() const {
  const nlohmann::json& json = json_of(value_);
  if (!json.is_object()) return std::nullopt;
  Members members;
  for (auto at = json.begin(); at != json.end(); ++at) {
    members.emplace_back(at.key(), JsonValue({value_, &*at}));
  }
  return members;
}

std::optional<JsonValue> JsonValue::find(const std::string& key) const {
  const nlohmann::json& json = json_of(value_);
  const auto found = json.find(key);
  if (found == json.end()) return std::nullopt;
  return JsonValue({value_, &*found});
}

std::string JsonValue::brief() const {
  constexpr size_t kLongest = 60;
  const nlohmann::json& json = json_of(value_);
  if (json.is_structured()) return json.is_array() ? "a list" : "an object";
  const std::string text = json.dump(-1, ' ', /*ensure_ascii=*/true);
  return text.size() <= kLongest ? text : text.substr(0, kLongest) + "...";
}

}  // namespace tensorgraft
