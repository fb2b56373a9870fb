#include "kernels/gemm/paired_weights.h"

#include <algorithm>
#include <bit>
#include <cmath>

#ifdef __x86_64__
#include <cpuid.h>
#endif

#include "core/arrays/shape.h"
#include "kernels/gemm/gemm.h"
#include "kernels/gemm/gemm_panel.h"
#include "kernels/gemm/paired_tile.h"
#include "kernels/simd/simd.h"

namespace tensorgraft {
namespace {

/// Below these, copying the rows costs more than the pairs save.
constexpr int64_t kLeastPairedDepth = 128;
constexpr int64_t kLeastPairedColumns = 128;

/// Whether a column's sums would be as good in pairs.
bool is_fit_column(const ColumnSurvey& survey, int64_t column, int64_t depth, float typical_energy) {
  const float energy = survey.energy[column];
  const auto terms = static_cast<float>(depth);
  // With norms four times apart, the error doubles.
  const bool is_level = energy <= 16 * typical_energy && 16 * energy >= typical_energy;
  // A row could have all its weight where a banded or blocked column has little. A row that passes has twice
  // as many terms that count as a column has tiny ones. Of a normal distribution, 5% are small.
  const bool is_spread = survey.tiny[column] <= terms / 64 && survey.small[column] <= terms / 5 &&
                         36 * survey.faintest[column] >= PairedWeights::kDepthStep * energy / terms;
  // Whole numbers and other fixed-point weights are expected to give exact results.
  return is_level && is_spread && survey.fractions[column] > 0 &&
         is_slight(survey.surplus[column], energy, depth);
}

/// Equal columns must give equal results, or a tie between them would go another way. In pairs they would
/// not, as a column's place decides which terms those are.
void leave_out_twins(const std::vector<ColumnSurvey>& surveys, int64_t columns, std::vector<bool>& is_fit) {
  const int64_t width = panel_width();
  std::vector<std::pair<uint64_t, int64_t>> marks;
  for (int64_t column = 0; column < columns; ++column) {
    const ColumnSurvey& survey = surveys[column / width];
    const std::array<float, 2> sums = {survey.energy[column % width], survey.fractions[column % width]};
    marks.emplace_back(std::bit_cast<uint64_t>(sums), column / width);
  }
  std::ranges::sort(marks);
  for (size_t i = 1; i < marks.size(); ++i) {
    if (marks[i].first == marks[i - 1].first) is_fit[marks[i].second] = is_fit[marks[i - 1].second] = false;
  }
}

}  // namespace

bool gains_from_pairs() {
#ifdef __x86_64__
  static const bool gains = [] {
    constexpr unsigned kZen5Family = 0x1A;
    unsigned signature = 0;
    unsigned unused = 0;
    __get_cpuid(1, &signature, &unused, &unused, &unused);
    return __builtin_cpu_is("amd") && (signature >> 8 & 0xF) + (signature >> 20 & 0xFF) >= kZen5Family;
  }();
  return gains;
#else
  return false;
#endif
}

std::shared_ptr<const PairedWeights> PairedWeights::of(const PackedMatrix& matrix, const Threads& threads) {
  const int64_t depth = matrix.depth();
  const int64_t columns = matrix.columns();
  if (simd_target() == SimdTarget::kBaseline || depth < kLeastPairedDepth || depth > kLongestSum ||
      depth % kDepthStep != 0 || columns < kLeastPairedColumns)
    return nullptr;
  const int64_t width = panel_width();
  const int64_t panels = divide_up(columns, width);
  std::vector<ColumnSurvey> surveys(panels);
  // The shares are the same for any count of threads, and so are the sums.
  const int64_t shares = std::min<int64_t>(panels, 16);
  std::vector<float> magnitudes(shares * depth);
  threads.for_each(shares, [&](int64_t share) {
    for (int64_t panel = panels * share / shares; panel < panels * (share + 1) / shares; ++panel)
      survey_panel(matrix.panel(panel * width), depth, surveys[panel], &magnitudes[share * depth]);
  });

  std::vector<float> energies;
  for (int64_t column = 0; column < columns; ++column) {
    const float energy = surveys[column / width].energy[column % width];
    if (energy >= kLeastEnergy && energy <= kMostEnergy) energies.push_back(energy);
  }
  if (energies.empty()) return nullptr;
  const auto median = energies.begin() + std::ssize(energies) / 2;
  std::ranges::nth_element(energies, median);

  auto paired = std::make_shared<PairedWeights>();
  paired->norm = std::sqrt(*median);
  paired->is_fit.assign(panels, true);
  for (int64_t column = 0; column < panels * width; ++column) {
    const ColumnSurvey& survey = surveys[column / width];
    paired->surplus.push_back(survey.surplus[column % width]);
    if (column >= columns || !is_fit_column(survey, column % width, depth, *median))
      paired->is_fit[column / width] = false;
  }
  leave_out_twins(surveys, columns, paired->is_fit);
  if (2 * std::count(paired->is_fit.begin(), paired->is_fit.end(), true) < panels) return nullptr;
  // The mean magnitude of a normal distribution is 0.8 of its root mean square.
  const float usual = 0.8F * static_cast<float>(energies.size());
  for (int64_t k = 0; k < depth; ++k) {
    float sum = 0;
    for (int64_t share = 0; share < shares; ++share) sum += magnitudes[share * depth + k];
    paired->presence.push_back(sum / usual < 1 ? sum / usual : 1);
  }
  return paired;
}

}  // namespace tensorgraft
