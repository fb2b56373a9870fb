#include "kernels/low_precision/integer_depthwise.h"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <optional>

#include "core/memory/memory.h"
#include "kernels/gemm/panel_regions.h"
#include "kernels/low_precision/depthwise_sums.h"
#include "kernels/low_precision/integer_gemm_panel.h"
#include "kernels/simd/simd.h"

namespace tensorgraft {
namespace {

/// The words of a SlidingBlock for each block of channels, or none if its 16-bit sums could saturate. The
/// middle tap is shared out between the pairs of the other two, so only a column that adds up to over 256
/// can.
std::vector<int32_t> pack_columns(int64_t channels, FunctionRef<int(int64_t tap, int64_t channel)> tap) {
  const bool in_pairs = byte_dots() == ByteDots::kPairs;
  const int64_t width = tap_block_width();
  std::vector<int32_t> words(3 * round_up(channels, width));
  for (int64_t j = 0; j < channels; ++j) {
    for (int64_t column = 0; column < 3; ++column) {
      const auto room_beside = [&](int other, int wanted) {
        return in_pairs ? std::clamp(wanted, -128 - std::min(other, 0), 128 - std::max(other, 0)) : wanted;
      };
      const int top = tap(column, j);
      const int bottom = tap(6 + column, j);
      const int upper = room_beside(top, tap(3 + column, j));
      const int lower = tap(3 + column, j) - upper;
      if (room_beside(bottom, lower) != lower) return {};
      const int8_t four[] = {static_cast<int8_t>(top), static_cast<int8_t>(upper),
                             static_cast<int8_t>(bottom), static_cast<int8_t>(lower)};
      std::memcpy(&words[(j / width * 3 + column) * width + place_in_tap_block(j % width, width)], four,
                  sizeof(four));
    }
  }
  return words;
}

/// The sums' first values and the epilogue of a block of channels, put together from its one or two panels.
struct BlockEnds {
  BlockEnds(const IntegerProduct& product, const int32_t* tap_sums, int64_t row, int64_t column,
            int64_t channels) {
    const int64_t panel = integer_panel_width();
    for (int64_t j = 0; j < tap_block_width(); j += panel) {
      // A half of the block that does not exist repeats the other.
      const int64_t first = column + (j < channels ? j : 0);
      const PanelEpilogue epilogue(product.epilogue.at(row, first),
                                   std::min(panel, column + channels - first));
      const std::optional<PlainCodes> plain = epilogue.plain_codes();
      is_plain = plain.has_value();
      if (!plain) return;
      start_sums(tap_sums + first, product.a_zero[0],
                 product.sum_bias != nullptr ? product.sum_bias + first : nullptr, epilogue.columns,
                 initial + j);
      std::copy_n(plain->scales, panel, scales + j);
      std::copy_n(plain->biases, panel, biases + j);
      std::copy_n(plain->lowest, panel, lowest + j);
      std::copy_n(plain->highest, panel, highest + j);
      if (j == 0) codes = {scales, biases, plain->zero, lowest, highest, plain->out, plain->stride};
    }
  }

  static constexpr int64_t kMost = SumBlock::kMostColumns;

  alignas(kAlignment) int32_t initial[kMost];
  float scales[kMost];
  float biases[kMost];
  uint8_t lowest[kMost];
  uint8_t highest[kMost];
  PlainCodes codes = {};
  bool is_plain = true;
};

}  // namespace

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
  for (int64_t j = 0; j < channels_; ++j) {
    for (int64_t k = 0; k < filters.rows; ++k) {
      const uint32_t field = static_cast<uint32_t>(tap(k, j)) & ((1U << bits) - 1);
      words_[(j / width * groups_ + k / group_) * width + place_in_tap_block(j % width, width)] |=
          static_cast<int32_t>(field << k % group_ * bits);
      tap_sums_[j] += tap(k, j);
    }
  }
  const bool has_whole_halves = simd_target() == SimdTarget::kAvx2 && channels_ % (width / 2) == 0;
  if (are_bytes && filters.rows == 9 && (has_whole_halves || simd_target() == SimdTarget::kAvx512))
    columns_ = pack_columns(channels_, tap);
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
  const SumEpilogue& e = product.epilogue;
  if (columns_.empty() || product.is_a_signed || w.strides[1] > 2 || !e.coding || e.residual != nullptr)
    return false;
  const int64_t width = tap_block_width();
  std::atomic<bool> is_plain = true;
  // The lines of a band are read once for each block of channels, so they should stay in the cache.
  constexpr int64_t kMostLines = 16;
  const int64_t line_bytes = w.input[1] * channels_;
  const int64_t lines = w.images * w.output[0];
  const int64_t most_lines =
      std::clamp<int64_t>((128 << 10) / (line_bytes * w.strides[0] + 1), 1, kMostLines);
  const int64_t blocks = divide_up(channels_, width);
  // Threads share a small image by its channels, as they do in the products before and after it.
  const bool is_small = lines <= most_lines && 4 * lines * w.output[1] <= channels_;
  const int64_t bands =
      is_small ? 1 : std::min(lines, round_up(divide_up(lines, most_lines), threads.count()));
  threads.for_ranges(bands * blocks, lines / bands * w.output[1] * width, [&](int64_t begin, int64_t end) {
    for (int64_t task = begin; task < end; ++task) {
      const int64_t first = lines * (task / blocks) / bands;
      const int64_t count = lines * (task / blocks + 1) / bands - first;
      const int64_t column = task % blocks * width;
      const uint8_t* inputs[3 * kMostLines];
      for (int64_t i = 0, image = first / w.output[0], line = first % w.output[0]; i < count; ++i) {
        for (int64_t tap = 0; tap < 3; ++tap) {
          const int64_t y = line * w.strides[0] + tap - w.padding[0];
          inputs[3 * i + tap] =
              y >= 0 && y < w.input[0] ? product.a + (image * w.input[0] + y) * line_bytes + column : nullptr;
        }
        if (++line == w.output[0]) line = 0, ++image;
      }
      const int64_t channels = std::min(width, channels_ - column);
      const BlockEnds ends(product, tap_sums_.data(), first * w.output[1], column, channels);
      if (!ends.is_plain) return is_plain.store(false);
      slide_taps({std::span(inputs, 3 * count), channels, channels_, w.input[1], w.output[1], w.strides[1],
                  w.padding[1], product.a_zero[0], &columns_[3 * column], ends.initial, ends.codes});
      product.epilogue.at(first * w.output[1], column).look_up(count * w.output[1], channels);
    }
  });
  return is_plain;
}

}  // namespace tensorgraft
