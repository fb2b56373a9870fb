// Binding: walks a plan with real sizes, and turns instructions into tasks over buffers.

#include <algorithm>
#include <climits>
#include <deque>
#include <list>
#include <utility>

#include "core/memory/budget.h"
#include "core/threads/watch.h"
#include "ops/inference.h"
#include "ops/kernel.h"
#include "runtime/plan/plan.h"
#include "runtime/plan/reference_step.h"
#include "runtime/plan/schedule.h"
#include "runtime/plan/traffic.h"

namespace tensorgraft {
namespace {

using Buffer = Segment::Buffer;

/// Values up to this size that depend only on shapes and constants are worked out while binding.
constexpr int64_t kLargestKnown = 256;

/// A value as the segment has it.
struct Bound {
  int slot = -1;
  Type type;
  Array array;              ///< Where it was made.
  Tensor known;             ///< Its elements, if every run of the segment has the same.
  int guard = -1;           ///< Set for a value from before the segment.
  std::list<Array> copies;  ///< In other layouts or memories, for the readers that needed them.
};

bool can_be_bound(const Type& type) { return type.is_static() && type.dtype != DType::kString; }

class SegmentBinder final : public Binder {
 public:
  SegmentBinder(const Plan& plan, int first, std::span<const SlotValue> slots, const Threads& threads)
      : plan_(&plan), slots_(slots), threads_(threads), schedule_(first), by_slot_(plan.slots.size()) {}

  Segment bind_from(int first, bool results_stay) {
    segment_.results_stay = results_stay;
    for (position_ = first; position_ < static_cast<int>(plan_->instructions.size()); ++position_) {
      if (position_ > first && plan_->instructions[position_].starts_segment) break;
      instruction_ = &plan_->instructions[position_];
      schedule_.move_to(position_);
      try {
        if (!bind_instruction()) break;
      } catch (...) {
        rethrow_at(instruction_->call.node());
      }
    }
    segment_.end = position_;
    for (const auto& [from, to, bytes, node] : late_downloads_)
      schedule_.add_download({{},
                              node,
                              segment_.buffers[from.buffer].space,
                              owner_of(segment_.buffers[from.buffer].space),
                              true},
                             from, to, bytes);
    for (Bound& value : values_) {
      const bool is_read_later = plan_->slots[value.slot].last_use >= position_;
      if (value.guard >= 0 && !is_read_later) segment_.released.push_back(value.slot);
      if (value.guard < 0 && is_read_later && !plan_->slots[value.slot].constant.defined())
        export_value(value);
    }
    for (Segment::Work& inspection : inspections_) schedule_.add(std::move(inspection));
    segment_.work = schedule_.finish();
    segment_.plan_arenas();
    segment_.plan_replays();
    return std::move(segment_);
  }

  const Inference& call() const override { return *inference_; }
  const Threads& threads() const override { return threads_; }

  bool all_float32() const override {
    return std::all_of(operand_types_.begin(), operand_types_.end(),
                       [](const Type* type) { return type == nullptr || type->dtype == DType::kFloat32; });
  }

  const Array& input(size_t index) override {
    static const Array none;
    return index < operands_.size() && operands_[index] != nullptr ? brought_over(*operands_[index]) : none;
  }

  Array input_in_order(size_t index, IntSpan order) override {
    if (input(index).dtype == DType::kUndefined) return {};
    return laid_out(*operands_[index], space_, strides_in_order(input(index).shape, order));
  }

  bool is_on_host(size_t index) const override { return space_of(operands_[index]->array)->is_host(); }

  Array host_input(size_t index) override {
    return laid_out(*operands_[index], &MemorySpace::host(), dense_strides(operands_[index]->array.shape));
  }

  Array hold(const SlotValue& value) override {
    const Tensor& tensor = value.datum.tensor();
    return {{tensor.dtype(), tensor.shape(),
             value.strides.empty() ? dense_strides(tensor.shape()) : value.strides},
            add_buffer({.kind = Buffer::Kind::kFixed, .space = &value.memory(), .fixed = tensor})};
  }

