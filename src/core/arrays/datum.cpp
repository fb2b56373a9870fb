// A sequence is a balanced tree of runs of tensors. One that is made from another shares all of it but the
// path to the change, so a Loop can grow a list in place of copying it, whoever else still reads the old one.

#include <algorithm>
#include <mutex>

#include "core/arrays/shape.h"
#include "core/fail.h"
#include "core/threads/fork_safe_mutex.h"
#include "tensorgraft/maps.h"

namespace tensorgraft {
namespace {

using Tensors = std::shared_ptr<const std::vector<Tensor>>;

struct Branch;
/// Null if it holds nothing.
using Tree = std::shared_ptr<const Branch>;

/// Either two trees whose heights differ by one at most, or a run of `tensors` from `first` on.
struct Branch {
  size_t size;
  int height = 0;
  Tree left;
  Tree right;
  Tensors tensors;
  size_t first = 0;
};

Tree run_of(const Tensors& tensors, size_t first, size_t size) {
  if (size == 0) return nullptr;
  return std::make_shared<const Branch>(Branch{.size = size, .tensors = tensors, .first = first});
}

Tree pair_of(const Tree& left, const Tree& right) {
  return std::make_shared<const Branch>(
      Branch{left->size + right->size, 1 + std::max(left->height, right->height), left, right});
}

/// The same for trees whose heights may differ by two, with the rotations of an AVL tree.
Tree balanced(const Tree& left, const Tree& right) {
  if (left->height > right->height + 1) {
    const Tree& inner = left->right;
    if (left->left->height >= inner->height) return pair_of(left->left, pair_of(inner, right));
    return pair_of(pair_of(left->left, inner->left), pair_of(inner->right, right));
  }
  if (right->height > left->height + 1) {
    const Tree& inner = right->left;
    if (right->right->height >= inner->height) return pair_of(pair_of(left, inner), right->right);
    return pair_of(pair_of(left, inner->left), pair_of(inner->right, right->right));
  }
  return pair_of(left, right);
}

Tree joined(const Tree& left, const Tree& right) {
  if (!left || !right) return left ? left : right;
  if (left->height > right->height + 1) return balanced(left->left, joined(left->right, right));
  if (right->height > left->height + 1) return balanced(joined(left, right->left), right->right);
  return pair_of(left, right);
}

/// The tree with `added` ahead of `position`, or without the tensor there if `added` is null.
Tree spliced(const Tree& tree, size_t position, const Tree& added) {
  if (!tree) return added;
  if (tree->tensors) {
    const size_t next = added ? position : position + 1;
    return joined(joined(run_of(tree->tensors, tree->first, position), added),
                  run_of(tree->tensors, tree->first + next, tree->size - next));
  }
  if (position < tree->left->size) return joined(spliced(tree->left, position, added), tree->right);
  return joined(tree->left, spliced(tree->right, position - tree->left->size, added));
}

void append(const Tree& tree, std::vector<Tensor>& list) {
  if (!tree) return;
  if (tree->tensors) {
    const std::span<const Tensor> run = std::span(*tree->tensors).subspan(tree->first, tree->size);
    list.insert(list.end(), run.begin(), run.end());
  }
  append(tree->left, list);
  append(tree->right, list);
}

void check_element(const Tensor& element, DType dtype) {
  if (element.dtype() != dtype) fail("a sequence of {} cannot hold {}", name_of(dtype), describe(element));
}

void check_maps(const Tensor& keys, const Tensor& values) {
  if ((keys.dtype() != DType::kInt64 && keys.dtype() != DType::kString) || keys.rank() != 1)
    fail("the keys of a map must be a list of int64 or of strings but are {}", describe(keys));
  if (values.rank() < 1 || values.rank() > 2 || values.shape().back() != keys.size())
    fail("the values for {} keys must have rank 1 or 2 and that last size but are {}", keys.size(),
         describe(values));
}

void check_position(size_t position, size_t end, size_t length) {
  if (position >= end) fail("position {} is out of range for a sequence of {} tensors", position, length);
}

}  // namespace

struct Datum::Sequence {
  Tree tree;
  /// The same tensors in one list, made when that is first asked for.
  mutable Tensors list;
};

Datum::Datum(std::vector<Tensor> sequence, DType dtype) : sequence_dtype_(dtype) {
  if (dtype == DType::kUndefined && sequence.size() == 2) {
    check_maps(sequence[0], sequence[1]);
  } else {
    for (const Tensor& element : sequence) check_element(element, dtype);
  }
  const auto list = std::make_shared<const std::vector<Tensor>>(std::move(sequence));
  sequence_ = std::make_shared<const Sequence>(Sequence{run_of(list, 0, list->size()), list});
}

const Tensor& Datum::tensor() const {
  if (!is_tensor()) fail("expected a tensor but got {}", describe(*this));
  return tensor_;
}

const Datum::Sequence& Datum::checked_sequence() const {
  if (!is_sequence()) fail("expected a sequence but got {}", describe(*this));
  return *sequence_;
}

const std::vector<Tensor>& Datum::sequence() const {
  const Sequence& sequence = checked_sequence();
  const std::lock_guard lock(fork_safe_mutex(&sequence));
  if (!sequence.list) {
    std::vector<Tensor> list;
    list.reserve(length());
    append(sequence.tree, list);
    sequence.list = std::make_shared<const std::vector<Tensor>>(std::move(list));
  }
  return *sequence.list;
}

size_t Datum::length() const {
  if (holds_maps(*this)) fail("expected a sequence of tensors but got {}", describe(*this));
  const Tree& tree = checked_sequence().tree;
  return tree ? tree->size : 0;
}

const Tensor& Datum::at(size_t position) const {
  check_position(position, length(), length());
  const Branch* branch = sequence_->tree.get();
  while (!branch->tensors) {
    const bool is_left = position < branch->left->size;
    if (!is_left) position -= branch->left->size;
    branch = (is_left ? branch->left : branch->right).get();
  }
  return (*branch->tensors)[branch->first + position];
}

Datum Datum::inserted(size_t position, const Tensor& tensor) const {
  check_position(position, length() + 1, length());
  check_element(tensor, sequence_dtype_);
  const Tree added = run_of(std::make_shared<const std::vector<Tensor>>(1, tensor), 0, 1);
  Datum longer = *this;
  longer.sequence_ = std::make_shared<const Sequence>(Sequence{spliced(sequence_->tree, position, added)});
  return longer;
}

Datum Datum::erased(size_t position) const {
  check_position(position, length(), length());
  Datum shorter = *this;
  shorter.sequence_ = std::make_shared<const Sequence>(Sequence{spliced(sequence_->tree, position, nullptr)});
  return shorter;
}

Datum make_maps(const Maps& maps) { return {{maps.keys, maps.values}, DType::kUndefined}; }

bool holds_maps(const Datum& datum) {
  return datum.is_sequence() && datum.dtype() == DType::kUndefined && !datum.sequence().empty();
}

Maps maps_of(const Datum& datum) {
  if (!holds_maps(datum)) fail("expected a map or a sequence of maps but got {}", describe(datum));
  return {datum.sequence()[0], datum.sequence()[1]};
}

}  // namespace tensorgraft
