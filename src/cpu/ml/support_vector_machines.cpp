// SVMClassifier and SVMRegressor on float32. The likenesses of a block of rows to all the vectors are floats,
// and their weighted sums, in which large terms cancel, are doubles.

#include <algorithm>
#include <cmath>

#include "core/threads/watch.h"
#include "cpu/lowering.h"
#include "kernels/gemm/gemm.h"
#include "kernels/vector/feature_math.h"
#include "kernels/vector/vector_math.h"
#include "ops/inference.h"
#include "ops/ml/support_vectors.h"

namespace tensorgraft {
namespace {

class SupportVectorStep final : public Step {
 public:
  SupportVectorStep(SupportVectorMachine machine, Tensor labels)
      : machine_(std::move(machine)), labels_(std::move(labels)), width_(machine_.count) {
    const int64_t features = machine_.features;
    if (machine_.kernel != Kernel::kRadial) {
      packed_ = PackedMatrix({machine_.vectors.data(), features, width_, 1, features});
      return;
    }
    width_ = padded_vector_count(width_);
    columns_.resize(features * width_);
    for (int64_t i = 0; i < std::ssize(machine_.vectors); ++i)
      columns_[i % features * width_ + i / features] = machine_.vectors[i];
  }

  bool bind(Binder& b) const override {
    const size_t scores = labels_.defined() ? 1 : 0;
    if (!b.all_float32() || b.input(0).shape.back() != machine_.features || !b.call().has_output(scores))
      return false;
    const Array x = b.dense_input(0);
    const Place labels = labels_.defined() && b.call().has_output(0) ? b.dense_output(0).place : Place();
    const Array y = b.dense_output(scores);
    b.count_multiplies(x.size() * machine_.count);
    b.emit(
        [this, in = x.place, labels, out = y.place, rows = y.shape[0], per_row = y.shape[1]](const Frame& f) {
          const int64_t cost = width_ * (machine_.features / 4 + 4 + machine_.classes) + 64 * per_row;
          f.threads().for_ranges(rows, cost, [&](int64_t begin, int64_t end) {
            run_rows(f.at(in), begin, end, f.at<int64_t>(labels), f.at(out), per_row);
          });
        });
    return true;
  }

 private:
  using Kernel = SupportVectorMachine::Kernel;

  /// A multiple of the rows of both the tiles that are used.
  static constexpr int64_t kBlockRows = 24;

  void run_rows(const float* in, int64_t begin, int64_t end, int64_t* labels, float* out,
                int64_t per_row) const {
    std::vector<float> likenesses(std::min(kBlockRows, end - begin) * width_);
    std::vector<double> line(per_row);
    std::vector<double> room;
    for (int64_t first = begin; first < end; first += kBlockRows) {
      const int64_t rows = std::min(kBlockRows, end - first);
      pace(rows * width_ * machine_.features / 4);
      compare(in + first * machine_.features, rows, likenesses.data());
      for (int64_t row = 0; row < rows; ++row) {
        const auto pull = [&](const float* weights, int64_t from, int64_t count) {
          return wide_dot(weights, &likenesses[row * width_] + from, count);
        };
        const int64_t chosen = machine_.finish(pull, line, room);
        if (labels != nullptr) labels[first + row] = labels_.data<int64_t>()[chosen];
        std::copy(line.begin(), line.end(), out + (first + row) * per_row);
      }
    }
  }

  void compare(const float* x, int64_t rows, float* out) const {
    using Kind = Activation::Kind;
    const int64_t size = rows * width_;
    if (machine_.kernel == Kernel::kRadial) {
      squared_distances(x, rows, machine_.features, columns_.data(), width_, out);
      activate({Kind::kAffine, -machine_.gamma, 0}, out, out, size);
      return activate({Kind::kExp}, out, out, size);
    }
    gemm(x, machine_.features, rows, packed_, out, width_);
    if (machine_.kernel == Kernel::kLinear) return;
    activate({Kind::kAffine, machine_.gamma, machine_.offset}, out, out, size);
    if (machine_.kernel == Kernel::kSigmoid) return activate({Kind::kTanh}, out, out, size);
    if (machine_.degree == 2 || machine_.degree == 3)
      return activate({machine_.degree == 2 ? Kind::kSquare : Kind::kCube}, out, out, size);
    std::transform(out, out + size, out, [&](float base) { return std::pow(base, machine_.degree); });
  }

  SupportVectorMachine machine_;
  Tensor labels_;
  int64_t width_;  ///< Of a row of likenesses.
  PackedMatrix packed_;
  std::vector<float> columns_;
};

/// Attributes that do not fit one another are left for the reference kernel to explain.
std::unique_ptr<Step> lower_support_vectors(Lowering& l) try {
  const bool classifies = l.op().type == "SVMClassifier";
  const Tensor labels = classifies ? class_labels(l) : Tensor();
  const Ints starts = classifies ? class_starts(l, labels.size()) : Ints{l.get_int("n_supports")};
  if (starts.empty() || starts.back() <= 0 || (classifies && labels.dtype() != DType::kInt64)) return nullptr;
  const int64_t features = std::ssize(l.get_floats("support_vectors")) / starts.back();
  if (features == 0) return nullptr;
  return std::make_unique<SupportVectorStep>(SupportVectorMachine(l, features), labels);
} catch (const Error&) {
  return nullptr;
}

}  // namespace

void add_support_vector_machines_steps(StepTable& table) {
  table.add("SVMClassifier", kMlDomain, lower_support_vectors);
  table.add("SVMRegressor", kMlDomain, lower_support_vectors);
}

}  // namespace tensorgraft
