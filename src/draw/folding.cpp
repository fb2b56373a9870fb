#include "draw/folding.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <unordered_map>

#include "core/fail.h"
#include "draw/repeats.h"

namespace tensorgraft::draw {
namespace {

constexpr size_t kSmallestBlock = 4;
/// A scope that does not repeat is worth a fold only past so many members.
constexpr size_t kLargestOpenScope = 16;
constexpr size_t kDeepestScope = 16;

using Boxes = std::vector<int>;

/// A member of a group: one box, or a block of members.
struct Member {
  int box = kNone;  ///< For a block, its first.
  std::string title;
  std::vector<Member> members;

  bool is_block() const { return !members.empty(); }
};
using Members = std::vector<Member>;

std::vector<std::string_view> scopes_of(std::string_view name) {
  std::vector<std::string_view> scopes;
  for (size_t slash = name.find('/'); slash != std::string_view::npos && scopes.size() < kDeepestScope;
       slash = name.find('/')) {
    scopes.push_back(name.substr(0, slash));
    name.remove_prefix(slash + 1);
  }
  return scopes;
}

std::string without_digits(std::string_view name) {
  std::string stem(name);
  std::erase_if(stem, [](char c) { return c >= '0' && c <= '9'; });
  return stem;
}

Members slice(Members& members, size_t start, size_t count) {
  const auto first = std::make_move_iterator(members.begin() + static_cast<ptrdiff_t>(start));
  return {first, first + static_cast<ptrdiff_t>(count)};
}

void append(Members& members, Members more) { std::ranges::move(more, std::back_inserter(members)); }

class Folder {
 public:
  explicit Folder(Diagram& diagram) : diagram_(diagram), readers_(diagram.boxes.size()) {
    for (const Wire& wire : diagram.wires) readers_[wire.from].push_back(wire.to);
    for (const Box& box : diagram.boxes) scopes_.push_back(scopes_of(box.scope));
    fill_gaps();
    adopt_scopes();
    find_size_sources();
  }

  void run() {
    std::vector<Boxes> contents(diagram_.groups.size());
    for (int box = 0; box < std::ssize(diagram_.boxes); ++box)
      contents[diagram_.boxes[box].group].push_back(box);
    for (int group = 0; group < std::ssize(contents); ++group) {
      const Boxes& boxes = contents[group];
      assign(by_structure(boxes.size() <= kFewBoxes ? loose(boxes) : by_scope(boxes, 0, boxes.size())),
             group);
    }
    for (Group& group : diagram_.groups) {
      if (group.owner != kNone) group.parent = diagram_.boxes[group.owner].group;
    }
  }

 private:
  /// Nodes without a scope join one that goes on after them, which would otherwise fold into a cycle.
  void fill_gaps() {
    size_t last = 0;
    for (size_t next = 0; next < scopes_.size(); ++next) {
      if (scopes_[next].empty()) continue;
      const auto shared = std::ranges::mismatch(scopes_[last], scopes_[next]).in1;
      for (size_t box = last + 1; box < next; ++box) {
        if (!diagram_.boxes[box].is_port()) scopes_[box].assign(scopes_[last].begin(), shared);
      }
      last = next;
    }
  }

  /// A node that has no scope and reads only constants joins the scope that all its readers are in.
  void adopt_scopes() {
    std::vector<bool> reads(scopes_.size());
    for (const Wire& wire : diagram_.wires) reads[wire.to] = true;
    for (size_t box = scopes_.size(); box-- > 0;) {
      if (reads[box] || !scopes_[box].empty() || readers_[box].empty() || diagram_.boxes[box].is_port())
        continue;
      std::vector<std::string_view>& scopes = scopes_[box] = scopes_[readers_[box][0]];
      for (const int reader : readers_[box])
        scopes.erase(std::ranges::mismatch(scopes, scopes_[reader]).in1, scopes.end());
    }
  }

  bool is_on_sizes(int box) const { return diagram_.boxes[box].role == Role::kShape; }

  /// Arithmetic on sizes goes by the last box of data that it depends on, so a fold of it closes no cycle.
  /// That on constants alone goes with its readers if they are together.
  void find_size_sources() {
    size_source_.assign(readers_.size(), kNone);
    for (int box = 0; box < std::ssize(readers_); ++box) {
      for (const int reader : readers_[box])
        size_source_[reader] = std::max(size_source_[reader], is_on_sizes(box) ? size_source_[box] : box);
    }
    for (int box = static_cast<int>(readers_.size()); box-- > 0;) {
      if (size_source_[box] != kNone) continue;
      const Boxes& readers = readers_[box];
      const bool joins = !readers.empty() && std::ranges::all_of(readers, [&](int reader) {
        return is_on_sizes(reader) && size_source_[reader] == size_source_[readers[0]];
      });
      if (joins) size_source_[box] = size_source_[readers[0]];
    }
  }

  static Members loose(const Boxes& boxes) {
    Members members;
    for (const int box : boxes) members.push_back({box});
    return members;
  }

