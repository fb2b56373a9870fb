// Copies within a device's memory.

#include "core/arrays/loop_nest.h"
#include "gpu/launch.h"

namespace tensorgraft::gpu {
namespace {

/// If the arrays run along different axes, it goes through square tiles, so that both are read or written in
/// whole cache lines.
ReadyLaunch prepare_copy(const Device& device, const Array& from, const Array& to) {
  const Ints order = to.order();
  const LoopNest nest(permuted(to.shape, order),
                      {permuted(from.strides, order), permuted(to.strides, order)});
  Ints shape = nest.shape();
  Launch::Walkers walkers = {{"from", {}}, {"to", {}}};
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    for (size_t i = 0; i < walkers.size(); ++i) walkers[i].second.push_back(nest.stride(i, axis));
  }
  const Ints& from_strides = walkers[0].second;
  const size_t along = shape.size() - 1;
  const size_t across = std::find(from_strides.begin(), from_strides.end(), 1) - from_strides.begin();
  constexpr int64_t kTile = 32;
  if (across >= along || std::min(shape[along], shape[across]) < kTile / 4) {
    return Launch("copy")
        .reads("from", from)
        .writes("to", to)
        .nest("element", shape, walkers)
        .prepare(device, divide_up(nest.size(), Launch::kThreads), Launch::kThreads);
  }
  const int64_t columns = std::exchange(shape[along], 1);
  const int64_t rows = std::exchange(shape[across], 1);
  return Launch("transpose")
      .define("TILE", kTile)
      .reads("from", from)
      .writes("to", to)
      .nest("plane", shape, walkers)
      .size("rows", rows)
      .size("columns", columns)
      .size("from_column", from_strides[along])
      .size("to_row", nest.stride(1, across))
      .size("to_column", nest.stride(1, along))
      .prepare(device, element_count(shape) * divide_up(rows, kTile) * divide_up(columns, kTile),
               Launch::kThreads);
}

}  // namespace

MemorySpace::Copy Device::plan_copy(DType dtype, IntSpan shape, IntSpan from_strides,
                                    IntSpan to_strides) const {
  if (element_count(shape) == 0) return [](const std::byte*, std::byte*, const Threads&) {};
  const auto array_of = [&](IntSpan strides, int buffer) {
    Array array = {{dtype, {shape.begin(), shape.end()}, {strides.begin(), strides.end()}}, {buffer}};
    if (const auto words = static_cast<int64_t>(size_of(dtype) / sizeof(int64_t)); words > 1) {
      for (int64_t& stride : array.strides) stride *= words;
      array.shape.push_back(words);
      array.strides.push_back(1);
    }
    return as_bits(std::move(array));
  };
  return [ready = prepare_copy(*this, array_of(from_strides, 0), array_of(to_strides, 1))](
             const std::byte* from, std::byte* to, const Threads&) {
    ready.run([&](const Place& place) { return place.buffer == 0 ? from : to; });
  };
}

}  // namespace tensorgraft::gpu
