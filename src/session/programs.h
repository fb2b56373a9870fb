#pragma once

#include "runtime/program.h"
#include "tensorgraft/session.h"

namespace tensorgraft {

class CpuBackend;
class OpenFiles;
class PackedOriginals;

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

  const Program& usual() const { return *usual_; }
  /// The Program for the variant's outputs and states that suits these feeds.
  std::shared_ptr<const Program> choose(const std::vector<const Datum*>& feeds, Variant variant) const;

 private:
  std::shared_ptr<const Program> compiled(const Variant& variant) const;

  SessionOptions options_;
  Threads threads_;
  std::shared_ptr<Model> model_;
  std::shared_ptr<const Program> usual_;
  const CpuBackend* cpu_ = nullptr;  ///< That of the usual program; null on the reference engine.
  std::shared_ptr<PackedOriginals> originals_;
  mutable RecentlyUsed<Program, 3> others_;
};

}  // namespace tensorgraft
