// MaxPool, AveragePool and Resize. Each keeps its input's layout.

#include "gpu/lowering.h"
#include "gpu/steps/product.h"
#include "ops/onnx/images/resize_geometry.h"

namespace tensorgraft::gpu {
namespace {

/// Whether some window may lie wholly in the padding.
bool may_miss_the_image(const Window& w) {
  for (size_t axis = 0; axis < w.kernel.size(); ++axis) {
    const int64_t last_start = (w.output[axis] - 1) * w.strides[axis] - w.pads_begin[axis];
    if (w.pads_begin[axis] > (w.kernel[axis] - 1) * w.dilations[axis] || last_start >= w.input[axis] ||
        w.dilations[axis] > w.input[axis])
      return true;
  }
  return false;
}

bool bind_pool(Binding& b) {
  const Inference& call = b.call();
  const Ints shape = to_ints(call.shape(0));
  const bool is_max = call.node().is("MaxPool");
  if (call.has_output(1) || shape.size() > 5 || element_count(shape) == 0 ||
      !(is_float(call.dtype(0)) || (is_max && size_of(call.dtype(0)) == 1)))
    return false;
  const Window window = pool_window(call, shape);
  // What such a window gives is the reference kernel's to say, which also takes short cuts through huge ones.
  constexpr int64_t kMostTaps = 1 << 16;
  if (may_miss_the_image(window) || element_count(window.kernel) > kMostTaps) return false;
  const Array& given = b->input(0);
  const Array x = with_three_axes(given, shape.size() - 2);
  const Array y = with_three_axes(b->narrow_output(0, given.order()), shape.size() - 2);
  Launch launch("pool");
  launch.define("IS_MAX", is_max).reads("a", x).writes("out", y);
  launch.size("counts_padding", call.has("count_include_pad") && call.get_bool("count_include_pad"));
  describe_window(launch, with_three_axes(window), IntSpan(x.strides).last(3));
  add_nest(launch, "element", y.shape, y.order(),
           {{"a", {x.strides[0], x.strides[1], 0, 0, 0}},
            {"out", y.strides},
            {"z", position_along(2, 5)},
            {"y", position_along(3, 5)},
            {"x", position_along(4, 5)}});
  b.emit_each(launch, y.size());
  return true;
}

/// The geometry depends only on the shapes, and on the lists that inference has read.
std::vector<std::optional<Stencils>> stencils_of(Binding& b) {
  const Inference& call = b.call();
  std::vector<Datum> operands(call.input_count());
  for (size_t i = 0; i < operands.size(); ++i) {
    if (!call.has_input(i)) continue;
    const Shape shape = to_ints(call.shape(i));
    const bool is_read = i >= (call.version() < 11 ? 1 : 2) && element_count(shape) > 0;
    operands[i] = is_read ? call.constant(i).value() : Tensor::borrow(call.dtype(i), shape, nullptr);
  }
  const Type type = Type::of(call.dtype(0), to_dims(b->output_shape()));
  Datum unused;
  Evaluator evaluator;
  return resize_stencils(KernelCall(call, operands, {&type, 1}, {&unused, 1}, evaluator));
}

void emit_resampling(Binding& b, const Array& x, const Array& y, size_t axis, const Stencils& stencils) {
  Ints starts = {0};
  Ints sources;
  std::vector<float> weights;
  for (int64_t position = 0; position < stencils.size(); ++position) {
    for (const Tap& tap : stencils[position]) {
      sources.push_back(tap.offset);
      weights.push_back(static_cast<float>(tap.weight));
    }
    starts.push_back(std::ssize(sources));
  }
  const auto upload = [&](const auto& list) { return b.upload(Tensor::of({std::ssize(list)}, list)); };
  Ints strides = x.strides;
  Launch launch("resample");
  launch.reads("x", x).writes("y", y).size("x_step", std::exchange(strides[axis], 0));
  launch.reads("starts", upload(starts)).reads("sources", upload(sources)).reads("weights", upload(weights));
  add_nest(launch, "element", y.shape, y.order(),
           {{"x", strides}, {"y", y.strides}, {"position", position_along(axis, y.shape.size())}});
  b.emit_each(launch, y.size());
}

bool bind_resize(Binding& b) {
  const Inference& call = b.call();
  const bool is_exact = resizes_to_nearest(call) && size_of(call.dtype(0)) <= 2;
  if (!(is_float(call.dtype(0)) || is_exact) || element_count(to_ints(call.shape(0))) == 0 ||
      call.get_string("coordinate_transformation_mode") == "tf_crop_and_resize")
    return false;
  const std::vector<std::optional<Stencils>> stencils = stencils_of(b);
  // The axes that shrink go first, so that nothing in between is larger than both the input and the output.
  std::vector<size_t> axes;
  for (size_t axis = 0; axis < stencils.size(); ++axis) {
    if (!stencils[axis]) continue;
    for (int64_t position = 0; position < stencils[axis]->size(); ++position) {
      if ((*stencils[axis])[position].empty()) return false;
    }
    axes.insert(stencils[axis]->size() < call.shape(0)[axis].value() ? axes.begin() : axes.end(), axis);
  }
  Array x = b->input(0);
  const Ints order = x.order();
  if (axes.empty()) b->copy(x, b->output_in_order(0, order));
  for (const size_t axis : axes) {
    Ints shape = x.shape;
    shape[axis] = stencils[axis]->size();
    Array y = axis == axes.back() ? b->narrow_output(0, order)
                                  : b.scratch(is_exact ? x.dtype : DType::kFloat32, shape);
    y.strides = strides_in_order(shape, order);
    emit_resampling(b, x, y, axis, *stencils[axis]);
    x = std::move(y);
  }
  return true;
}

}  // namespace

void add_images_steps(StepTable& table) {
  table.add<bind_pool>("MaxPool", StepTable::kNumbers);
  table.add<bind_pool>("AveragePool", StepTable::kFloats);
  table.add<bind_resize>("Resize", StepTable::kNumbers);
  table.add<bind_resize>("Upsample", StepTable::kNumbers);
}

}  // namespace tensorgraft::gpu
