// Gather along the first axis of a constant, alone or with the sum of each bag of rows. The table is never
// copied, even if it is unaligned, so only the rows that are asked for are ever read from the file.

#include <algorithm>
#include <cstring>

#include "core/arrays/dtypes.h"
#include "core/memory/memory.h"
#include "cpu/fusions.h"
#include "kernels/vector/folds.h"
#include "ops/fused/group.h"
#include "ops/inference.h"
#include "ops/onnx/movement/index_positions.h"
#include "ops/onnx/reductions/reduction_axes.h"
#include "rewrite/operands.h"

namespace tensorgraft {
namespace {

/// Rows that are asked for at random miss the cache. So many are fetched at once, before any is read.
constexpr int64_t kRowsFetched = 32;

/// What such a miss costs, in operations on one element.
constexpr int64_t kMissCost = 32;

class LookupTable {
 public:
  explicit LookupTable(WeightPtr weight)
      : weight_(std::move(weight)),
        rows_(weight_->shape()[0]),
        row_bytes_(static_cast<int64_t>(weight_->size() / rows_ * size_of(weight_->dtype()))) {}

  int64_t row_bytes() const { return row_bytes_; }

  /// Finds the rows of `count` indices from number `first` on, and starts to fetch them.
  void find(const Array& indices, const Frame& frame, int64_t first, int64_t count,
            const std::byte** rows) const {
    // The hardware finds the rest of a longer row by itself.
    const int64_t fetched = std::min<int64_t>(row_bytes_, 4 * kAlignment);
    const std::byte* table = weight_->unaligned_bytes();
    const auto find_all = [&](const auto* given) {
      for (int64_t i = 0; i < count; ++i) {
        const std::byte* row = rows[i] = table + checked_position(given[first + i], 0, rows_) * row_bytes_;
        for (int64_t byte = 0; byte < fetched; byte += kAlignment) __builtin_prefetch(row + byte);
        __builtin_prefetch(row + fetched - 1);
      }
    };
    indices.dtype == DType::kInt32 ? find_all(frame.at<int32_t>(indices.place))
                                   : find_all(frame.at<int64_t>(indices.place));
  }

 private:
  WeightPtr weight_;
  int64_t rows_;
  int64_t row_bytes_;
};

class LookupStep final : public Step {
 public:
  explicit LookupStep(WeightPtr table) : table_(std::move(table)) {}

  bool bind(Binder& b) const override {
    const Array indices = b.dense_input(1);
    b.emit([this, indices, out = b.dense_output().place](const Frame& frame) {
      const int64_t bytes = table_.row_bytes();
      frame.threads().for_ranges(indices.size(), bytes / 4 + kMissCost, [&](int64_t begin, int64_t end) {
        std::byte* to = frame.at<std::byte>(out) + begin * bytes;
        for (; begin < end; begin += kRowsFetched) {
          const std::byte* rows[kRowsFetched];
          const int64_t count = std::min(kRowsFetched, end - begin);
          table_.find(indices, frame, begin, count, rows);
          for (int64_t i = 0; i < count; ++i, to += bytes) std::memcpy(to, rows[i], bytes);
        }
      });
    });
    return true;
  }

 private:
  LookupTable table_;
};

/// Its inputs are the table, the indices, and any weight for each index.
class EmbeddingBagStep final : public Step {
 public:
  EmbeddingBagStep(WeightPtr table, bool takes_mean) : table_(std::move(table)), takes_mean_(takes_mean) {}

