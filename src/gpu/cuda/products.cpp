// cuBLASLt's matrices lie by columns, so it sees our `out` transposed. It is therefore asked for the product
// of the transposes of `b` and `a`, in that order, and its bias for each row is ours for each column.

#include "gpu/cuda/products.h"

#include <algorithm>
#include <optional>

#include "core/memory/budget.h"

namespace tensorgraft::gpu::cuda {
namespace {

/// What the fastest kernels need of every address.
constexpr uint32_t kWideAlignment = 16;

template <class Object>
using Owned = std::unique_ptr<Object, Status (*)(Object*)>;

template <class Object, class Value>
void set(const Function<Status(Object*, int, const void*, size_t)>& setter, const Owned<Object>& object,
         int attribute, Value value) {
  setter(object.get(), attribute, &value, sizeof value);
}

/// One of our matrices as it lies: a stack of lines, whose elements are neighbours.
struct Lines {
  Lines(LibraryProduct::Strides strides, int64_t rows, int64_t columns)
      : are_rows(strides.column == 1 && (rows == 1 || strides.row >= columns)),
        length(are_rows ? columns : rows),
        count(are_rows ? rows : columns),
        stride(std::max(length, are_rows ? strides.row : strides.column)),
        batch_stride(strides.batch) {}

  bool are_rows;
  int64_t length, count, stride, batch_stride;
};

int type_of(DType dtype) {
  return dtype == DType::kFloat16 ? kRealFloat16 : dtype == DType::kBFloat16 ? kRealBFloat16 : kRealFloat32;
}

bool is_in_range(const LibraryProduct& p) {
  const auto sizes = {p.batch, p.rows, p.columns, p.depth};
  const auto strides = {p.a.row, p.a.column, p.b.row, p.b.column, p.out.row};
  return std::min(sizes) > 0 && std::max(sizes) <= INT32_MAX && std::max(strides) <= INT32_MAX &&
         std::min({p.a.batch, p.b.batch, p.out.batch, std::min(strides)}) >= 0;
}

}  // namespace

class Products::Planned {
 public:
  Planned(const Products& owner, const LibraryProduct& p)
      : owner_(&owner),
        api_(owner.api_),
        product_(p),
        a_(layout(p.dtype, Lines(p.a, p.rows, p.depth))),
        b_(layout(p.dtype, Lines(p.b, p.depth, p.columns))),
        out_(layout(DType::kFloat32, Lines(p.out, p.rows, p.columns))),
        matmul_(matmul()),
        wide_(choose(kWideAlignment, kWideAlignment)),
        narrow_(choose(size_of(p.dtype), sizeof(float))) {}

  /// The addresses are not known yet, so there must be one for any.
  bool has_algorithms() const { return narrow_.has_value(); }

  void run(const LibraryProduct::Operands& operands) const {
    const auto [a, b, bias, addend, out] = operands;
    const Address bits =
        address_of(a) | address_of(b) | address_of(bias) | address_of(addend) | address_of(out);
    const Algorithm& algorithm = wide_ && bits % kWideAlignment == 0 ? *wide_ : *narrow_;
    // With a factor of zero the addend is not read, so `out` may stand in for it whatever it holds.
    const float addend_factor = product_.has_addend ? 1 : 0;
    const Queue& queue = *owner_->queue_;
    const Queue::Entry entry(queue);
    // This also keeps other threads from changing the bias.
    const std::lock_guard lock(queue.workspace_mutex());
    if (product_.has_bias) set(api_->set_matmul, matmul_, kBiasPointer, bias);
    api_->multiply(owner_->handle_, matmul_.get(), &product_.scale, b, b_.get(), a, a_.get(), &addend_factor,
                   product_.has_addend ? addend : out, out_.get(), out, out_.get(), &algorithm,
                   owner_->workspace_.get(), owner_->workspace_bytes_, queue.stream_of_kernels());
    queue.count_launch();
  }

