#pragma once

#include <span>

#include "runtime/state/piece_store.h"
#include "session/programs.h"

namespace tensorgraft {

/// A Session some of whose inputs come from rows of its own cache, which each run extends. It is for one
/// thread at a time.
class StatefulSession {
 public:
  /// The heads and sizes of the ports' inputs must be fixed.
  StatefulSession(std::shared_ptr<Model> model, std::vector<StatePorts> ports, const SessionOptions& options);

  /// One row of a run.
  struct Lane {
    CachedRow* entries;
    int64_t start;                ///< Where its new entries go.
    CachedRow* source = nullptr;  ///< In `source_store`, if the model has sources.
  };

  /// The model sees `past` entries in each lane, which is no fewer than the lane's start, and must add
  /// `added` more.
  struct Window {
    std::vector<Lane> lanes;
    int64_t past = 0;
    int64_t added = 0;
    /// If so, new entries go straight to their lane's start, attention stops after them, and several lanes
    /// may continue one row. Otherwise each lane starts at its row's length, and the model finds a gap from
    /// there to `past`.
    bool is_packed = false;
  };

  /// The rows then hold the new entries, but keep their lengths. Returns the model's other outputs. Each run
  /// must have feeds of the same names.
  Outputs run(Feeds feeds, const Window& window);

  /// A row of the source store, from one tensor [1, heads, length, size] for each source, in the ports'
  /// order.
  CachedRow add_source(std::span<const Tensor> tensors);

  bool can_pack() const { return can_pack(programs_.usual().states()); }
  /// Whether each lane's attention stops at the end of its own source.
  bool knows_source_ends() const { return programs_.usual().states().sources.takes_pieces; }

  /// Each later run adds its profile to these, until this is given null.
  void profile_into(std::vector<Profile>* profiles) { profiles_ = profiles; }
  const OptimizeReport& report() const { return programs_.usual().report(); }

  PieceStore& store() { return store_; }
  PieceStore& source_store() { return source_store_; }
  int threads() const { return programs_.threads().count(); }

 private:
  struct Sizes {
    int64_t lanes = 0;
    int64_t past = 0;
    int64_t added = 0;
    int64_t source_length = 0;

    bool operator==(const Sizes& other) const = default;
  };

  /// Returns whether the last run had feeds of the same shapes, and succeeded.
  bool set_feeds(Feeds feeds, const Sizes& sizes);
  bool can_pack(const FedStates& fed) const;

  std::vector<StatePorts> ports_;
  Programs programs_;
  PieceStore store_;
  PieceStore source_store_;
  std::vector<Profile>* profiles_ = nullptr;
  // Of the latest run, as most steps have the shapes of the one before.
  Feeds feeds_;  ///< Those of the caches have no elements, as choosing a program takes only their shapes.
  Sizes sizes_;
  std::shared_ptr<const Program> proven_;  ///< Null unless it succeeded.
};

}  // namespace tensorgraft
