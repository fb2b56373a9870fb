#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "ir/model.h"
#include "tensorgraft/builder.h"

namespace tensorgraft {

/// The graph that the first value among the arguments belongs to. `what` names the call if there is none.
const Graph& graph_of(std::string_view what, const Arguments& arguments);

/// What one call of the builder adds to a graph. All of it is taken out again unless the call gets as far
/// as `keep`. It holds the graph's lock.
class Draft {
 public:
  /// The arguments decide which block the nodes go in.
  Draft(Graph graph, const Arguments& arguments);
  Draft(std::string_view what, const Arguments& arguments);
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;
  ~Draft();

  const Graph& graph() const { return graph_; }
  Block& block() const { return *block_; }

  /// `arguments` are in the order of the operator's newest version. For Split, no `outputs` means as many as
  /// its arguments ask for.
  std::vector<ValueRef> add(const std::string& type, Arguments arguments, AttributeMap attributes,
                            size_t outputs, const std::string& domain = "");
  ValueRef operator()(const std::string& type, const Arguments& arguments,
                      const AttributeMap& attributes = {});

  /// The two halves of `add`, for an operator whose bodies are built in between.
  Node& start(const std::string& type, const std::string& domain = "");
  std::vector<ValueRef> finish(Node& node, size_t outputs);

  /// The argument as a value of the block; null if it is left out. `dtype` is for a literal.
  Value* place(const Argument& argument, DType dtype = DType::kUndefined);
  ValueRef value(const Argument& argument, DType dtype = DType::kUndefined);

  /// Runs a user's callback. What it builds goes in this draft's block and becomes part of the draft.
  void adopt(FunctionRef<void()> callback);

  template <class Result>
  Result keep(Result result) {
    commit();
    return result;
  }
  void commit();

 private:
  void undo();

  Graph graph_;
  ModelLock lock_;
  Block* block_;
  std::vector<Node*> nodes_;
  Values constants_;
  bool is_kept_ = false;
};

}  // namespace tensorgraft
