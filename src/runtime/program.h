#pragma once

#include <memory>
#include <string>
#include <vector>

#include "core/threads.h"
#include "ir/model.h"
#include "ops/size_assumptions.h"
#include "runtime/held.h"
#include "runtime/packed_originals.h"
#include "runtime/recently_used.h"
#include "runtime/state/fed_states.h"
#include "tensorgraft/session.h"

namespace tensorgraft {

class TunedEngine;
class WeightStore;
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
  /// Throws if the outputs need operators that we lack, and lists them all.
  Program(const Model& model, Variant variant, const SessionOptions& options, Threads threads);
  ~Program();

  const Variant& variant() const { return variant_; }
  const FedStates& states() const { return states_; }

  /// Whether what was assumed of the inputs' sizes holds for these feeds, which are as for `arguments_from`.
  bool suits(const std::vector<const Datum*>& feeds) const;

  /// `feeds` has an entry for each input of the model, null if it is not fed.
  std::vector<Held> arguments_from(const std::vector<const Datum*>& feeds) const;
  /// Only the tuned engine records.
  std::vector<Datum> run(std::vector<Held> arguments, Recorder* recorder = nullptr) const;

  /// The memory of the weights that the tuned engine has packed.
  size_t packed_bytes() const;
  /// Those weights; null on the reference engine.
  const WeightStore* store() const;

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

/// A model that nothing else changes, with its usual Program and the most recent others. Threads may share
/// it.
class Programs {
 public:
  Programs(std::shared_ptr<Model> model, const Variant& usual, const SessionOptions& options);

  /// Ends all use of the files that the model was read from. No other graph may share its weights.
  void let_go_of(OpenFiles& files);

  const Model& model() const { return *model_; }
  /// The model, with every weight readable.
  const Model& whole_model() const;
  const SessionOptions& options() const { return options_; }
  const Threads& threads() const { return threads_; }

  /// The Program for the variant's outputs and states that suits these feeds.
  std::shared_ptr<const Program> choose(const std::vector<const Datum*>& feeds, Variant variant) const;

 private:
  std::shared_ptr<const Program> compiled(const Variant& variant) const;

  SessionOptions options_;
  Threads threads_;
  std::shared_ptr<Model> model_;
  std::shared_ptr<const Program> usual_;
  mutable std::optional<PackedOriginals> originals_;
  mutable RecentlyUsed<Program, 3> others_;
};

}  // namespace tensorgraft