  void inspect(const Array& array, std::function<void(const Tensor&)> check) override {
    if (array.size() == 0) return;
    const MemorySpace* host = &MemorySpace::host();
    const bool is_here = space_of(array) == host;
    if (is_here && is_fixed(array))
      return check(Tensor::borrow(array.dtype, array.shape, fixed_address(array)));
    Place place = array.place;
    if (!is_here) {
      const size_t bytes = array.size() * size_of(array.dtype);
      segment_.buffers[place.buffer].last = INT_MAX;
      place = add_buffer({.space = host, .bytes = bytes, .first = position_, .last = INT_MAX});
      late_downloads_.push_back(
          {array.place, place, static_cast<int64_t>(bytes), &instruction_->call.node()});
    }
    Segment::Work work = {[array, place, check = std::move(check)](const Frame& frame) {
                            check(Tensor::borrow(array.dtype, array.shape, frame.at<std::byte>(place)));
                          },
                          &instruction_->call.node(), host, backend_};
    latest_ = nullptr;
    is_here ? schedule_.add(std::move(work)) : inspections_.emplace_back(std::move(work));
  }

  const Ints& output_shape(size_t index) const override { return output_shapes_[index]; }

  Ints preferred_order(size_t index) const override {
    const Ints& order = plan_->slots[instruction_->results[index]].transposed_by;
    return order.size() == output_shape(index).size()
               ? order
               : row_major(static_cast<int>(output_shape(index).size()));
  }

  Array output_in_order(size_t index, IntSpan order, const Array* reusable) override {
    Array array = {
        {inference_->output(index).dtype, output_shape(index), strides_in_order(output_shape(index), order)}};
    array.place = reusable != nullptr && can_overwrite(*reusable, array)
                      ? reusable->place
                      : scratch(array.size() * size_of(array.dtype));
    set_view(index, array.place, array.strides);
    return array;
  }

  Array narrow_output(size_t index, IntSpan order, const Array* reusable) override {
    const int slot = instruction_->results[index];
    const DType narrow = instruction_->step->narrow_type();
    if (slot >= 0 && plan_->slots[slot].narrow == narrow) inference_->output(index).dtype = narrow;
    return output_in_order(index, order, reusable);
  }

  void set_view(size_t index, Place place, Ints strides) override {
    const int slot = instruction_->results[index];
    if (slot < 0) return;
    Bound& value = add_value(slot);
    value.type = inference_->output(index);
    value.array = {{value.type.dtype, output_shape(index), std::move(strides)}, place};
    keep_for(place, slot);
  }

  Place scratch(size_t bytes) override {
    // Refusing it here names the node, and spares the step its tables for such a size.
    require_memory(bytes);
    return add_buffer({.space = space_, .bytes = bytes, .first = position_, .last = position_});
  }

  void emit(Task task) override { emit_in(space_, std::move(task)); }

  void copy(const Array& from, const Array& to) override {
    if (to.size() == 0) return;
    emit_in(space_of(to), [copy = space_of(to)->plan_copy(to.dtype, to.shape, from.strides, to.strides),
                           from = from.place, to = to.place](const Frame& frame) {
      copy(frame.at<std::byte>(from), frame.at<std::byte>(to), frame.threads());
    });
  }

  void count_multiplies(int64_t count) override { cost_.flops += 2 * count; }

 private:
  /// For an inspection.
  struct LateDownload {
    Place from;
    Place to;
    int64_t bytes;
    const Node* node;
  };

  void emit_in(const MemorySpace* space, Task task) {
    latest_ = &schedule_.add(
        {std::move(task), &instruction_->call.node(), space, space->is_host() ? backend_ : owner_of(space)});
  }

  /// For profiles, which show under it what the runtime itself does in a device's memory.
  const Backend* owner_of(const MemorySpace* space) const {
    const auto found = std::find_if(plan_->backends->begin(), plan_->backends->end(),
                                    [&](const auto& backend) { return &backend->memory() == space; });
    return found != plan_->backends->end() ? found->get() : nullptr;
  }

  bool is_fixed(const Array& array) const {
    return segment_.buffers[array.place.buffer].kind == Buffer::Kind::kFixed;
  }
  const std::byte* fixed_address(const Array& array) const {
    return segment_.buffers[array.place.buffer].fixed.bytes() + array.place.offset;
  }

  Place add_buffer(Buffer buffer) {
    segment_.buffers.push_back(std::move(buffer));
    return {static_cast<int>(segment_.buffers.size()) - 1, 0};
  }

  const MemorySpace* space_of(const Array& array) const { return segment_.buffers[array.place.buffer].space; }

  /// New memory for a copy of a value, which lasts as long as that does.
  Place room_for(const Bound& value, const MemorySpace* space, size_t bytes) {
    const Place place = scratch(bytes);
    segment_.buffers[place.buffer].space = space;
    keep_for(place, value.slot);
    return place;
  }

