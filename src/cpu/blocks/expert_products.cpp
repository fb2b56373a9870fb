// ExpertMatMul, which runs each chosen expert once, on the rows that chose it.

#include <algorithm>
#include <numeric>

#include "cpu/lowering.h"
#include "kernels/blocks/rounded_gemm.h"
#include "ops/fused/group.h"
#include "ops/microsoft/expert_codes.h"

namespace tensorgraft {
namespace {

/// One expert's matrix, in the form that the kernels pack. Their blocks are a power of two long, so another
/// block is cut into several with the same scale, and a column that is one block is padded.
class ExpertMatrix {
 public:
  /// 0 if there is no such size.
  static int64_t block_size_for(const ExpertCodes& format) {
    const int64_t size = std::gcd(format.depth / format.blocks, int64_t{128});
    return size >= 16 ? size : format.blocks == 1 ? 16 : 0;
  }

  ExpertMatrix(const ExpertCodes& format, int64_t expert, const uint8_t* codes, const float* scales,
               const uint8_t* zeros) {
    const int64_t size = block_size_for(format);
    const int64_t blocks = divide_up(format.depth, size);
    const int64_t given_bytes = format.depth * format.bits / 8;
    const int64_t padded_bytes = blocks * size * format.bits / 8;
    codes_.resize(format.columns * padded_bytes);
    for (int64_t column = 0; column < format.columns; ++column) {
      const int64_t line = expert * format.columns + column;
      std::copy_n(codes + line * given_bytes, given_bytes, &codes_[column * padded_bytes]);
      for (int64_t block = 0; block < blocks; ++block) {
        const int64_t given = block / (blocks / format.blocks);
        scales_.push_back(scales[line * format.blocks + given]);
        if (zeros != nullptr)
          zeros_.push_back(static_cast<float>(format.zero_point(zeros, expert, column, given)));
      }
    }
    matrix = {format.depth,
              format.columns,
              static_cast<int>(format.bits),
              size,
              codes_.data(),
              scales_.data(),
              zeros != nullptr ? zeros_.data() : nullptr};
  }

  BlockMatrix matrix;

 private:
  std::vector<uint8_t> codes_;
  std::vector<float> scales_;
  std::vector<float> zeros_;
};

class ExpertProductStep final : public Step {
 public:
  ExpertProductStep(Lowering& l, const ExpertCodes& format) : format_(format), experts_(format.experts) {
    constexpr int64_t kInt8Level = 4;
    const WeightPtr codes = l.constant(ExpertCodes::kCodes, DType::kUInt8);
    const WeightPtr zeros = l.constant(ExpertCodes::kZeroPoints, DType::kUInt8);
    const Tensor scales = l.constant(ExpertCodes::kScales)->tensor();
    const auto bytes_of = [](const WeightPtr& weight) {
      return weight ? reinterpret_cast<const uint8_t*>(weight->unaligned_bytes()) : nullptr;
    };
    const auto reserve = [&](size_t bytes) { return l.store().reserve(bytes, l.threads()); };
    for (int64_t i = 0; i < format.experts; ++i) {
      const ExpertMatrix own(format, i, bytes_of(codes), scales.data<float>().data(), bytes_of(zeros));
      if (l.get_int("accuracy_level") == kInt8Level && format.has_blocks && CodeMatrix::suits(own.matrix)) {
        experts_[i].rounded = {CodeMatrix(own.matrix, nullptr, reserve, l.threads())};
      } else {
        experts_[i].packed = PackedBlockMatrix(own.matrix, l.threads());
      }
    }
    codes->release();
    for (const size_t input : {ExpertCodes::kCodes, ExpertCodes::kScales, ExpertCodes::kZeroPoints}) {
      if (l.has_input(input)) l.take(input);
    }
  }

