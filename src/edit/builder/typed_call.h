#pragma once

// What the generated operator functions call. Its arguments are views with no destructors, which is what
// keeps two hundred such functions quick to compile.

#include <initializer_list>

#include "tensorgraft/ops.h"

namespace tensorgraft::ops {

struct Inputs {
  // NOLINTBEGIN(google-explicit-constructor)
  Inputs(const Argument& one) : first(&one), count(1) {}
  Inputs(const Arguments& many) : first(many.data()), count(many.size()) {}
  // NOLINTEND(google-explicit-constructor)

  const Argument* first;
  size_t count;
};

/// Each leaves the map as it is if the field is empty.
void set(AttributeMap& map, const char* name, const std::optional<int64_t>& field);
void set(AttributeMap& map, const char* name, const std::optional<double>& field);
void set(AttributeMap& map, const char* name, const std::string& field);
void set(AttributeMap& map, const char* name, const std::vector<int64_t>& field);
void set(AttributeMap& map, const char* name, const std::vector<float>& field);
void set(AttributeMap& map, const char* name, const std::vector<std::string>& field);
void set(AttributeMap& map, const char* name, const Tensor& field);
void set(AttributeMap& map, const char* name, DType field);
void set(AttributeMap& map, const char* name, int64_t field);
/// A list that is required, and so is set even if it is empty.
void set(AttributeMap& map, const char* name, const std::vector<int64_t>* field);

struct Field {
  template <class T>
  Field(const char* name, const T& field)
      : name(name), field(&field), write([](AttributeMap& map, const Field& self) {
          set(map, self.name, *static_cast<const T*>(self.field));
        }) {}

  const char* name;
  const void* field;
  void (*write)(AttributeMap&, const Field&);
};

struct Operator {
  const char* type;
  const char* domain = "";
  const Builder* builder = nullptr;  ///< For an operator without inputs.
};

Results many(const Operator& op, size_t outputs, std::initializer_list<Inputs> inputs,
             std::initializer_list<Field> fields = {});
ValueRef one(const Operator& op, std::initializer_list<Inputs> inputs,
             std::initializer_list<Field> fields = {});

}  // namespace tensorgraft::ops
