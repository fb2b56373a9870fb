#include "draw/difference.h"

#include <algorithm>
#include <cstring>
#include <map>
#include <tuple>
#include <unordered_map>

#include "core/fail.h"
#include "core/function_ref.h"
#include "ir/text.h"

namespace tensorgraft::draw {
namespace {

bool are_same(const WeightPtr& a, const WeightPtr& b) {
  if (a == b) return true;
  if (a->dtype() != b->dtype() || a->shape() != b->shape()) return false;
  const Tensor x = a->tensor();
  const Tensor y = b->tensor();
  if (x.dtype() == DType::kString) return std::ranges::equal(x.data<std::string>(), y.data<std::string>());
  const bool is_same = x.size() == 0 || std::memcmp(x.bytes(), y.bytes(), x.byte_size()) == 0;
  a->release();
  b->release();
  return is_same;
}

bool are_same(const Attribute& a, const Attribute& b) {
  if (a.content.index() != b.content.index()) return false;
  if (const auto* weight = a.get<WeightPtr>()) return are_same(*weight, *b.get<WeightPtr>());
  if (const auto* list = a.get<Ints>()) return *list == *b.get<Ints>();
  if (const auto* list = a.get<std::vector<float>>()) return *list == *b.get<std::vector<float>>();
  if (const auto* list = a.get<std::vector<std::string>>())
    return *list == *b.get<std::vector<std::string>>();
  if (const auto* text = a.get<std::string>()) return *text == *b.get<std::string>();
  return to_text(a) == to_text(b) && a.extras == b.extras;
}

/// Marks `now` as changed, and says how, unless it has the settings of `old`.
void compare_settings(const Box& old, Box& now) {
  const auto note = [&](const std::string& name, const std::string& text) {
    now.change = Change::kChanged;
    now.details.emplace_back(name + " was", text);
  };
  const auto find = [](const Box& box, const std::string& name) {
    const auto found = std::ranges::find(box.settings, name, &Attribute::name);
    return found != box.settings.end() ? &*found : nullptr;
  };
  for (const Attribute& earlier : old.settings) {
    const Attribute* later = find(now, earlier.name);
    if (later != nullptr && are_same(earlier, *later)) continue;
    const bool reads_alike = later != nullptr && to_text(*later) == to_text(earlier);
    note(earlier.name, to_text(earlier) + (reads_alike ? " with other contents" : ""));
  }
  for (const Attribute& later : now.settings) {
    if (find(old, later.name) == nullptr) note(later.name, "not given");
  }
}

/// One of the two diagrams, and for each of its boxes the other's that is the same node.
struct Side {
  explicit Side(const Diagram& diagram)
      : diagram(diagram), partner(diagram.boxes.size(), kNone), in(partner.size()), out(partner.size()) {
    for (const Wire& wire : diagram.wires) {
      in[wire.to].push_back(&wire);
      out[wire.from].push_back(&wire);
    }
  }

  /// What must be equal for two boxes to pair at all: their kind, and the bodies around them.
  std::string kind(int index) const {
    const Box& box = diagram.boxes[index];
    std::string text = box.role == Role::kInput ? "<" : box.role == Role::kOutput ? ">" : "=" + box.title;
    for (int group = box.group; group > 0; group = diagram.groups[group].parent)
      text += "\n" + diagram.groups[group].title;
    return text + "\n";
  }

  const Diagram& diagram;
  std::vector<int> partner;
  std::vector<std::vector<const Wire*>> in;
  std::vector<std::vector<const Wire*>> out;
};

class Pairing {
 public:
  Pairing(const Diagram& before, const Diagram& after) : old(before), now(after) {
    by_name([](const Box& box) { return box.results.empty() ? "" : box.results[0]; });
    by_name([](const Box& box) { return box.is_port() ? "" : box.path; });
    for (int box = 0; box < std::ssize(now.partner); ++box) follow(box, &Side::in, &Side::out);
    for (int box = static_cast<int>(now.partner.size()); box-- > 0;) follow(box, &Side::out, &Side::in);
  }

  Side old;
  Side now;

 private:
  using Wires = std::vector<std::vector<const Wire*>> Side::*;

  void pair(int earlier, int later) {
    old.partner[earlier] = later;
    now.partner[later] = earlier;
  }

  void by_name(FunctionRef<std::string(const Box&)> name_of) {
    const auto index = [&](const Side& side) {
      std::unordered_map<std::string, int> boxes;
      for (int box = 0; box < std::ssize(side.partner); ++box) {
        const std::string name = name_of(side.diagram.boxes[box]);
        if (name.empty() || side.partner[box] != kNone) continue;
        const auto [entry, is_new] = boxes.emplace(side.kind(box) + name, box);
        if (!is_new) entry->second = kNone;
      }
      return boxes;
    };
    const auto earlier = index(old);
    for (const auto& [key, box] : index(now)) {
      const auto found = earlier.find(key);
      if (box != kNone && found != earlier.end() && found->second != kNone) pair(found->second, box);
    }
  }