  /// A dense copy, in the same memory.
  Array gathered(const Bound& value, const Array& from) {
    const Array to = {{from.dtype, from.shape, dense_strides(from.shape)},
                      room_for(value, space_of(from), from.size() * size_of(from.dtype))};
    copy(from, to);
    return to;
  }

  /// A copy in another memory. One of the two is the host's.
  Array transferred(const Bound& value, Array from, const MemorySpace* space) {
    const auto element = static_cast<int64_t>(size_of(from.dtype));
    const bool has_gaps = from.reach().size() > from.size();
    if (is_fixed(from) && !space->is_host() && from.size() > 0) {
      // A view of a constant is sent now, and not at each run.
      const std::byte* first = fixed_address(from);
      if (has_gaps)
        return hold(SlotValue{Tensor::borrow(from.dtype, from.shape, first), from.strides}.copied_to(*space));
      const Layout::Reach reach = from.reach();
      const Tensor whole = Tensor::borrow(from.dtype, {reach.size()}, first + reach.first * element);
      return {from, {hold(SlotValue::upload(whole, *space)).place.buffer, -reach.first * element}};
    }
    if (has_gaps) from = gathered(value, from);
    const int64_t before = -from.reach().first * element;
    const int64_t bytes = from.reach().size() * element;
    const Place start = {from.place.buffer, from.place.offset - before};
    const Place to = room_for(value, space, bytes);
    if (bytes == 0) return {from, to};
    const Node* node = &instruction_->call.node();
    latest_ = nullptr;
    if (space->is_host()) {
      schedule_.add_download({{}, node, space_of(from), backend_, true}, start, to, bytes);
    } else {
      const auto upload = [=](const Frame& frame) {
        space->upload(frame.at<std::byte>(start), frame.at<std::byte>(to), bytes);
      };
      schedule_.add({upload, node, space, backend_, true, {.bytes = bytes}});
      segment_.buffers[to.buffer].first = schedule_.phase_start();
    }
    return {from, {to.buffer, before}};
  }

  const Array& in_space(Bound& value, const MemorySpace* space) {
    if (space_of(value.array) == space) return value.array;
    for (const Array& copy : value.copies) {
      if (space_of(copy) == space) return copy;
    }
    if (!value.known.defined() || space->is_host()) {
      const Array& from = space->is_host() ? value.array : in_space(value, &MemorySpace::host());
      return value.copies.emplace_back(transferred(value, from, space));
    }
    const std::vector<SlotValue>& uploads = plan_->slots[value.slot].uploads;
    const auto sent =
        std::find_if(uploads.begin(), uploads.end(), [&](const SlotValue& h) { return h.device == space; });
    // A constant that the step has taken has no elements to send.
    const Tensor there =
        value.known.bytes() == nullptr
            ? value.known
            : (sent != uploads.end() ? *sent : SlotValue::upload(value.known, *space)).datum.tensor();
    return value.copies.emplace_back(hold(SlotValue::in(*space, there)));
  }

  const Array& brought_over(Bound& value) { return in_space(value, space_); }

  Bound& add_value(int slot) {
    by_slot_[slot] = &values_.emplace_back();
    by_slot_[slot]->slot = slot;
    return *by_slot_[slot];
  }

  void keep_for(const Place& place, int slot) {
    int& last = segment_.buffers[place.buffer].last;
    last = std::max(last, plan_->slots[slot].last_use);
  }

  Bound& add_dense(int slot, const Tensor& tensor, Buffer buffer) {
    Bound& value = add_value(slot);
    value.type = Type::of(tensor.dtype(), to_dims(tensor.shape()));
    value.known = buffer.fixed;
    value.array = {{tensor.dtype(), tensor.shape(), dense_strides(tensor.shape())},
                   add_buffer(std::move(buffer))};
    return value;
  }

  Bound& add_known(int slot, const Tensor& tensor) {
    return add_dense(slot, tensor, {.kind = Buffer::Kind::kFixed, .fixed = tensor});
  }

  Bound& value_in(int slot) {
    if (by_slot_[slot] != nullptr) return *by_slot_[slot];
    if (plan_->slots[slot].constant.defined()) return add_known(slot, plan_->slots[slot].constant);
    const SlotValue& held = slots_[slot];
    const Datum& datum = held.datum;
    const MemorySpace* space = &held.memory();
    Bound& value = datum.is_tensor() ? add_dense(slot, datum.tensor(),
                                                 {.kind = Buffer::Kind::kSlot, .space = space, .slot = slot})
                                     : add_value(slot);
    value.guard = static_cast<int>(segment_.guards.size());
    segment_.guards.push_back({slot, value.array.dtype, value.array.shape, held.strides, held.device});
    if (!held.strides.empty()) value.array.strides = held.strides;
    return value;
  }