  bool bind(Binder& b) const override {
    const Array indices = b.dense_input(1);
    const Place weights = b.dense_input(2).place;
    const Array output = b.dense_output();
    const int64_t columns = output.shape.back();
    b.emit([=, this, out = output.place, bags = output.size() / columns](const Frame& frame) {
      const int64_t size = indices.shape.back();
      const double scale = takes_mean_ ? 1 / static_cast<double>(size) : 1;
      const int64_t together = divide_up(kRowsFetched, std::max<int64_t>(size, 1));
      frame.threads().for_ranges(bags, (size + 1) * (columns + kMissCost), [&](int64_t begin, int64_t end) {
        auto* rows =
            reinterpret_cast<const std::byte**>(thread_scratch(together * size * sizeof(std::byte*)));
        for (; begin < end; begin += together) {
          const int64_t count = std::min(together, end - begin);
          table_.find(indices, frame, begin * size, count * size, rows);
          for (int64_t bag = begin; bag < begin + count; ++bag) {
            const float* factors = weights.buffer < 0 ? nullptr : frame.at(weights) + bag * size;
            add_picked_rows(rows + (bag - begin) * size, factors, size, columns, scale,
                            frame.at(out) + bag * columns);
          }
        }
      });
    });
    return true;
  }

 private:
  LookupTable table_;
  bool takes_mean_;
};

bool is_lookup(const Node& gather) {
  // A small table gains nothing, and may be a shape that binding has to read.
  constexpr int64_t kSmallestTable = 4096;
  const WeightPtr& table = gather.input(0)->constant();
  const DType indices = gather.input(1)->type.dtype;
  return table && table->size() >= kSmallestTable && bits_of(table->dtype()) >= 8 &&
         Call(gather).get_int("axis") == 0 && (indices == DType::kInt64 || indices == DType::kInt32);
}

std::unique_ptr<Step> lower_lookup(Lowering& l) {
  if (!is_lookup(l.node())) return nullptr;
  l.take(0);
  return std::make_unique<LookupStep>(l.node().input(0)->constant());
}

/// The node that makes `value`, if that is a lookup of rows of float32.
Node* lookup_of_rows(const Value* value) {
  Node* gather = made_by(value, "Gather");
  return gather != nullptr && is_lookup(*gather) && value->type.dtype == DType::kFloat32 &&
                 gather->input(0)->type.rank() == 2 && value->type.rank() >= 2
             ? gather
             : nullptr;
}

}  // namespace

void find_embedding_bag(Joining& j) {
  Node& sum = j.root();
  Node* product = made_by(sum.input(0), "Mul");
  const int side = product != nullptr && lookup_of_rows(product->input(1)) != nullptr ? 1 : 0;
  Node* gather = lookup_of_rows(product != nullptr ? product->input(side) : sum.input(0));
  if (gather == nullptr || (sum.input(1) != nullptr && !sum.input(1)->constant())) return;
  Dims one_each = gather->output()->type.shape.value_or(Dims(1));
  one_each.back() = 1;
  Value* weights = product != nullptr ? product->input(1 - side) : nullptr;
  if (weights != nullptr && (weights->type.shape != one_each || weights->type.dtype != DType::kFloat32))
    return;
  if (reduction_axes(sum) != Ints{std::ssize(one_each) - 2}) {
    j.match.refuse("the sum is not over the last axis of the indices");
    return;
  }
  std::vector<Node*> members = {gather};
  if (product != nullptr) members.push_back(product);
  for (const Node* member : members) {
    const auto& uses = member->output()->uses();
    if (uses.size() > 1) {
      const bool is_first_ours = uses[0].node == &sum || uses[0].node == product;
      j.match.refuse(describe_other_use(*member->output(), uses[is_first_ours ? 1 : 0]));
    }
    if (uses.size() > 1 || !j.may_join(*member)) return;
  }
  j.members = std::move(members);
  j.members.push_back(&sum);
  j.inputs = {gather->input(0), gather->input(1), weights};
}

std::unique_ptr<Step> lower_embedding_bag(Lowering& lowering) {
  lowering.take(0);
  return std::make_unique<EmbeddingBagStep>(lowering.constant(0),
                                            members_of(lowering.node()).back()->is("ReduceMean"));
}

void add_lookups_steps(StepTable& table) { table.add("Gather", lower_lookup); }

}  // namespace tensorgraft
