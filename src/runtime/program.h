#pragma once

#include <memory>
#include <string>
#include <vector>

#include "core/threads.h"
#include "ir/model.h"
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

  bool operator==(const Variant& other) const = default;
};

/// A private copy of a model, compiled for one Variant.
class Program {
 public:
  /// Throws if the outputs need operators that we lack, and lists them all.
  Program(const Model& model, Variant variant, const SessionOptions& options, Threads threads);
  ~Program();

  const Variant& variant() const { return variant_; }

  /// `feeds` has an entry for each input of the model, null if it is not fed. Only the tuned engine records.
  std::vector<Datum> run(const std::vector<const Datum*>& feeds, Recorder* recorder = nullptr) const;

  /// The memory of the weights that the tuned engine has packed.
  size_t packed_bytes() const;
  /// Those weights; null on the reference engine.
  const WeightStore* store() const;

 private:
  void choose_outputs();
  void choose_inputs();

  std::unique_ptr<Model> model_;
  Variant variant_;
  Threads threads_;
  std::vector<size_t> feed_of_input_;
  std::unique_ptr<TunedEngine> tuned_;
};

}  // namespace tensorgraft