  Array laid_out(Bound& value, const MemorySpace* space, Ints strides) {
    const Array& nearest = in_space(value, space);
    Array array = {{nearest.dtype, nearest.shape, std::move(strides)}, nearest.place};
    if (nearest.has_strides(array.strides)) return array;
    for (const Array& copy : value.copies) {
      if (copy.strides == array.strides && space_of(copy) == space) return copy;
    }
    array.place = room_for(value, space, array.size() * size_of(array.dtype));
    copy(nearest, array);
    return value.copies.emplace_back(std::move(array));
  }

  bool can_overwrite(const Array& input, const Array& output) const {
    const Buffer& buffer = segment_.buffers[input.place.buffer];
    const auto is_the_same = [&](const Array& other) {
      return other.place == input.place && other.dtype == output.dtype && other.shape == output.shape &&
             other.has_strides(output.strides);
    };
    const auto is_safe = [&](const Array& other) {
      return other.place.buffer != input.place.buffer || is_the_same(other);
    };
    return buffer.kind == Buffer::Kind::kArena && buffer.last == position_ && is_the_same(input) &&
           std::all_of(operands_.begin(), operands_.end(), [&](const Bound* value) {
             return value == nullptr || (is_safe(value->array) &&
                                         std::all_of(value->copies.begin(), value->copies.end(), is_safe));
           });
  }

  /// The elements of an operand, for inference. Asking for some that the segment computes ends it.
  Tensor contents_of(Bound& value) {
    if (!value.known.defined() && value.guard >= 0) {
      value.known = segment_.guards[value.guard].contents = slots_[value.slot].dense().tensor().clone();
    }
    if (!value.known.defined() && value.array.size() == 0) return {value.array.dtype, value.array.shape};
    must_wait_ = must_wait_ || !value.known.defined();
    return value.known;
  }

  /// The type of the latest operand. A value that was stored narrow is still float32 to a step's inference.
  const Type& type_for_step(const Bound& value) {
    if (value.type.dtype != plan_->slots[value.slot].narrow ||
        !instruction_->step->narrows_input(operands_.size() - 1))
      return value.type;
    return widened_types_.emplace_back(Type::of(DType::kFloat32, to_dims(value.array.shape)));
  }

  bool stop_at_dynamic() {
    if (instruction_->needs_step) fail("the inputs must be tensors of numbers");
    segment_.ends_at_dynamic = true;
    return false;
  }

  /// False if the segment has to end before the instruction.
  bool bind_instruction() {
    if (instruction_->is_dynamic) return stop_at_dynamic();
    operands_.clear();
    operand_types_.clear();
    pace(kPace / 64);
    for (const int slot : instruction_->operands) {
      const Bound* value = operands_.emplace_back(slot < 0 ? nullptr : &value_in(slot));
      if (value != nullptr && !can_be_bound(value->type)) return stop_at_dynamic();
      operand_types_.push_back(value != nullptr ? &type_for_step(*value) : nullptr);
    }
    const auto lookup = [&](size_t input) { return contents_of(*operands_[input]); };
    Inference inference(instruction_->call, operand_types_, lookup);
    inference_ = &inference;
    try {
      instruction_->step ? instruction_->step->infer(inference) : run_inference(inference);
    } catch (const Error&) {
      if (!must_wait_) throw;
    }
    if (must_wait_) return false;

    int64_t elements = 0;
    latest_ = nullptr;
    cost_ = {};
    output_shapes_.resize(instruction_->results.size());
    for (size_t i = 0; i < output_shapes_.size(); ++i) {
      if (instruction_->results[i] < 0) continue;
      Type& type = inference.output(i);
      if (!can_be_bound(type)) return stop_at_dynamic();
      type.contents.reset();
      output_shapes_[i] = to_ints(type.shape.value_or(Dims()));
      elements += element_count(output_shapes_[i]);
      cost_.bytes += element_count(output_shapes_[i]) * static_cast<int64_t>(size_of(type.dtype));
    }
    if (elements <= kLargestKnown && evaluate_now()) return true;
    backend_ = instruction_->backend;
    space_ = instruction_->is_view ? space_of(operands_[0]->array)
             : backend_ != nullptr ? &backend_->memory()
                                   : &MemorySpace::host();
    if (elements == 0 && instruction_->step) {
      for (size_t i = 0; i < output_shapes_.size(); ++i) {
        if (instruction_->results[i] >= 0) dense_output(i);
      }
    } else if (!instruction_->step || !instruction_->step->bind(*this)) {
      if (instruction_->needs_step) fail("the inputs must all have the element type of the weights");
      backend_ = nullptr;
      space_ = &MemorySpace::host();
      bind_reference(*this, inference.outputs());
      cost_.is_reference = true;
    }
    cost_.is_narrow = cost_.flops > 0 && instruction_->step->narrows_input(0);
    operand_arrays_.clear();
    for (const Bound* value : operands_)
      operand_arrays_.push_back(value != nullptr ? &value->array : nullptr);
    count_reads(*plan_, *instruction_, operand_arrays_, elements, cost_);
    if (latest_ != nullptr) latest_->cost = cost_;
    schedule_.finish_downloads();
    return true;
  }

