#pragma once

#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "core/threads/threads.h"
#include "ops/call.h"
#include "runtime/plan/layout.h"

// A node reaches a device in three stages. Lowering happens once, and makes a Step: it packs weights. Binding
// happens for each set of input sizes: the Step chooses layouts and emits tasks. A run only calls the tasks.

namespace tensorgraft {

class Evaluator;
class Inference;
struct SlotValue;

/// An address that is resolved at each run: so many bytes into one of the run's buffers.
struct Place {
  int buffer = -1;  ///< -1 for none.
  int64_t offset = 0;

  bool operator==(const Place& other) const = default;
};

struct Array : Layout {
  Place place;
};

/// What a task gets when it runs.
class Frame {
 public:
  Frame(std::byte* const* buffers, Evaluator& evaluator, const Threads& threads)
      : buffers_(buffers), evaluator_(&evaluator), threads_(&threads) {}

  /// Null for the place of an input that was left out.
  template <class T = float>
  T* at(const Place& place) const {
    return place.buffer < 0 ? nullptr : reinterpret_cast<T*>(buffers_[place.buffer] + place.offset);
  }
  Evaluator& evaluator() const { return *evaluator_; }
  const Threads& threads() const { return *threads_; }

 private:
  std::byte* const* buffers_;
  Evaluator* evaluator_;
  const Threads* threads_;
};

/// Several runs may call one task at once, so it must not change what it has captured.
using Task = std::function<void(const Frame&)>;

/// What a Step is bound with. Inference has accepted the inputs, and some output has elements. Every array is
/// in the memory of the step's back end: an input that lies elsewhere is brought over when it is first asked
/// for.
class Binder {
 public:
  Binder() = default;
  Binder(const Binder&) = delete;
  Binder& operator=(const Binder&) = delete;
  virtual ~Binder() = default;

  /// The node, its attributes, and the elements of the inputs that decide a shape.
  virtual const Inference& call() const = 0;
  virtual const Threads& threads() const = 0;
  /// Whether every input that is given is float32.
  virtual bool all_float32() const = 0;

  /// An input as it lies. One that was left out, or taken at lowering, has no place.
  virtual const Array& input(size_t index) = 0;
  /// An input without gaps and with its axes in this order; it is copied if it does not lie so.
  virtual Array input_in_order(size_t index, IntSpan order) = 0;
  Array dense_input(size_t index) { return input_in_order(index, row_major(input(index).rank())); }

  /// Whether an input is a constant or was made on the host, so that the host can read it without waiting.
  virtual bool is_on_host(size_t index) const = 0;
  /// An input without gaps, in the host's memory.
  virtual Array host_input(size_t index) = 0;
  /// An array that the step has put in its memory itself, such as a weight or a table.
  virtual Array hold(const SlotValue& value) = 0;
  /// Shows an array without gaps to `check`, which may throw, on the host. A device's is fetched with the
  /// segment's results, so the tasks until then must come to no harm from what it holds.
  virtual void inspect(const Array& array, std::function<void(const Tensor&)> check) = 0;

  virtual const Ints& output_shape(size_t index = 0) const = 0;
  /// The order that spares the output's reader a copy.
  virtual Ints preferred_order(size_t index = 0) const = 0;
  /// New memory for an output. It takes the place of `reusable`, an input, if that has the same layout
  /// and nothing will read it later.
  virtual Array output_in_order(size_t index, IntSpan order, const Array* reusable = nullptr) = 0;
  Array dense_output(size_t index = 0) {
    return output_in_order(index, row_major(static_cast<int>(output_shape(index).size())));
  }
  /// The same, but of the step's `narrow_type` if every reader would round it to that anyway.
  virtual Array narrow_output(size_t index, IntSpan order, const Array* reusable = nullptr) = 0;
  /// Makes an output a view of memory that exists.
  virtual void set_view(size_t index, Place place, Ints strides) = 0;

  /// Memory for this step's tasks alone.
  virtual Place scratch(size_t bytes) = 0;
  /// Tasks run in the order in which they are emitted.
  virtual void emit(Task task) = 0;
  /// Tells the profiler how many multiply-adds the step does.
  virtual void count_multiplies(int64_t count) = 0;
  /// Emits a copy between two arrays of one shape.
  virtual void copy(const Array& from, const Array& to) = 0;
};

/// The tuned form of a node. It outlives the tasks that it emits, so they may point into it.
class Step {
 public:
  Step() = default;
  Step(const Step&) = delete;
  Step& operator=(const Step&) = delete;
  virtual ~Step() = default;

  /// Gives each output a place and emits the work. Or, having done neither, returns false to leave these
  /// inputs to the reference kernel; that is an error if lowering took a constant.
  virtual bool bind(Binder& binder) const = 0;

  /// A step that does not do just what its node does finds its output types itself.
  virtual void infer(Inference& inference) const;

  /// Whether the step rounds this float32 input to its `narrow_type`, and so can take it rounded. It must
  /// then bind.
  virtual bool narrows_input(size_t /*index*/) const { return false; }
  virtual DType narrow_type() const { return DType::kBFloat16; }
};

/// A step that needs nothing from lowering.
std::unique_ptr<Step> plain_step(bool (*bind)(Binder&));

}  // namespace tensorgraft
