// Windowed attention pads an image to whole windows, and cuts it back afterwards. A Dense treats each row by
// itself, so it need not multiply the padding or the rows that are about to be dropped. Which rows those are
// is found by sending the rows' numbers through the same operators, which then fold.

#include <algorithm>
#include <numeric>

#include "ops/call.h"
#include "rewrite/fusions/fusions.h"
#include "rewrite/operands.h"

namespace tensorgraft {
namespace {

using namespace pattern;

constexpr size_t kResidual = 3;
constexpr size_t kLongestChain = 8;
constexpr int64_t kMostRows = 1 << 16;
/// Copying a float takes about as long as so many multiplications.
constexpr int64_t kCopyCost = 64;

/// The shape with a last axis of 1; empty unless it is static and has a modest number of rows.
Ints shape_of_rows(const Value* value) {
  if (value == nullptr || !value->type.is_static() || value->type.rank() < 2) return {};
  Ints shape = to_ints(value->type.shape.value_or(Dims()));
  shape.back() = 1;
  const int64_t rows = element_count(shape);
  return rows > 0 && rows <= kMostRows ? shape : Ints();
}

int64_t row_count(const Value* value) { return element_count(shape_of_rows(value)); }
int64_t row_length(const Value* value) { return to_ints(value->type.shape.value_or(Dims())).back(); }

/// Whether the node only rearranges or drops whole rows.
bool moves_rows(const Node& node) {
  if (!node.is("Reshape") && !node.is("Transpose") && !node.is("Slice")) return false;
  const Value* x = node.input(0);
  if (shape_of_rows(x).empty() || shape_of_rows(node.output()).empty() ||
      row_length(x) != row_length(node.output()))
    return false;
  const int64_t last = x->type.rank() - 1;
  if (node.is("Transpose")) return permutation_of(node).value_or(Ints{-1}).back() == last;
  if (node.is("Reshape")) return true;
  const Ints axes = list_of(node, "axes", 3).value_or(Ints());
  return !axes.empty() &&
         std::count(axes.begin(), axes.end(), last) + std::count(axes.begin(), axes.end(), -1) == 0 &&
         list_of(node, "starts", 1) && list_of(node, "ends", 2) && list_of(node, "steps", 4);
}

/// The nodes that lead to `value` by moving rows, and that nothing else reads, from the last to the first.
std::vector<Node*> movers_before(const Value* value) {
  std::vector<Node*> chain;
  while (chain.size() < kLongestChain && value->uses().size() == 1 && value->producer() != nullptr &&
         moves_rows(*value->producer())) {
    chain.push_back(value->producer());
    value = chain.back()->input(0);
  }
  return chain;
}

Value* row_numbers(Emitter& e, const Value* value) {
  Ints numbers(row_count(value));
  std::iota(numbers.begin(), numbers.end(), 0);
  return e.constant(Tensor::of(shape_of_rows(value), numbers));
}

/// The numbers as the chain leaves them, without their last axis.
Value* moved(Emitter& e, Value* numbers, const std::vector<Node*>& chain) {
  for (auto node = chain.rbegin(); node != chain.rend(); ++node) {
    if ((*node)->is("Reshape")) {
      numbers = e("Reshape", {numbers, e.ints(shape_of_rows((*node)->output()))});
    } else {
      Values inputs = (*node)->inputs();
      inputs[0] = numbers;
      numbers = e.add((*node)->op, inputs, 1, (*node)->attributes)->output();
    }
  }
  return e("Squeeze", {numbers, e.ints({-1})});
}

Value* as_matrix(Emitter& e, Value* x) { return e("Reshape", {x, e.ints({row_count(x), row_length(x)})}); }

Value* dense_of(Emitter& e, const Node& dense, Value* x) {
  Values inputs = dense.inputs();
  inputs[0] = x;
  Node* copy = e.add(dense.op, inputs, 1, dense.attributes);
  copy->name = dense.name;
  return copy->output();
}

/// What a Pad adds, if that is whole rows of zeros.
std::optional<Ints> rows_of_zeros(const Node& pad) {
  const Call call(pad);
  std::optional<Ints> pads = pads_of(pad);
  const bool is_zero = call.version() < 11 ? call.get_float("value") == 0
                                           : pad.input(2) == nullptr || scalar_of(pad.input(2)) == 0.0;
  if (!pads || !is_zero || call.get_string("mode") != "constant" || shape_of_rows(pad.input(0)).empty() ||
      shape_of_rows(pad.output()).empty() || row_length(pad.input(0)) != row_length(pad.output()) ||
      *std::min_element(pads->begin(), pads->end()) < 0)
    return std::nullopt;
  return pads;
}

/// One row of zeros stands for all the padding.
Replacement dense_before_padding(Match& m, Emitter& e) {
  const Node& dense = m.root();
  const std::vector<Node*> chain = movers_before(dense.input(0));
  const Value* padded = chain.empty() ? dense.input(0) : chain.back()->input(0);
  const Node* pad = made_by(padded, "Pad");
  if (pad == nullptr || padded->uses().size() != 1 || dense.input(kResidual) != nullptr) return nullptr;
  const std::optional<Ints> pads = rows_of_zeros(*pad);
  if (!pads) return nullptr;
  Value* x = pad->input(0);
  const int64_t rows = row_count(dense.input(0));
  if ((rows - row_count(x) - 1) * row_length(x) < rows * kCopyCost) return nullptr;
  Value* numbers = e("Pad", {row_numbers(e, x), e.ints(*pads), e.integer(row_count(x))});
  Value* product = dense_of(e, dense, e("Pad", {as_matrix(e, x), e.ints({0, 0, 1, 0})}));
  return e("Gather", {product, moved(e, numbers, chain)});
}

Replacement dense_after_slicing(Match& m, Emitter& e) {
  Node& slice = m.root();
  const std::vector<Use>& uses = slice.output()->uses();
  // Of several Slices in a row, the last takes them all.
  if (!moves_rows(slice) || (uses.size() == 1 && uses[0].node->is("Slice") && moves_rows(*uses[0].node)))
    return nullptr;
  std::vector<Node*> chain = movers_before(slice.input(0));
  chain.insert(chain.begin(), &slice);
  const Value* product = chain.back()->input(0);
  const Node* dense = product->producer();
  if (dense == nullptr || !dense->is("Dense", kOwnDomain) || product->uses().size() != 1 ||
      dense->input(kResidual) != nullptr || shape_of_rows(dense->input(0)).empty())
    return nullptr;
  const int64_t kept = row_count(slice.output());
  if ((row_count(product) - kept) * row_length(product) < kept * kCopyCost) return nullptr;
  return dense_of(e, *dense,
                  e("Gather", {as_matrix(e, dense->input(0)), moved(e, row_numbers(e, product), chain)}));
}

}  // namespace

void add_padded_rows_rules(Rules& rules) {
  rules.push_back({"padded_rows", op("Dense", {}, kOwnDomain), dense_before_padding});
  rules.push_back({"padded_rows", op("Slice"), dense_after_slicing});
}

}  // namespace tensorgraft
