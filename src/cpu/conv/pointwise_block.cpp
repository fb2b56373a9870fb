// A pointwise convolution with what makes its input: a product with a factor for each image and channel, as
// in squeeze-and-excite; a pointwise convolution that widens; or both.

#include <algorithm>
#include <optional>

#include "core/memory/memory.h"
#include "cpu/conv/conv_roles.h"
#include "cpu/conv/packed_filters.h"
#include "cpu/fusions.h"
#include "kernels/conv/pixel_runs.h"
#include "kernels/gemm/gemm_panel.h"
#include "kernels/simd/simd.h"
#include "ops/fused/group.h"
#include "rewrite/operands.h"

namespace tensorgraft {
namespace {

/// The step's inputs. Any but the image and the last filters may be left out.
enum BlockOperand { kImage, kFactors, kWideFilters, kWideBias, kLastFilters, kLastBias, kLastResidual };

constexpr size_t kConvResidual = 3;

const Shape& filter_shape(const Node& conv) { return conv.input(1)->constant()->shape(); }

/// Whether `first` makes a wider image than it reads or `second` makes.
bool is_bottleneck(const Node& first, const Node& second) {
  return role_of(first) == ConvRole::kPointwise && role_of(second) == ConvRole::kPointwise &&
         second.input(0) == first.output() &&
         filter_shape(first)[0] > std::max(filter_shape(first)[1], filter_shape(second)[0]);
}

/// The input of a Mul that is a factor for each image and channel of the other, if there is one.
std::optional<size_t> factors_in(const Node& node) {
  if (!node.is("Mul") || node.op.version < 7 || node.output()->type.dtype != DType::kFloat32)
    return std::nullopt;
  for (const size_t index : {1, 0}) {
    const Type& image = node.input(1 - index)->type;
    if (image.rank() < 3) continue;
    Dims wanted(image.rank(), 1);
    std::copy_n(image.shape->begin(), 2, wanted.begin());
    if (node.input(index)->type.shape == wanted && image.shape != wanted) return index;
  }
  return std::nullopt;
}

struct PointwiseLayer {
  explicit PointwiseLayer(const Lowering& l)
      : outputs(l.constant(1)->shape()[0]),
        inputs(l.constant(1)->shape()[1]),
        filters(grouped_filters(*l.constant(1), 1), l.store(), l.threads()),
        activation(l.fused_activation()) {
    l.constant(1)->release();
  }

  void apply(const float* in, int64_t pixels, const float* bias, const float* residual, float* out,
             const Threads& threads) const {
    filters.multiply(filters.floats().constant, in, pixels, out, {1, bias, residual, outputs, activation},
                     threads);
  }

  int64_t outputs;
  int64_t inputs;
  PackedFilters filters;
  Activation activation;
};

class PointwiseBlockStep final : public Step {
 public:
  PointwiseBlockStep(const std::vector<Node*>& members, const Lowering& group)
      : last_(group.of_member(*members.back())),
        adds_scaled_(members[0]->is("Mul") && members.back()->input(kConvResidual) == members[0]->output()) {
    if (const Node& before = *members[members.size() - 2]; !before.is("Mul"))
      wide_.emplace(group.of_member(before));
  }

  bool bind(Binder& b) const override {
    if (!b.all_float32()) return false;
    const Ints order = channels_last(b.input(kImage).rank());
    const Array x = b.input_in_order(kImage, order);
    const int64_t pixels = x.size() / x.shape[1];
    Places places = {x.place, b.dense_input(kFactors).place, b.dense_input(kWideBias).place,
                     b.dense_input(kLastBias).place, b.input_in_order(kLastResidual, order).place};
    places.out = b.output_in_order(0, order).place;
    places.image_pixels = pixels / x.shape[0];
    b.count_multiplies(pixels * last_.inputs * (last_.outputs + (wide_ ? wide_->inputs : 0)));

    // What lies between the stages takes a quarter of the second-level cache, unless a band would then be too
    // few rows to repay reading the filters.
    constexpr int64_t kLeastRows = 16 * kTileRows;
    const int64_t pixel_bytes = (scaled_floats(places, 1) + (wide_ ? wide_->outputs : 0)) * sizeof(float);
    const int64_t rows = std::clamp(level2_cache_bytes() / 4 / pixel_bytes, kLeastRows, 3 * kLeastRows);
    const int64_t threads = b.threads().count();
    if (pixels < kLeastRows * threads) {
      // The threads divide the filters instead.
      b.emit([=, this, room = b.scratch(pixels * pixel_bytes + kAlignment)](const Frame& frame) {
        make_band(frame, places, 0, pixels, frame.at(room), frame.threads());
      });
      return true;
    }
    const int64_t step = std::max(last_.filters.row_step(), wide_ ? wide_->filters.row_step() : 1);
    const int64_t steps = divide_up(pixels, step);
    b.emit([=, this, bands = round_up(divide_up(pixels, rows), threads)](const Frame& frame) {
      frame.threads().for_each(bands, [&](int64_t band) {
        const int64_t begin = steps * band / bands * step;
        const int64_t count = std::min(pixels, steps * (band + 1) / bands * step) - begin;
        auto* room = reinterpret_cast<float*>(thread_scratch(count * pixel_bytes + kAlignment));
        make_band(frame, places, begin, count, room, Threads());
      });
    });
    return true;
  }

