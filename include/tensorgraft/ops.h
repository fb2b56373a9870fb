#pragma once

// A function for each of ONNX's operators. It adds a node to the graph that its arguments belong to, so at
// least one must be a value. A lone required attribute is a parameter, and the others are in an options
// struct, where a field that is left empty means the operator's default.

#include <functional>
#include <variant>
#include <vector>

#include "tensorgraft/builder.h"
#include "tensorgraft/ops/all.h"

namespace tensorgraft {
namespace ops {

using Results = std::vector<ValueRef>;

// Each body is called once, to build a subgraph, and may capture any value that is in sight.

/// The results of one branch or the other. Both must give the same number, of the same element types.
Results if_(const ValueRef& condition, const std::function<Arguments()>& then_branch,
            const std::function<Arguments()>& else_branch);

struct LoopOptions {
  Argument trips{};  ///< The most trips to make.
  /// Asked of the states before each trip. It is called twice: for the first trip, and for the others.
  std::function<ValueRef(const Results& states)> while_{};
};
/// `body` returns the next states, and then any values to stack over the trips. The results are the last
/// states and the stacks. While it is built, the states have the shapes of the first trip.
Results loop(const std::function<Arguments(const ValueRef& trip, const Results& states)>& body,
             const Arguments& states, const LoopOptions& options);

/// Like `loop`, with a trip for each position along the first axis of `inputs`.
Results scan(const std::function<Arguments(const Results& states, const Results& rows)>& body,
             const Arguments& states, const Arguments& inputs);

/// Sequences of what `body` gives for each tensor of the input sequences. Other inputs are passed whole.
Results sequence_map(const std::function<Arguments(const Results& items)>& body, const Arguments& inputs);

/// Python's `start:stop:step`. A bound is an integer or a value that holds one.
struct Slice {
  Argument start{};
  Argument stop{};
  int64_t step = 1;
};
struct NewAxis {};
struct Ellipsis {};
using Index = std::variant<Argument, Slice, NewAxis, Ellipsis>;

/// NumPy's `x[...]`, with at most one array among the indices: of integers, or a mask of one axis.
ValueRef index(const ValueRef& x, const std::vector<Index>& indices);

}  // namespace ops

// `/` truncates integers, as C++ does. `==` compares handles: for elements, use `ops::equal`.
#define TENSORGRAFT_OPERATOR(symbol, function)                                                          \
  inline ValueRef operator symbol(const ValueRef& a, const Argument& b) { return ops::function(a, b); } \
  inline ValueRef operator symbol(const Argument& a, const ValueRef& b) { return ops::function(a, b); } \
  inline ValueRef operator symbol(const ValueRef& a, const ValueRef& b) { return ops::function(a, b); }
TENSORGRAFT_OPERATOR(+, add)
TENSORGRAFT_OPERATOR(-, sub)
TENSORGRAFT_OPERATOR(*, mul)
TENSORGRAFT_OPERATOR(/, div)
TENSORGRAFT_OPERATOR(<, less)
TENSORGRAFT_OPERATOR(<=, less_or_equal)
TENSORGRAFT_OPERATOR(>, greater)
TENSORGRAFT_OPERATOR(>=, greater_or_equal)
#undef TENSORGRAFT_OPERATOR
inline ValueRef operator-(const ValueRef& x) { return ops::neg(x); }

}  // namespace tensorgraft
