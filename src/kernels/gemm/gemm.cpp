#include "kernels/gemm/gemm.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "core/arrays/shape.h"
#include "core/memory/memory.h"
#include "core/threads/watch.h"
#include "kernels/gemm/gemm_panel.h"
#include "kernels/gemm/paired_band.h"
#include "kernels/simd/simd.h"
#include "kernels/vector/vector_math.h"

namespace tensorgraft {
namespace {

const std::byte* element(const MatrixView& matrix, int64_t row, int64_t column) {
  return static_cast<const std::byte*>(matrix.data) +
         (row * matrix.row_stride + column * matrix.column_stride) * static_cast<int64_t>(sizeof(float));
}

/// The deepest slice of a panel that is multiplied in one go. Two of them, the one in use and the one being
/// fetched, take a third of the second-level cache. Each further slice costs a pass over the result.
int64_t deepest_slice() {
  return level2_cache_bytes() / 6 / (panel_width() * static_cast<int64_t>(sizeof(float)));
}

/// The size of each of the fewest equal parts of `size` that are no larger than `limit`.
int64_t even_part(int64_t size, int64_t limit) {
  return size <= limit ? size : divide_up(size, divide_up(size, limit));
}

/// `row_floats` is what one row of the left operand occupies in the cache while a slice is multiplied.
PanelRegions regions_of(int64_t rows, int64_t columns, int64_t depth, int64_t row_floats) {
  const int64_t width = panel_width();
  // The rows of a region stay in a quarter of the second-level cache.
  const int64_t row_bytes = std::max(row_floats, width) * static_cast<int64_t>(sizeof(float));
  const int64_t most_rows = std::min(level2_cache_bytes() / 4 / row_bytes, 48 * kTileRows);
  // Threads divide the larger operand between them, and each reads the whole of the smaller.
  return {rows, columns, depth, most_rows, width, rows >= columns, kTileRows, /*has_setup=*/false};
}

/// Calls `multiply(k, accumulates)` for each slice of the depth, which adds its products to the region of `c`
/// or starts that afresh. In a deep product, the sums so far are put aside now and then as doubles.
template <class Multiply>
void for_each_slice(int64_t depth, int64_t slice, const Region& region, float* c, int64_t c_stride,
                    Multiply multiply) {
  std::vector<double> totals;
  const auto for_each_total = [&](auto visit) {
    const int64_t columns = region.column_end - region.column;
    totals.resize(region.rows * columns);
    for (int64_t i = 0; i < std::ssize(totals); ++i)
      visit(totals[i], c[(region.row + i / columns) * c_stride + region.column + i % columns]);
  };
  int64_t k = 0;
  int64_t start = 0;
  do {
    // The last slice has the epilogue, and so needs the whole sum.
    if (k + slice >= depth && start > 0) {
      for_each_total([](double total, float& sum) { sum = static_cast<float>(total + sum); });
    } else if (k + slice < depth && k - start >= kLongestSum) {
      for_each_total([](double& total, float sum) { total += sum; });
      start = k;
    }
    multiply(k, k > start);
    k += slice;
  } while (k < depth);
}

/// Multiplies the slice of the left operand that `product` describes, which starts at depth `k`, by each
/// panel of the region. `band` may hold the region's rows again, for the panels that can be paired.
void multiply_slice(PanelProduct product, const Region& region, int64_t k, const PackedMatrix& b, float* c,
                    const Epilogue& epilogue, const PairedBand* band = nullptr) {
  const int64_t width = panel_width();
  const int64_t k_end = k + product.taps * product.depth;
  product.rows = region.rows;
  product.b_stride = width;
  for (int64_t column = region.column; column < region.column_end; column += width) {
    product.b = b.panel(column, k);
    // After the last panel comes whatever was packed next, which is most often what runs next.
    product.next_b = column + width < region.column_end ? b.panel(column + width, k)
                     : k_end < b.depth()                ? b.panel(region.column, k_end)
                                                        : b.panel(column + width);
    product.c = c + region.row * product.c_stride + column;
    product.columns = std::min(width, region.column_end - column);
    if (k_end == b.depth()) product.epilogue = epilogue.at(region.row, column);
    band != nullptr&& b.pairs()->is_fit[column / width] ? band->multiply(product, k, column)
                                                        : multiply_panel(product);
    pace(product.rows * (k_end - k));
  }
}

/// The columns of all the products side by side, each of which starts a panel.
int64_t joint_columns(std::span<const SiblingProduct> products) {
  int64_t columns = 0;
  for (const SiblingProduct& p : products) columns = round_up(columns, panel_width()) + p.b->columns();
  return columns;
}

/// Calls `visit(product, column, column_end)` for each product's part of the joint columns from `first` up to
/// `last`.
template <class Visit>
void for_each_part(std::span<const SiblingProduct> products, int64_t first, int64_t last, Visit visit) {
  for (const SiblingProduct& p : products) {
    const int64_t column = std::max<int64_t>(first, 0);
    const int64_t column_end = std::min(last, p.b->columns());
    if (column < column_end) visit(p, column, column_end);
    first -= round_up(p.b->columns(), panel_width());
    last -= round_up(p.b->columns(), panel_width());
  }
}

void stream_columns(const float* a, int64_t a_stride, int64_t rows, const SiblingProduct& p, int64_t first,
                    int64_t count) {
  const PackedMatrix& b = *p.b;
  const int64_t width = panel_width();
  const int64_t whole = count / width * width;
  float* out = p.c + first;
  multiply_streamed(
      {a, a_stride, rows, b.depth(), b.panel(first), count / width, out, p.c_stride, p.skips_zeros});
  if (whole < count) {
    multiply_panel({.a = a,
                    .a_stride = a_stride,
                    .depth = b.depth(),
                    .b = b.panel(first + whole),
                    .b_stride = width,
                    .c = out + whole,
                    .c_stride = p.c_stride,
                    .rows = rows,
                    .columns = count - whole});
  }
  for (int64_t row = 0; row < rows; ++row, out += p.c_stride) {
    const Epilogue epilogue = p.epilogue.at(row, first);
    if (epilogue.scale != 1) combine(Arithmetic::kMul, {out}, {&epilogue.scale, true}, out, count);
    if (epilogue.bias != nullptr) combine(Arithmetic::kAdd, {out}, {epilogue.bias}, out, count);
    if (epilogue.residual != nullptr)
      combine(p.is_gated ? Arithmetic::kMul : Arithmetic::kAdd, {out}, {epilogue.residual}, out, count);
    activate_rows(epilogue.activation, out, 1, count, 0);
  }
}

/// Products with a tile's rows or fewer, as in decoding. Reading the panels is most of their cost.
void multiply_few_rows(const float* a, int64_t a_stride, int64_t rows,
                       std::span<const SiblingProduct> products, int64_t floats, const Threads& threads) {
  const int64_t width = panel_width();
  const int64_t panels = divide_up(joint_columns(products), width);
  // Long streams matter more than fine shares, so a thread gets one task for each megabyte or so.
  constexpr int64_t kLeastFloats = 1 << 14;
  constexpr int64_t kUsualFloats = 1 << 18;
  const int64_t parts = std::clamp<int64_t>(floats / kLeastFloats, 1, threads.count());
  const int64_t tasks = std::min(panels, parts * std::clamp<int64_t>(floats / parts / kUsualFloats, 1, 4));
  threads.for_each(tasks, [&](int64_t task) {
    for_each_part(products, panels * task / tasks * width, panels * (task + 1) / tasks * width,
                  [&](const SiblingProduct& p, int64_t column, int64_t column_end) {
                    stream_columns(a, a_stride, rows, p, column, column_end - column);
                  });
  });
}

}  // namespace

int64_t PackedMatrix::floats_needed(int64_t depth, int64_t columns) {
  return depth * round_up(columns, panel_width());
}

PackedMatrix::PackedMatrix(const float* packed, int64_t depth, int64_t columns)
    : data_(packed), depth_(depth), columns_(columns), width_(panel_width()) {}

PackedMatrix::PackedMatrix(const MatrixView& matrix, const Threads& threads) {
  std::shared_ptr<std::byte> memory =
      allocate_pages(floats_needed(matrix.rows, matrix.columns) * sizeof(float));
  *this = PackedMatrix(matrix, reinterpret_cast<float*>(memory.get()), threads);
  owned_ = std::move(memory);
}

PackedMatrix::PackedMatrix(const MatrixView& matrix, float* memory, const Threads& threads)
    : PackedMatrix(memory, matrix.rows, matrix.columns) {
  threads.for_ranges(divide_up(columns_, width_), depth_ * width_, [&](int64_t begin, int64_t end) {
    // Rows that are contiguous are read a few at a time from end to end, which the hardware can fetch ahead.
    const int64_t step = matrix.column_stride == 1 ? 8 : depth_;
    for (int64_t k = 0; k < depth_; k += step) {
      for (int64_t column = begin * width_; column < end * width_; column += width_) {
        pack_panel(element(matrix, k, column), matrix.row_stride, matrix.column_stride,
                   std::min(step, depth_ - k), std::min(width_, columns_ - column),
                   memory + column * depth_ + k * width_);
      }
    }
  });
}

void PackedMatrix::allow_pairs(const Threads& threads) { pairs_ = PairedWeights::of(*this, threads); }

bool PackedMatrix::is_finite() const {
  return std::all_of(data_, data_ + floats_needed(depth_, columns_),
                     [](float x) { return std::isfinite(x); });
}

void gemm(const float* a, int64_t a_stride, int64_t rows, const PackedMatrix& b, float* c, int64_t c_stride,
          const Epilogue& epilogue, const Threads& threads) {
  const SiblingProduct product = {&b, c, c_stride, epilogue};
  gemm(a, a_stride, rows, {&product, 1}, threads);
}

void gemm(const float* a, int64_t a_stride, int64_t rows, std::span<const SiblingProduct> products,
          const Threads& threads, const RowFinisher* finisher) {
  const int64_t depth = products[0].b->depth();
  const int64_t columns = joint_columns(products);
  const bool is_streamed = depth * columns * static_cast<int64_t>(sizeof(float)) > level2_cache_bytes();
  if (depth <= 4 * kLongestSum && (rows == 1 || (rows > 1 && rows <= kTileRows && is_streamed))) {
    multiply_few_rows(a, a_stride, rows, products, depth * columns, threads);
    if (finisher != nullptr) (*finisher)(0, rows);
    return;
  }
  // Fewer tiles than this cannot fetch the next panel between them.
  constexpr int64_t kLeastPairedTiles = 8;
  const bool pairs =
      std::ranges::any_of(products, [](const SiblingProduct& p) { return p.b->pairs() != nullptr; }) &&
      rows >= kLeastPairedTiles * paired_tile_rows();
  const int64_t slice = round_up(even_part(depth, deepest_slice()), pairs ? PairedWeights::kDepthStep : 1);
  const uint64_t call = pairs ? PairedBand::new_call() : 0;
  const auto multiply = [&](const Region& joint) {
    for_each_part(products, joint.column, joint.column_end,
                  [&](const SiblingProduct& p, int64_t column, int64_t column_end) {
                    const Region region = {joint.row, joint.rows, column, column_end};
                    const PairedBand* band = pairs && p.b->pairs() != nullptr
                                                 ? &PairedBand::of({call, a + joint.row * a_stride, a_stride,
                                                                    joint.rows, p.b->pairs()})
                                                 : nullptr;
                    for_each_slice(depth, slice, region, p.c, p.c_stride, [&](int64_t k, bool accumulates) {
                      const PanelProduct product = {.a = a + joint.row * a_stride + k,
                                                    .a_stride = a_stride,
                                                    .depth = std::min(slice, depth - k),
                                                    .c_stride = p.c_stride,
                                                    .accumulate = accumulates,
                                                    .is_gated = p.is_gated};
                      multiply_slice(product, region, k, *p.b, p.c, p.epilogue, band);
                    });
                  });
  };
  PanelRegions regions = regions_of(rows, columns, depth, slice);
  if (pairs) {
    regions.band_step = paired_tile_rows();
    // A wider strip has more use of each slice of the copied rows while it is in the cache.
    regions.has_setup = slice < depth;
  }
  regions.for_each(threads, multiply, finisher);
}

void gemm(const float* a, int64_t a_stride, int64_t rows, const MatrixView& b, float* c, int64_t c_stride,
          const Epilogue& epilogue, const Threads& threads) {
  const int64_t width = panel_width();
  const int64_t slice = even_part(b.rows, deepest_slice());
  regions_of(rows, b.columns, b.rows, slice).for_each(threads, [&](const Region& region) {
    auto* packed = reinterpret_cast<float*>(thread_scratch(slice * width * sizeof(float)));
    PanelProduct product = {.a_stride = a_stride, .c_stride = c_stride, .rows = region.rows};
    for_each_slice(b.rows, slice, region, c, c_stride, [&](int64_t k, bool accumulates) {
      product.a = a + region.row * a_stride + k;
      product.depth = std::min(slice, b.rows - k);
      product.accumulate = accumulates;
      for (int64_t column = region.column; column < region.column_end; column += width) {
        product.columns = std::min(width, region.column_end - column);
        const std::byte* source = element(b, k, column);
        const bool in_place = region.rows <= 2 * kTileRows && b.column_stride == 1 &&
                              product.columns == width &&
                              reinterpret_cast<uintptr_t>(source) % sizeof(float) == 0;
        if (!in_place)
          pack_panel(source, b.row_stride, b.column_stride, product.depth, product.columns, packed);
        product.b = in_place ? reinterpret_cast<const float*>(source) : packed;
        product.b_stride = in_place ? b.row_stride : width;
        product.c = c + region.row * c_stride + column;
        if (k + product.depth == b.rows) product.epilogue = epilogue.at(region.row, column);
        multiply_panel(product);
        pace(product.rows * product.depth);
      }
    });
  });
}

void gemm(const GatheredRows& a, const PackedMatrix& b, float* c, int64_t c_stride, const Epilogue& epilogue,
          const Threads& threads) {
  const int64_t piece = b.depth() / a.taps;
  const int64_t taps = even_part(a.taps, std::max<int64_t>(1, deepest_slice() / std::max<int64_t>(piece, 1)));
  // Neighbouring rows share most of their pieces, so a row adds about two to what the cache holds.
  const int64_t row_floats = std::min<int64_t>(taps, 2) * piece;
  regions_of(a.rows, b.columns(), b.depth(), row_floats).for_each(threads, [&](const Region& region) {
    auto* table = reinterpret_cast<const float**>(thread_scratch(a.taps * region.rows * sizeof(float*)));
    a.locate(region.row, region.rows, table);
    for_each_slice(b.depth(), taps * piece, region, c, c_stride, [&](int64_t k, bool accumulates) {
      const int64_t tap = k / std::max<int64_t>(piece, 1);
      const PanelProduct product = {.table = table + tap * region.rows,
                                    .a_stride = region.rows,
                                    .table_offset = a.offset,
                                    .taps = std::min(taps, a.taps - tap),
                                    .depth = piece,
                                    .c_stride = c_stride,
                                    .accumulate = accumulates};
      multiply_slice(product, region, k, b, c, epilogue);
    });
  });
}

}  // namespace tensorgraft
