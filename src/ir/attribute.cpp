#include "ir/attribute.h"

#include <array>

namespace tensorgraft {

Attribute::Attribute(std::string name, Content content)
    : name(std::move(name)), content(std::move(content)) {}
Attribute::Attribute(const Attribute& other) = default;
Attribute::Attribute(Attribute&& other) noexcept = default;
Attribute& Attribute::operator=(const Attribute& other) = default;
Attribute& Attribute::operator=(Attribute&& other) noexcept = default;
Attribute::~Attribute() = default;

std::string_view Attribute::kind_name() const {
  static constexpr std::array<std::string_view, std::variant_size_v<Content>> kNames = {
      "of an unsupported kind",
      "an integer",
      "a float",
      "a string",
      "a list of integers",
      "a list of floats",
      "a list of strings",
      "a tensor",
      "a type",
      "a reference to a function's attribute"};
  return kNames[content.index()];
}

}  // namespace tensorgraft
