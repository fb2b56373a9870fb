#pragma once

// The tree that folding builds, before it becomes a diagram's groups.

#include <string_view>
#include <vector>

#include "draw/diagram.h"

namespace tensorgraft::draw {

/// Fewer members than this are not worth a fold.
inline constexpr size_t kSmallestBlock = 4;

/// A member of a sheet: one box, or a block of members.
struct Member {
  int box = kNone;  ///< For a block, its first.
  Group group{};    ///< What a block becomes.
  std::vector<Member> members{};
  std::string kind{};  ///< Blocks of one kind are repeats of each other. It may be empty.

  bool is_block() const { return !members.empty(); }
  /// At every depth.
  size_t boxes() const;
};
using Members = std::vector<Member>;

/// There is at least one member.
Member block_of(Group group, Members members, std::string kind = "");
/// Moves these members out.
Members take_members(Members& members, size_t start, size_t end);
void append_members(Members& members, Members more);

/// "encoder", "layer.3" and "dense" of "encoder/layer.3.dense/MatMul". A number stays with its name.
std::vector<std::string_view> scopes_of(std::string_view name);

/// How the members of one sheet read each other.
class Wiring {
 public:
  explicit Wiring(const Diagram& diagram);

  const Box& box(int index) const { return diagram_.boxes[index]; }
  const std::vector<int>& sources(int box) const { return sources_[box]; }

  /// Puts each member just ahead of its first reader, and what all the layers read ahead of them all. So
  /// repeated layers come one after another, in whatever order the file has their nodes.
  Members in_order(Members members) const;

  /// For each place in the list, how many of the members before it are read from there on. Arithmetic on
  /// sizes does not count.
  std::vector<int> crossings(const Members& members) const;

 private:
  void measure_depths();
  /// For each member, the places of those that it reads, the one with the most products behind it first.
  std::vector<std::vector<size_t>> sources_among(const Members& members) const;

  const Diagram& diagram_;
  /// What a body reads counts as read by its owner.
  std::vector<std::vector<int>> sources_;
  std::vector<int> depths_;      ///< The most products on a path to each box.
  std::vector<bool> is_shared_;  ///< Whether it is read all along the model, as a mask is.
};

}  // namespace tensorgraft::draw
