#include "draw/members.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <unordered_map>

#include "core/function_ref.h"

namespace tensorgraft::draw {
namespace {

void visit_boxes(const Member& member, FunctionRef<void(int)> visit) {
  if (!member.is_block()) visit(member.box);
  for (const Member& inner : member.members) visit_boxes(inner, visit);
}

/// The least key first. Items of one key keep their order.
template <class Item, class Key>
void sort_steadily(std::vector<Item>& items, Key key) {
  std::multimap<int64_t, Item> sorted;
  for (const Item& item : items) sorted.emplace(key(item), item);
  std::ranges::transform(sorted, items.begin(), [](const auto& entry) { return entry.second; });
}

/// Appends the root to `order`, after all that it reads and that is not there yet.
void append_with_sources(size_t root, const std::vector<std::vector<size_t>>& sources,
                         std::vector<bool>& is_seen, std::vector<size_t>& order) {
  if (is_seen[root]) return;
  is_seen[root] = true;
  for (std::vector<std::pair<size_t, size_t>> path = {{root, 0}}; !path.empty();) {
    const auto [member, next] = path.back();
    if (next == sources[member].size()) {
      order.push_back(member);
      path.pop_back();
      continue;
    }
    ++path.back().second;
    if (const size_t source = sources[member][next]; !is_seen[source]) {
      is_seen[source] = true;
      path.emplace_back(source, 0);
    }
  }
}

}  // namespace

size_t Member::boxes() const {
  size_t count = 0;
  visit_boxes(*this, [&](int) { ++count; });
  return count;
}

Member block_of(Group group, Members members, std::string kind) {
  const int first = members.front().box;
  return {first, std::move(group), std::move(members), std::move(kind)};
}

Members take_members(Members& members, size_t start, size_t end) {
  const auto first = std::make_move_iterator(members.begin());
  return {first + static_cast<ptrdiff_t>(start), first + static_cast<ptrdiff_t>(end)};
}

void append_members(Members& members, Members more) { std::ranges::move(more, std::back_inserter(members)); }

std::vector<std::string_view> scopes_of(std::string_view name) {
  constexpr size_t kDeepestScope = 16;
  std::vector<std::string_view> scopes;
  const size_t end = name.rfind('/');
  for (size_t start = 0, at = 0; end != std::string_view::npos && at <= end && scopes.size() < kDeepestScope;
       ++at) {
    if (name[at] != '/' && (name[at] != '.' || (name[at + 1] >= '0' && name[at + 1] <= '9'))) continue;
    scopes.push_back(name.substr(start, at - start));
    start = at + 1;
  }
  return scopes;
}

Wiring::Wiring(const Diagram& diagram) : diagram_(diagram), sources_(diagram.boxes.size()) {
  for (const Wire& wire : diagram.wires) {
    int reader = wire.operand == kNone ? kNone : wire.to;
    while (reader != kNone && box(reader).group != box(wire.from).group)
      reader = diagram.groups[box(reader).group].owner;
    if (reader != kNone) sources_[reader].push_back(wire.from);
  }
  measure_depths();
}

void Wiring::measure_depths() {
  const int count = static_cast<int>(sources_.size());
  const auto own = [&](int index) { return box(index).role == Role::kProduct ? 1 : 0; };
  // The products that are still to come after the first and the last reader of each box.
  std::vector<int> first(count, 0);
  std::vector<int> last(count, count);
  std::vector<int> readers(count, 0);
  for (int reader = count; reader-- > 0;) {
    for (const int source : sources_[reader]) {
      first[source] = std::max(first[source], first[reader] + own(reader));
      last[source] = std::min(last[source], first[reader] + own(reader));
      ++readers[source];
    }
  }
  const int longest = count == 0 ? 0 : std::ranges::max(first);
  depths_.assign(count, 0);
  is_shared_.assign(count, false);
  for (int index = 0; index < count; ++index) {
    is_shared_[index] = readers[index] > 2 && 2 * (first[index] - last[index]) > longest;
    for (const int source : sources_[index])
      depths_[index] = std::max(depths_[index], is_shared_[source] ? 0 : depths_[source]);
    depths_[index] += own(index);
  }
}

std::vector<std::vector<size_t>> Wiring::sources_among(const Members& members) const {
  std::unordered_map<int, size_t> places;
  for (size_t i = 0; i < members.size(); ++i) visit_boxes(members[i], [&](int index) { places[index] = i; });
  std::vector<std::vector<size_t>> all(members.size());
  for (size_t i = 0; i < members.size(); ++i) {
    std::vector<int> read;
    visit_boxes(members[i],
                [&](int index) { read.insert(read.end(), sources_[index].begin(), sources_[index].end()); });
    sort_steadily(read, [&](int index) { return -depths_[index]; });
    for (const int source : read) {
      const auto place = places.find(source);
      if (place != places.end() && place->second != i) all[i].push_back(place->second);
    }
  }
  return all;
}

Members Wiring::in_order(Members members) const {
  const std::vector<std::vector<size_t>> sources = sources_among(members);
  std::vector<bool> is_seen(members.size());
  std::vector<bool> is_read(members.size());
  std::vector<size_t> order;
  for (size_t i = 0; i < members.size(); ++i) {
    for (const size_t source : sources[i]) is_read[source] = true;
    if (!members[i].is_block() && is_shared_[members[i].box]) append_with_sources(i, sources, is_seen, order);
  }
  // The ends of the longest paths go first, and anything on a cycle of blocks last.
  std::vector<int> depths(members.size(), -1);
  for (size_t i = 0; i < members.size(); ++i) {
    if (!is_read[i])
      visit_boxes(members[i], [&](int index) { depths[i] = std::max(depths[i], depths_[index]); });
  }
  std::vector<size_t> ends(members.size());
  std::iota(ends.begin(), ends.end(), 0);
  sort_steadily(ends, [&](size_t i) { return -depths[i]; });

  std::vector<size_t> keys(members.size());
  for (size_t i = 0; i < order.size(); ++i) keys[order[i]] = i;
  for (const size_t end : ends) {
    const size_t start = order.size();
    append_with_sources(end, sources, is_seen, order);
    const auto added = std::span(order).subspan(start);
    // A short branch, such as one to a layer's cache, stays with what it reads.
    size_t key = 0;
    for (const size_t member : added) {
      for (const size_t source : sources[member]) key = std::max(key, keys[source]);
    }
    for (size_t i = 0; i < added.size(); ++i)
      keys[added[i]] = added.size() < kSmallestBlock && key > 0 ? key : start + i;
  }
  sort_steadily(order, [&](size_t i) { return keys[i]; });
  Members ordered;
  for (const size_t i : order) ordered.push_back(std::move(members[i]));
  return ordered;
}

std::vector<int> Wiring::crossings(const Members& members) const {
  const std::vector<std::vector<size_t>> sources = sources_among(members);
  std::vector<size_t> last(members.size());
  for (size_t i = 0; i < members.size(); ++i) {
    for (const size_t source : sources[i]) last[source] = i;
  }
  std::vector<int> counts(members.size() + 1);
  for (size_t i = 0; i < members.size(); ++i) {
    const bool is_on_sizes =
        members[i].is_block() ? members[i].group.is_minor : box(members[i].box).role == Role::kShape;
    if (last[i] <= i || is_on_sizes) continue;
    ++counts[i + 1];
    --counts[last[i] + 1];
  }
  std::partial_sum(counts.begin(), counts.end(), counts.begin());
  return counts;
}

}  // namespace tensorgraft::draw
