#include "runtime/plan/segment.h"

#include <algorithm>
#include <cstring>
#include <queue>
#include <utility>

#include "core/memory/memory.h"
#include "core/threads/watch.h"
#include "ops/kernel.h"

namespace tensorgraft {
namespace {

size_t padded_bytes(const Segment::Buffer& buffer) {
  return static_cast<size_t>(round_up(static_cast<int64_t>(buffer.bytes), kAlignment));
}

const Tensor& source(const Segment::Buffer& buffer, std::span<const SlotValue> slots) {
  return buffer.kind == Segment::Buffer::Kind::kSlot ? slots[buffer.slot].datum.tensor() : buffer.fixed;
}

/// The free stretches of an arena, in order. There are few, however many buffers are alive.
class Gaps {
 public:
  /// The start of the lowest stretch of that size.
  size_t take(size_t bytes) {
    const auto gap =
        std::find_if(gaps_.begin(), gaps_.end(), [&](const Gap& g) { return g.end - g.begin >= bytes; });
    if (gap == gaps_.end()) fail("out of memory: the intermediate values need over {} bytes", kLargestArena);
    const size_t begin = gap->begin;
    gap->begin += bytes;
    if (gap->begin == gap->end) gaps_.erase(gap);
    return begin;
  }

  void give_back(size_t begin, size_t bytes) {
    auto gap =
        std::partition_point(gaps_.begin(), gaps_.end(), [&](const Gap& g) { return g.begin < begin; });
    if (gap != gaps_.end() && gap->begin == begin + bytes) {
      gap->begin = begin;
    } else {
      gap = gaps_.insert(gap, {begin, begin + bytes});
    }
    if (gap != gaps_.begin() && (gap - 1)->end == begin) {
      (gap - 1)->end = gap->end;
      gaps_.erase(gap);
    }
  }

 private:
  static constexpr size_t kLargestArena = size_t{1} << 62;

  struct Gap {
    size_t begin;
    size_t end;
  };

