#include "draw/layers.h"

#include <algorithm>
#include <map>
#include <set>
#include <unordered_map>

#include "core/fail.h"
#include "draw/repeats.h"

namespace tensorgraft::draw {
namespace {

/// Finds repeats by the products alone, where there are some. Exporters merge or drop what lies between
/// them, so the first layer's other nodes often differ from the rest's.
class LayerFinder {
 public:
  LayerFinder(const Wiring& wiring, const Members& members)
      : wiring_(wiring), members_(members), crossings_(wiring.crossings(members)) {
    const auto is_product = [&](const Member& member) { return role_of(member) == Role::kProduct; };
    const bool has_products =
        std::cmp_greater_equal(std::ranges::count_if(members, is_product), kSmallestBlock);
    std::unordered_map<std::string, int> numbers;
    for (size_t i = 0; i < members.size(); ++i) {
      const Member& member = members[i];
      if (!member.is_block() && (has_products ? !is_product(member) : role_of(member) == Role::kShape))
        continue;
      marks_.push_back(i);
      symbols_.push_back(member.is_block()
                             ? -1 - member.box
                             : numbers.emplace(signature(member.box), numbers.size()).first->second);
    }
  }

  /// For each repeat, the place where each copy starts and then the end of the last.
  std::vector<std::vector<size_t>> find() const {
    std::vector<int> costs;
    for (size_t mark = 0; mark <= marks_.size(); ++mark) costs.push_back(crossings_[cut_before(mark)]);
    std::vector<std::vector<size_t>> all;
    size_t done = 0;
    for (const Repeat& repeat : find_repeats(symbols_, costs)) {
      std::vector<size_t> cuts = cuts_of(repeat, done);
      // A fold for each short phrase would hide little and make the rest harder to follow.
      const size_t length = cuts.back() - cuts.front();
      if (length < kSmallestBlock * std::max<size_t>(repeat.count, 3)) continue;
      done = cuts.back();
      all.push_back(std::move(cuts));
    }
    return all;
  }

 private:
  Role role_of(const Member& member) const {
    return member.is_block() ? Role::kOther : wiring_.box(member.box).role;
  }

  /// The operator and the shapes of its weights, which may be cast, transposed or dequantised on the way.
  std::string signature(int index) const {
    const Box& box = wiring_.box(index);
    std::string text = box.title + box.weight_shapes;
    for (int source : wiring_.sources(index)) {
      for (size_t hops = 0; hops < kSmallestBlock && wiring_.sources(source).size() == 1; ++hops)
        source = wiring_.sources(source)[0];
      if (wiring_.sources(source).empty()) text += wiring_.box(source).weight_shapes;
    }
    return text;
  }

  size_t after_previous(size_t mark) const { return mark == 0 ? 0 : marks_[mark - 1] + 1; }
  size_t place_of(size_t mark) const { return mark < marks_.size() ? marks_[mark] : members_.size(); }

  /// The last place since the previous mark at which the fewest wires cross.
  size_t cut_before(size_t mark) const {
    size_t best = after_previous(mark);
    for (size_t place = best; place <= place_of(mark); ++place) {
      const bool follows_data = place == 0 || role_of(members_[place - 1]) != Role::kShape;
      if (crossings_[place] < crossings_[best] || (crossings_[place] == crossings_[best] && follows_data))
        best = place;
    }
    return best;
  }

  bool is_data(size_t place) const { return role_of(members_[place]) != Role::kShape; }

  size_t count_data(size_t start, size_t end) const {
    size_t count = 0;
    for (size_t place = start; place < end; ++place) count += is_data(place) ? 1 : 0;
    return count;
  }

  /// The first copy starts as far ahead of its first mark as the second, and the last ends as the first.
  std::vector<size_t> cuts_of(const Repeat& repeat, size_t earliest) const {
    const size_t second = repeat.start + repeat.period;
    const size_t end = repeat.start + repeat.count * repeat.period;
    std::vector<size_t> cuts = {marks_[repeat.start]};
    for (size_t mark = second; mark < end; mark += repeat.period) cuts.push_back(cut_before(mark));
    earliest = std::max(earliest, after_previous(repeat.start));
    for (size_t left = count_data(cuts[1], marks_[second]); left > 0 && cuts[0] > earliest;)
      left -= is_data(--cuts[0]) ? 1 : 0;
    size_t last = after_previous(end);
    for (size_t left = count_data(after_previous(second), cuts[1]); left > 0 && last < place_of(end);)
      left -= is_data(last++) ? 1 : 0;
    cuts.push_back(last);
    return cuts;
  }

