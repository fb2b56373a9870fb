// Mainly for ThreadSanitizer: each kind of step, at sizes that make it share its work among threads.

#include <gtest/gtest.h>
#include <tensorgraft/ops.h>
#include <tensorgraft/session.h>

#include <algorithm>
#include <cmath>

#include "backend/test_device.h"

namespace tensorgraft {
namespace {

using Ints = std::vector<int64_t>;

Tensor waves(Shape shape, float size = 0.25F) {
  Tensor tensor(DType::kFloat32, std::move(shape));
  float angle = 0;
  for (float& value : tensor.data<float>()) value = size * std::sin(angle += 1.3F);
  return tensor;
}

Tensor codes(Shape shape) {
  Tensor tensor(DType::kUInt8, std::move(shape));
  uint8_t code = 0;
  for (uint8_t& value : tensor.data<uint8_t>()) value = code += 37;
  return tensor;
}

/// Three threads must give what one does, on the CPU and split across two devices.
void check(const Shape& shape, ValueRef (*model)(const Builder&, const ValueRef&), const std::string& step) {
  add_test_device();
  const Builder b;
  b.output("y", model(b, b.input("x", DType::kFloat32, {shape.begin(), shape.end()})));
  const Feeds feeds = {{"x", waves(shape, 1)}};
  const Tensor expected = Session(b.graph(), {.threads = 1}).run(feeds).tensor("y");
  for (const char* device : {"cpu", "test"}) {
    const Session session(b.graph(), {.threads = 3, .device = device});
    const Tensor y = session.run(feeds).tensor("y");
    ASSERT_EQ(y.shape(), expected.shape());
    for (int64_t i = 0; i < y.size(); ++i) {
      const float wanted = expected.data<float>()[i];
      ASSERT_NEAR(y.data<float>()[i], wanted, 1e-3 * (1 + std::abs(wanted))) << device << " at " << i;
    }
  }
  const std::map<std::string, int> fired = Session(b.graph()).report().fired;
  EXPECT_TRUE(fired.contains(step)) << step;
}

ValueRef conv(const Builder& b, const ValueRef& x, const Shape& filters, int64_t group = 1) {
  return b.node("Conv", {x, waves(filters, 0.1F)}, {{"group", group}, {"pads", Ints(4, filters[2] / 2)}})[0];
}

ValueRef product(const Builder& b, const ValueRef& x, const Argument& y) {
  return b.node("MatMul", {x, y})[0];
}

TEST(ThreadedSteps, ATransformerLayer) {
  const auto model = [](const Builder& b, const ValueRef& x) {
    const ValueRef keys = ops::transpose(product(b, x, waves({64, 64})), {.perm = {0, 2, 1}});
    const ValueRef values = product(b, x, waves({64, 64}, 0.1F));
    const ValueRef mixed = product(b, ops::softmax(product(b, x, keys)), values);
    const ValueRef normed = ops::layer_normalization(product(b, mixed, waves({64, 64})) + x, waves({64}));
    return ops::softmax(ops::abs(normed) * x);
  };
  check({4, 130, 64}, model, "normed_layer");
}

TEST(ThreadedSteps, OneRowAndOneQuery) {
  const auto model = [](const Builder& b, const ValueRef& x) {
    const ValueRef queries = ops::reshape(product(b, x, waves({256, 512}, 0.01F)), Ints{8, 1, 64});
    return product(b, ops::softmax(product(b, queries, waves({8, 64, 300}))), waves({8, 300, 64}));
  };
  check({1, 256}, model, "attention");
}

TEST(ThreadedSteps, Convolutions) {
  const auto model = [](const Builder& b, const ValueRef& x) {
    const ValueRef winograd = conv(b, ops::relu(conv(b, x, {32, 3, 3, 3})), {32, 32, 3, 3});
    const ValueRef depthwise = conv(b, ops::relu(conv(b, winograd, {64, 32, 1, 1})), {64, 1, 3, 3}, 64);
    const ValueRef grouped = conv(b, conv(b, depthwise, {32, 64, 1, 1}), {32, 4, 3, 3}, 8);
    return b.node("ConvTranspose", {grouped, waves({32, 8, 2, 2})}, {{"strides", Ints{2, 2}}})[0];
  };
  check({1, 3, 40, 40}, model, "separable_block");
}

TEST(ThreadedSteps, PoolsAndChannels) {
  const auto model = [](const Builder& b, const ValueRef& x) {
    const ValueRef normed = ops::instance_normalization(conv(b, x, {32, 16, 1, 1}), waves({32}), waves({32}));
    const ValueRef pooled =
        b.node("MaxPool", {normed}, {{"kernel_shape", Ints{2, 2}}, {"strides", Ints{2, 2}}})[0];
    const ValueRef larger = b.node("Resize", {pooled, {}, Tensor::of<float>({4}, {1, 1, 2, 2})})[0];
    const ValueRef joined = b.node("Concat", {larger, normed}, {{"axis", int64_t{1}}})[0];
    return joined * ops::global_average_pool(joined);
  };
  check({1, 16, 64, 64}, model, "fused_conv");
}

TEST(ThreadedSteps, LowPrecision) {
  const auto model = [](const Builder& b, const ValueRef& x) {
    const std::vector<ValueRef> coded = b.node("DynamicQuantizeLinear", {x}, {}, 3);
    const ValueRef sums = b.node("MatMulInteger", {coded[0], codes({128, 128}), coded[2]})[0];
    const ValueRef scaled = ops::cast(sums, DType::kFloat32) * (coded[1] * 0.001F);
    const AttributeMap sizes = {{"K", int64_t{128}}, {"N", int64_t{128}}, {"block_size", int64_t{32}}};
    return b.node("MatMulNBits", {scaled, codes({128, 4, 16}), waves({512}, 0.01F)}, sizes, 1,
                  "com.microsoft")[0];
  };
  check({200, 128}, model, "integer_product");
}

TEST(ThreadedSteps, Experts) {
  const auto model = [](const Builder& b, const ValueRef& x) {
    return b.node("MoE", {x, waves({128, 32}, 3), waves({32, 32, 32}), {}, waves({32, 32, 32})},
                  {{"k", int64_t{2}}}, 1, "com.microsoft")[0];
  };
  check({128, 32}, model, "expand");
}

}  // namespace
}  // namespace tensorgraft