  /// Pairs a box with one of its kind that is wired in the same way to the partner of a neighbour.
  void follow(int box, Wires toward, Wires back) {
    const auto other_end = [](const Wire& wire, int end) { return wire.from == end ? wire.to : wire.from; };
    for (const Wire* wire : (now.*toward)[box]) {
      const int anchor = now.partner[other_end(*wire, box)];
      if (now.partner[box] != kNone || anchor == kNone) continue;
      for (const Wire* earlier : (old.*back)[anchor]) {
        const int candidate = other_end(*earlier, anchor);
        if (old.partner[candidate] == kNone && earlier->operand == wire->operand &&
            earlier->result == wire->result && old.kind(candidate) == now.kind(box)) {
          return pair(candidate, box);
        }
      }
    }
  }
};

class Merger {
 public:
  Merger(const Diagram& before, const Diagram& after)
      : pairs_(before, after),
        before_(before),
        after_(after),
        old_(before.boxes.size()),
        now_(after.boxes.size()) {
    merged_.is_difference = true;
    merged_.groups = after.groups;
    add_boxes();
    add_groups();
    add_wires();
  }

  Diagram take() { return std::move(merged_); }

 private:
  /// A box that was removed comes after the last one before it that stayed.
  void add_boxes() {
    std::vector<std::vector<int>> removed(now_.size() + 1);
    for (int box = 0, slot = 0; box < std::ssize(old_); ++box) {
      const int partner = pairs_.old.partner[box];
      if (partner == kNone) removed[slot].push_back(box);
      if (partner != kNone) slot = partner + 1;
    }
    for (size_t slot = 0; slot < removed.size(); ++slot) {
      for (const int box : removed[slot]) {
        old_[box] = merged_.add(before_.boxes[box]);
        merged_.boxes.back().change = Change::kRemoved;
      }
      if (slot == now_.size()) break;
      now_[slot] = merged_.add(after_.boxes[slot]);
      const int partner = pairs_.now.partner[slot];
      if (partner == kNone) {
        merged_.boxes.back().change = Change::kAdded;
      } else {
        old_[partner] = now_[slot];
        compare_settings(before_.boxes[partner], merged_.boxes.back());
      }
    }
  }

  void add_groups() {
    std::map<std::pair<int, std::string>, int> bodies;
    for (int group = 1; group < std::ssize(merged_.groups); ++group) {
      Group& body = merged_.groups[group];
      body.owner = now_[body.owner];
      bodies[{body.owner, body.title}] = group;
    }
    std::vector<int> groups(before_.groups.size());
    for (size_t group = 1; group < groups.size(); ++group) {
      const Group& body = before_.groups[group];
      const auto found = bodies.find({old_[body.owner], body.title});
      groups[group] = found != bodies.end()
                          ? found->second
                          : merged_.add(Group{body.title, groups[body.parent], old_[body.owner]});
    }
    for (size_t box = 0; box < old_.size(); ++box) {
      if (pairs_.old.partner[box] == kNone) merged_.boxes[old_[box]].group = groups[before_.boxes[box].group];
    }
  }

  void add_wires() {
    std::map<std::tuple<int, int, int, int>, size_t> places;
    for (Wire wire : after_.wires) {
      wire.from = now_[wire.from];
      wire.to = now_[wire.to];
      wire.change = Change::kAdded;
      places[{wire.from, wire.to, wire.result, wire.operand}] = merged_.wires.size();
      merged_.wires.push_back(std::move(wire));
    }
    for (Wire wire : before_.wires) {
      wire.from = old_[wire.from];
      wire.to = old_[wire.to];
      wire.change = Change::kRemoved;
      const auto found = places.find({wire.from, wire.to, wire.result, wire.operand});
      if (found == places.end()) {
        note_rewiring(wire);
        merged_.wires.push_back(std::move(wire));
        continue;
      }
      Wire& kept = merged_.wires[found->second];
      kept.change = kept.type == wire.type ? Change::kSame : Change::kChanged;
      if (kept.type != wire.type) kept.type = fmt::format("{} → {}", wire.type, kept.type);
    }
  }

  /// Where both ends of a lost wire stay, no added or removed box would show the change.
  void note_rewiring(const Wire& lost) {
    Box& reader = merged_.boxes[lost.to];
    if (reader.change == Change::kRemoved || merged_.boxes[lost.from].change == Change::kRemoved) return;
    reader.change = Change::kChanged;
    reader.details.emplace_back(fmt::format("input {} was", lost.operand), merged_.boxes[lost.from].name);
  }

  Pairing pairs_;
  const Diagram& before_;
  const Diagram& after_;
  /// Where each side's boxes are in the merged diagram.
  std::vector<int> old_;
  std::vector<int> now_;
  Diagram merged_;
};

}  // namespace

Diagram difference(const Diagram& before, const Diagram& after) { return Merger(before, after).take(); }

}  // namespace tensorgraft::draw
