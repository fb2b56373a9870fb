#include "cpu/pointwise/elementwise_program.h"

#include <algorithm>
#include <array>
#include <utility>

#include "core/arrays/loop_nest.h"
#include "core/arrays/vector_loop.h"
#include "core/memory/memory.h"

namespace tensorgraft {
namespace {

/// 2 KB a value: a dozen of them fit in the first-level cache.
constexpr int64_t kTile = 512;

/// A task's room for one value: a tile, and a row of a repeating input. A line more keeps the values in
/// different sets.
constexpr int64_t kRoom = 2 * kTile + kAlignment / sizeof(float);

/// Some elements of a value: floats or codes, one after another or all one.
struct Run {
  const void* data;
  bool repeated = false;

  FloatRun floats() const { return {static_cast<const float*>(data), repeated}; }
};

/// An input, walked in the order in which the output lies.
struct Source {
  Place place;
  LoopNest nest;
  bool is_codes;
  /// Walks the starts of the nest's runs, if those are short; empty otherwise.
  LoopNest starts;

  /// Gathers the whole of each run that elements `begin` to `end` touch.
  template <class T>
  Run read_short_runs(const T* data, int64_t begin, int64_t end, T* spare) const {
    constexpr int64_t kBlock = 8;
    const int64_t length = nest.shape().back();
    T* next = spare;
    starts.for_each_run(begin / length, divide_up(end, length), [&](const int64_t* offsets, int64_t runs) {
      const int64_t step = nest.inner_stride(0);
      const int64_t run_step = starts.inner_stride(0);
      const int64_t size = length;
      T* to = std::exchange(next, next + runs * size);
      for (const T* from = data + offsets[0]; runs > 0; --runs, from += run_step, to += size) {
        if (step == 0) {
          // Whole blocks are vectorised. What they write too much is overwritten, or lies in the spare line.
          const T value = *from;
          for (int64_t i = 0; i < size; i += kBlock) {
            for (int64_t j = 0; j < kBlock; ++j) to[i + j] = value;
          }
        } else if (step == 1 && size >= kBlock) {
          std::copy_n(from, size, to);
        } else {
          for (int64_t i = 0; i < size; ++i) to[i] = from[i * step];
        }
      }
    });
    return {spare + begin % length};
  }

  /// Elements `begin` to `end`: in place if they are contiguous or all one, and otherwise gathered to
  /// `spare`.
  template <class T>
  Run read(const T* data, int64_t begin, int64_t end, T* spare) const {
    const int64_t stride = nest.inner_stride(0);
    if (nest.shape().size() == 1 && (stride == 0 || stride == 1)) return {data + begin * stride, stride == 0};
    if (starts.size() > 0) return read_short_runs(data, begin, end, spare);
    Run run = {spare};
    nest.for_each_run(begin, end, [&](const int64_t* offsets, int64_t length) {
      const T* from = data + offsets[0];
      if (length == end - begin && (stride == 0 || stride == 1)) {
        run = {from, stride == 0};
      } else if (stride == 1) {
        std::copy_n(from, length, spare);
      } else if (stride == 0) {
        vector_loop(length, [to = spare, value = *from](int64_t i) { to[i] = value; });
      } else {
        for (int64_t i = 0; i < length; ++i) spare[i] = from[i * stride];
      }
      spare += length;
    });
    return run;
  }

