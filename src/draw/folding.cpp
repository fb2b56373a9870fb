#include "draw/folding.h"

#include <algorithm>
#include <map>
#include <optional>
#include <utility>

#include "draw/layers.h"
#include "draw/members.h"
#include "draw/parts.h"

namespace tensorgraft::draw {
namespace {

/// A scope that does not repeat is worth a fold only past so many members.
constexpr size_t kLargestOpenScope = 16;
/// The members of a first view, apart from its inputs and outputs. More would take much scrolling.
constexpr size_t kFirstView = 12;

using Boxes = std::vector<int>;

/// When a sheet's members are folded: into layers and stacks past the first, and into parts past the second.
struct Crowding {
  size_t for_layers;
  size_t for_parts;
};
/// Cutting a layer into parts hides more than it helps, until the layer is very long.
constexpr Crowding kInnerSheet = {kFewBoxes, 2 * kFewBoxes};

std::string without_digits(std::string_view name) {
  std::string stem(name);
  std::erase_if(stem, [](char c) { return c >= '0' && c <= '9'; });
  return stem;
}

class Folder {
 public:
  Folder(Diagram& diagram, bool starts_folded)
      : diagram_(diagram), starts_folded_(starts_folded), wiring_(diagram), readers_(diagram.boxes.size()) {
    for (const Wire& wire : diagram.wires) readers_[wire.from].push_back(wire.to);
    for (const Box& box : diagram.boxes) scopes_.push_back(scopes_of(box.scope));
    fill_gaps();
    adopt_scopes();
    find_size_sources();
    find_weight_chains();
  }

