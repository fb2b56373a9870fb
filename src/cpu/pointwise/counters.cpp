// The bookkeeping of a decoder's trip: arithmetic and logic on a few integers, and the choice of a token.
// The reference kernels would spend longer on setting up than on the work, and would allocate.

#include <array>
#include <functional>

#include "core/memory/memory.h"
#include "cpu/lowering.h"
#include "kernels/vector/mask_math.h"
#include "ops/inference.h"

namespace tensorgraft {
namespace {

constexpr int64_t kMostElements = 64;

/// A dense array of bools or integers, or one of them that repeats.
struct Counters {
  int64_t read(const Frame& f, int64_t i) const {
    if (dtype == DType::kBool) return f.at<uint8_t>(place)[i * step] != 0 ? 1 : 0;
    return dtype == DType::kInt32 ? f.at<int32_t>(place)[i * step] : f.at<int64_t>(place)[i * step];
  }

  void write(const Frame& f, int64_t i, int64_t value) const {
    if (dtype == DType::kBool) {
      f.at<uint8_t>(place)[i] = value != 0 ? 1 : 0;
    } else if (dtype == DType::kInt32) {
      f.at<int32_t>(place)[i] = static_cast<int32_t>(value);
    } else {
      f.at<int64_t>(place)[i] = value;
    }
  }

  DType dtype = DType::kUndefined;
  Place place;
  int64_t step = 1;
};

bool is_counter(DType dtype) {
  return dtype == DType::kBool || dtype == DType::kInt32 || dtype == DType::kInt64;
}

using Operands = std::array<int64_t, 3>;

bool bind_counters(Binder& b, int64_t (*calculate)(const Operands&)) {
  const size_t count = b.call().input_count();
  const int64_t size = element_count(b.output_shape());
  if (size > kMostElements || count > std::tuple_size_v<Operands>) return false;
  for (size_t i = 0; i < count; ++i) {
    if (!is_counter(b.input(i).dtype) || (b.input(i).size() != size && b.input(i).size() != 1)) return false;
  }
  std::array<Counters, std::tuple_size_v<Operands>> inputs;
  for (size_t i = 0; i < count; ++i)
    inputs[i] = {b.input(i).dtype, b.dense_input(i).place, b.input(i).size() == 1 ? 0 : 1};
  const Array result = b.dense_output();
  b.emit([=, out = Counters{result.dtype, result.place}](const Frame& f) {
    for (int64_t i = 0; i < size; ++i) {
      Operands x{};
      for (size_t j = 0; j < count; ++j) x[j] = inputs[j].read(f, i);
      out.write(f, i, calculate(x));
    }
  });
  return true;
}

template <auto kFunction>
void add_counter_step(StepTable& table, std::string_view type) {
  table.add(type, [](Lowering& l) -> std::unique_ptr<Step> {
    const Value* result = l.node().output();
    if (result == nullptr || !is_counter(result->type.dtype)) return nullptr;
    return plain_step([](Binder& b) { return bind_counters(b, kFunction); });
  });
}

// Unsigned arithmetic wraps around.
int64_t sum(const Operands& x) { return static_cast<int64_t>(static_cast<uint64_t>(x[0]) + x[1]); }
int64_t difference(const Operands& x) { return static_cast<int64_t>(static_cast<uint64_t>(x[0]) - x[1]); }
int64_t multiple(const Operands& x) { return static_cast<int64_t>(static_cast<uint64_t>(x[0]) * x[1]); }
int64_t first(const Operands& x) { return x[0]; }
int64_t chosen(const Operands& x) { return x[0] != 0 ? x[1] : x[2]; }
int64_t negation(const Operands& x) { return 1 - x[0]; }
template <class Test>
int64_t holds(const Operands& x) {
  return Test()(x[0], x[1]) ? 1 : 0;
}

bool bind_arg_max(Binder& b) {
  const Array& x = b.input(0);
  if (x.dtype != DType::kFloat32 || x.size() == 0 || b.call().get_bool("select_last_index") ||
      normalize_axis(b.call().get_int("axis"), x.rank()) != x.rank() - 1)
    return false;
  // Shorter rows do not repay a call each.
  constexpr int64_t kShortest = 16;
  const int64_t size = x.shape.back();
  if (size < kShortest || size > INT32_MAX - kShortest) return false;
  b.emit([size, rows = x.size() / size, in = b.dense_input(0).place,
          out = b.dense_output().place](const Frame& f) {
    f.threads().for_ranges(rows, size, [&](int64_t begin, int64_t end) {
      auto* room = reinterpret_cast<int32_t*>(thread_scratch(room_for_largest(size) * sizeof(int32_t)));
      for (int64_t row = begin; row < end; ++row)
        find_largest(f.at(in) + row * size, size, 1, room, f.at<int64_t>(out) + row);
    });
  });
  return true;
}

}  // namespace

void add_counters_steps(StepTable& table) {
  add_counter_step<sum>(table, "Add");
  add_counter_step<difference>(table, "Sub");
  add_counter_step<multiple>(table, "Mul");
  add_counter_step<first>(table, "Cast");
  add_counter_step<chosen>(table, "Where");
  add_counter_step<negation>(table, "Not");
  add_counter_step<holds<std::logical_and<>>>(table, "And");
  add_counter_step<holds<std::logical_or<>>>(table, "Or");
  add_counter_step<holds<std::equal_to<>>>(table, "Equal");
  add_counter_step<holds<std::less<>>>(table, "Less");
  add_counter_step<holds<std::less_equal<>>>(table, "LessOrEqual");
  add_counter_step<holds<std::greater<>>>(table, "Greater");
  add_counter_step<holds<std::greater_equal<>>>(table, "GreaterOrEqual");
  table.add<bind_arg_max>("ArgMax");
}

}  // namespace tensorgraft