  std::vector<Gap> gaps_ = {{0, kLargestArena}};
};

/// Places the arena buffers of one space, and returns the bytes that they need.
size_t plan_arena(std::vector<Segment::Buffer>& buffers, const MemorySpace* space) {
  using Buffer = Segment::Buffer;
  std::vector<Buffer*> by_first_use;
  for (Buffer& buffer : buffers) {
    if (buffer.kind == Buffer::Kind::kArena && buffer.space == space && buffer.bytes > 0)
      by_first_use.push_back(&buffer);
  }
  std::sort(by_first_use.begin(), by_first_use.end(),
            [](const Buffer* a, const Buffer* b) { return std::pair(a->first, a) < std::pair(b->first, b); });
  // Each takes the lowest gap that fits, which keeps the run returning to the same memory while that is still
  // in the cache.
  Gaps gaps;
  size_t bytes = 0;
  const auto dies_later = [](const Buffer* a, const Buffer* b) { return a->last > b->last; };
  std::priority_queue<const Buffer*, std::vector<const Buffer*>, decltype(dies_later)> live;
  for (Buffer* buffer : by_first_use) {
    for (; !live.empty() && live.top()->last < buffer->first; live.pop()) {
      gaps.give_back(live.top()->offset, padded_bytes(*live.top()));
    }
    buffer->offset = gaps.take(padded_bytes(*buffer));
    live.push(buffer);
    bytes = std::max(bytes, buffer->offset + padded_bytes(*buffer));
  }
  return bytes;
}

std::vector<int> moving_buffers(const std::vector<Segment::Buffer>& buffers, const MemorySpace* space) {
  using Kind = Segment::Buffer::Kind;
  std::vector<int> moving;
  bool has_arena = false;
  for (int i = 0; i < std::ssize(buffers); ++i) {
    if (buffers[i].space != space || buffers[i].kind == Kind::kFixed) continue;
    if (buffers[i].kind != Kind::kArena || !std::exchange(has_arena, true)) moving.push_back(i);
  }
  return moving;
}

void perform_all(std::span<const Segment::Work> work, const Frame& frame, Recorder* recorder) {
  for (const Segment::Work& item : work) {
    Watch::check();
    const auto start = recorder != nullptr ? Recorder::Clock::now() : Recorder::Clock::time_point();
    try {
      item.task(frame);
    } catch (...) {
      rethrow_at(*item.node);
    }
    if (recorder == nullptr) continue;
    item.space->wait();
    recorder->add({item.node, item.backend, item.is_transfer, item.cost}, start);
  }
}

}  // namespace

bool Segment::fits(std::span<const SlotValue> slots) const {
  return std::all_of(guards.begin(), guards.end(), [&](const Guard& guard) {
    const SlotValue& held = slots[guard.slot];
    const Datum& datum = held.datum;
    if (!datum.is_tensor()) return guard.dtype == DType::kUndefined;
    const Tensor& tensor = datum.tensor();
    if (tensor.dtype() != guard.dtype || tensor.shape() != guard.shape || held.strides != guard.strides ||
        held.device != guard.device)
      return false;
    return guard.contents.size() == 0 ||
           std::memcmp(held.dense().tensor().bytes(), guard.contents.bytes(), tensor.byte_size()) == 0;
  });
}

void Segment::plan_arenas() {
  for (const Buffer& buffer : buffers) {
    const auto is_its = [&](const auto& arena) { return arena.first == buffer.space; };
    if (buffer.kind == Buffer::Kind::kArena && std::none_of(arena_bytes.begin(), arena_bytes.end(), is_its))
      arena_bytes.emplace_back(buffer.space, plan_arena(buffers, buffer.space));
  }
}

void Segment::plan_replays() {
  const auto device_of = [](const Work& item) {
    return item.is_transfer || item.space->is_host() ? nullptr : item.space;
  };
  for (size_t first = 0, last = 0; first < work.size(); first = last) {
    const MemorySpace* device = device_of(work[first]);
    while (last < work.size() && device_of(work[last]) == device) ++last;
    if (device == nullptr || last - first < 2) continue;
    if (std::shared_ptr<MemorySpace::Replay> replay = device->make_replay())
      stretches.push_back({first, last, std::move(replay), moving_buffers(buffers, device)});
  }
}

Segment::Locations Segment::locate(std::span<const SlotValue> slots, Arenas& arenas) const {
  Locations located = {std::vector<std::byte*>(buffers.size())};
  auto& [addresses, heap] = located;
  for (const auto& [space, bytes] : arena_bytes) {
    std::byte* arena = arenas.reserve(*space, bytes);
    for (size_t i = 0; i < buffers.size(); ++i) {
      if (buffers[i].space == space) addresses[i] = arena + buffers[i].offset;
    }
  }
  for (size_t i = 0; i < buffers.size(); ++i) {
    const Buffer& buffer = buffers[i];
    if (buffer.kind == Buffer::Kind::kHeap) {
      addresses[i] = heap.emplace_back(i, buffer.space->allocate(buffer.bytes)).second.get();
    } else if (buffer.kind != Buffer::Kind::kArena) {
      addresses[i] = const_cast<std::byte*>(source(buffer, slots).bytes());
    }
  }
  return located;
}

void Segment::perform(const Frame& frame, Recorder* recorder) const {
  const std::span<const Work> all = work;
  size_t next = 0;
  // The profiler times each task by itself.
  for (const Stretch& stretch : recorder == nullptr ? std::span(stretches) : std::span<const Stretch>()) {
    perform_all(all.subspan(next, stretch.first - next), frame, nullptr);
    std::vector<std::byte*> addresses;
    for (const int buffer : stretch.moving) addresses.push_back(frame.at<std::byte>({buffer}));
    stretch.replay->run(addresses, [&] {
      perform_all(all.subspan(stretch.first, stretch.end - stretch.first), frame, nullptr);
    });
    next = stretch.end;
  }
  perform_all(all.subspan(next), frame, recorder);
}

void Segment::run(std::span<SlotValue> slots, Arenas& arenas, Evaluator& evaluator,
                  Recorder* recorder) const {
  const Locations memory = locate(slots, arenas);
  const Frame frame(memory.addresses.data(), evaluator, evaluator.threads());
  perform(frame, recorder);
  const auto& heap = memory.heap;
  for (const Export& value : exports) {
    const auto block = std::find_if(heap.begin(), heap.end(),
                                    [&](const auto& held) { return held.first == value.place.buffer; });
    const MemorySpace* space = buffers[value.place.buffer].space;
    slots[value.slot].device = space->is_host() ? nullptr : space;
    slots[value.slot].strides = value.strides;
    slots[value.slot].datum = Tensor::borrow(
        value.dtype, value.shape, frame.at<std::byte>(value.place),
        block != heap.end() ? block->second : source(buffers[value.place.buffer], slots).owner());
  }
  for (const int slot : released) slots[slot] = {};
}

}  // namespace tensorgraft
