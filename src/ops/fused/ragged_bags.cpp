// RaggedBags, the engine's form of the Loop that PyTorch writes for an EmbeddingBag. Row i of its result is
// the sum or the mean of the table's rows that `ids[starts[i]:ends[i]]` name, each times any weight.

#include <algorithm>

#include "core/arrays/vector_loop.h"
#include "core/threads/watch.h"
#include "ops/fused/group.h"
#include "ops/input_checks.h"
#include "ops/kernel.h"
#include "ops/onnx/movement/index_positions.h"
#include "ops/registry.h"

namespace tensorgraft {
namespace {

enum BagInput { kBagTable, kBagIds, kBagStarts, kBagEnds, kBagCount, kBagWeights };

void infer_ragged_bags(Inference& in) {
  in.output().dtype = DType::kFloat32;
  expect_dtype_of(in, kBagTable, DType::kFloat32);
  const Dim& width = in.shape_of_rank(kBagTable, 2)[1];
  in.output().shape = {Dim::unknown(), width};
  for (const size_t list : {kBagIds, kBagStarts, kBagEnds}) {
    expect_integers(in, list, "indices");
    in.shape_of_rank(list, 1);
  }
  expect_shape(in, kBagWeights, "the weights", in.shape(kBagIds));
  expect_one_element(in, kBagCount);
  in.output().shape = {max(in.dims(kBagCount).at(0), 0), width};
}

void run_ragged_bags(KernelCall& k) {
  const float* table = k.input_as<float>(kBagTable).data();
  const IntSpan ids = k.input_as<int64_t>(kBagIds);
  const IntSpan starts = k.input_as<int64_t>(kBagStarts);
  const IntSpan ends = k.input_as<int64_t>(kBagEnds);
  const float* weights = k.has_input(kBagWeights) ? k.input_as<float>(kBagWeights).data() : nullptr;
  const bool takes_mean = k.get_bool("takes_mean");
  const int64_t rows = k.input(kBagTable).shape()[0];
  const int64_t width = k.input(kBagTable).shape()[1];
  const int64_t bags = k.output_shape()[0];
  float* out = k.output_as<float>().data();
  // As a Slice reads its bounds.
  const auto bound = [size = std::ssize(ids)](IntSpan bounds, int64_t bag) {
    const int64_t given = bounds[checked_position(bag, 0, std::ssize(bounds))];
    return std::clamp<int64_t>(given < 0 ? given + size : given, 0, size);
  };
  k.threads().for_ranges(
      bags, (std::ssize(ids) / (bags + 1) + 1) * (width + 16), [&](int64_t begin, int64_t end) {
        std::vector<double> sums(width);
        for (int64_t bag = begin; bag < end; ++bag) {
          std::fill(sums.begin(), sums.end(), 0);
          const int64_t first = bound(starts, bag);
          const int64_t last = std::max(first, bound(ends, bag));
          for (int64_t i = first; i < last; ++i) {
            pace(width + 1);
            vector_loop(width, [totals = sums.data(), row = table + checked_position(ids[i], 0, rows) * width,
                                weight = weights != nullptr ? weights[i] : 1.0](int64_t j) {
              totals[j] += weight * row[j];
            });
          }
          const double scale = takes_mean ? 1 / static_cast<double>(last - first) : 1;
          for (int64_t j = 0; j < width; ++j) out[bag * width + j] = static_cast<float>(sums[j] * scale);
        }
      });
}

}  // namespace

void add_ragged_bags(Registry& registry) {
  registry.add(Op("RaggedBags", kEngineDomain)
                   .inputs(kBagWeights, kBagWeights + 1)
                   .attribute("takes_mean", 0)
                   .infer(infer_ragged_bags)
                   .reference(run_ragged_bags));
}

}  // namespace tensorgraft
