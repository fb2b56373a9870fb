#pragma once

#include <memory>
#include <string>
#include <vector>

#include "core/threads/threads.h"
#include "ir/model.h"
#include "ops/size_assumptions.h"
#include "runtime/backend.h"
#include "runtime/plan/slot_value.h"
#include "runtime/recently_used.h"
#include "runtime/state/fed_states.h"
#include "tensorgraft/optimize.h"

namespace tensorgraft {

class TunedEngine;
struct Recorder;

/// What a Program is compiled for. A run that needs another Variant gets another Program.
struct Variant {
  std::vector<std::string> outputs;  ///< Empty for the graph's own.
  std::vector<size_t> overridden;    ///< The inputs that have a default and are fed.
  bool names_agree = true;           ///< Whether dimensions of one name may be taken to be equal.
  bool sizes_are_usual = true;       ///< Whether inference may make assumptions about the inputs' sizes.
  std::vector<StatePorts> states;

  bool operator==(const Variant& other) const = default;
};

/// A private copy of a model, compiled for one Variant.
class Program {
 public:
  /// Throws if the outputs need operators that we lack, and lists them all. Without back ends it is the
  /// reference engine's.
  Program(const Model& model, Variant variant, Backends backends, const std::vector<std::string>& skip,
          Threads threads);
  ~Program();

  const Variant& variant() const { return variant_; }
  const FedStates& states() const { return states_; }

  /// Whether what was assumed of the inputs' sizes holds for these feeds, which are as for `arguments_from`.
  bool suits(const std::vector<const Datum*>& feeds) const;

  /// `feeds` has an entry for each input of the model, null if it is not fed.
  std::vector<SlotValue> arguments_from(const std::vector<const Datum*>& feeds) const;
  /// Only the tuned engine records.
  std::vector<Datum> run(std::vector<SlotValue> arguments, Recorder* recorder = nullptr) const;
  /// The same, with each result as it lies: with `results_stay`, on the device that made it. It may share
  /// memory with an argument or a constant.
  std::vector<SlotValue> run_held(std::vector<SlotValue> arguments, bool results_stay,
                                  Recorder* recorder = nullptr) const;

  /// The memory of the weights that the tuned engine has packed.
  size_t packed_bytes() const;
  const OptimizeReport& report() const;

 private:
  void choose_outputs();
  void choose_inputs();
  /// Notes where the inputs have dynamic sizes, and returns their symbols.
  Dims find_dynamic_axes();

  struct Axis {
    size_t feed;
    size_t index;
  };

  std::unique_ptr<Model> model_;
  Variant variant_;
  Threads threads_;
  std::vector<size_t> feed_of_input_;
  std::vector<Axis> dynamic_axes_;
  SizeAssumptions assumed_;
  /// Sizes of the dynamic axes for which the assumptions were found to hold.
  mutable RecentlyUsed<Ints, 8> suitable_;
  FedStates states_;
  std::unique_ptr<TunedEngine> tuned_;
};

}  // namespace tensorgraft