  void run() {
    std::vector<Boxes> contents(diagram_.groups.size());
    std::vector<Members> sheets;
    for (int box = 0; box < std::ssize(diagram_.boxes); ++box)
      contents[diagram_.boxes[box].group].push_back(box);
    for (Boxes& boxes : contents) {
      const bool is_first_view = starts_folded_ && (sheets.empty() || boxes.size() > kFewBoxes);
      Members ports = fold_ports(boxes, Role::kInput);
      append_members(ports, fold_ports(boxes, Role::kOutput));
      Members members =
          boxes.size() <= kFewBoxes
              ? loose(boxes)
              : by_scope(boxes, 0, boxes.size(), is_first_view ? kSmallestBlock - 1 : kLargestOpenScope);
      const Crowding crowding = is_first_view    ? Crowding{kFirstView, kFirstView}
                                : starts_folded_ ? kInnerSheet
                                                 : Crowding{kFewBoxes, kManyBoxes};
      append_members(sheets.emplace_back(arranged(std::move(members), crowding)), std::move(ports));
    }
    for (int group = 0; group < std::ssize(sheets); ++group) assign(sheets[group], group);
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

  /// A node that has no scope and reads only constants joins the scope that all its readers are in. One that
  /// joins two values, as a residual does, joins the scope that both are in.
  void adopt_scopes() {
    for (int box = 0; box < std::ssize(scopes_); ++box) {
      const Boxes& sources = wiring_.sources(box);
      if (sources.size() < 2 || diagram_.boxes[box].scope.find('/') != std::string::npos) continue;
      std::vector<std::string_view> scopes = scopes_[sources[0]];
      for (const int source : sources)
        scopes.erase(std::ranges::mismatch(scopes, scopes_[source]).in1, scopes.end());
      if (scopes.size() > scopes_[box].size()) scopes_[box] = std::move(scopes);
    }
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

  /// Nodes that only prepare one weight, as a Cast and a Transpose may, go by the last of them.
  void find_weight_chains() {
    std::vector<bool> is_constant(readers_.size());
    for (int box = 0; box < std::ssize(readers_); ++box) {
      const Role role = diagram_.boxes[box].role;
      is_constant[box] =
          (role == Role::kElementwise || role == Role::kMovement || role == Role::kOther) &&
          std::ranges::all_of(wiring_.sources(box), [&](int source) { return is_constant[source]; });
    }
    weight_end_.assign(readers_.size(), kNone);
    for (int box = static_cast<int>(readers_.size()); box-- > 0;) {
      if (!is_constant[box]) continue;
      const Boxes& readers = readers_[box];
      weight_end_[box] =
          readers.size() == 1 && weight_end_[readers[0]] != kNone ? weight_end_[readers[0]] : box;
    }
  }

  static Members loose(const Boxes& boxes) {
    Members members;
    for (const int box : boxes) members.push_back({box});
    return members;
  }

  /// `whole` is the number of boxes in the group that the result goes into. A scope that does not repeat
  /// stays open up to `largest_open` members.
  Members by_scope(const Boxes& boxes, size_t depth, size_t whole, size_t largest_open) const {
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
      Members inner = is_small ? loose(inside)
                               : by_scope(inside, depth + 1, is_most ? whole : inside.size(),
                                          is_most ? largest_open : kLargestOpenScope);
      if (is_most || (!repeats && inner.size() <= largest_open)) {
        append_members(members, std::move(inner));
      } else {
        members.push_back(block_of({std::string(name)}, arranged(std::move(inner), kInnerSheet),
                                   repeats ? without_digits(name) + "#" : ""));
        members.back().box = inside[0];
      }
    }
    std::ranges::sort(members, {}, &Member::box);
    return members;
  }

  /// Takes the inputs or the outputs out of `boxes`. Those that differ only after a number, as a KV cache's
  /// do, share a block, and so do the others if they are many.
  Members fold_ports(Boxes& boxes, Role role) const {
    std::map<std::string, Boxes> families;
    std::erase_if(boxes, [&](int box) {
      const std::string& title = diagram_.boxes[box].title;
      if (diagram_.boxes[box].role != role) return false;
      families[title.substr(0, title.find_first_of("0123456789"))].push_back(box);
      return true;
    });
    Members blocks;
    Boxes others;
    for (const auto& [stem, family] : families) {
      if (starts_folded_ && family.size() >= kSmallestBlock) {
        blocks.push_back(block_of({stem + "*"}, in_parts(loose(family), kInnerSheet)));
      } else {
        others.insert(others.end(), family.begin(), family.end());
      }
    }
    append_members(blocks, loose(others));
    if (!starts_folded_ || blocks.size() <= kFirstView / 2) return blocks;
    return {
        block_of({role == Role::kInput ? "inputs" : "outputs"}, in_parts(std::move(blocks), kInnerSheet))};
  }

  /// Whether it is on sizes, and the box that it goes by.
  using MinorKey = std::pair<bool, int>;

  std::optional<MinorKey> minor_key(const Member& member) const {
    if (member.is_block()) return std::nullopt;
    if (is_on_sizes(member.box)) return MinorKey(true, size_source_[member.box]);
    if (starts_folded_ && weight_end_[member.box] != kNone) return MinorKey(false, weight_end_[member.box]);
    return std::nullopt;
  }

  /// The arithmetic on one value's sizes, and the preparing of one weight, where there is enough for a block.
  std::map<MinorKey, Boxes> minor_blocks(const Members& members) const {
    std::map<MinorKey, Boxes> blocks;
    for (const Member& member : members) {
      if (const std::optional<MinorKey> key = minor_key(member)) blocks[*key].push_back(member.box);
    }
    std::erase_if(blocks, [&](const auto& block) {
      const auto& [key, boxes] = block;
      return diagram_.boxes.size() <= kFewBoxes || boxes.size() < (key.first ? kSmallestBlock : 2) ||
             boxes.size() == members.size();
    });
    return blocks;
  }

  Members fold_minor(Members members) const {
    const std::map<MinorKey, Boxes> blocks = minor_blocks(members);
    std::erase_if(members, [&](const Member& member) {
      const std::optional<MinorKey> key = minor_key(member);
      return key && blocks.contains(*key);
    });
    for (const auto& [key, boxes] : blocks) {
      members.push_back(block_of({.title = key.first ? "sizes" : "weight", .is_minor = true},
                                 in_parts(loose(boxes), {0, kManyBoxes})));
    }
    return members;
  }

  Members in_parts(Members members, Crowding crowding) const {
    if (members.size() <= crowding.for_parts) return members;
    return fold_parts(wiring_, std::move(members), kFirstView,
                      [&](Members inside) { return in_parts(std::move(inside), kInnerSheet); });
  }

  Members arranged(Members members, Crowding crowding) const {
    size_t shown = members.size();
    for (const auto& [key, boxes] : minor_blocks(members)) shown -= boxes.size() - 1;
    if (shown <= crowding.for_layers) return fold_minor(std::move(members));
    members = fold_layers(wiring_, wiring_.in_order(std::move(members)),
                          [&](Members inside) { return arranged(std::move(inside), kInnerSheet); });
    members = wiring_.in_order(fold_minor(std::move(members)));
    if (starts_folded_ && members.size() > crowding.for_layers) {
      members = stack_layers(std::move(members),
                             [&](Members inside) { return in_parts(std::move(inside), kInnerSheet); });
    }
    return in_parts(std::move(members), crowding);
  }

  void assign(const Members& members, int group) {
    for (const Member& member : members) {
      if (!member.is_block()) {
        diagram_.boxes[member.box].group = group;
        continue;
      }
      Group block = member.group;
      block.parent = group;
      assign(member.members, diagram_.add(std::move(block)));
    }
  }

  Diagram& diagram_;
  bool starts_folded_;
  Wiring wiring_;
  std::vector<Boxes> readers_;
  std::vector<std::vector<std::string_view>> scopes_;
  std::vector<int> size_source_;
  std::vector<int> weight_end_;
};

}  // namespace

void fold_blocks(Diagram& diagram, bool starts_folded) { Folder(diagram, starts_folded).run(); }

}  // namespace tensorgraft::draw
