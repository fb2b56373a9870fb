#include "draw/sheet.h"

#include <algorithm>
#include <map>
#include <set>

#include "core/fail.h"
#include "draw/labels.h"
#include "draw/palette.h"

namespace tensorgraft::draw {
namespace {

constexpr size_t kLongestLine = 40;
constexpr size_t kLongestStub = 27;
constexpr size_t kLongestType = 72;
/// More values than this that come from outside, or go there, share one stub.
constexpr size_t kMostStubs = 24;
constexpr size_t kMostStubsOfStack = 4;
/// A value with more readers, such as a mask, is not on the main path.
constexpr int kWidestFan = 4;
/// Graphviz takes minutes to route curves and labels around each other past about so many.
constexpr size_t kMostCurves = 1200;

/// For an HTML-like label, in which Graphviz would expand \N and its like.
std::string label_text(std::string_view text, size_t most) {
  std::string result;
  for (const char c : markup(shortened(text, most))) result.append(c == '\\' ? 2 : 1, c);
  // Graphviz refuses a cell with nothing in it.
  return result.empty() ? " " : result;
}

std::string label(std::string_view title, const std::vector<std::string>& lines, bool is_minor) {
  std::string rows =
      fmt::format(fmt::runtime(is_minor ? R"(<font point-size="9" color="#64748b">{}</font>)" : "<b>{}</b>"),
                  label_text(title, kLongestLine));
  for (const std::string& line : lines) {
    rows += fmt::format(R"(</td></tr><tr><td><font point-size="9" color="{}">{}</font>)",
                        is_minor ? "#475569" : "#1e293b", label_text(line, kLongestLine));
  }
  return fmt::format(
      R"(<<table border="0" cellspacing="0" cellpadding="1"><tr><td height="3"></td></tr><tr><td>{}</td></tr></table>>)",
      rows);
}

/// A long shape takes several lines, as each label widens the sheet by its own width.
std::string wire_label(std::string_view type) {
  constexpr size_t kWidest = 24;
  constexpr std::string_view kTimes = "×";
  constexpr std::string_view kLineEnd = R"(<br align="left"/>)";
  const std::string whole = shortened(type, kLongestType);
  std::string lines;
  for (std::string_view rest = whole; !rest.empty();) {
    size_t end = rest.size() <= kWidest + 4 ? std::string_view::npos : rest.rfind(kTimes, kWidest);
    if (rest.size() > kWidest + 4 && (end == std::string_view::npos || end == 0)) end = rest.find(kTimes, 1);
    lines.append("&nbsp;").append(label_text(rest.substr(0, end), kLongestType)).append(kLineEnd);
    rest.remove_prefix(std::min(end, rest.size()));
  }
  return lines;
}

class Sheet {
 public:
  Sheet(const Diagram& diagram, const std::vector<Contents>& contents, int root, bool is_unfolded)
      : diagram_(diagram), contents_(contents), root_(root), is_unfolded_(is_unfolded) {}

  std::string text() {
    find_slowest(root_);
    add_members(root_);
    add_links();
    const bool is_crowded = links_.size() > kMostCurves;
    const std::vector<std::string> fans = thin_fans();
    for (size_t i = 0; i < links_.size(); ++i) {
      const auto& [ends, wires] = links_[i];
      if (!wires.empty()) add_link(ends.first, ends.second, wires, is_crowded, fans[i]);
    }
    return fmt::format(R"(digraph sheet {{
graph [fontname="Helvetica", fontsize=11, pad=0.25, nodesep=0.22, ranksep=0.2, newrank=true, nslimit=8{}];
node [shape=box, style="rounded,filled", fontname="Helvetica", fontsize=11, fontcolor="#0f172a", margin="0.1,0.04", width=0.3, height=0.25];
edge [fontname="Helvetica", fontsize=9, arrowsize=0.6];
{}}}
)",
                       is_crowded ? ", splines=line, mclimit=0.1, nslimit1=1, nslimit=1" : "", body_);
  }

 private:
  using Wires = std::vector<const Wire*>;

  void find_slowest(int group) {
    for (const int box : contents_[group].own_boxes)
      costliest_ = std::max(costliest_, diagram_.boxes[box].cost);
    for (const int inner : contents_[group].own_groups) {
      if (is_unfolded_) find_slowest(inner);
      if (!is_unfolded_) costliest_ = std::max(costliest_, contents_[inner].cost);
    }
  }

  Colours colours(Colours usual, Change change, double cost) const {
    if (diagram_.is_difference) return colours_of(change);
    return diagram_.cost > 0 ? colours_of_heat(cost / costliest_) : std::move(usual);
  }

  void add_shape(const std::string& id, const std::string& text, const Colours& colours,
                 std::string_view more) {
    body_ += fmt::format("{0} [id=\"{0}\", label={1}, fillcolor=\"{2}\", color=\"{3}\"{4}];\n", id, text,
                         colours.fill, colours.border, more);
  }

