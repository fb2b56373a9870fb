#pragma once

#include "ir/node.h"

namespace tensorgraft {

/// The bytes that the constants of a block, at any depth, take once they are read.
double weight_bytes(const Block& block);

/// What all the folding of one graph may cost. It grows with the graph's weights, so that a tiny file cannot
/// take gigabytes or minutes. A node that does not fit is left to run.
class FoldingBudget {
 public:
  /// Measures the graph that `node` is in, unless that has been done.
  void open(const Node& node);

  /// How many more bytes of constants the graph may gain, and the work that may go into the next node.
  /// Neither falls so low that shape arithmetic would stop folding.
  double bytes_left() const;
  double work_left() const;

  void spend_bytes(double bytes) { bytes_ -= bytes; }
  void spend_work(double operations) { work_ -= operations; }

 private:
  bool is_open_ = false;
  double bytes_ = 0;
  double work_ = 0;
};

}  // namespace tensorgraft
