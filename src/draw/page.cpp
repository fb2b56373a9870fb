#include "draw/page.h"

#include "core/fail.h"
#include "core/quantities.h"
#include "draw/folding.h"
#include "draw/labels.h"
#include "draw/palette.h"
#include "draw/sheet.h"
#include "draw/svg.h"
#include "ir/text.h"

namespace tensorgraft::draw {
namespace {

constexpr std::string_view kBody =
#include "page.html.inc"
    ;
constexpr std::string_view kStyle =
#include "page.css.inc"
    ;
constexpr std::string_view kScript =
#include "page.js.inc"
    ;

/// A JSON string that cannot end the script element that it is in.
std::string json(std::string_view text) {
  std::string result = "\"";
  for (const char c : printable(text)) {
    if (c == '"' || c == '\\') result += '\\';
    c == '<' ? result.append("\\u003c") : result.append(1, c);
  }
  return result + '"';
}

template <class Items, class Write>
std::string json_list(const Items& items, Write write) {
  std::string text;
  for (const auto& item : items) text.append(text.empty() ? "" : ",").append(write(item));
  return "[" + text + "]";
}

std::string data_of(const Diagram& diagram, bool starts_unfolded) {
  constexpr const char* kChanges[] = {"", "added", "removed", "changed"};
  const auto box = [&](const Box& b) {
    const auto detail = [](const auto& row) {
      return fmt::format("[{},{}]", json(row.first), json(row.second));
    };
    const bool is_timed = b.cost > 0 && diagram.cost > 0;
    return fmt::format(
        R"({{"title":{},"name":{},"group":{},"change":"{}","seconds":{},"time":{},"details":{}}})",
        json(b.title), json(b.path), b.group, kChanges[static_cast<size_t>(b.change)], b.cost,
        json(is_timed ? share_text(b.cost, diagram) : ""), json_list(b.details, detail));
  };
  const auto wire = [&](const Wire& w) {
    return fmt::format(R"([{},{},{},"{}"])", w.from, w.to, json(w.type),
                       kChanges[static_cast<size_t>(w.change)]);
  };
  const auto group = [](const Group& g) {
    return fmt::format(R"({{"title":{},"parent":{},"isStack":{}}})", json(g.title), g.parent,
                       !g.repeats.empty());
  };
  const auto meaning = [](const LegendEntry& entry) {
    return fmt::format(R"(["{}","{}","{}"])", entry.meaning, entry.colours.fill, entry.colours.border);
  };
  const bool is_run = diagram.cost > 0 && !diagram.costs_are_errors;
  return fmt::format(
      R"({{"boxes":{},"wires":{},"groups":{},"legend":{},"isDifference":{},"isError":{},"startsUnfolded":{},"run":{}}})",
      json_list(diagram.boxes, box), json_list(diagram.wires, wire), json_list(diagram.groups, group),
      json_list(legend_of(diagram), meaning), diagram.is_difference, diagram.costs_are_errors,
      starts_unfolded,
      json(is_run ? fmt::format("{} takes {}.", diagram.run, duration_text(diagram.cost * 1e3)) : ""));
}

}  // namespace

std::string page_of(const Diagram& diagram, const std::vector<Contents>& contents, bool starts_unfolded,
                    const Interrupted& interrupted) {
  std::vector<std::string> ids;
  std::vector<std::string> sheets;
  for (int group = 0; group < std::ssize(contents); ++group) {
    const Contents& inside = contents[group];
    if (inside.boxes == 0 && group > 0) continue;
    ids.push_back(fmt::format("folded{}", group));
    sheets.push_back(sheet_of(diagram, contents, group, false));
    if (inside.own_groups.empty() || (inside.boxes > kManyBoxes && !(starts_unfolded && group == 0)))
      continue;
    ids.push_back(fmt::format("unfolded{}", group));
    sheets.push_back(sheet_of(diagram, contents, group, true));
  }
  const std::vector<std::string> pictures = lay_out(sheets, interrupted);
  std::string templates;
  for (size_t i = 0; i < ids.size(); ++i)
    templates +=
        fmt::format("<template id=\"{}\">{}</template>\n", ids[i], with_tooltips(pictures[i], diagram));
  return fmt::format(R"(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{}</title>
<style>{}</style>
</head>
<body>
{}{}<script id="data" type="application/json">{}</script>
<script>{}</script>
</body>
</html>
)",
                     markup(diagram.groups[0].title), kStyle, kBody, templates,
                     data_of(diagram, starts_unfolded), kScript);
}

}  // namespace tensorgraft::draw
