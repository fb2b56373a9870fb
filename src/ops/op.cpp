#include "ops/op.h"

namespace tensorgraft {

Op::Op(std::string_view type, std::string_view domain) : type(type), domain(domain) {}
Op::Op(const Op& other) = default;
Op::~Op() = default;

Op& Op::since(int version) {
  first_version = version;
  return *this;
}

Op& Op::inputs(int least, int most) {
  least_inputs = least;
  most_inputs = most;
  return *this;
}

Op& Op::outputs(int least, int most) {
  least_outputs = least;
  most_outputs = most;
  return *this;
}

Op& Op::attribute(const char* name, int64_t fallback) {
  defaults.emplace_back(name, fallback);
  return *this;
}

Op& Op::attribute(const char* name, double fallback) {
  defaults.emplace_back(name, fallback);
  return *this;
}

Op& Op::attribute(const char* name, const char* fallback) {
  defaults.emplace_back(name, std::string(fallback));
  return *this;
}

Op& Op::attribute(const char* name, Ints fallback) {
  defaults.emplace_back(name, std::move(fallback));
  return *this;
}

Op& Op::optional(const char* name) {
  optional_attributes.emplace_back(name);
  return *this;
}

Op& Op::required(const char* name) {
  required_attributes.emplace_back(name);
  return *this;
}

Op& Op::body(const char* name) {
  bodies.emplace_back(name);
  return *this;
}

Op& Op::traits(unsigned traits) {
  trait_bits |= traits;
  return *this;
}

Op& Op::infer(void (*function)(Inference&)) {
  infer_function = function;
  return *this;
}

Op& Op::track(void (*function)(Inference&)) {
  track_function = function;
  return *this;
}

Op& Op::reference(void (*function)(Kernel&)) {
  reference_function = function;
  return *this;
}

Op& Op::expand(void (*function)(Expansion&)) {
  expand_function = function;
  return *this;
}

}  // namespace tensorgraft
