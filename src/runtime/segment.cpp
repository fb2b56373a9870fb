#include "runtime/segment.h"

#include <algorithm>
#include <cstring>

#include "core/memory.h"
#include "ops/kernel.h"

namespace tensorgraft {

bool Segment::fits(std::span<const Held> slots) const {
  return std::all_of(guards.begin(), guards.end(), [&](const Guard& guard) {
    const Held& held = slots[guard.slot];
    const Datum& datum = held.datum;
    if (!datum.is_tensor()) return guard.dtype == DType::kUndefined;
    const Tensor& tensor = datum.tensor();
    if (tensor.dtype() != guard.dtype || tensor.shape() != guard.shape || held.strides != guard.strides)
      return false;
    return guard.contents.size() == 0 ||
           std::memcmp(held.dense().tensor().bytes(), guard.contents.bytes(), tensor.byte_size()) == 0;
  });
}

void Segment::plan_arena() {
  // Buffers come in the order of their first use. Each takes the lowest gap that fits, which keeps the run
  // returning to the same memory while that is still in the cache.
  std::vector<const Buffer*> live;
  const auto padded = [](const Buffer& buffer) {
    return static_cast<size_t>(round_up(static_cast<int64_t>(buffer.bytes), kAlignment));
  };
  for (Buffer& buffer : buffers) {
    if (buffer.kind != Buffer::Kind::kArena) continue;
    std::erase_if(live, [&](const Buffer* other) { return other->last < buffer.first; });
    auto above = live.begin();
    for (; above != live.end() && buffer.offset + buffer.bytes > (*above)->offset; ++above) {
      buffer.offset = (*above)->offset + padded(**above);
    }
    live.insert(above, &buffer);
    arena_bytes = std::max(arena_bytes, buffer.offset + padded(buffer));
  }
}

void Segment::run(std::span<Held> slots, std::byte* arena, Host& host, Recorder* recorder) const {
  std::vector<std::byte*> addresses(buffers.size());
  std::vector<std::pair<int, std::shared_ptr<std::byte>>> heap;
  const auto source = [&](const Buffer& buffer) -> const Tensor& {
    return buffer.kind == Buffer::Kind::kSlot ? slots[buffer.slot].datum.tensor() : buffer.fixed;
  };
  for (size_t i = 0; i < buffers.size(); ++i) {
    const Buffer& buffer = buffers[i];
    if (buffer.kind == Buffer::Kind::kArena) {
      addresses[i] = arena + buffer.offset;
    } else if (buffer.kind == Buffer::Kind::kHeap) {
      addresses[i] = heap.emplace_back(i, allocate(buffer.bytes)).second.get();
    } else {
      addresses[i] = const_cast<std::byte*>(source(buffer).bytes());
    }
  }

  const Frame frame(addresses.data(), host, host.threads());
  for (const Work& item : work) {
    host.poll();
    const auto start = recorder != nullptr ? Recorder::Clock::now() : Recorder::Clock::time_point();
    try {
      item.task(frame);
    } catch (...) {
      rethrow_at(*item.node);
    }
    if (recorder != nullptr) recorder->add(item.node, start, item.cost);
  }

  for (const Export& value : exports) {
    const auto block = std::find_if(heap.begin(), heap.end(),
                                    [&](const auto& held) { return held.first == value.place.buffer; });
    slots[value.slot].strides = value.strides;
    slots[value.slot].datum =
        Tensor::borrow(value.dtype, value.shape, frame.at<std::byte>(value.place),
                       block != heap.end() ? block->second : source(buffers[value.place.buffer]).owner());
  }
  for (const int slot : released) slots[slot] = {};
}

}  // namespace tensorgraft