 private:
  Owned<LayoutObject> layout(DType dtype, const Lines& lines) const {
    LayoutObject* made = nullptr;
    api_->create_layout(&made, type_of(dtype), lines.length, lines.count, lines.stride);
    Owned<LayoutObject> layout(made, api_->destroy_layout.unchecked);
    if (product_.batch > 1) {
      set(api_->set_layout, layout, kBatchCount, static_cast<int32_t>(product_.batch));
      set(api_->set_layout, layout, kBatchStride, lines.batch_stride);
    }
    return layout;
  }

  Owned<MatmulObject> matmul() const {
    const LibraryProduct& p = product_;
    const bool rounds = p.dtype == DType::kFloat32 && p.allows_tf32;
    MatmulObject* made = nullptr;
    api_->create_matmul(&made, rounds ? kComputeTF32 : kComputeFloat32, kRealFloat32);
    Owned<MatmulObject> matmul(made, api_->destroy_matmul.unchecked);
    const auto operation = [](const Lines& lines) -> int32_t {
      return lines.are_rows ? kAsItLies : kTransposed;
    };
    set(api_->set_matmul, matmul, kTransposeFirst, operation(Lines(p.b, p.depth, p.columns)));
    set(api_->set_matmul, matmul, kTransposeSecond, operation(Lines(p.a, p.rows, p.depth)));
    if (p.has_bias) set(api_->set_matmul, matmul, kEpilogue, uint32_t{kBiasEpilogue});
    return matmul;
  }

  std::optional<Algorithm> choose(uint32_t operand_alignment, uint32_t result_alignment) const {
    PreferenceObject* made = nullptr;
    api_->create_preference(&made);
    const Owned<PreferenceObject> preference(made, api_->destroy_preference.unchecked);
    set(api_->set_preference, preference, kWorkspaceBytes, uint64_t{owner_->workspace_bytes_});
    for (const int attribute : {kAlignmentOfFirst, kAlignmentOfSecond})
      set(api_->set_preference, preference, attribute, operand_alignment);
    for (const int attribute : {kAlignmentOfAddend, kAlignmentOfResult})
      set(api_->set_preference, preference, attribute, result_alignment);
    // The bias's alignment is read off an address, which is not followed.
    if (product_.has_bias)
      set(api_->set_matmul, matmul_, kBiasPointer, owner_->workspace_.get() + result_alignment);
    Heuristic best = {};
    int found = 0;
    const Status status = api_->choose.unchecked(owner_->handle_, matmul_.get(), b_.get(), a_.get(),
                                                 out_.get(), out_.get(), made, 1, &best, &found);
    if (status == kLtNotSupported) return std::nullopt;
    api_->choose.check(status);
    return found > 0 && best.state == 0 ? std::optional(best.algorithm) : std::nullopt;
  }

  const Products* owner_;
  const LtApi* api_;
  LibraryProduct product_;
  Owned<LayoutObject> a_, b_, out_;
  Owned<MatmulObject> matmul_;
  std::optional<Algorithm> wide_, narrow_;
};

Products::Products(const Queue& queue, const LtApi& api, int architecture)
    // These are the sizes that NVIDIA recommends.
    : queue_(&queue), api_(&api), workspace_bytes_(size_t{architecture >= 90 ? 32U : 4U} << 20) {}

void Products::open() {
  const std::lock_guard lock(opening_mutex_);
  if (handle_ == nullptr) {
    LtObject* made = nullptr;
    api_->create(&made);
    handle_ = made;
  }
  const BudgetScope uncharged(nullptr);
  if (!workspace_) workspace_ = queue_->device().allocate_arena(workspace_bytes_);
}

LibraryProduct::Run Products::plan(const LibraryProduct& product) {
  if (!is_in_range(product)) return nullptr;
  const Queue::Entry entry(*queue_);
  open();
  const auto planned = std::make_shared<const Planned>(*this, product);
  if (!planned->has_algorithms()) return nullptr;
  return [planned](const LibraryProduct::Operands& operands) { planned->run(operands); };
}

}  // namespace tensorgraft::gpu::cuda
