// LinearRegressor and LinearClassifier on float32.

#include <algorithm>
#include <array>

#include "core/threads/watch.h"
#include "cpu/lowering.h"
#include "kernels/gemm/gemm.h"
#include "kernels/vector/feature_math.h"
#include "kernels/vector/row_math.h"
#include "kernels/vector/vector_math.h"
#include "ops/inference.h"
#include "ops/ml/ml_scores.h"

namespace tensorgraft {
namespace {

/// Up to this many targets would leave most of a packed panel empty, so they are dot products.
constexpr int64_t kMostDotted = 6;
/// The rows whose sums are finished while they are in the cache.
constexpr int64_t kBlockRows = 48;
/// The same where a vector's lanes are rows, which pays from a vector's worth on.
constexpr int64_t kLaneRows = 128;
constexpr int64_t kFewestLaneRows = 16;
/// Longer rows are not worth turning into columns.
constexpr int64_t kMostTransposed = 128;

class LinearStep final : public Step {
 public:
  LinearStep(const std::vector<float>& weights, ScoreEnding ending, Tensor labels)
      : weights_(weights.data()),
        features_(std::ssize(weights) / ending.targets),
        ending_(std::move(ending)),
        labels_(std::move(labels)) {
    if (ending_.targets > kMostDotted)
      packed_ = PackedMatrix({weights_, features_, ending_.targets, 1, features_});
  }

  bool bind(Binder& b) const override {
    const size_t scores = labels_.defined() ? 1 : 0;
    if (!b.all_float32() || b.input(0).shape.back() != features_) return false;
    const Array x = b.dense_input(0);
    const Place labels = labels_.defined() && b.call().has_output(0) ? b.dense_output(0).place : Place();
    const Place out = b.call().has_output(scores) ? b.dense_output(scores).place : Place();
    b.count_multiplies(x.size() * ending_.targets);
    b.emit([this, in = x.place, labels, out, rows = x.size() / features_](const Frame& frame) {
      frame.threads().for_ranges(
          rows, ending_.targets * (features_ / 4 + 8), [&](int64_t begin, int64_t end) {
            const auto run =
                rows >= kFewestLaneRows && suits_lanes() ? &LinearStep::run_lanes : &LinearStep::run_rows;
            (this->*run)(frame.at(in), begin, end, frame.at<int64_t>(labels), frame.at(out));
          });
    });
    return true;
  }

 private:
  /// Either output may be null.
  void run_rows(const float* in, int64_t begin, int64_t end, int64_t* labels, float* out) const {
    const int64_t targets = ending_.targets;
    const int64_t width = ending_.scores_per_row();
    const bool is_dotted = targets <= kMostDotted;
    std::vector<float> sums(std::min(kBlockRows, end - begin) * targets);
    std::vector<double> line(width);
    const std::span<double> given = std::span(line).last(targets);
    for (int64_t first = begin; first < end; first += kBlockRows) {
      const int64_t rows = std::min(kBlockRows, end - first);
      const float* x = in + first * features_;
      pace(rows * features_);
      for (int64_t i = 0; is_dotted && i < targets; ++i)
        dot_rows(weights_ + i * features_, x, rows, features_, features_, 1, &sums[i * rows]);
      if (!is_dotted) gemm(x, features_, rows, packed_, sums.data(), targets);
      for (int64_t row = 0; row < rows; ++row) {
        for (int64_t i = 0; i < targets; ++i) given[i] = sums[is_dotted ? i * rows + row : row * targets + i];
        const int64_t chosen = ending_.finish(given.data(), line);
        if (labels != nullptr) labels[first + row] = labels_.data<int64_t>()[chosen];
        if (out != nullptr) std::copy(line.begin(), line.end(), out + (first + row) * width);
      }
    }
  }

  bool suits_lanes() const {
    return ending_.targets <= 64 && ending_.transform != PostTransform::kSoftmaxZero &&
           ending_.transform != PostTransform::kProbit;
  }

