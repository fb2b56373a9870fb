// Operators that make a few values from each line: the reductions, global pooling, ArgMax, ArgMin and TopK;
// and DynamicQuantizeLinear, which begins with one.

#include <map>

#include "core/arrays/dtypes.h"
#include "gpu/lowering.h"
#include "gpu/steps/elementwise.h"
#include "gpu/steps/lines.h"
#include "ops/onnx/reductions/reduction_axes.h"

namespace tensorgraft::gpu {
namespace {

/// The macros of kernels/sum.cl.
struct Sum {
  const char* term;
  int degree;
  const char* result;
};

const std::map<std::string_view, Sum>& sums() {
  static const auto* const all = new std::map<std::string_view, Sum>{
      {"ReduceSum", {"(x)", 1, "(total / unit)"}},
      {"ReduceMean", {"(x)", 1, "(total / step_count / unit)"}},
      {"GlobalAveragePool", {"(x)", 1, "(total / step_count / unit)"}},
      {"ReduceL1", {"fabs(x)", 1, "(total / unit)"}},
      {"ReduceLogSum", {"(x)", 1, "(IS_FINITE(total / unit) ? log(total / unit) : log(total) - log(unit))"}},
      {"ReduceSumSquare", {"TIMES(x, x)", 2, "(total / unit / unit)"}},
      {"ReduceL2", {"TIMES(x, x)", 2, "(sqrt(total) / unit)"}}};
  return *all;
}

std::optional<Launch> reduction_kernel(std::string_view type, DType dtype) {
  if (const auto sum = sums().find(type); sum != sums().end() && is_float(dtype)) {
    return Launch("sum")
        .define("TERM(x)", sum->second.term)
        .define("DEGREE", sum->second.degree)
        .define("RESULT(total, unit)", sum->second.result);
  }
  if (type == "ReduceSum" && dtype != DType::kBool)
    return Launch("fold").define("START", "0").define("COMBINE(a, b)", "((unsigned long)(a) + (b))");
  const bool is_max = type.ends_with("Max") || type == "GlobalMaxPool";
  if (!is_max && type != "ReduceMin") return std::nullopt;
  const char* combine = is_float(dtype) ? (is_max ? "larger" : "smaller") : (is_max ? "MAX" : "MIN");
  return Launch("fold").define("START", "LOAD(x, x_line)").define("COMBINE", combine);
}

/// The strides of a dense array that has `count` elements along `axes`, which are left out if that is 1.
Ints reduced_strides(Ints shape, const Ints& axes, int64_t count = 1) {
  for (const int64_t axis : axes) shape[axis] = count;
  return dense_strides(shape);
}

bool bind_reduction(Binding& b) {
  const Inference& call = b.call();
  const std::string& type = call.op().type;
  std::optional<Launch> launch = reduction_kernel(type, call.dtype(0));
  if (!launch || element_count(to_ints(call.shape(0))) == 0) return false;
  const Array& x = b->input(0);
  const Ints axes = type.starts_with("Global") ? axes_between(2, x.rank()) : reduction_axes(call);
  launch->writes("y", b->dense_output());
  emit_along(b, *launch, x, axes, {{"y", reduced_strides(x.shape, axes)}});
  return true;
}

bool bind_selection(Binding& b) {
  const Inference& call = b.call();
  const bool is_top_k = call.node().is("TopK");
  const Ints shape = to_ints(call.shape(0));
  const int axis = normalize_axis(call.get_int("axis"), std::ssize(shape));
  const int64_t length = shape[axis];
  const int64_t count = is_top_k ? b->output_shape(call.has_output(0) ? 0 : 1)[axis] : 1;
  // It makes a pass for each element that it takes, so the CPU sorts sooner than that.
  constexpr int64_t kMostWork = 1 << 24;
  if (call.dtype(0) == DType::kInt64 || length == 0 || length >= INT32_MAX ||
      (count > 8 && count * length > kMostWork))
    return false;
  const Array& x = b->input(0);
  const Ints strides = reduced_strides(shape, {axis}, count);
  Launch launch("select");
  launch.define("IS_FLOAT", is_float(x.dtype))
      .reads("x", x)
      .writes("values", is_top_k ? b.output_if_wanted(0) : Array())
      .writes("indices", b.output_if_wanted(is_top_k ? 1 : 0))
      .size("length", length)
      .size("count", count)
      .size("takes_largest", is_top_k ? call.get_bool("largest") : call.node().is("ArgMax"))
      .size("takes_last", !is_top_k && call.get_bool("select_last_index"))
      .size("nan_wins", !is_top_k)
      .size("x_step", x.strides[axis])
      .size("values_step", strides[axis])
      .size("indices_step", strides[axis]);
  Ints others = x.order();
  std::erase(others, axis);
  add_nest(launch, "line", shape, others, {{"x", x.strides}, {"values", strides}, {"indices", strides}});
  b.emit_lines(launch, x.size() / length, length, x.strides[axis] == 1);
  return true;
}

bool bind_dynamic_quantize(Binding& b) {
  const Inference& call = b.call();
  if (!call.has_output(0) || element_count(b->output_shape()) == 0) return false;
  const Array& x = b->input(0);
  // The second pass folds the bounds that each group has found.
  Array bounds = b.bounds_of(x);
  if (bounds.shape[1] > 1) bounds = b.bounds_of(bounds);
  const std::vector<Array> range = {sliced(bounds, 0, 0, 1), sliced(bounds, 0, 1, 1)};
  const Array scale = call.has_output(1) ? b->dense_output(1) : b.scratch(DType::kFloat32, {});
  const Array zero = call.has_output(2) ? b->dense_output(2) : b.scratch(DType::kUInt8, {});
  emit_map(b, Launch("map"), range, scale, "x1 == x0 ? 1 : (x1 - x0) / 255");
  emit_map(b, Launch("map"), {range[0], scale}, zero, "nearest_code(-x0 / x1, 0, 0, 255)");
  emit_map(b, Launch("map"), {x, scale, zero}, b->output_in_order(0, x.order()),
           "nearest_code(x0 / x1, x2, 0, 255)");
  return true;
}

}  // namespace

void add_reductions_steps(StepTable& table) {
  for (const auto& [type, sum] : sums()) table.add<bind_reduction>(type, StepTable::kNumbers);
  for (const char* type : {"ReduceMax", "ReduceMin"}) table.add<bind_reduction>(type, StepTable::kNumbers);
  table.add<bind_reduction>("GlobalMaxPool", StepTable::kFloats);
  for (const char* type : {"ArgMax", "ArgMin", "TopK"}) table.add<bind_selection>(type, StepTable::kNumbers);
  table.add<bind_dynamic_quantize>("DynamicQuantizeLinear", StepTable::kFloats);
}

}  // namespace tensorgraft::gpu
