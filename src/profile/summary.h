#pragma once

#include "profile/generation.h"
#include "profile/shares.h"

namespace tensorgraft::profiling {

struct Suggestion {
  std::string name;  ///< For scripts, such as "int8" or "threads".
  std::string reason;
  std::vector<std::string> commands;  ///< To paste, in order. They hold no control characters.
};

/// What a person needs to know of a profile. It depends on the given figures alone.
struct Summary {
  struct Section {
    std::string name;  ///< For scripts.
    std::string title;
    std::vector<std::string> lines;
  };

  std::vector<std::string> headlines;
  std::vector<Section> sections;
  std::vector<Suggestion> suggestions;

  /// Wrapped for a terminal, with control characters escaped. It ends in a newline.
  std::string text() const;
};

Summary summarize(const Subject& subject, const Typical& run, const std::optional<MachinePeaks>& peaks);
Summary summarize(const GenerationProfile& generation, const std::optional<MachinePeaks>& peaks);

}  // namespace tensorgraft::profiling
