#pragma once

#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "ir/model.h"
#include "ops/size_assumptions.h"
#include "tensorgraft/session.h"

namespace tensorgraft::flow {

struct Request {
  Feeds feeds;
  std::function<bool()> is_unwanted;
  Outputs outputs;
  std::exception_ptr error;
};

/// A model as a Session for each of its phases. Any number of threads may run it.
class JoinedModel {
 public:
  /// Null if requests would gain nothing from being joined, or the model is faulty.
  static std::unique_ptr<JoinedModel> make(const Model& model, const SessionOptions& options);

  /// The share of a batch that a request takes, which may be over 1. Nothing if it has sizes or overrides a
  /// default for which the phases were not made. `feeds` are those of `match_feeds`, with none missing.
  std::optional<double> share_of(const std::vector<const Datum*>& feeds) const;

  /// Gives each request its outputs or an error, unless it stops being wanted. In a batch of several, the
  /// error may be another request's fault.
  void run(const std::vector<Request*>& batch) const;

 private:
  /// A value that passes between phases.
  struct Slot {
    size_t leading = 0;   ///< How many of its axes count rows.
    size_t last_use = 0;  ///< The phase after which it is dropped.
  };
  struct CompiledPhase {
    bool is_shared;
    Session session;
    std::vector<size_t> inputs;
    std::vector<size_t> outputs;
    /// If shared, for each input and then each output, the first input that has the same rows.
    std::vector<size_t> like;
  };
  struct Axis {
    size_t feed;
    size_t index;
  };
  using NamedSlots = std::vector<std::pair<std::string, size_t>>;
  class Run;

  /// The rewritten copy, whose sizes are in terms of `symbols_`.
  std::unique_ptr<Model> prepare(const Model& model, const SessionOptions& options);
  bool compile(const Model& model, const SessionOptions& options);
  /// Zero if it depends on more than the inputs' sizes.
  double evaluate(const Dim& size, IntSpan sizes) const;
  double widest_bytes(IntSpan sizes) const;

  std::vector<size_t> defaults_;  ///< The inputs that have one.
  Dims symbols_;
  std::vector<Axis> axes_;  ///< Where each symbol is read.
  SizeAssumptions assumed_;
  Dims value_bytes_;  ///< The distinct sizes of the values.
  double batch_bytes_ = 0;
  std::vector<Slot> slots_;
  NamedSlots inputs_;
  NamedSlots outputs_;
  std::vector<CompiledPhase> phases_;
};

}  // namespace tensorgraft::flow
