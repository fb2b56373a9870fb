#pragma once

#include <memory>
#include <span>
#include <vector>

#include "runtime/plan/arena.h"
#include "runtime/plan/slot_value.h"
#include "runtime/plan/step.h"
#include "runtime/recorder.h"

namespace tensorgraft {

class Backend;

/// A stretch of a plan, bound to the sizes of the values that enter it. It ends where a size depends on data
/// that the stretch itself computes; most models are one segment. It is immutable, and shared between runs.
struct Segment {
  /// What the binding relied on in a value from before the segment.
  struct Guard {
    int slot;
    DType dtype;  ///< Undefined for a value that was not a tensor.
    Shape shape;
    Ints strides;
    const MemorySpace* device;
    Tensor contents;  ///< Set if the elements decided a shape.
  };

  struct Buffer {
    enum class Kind {
      kArena,  ///< At `offset` in the run's arena of its space.
      kHeap,   ///< Allocated at each run, as it outlives the segment.
      kSlot,   ///< The elements of a value from before the segment.
      kFixed,  ///< A constant, or a value worked out while binding.
    };

    Kind kind = Kind::kArena;
    const MemorySpace* space = &MemorySpace::host();
    size_t bytes = 0;
    /// The first and last instruction that need it.
    int first = 0;
    int last = 0;
    size_t offset = 0;
    int slot = -1;
    Tensor fixed;
  };

  /// A value that later instructions read.
  struct Export {
    int slot;
    DType dtype;
    Shape shape;
    Ints strides;  ///< Empty if it is dense.
    Place place;
  };

  struct Work {
    Task task;
    const Node* node;
    const MemorySpace* space;
    const Backend* backend;  ///< Null for the runtime's own work.
    bool is_transfer = false;
    Cost cost;
  };

  /// Tasks that follow each other on one device, and that it can replay.
  struct Stretch {
    size_t first;
    size_t end;
    std::shared_ptr<MemorySpace::Replay> replay;
    std::vector<int> moving;  ///< The buffers whose addresses decide all those that may differ between runs.
  };

  /// Whether the segment was bound for values like these.
  bool fits(std::span<const SlotValue> slots) const;

  /// Gives each arena buffer an offset, so that those alive together do not overlap.
  void plan_arenas();
  /// Finds the stretches, once the work and the buffers are complete.
  void plan_replays();

  /// Where each buffer is for one run.
  struct Locations {
    std::vector<std::byte*> addresses;
    std::vector<std::pair<int, std::shared_ptr<std::byte>>> heap;  ///< By buffer.
  };

  Locations locate(std::span<const SlotValue> slots, Arenas& arenas) const;
  /// Runs the tasks, and no more.
  void perform(const Frame& frame, Recorder* recorder) const;

  /// Runs the tasks, and writes the exports to their slots. The recorder may be null.
  void run(std::span<SlotValue> slots, Arenas& arenas, Evaluator& evaluator, Recorder* recorder) const;

  int end = 0;  ///< The first instruction after the segment.
  /// Whether that instruction finds its own output sizes, and so is evaluated and not bound.
  bool ends_at_dynamic = false;
  bool results_stay = false;  ///< As `bind_segment` was asked.
  std::vector<Guard> guards;
  std::vector<Buffer> buffers;
  std::vector<std::pair<const MemorySpace*, size_t>> arena_bytes;
  std::vector<Work> work;
  std::vector<Stretch> stretches;
  std::vector<Export> exports;
  std::vector<int> released;  ///< The slots from before the segment that nothing after it reads.
};

}  // namespace tensorgraft
