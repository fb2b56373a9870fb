#include "draw/svg.h"

#include <charconv>

#include "draw/labels.h"

namespace tensorgraft::draw {
namespace {

std::string tooltip(std::string_view id, const Diagram& diagram) {
  if (!id.starts_with('b')) return "";
  size_t box = 0;
  const auto [end, error] = std::from_chars(id.data() + 1, id.data() + id.size(), box);
  if (error != std::errc() || end != id.data() + id.size() || box >= diagram.boxes.size()) return "";
  return "<title>" + markup(diagram.boxes[box].path) + "</title>\n";
}

}  // namespace

std::string with_tooltips(std::string_view svg, const Diagram& diagram) {
  constexpr std::string_view kTitle = "<title>";
  std::string result;
  // Graphviz gives each title and each comment a line of its own.
  while (!svg.empty()) {
    const std::string_view line = svg.substr(0, std::min(svg.find('\n'), svg.size() - 1) + 1);
    svg.remove_prefix(line.size());
    if (line.starts_with(kTitle)) {
      result += tooltip(line.substr(kTitle.size(), line.find("</") - kTitle.size()), diagram);
    } else if (!line.starts_with("<!--")) {
      result += line;
    }
  }
  return result;
}

}  // namespace tensorgraft::draw
