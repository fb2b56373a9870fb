// Each operator of com.microsoft.nchwc is the standard one between an Unblocked and a Blocked. The tuned
// engine cancels those against each other.

#include "ops/microsoft/blocked_channels.h"

#include <cstdlib>

#include "ops/fused/attention_parts.h"
#include "ops/fused/quantised_product.h"
#include "ops/input_checks.h"
#include "ops/microsoft/microsoft_parts.h"
#include "ops/registry.h"

namespace tensorgraft {
namespace {

/// A file does not record this. ONNX Runtime takes that of the processor that it runs on, and so gives wrong
/// numbers for a file from another kind.
int64_t block_size() {
  const char* setting = std::getenv("TENSORGRAFT_NCHWC_BLOCK");
  const std::string_view given = setting != nullptr ? setting : "";
  if (given == "8" || given == "16") return given == "8" ? 8 : 16;
  fail(ErrorKind::kUnsupported,
       "ONNX Runtime laid out this file's weights for one kind of processor, and the file does not say "
       "which; use "
       "the original, save it with ORT_ENABLE_EXTENDED, or set TENSORGRAFT_NCHWC_BLOCK to 16 if it was "
       "written "
       "with AVX-512 and to 8 if on another x86 processor");
}

[[noreturn]] void refuse_other_blocks(int64_t channels) {
  fail(ErrorKind::kUnsupported,
       "{} channels do not fit blocks of {}, which TENSORGRAFT_NCHWC_BLOCK asks for, so ONNX Runtime "
       "optimised "
       "the file for another kind of processor",
       channels, block_size());
}

int64_t count_blocks(const Dim& channels) {
  if (channels.value() % block_size() != 0) refuse_other_blocks(channels.value());
  return channels.value() / block_size();
}

void infer_reordered(Inference& in) {
  same_as_input(in);
  count_blocks(in.shape_of_rank(0, 4)[1]);
}

void expand_reordered(Expansion& e) {
  const int64_t blocks = count_blocks(shape_of_rank(e.input(), 4, "the image")[1]);
  const Ints split =
      e.op().type == "Blocked" ? Ints{0, blocks, block_size(), -1} : Ints{0, blocks, -1, block_size()};
  e.set_output(
      0, e("Reshape", {transposed(e, e("Reshape", {e.input(), e.ints(split)})), e("Shape", {e.input()})}));
}

Value* unblocked(Expansion& e, size_t input = 0) {
  if (!e.has_input(input)) return nullptr;
  return e.add({std::string(kEngineDomain), "Unblocked", 1}, {e.input(input)})->output();
}

void expand_reorder_input(Expansion& e) {
  Value* x = e.input();
  if (e.get_bool("channels_last")) x = e("Transpose", {x}, {{"perm", Ints{0, 3, 1, 2}}});
  const int64_t spare = -shape_of_rank(x, 4, "the image")[1].value() & (block_size() - 1);
  e.set_output(0, emit_blocked(e, spare == 0 ? x : e("Pad", {x, e.ints({0, 0, 0, 0, 0, spare, 0, 0})})));
}

void expand_reorder_output(Expansion& e) {
  const int64_t channels = positive_attribute(e, "channels");
  const int64_t spare = shape_of_rank(e.input(), 4, "the image")[1].value() - channels;
  if (spare < 0 || spare >= block_size()) refuse_other_blocks(channels + spare);
  Value* y = unblocked(e);
  if (spare > 0) y = e("Slice", {y, e.ints({0}), e.ints({channels}), e.ints({1})});
  e.set_output(0, e.get_bool("channels_last") ? e("Transpose", {y}, {{"perm", Ints{0, 2, 3, 1}}}) : y);
}

/// Filters lie as [outputs / block, inputs / block, height, width, input, output]. With fewer inputs than a
/// block those are not split, and the image is plain too unless the convolution is depthwise.
void expand_conv(Expansion& e) {
  const Ints shape = to_ints(shape_of_rank(e.input(1), 4, "the weights"));
  const bool has_few_inputs = shape[1] < block_size();
  const Ints stored = {count_blocks(shape[0]),
                       has_few_inputs ? shape[1] : count_blocks(shape[1]),
                       shape[2],
                       shape[3],
                       has_few_inputs ? 1 : block_size(),
                       block_size()};
  Value* sorted =
      e("Transpose", {e("Reshape", {e.input(1), e.ints(stored)})}, {{"perm", Ints{0, 5, 1, 4, 2, 3}}});
  Value* x = has_few_inputs && e.get_int("group") == 1 ? e.input() : unblocked(e);
  e.set_output(
      0, emit_blocked(e, emit_fused_conv(e, x, e("Reshape", {sorted, e.ints(shape)}), unblocked(e, 3))));
}

void expand_pool(Expansion& e) {
  e.set_output(0, emit_blocked(e, e(e.op().type, {unblocked(e)}, window_attributes(e))));
}

void expand_upsample(Expansion& e) {
  const Ints& factors = e.get_ints("scales");
  Value* scales = e.cast(e.ints(factors), DType::kFloat32);
  Value* y = e("Resize", {unblocked(e), nullptr, scales},
               {{"mode", e.get_string("mode")},
                {"coordinate_transformation_mode", e.get_string("coordinate_transformation_mode")},
                {"nearest_mode", std::string("floor")}});
  e.set_output(0, emit_blocked(e, y));
}

Op pool_op(const char* type) {
  return sliding_op(type, kBlockedDomain)
      .inputs("x")
      .required("kernel_shape", Op::kInts)
      .attribute("ceil_mode", 0)
      .expand(expand_pool);
}

}  // namespace

Value* emit_blocked(Emitter& e, Value* image) {
  return e.add({std::string(kEngineDomain), "Blocked", 1}, {image})->output();
}

void add_blocked_channels(Registry& registry) {
  for (const char* type : {"Blocked", "Unblocked"})
    registry.add(Op(type, kEngineDomain).infer(infer_reordered).expand(expand_reordered));
  const auto op = [](const char* type) { return Op(type, kBlockedDomain).inputs("x"); };
  registry.add(op("ReorderInput").attribute("channels_last", 0).expand(expand_reorder_input));
  registry.add(op("ReorderOutput")
                   .attribute("channels_last", 0)
                   .required("channels", Op::kInt)
                   .expand(expand_reorder_output));
  registry.add(fused_conv_op("Conv", kBlockedDomain).expand(expand_conv));
  registry.add(pool_op("MaxPool").attribute("storage_order", 0));
  registry.add(pool_op("AveragePool").attribute("count_include_pad", 0));
  for (const char* type : {"GlobalMaxPool", "GlobalAveragePool"}) registry.add(op(type).expand(expand_pool));
  registry.add(op("Upsample")
                   .required("scales", Op::kInts)
                   .attribute("mode", "nearest")
                   .attribute("coordinate_transformation_mode", "asymmetric")
                   .expand(expand_upsample));
}

}  // namespace tensorgraft
