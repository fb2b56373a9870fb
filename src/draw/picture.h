#pragma once

#include <filesystem>

#include "draw/contents.h"
#include "draw/graphviz.h"

namespace tensorgraft::draw {

struct PictureOptions {
  std::string around;  ///< If not empty, only the neighbourhood of this node or value is drawn.
  int depth = 2;       ///< Of that neighbourhood, in wires.
  bool unfold = false;
};

enum class Format { kHtml, kSvg, kDot };

/// Throws unless the path ends in .html, .svg, .dot or .gv.
Format format_of(const std::filesystem::path& path);

/// A diagram that is folded and ready to be written.
class Picture {
 public:
  explicit Picture(Diagram diagram, const PictureOptions& options = {});

  /// Only DOT needs no Graphviz.
  std::string text(Format format, const Interrupted& interrupted = {}) const;
  /// The file is replaced whole or not at all.
  void save(const std::filesystem::path& path, const Interrupted& interrupted = {}) const;

  const Contents& whole() const { return contents_[0]; }
  /// The number of boxes in the SVG.
  size_t shown() const;

 private:
  Diagram diagram_;
  std::vector<Contents> contents_;
  bool is_unfolded_;
};

}  // namespace tensorgraft::draw
