#pragma once

#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "ir/block.h"

namespace tensorgraft {

/// Finds the parts of a graph by name, at any depth. It is filled at the first question. From then on it must
/// be told of each part that gets a name, but not of one that loses it or is erased.
class NameIndex {
 public:
  explicit NameIndex(const Block& main) : main_(main) {}

  /// Those of `block`, or if that is null of every body. A capture has no name of its own.
  Values values(const Block* block, const std::string& name);
  /// The same by `Node::label`.
  std::vector<Node*> nodes(const Block* block, const std::string& label);
  /// The nodes of bodies that have this `Node::path`.
  std::vector<Node*> nodes_at(const std::string& path);
  /// The positions of the block's outputs of this name, in order.
  std::vector<size_t> outputs(const Block& block, const std::string& name);

  /// Whether an output or a value other than `except` has the name, in the block or in one that encloses it.
  bool is_taken(const Block& block, const std::string& name, const Value* except = nullptr);
  /// Throws if it is.
  void check_is_free(const Block& block, const std::string& name, const Value* except = nullptr);
  /// `stem`, with a number if that is taken.
  std::string free_name(const Block& block, const std::string& stem);

  void rename(Value& value, std::string name);
  /// Returns the value.
  Value* note(Value* value);
  /// With its results and all that is in its bodies.
  void note(Node& node);
  void note_output(const Block& block, size_t index);

 private:
  using Key = std::pair<const Block*, std::string>;
  struct Hash {
    size_t operator()(const Key& key) const {
      return std::hash<const Block*>()(key.first) ^ std::hash<std::string>()(key.second);
    }
  };
  template <class Part>
  using Table = std::unordered_map<Key, std::vector<Part*>, Hash>;

  void fill();
  void note_block(const Block& block);

  const Block& main_;
  bool is_filled_ = false;
  Table<Value> values_;
  Table<Node> nodes_;
  Table<Node> paths_;
  Table<Value> outputs_;  ///< The value behind the port, as positions shift.
  std::unordered_map<Key, int, Hash> last_numbers_;
};

}  // namespace tensorgraft