  const Wiring& wiring_;
  const Members& members_;
  std::vector<int> crossings_;
  std::vector<size_t> marks_;  ///< The places of the members that are compared.
  std::vector<int> symbols_;
};

/// Weights keep their names where nodes lose theirs: "layers.3" if most are like "model.layers.3.mlp.weight".
std::string title_by_weights(const Wiring& wiring, std::span<const Member> members) {
  std::map<std::string, size_t> votes;
  size_t all = 0;
  for (const Member& member : members) {
    for (const std::string& weight : wiring.box(member.box).weight_names) {
      const size_t last = weight.find_last_of("./");
      if (last == std::string::npos) continue;
      const std::string path = weight.substr(0, last) + "/";
      for (const std::string_view scope : scopes_of(path)) {
        if (scope.find_first_of("0123456789") == std::string_view::npos) continue;
        ++votes[std::string(scope)];
        ++all;
        break;
      }
    }
  }
  const auto most = std::ranges::max_element(votes, {}, [](const auto& vote) { return vote.second; });
  return all > 1 && 2 * most->second > all ? most->first : "";
}

}  // namespace

Members fold_layers(const Wiring& wiring, Members members, FunctionRef<Members(Members)> arrange) {
  const std::vector<std::vector<size_t>> repeats = LayerFinder(wiring, members).find();
  Members folded;
  size_t done = 0;
  int unnamed = 0;
  for (const std::vector<size_t>& cuts : repeats) {
    append_members(folded, take_members(members, done, cuts.front()));
    std::vector<std::string> titles;
    for (size_t i = 0; i + 1 < cuts.size(); ++i)
      titles.push_back(title_by_weights(wiring, std::span(members).subspan(cuts[i], cuts[i + 1] - cuts[i])));
    const std::set<std::string> distinct(titles.begin(), titles.end());
    const bool has_titles = distinct.size() == titles.size() && !distinct.contains("");
    for (size_t i = 0; i < titles.size(); ++i) {
      folded.push_back(block_of({has_titles ? titles[i] : fmt::format("block {}", ++unnamed)},
                                arrange(take_members(members, cuts[i], cuts[i + 1])),
                                fmt::format("/{}", cuts.front())));
    }
    done = cuts.back();
  }
  append_members(folded, take_members(members, done, members.size()));
  return folded;
}

Members stack_layers(Members members, FunctionRef<Members(Members)> arrange) {
  Members folded;
  for (size_t start = 0, end = 0; start < members.size(); start = end) {
    end = start + 1;
    size_t layers = 1;
    const std::string& kind = members[start].kind;
    // Between two layers may lie as much as one of them holds.
    size_t room = kind.empty() ? 0 : members[start].boxes();
    for (size_t next = end; room > 0 && next < members.size(); ++next) {
      const size_t boxes = members[next].boxes();
      room = members[next].kind == kind ? boxes : room - std::min(room, boxes);
      if (members[next].kind != kind) continue;
      ++layers;
      end = next + 1;
    }
    const bool is_stack = layers > 2 || end - start == 2;
    if (!is_stack) end = start + 1;
    Members taken = take_members(members, start, end);
    if (!is_stack) {
      append_members(folded, std::move(taken));
    } else {
      Group group = stack_group(taken);
      folded.push_back(block_of(std::move(group), arrange(std::move(taken))));
    }
  }
  return folded;
}

Group stack_group(const Members& members) {
  std::vector<size_t> sizes;
  for (const Member& member : members) {
    if (member.kind == members.front().kind) sizes.push_back(member.boxes());
  }
  const auto [least, most] = std::ranges::minmax(sizes);
  return {.title = fmt::format("{} to {}", members.front().group.title, members.back().group.title),
          .repeats = least == most ? fmt::format("{} × {} nodes", sizes.size(), most)
                                   : fmt::format("{} × {} to {} nodes", sizes.size(), least, most)};
}

}  // namespace tensorgraft::draw
