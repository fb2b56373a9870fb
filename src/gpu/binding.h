#pragma once

#include <optional>

#include "gpu/launch.h"
#include "ops/inference.h"
#include "runtime/plan/slot_value.h"

namespace tensorgraft::gpu {

/// How a node's products may round their operands.
struct ProductPrecision {
  DType narrow = DType::kUndefined;  ///< Float16, bfloat16 or neither.
  bool allows_tf32 = false;
};

/// What a GPU step is bound with: the Binder, through `->`, and the device.
class Binding {
 public:
  Binding(Binder& binder, const Device& device, ProductPrecision precision)
      : binder_(&binder), device_(&device), precision_(precision) {}

  Binder* operator->() const { return binder_; }
  const Inference& call() const { return binder_->call(); }
  const Device& device() const { return *device_; }
  const ProductPrecision& precision() const { return precision_; }

  void emit(const Launch& launch, int64_t groups, int threads) const;
  /// With a thread for each of `count` elements.
  void emit_each(const Launch& launch, int64_t count) const;
  /// For a kernel on kernels/lines.cl, with `count` lines of `length`. They may run along memory or across
  /// it.
  void emit_lines(Launch launch, int64_t count, int64_t length, bool run_along) const;

  /// A dense array for this step's tasks alone.
  Array scratch(DType dtype, const Ints& shape) const;
  /// A table that is worked out while binding.
  Array upload(const Tensor& table) const;
  /// An output that is dense, or none if the node leaves it out.
  Array output_if_wanted(size_t index) const;
  /// Sets each element to the one of `value`, or to zero bits if that is no array.
  void fill(const Array& array, const Array& value = {}) const;

  /// The lowest and the highest of 0 and each of some parts of `x`, leaving out NaN, as [2, parts].
  Array bounds_of(const Array& x) const;
  /// Has each run call `check`, which throws, on an integer input's elements, or at least on the lowest and
  /// the highest. It must accept 0. `column` picks those at one position of the last axis.
  void check_integers(size_t input, std::function<void(int64_t)> check,
                      std::optional<int64_t> column = {}) const;

  /// Lets a kernel on kernels/tile.cl use tensor cores, if the device has them for this node's precision.
  void choose_tile(Launch& launch) const;

 private:
  Binder* binder_;
  const Device* device_;
  ProductPrecision precision_;
};

/// The strides with which an array reads as one of `shape`; none for an array that was left out.
Ints strides_as(const Array& array, IntSpan shape);
/// Strides under which an offset is the position along `axis`.
Ints position_along(size_t axis, size_t rank);
/// The same memory with its axes in this order.
Array transposed(const Array& array, IntSpan order);
/// The same memory with one axis as two, of which the outer has this size.
Array split_axis(Array array, size_t axis, int64_t outer);
/// `count` positions along an axis, from `first` on.
Array sliced(Array array, size_t axis, int64_t first, int64_t count);
/// A list as an array of this rank that runs along `axis`. One element stands for all.
Array along_axis(Array list, size_t axis, size_t rank);

/// The nest `name` over the axes of `shape` that `order` lists, in that order.
void add_nest(Launch& launch, std::string_view name, IntSpan shape, IntSpan order, Launch::Walkers walkers);

}  // namespace tensorgraft::gpu