  void add_box(int index) {
    const Box& box = diagram_.boxes[index];
    std::vector<std::string> lines = box.lines;
    std::erase(lines, diagram_.groups[box.group].title);
    if (box.cost > 0 && diagram_.cost > 0) lines.push_back(share_text(box.cost, diagram_));
    const bool is_absent = box.role == Role::kElsewhere || box.change == Change::kRemoved;
    const bool keeps_colour = box.is_port() && box.change == Change::kSame;
    std::string more = is_absent       ? ", style=\"rounded,filled,dashed\""
                       : box.is_port() ? ", style=filled"
                                       : "";
    if (index == diagram_.centre) more += ", penwidth=3";
    add_shape(fmt::format("b{}", index),
              label(box.title, lines, box.role == Role::kShape || box.role == Role::kElsewhere),
              keeps_colour ? colours_of(box.role) : colours(colours_of(box.role), box.change, box.cost),
              more);
  }

  void add_fold(int group) {
    const Contents& inside = contents_[group];
    const Group& fold = diagram_.groups[group];
    const bool holds_ports = inside.nodes == 0;
    const size_t count = holds_ports ? inside.boxes : inside.nodes;
    std::vector<std::string> lines = {
        !fold.repeats.empty()
            ? fold.repeats
            : fmt::format("{} {}{}", count, holds_ports ? "value" : "node", count == 1 ? "" : "s")};
    if (!holds_ports && !fold.is_minor) lines.push_back(main_operators(inside, kLongestLine));
    if (inside.cost > 0 && diagram_.cost > 0) lines.push_back(share_text(inside.cost, diagram_));
    Change change = Change::kChanged;
    for (const Change kind : {Change::kSame, Change::kAdded, Change::kRemoved}) {
      if (inside.count(kind) == inside.boxes) change = kind;
    }
    for (const auto& [kind, word] :
         {std::pair(Change::kAdded, "added"), std::pair(Change::kRemoved, "removed"),
          std::pair(Change::kChanged, "changed")}) {
      if (inside.count(kind) > 0) lines.push_back(fmt::format("{} {}", inside.count(kind), word));
    }
    const Colours usual = fold.is_minor ? colours_of(Role::kShape) : Colours{"#eef2ff", "#4f5bd5"};
    add_shape(
        fmt::format("g{}", group), label(fold.title, lines, fold.is_minor),
        holds_ports && change == Change::kSame ? colours_of(Role::kInput)
                                               : colours(usual, change, inside.cost),
        fmt::format(", shape=box3d, style=filled, width={}, margin=\"0.16,0.06\"{}",
                    fold.is_minor || holds_ports ? 0.5 : 1.7, fold.repeats.empty() ? "" : ", penwidth=2.5"));
  }

  void add_members(int group) {
    for (const int box : contents_[group].own_boxes) add_box(box);
    for (const int inner : contents_[group].own_groups) {
      if (!is_unfolded_) {
        add_fold(inner);
        continue;
      }
      body_ += fmt::format(
          "subgraph cluster{0} {{\ngraph [id=\"g{0}\", label=<<b>{1}</b>>, labeljust=l, "
          "style=\"rounded,filled\", "
          "color=\"#aab1ee\", fillcolor=\"#f8f9ff\", fontcolor=\"#4f5bd5\", margin=12];\n",
          inner, label_text(diagram_.groups[inner].title, kLongestLine));
      add_members(inner);
      body_ += "}\n";
    }
  }

  /// The id of what shows a box on this sheet; empty if it lies outside.
  std::string shown_as(int box) const {
    int below = kNone;
    for (int group = diagram_.boxes[box].group; group != root_; group = diagram_.groups[group].parent) {
      if (group == kNone) return "";
      below = group;
    }
    return below == kNone || is_unfolded_ ? fmt::format("b{}", box) : fmt::format("g{}", below);
  }

  void add_links() {
    Wires entering;
    Wires leaving;
    for (const int index : contents_[root_].wires) {
      const Wire& wire = diagram_.wires[index];
      const std::string from = shown_as(wire.from);
      const std::string to = shown_as(wire.to);
      if (from.empty() || to.empty()) {
        (from.empty() ? entering : leaving).push_back(&wire);
      } else if (from != to) {
        link(from, to, wire);
      }
    }
    add_stubs(entering, true);
    add_stubs(leaving, false);
  }

  void link(const std::string& from, const std::string& to, const Wire& wire) {
    const auto [entry, is_new] = places_.try_emplace({from, to}, links_.size());
    if (is_new) links_.emplace_back(entry->first, Wires());
    fan_out_[from] += is_new ? 1 : 0;
    links_[entry->second].second.push_back(&wire);
  }

  static size_t count_values(const Wires& wires) {
    std::set<std::pair<int, int>> values;
    for (const Wire* wire : wires) values.emplace(wire->from, wire->result);
    return values.size();
  }

