// Operators that copy, and here keep their input's layout or read a table where it lies in the file.

#include <algorithm>
#include <cstring>

#include "core/arrays/dtypes.h"
#include "core/memory/memory.h"
#include "cpu/lowering.h"
#include "ops/inference.h"

namespace tensorgraft {
namespace {

/// Joins many short rows, as of the channels of images, in one pass that writes each row whole. False unless
/// every input lies as the output does.
bool emit_joined_rows(Binder& b, const Array& output, int axis) {
  constexpr int64_t kLeastRows = 64;
  const Ints order = output.order();
  const int64_t row = output.shape[axis] * output.strides[axis];
  const int64_t rows = output.size() / row;
  if (rows < kLeastRows || output.shape[axis] == 1) return false;
  const auto element_bytes = static_cast<int64_t>(size_of(output.dtype));
  std::vector<std::pair<Place, int64_t>> pieces;
  for (size_t i = 0; i < b.call().input_count(); ++i) {
    const Array& input = b.input(i);
    if (input.size() == 0) continue;
    const int64_t bytes = input.size() / rows * element_bytes;
    if (bytes < static_cast<int64_t>(kAlignment) || !input.has_strides(strides_in_order(input.shape, order)))
      return false;
    pieces.emplace_back(input.place, bytes);
  }
  b.emit([pieces = std::move(pieces), out = output.place, rows, row, element_bytes](const Frame& frame) {
    frame.threads().for_ranges(rows, row, [&](int64_t begin, int64_t end) {
      std::byte* to = frame.at<std::byte>(out) + begin * row * element_bytes;
      for (int64_t i = begin; i < end; ++i) {
        for (const auto& [place, bytes] : pieces)
          to = std::copy_n(frame.at<std::byte>(place) + i * bytes, bytes, to);
      }
    });
  });
  return true;
}

bool bind_concat(Binder& b) {
  const size_t count = b.call().input_count();
  size_t largest = 0;
  for (size_t i = 1; i < count; ++i) {
    if (b.input(i).size() > b.input(largest).size()) largest = i;
  }
  const int axis = normalize_axis(b.call().get_int("axis"), b.input(largest).rank());
  Array part = b.output_in_order(0, b.input(largest).order());
  if (emit_joined_rows(b, part, axis)) return true;
  for (size_t i = 0; i < count; ++i) {
    const Array& input = b.input(i);
    if (input.size() == 0) continue;
    part.shape[axis] = input.shape[axis];
    b.copy(input, part);
    part.place.offset += input.shape[axis] * part.strides[axis] * static_cast<int64_t>(size_of(part.dtype));
  }
  return true;
}

/// Gather along the first axis of a constant. The table is never copied, even if it is unaligned, so only
/// the rows that are asked for are ever read from the file.
class LookupStep final : public Step {
 public:
  explicit LookupStep(WeightPtr table) : table_(std::move(table)) {}

  bool bind(Binder& b) const override {
    const Array indices = b.dense_input(1);
    b.emit([this, indices, out = b.dense_output().place](const Frame& frame) {
      indices.dtype == DType::kInt32 ? look_up(frame.at<int32_t>(indices.place), indices.size(), frame, out)
                                     : look_up(frame.at<int64_t>(indices.place), indices.size(), frame, out);
    });
    return true;
  }

 private:
  template <class Index>
  void look_up(const Index* indices, int64_t count, const Frame& frame, const Place& out) const {
    const int64_t rows = table_->shape()[0];
    const auto row_bytes = static_cast<int64_t>(table_->size() / rows * size_of(table_->dtype()));
    frame.threads().for_ranges(count, row_bytes / 4, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        const int64_t index = indices[i];
        if (index < -rows || index >= rows)
          fail("index {} is out of range for axis 0 of size {}", index, rows);
        std::memcpy(frame.at<std::byte>(out) + i * row_bytes,
                    table_->unaligned_bytes() + (index < 0 ? index + rows : index) * row_bytes, row_bytes);
      }
    });
  }

  WeightPtr table_;
};

std::unique_ptr<Step> lower_lookup(Lowering& l) {
  // A small table gains nothing, and may be a shape that binding has to read.
  constexpr int64_t kSmallestTable = 4096;
  const WeightPtr table = l.node().input(0)->constant();
  const DType indices = l.node().input(1)->type.dtype;
  if (!table || table->size() < kSmallestTable || bits_of(table->dtype()) < 8 || l.get_int("axis") != 0)
    return nullptr;
  if (indices != DType::kInt64 && indices != DType::kInt32) return nullptr;
  l.take(0);
  return std::make_unique<LookupStep>(table);
}

}  // namespace

void add_copies_steps(StepTable& table) {
  table.add<bind_concat>("Concat");
  table.add("Gather", lower_lookup);
}

}  // namespace tensorgraft
