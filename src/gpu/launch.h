#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "core/activation.h"
#include "gpu/device.h"
#include "runtime/plan/step.h"

namespace tensorgraft::gpu {

/// Whether kernels can compute with elements of this type. They can move those of any.
bool is_computable(DType dtype);
/// The same memory as unsigned integers, for a kernel that only moves elements of up to eight bytes.
Array as_bits(Array array);

/// A kernel with its arguments, but for the addresses.
struct ReadyLaunch {
  void run(FunctionRef<const std::byte*(const Place&)> locate) const;

  const Device* device;
  const Kernel* kernel;
  int64_t groups;
  int threads;
  std::vector<Argument> arguments;
  std::vector<Place> places;  ///< For the first arguments.
};

/// Describes one launch of a file in kernels/. The kernel's list of parameters is written from this
/// description, so the two cannot disagree. Only what is given to `define`, the element types and the ranks
/// of nests lead to another compilation; sizes and strides do not.
class Launch {
 public:
  /// Each name, and the strides with which it moves along the nest's axes.
  using Walkers = std::vector<std::pair<std::string, Ints>>;

  /// `file` is without its ".cl".
  explicit Launch(std::string_view file) : file_(file) {}

  Launch& define(std::string_view macro, std::string_view text);
  Launch& define(std::string_view macro, int64_t number) { return define(macro, std::to_string(number)); }

  /// A pointer for LOAD or STORE, and HAS_name, which is 0 for an array that was left out.
  Launch& reads(std::string_view name, const Array& array) { return pointer("READS", name, array); }
  Launch& writes(std::string_view name, const Array& array) { return pointer("WRITES", name, array); }
  /// A parameter of the type Index.
  Launch& size(std::string_view name, int64_t value);
  Launch& real(std::string_view name, float value);
  /// The macro `name`(x).
  Launch& activation(std::string_view name, const Activation& function);

  /// The parameter `name`_count, and the macro LOCATE_name(i), which gives each walker its offset at element
  /// i of `shape` in a new variable walker_name. A walker without strides is left out.
  Launch& nest(std::string_view name, IntSpan shape, const Walkers& walkers);

  ReadyLaunch prepare(const Device& device, int64_t groups, int threads) const;

  /// Of a kernel that has a thread for each element.
  static constexpr int kThreads = 256;

 private:
  Launch& pointer(std::string_view macro, std::string_view name, const Array& array);

  std::string file_;
  std::string macros_;
  std::string pointers_;
  std::string offsets_;
  std::string scalars_;
  std::vector<Place> places_;
  Place written_;
  std::vector<Argument> values_;
  int64_t largest_ = 0;  ///< Of all sizes and offsets.
};

}  // namespace tensorgraft::gpu
