#include "gpu/binding.h"

#include <algorithm>
#include <bit>

#include "core/arrays/convert.h"
#include "core/arrays/loop_nest.h"

namespace tensorgraft::gpu {

void Binding::emit(const Launch& launch, int64_t groups, int threads) const {
  binder_->emit([ready = launch.prepare(*device_, groups, threads)](const Frame& frame) {
    ready.run([&](const Place& place) { return frame.at<std::byte>(place); });
  });
}

void Binding::emit_each(const Launch& launch, int64_t count) const {
  emit(launch, divide_up(count, Launch::kThreads), Launch::kThreads);
}

void Binding::emit_lines(Launch launch, int64_t count, int64_t length, bool run_along) const {
  constexpr int64_t kThreads = Launch::kThreads;
  constexpr int64_t kWarp = 32;
  // A warp reads neighbouring elements, of one line or of as many. More lanes only pay for their barriers
  // while the device would otherwise stand idle.
  const auto most = static_cast<int64_t>(std::bit_ceil<uint64_t>(std::min(divide_up(length, 4), kThreads)));
  int64_t lanes = std::min(most, run_along ? kWarp : kThreads / kWarp);
  const int64_t busy = 4 * kThreads * device_->facts().units;
  while (lanes < most && count * lanes < busy) lanes *= 2;
  launch.size("lanes", lanes).size("spacing", run_along ? 1 : kThreads / lanes);
  emit(launch, divide_up(count, kThreads / lanes), kThreads);
}

Array Binding::scratch(DType dtype, const Ints& shape) const {
  return {{dtype, shape, dense_strides(shape)}, binder_->scratch(element_count(shape) * size_of(dtype))};
}

Array Binding::upload(const Tensor& table) const { return binder_->hold(SlotValue::upload(table, *device_)); }

Array Binding::output_if_wanted(size_t index) const {
  return call().has_output(index) ? binder_->dense_output(index) : Array();
}

void Binding::fill(const Array& array, const Array& value) const {
  if (array.size() == 0) return;
  const Place source =
      value.dtype != DType::kUndefined ? value.place : upload(Tensor::zeros(array.dtype, {})).place;
  binder_->copy({{array.dtype, array.shape, Ints(array.rank())}, source}, array);
}

Array Binding::bounds_of(const Array& x) const {
  constexpr int64_t kMostGroups = 256;
  const int64_t groups = std::clamp<int64_t>(x.size() / (16 * Launch::kThreads), 1, kMostGroups);
  Array bounds = scratch(x.dtype, {2, groups});
  Launch launch("bounds");
  launch.reads("x", x).writes("bounds", bounds).size("groups", groups);
  add_nest(launch, "element", x.shape, x.order(), {{"x", x.strides}});
  emit(launch, groups, Launch::kThreads);
  return bounds;
}

void Binding::check_integers(size_t input, std::function<void(int64_t)> check,
                             std::optional<int64_t> column) const {
  const bool is_on_host = binder_->is_on_host(input);
  Array seen = is_on_host ? binder_->host_input(input) : binder_->input(input);
  if (!is_on_host) seen = bounds_of(column ? sliced(seen, seen.shape.size() - 1, *column, 1) : seen);
  const bool skips = is_on_host && column;
  binder_->inspect(seen, [check = std::move(check), first = skips ? *column : 0,
                          step = skips ? seen.shape.back() : 1](const Tensor& elements) {
    const Tensor wide = convert(elements, DType::kInt64);
    const std::span<const int64_t> all = wide.data<int64_t>();
    for (int64_t i = first; i < wide.size(); i += step) check(all[i]);
  });
}

void Binding::choose_tile(Launch& launch) const {
  const Device::Facts& facts = device_->facts();
  if ((precision_.narrow == DType::kFloat16 && facts.has_float16_tensor_cores) ||
      (precision_.narrow == DType::kBFloat16 && facts.has_bfloat16_tensor_cores))
    launch.define("TENSOR_TYPE", name_of(precision_.narrow));
}

Ints strides_as(const Array& array, IntSpan shape) {
  if (array.dtype == DType::kUndefined) return {};
  return array.size() == 1 ? Ints(shape.size()) : broadcast_strides(array.shape, array.strides, shape);
}

Ints position_along(size_t axis, size_t rank) {
  Ints strides(rank);
  strides[axis] = 1;
  return strides;
}

Array transposed(const Array& array, IntSpan order) {
  return {{array.dtype, permuted(array.shape, order), permuted(array.strides, order)}, array.place};
}

Array split_axis(Array array, size_t axis, int64_t outer) {
  if (array.dtype == DType::kUndefined) return array;
  const int64_t inner = array.shape[axis] /= outer;
  const auto at = static_cast<ptrdiff_t>(axis);
  array.shape.insert(array.shape.begin() + at, outer);
  array.strides.insert(array.strides.begin() + at, inner * array.strides[axis]);
  return array;
}

Array sliced(Array array, size_t axis, int64_t first, int64_t count) {
  array.shape[axis] = count;
  array.place.offset += first * array.strides[axis] * static_cast<int64_t>(size_of(array.dtype));
  return array;
}

Array along_axis(Array list, size_t axis, size_t rank) {
  if (list.dtype == DType::kUndefined || list.size() == 1) return list;
  Array array = {{list.dtype, Ints(rank, 1), Ints(rank)}, list.place};
  array.shape[axis] = list.size();
  array.strides[axis] = list.strides.back();
  return array;
}

void add_nest(Launch& launch, std::string_view name, IntSpan shape, IntSpan order, Launch::Walkers walkers) {
  std::erase_if(walkers, [&](const auto& walker) { return walker.second.size() != shape.size(); });
  for (auto& [walker, strides] : walkers) strides = permuted(strides, order);
  launch.nest(name, permuted(shape, order), walkers);
}

}  // namespace tensorgraft::gpu