  void add_stubs(const Wires& wires, bool enter) {
    const size_t values = count_values(wires);
    const bool is_shared = values > (diagram_.groups[root_].repeats.empty() ? kMostStubs : kMostStubsOfStack);
    std::map<std::pair<int, int>, std::string> stubs;
    for (const Wire* wire : wires) {
      // A body's outputs are ports already.
      if (!enter && wire->operand == kNone) continue;
      std::string& id = stubs[is_shared ? std::pair(0, 0) : std::pair(wire->from, wire->result)];
      if (id.empty()) {
        const int far = enter ? wire->from : wire->to;
        id = fmt::format("s{}_{}", far, stub_count_++);
        const std::string name = is_shared ? fmt::format("{} values", values) : diagram_.boxes[far].name;
        add_shape(id,
                  label(fmt::format("{} {}", enter ? "from" : "to", shortened(name, kLongestStub)), {}, true),
                  colours_of(Role::kElsewhere), ", style=\"rounded,filled,dashed\"");
      }
      enter ? link(id, shown_as(wire->to), *wire) : link(shown_as(wire->from), id, *wire);
    }
  }

  /// Where a mask or a cache goes to every layer of a stack, empties all the links but that to the first.
  /// Where each layer gives a result, that from the last stays. Returns for each link what it says of the
  /// others.
  std::vector<std::string> thin_fans() {
    std::vector<std::string> notes(links_.size());
    if (is_unfolded_ || diagram_.groups[root_].repeats.empty()) return notes;
    for (const bool fans_out : {true, false}) {
      std::map<std::string, std::vector<size_t>> fans;
      for (size_t i = 0; i < links_.size(); ++i) {
        const auto& [from, to] = links_[i].first;
        if (!links_[i].second.empty() && (fans_out ? to : from).starts_with('g'))
          fans[fans_out ? from : to].push_back(i);
      }
      for (auto& [hub, fan] : fans) {
        if (fan.size() <= 2 || !hub.starts_with('s')) continue;
        // Blocks are numbered in the order in which they run.
        std::ranges::sort(fan, {}, [&](size_t i) {
          return std::stoi((fans_out ? links_[i].first.second : links_[i].first.first).substr(1));
        });
        const size_t kept = fans_out ? fan.front() : fan.back();
        notes[kept] = fmt::format("{} this and {} more", fans_out ? "to" : "from", fan.size() - 1);
        for (const size_t i : fan) {
          if (i != kept) links_[i].second.clear();
        }
      }
    }
    return notes;
  }

  void add_link(const std::string& from, const std::string& to, const Wires& wires, bool is_crowded,
                const std::string& fan) {
    const Wire& first = *wires[0];
    const size_t values = count_values(wires);
    const bool is_alike =
        std::ranges::all_of(wires, [&](const Wire* wire) { return wire->change == first.change; });
    const Change change = is_alike ? first.change : Change::kChanged;
    const bool is_minor = std::ranges::all_of(
        wires, [&](const Wire* wire) { return diagram_.boxes[wire->from].role == Role::kShape; });
    const std::string colour = change != Change::kSame ? colours_of(change).border
                               : is_minor              ? "#c3ccd9"
                                                       : "#64748b";
    const bool has_one_type =
        std::ranges::all_of(wires, [&](const Wire* wire) { return wire->type == first.type; });
    const std::string text = !fan.empty()  ? fan
                             : values == 1 ? wires.back()->type
                             : has_one_type && !first.type.empty()
                                 ? fmt::format("{} of {}", values, first.type)
                                 : fmt::format("{} values", values);
    // Heavy wires are drawn straight, which keeps the path of the data in one line.
    body_ += fmt::format("{0} -> {1} [id=\"{0}-{1}\", color=\"{2}\", weight={3}", from, to, colour,
                         is_minor || fan_out_.at(from) > kWidestFan ? 1 : 6);
    if (first.operand == kNone || change == Change::kRemoved) body_ += ", style=dashed";
    if (!text.empty() && (!is_minor || !fan.empty()) && !is_crowded)
      body_ += fmt::format(", fontcolor=\"{}\", label=<{}>", colour, wire_label(text));
    body_ += "];\n";
  }

  const Diagram& diagram_;
  const std::vector<Contents>& contents_;
  int root_;
  bool is_unfolded_;
  double costliest_ = 0;
  int stub_count_ = 0;
  using Ends = std::pair<std::string, std::string>;
  std::vector<std::pair<Ends, Wires>> links_;  ///< In the graph's order, which Graphviz starts from.
  std::map<Ends, size_t> places_;
  std::map<std::string, int> fan_out_;
  std::string body_;
};

}  // namespace

std::string sheet_of(const Diagram& diagram, const std::vector<Contents>& contents, int group,
                     bool is_unfolded) {
  return Sheet(diagram, contents, group, is_unfolded).text();
}

}  // namespace tensorgraft::draw
