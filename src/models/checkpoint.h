#pragma once

#include <filesystem>
#include <set>
#include <string>

#include "formats/safetensors/safetensors.h"

namespace tensorgraft::models {

/// The weights in a model's folder. It notes which are taken, as one that is left over means that the model
/// is not what its settings say.
class Checkpoint {
 public:
  Checkpoint(OpenFiles& files, const std::filesystem::path& folder);

  bool has(const std::string& name) const { return entries_.contains(name); }

  /// Throws unless it is there, holds floats and has this shape.
  const safetensors::Entry& take(const std::string& name, const Shape& shape);

  /// Notes that a tensor, if it is there, has no bearing on the model.
  void pass_over(const std::string& name) { taken_.insert(name); }

  void refuse_untaken() const;

 private:
  std::string folder_;
  safetensors::Entries entries_;
  std::set<std::string> taken_;
};

}  // namespace tensorgraft::models
