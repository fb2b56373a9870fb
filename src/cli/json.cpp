#include "cli/json.h"

#include <nlohmann/json.hpp>

namespace tensorgraft::cli {

struct Json::Value {
  nlohmann::ordered_json json;
};

Json::Json() : value_(std::make_shared<Value>()) {}
Json::Json(bool value) : Json() { value_->json = value; }
Json::Json(int64_t value) : Json() { value_->json = value; }
Json::Json(double value) : Json() { value_->json = value; }
Json::Json(std::string_view value) : Json() { value_->json = std::string(value); }

Json Json::array() {
  Json array;
  array.value_->json = nlohmann::ordered_json::array();
  return array;
}

Json Json::object(std::initializer_list<std::pair<std::string_view, Json>> members) {
  Json object;
  object.value_->json = nlohmann::ordered_json::object();
  for (const auto& [key, member] : members) object.set(key, member);
  return object;
}

void Json::push(const Json& element) { value_->json.push_back(element.value_->json); }
void Json::set(std::string_view key, const Json& member) {
  value_->json[std::string(key)] = member.value_->json;
}

std::string Json::text() const {
  return value_->json.dump(2, ' ', /*ensure_ascii=*/true, nlohmann::ordered_json::error_handler_t::replace) +
         "\n";
}

}  // namespace tensorgraft::cli
