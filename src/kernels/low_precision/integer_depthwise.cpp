#include "kernels/low_precision/integer_depthwise.h"

#include <algorithm>
#include <optional>

#include "core/memory/memory.h"
#include "kernels/gemm/panel_regions.h"
#include "kernels/low_precision/depthwise_sums.h"
#include "kernels/low_precision/integer_gemm_panel.h"
#include "kernels/simd/simd.h"

namespace tensorgraft {

PackedByteTaps::PackedByteTaps(const ByteMatrix& filters, PerLine<uint8_t> zeros)
    : channels_(filters.columns) {
  const uint8_t flip = filters.is_signed ? 0x80 : 0;
  const auto tap = [&](int64_t k, int64_t j) {
    const uint8_t code = filters.data[filters.is_column_major ? j * filters.rows + k : k * channels_ + j];
    return (code ^ flip) - (zeros[j] ^ flip);
  };
  bool are_bytes = true;
  for (int64_t j = 0; j < channels_; ++j) {
    for (int64_t k = 0; k < filters.rows; ++k) are_bytes &= tap(k, j) >= -128 && tap(k, j) <= 127;
  }
  if (are_bytes && byte_dots() == ByteDots::kFours) group_ = 4;
  groups_ = divide_up(filters.rows, group_);
  const int64_t width = tap_block_width();
  const int64_t bits = 32 / group_;
  tap_sums_.resize(round_up(channels_, width));
  words_.resize(tap_sums_.size() * groups_);
  if (group_ == 4 && filters.rows == 9 && simd_target() == SimdTarget::kAvx512)
    columns_.resize(words_.size());
  for (int64_t j = 0; j < channels_; ++j) {
    const auto word = [&](int64_t group) {
      return (j / width * groups_ + group) * width + place_in_tap_block(j % width, width);
    };
    for (int64_t k = 0; k < filters.rows; ++k) {
      const uint32_t field = static_cast<uint32_t>(tap(k, j)) & ((1U << bits) - 1);
      words_[word(k / group_)] |= static_cast<int32_t>(field << k % group_ * bits);
      if (!columns_.empty()) columns_[word(k % 3)] |= static_cast<int32_t>(field << k / 3 * bits);
      tap_sums_[j] += tap(k, j);
    }
  }
}

void PackedByteTaps::multiply(const IntegerProduct& product, const RowGrid& rows,
                              const Threads& threads) const {
  constexpr int64_t kMostBandRows = 256;
  constexpr int64_t kBlockRows = SumBlock::kMostRows;
  const int64_t width = tap_block_width();
  const int64_t panel = integer_panel_width();
  const uint32_t zero = product.a_zero[0] - (group_ == 4 ? kFoursShift : 0);
  // A tap costs about as much as sixteen multiplications of a matrix product.
  const PanelRegions regions = {rows.rows(),   channels_, 16 * groups_ * group_,
                                kMostBandRows, width,     rows.rows() >= channels_};
  regions.for_each(threads, [&](const Region& region) {
    const uint8_t* starts[kMostBandRows];
    rows.locate(product.a, region.row, region.rows, starts);
    alignas(kAlignment) int32_t initial[SumBlock::kMostColumns] = {};
    alignas(kAlignment) int32_t sums[kBlockRows * SumBlock::kMostColumns];
    for (int64_t column = region.column; column < region.column_end; column += width) {
      // A block is one panel of sums, or two.
      std::optional<PanelEpilogue> epilogues[2];
      for (int64_t j = 0; j < std::min(width, region.column_end - column); j += panel) {
        const int64_t columns = std::min(panel, region.column_end - column - j);
        start_sums(&tap_sums_[column + j], zero,
                   product.sum_bias != nullptr ? product.sum_bias + column + j : nullptr, columns,
                   initial + j);
        epilogues[j / panel].emplace(product.epilogue.at(region.row, column + j), columns);
      }
      for (int64_t row = 0; row < region.rows; row += kBlockRows) {
        const int64_t height = std::min(kBlockRows, region.rows - row);
        multiply_taps({std::span(starts + row, height), column, rows.offsets, &words_[column * groups_],
                       group_ == 4, initial, sums});
        for (int part = 0; part < 2; ++part) {
          if (const std::optional<PanelEpilogue>& epilogue = epilogues[part])
            epilogue->finish(sums + part * kBlockRows * panel, row, height);
        }
      }
    }
    product.epilogue.at(region.row, region.column).look_up(region.rows, region.column_end - region.column);
  });
}

bool PackedByteTaps::slide(const IntegerProduct& product, const SlidingWindow& w,
                           const Threads& threads) const {
  if (columns_.empty() || product.is_a_signed || w.strides[1] > 2) return false;
  constexpr int64_t kWidth = SumBlock::kMostColumns;
  const auto epilogue_at = [&](int64_t row, int64_t column) {
    return PanelEpilogue(product.epilogue.at(row, column), std::min(kWidth, channels_ - column));
  };
  for (int64_t column = 0; column < channels_; column += kWidth) {
    if (!epilogue_at(0, column).is_plain) return false;
  }
  // The lines of a band are read once for each block of channels, so they should stay in the cache.
  constexpr int64_t kMostLines = 16;
  const int64_t line_bytes = w.input[1] * channels_;
  const int64_t lines = w.images * w.output[0];
  const int64_t most_lines =
      std::clamp<int64_t>((128 << 10) / (line_bytes * w.strides[0] + 1), 1, kMostLines);
  const int64_t bands = std::min(lines, round_up(divide_up(lines, most_lines), threads.count()));
  const int64_t blocks = divide_up(channels_, kWidth);
  threads.for_ranges(bands * blocks, lines / bands * w.output[1] * kWidth, [&](int64_t begin, int64_t end) {
    for (int64_t task = begin; task < end; ++task) {
      const int64_t first = lines * (task / blocks) / bands;
      const int64_t count = lines * (task / blocks + 1) / bands - first;
      const int64_t column = task % blocks * kWidth;
      const uint8_t* inputs[3 * kMostLines];
      for (int64_t i = 0, image = first / w.output[0], line = first % w.output[0]; i < count; ++i) {
        for (int64_t tap = 0; tap < 3; ++tap) {
          const int64_t y = line * w.strides[0] + tap - w.padding[0];
          inputs[3 * i + tap] =
              y >= 0 && y < w.input[0] ? product.a + (image * w.input[0] + y) * line_bytes + column : nullptr;
        }
        if (++line == w.output[0]) line = 0, ++image;
      }
      const PanelEpilogue epilogue = epilogue_at(first * w.output[1], column);
      alignas(kAlignment) int32_t initial[kWidth];
      start_sums(&tap_sums_[column], product.a_zero[0],
                 product.sum_bias != nullptr ? product.sum_bias + column : nullptr, epilogue.columns,
                 initial);
      slide_taps({std::span(inputs, 3 * count), epilogue.columns, channels_, w.input[1], w.output[1],
                  w.strides[1], w.padding[1], product.a_zero[0], &columns_[column * groups_], initial,
                  epilogue.plain_codes().value_or(PlainCodes())});
      epilogue.e.look_up(count * w.output[1], epilogue.columns);
    }
  });
  return true;
}

}  // namespace tensorgraft