 private:
  struct Places {
    Place image;
    Place factors;
    Place wide_bias;
    Place last_bias;
    Place residual;
    Place out;
    int64_t image_pixels = 0;
  };

  int64_t channels() const { return wide_ ? wide_->inputs : last_.inputs; }
  int64_t scaled_floats(const Places& places, int64_t pixels) const {
    return places.factors.buffer >= 0 ? pixels * channels() : 0;
  }

  void make_band(const Frame& frame, const Places& places, int64_t begin, int64_t count, float* room,
                 const Threads& threads) const {
    const float* in = frame.at(places.image) + begin * channels();
    if (places.factors.buffer >= 0) {
      threads.for_ranges(count, channels(), [&](int64_t first, int64_t end) {
        for (int64_t length = 0; first < end; first += length) {
          const int64_t image = (begin + first) / places.image_pixels;
          length = std::min(end, (image + 1) * places.image_pixels - begin) - first;
          scale_runs(in + first * channels(), frame.at(places.factors) + image * channels(), length,
                     channels(), room + first * channels());
        }
      });
      in = room;
    }
    const float* residual = adds_scaled_                  ? in
                            : places.residual.buffer >= 0 ? frame.at(places.residual) + begin * last_.outputs
                                                          : nullptr;
    if (wide_) {
      float* wide = room + round_up(scaled_floats(places, count), kAlignment / sizeof(float));
      wide_->apply(in, count, frame.at(places.wide_bias), nullptr, wide, threads);
      in = wide;
    }
    last_.apply(in, count, frame.at(places.last_bias), residual, frame.at(places.out) + begin * last_.outputs,
                threads);
  }

  PointwiseLayer last_;
  std::optional<PointwiseLayer> wide_;
  bool adds_scaled_;  ///< Whether the residual is the product with the factors.
};

}  // namespace

void find_pointwise_block(Joining& j) {
  Node& root = j.root();
  if (j.rounds_products || role_of(root) != ConvRole::kPointwise) return;
  // A reader that will take the root into a step of its own saves more.
  const Node& reader = *root.output()->uses().at(0).node;
  if ((is_bottleneck(root, reader) || role_of(reader) == ConvRole::kDepthwise) && j.may_join(reader) &&
      why_kept_apart(root, reader).empty())
    return;

  j.members = {&root};
  j.inputs = {
      root.input(0), nullptr, nullptr, nullptr, root.input(1), root.input(2), root.input(kConvResidual)};
  if (Node* wide = root.input(0)->producer();
      wide != nullptr && is_bottleneck(*wide, root) && j.may_join(*wide)) {
    if (std::string reason = why_kept_apart(*wide, root); !reason.empty()) {
      j.match.refuse(std::move(reason));
      return;
    }
    j.members = {wide, &root};
    j.inputs[kImage] = wide->input(0);
    j.inputs[kWideFilters] = wide->input(1);
    j.inputs[kWideBias] = wide->input(2);
  }

  const Value* scaled = j.inputs[kImage];
  Node* product = scaled->producer();
  const std::optional<size_t> factors = product != nullptr ? factors_in(*product) : std::nullopt;
  if (!factors || !j.may_join(*product)) return;
  for (const Use& use : scaled->uses()) {
    if ((use.node == j.members[0] && use.index == 0) || (use.node == &root && use.index == kConvResidual))
      continue;
    j.match.refuse(describe_other_use(*scaled, use));
    return;
  }
  j.members.insert(j.members.begin(), product);
  j.inputs[kImage] = product->input(1 - *factors);
  j.inputs[kFactors] = product->input(*factors);
  if (j.inputs[kLastResidual] == scaled) j.inputs[kLastResidual] = nullptr;
}

std::unique_ptr<Step> lower_pointwise_block(Lowering& lowering) {
  if (lowering.has_input(kWideFilters)) lowering.take(kWideFilters);
  lowering.take(kLastFilters);
  return std::make_unique<PointwiseBlockStep>(members_of(lowering.node()), lowering);
}

}  // namespace tensorgraft
