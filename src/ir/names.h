#pragma once

#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "ir/block.h"

namespace tensorgraft {

/// Hands out names that differ from one another and from those of the enclosing pools.
class NamePool {
 public:
  explicit NamePool(const NamePool* outer = nullptr) : outer_(outer) {}

  /// Sets `slot` to `wanted` if that is free and not empty. Otherwise `settle` will fill the slot, so a
  /// made-up name never displaces one that is asked for later.
  void request(std::string& slot, const std::string& wanted, const std::string& fallback);
  void settle();

 private:
  bool claim(const std::string& name);

  const NamePool* outer_;
  std::unordered_set<std::string> taken_;
  std::vector<std::string*> waiting_;
};

/// A name for each value of one block that no value in sight shares, as a file or a listing needs. Labels
/// are kept wherever they can be, and the inputs' and outputs' come first.
class UniqueNames {
 public:
  /// `outer` holds the names of the enclosing block, if there is one.
  explicit UniqueNames(const Block& block, const UniqueNames* outer = nullptr);
  UniqueNames(const UniqueNames&) = delete;
  UniqueNames& operator=(const UniqueNames&) = delete;

  /// A capture has the name of what it stands for. Null has the empty name.
  const std::string& of(const Value* value) const;

  /// The name of an output. It differs from its value's if that is a capture, or goes by an input's name or
  /// another output's.
  const std::string& of_output(size_t index) const { return *outputs_[index]; }

 private:
  void name_outputs(const Block& block);

  const UniqueNames* outer_;
  NamePool pool_;
  std::unordered_map<const Value*, std::string> values_;
  std::unordered_map<size_t, std::string> aliases_;
  std::vector<const std::string*> outputs_;
};

}  // namespace tensorgraft
