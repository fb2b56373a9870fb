#pragma once

// Where two inputs of a layer move together, an error in the weight of one can be made up for in the weight
// of the other. This is GPTQ's rounding (Frantar et al.), in the form that needs no inverse (Chee et al.,
// "QuIP").

#include <cstdint>
#include <vector>

#include "core/threads/threads.h"
#include "tensorgraft/tensor.h"

namespace tensorgraft::quantise {

/// How errors are passed on within a stretch of a row.
struct Feedback {
  int64_t start = 0;
  /// A square matrix: how much of what weight i lost is added to weight j. It is zero unless i < j.
  std::vector<float> shares;
  /// What an error that is left in each weight costs, with a mean of 1.
  std::vector<float> importance;

  int64_t size() const { return std::ssize(importance); }
};

/// The sums of the products of a layer's inputs. A long row is cut into stretches that are taken to be
/// unrelated, so that time and memory grow with its length and not with the square of that.
class Correlations {
 public:
  /// Each stretch starts at a multiple of `alignment`.
  Correlations(int64_t depth, int64_t alignment);

  size_t bytes() const { return depth_ * stretch_ * sizeof(float); }
  void add(const Tensor& floats, const Threads& threads);
  /// One for each stretch. There are none if the samples gave nothing to go by.
  std::vector<Feedback> feedback(const Threads& threads) const;

 private:
  int64_t depth_;
  int64_t stretch_;
  int64_t rows_ = 0;
  std::vector<std::vector<float>> sums_;
};

}  // namespace tensorgraft::quantise
