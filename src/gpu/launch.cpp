#include "gpu/launch.h"

#include <algorithm>
#include <array>
#include <bit>
#include <map>

#include "core/arrays/loop_nest.h"
#include "core/fail.h"

namespace tensorgraft::gpu {
namespace {

std::string_view text_of(std::string_view file) {
  static const auto* const files = new std::map<std::string_view, std::string_view>{
#include "gpu_files.inc"
  };
  return files->at(file);
}

/// With each `#include` replaced by that file, as the compilers have no folder to look in.
std::string whole_text_of(std::string_view file) {
  constexpr std::string_view kInclude = "#include \"";
  std::string_view rest = text_of(file);
  std::string text;
  for (size_t at = rest.find(kInclude); at != rest.npos; at = rest.find(kInclude)) {
    text += rest.substr(0, at);
    rest.remove_prefix(at + kInclude.size());
    text += whole_text_of(rest.substr(0, rest.find('"')));
    rest.remove_prefix(rest.find('"') + 1);
  }
  return text += rest;
}

}  // namespace

bool is_computable(DType dtype) {
  using enum DType;
  constexpr std::array kKnown = {kFloat32, kFloat16, kBFloat16, kInt64, kInt32,
                                 kInt16,   kUInt16,  kInt8,     kUInt8, kBool};
  return std::count(kKnown.begin(), kKnown.end(), dtype) > 0;
}

Array as_bits(Array array) {
  using enum DType;
  if (array.dtype == kUndefined) return array;
  const size_t bytes = size_of(array.dtype);
  array.dtype = bytes == 1 ? kUInt8 : bytes == 2 ? kUInt16 : bytes == 4 ? kInt32 : kInt64;
  return array;
}

void ReadyLaunch::run(FunctionRef<const std::byte*(const Place&)> locate) const {
  // Its capacity stays, so a run allocates nothing.
  thread_local std::vector<Argument> filled;
  filled = arguments;
  for (size_t i = 0; i < places.size(); ++i) filled[i].bits = reinterpret_cast<uintptr_t>(locate(places[i]));
  if (groups > 0) device->launch(*kernel, groups, threads, filled);
}

Launch& Launch::define(std::string_view macro, std::string_view text) {
  macros_ += fmt::format("#define {} {}\n", macro, text);
  return *this;
}

Launch& Launch::pointer(std::string_view macro, std::string_view name, const Array& array) {
  define(fmt::format("HAS_{}", name), array.dtype != DType::kUndefined);
  if (array.dtype == DType::kUndefined) return *this;
  if (!is_computable(array.dtype)) fail(ErrorKind::kUnsupported, "no kernel takes {}", name_of(array.dtype));
  define(fmt::format("TYPE_{}", name), name_of(array.dtype));
  pointers_ += fmt::format("{}{}({})", pointers_.empty() ? "" : ", ", macro, name);
  offsets_ += fmt::format("OFFSET({}) ", name);
  // An empty array need have no address.
  places_.push_back(array.size() > 0 ? array.place : Place());
  if (macro == "WRITES" && array.size() > 0) written_ = array.place;
  largest_ = std::max(largest_, array.reach().size());
  return *this;
}

Launch& Launch::size(std::string_view name, int64_t value) {
  scalars_ += fmt::format(", Index {}", name);
  values_.push_back({Argument::Kind::kInt64, static_cast<uint64_t>(value)});
  largest_ = std::max({largest_, value, -value});
  return *this;
}

Launch& Launch::real(std::string_view name, float value) {
  scalars_ += fmt::format(", float {}", name);
  values_.push_back({Argument::Kind::kFloat32, std::bit_cast<uint32_t>(value)});
  return *this;
}

Launch& Launch::activation(std::string_view name, const Activation& function) {
  static constexpr std::array kKinds = {
#define ROW(kind, ...) #kind,
#include "core/activation_table.inc"
#undef ROW
  };
  return real(fmt::format("{}_alpha", name), function.alpha)
      .real(fmt::format("{}_beta", name), function.beta)
      .define(fmt::format("{}(x)", name), fmt::format("apply_{0}(x, {1}_alpha, {1}_beta)",
                                                      kKinds[static_cast<size_t>(function.kind)], name));
}

Launch& Launch::nest(std::string_view name, IntSpan shape, const Walkers& walkers) {
  std::vector<std::string_view> names;
  std::vector<Ints> strides;
  for (const auto& [walker, steps] : walkers) {
    if (steps.size() != shape.size()) continue;
    names.push_back(walker);
    strides.push_back(steps);
  }
  const LoopNest merged(shape, strides);
  size(fmt::format("{}_count", name), merged.size());
  std::string code = fmt::format("Unsigned {}_rest = (i);", name);
  for (const std::string_view walker : names) code += fmt::format(" Index {}_{} = 0;", walker, name);
  for (size_t axis = merged.shape().size(); axis-- > 0;) {
    if (axis > 0) size(fmt::format("{}_size{}", name, axis), merged.shape()[axis]);
    code += axis > 0 ? fmt::format(
                           " {{ Index at = {0}_rest % (Unsigned){0}_size{1};"
                           " {0}_rest /= (Unsigned){0}_size{1};",
                           name, axis)
                     : fmt::format(" {{ Index at = {}_rest;", name);
    for (size_t i = 0; i < names.size(); ++i) {
      size(fmt::format("{}_{}{}", names[i], name, axis), merged.stride(i, axis));
      code += fmt::format(" {0}_{1} += at * {0}_{1}{2};", names[i], name, axis);
    }
    code += " }";
  }
  return define(fmt::format("LOCATE_{}(i)", name), code);
}

ReadyLaunch Launch::prepare(const Device& device, int64_t groups, int threads) const {
  if (groups > INT32_MAX)
    fail(ErrorKind::kUnsupported, "the tensors are too large for {}", device.facts().name);
  // Kernels add two such numbers at most, and dividing 64-bit ones is slow on a GPU.
  const bool is_wide = std::max(largest_, groups * threads) >= int64_t{1} << 29;
  ReadyLaunch ready = {&device, nullptr, groups, threads, {}, places_};
  std::replace(ready.places.begin(), ready.places.end(), Place(), written_);
  ready.arguments.assign(places_.size(), {Argument::Kind::kAddress, 0});
  for (Argument value : values_) {
    if (value.kind == Argument::Kind::kInt64 && !is_wide) value.kind = Argument::Kind::kInt32;
    ready.arguments.push_back(value);
  }
  const std::string name = "tensorgraft_" + file_;
  ready.kernel = &device.kernel(
      {name, fmt::format("#define NAME {}\n#define THREADS {}\n#define INDEX {}\n#define PARAMETERS {}{}\n"
                         "#define OFFSETS {}\n{}{}{}",
                         name, threads, is_wide ? "long" : "int", pointers_, scalars_, offsets_, macros_,
                         text_of("prelude.cl"), whole_text_of(file_ + ".cl"))});
  return ready;
}

}  // namespace tensorgraft::gpu
