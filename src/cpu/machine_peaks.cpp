#include "cpu/machine_peaks.h"

#include <algorithm>
#include <chrono>
#include <vector>

#include "core/memory/memory.h"
#include "kernels/gemm/gemm_panel.h"
#include "kernels/low_precision/bfloat16_gemm.h"
#include "kernels/low_precision/integer_gemm.h"

namespace tensorgraft {
namespace {

/// The shortest time in which all the threads do `work`, each given its number.
double best_seconds(const Threads& threads, FunctionRef<void(int64_t)> work) {
  using Clock = std::chrono::steady_clock;
  constexpr std::chrono::milliseconds kBudget{50};
  Clock::duration best = Clock::duration::max();
  const Clock::time_point end = Clock::now() + kBudget;
  for (int round = 0; round < 3 || Clock::now() < end; ++round) {
    const Clock::time_point start = Clock::now();
    threads.for_each(threads.count(), work);
    best = std::min(best, Clock::now() - start);
  }
  return std::chrono::duration<double>(best).count();
}

double peak_flops(const Threads& threads) {
  constexpr int64_t kRepeats = 1000;
  const int64_t width = panel_width();
  const int64_t depth = 4096 / width;
  const double seconds = best_seconds(threads, [&](int64_t) {
    const int64_t floats = depth * width + kTileRows * (depth + width);
    auto* b = reinterpret_cast<float*>(thread_scratch(floats * sizeof(float)));
    std::fill_n(b, floats, 1.0F);
    float* a = b + depth * width;
    const PanelProduct product = {.a = a,
                                  .a_stride = depth,
                                  .depth = depth,
                                  .b = b,
                                  .b_stride = width,
                                  .c = a + kTileRows * depth,
                                  .c_stride = width,
                                  .rows = kTileRows,
                                  .columns = width};
    for (int64_t i = 0; i < kRepeats; ++i) multiply_panel(product);
  });
  return static_cast<double>(2 * kRepeats * kTileRows * depth * width * threads.count()) / seconds;
}

/// A product in lower precision that is deep enough to hide its epilogue, and stays in a core's own caches.
struct TrialProduct {
  static constexpr int64_t kRows = 96;
  static constexpr int64_t kDepth = 512;
  static constexpr int64_t kColumns = 128;

  /// `multiply` is given the memory for its sums.
  static double peak(const Threads& threads, FunctionRef<void(void*)> multiply) {
    constexpr int64_t kRepeats = 32;
    constexpr int64_t kBytes = kRows * kColumns * sizeof(float);
    const std::shared_ptr<std::byte> sums = allocate_pages(kBytes * threads.count());
    const double seconds = best_seconds(threads, [&](int64_t thread) {
      for (int64_t i = 0; i < kRepeats; ++i) multiply(sums.get() + thread * kBytes);
    });
    return static_cast<double>(2 * kRepeats * kRows * kDepth * kColumns * threads.count()) / seconds;
  }
};

double peak_bfloat16(const Threads& threads) {
  if (!has_bfloat16_dots()) return 0;
  using Trial = TrialProduct;
  constexpr uint16_t kOne = 0x3f80;
  const std::vector<uint16_t> a(Trial::kRows * Trial::kDepth, kOne);
  const std::vector<float> ones(Trial::kDepth * Trial::kColumns, 1.0F);
  const MatrixView matrix = {ones.data(), Trial::kDepth, Trial::kColumns, Trial::kColumns};
  const std::shared_ptr<std::byte> memory = allocate_pages(PackedBFloat16Matrix::bytes_needed(matrix));
  const PackedBFloat16Matrix b(matrix, memory.get());
  const RowGrid rows = {{Trial::kRows}, {2 * Trial::kDepth}};
  return Trial::peak(threads, [&](void* sums) {
    bfloat16_gemm({.a = a.data(), .epilogue = {.out = sums, .stride = Trial::kColumns}}, rows, b);
  });
}

double peak_int8(const Threads& threads) {
  using Trial = TrialProduct;
  const std::vector<uint8_t> ones(Trial::kDepth * std::max(Trial::kRows, Trial::kColumns), 1);
  const PackedByteMatrix b(ByteMatrix{ones.data(), true, Trial::kDepth, Trial::kColumns});
  const RowGrid rows = {{Trial::kRows}, {Trial::kDepth}};
  return Trial::peak(threads, [&](void* sums) {
    integer_gemm({.a = ones.data(), .epilogue = {.out = sums, .stride = Trial::kColumns}}, rows, b);
  });
}

double peak_bandwidth(const Threads& threads, size_t working_set) {
  constexpr int64_t kPanels = 256;
  constexpr size_t kBlockBytes = 1 << 17;
  // Past a quarter of a gigabyte no cache matters any more.
  const size_t blocks = std::clamp<size_t>(working_set, 1 << 20, 1 << 28) / kBlockBytes / threads.count() + 1;
  const size_t bytes = blocks * kBlockBytes * threads.count();
  const std::shared_ptr<std::byte> memory = allocate_pages(bytes);
  auto* data = reinterpret_cast<float*>(memory.get());
  std::fill_n(data, bytes / sizeof(float), 1.0F);
  const double seconds = best_seconds(threads, [&](int64_t thread) {
    const int64_t width = panel_width();
    const auto share = static_cast<int64_t>(blocks * kBlockBytes / sizeof(float));
    std::vector<float> sums(kPanels * width);
    multiply_streamed({data, 0, 1, share / kPanels / width, data + thread * share, kPanels, sums.data(), 0});
  });
  return static_cast<double>(bytes) / seconds;
}

}  // namespace

MachinePeaks MachinePeaks::measure(const Threads& threads, size_t working_set) {
  return {peak_flops(threads), peak_bandwidth(threads, working_set), peak_bfloat16(threads),
          peak_int8(threads)};
}

}  // namespace tensorgraft