  /// The same, but a short row that repeats, as a factor for each channel does, is gathered once for many
  /// tiles. `kept` is one more than the number of the block of such rows that `spare` holds, or 0.
  template <class T>
  Run read_repeating(const T* data, int64_t begin, int64_t end, T* spare, int64_t& kept) const {
    const Ints& shape = nest.shape();
    const int64_t period = shape.back();
    if (shape.size() < 2 || period > kTile || nest.inner_stride(0) != 1 ||
        nest.stride(0, shape.size() - 2) != 0)
      return read(data, begin, end, spare);
    const int64_t block = period * shape[shape.size() - 2];
    const int64_t index = begin / block;
    if (end > (index + 1) * block) {
      kept = 0;
      return read(data, begin, end, spare);
    }
    if (std::exchange(kept, index + 1) != index + 1)
      read(data, index * block, index * block + std::min(block, kTile + period), spare);
    return {spare + begin % period};
  }
};

LoopNest starts_of_short_runs(const LoopNest& nest) {
  const size_t last = nest.shape().size() - 1;
  if (last == 0 || nest.shape().back() > kTile / 4) return {};
  Ints strides(last);
  for (size_t axis = 0; axis < last; ++axis) strides[axis] = nest.stride(0, axis);
  return {IntSpan(nest.shape()).first(last), {strides}};
}

void run_tile(const ElementwiseProgram& program, const std::vector<Source>& sources, const Frame& frame,
              int64_t begin, int64_t end, float* spare, int64_t* kept, const Place& output) {
  using Operation = ElementwiseProgram::Operation;
  std::array<Run, ElementwiseProgram::kMostValues> values;
  size_t count = 0;
  for (const Source& source : sources) {
    const auto read = [&]<class T>(T* room) {
      return source.read_repeating(frame.at<const T>(source.place), begin, end, room, kept[count]);
    };
    float* room = spare + count * kRoom;
    values[count] = source.is_codes ? read(reinterpret_cast<uint8_t*>(room)) : read(room);
    ++count;
  }
  const bool makes_codes = program.operations.back().kind == Operation::kEncodes;
  void* out = frame.at<uint8_t>(output) + begin * (makes_codes ? 1 : sizeof(float));
  for (const Operation& operation : program.operations) {
    const Run& first = values[operation.first];
    const bool repeated = first.repeated && (operation.second < 0 || values[operation.second].repeated);
    const int64_t length = repeated ? 1 : end - begin;
    void* result = &operation == &program.operations.back() ? out : spare + count * kRoom;
    auto* floats = static_cast<float*>(result);
    if (operation.kind == Operation::kDecodes) {
      dequantise_bytes(operation.coding, static_cast<const uint8_t*>(first.data), floats, length);
    } else if (operation.kind == Operation::kEncodes) {
      quantise_bytes(operation.coding, first.floats().data, static_cast<uint8_t*>(result), length);
    } else if (operation.second < 0) {
      activate(operation.function, first.floats().data, floats, length);
    } else {
      combine(operation.arithmetic, first.floats(), values[operation.second].floats(), floats, length);
    }
    values[count++] = {result, repeated};
  }
  if (!values[count - 1].repeated) return;
  const auto repeat = [&](auto* to) { std::fill(to + 1, to + (end - begin), *to); };
  makes_codes ? repeat(static_cast<uint8_t*>(out)) : repeat(static_cast<float*>(out));
}

}  // namespace

void ElementwiseProgram::bind(Binder& binder) const {
  const Ints& shape = binder.output_shape();
  // The output lies as the first input of its shape does, so that a channels-last image stays so.
  Ints order = binder.preferred_order();
  for (int i = inputs - 1; i >= 0; --i) {
    const Array& input = binder.input(i);
    if (input.shape == shape && std::count(input.strides.begin(), input.strides.end(), 0) == 0)
      order = input.order();
  }

  std::vector<Source> sources;
  Array reusable;
  const Ints walk = permuted(shape, order);
  const auto source_of = [&](const Array& input) {
    const LoopNest nest(walk, {permuted(broadcast_strides(input.shape, input.strides, shape), order)});
    return Source{input.place, nest, input.dtype != DType::kFloat32, starts_of_short_runs(nest)};
  };
  for (int i = 0; i < inputs; ++i) {
    Array input = binder.input(i);
    sources.push_back(source_of(input));
    if (input.shape != shape) continue;
    // Read across the grain, each element would cost a cache line; a copy works in square tiles.
    if (constexpr int64_t kWidestStep = 8; sources.back().nest.inner_stride(0) > kWidestStep) {
      input = binder.input_in_order(i, order);
      sources.back() = source_of(input);
    }
    if (reusable.place.buffer < 0 || input.place.buffer > reusable.place.buffer) reusable = input;
  }
  const Array output = binder.output_in_order(0, order, reusable.place.buffer < 0 ? nullptr : &reusable);

  binder.emit([this, sources = std::move(sources), place = output.place,
               size = output.size()](const Frame& frame) {
    const auto values = static_cast<int64_t>(inputs + operations.size());
    frame.threads().for_ranges(divide_up(size, kTile), kTile * values / 2, [&](int64_t first, int64_t last) {
      auto* spare = reinterpret_cast<float*>(thread_scratch(values * kRoom * sizeof(float)));
      std::array<int64_t, kMostValues> kept{};
      for (int64_t begin = first * kTile; begin < last * kTile; begin += kTile) {
        run_tile(*this, sources, frame, begin, std::min(size, begin + kTile), spare, kept.data(), place);
      }
    });
  });
}

}  // namespace tensorgraft
