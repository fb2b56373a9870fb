#pragma once

#include "cpu/conv/packed_filters.h"

namespace tensorgraft {

/// Filters of one group that are not constant, and meet so few pixels that packing them is a good part of the
/// work. A thread packs a piece of a panel and uses it at once, so the packed form never leaves its cache.
class PassingFilters {
 public:
  static bool suits(const FilterView& filters, const Window& window, int64_t images, int threads);

  explicit PassingFilters(FilterView filters) : filters_(std::move(filters)) {}

  /// As `PackedFilters::emit`.
  void emit(Binder& binder, const Window& window, const PackedFilters::Output& output) const;

 private:
  FilterView filters_;
};

}  // namespace tensorgraft