  /// As `run_rows`, with a run of floats for each class, so that a few classes still fill the vectors.
  void run_lanes(const float* in, int64_t begin, int64_t end, int64_t* labels, float* out) const {
    const int64_t targets = ending_.targets;
    const int64_t width = ending_.scores_per_row();
    std::vector<float> scores(kLaneRows * width);
    std::array<int32_t, kLaneRows> best{};
    for (int64_t first = begin; first < end; first += kLaneRows) {
      const int64_t rows = std::min(kLaneRows, end - first);
      pace(rows * features_);
      float* given = &scores[(width - targets) * rows];
      sum_lanes(in + first * features_, rows, given);
      if (labels != nullptr) {
        // A single score has to exceed its threshold, which stands in for the first class.
        if (targets < width) std::fill_n(scores.data(), rows, static_cast<float>(ending_.single.threshold));
        best_targets(scores.data(), rows, width, best.data());
        const int64_t* names = labels_.data<int64_t>().data();
        for (int64_t row = 0; row < rows; ++row) labels[first + row] = names[best[row]];
      }
      if (out == nullptr) continue;
      const auto total = static_cast<float>(ending_.single.total);
      if (targets < width) combine(Arithmetic::kSub, {&total, true}, {given}, scores.data(), rows);
      transform_lanes(scores.data(), rows);
      for (int64_t i = 0; i < width; ++i) {
        for (int64_t row = 0; row < rows; ++row) out[(first + row) * width + i] = scores[i * rows + row];
      }
    }
  }

  void sum_lanes(const float* x, int64_t rows, float* sums) const {
    const bool is_dotted = features_ > kMostTransposed && ending_.targets <= kMostDotted;
    if (!is_dotted)
      gemm(weights_, features_, ending_.targets, MatrixView{x, features_, rows, 1, features_}, sums, rows);
    for (int64_t i = 0; i < ending_.targets; ++i, sums += rows) {
      if (is_dotted) dot_rows(weights_ + i * features_, x, rows, features_, features_, 1, sums);
      const auto base = static_cast<float>(ending_.bases[i]);
      combine(Arithmetic::kAdd, {sums}, {&base, true}, sums, rows);
    }
  }

  void transform_lanes(float* scores, int64_t rows) const {
    const int64_t size = rows * ending_.scores_per_row();
    if (ending_.transform == PostTransform::kLogistic)
      activate({Activation::Kind::kSigmoid}, scores, scores, size);
    if (ending_.transform != PostTransform::kSoftmax) return;
    const auto relate_to_all = [&](Arithmetic gathering, Arithmetic relation) {
      std::array<float, kLaneRows> all{};
      std::copy_n(scores, rows, all.data());
      for (int64_t at = rows; at < size; at += rows)
        combine(gathering, {all.data()}, {scores + at}, all.data(), rows);
      for (int64_t at = 0; at < size; at += rows)
        combine(relation, {scores + at}, {all.data()}, scores + at, rows);
    };
    relate_to_all(Arithmetic::kMax, Arithmetic::kSub);
    activate({Activation::Kind::kExp}, scores, scores, size);
    relate_to_all(Arithmetic::kAdd, Arithmetic::kDiv);
  }

  const float* weights_;
  int64_t features_;
  ScoreEnding ending_;
  Tensor labels_;
  PackedMatrix packed_;
};

/// Attributes that do not fit one another are left for the reference kernel to explain.
std::unique_ptr<Step> lower_linear(Lowering& l) {
  if (!l.has("intercepts")) return nullptr;
  const std::vector<float>& weights = l.get_floats("coefficients");
  const std::vector<float>& intercepts = l.get_floats("intercepts");
  if (weights.empty() || intercepts.empty() || weights.size() % intercepts.size() != 0) return nullptr;
  ScoreEnding ending = {.targets = std::ssize(intercepts),
                        .bases = {intercepts.begin(), intercepts.end()},
                        .transform = post_transform_of(l)};
  Tensor labels;
  if (l.op().type == "LinearClassifier") {
    labels = class_labels(l);
    ending.classes = labels.size();
    ending.single = single_linear_score(ending.transform);
    const bool fits = ending.targets == ending.classes || (ending.targets == 1 && ending.classes == 2);
    if (!fits || labels.dtype() != DType::kInt64) return nullptr;
  } else if (l.get_int("targets") != ending.targets) {
    return nullptr;
  }
  return std::make_unique<LinearStep>(weights, std::move(ending), std::move(labels));
}

}  // namespace

void add_linear_steps(StepTable& table) {
  table.add("LinearClassifier", kMlDomain, lower_linear);
  table.add("LinearRegressor", kMlDomain, lower_linear);
}

}  // namespace tensorgraft
