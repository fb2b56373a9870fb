#pragma once

#include <atomic>
#include <vector>

#include "cpu/weight_store.h"
#include "formats/open_files.h"
#include "ir/model.h"

namespace tensorgraft {

/// The owners of the large weights in a model's file that will not be among its PackedOriginals.
OpenFiles::Owners never_packed_whole(const Model& model);

/// The weights of a model's file that a program has packed without loss and never reads again. A Session
/// needs them only to compile once more, so it makes no copy, and unpacks them if that day comes.
class PackedOriginals {
 public:
  /// `model` is the one that the program was compiled from. The store must outlive this.
  PackedOriginals(const Model& model, const WeightStore& store);

  /// The owners of their bytes.
  OpenFiles::Owners owners() const;

  /// Makes them readable again. Any number of threads may call it.
  void restore(const Threads& threads);

 private:
  struct Original {
    const Weight* weight;
    std::vector<const WeightStore::Packing*> pieces;
  };

  void add_weights_of(const Block& block, const WeightStore& store);
  void add_if_packed(const WeightPtr& weight, const WeightStore& store);

  std::vector<Original> originals_;
  std::atomic<bool> is_restored_ = false;
};

}  // namespace tensorgraft
