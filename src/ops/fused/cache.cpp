// AppendToCache, which writes each row's new entries at the row's own position.

#include <algorithm>

#include "ops/fused/quantised_product.h"
#include "ops/inference.h"
#include "ops/input_checks.h"
#include "ops/kernel.h"
#include "ops/registry.h"

namespace tensorgraft {
namespace {

enum Input { kPast, kAdded, kStarts, kLength };

void infer_append(Inference& in) {
  in.output().dtype = in.type(kPast).dtype;
  expect_dtype_of_first(in, {kAdded});
  if (in.dtype(kPast) == DType::kString) fail("a cache cannot hold strings");
  Dims shape = in.shape(kPast);
  const int axis = normalize_axis(in.get_int("axis"), in.rank(kPast));
  const Dim past = std::exchange(shape[axis], in.shape_of_rank(kAdded, in.rank(kPast))[axis]);
  expect_shape(in, kAdded, "what is added to the cache", shape);
  shape[axis] = in.has_input(kStarts) ? past : past + shape[axis];
  if (in.has_input(kStarts)) {
    expect_dtype_of(in, kStarts, DType::kInt64);
    if (in.rank(kStarts) > 0) expect_shape(in, kStarts, "the rows' positions", {axis > 0 ? shape[0] : 1});
  }
  if (in.has_input(kLength)) {
    expect_shape(in, kLength, "the length", {1});
    shape[axis] = max(shape[axis], in.dims(kLength).at(0));
  }
  in.output().shape = std::move(shape);
}

void run_append(KernelCall& k) {
  const Tensor& past = k.input(kPast);
  const Tensor& added = k.input(kAdded);
  Tensor out = k.allocate();
  if (out.size() == 0) return;
  const int axis = normalize_axis(k.get_int("axis"), out.rank());
  const int64_t before = past.shape()[axis];
  const int64_t count = added.shape()[axis];
  const int64_t length = out.shape()[axis];
  const Ints starts = k.has_input(kStarts) ? to_vector<int64_t>(k.input(kStarts)) : Ints{before};
  const int64_t lines = element_count(IntSpan(out.shape()).first(axis));
  const int64_t entry = static_cast<int64_t>(out.byte_size()) / lines / length;
  k.threads().for_ranges(lines, out.size() / lines, [&](int64_t begin, int64_t end) {
    for (int64_t line = begin; line < end; ++line) {
      const int64_t start = starts[line / (lines / std::ssize(starts))];
      if (start < 0 || start > length - count)
        fail("cannot write {} entries from position {} into a cache of {}", count, start, length);
      std::byte* first = out.bytes() + line * length * entry;
      std::byte* to =
          std::copy_n(past.bytes() + line * before * entry, std::min(start, before) * entry, first);
      std::fill(to, first + start * entry, std::byte{});
      to = std::copy_n(added.bytes() + line * count * entry, count * entry, first + start * entry);
      std::fill(to, first + length * entry, std::byte{});
    }
  });
}

}  // namespace

void add_cache(Registry& registry) {
  registry.add(Op("AppendToCache", kEngineDomain)
                   .inputs(2, 4)
                   .attribute("axis", 2)
                   .traits(kMovement)
                   .infer(infer_append)
                   .reference(run_append));
}

}  // namespace tensorgraft
