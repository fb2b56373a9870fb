// Steps other than products that stay in 8-bit codes: sums, tables, Concat and MaxPool. They read a slice of
// an image's channels where it lies.

#include <algorithm>
#include <cmath>

#include "cpu/low_precision/code_images.h"
#include "cpu/low_precision/codings.h"
#include "kernels/low_precision/byte_rows.h"
#include "kernels/vector/vector_math.h"
#include "ops/fused/fused_activation.h"
#include "ops/fused/group.h"
#include "ops/inference.h"

namespace tensorgraft {
namespace {

/// Some operands and a result fit in the first-level cache together.
constexpr int64_t kTile = 4096;

/// Codes as rows that lie evenly apart.
struct CodeRows {
  Place place;
  int64_t stride;
  int64_t columns;

  RowsIn in(const Frame& f) const { return {f.at<uint8_t>(place), stride}; }
};

/// The array as a row for each position on the axes that come before `order[first]`, if it lies so.
std::optional<CodeRows> as_rows(const Array& array, IntSpan order, int first) {
  const Layout ordered = {array.dtype, permuted(array.shape, order), permuted(array.strides, order)};
  const std::optional<int64_t> stride = ordered.merged_stride(0, first);
  if (!stride || ordered.merged_stride(first, array.rank()) != 1) return std::nullopt;
  const int64_t columns = element_count(IntSpan(ordered.shape).subspan(first));
  return CodeRows{array.place, columns == array.size() ? columns : *stride, columns};
}

CodeRows input_rows(Binder& b, size_t input, IntSpan order, int first) {
  std::optional<CodeRows> rows = as_rows(b.input(input), order, first);
  if (!rows) rows = as_rows(b.input_in_order(input, order), order, first);
  return rows.value_or(CodeRows());
}

/// Where in `order` the longest rows start that the array has without gaps.
int start_of_rows(const Array& array, IntSpan order) {
  for (int first = 0; first < array.rank(); ++first) {
    if (as_rows(array, order, first)) return first;
  }
  return 0;
}

/// Shares out tiles of whole rows, or of parts of long ones.
void for_tiles(const Threads& threads, RowsSize size,
               FunctionRef<void(int64_t row, int64_t column, RowsSize part)> visit) {
  const int64_t height = std::max<int64_t>(1, kTile / size.columns);
  const int64_t across = divide_up(size.columns, kTile);
  threads.for_ranges(divide_up(size.rows, height) * across, kTile / 2, [&](int64_t begin, int64_t end) {
    for (int64_t tile = begin; tile < end; ++tile) {
      const int64_t row = tile / across * height;
      const int64_t column = tile % across * kTile;
      visit(row, column, {std::min(height, size.rows - row), std::min(kTile, size.columns - column)});
    }
  });
}

class IntegerAdd final : public Step {
 public:
  explicit IntegerAdd(const Lowering& l)
      : sum_{coding_at(l, 1).value_or(ByteCoding()), coding_at(l, 4).value_or(ByteCoding()),
             coding_at(l, 6).value_or(ByteCoding()), -INFINITY, INFINITY},
        activation_(fused_activation(l)) {
    if (activation_.kind == Activation::Kind::kRelu) {
      sum_.low = 0;
      activation_ = {};
    } else if (activation_.kind == Activation::Kind::kClip) {
      sum_.low = activation_.alpha;
      sum_.high = activation_.beta;
      activation_ = {};
    }
  }

  bool bind(Binder& binder) const override {
    const Array& x = binder.input(0);
    const Ints order = x.order();
    const int first = std::max(start_of_rows(x, order), start_of_rows(binder.input(3), order));
    const CodeRows a = input_rows(binder, 0, order, first);
    const CodeRows b = input_rows(binder, 3, order, first);
    binder.emit([this, a, b, y = binder.output_in_order(0, order, &x).place,
                 size = RowsSize{x.size() / a.columns, a.columns}](const Frame& f) {
      for_tiles(f.threads(), size, [&](int64_t row, int64_t column, RowsSize part) {
        uint8_t joined[2][kTile];
        const auto dense = [&](const CodeRows& rows, uint8_t* spare) -> const uint8_t* {
          const RowsIn in = rows.in(f).at(row, column);
          if (part.rows == 1 || in.stride == part.columns) return in.data;
          copy_rows(in, {spare, part.columns}, part);
          return spare;
        };
        add(dense(a, joined[0]), dense(b, joined[1]), f.at<uint8_t>(y) + row * size.columns + column,
            part.rows * part.columns);
      });
    });
    return true;
  }

 private:
  void add(const uint8_t* a, const uint8_t* b, uint8_t* y, int64_t count) const {
    if (activation_.kind == Activation::Kind::kIdentity) return add_codes(sum_, a, b, y, count);
    float sums[kTile];
    float addends[kTile];
    dequantise_bytes(sum_.a, a, sums, count);
    dequantise_bytes(sum_.b, b, addends, count);
    combine(Arithmetic::kAdd, {sums}, {addends}, sums, count);
    activate(activation_, sums, sums, count);
    quantise_bytes(sum_.result, sums, y, count);
  }

