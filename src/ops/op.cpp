#include "ops/op.h"

#include <algorithm>

namespace tensorgraft {
namespace {

struct Names {
  explicit Names(std::string_view list) {
    for (size_t start = 0, end = 0; start < list.size(); start = end + 1) {
      end = std::min(list.find(' ', start), list.size());
      const bool is_optional = list[end - 1] == '?';
      if (is_optional) optional.push_back(all.size());
      all.emplace_back(list.substr(start, end - start - (is_optional ? 1 : 0)));
    }
  }

  int least() const { return static_cast<int>(optional.empty() ? all.size() : optional[0]); }
  int most(int or_more) const { return std::max(static_cast<int>(all.size()), or_more); }

  std::vector<std::string> all;
  std::vector<size_t> optional;
};

}  // namespace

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

Op& Op::inputs(std::string_view names, int most) {
  const Names parsed(names);
  input_names = parsed.all;
  optional_inputs = parsed.optional;
  return inputs(parsed.least(), parsed.most(most));
}

Op& Op::outputs(std::string_view names, int most) {
  const Names parsed(names);
  output_names = parsed.all;
  return outputs(parsed.least(), parsed.most(most));
}

Op& Op::attribute(Attribute fallback) {
  const Kind kind = fallback.get<int64_t>()       ? kInt
                    : fallback.get<float>()       ? kFloat
                    : fallback.get<std::string>() ? kString
                    : fallback.get<Ints>()        ? kInts
                                                  : kUnstated;
  optional(fallback.name, kind);
  defaults.push_back(std::move(fallback));
  return *this;
}

Op& Op::attribute(const char* name, int64_t fallback) { return attribute({name, fallback}); }
Op& Op::attribute(const char* name, double fallback) { return attribute({name, fallback}); }
Op& Op::attribute(const char* name, const char* fallback) { return attribute({name, std::string(fallback)}); }
Op& Op::attribute(const char* name, Ints fallback) { return attribute({name, std::move(fallback)}); }

Op& Op::optional(std::string name, Kind kind) {
  settings.push_back({std::move(name), kind});
  return *this;
}

Op& Op::required(std::string name, Kind kind) {
  settings.push_back({std::move(name), kind, true});
  return *this;
}

const Op::Setting* Op::setting(std::string_view name) const {
  const auto found = std::ranges::find(settings, name, &Setting::name);
  return found != settings.end() ? &*found : nullptr;
}

std::vector<std::string> Op::attribute_names() const {
  std::vector<std::string> names;
  for (const Setting& each : settings) names.push_back(each.name);
  return names;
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

Op& Op::reference(void (*function)(KernelCall&)) {
  reference_function = function;
  return *this;
}

Op& Op::expand(void (*function)(Expansion&)) {
  expand_function = function;
  return *this;
}

}  // namespace tensorgraft