  bool evaluate_now() {
    const Call& call = instruction_->call;
    if (instruction_->needs_step || call.op().has(kRandom)) return false;
    const auto is_known = [](const Bound* value) { return value == nullptr || value->known.defined(); };
    if (!call.op().has(kShapeOnly) && !std::all_of(operands_.begin(), operands_.end(), is_known))
      return false;
    std::vector<Datum> operands(operands_.size());
    for (size_t i = 0; i < operands.size(); ++i) {
      const Bound* value = operands_[i];
      if (value == nullptr) continue;
      operands[i] =
          is_known(value) ? value->known : Tensor::borrow(value->array.dtype, value->array.shape, nullptr);
    }
    std::vector<Datum> results(call.output_count());
    Evaluator evaluator;
    KernelCall(call, operands, inference_->outputs(), results, evaluator).run();
    for (size_t i = 0; i < results.size(); ++i) {
      if (instruction_->results[i] >= 0) add_known(instruction_->results[i], results[i].tensor());
    }
    return true;
  }

  /// Moves a value that outlives the segment out of the arena. A part of a buffer is copied, not the whole
  /// kept. A result of the block goes to the host, as a rule, and anything else stays where it is.
  void export_value(Bound& value) {
    const auto bytes = value.array.size() * static_cast<int64_t>(size_of(value.array.dtype));
    const bool is_fetched = !segment_.results_stay && bytes <= plan_->slots[value.slot].most_fetched;
    backend_ = owner_of(space_of(value.array));
    Array array = is_fetched ? in_space(value, &MemorySpace::host()) : value.array;
    if (const Buffer& buffer = segment_.buffers[array.place.buffer];
        buffer.kind == Buffer::Kind::kArena && std::cmp_greater(buffer.bytes, bytes))
      array = gathered(value, array);
    Buffer::Kind& kind = segment_.buffers[array.place.buffer].kind;
    if (kind == Buffer::Kind::kArena) kind = Buffer::Kind::kHeap;
    if (is_dense(array.shape, array.strides)) array.strides.clear();
    segment_.exports.push_back({value.slot, array.dtype, array.shape, array.strides, array.place});
  }

  const Plan* plan_;
  std::span<const SlotValue> slots_;
  Threads threads_;
  Segment segment_;
  Schedule schedule_;
  std::vector<LateDownload> late_downloads_;
  std::vector<Segment::Work> inspections_;  ///< Of what those bring.
  std::deque<Bound> values_;
  std::list<Type> widened_types_;
  std::vector<Bound*> by_slot_;

  // The instruction being bound.
  int position_ = 0;
  const Instruction* instruction_ = nullptr;
  std::vector<Bound*> operands_;
  std::vector<const Type*> operand_types_;
  std::vector<const Array*> operand_arrays_;
  std::vector<Ints> output_shapes_;
  const Backend* backend_ = nullptr;
  const MemorySpace* space_ = &MemorySpace::host();
  Inference* inference_ = nullptr;
  bool must_wait_ = false;
  Cost cost_;
  Segment::Work* latest_ = nullptr;  ///< Its last task, which bears the cost.
};

}  // namespace

Segment bind_segment(const Plan& plan, int first, std::span<const SlotValue> slots, const Threads& threads,
                     bool results_stay) {
  return SegmentBinder(plan, first, slots, threads).bind_from(first, results_stay);
}

}  // namespace tensorgraft
