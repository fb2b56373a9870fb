#include "ops/speculative/serving_batch.h"

#include <algorithm>
#include <cstring>

#include "core/arrays/strided_copy.h"
#include "core/threads/watch.h"
#include "ops/input_checks.h"

namespace tensorgraft {

BatchArray::BatchArray(std::string_view array_name, Tensor array, Traits traits)
    : name(array_name),
      tensor(std::move(array)),
      rows(traits.is_flat ? tensor.size() : tensor.shape()[0]),
      width(traits.is_flat ? 1 : element_count(IntSpan(tensor.shape()).subspan(1))),
      bytes_(tensor.bytes()),
      is_count_(traits.is_count) {}

void BatchArray::expect_rows(int64_t begin, int64_t count) const {
  if (begin >= 0 && count >= 0 && count <= rows - begin) return;
  if (count == 1) fail("the call needs {}[{}], but {} has {} rows", name, begin, name, rows);
  fail("the call needs {}[{}:{}], but {} has {} rows", name, begin, begin + count, name, rows);
}

int64_t BatchArray::locate(int64_t row, int64_t begin, int64_t count) const {
  pace(8);
  expect_rows(row, 1);
  if (begin >= 0 && count >= 0 && count <= width - begin) return row * width + begin;
  if (count == 1) fail("the call needs {}[{}, {}], but its rows have {} elements", name, row, begin, width);
  fail("the call needs {}[{}, {}:{}], but its rows have {} elements", name, row, begin, begin + count, width);
}

int64_t BatchArray::peek(int64_t index) const {
  if (tensor.dtype() == DType::kBool) return bytes_[index] != std::byte{0} ? 1 : 0;
  return tensor.dtype() == DType::kInt32 ? tensor.data<int32_t>()[index] : all()[index];
}

void BatchArray::poke(int64_t index, int64_t value) const {
  if (tensor.dtype() == DType::kBool) {
    reinterpret_cast<bool*>(bytes_)[index] = value != 0;
  } else if (tensor.dtype() == DType::kInt32) {
    reinterpret_cast<int32_t*>(bytes_)[index] = static_cast<int32_t>(value);
  } else {
    reinterpret_cast<int64_t*>(bytes_)[index] = value;
  }
}

int64_t BatchArray::load(int64_t index) const {
  constexpr int64_t kLargestCount = int64_t{1} << 48;
  const int64_t value = peek(index);
  if (is_count_ && (value > kLargestCount || value < -kLargestCount))
    fail("{}[{}] is {}, which is too large for a count of tokens", name, index, value);
  return value;
}

void BatchArray::store(int64_t index, int64_t value) const {
  if (tensor.dtype() == DType::kInt32 && value != static_cast<int32_t>(value))
    fail("{}[{}] would become {}, which int32 cannot hold", name, index / width, value);
  if (const int64_t old = peek(index); old != value) {
    changes_.push_back({index, old});
    poke(index, value);
  }
}

int64_t BatchArray::length(int64_t row) const {
  const int64_t value = (*this)[row];
  if (value < 0) fail("{}[{}] must be 0 or more but is {}", name, row, value);
  return value;
}

TokenSpan BatchArray::tokens(int64_t row, int64_t begin, int64_t count) const {
  return all().subspan(locate(row, begin, count), count);
}

void BatchArray::write(int64_t row, int64_t begin, TokenSpan values) const {
  if (values.empty()) return;
  const int64_t first = locate(row, begin, std::ssize(values));
  paced_loop(std::ssize(values), [&](int64_t i) { store(first + i, values[i]); });
}

void BatchArray::clear(int64_t row, int64_t begin) const {
  for (int64_t column = begin; column < width; ++column) at(row, column) = kEmptySlot;
}

ServingBatch::ServingBatch(KernelCall& kernel_call, std::vector<BatchArray> arrays, int64_t live_rows)
    : arrays_(std::move(arrays)), call(kernel_call), live(live_rows) {}

ServingBatch::~ServingBatch() {
  if (is_committed_) return;
  for (const BatchArray& array : arrays_) {
    for (auto change = array.changes_.rbegin(); change != array.changes_.rend(); ++change)
      array.poke(change->index, change->old);
  }
}

const BatchArray& ServingBatch::operator[](std::string_view name) const {
  const auto found = std::ranges::find(arrays_, name, &BatchArray::name);
  return found != arrays_.end() ? *found : absent_;
}

int64_t ServingBatch::count(std::string_view attribute) const {
  const int64_t value = call.get_int(attribute);
  if (value < 0 || value > INT32_MAX) fail("{} must be from 0 to {} but is {}", attribute, INT32_MAX, value);
  return value;
}

int64_t ServingBatch::positive(std::string_view attribute) const {
  return positive_attribute(call, attribute);
}

std::span<const float> ServingBatch::floats(std::string_view name) const {
  const std::vector<std::string>& names = call.op().input_names;
  return call.input_as<float>(std::ranges::find(names, name) - names.begin());
}

BatchArray ServingBatch::result(size_t index, Shape shape) const {
  Tensor zeros = call.allocate(index, call.output_type(index).dtype, std::move(shape));
  in_paced_ranges(static_cast<int64_t>(zeros.byte_size()),
                  [&](int64_t begin, int64_t end) { std::memset(zeros.bytes() + begin, 0, end - begin); });
  return {call.op().output_names[index], zeros, {}};
}

void ServingBatch::copy_rows(const BatchArray& from, int64_t begin, int64_t count, const BatchArray& to,
                             int64_t at) {
  const DType dtype = from.tensor.dtype();
  if (to.tensor.dtype() != dtype)
    fail("{} must be {} as {} is, but is {}", to.name, name_of(dtype), from.name, name_of(to.tensor.dtype()));
  if (count == 0) return;
  from.expect_rows(begin, count);
  to.expect_rows(at, count);
  const size_t row_bytes = from.width * size_of(dtype);
  copies_.push_back({from.bytes_ + begin * row_bytes, to.bytes_ + at * row_bytes, dtype, count * from.width});
}

int64_t ServingBatch::packed_start(int64_t row) const {
  return row * positive("max_seq_len") - (*this)["output_cum_offsets"][row];
}

Ints ServingBatch::rows_of_packed_tokens() const {
  const BatchArray& padding = (*this)["output_padding_offset"];
  const int64_t max_seq_len = positive("max_seq_len");
  Ints rows;
  for (int64_t i = 0; i < padding.rows; ++i) {
    const int64_t offset = padding[i];
    if (i + offset < 0)
      fail("{}[{}] is {}, which puts the token before the first row", padding.name, i, offset);
    rows.push_back((i + offset) / max_seq_len);
  }
  return rows;
}

bool ServingBatch::is_end(int64_t token) const {
  pace(ends.rows);
  return std::ranges::find(ends.all(), token) != ends.all().end();
}

void ServingBatch::halt(int64_t row) const {
  stopped[row] = 1;
  this_time[row] = encoder[row] = decoder[row] = 0;
}

void ServingBatch::note_whether_any_runs() const {
  int64_t row = 0;
  while (row < live && stopped[row]) ++row;
  (*this)["not_need_stop"][0] = row < live;
}

void ServingBatch::note_stopped(int64_t live_rows_stopped) const {
  const BatchArray& most = (*this)["stop_nums"];
  const int64_t total = live_rows_stopped + stopped.rows - live;
  (*this)["not_need_stop"][0] = total < (most.is_given() ? int64_t{most[0]} : stopped.rows);
}

void ServingBatch::commit() {
  for (const RowCopy& copy : copies_) copy_elements(copy.dtype, copy.from, copy.to, copy.count);
  is_committed_ = true;
}

}  // namespace tensorgraft
