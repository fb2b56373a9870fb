#pragma once

#include <vector>

#include "tensorgraft/session.h"

namespace tensorgraft::quantise {

/// What a run gave, kept to compare others with. Of large outputs it holds only evenly spread elements.
class Expected {
 public:
  /// Keeps about `room` bytes at most.
  Expected(const Outputs& outputs, size_t room);

 private:
  friend class OutputErrors;
  struct Part {
    Shape shape;
    Tensor elements;
  };

  int64_t stride_ = 1;
  /// For each output its tensors, of which a sequence has several.
  std::vector<std::vector<Part>> outputs_;
};

/// How far each output is off, over any number of runs, as `QuantizeReport::output_errors` defines it. A
/// result of another shape counts as wholly wrong, and a NaN or an infinity that comes or goes as infinitely
/// so.
class OutputErrors {
 public:
  void add(const Expected& expected, const Outputs& found);

  std::vector<double> each() const;
  double largest() const;

 private:
  struct Sums {
    double difference = 0;
    double size = 0;
    bool are_squares = true;

    /// `found` is undefined if it has no such tensor.
    void add(const Tensor& expected, const Tensor& found);
  };

  std::vector<Sums> outputs_;
};

}  // namespace tensorgraft::quantise
