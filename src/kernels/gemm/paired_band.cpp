#include "kernels/gemm/paired_band.h"

#include <atomic>
#include <bit>
#include <cmath>
#include <numbers>

#include "core/arrays/shape.h"
#include "core/memory/budget.h"
#include "core/memory/memory.h"

namespace tensorgraft {
namespace {

/// Whether a row's sums would be as good in pairs. What meets weights of the usual size must amount to 1/32
/// of the depth in equal terms. That leaves out rows that pick a few weights, and features whose scale the
/// weights undo.
bool is_fit_row(const RowSurvey& row, int64_t depth) {
  return row.energy >= kLeastEnergy && row.energy <= kMostEnergy &&
         32 * row.presence * row.presence >= static_cast<float>(depth) * row.energy &&
         is_slight(row.surplus[0], row.energy, depth) && is_slight(row.surplus[1], row.energy, depth);
}

float nearest_power_of_two(float x) {
  constexpr uint32_t kExponent = 0x7F800000;
  return std::bit_cast<float>(std::bit_cast<uint32_t>(x * std::numbers::sqrt2_v<float>) & kExponent);
}

}  // namespace

uint64_t PairedBand::new_call() {
  static std::atomic<uint64_t> calls = 0;
  return calls.fetch_add(1, std::memory_order_relaxed) + 1;
}

const PairedBand& PairedBand::of(const Source& source) {
  thread_local PairedBand band;
  if (band.source_ != source) band.fill(source);
  return band;
}

void PairedBand::fill(const Source& source) {
  const PairedWeights& weights = *source.weights;
  const int64_t depth = std::ssize(weights.presence);
  const int64_t height = paired_tile_rows();
  if (const int64_t floats = (source.rows + 2 * height) * depth; floats > capacity_) {
    // It outlives the run, and is a few megabytes at most.
    const BudgetScope uncharged(nullptr);
    memory_ = allocate(floats * sizeof(float));
    capacity_ = floats;
  }
  rows_.clear();
  unfit_.clear();
  const auto add = [&](PairedRow row) {
    const int64_t slot = std::ssize(rows_);
    float* tile = reinterpret_cast<float*>(memory_.get()) + slot / height * height * depth;
    pack_tile_row(source.a + row.index * source.a_stride, 1 / row.factor, depth,
                  tile + slot % height * PairedWeights::kDepthStep);
    rows_.push_back(row);
  };
  const auto end_tile = [&] {
    while (std::ssize(rows_) % height != 0) add(rows_.back());
  };
  source_ = {};
  for (int64_t i = 0; i < source.rows; ++i) {
    const float* from = source.a + i * source.a_stride;
    const RowSurvey row =
        survey_row(from, i + 1 < source.rows ? from + source.a_stride : from, weights.presence.data(), depth);
    if (!is_fit_row(row, depth)) {
      unfit_.push_back(i);
      continue;
    }
    const float factor = nearest_power_of_two(weights.norm / std::sqrt(row.energy));
    add({i, 1 / factor, {row.surplus[0] * factor * factor, row.surplus[1] * factor * factor}});
  }
  end_tile();
  paired_rows_ = std::ssize(rows_);
  for (const int64_t i : unfit_) add({i});
  end_tile();
  source_ = source;
}

void PairedBand::multiply(PanelProduct product, int64_t k, int64_t column) const {
  const int64_t depth = std::ssize(source_.weights->presence);
  product.a = reinterpret_cast<const float*>(memory_.get()) + k * paired_tile_rows();
  product.a_stride = depth;
  product.rows = std::ssize(rows_);
  const float* surplus = k + product.depth == depth ? &source_.weights->surplus[column] : nullptr;
  multiply_paired({product, rows_.data(), paired_rows_, surplus});
}

}  // namespace tensorgraft
