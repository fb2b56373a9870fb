// Operators that normalise lines: the softmaxes, and the norms of layers, instances and groups.

#include "gpu/lowering.h"
#include "gpu/steps/lines.h"

namespace tensorgraft::gpu {
namespace {

bool bind_softmax(Binding& b) {
  const Array& x = b->input(0);
  const int first = normalize_axis(b.call().get_int("axis"), x.rank());
  const Array y = b->narrow_output(0, x.order(), &x);
  Launch launch("softmax");
  launch.define("IS_LOG", b.call().node().is("LogSoftmax")).writes("y", y);
  emit_along(b, launch, x, axes_between(first, b.call().version() < 13 ? x.rank() : first + 1),
             {{"y", y.strides}});
  return true;
}

/// Normalises along the axes from `first` on. The scale and bias broadcast.
void emit_norm(Binding& b, const Array& x, const Array& y, int first, const Array& scale, const Array& bias) {
  Launch launch("norm");
  launch.define("IS_CENTRED", !b.call().node().is("RMSNormalization"))
      .real("epsilon", b.call().get_float("epsilon"));
  launch.writes("y", y).reads("scale", scale).reads("bias", bias);
  emit_along(b, launch, x, axes_between(first, x.rank()),
             {{"y", y.strides}, {"scale", strides_as(scale, x.shape)}, {"bias", strides_as(bias, x.shape)}});
}

bool bind_layer_norm(Binding& b) {
  const Call& call = b.call();
  if (!call.has_output(0) || call.has_output(1) || call.has_output(2)) return false;
  const Array& x = b->input(0);
  const Array& scale = b->input(1);
  const Array& bias = b->input(2);
  emit_norm(b, x, b->narrow_output(0, x.order(), &x), normalize_axis(call.get_int("axis"), x.rank()), scale,
            bias);
  return true;
}

bool bind_group_norm(Binding& b) {
  const Array& x = b->input(0);
  const int64_t groups = b.call().has("num_groups") ? b.call().get_int("num_groups") : x.shape[1];
  // A list has an element for each channel, or in old versions for each group.
  const auto by_groups = [&](size_t input) {
    const Array list = along_axis(b->input(input), 1, x.rank());
    return list.size() == 1 ? list : split_axis(list, 1, groups);
  };
  const Array scale = by_groups(1);
  const Array bias = by_groups(2);
  emit_norm(b, split_axis(x, 1, groups), split_axis(b->narrow_output(0, x.order(), &x), 1, groups), 2, scale,
            bias);
  return true;
}

}  // namespace

void add_norms_steps(StepTable& table) {
  table.add<bind_softmax>("Softmax", StepTable::kFloats);
  table.add<bind_softmax>("LogSoftmax", StepTable::kFloats);
  table.add<bind_layer_norm>("LayerNormalization", StepTable::kFloats);
  table.add<bind_layer_norm>("RMSNormalization", StepTable::kFloats);
  table.add<bind_group_norm>("InstanceNormalization", StepTable::kFloats);
  table.add<bind_group_norm>("GroupNormalization", StepTable::kFloats);
}

}  // namespace tensorgraft::gpu
