#include "gpu/steps/lines.h"

#include <algorithm>
#include <numeric>

namespace tensorgraft::gpu {

void emit_along(Binding& b, Launch& launch, const Array& x, const Ints& axes, Launch::Walkers walkers) {
  Ints along;
  Ints others;
  bool run_along = true;
  for (const int64_t axis : x.order()) {
    const bool is_along = std::count(axes.begin(), axes.end(), axis) > 0;
    (is_along ? along : others).push_back(axis);
    if (x.shape[axis] > 1) run_along = is_along;
  }
  walkers.emplace_back("x", x.strides);
  launch.reads("x", x);
  add_nest(launch, "line", x.shape, others, walkers);
  add_nest(launch, "step", x.shape, along, std::move(walkers));
  b.emit_lines(launch, element_count(permuted(x.shape, others)), element_count(permuted(x.shape, along)),
               run_along);
}

Ints axes_between(int first, int last) {
  Ints axes(last - first);
  std::iota(axes.begin(), axes.end(), first);
  return axes;
}

}  // namespace tensorgraft::gpu
