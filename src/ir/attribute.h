#pragma once

#include <concepts>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "core/arrays/shape.h"
#include "core/memory/weight.h"
#include "ir/type.h"

namespace tensorgraft {

/// A named setting of a node. Graphs are not attributes here: they are a node's bodies.
struct Attribute {
  /// In a function's body, stands for the caller's attribute of this name.
  struct Reference {
    std::string name;
    int onnx_type = 0;
  };
  /// A kind of attribute that we do not read. Its fields are in `extras`.
  struct Opaque {};

  using Content = std::variant<Opaque, int64_t, float, std::string, Ints, std::vector<float>,
                               std::vector<std::string>, WeightPtr, Type, Reference>;

  Attribute(std::string name, Content content);
  Attribute(std::string name, std::integral auto value)
      : Attribute(std::move(name), Content(static_cast<int64_t>(value))) {}
  Attribute(std::string name, double value)
      : Attribute(std::move(name), Content(static_cast<float>(value))) {}
  Attribute(std::string name, DType dtype) : Attribute(std::move(name), static_cast<int64_t>(dtype)) {}
  // Out of line, as a variant's special members are slow to compile.
  Attribute(const Attribute& other);
  Attribute(Attribute&& other) noexcept;
  Attribute& operator=(const Attribute& other);
  Attribute& operator=(Attribute&& other) noexcept;
  ~Attribute();

  /// The content if it is a `T`, and otherwise null.
  template <class T>
  const T* get() const {
    return std::get_if<T>(&content);
  }

  /// "an integer", "a list of floats" and so on, for messages.
  std::string_view kind_name() const;

  std::string name;
  Content content;
  /// The file's fields that we do not model, as wire bytes. Other classes' `extras` are the same.
  std::string extras;
};

using Attributes = std::vector<Attribute>;

}  // namespace tensorgraft