  CodeSum sum_;
  Activation activation_;  ///< Unless it is a clamp, which the sum has.
};

std::unique_ptr<Step> lower_add(Lowering& l) {
  const bool suits = has_plain_coding(l, 1) && has_plain_coding(l, 4) && has_plain_coding(l, 6);
  return suits ? std::make_unique<IntegerAdd>(l) : nullptr;
}

bool bind_lookup(Binder& b) {
  const Array& x = b.input(0);
  const Ints order = x.order();
  const CodeRows rows = input_rows(b, 0, order, start_of_rows(x, order));
  b.emit([rows, table = b.dense_input(1).place, y = b.output_in_order(0, order, &x).place,
          size = RowsSize{x.size() / rows.columns, rows.columns}](const Frame& f) {
    for_tiles(f.threads(), size, [&](int64_t row, int64_t column, RowsSize part) {
      look_up_rows(f.at<uint8_t>(table), rows.in(f).at(row, column),
                   RowsOut{f.at<uint8_t>(y), size.columns}.at(row, column), part);
    });
  });
  return true;
}

/// Each of the inputs is followed by its table if `kStep` is 2.
template <size_t kStep>
bool bind_concat(Binder& b) {
  const size_t count = b.call().input_count();
  size_t largest = 0;
  for (size_t i = 0; i < count; i += kStep) {
    if (b.input(i).size() > b.input(largest).size()) largest = i;
  }
  const Ints order = b.input(largest).order();
  const int axis = normalize_axis(b.call().get_int("axis"), std::ssize(order));
  const auto first = static_cast<int>(std::find(order.begin(), order.end(), axis) - order.begin());
  const Array y = b.output_in_order(0, order);
  struct Part {
    CodeRows rows;
    Place table;
    int64_t column;
  };
  std::vector<Part> parts;
  int64_t columns = 0;
  for (size_t i = 0; i < count; i += kStep) {
    if (b.input(i).size() == 0) continue;
    parts.push_back(
        {input_rows(b, i, order, first), kStep == 2 ? b.dense_input(i + 1).place : Place(), columns});
    columns += parts.back().rows.columns;
  }
  b.emit([parts = std::move(parts), out = y.place,
          size = RowsSize{y.size() / columns, columns}](const Frame& f) {
    for_tiles(f.threads(), size, [&](int64_t row, int64_t column, RowsSize tile) {
      auto part = std::prev(std::upper_bound(parts.begin(), parts.end(), column,
                                             [](int64_t at, const Part& p) { return at < p.column; }));
      for (; part != parts.end() && part->column < column + tile.columns; ++part) {
        const int64_t begin = std::max(column, part->column);
        const int64_t end = std::min(column + tile.columns, part->column + part->rows.columns);
        const RowsIn from = part->rows.in(f).at(row, begin - part->column);
        const RowsOut to = RowsOut{f.at<uint8_t>(out), size.columns}.at(row, begin);
        const uint8_t* table = f.at<uint8_t>(part->table);
        table != nullptr ? look_up_rows(table, from, to, {tile.rows, end - begin})
                         : copy_rows(from, to, {tile.rows, end - begin});
      }
    });
  });
  return true;
}

bool bind_max_pool(Binder& b) {
  const Array& x = b.input(0);
  if (b.call().has_output(1) || x.size() == 0) return false;
  const CodeImages images(b, pool_window(b.call(), x.shape), true);
  const uint8_t flip = x.dtype == DType::kInt8 ? 0x80 : 0;
  b.emit([=, channels = x.shape[1], grid = images.windows(false),
          out = b.output_in_order(0, channels_last(x.rank())).place](const Frame& f) {
    const uint8_t* codes = images.copy(f, 0);
    const int64_t cost = std::ssize(grid.offsets) * (channels / 16 + 1);
    f.threads().for_ranges(grid.rows(), cost, [&](int64_t begin, int64_t end) {
      constexpr int64_t kGroup = 64;
      const uint8_t* starts[kGroup];
      for (int64_t first = begin; first < end; first += kGroup) {
        const int64_t count = std::min(kGroup, end - first);
        grid.locate(codes, first, count, starts);
        largest_bytes(std::span(starts, count), grid.offsets, flip, f.at<uint8_t>(out) + first * channels,
                      channels);
      }
    });
  });
  return true;
}

template <bool (*kBind)(Binder&)>
std::unique_ptr<Step> lower_for_bytes(Lowering& l) {
  return is_bytes(l.node().input(0)->type.dtype) ? plain_step(kBind) : nullptr;
}

}  // namespace

void add_code_steps(StepTable& table) {
  table.add("QuantisedAdd", kEngineDomain, lower_add);
  table.add<bind_lookup>("QuantisedLookup", kEngineDomain);
  table.add<bind_concat<2>>("QuantisedConcat", kEngineDomain);
  table.add("Concat", lower_for_bytes<bind_concat<1>>);
  table.add("MaxPool", lower_for_bytes<bind_max_pool>);
}

}  // namespace tensorgraft
