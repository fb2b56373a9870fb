#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "ir/node.h"
#include "ops/op.h"

namespace tensorgraft {

/// The record of an operator whose inputs may be updated in place, and whose functions have
/// state. It can be added while graphs run, and is never removed.
///
/// A node's outputs are the results and then the new value of each updated input. `compute` finds the old
/// value there already.
class NamedOp : public Op {
 public:
  enum class Use { kRead, kOptional, kUpdated };

  NamedOp(std::string_view type, std::string_view domain) : Op(type, domain) {}

  void add_input(std::string name, Use use);

  size_t result_count() const { return declared_results.value_or(updated.empty() ? 1 : 0); }
  /// The output that holds the new value of an input. Throws unless that is updated.
  size_t output_of(size_t input) const;
  /// "domain::type"
  std::string full_name() const { return domain.empty() ? type : domain + "::" + type; }

  std::vector<size_t> updated;
  std::optional<size_t> declared_results;
  /// If empty, each result has the type and shape of the first input.
  std::function<void(Inference&)> infer_results;
  std::function<void(KernelCall&)> compute;
  /// Whether it is one of ours, which is listed with the others and cannot be replaced.
  bool is_built_in = false;
};

/// Adds all the records, or throws and adds none. With `replace`, one may hide a user's record of its name.
void add_named_ops(std::vector<NamedOp> records, bool replace = false);

/// The record of that name that is in force at that version of its domain, or null.
const NamedOp* find_named_op(std::string_view type, std::string_view domain, int version = INT_MAX);
/// The newest record of that name. Throws if there is none.
const NamedOp& named_op(std::string_view type, std::string_view domain);

std::vector<const Op*> built_in_named_ops();

}  // namespace tensorgraft