  bool bind(Binder& b) const override {
    const Array rows = b.dense_input(ExpertCodes::kRows);
    const Array choices = b.dense_input(ExpertCodes::kChoices);
    const int64_t slots = choices.size();
    b.count_multiplies(slots * format_.depth * format_.columns);
    b.emit([this, operands = Operands{slots, choices.shape[1] / rows.shape[1], rows.place, choices.place,
                                      b.dense_output().place, b.scratch(slots * sizeof(int64_t)),
                                      b.scratch(slots * (format_.depth + format_.columns) * sizeof(float))}](
               const Frame& f) { run(f, operands); });
    return true;
  }

 private:
  struct PackedExpert {
    std::optional<CodeLayer> rounded;
    PackedBlockMatrix packed;
  };

  /// A slot is one choice of one token.
  struct Operands {
    int64_t slots;
    int64_t slots_per_row;
    Place rows, choices, results;
    // Scratch memory.
    Place order, sorted_rows;
  };

  void run(const Frame& f, const Operands& o) const {
    const int64_t* choices = f.at<int64_t>(o.choices);
    const std::span<int64_t> order(f.at<int64_t>(o.order), o.slots);
    // Each holds the expert above the slot.
    for (int64_t slot = 0; slot < o.slots; ++slot)
      order[slot] = format_.checked(choices[slot]) * o.slots + slot;
    std::ranges::sort(order);
    // With a few rows each, an expert's product is too short to share, so the threads take whole experts.
    const bool by_expert = o.slots >= f.threads().count() && o.slots <= 16 * format_.experts &&
                           format_.experts >= 4 * f.threads().count() &&
                           (o.slots % f.threads().count() == 0 || o.slots >= 4 * f.threads().count());
    (by_expert ? f.threads() : Threads()).for_each(o.slots, [&](int64_t first) {
      const int64_t expert = order[first] / o.slots;
      if (first > 0 && order[first - 1] / o.slots == expert) return;
      const int64_t end = std::ranges::lower_bound(order, (expert + 1) * o.slots) - order.begin();
      run_expert(f, o, experts_[expert], first, end - first, by_expert ? Threads() : f.threads());
    });
  }

  void run_expert(const Frame& f, const Operands& o, const PackedExpert& expert, int64_t first, int64_t count,
                  const Threads& threads) const {
    const int64_t depth = format_.depth;
    const int64_t columns = format_.columns;
    const auto slot = [&](int64_t row) { return f.at<int64_t>(o.order)[first + row] % o.slots; };
    float* x = f.at(o.sorted_rows) + first * (depth + columns);
    float* y = x + count * depth;
    for (int64_t row = 0; row < count; ++row)
      std::copy_n(f.at(o.rows) + slot(row) / o.slots_per_row * depth, depth, x + row * depth);
    if (expert.rounded) {
      const RoundedProduct product = {.layer = &*expert.rounded, .out = y};
      rounded_gemm(x, depth, count, {&product, 1}, threads);
    } else {
      block_gemm(x, count, expert.packed, nullptr, y, threads);
    }
    for (int64_t row = 0; row < count; ++row)
      std::copy_n(y + row * columns, columns, f.at(o.results) + slot(row) * columns);
  }

  ExpertCodes format_;
  std::vector<PackedExpert> experts_;
};

std::unique_ptr<Step> lower_expert_product(Lowering& l) {
  const WeightPtr codes = l.constant(ExpertCodes::kCodes, DType::kUInt8);
  const WeightPtr scales = l.constant(ExpertCodes::kScales);
  // Inference gives the output a type only if it has accepted the sizes of the weights.
  if (!codes || !scales ||
      (l.has_input(ExpertCodes::kZeroPoints) && !l.constant(ExpertCodes::kZeroPoints, DType::kUInt8)) ||
      l.node().output()->type.dtype == DType::kUndefined)
    return nullptr;
  const ExpertCodes format(l.get_int("bits"), codes->shape(), scales->shape());
  return ExpertMatrix::block_size_for(format) != 0 ? std::make_unique<ExpertProductStep>(l, format) : nullptr;
}

}  // namespace

void add_expert_products_steps(StepTable& table) {
  table.add("ExpertMatMul", kEngineDomain, lower_expert_product);
}

}  // namespace tensorgraft