  /// `whole` is the number of boxes in the group that the result goes into.
  Members by_scope(const Boxes& boxes, size_t depth, size_t whole) const {
    Members members;
    std::map<std::string_view, Boxes> scopes;
    for (const int box : boxes) {
      if (depth < scopes_[box].size()) {
        scopes[scopes_[box][depth]].push_back(box);
      } else {
        members.push_back({box});
      }
    }
    std::map<std::string, int> alike;
    for (const auto& [name, inside] : scopes)
      alike[without_digits(name)] += inside.size() >= kSmallestBlock ? 1 : 0;
    for (const auto& [name, inside] : scopes) {
      const bool repeats = inside.size() >= kSmallestBlock && alike[without_digits(name)] > 1;
      const bool is_most = !repeats && 3 * inside.size() > 2 * whole;
      const bool is_small = inside.size() <= kFewBoxes && !is_most;
      Members inner = is_small ? loose(inside) : by_scope(inside, depth + 1, is_most ? whole : inside.size());
      if (is_most || (!repeats && inner.size() <= kLargestOpenScope)) {
        append(members, std::move(inner));
      } else {
        members.push_back({inside[0], std::string(name), by_structure(std::move(inner))});
      }
    }
    std::ranges::sort(members, {}, &Member::box);
    return members;
  }

  /// For each place in the list, how many of the boxes before it are read from there on.
  std::vector<int> crossings(const Members& members) const {
    std::unordered_map<int, size_t> places;
    for (size_t i = 0; i < members.size(); ++i) places[members[i].box] = i;
    std::vector<int> counts(members.size() + 1);
    for (size_t i = 0; i < members.size(); ++i) {
      size_t last = i;
      for (const int reader : readers_[members[i].box]) {
        if (const auto found = places.find(reader); found != places.end())
          last = std::max(last, found->second);
      }
      ++counts[i + 1];
      --counts[last + 1];
    }
    std::partial_sum(counts.begin(), counts.end(), counts.begin());
    return counts;
  }

  Members by_structure(Members members) const {
    if (members.size() > kFewBoxes) members = by_repeats(std::move(members));
    while (members.size() > kManyBoxes) members = in_parts(std::move(members));
    return members;
  }

  Members by_repeats(Members members) const {
    std::unordered_map<std::string_view, int> types;
    std::vector<int> symbols;
    for (const Member& member : members) {
      const Box& box = diagram_.boxes[member.box];
      symbols.push_back(member.is_block() || box.is_port()
                            ? -1 - member.box
                            : types.emplace(box.title, types.size()).first->second);
    }
    Members folded;
    size_t done = 0;
    int blocks = 0;
    for (const Repeat& repeat : find_repeats(symbols, crossings(members))) {
      // A fold for each short phrase would hide little and make the rest harder to follow.
      if (repeat.period < kSmallestBlock || repeat.period * repeat.count < kLargestOpenScope) continue;
      append(folded, slice(members, done, repeat.start - done));
      for (done = repeat.start; done < repeat.start + repeat.count * repeat.period; done += repeat.period) {
        const int first = members[done].box;
        folded.push_back(
            {first, fmt::format("block {}", ++blocks), by_structure(slice(members, done, repeat.period))});
      }
    }
    append(folded, slice(members, done, members.size() - done));
    return folded;
  }

  /// Cuts where the fewest wires cross.
  Members in_parts(Members members) const {
    constexpr size_t kShortest = 50;
    constexpr size_t kLongest = 120;
    const auto is_inner = [&](const Member& member) {
      return member.is_block() || !diagram_.boxes[member.box].is_port();
    };
    // The inputs and outputs stay in sight unless they are what there is too much of.
    Members ports;
    if (members.size() - std::ranges::count_if(members, is_inner) <= kFewBoxes) {
      for (Member& member : std::exchange(members, {}))
        (is_inner(member) ? members : ports).push_back(std::move(member));
    }
    const std::vector<int> counts = crossings(members);
    Members parts;
    for (size_t start = 0, length = 0; start < members.size(); start += length) {
      length = members.size() - start;
      if (length > kLongest + kShortest) {
        const auto choices = std::span(counts).subspan(start + kShortest, kLongest - kShortest);
        length = kShortest + (std::ranges::min_element(choices) - choices.begin());
      }
      const int first = members[start].box;
      parts.push_back({first, fmt::format("part {}", parts.size() + 1), slice(members, start, length)});
    }
    append(parts, std::move(ports));
    return parts;
  }

  void assign(const Members& members, int group) {
    std::map<int, Boxes> on_sizes;
    for (const Member& member : members) {
      if (member.is_block()) {
        assign(member.members, diagram_.add(Group{member.title, group}));
      } else {
        diagram_.boxes[member.box].group = group;
        if (is_on_sizes(member.box)) on_sizes[size_source_[member.box]].push_back(member.box);
      }
    }
    for (const auto& [source, boxes] : on_sizes) {
      if (diagram_.boxes.size() <= kFewBoxes || boxes.size() < kSmallestBlock ||
          boxes.size() == members.size())
        continue;
      const int fold = diagram_.add(Group{.title = "sizes", .parent = group, .is_minor = true});
      for (const int box : boxes) diagram_.boxes[box].group = fold;
    }
  }

  Diagram& diagram_;
  std::vector<Boxes> readers_;
  std::vector<std::vector<std::string_view>> scopes_;
  std::vector<int> size_source_;
};

}  // namespace

void fold_blocks(Diagram& diagram) { Folder(diagram).run(); }

}  // namespace tensorgraft::draw
