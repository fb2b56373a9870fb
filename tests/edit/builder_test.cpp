#include <gtest/gtest.h>
#include <tensorgraft/error.h>
#include <tensorgraft/ops.h>
#include <tensorgraft/ops/ascend.h>
#include <tensorgraft/ops/speculative.h>
#include <tensorgraft/session.h>

namespace tensorgraft {
namespace {

using Floats = std::vector<float>;

/// The value of `y` when the graph's one input is `x`.
Floats run(const Builder& b, const ValueRef& y, const Tensor& x) {
  b.output("y", y);
  const Tensor result = Session(load_bytes(b.graph().to_bytes())).run({{"x", x}}).tensor("y");
  return {result.data<float>().begin(), result.data<float>().end()};
}

TEST(Builder, LiteralsTakeTheOtherOperandsType) {
  const Builder b;
  const ValueRef x = b.input("x", DType::kFloat32, {"n"});
  const ValueRef y = ops::where(x > 1, 2 * x - 0.5, -x / Argument{1, 2, 4});
  EXPECT_EQ(run(b, y, Tensor::of<float>({3}, {4, -4, 1})), (Floats{7.5, 2, -0.25}));
}

TEST(Builder, TakesAttributesOfEachKind) {
  const Builder b;
  const ValueRef x = b.input("x", DType::kInt32, {1, 1, 4});
  const ValueRef pooled =
      ops::max_pool(ops::cast(x, DType::kFloat32), {2}, {.auto_pad = "VALID", .strides = {2}});
  const ValueRef ones = ops::constant_of_shape(ops::shape(pooled), {.value = Tensor::of<float>({1}, {1})});
  const auto parts =
      ops::split(ops::concat({ops::leaky_relu(pooled, {.alpha = 0.5}), ones}, -1), {3, 1}, {.axis = 2});
  ASSERT_EQ(parts.size(), 2);
  EXPECT_EQ(ops::random_normal(b, {}).shape(), std::vector<Dimension>());
  EXPECT_EQ(run(b, parts[0], Tensor::of<int32_t>({1, 1, 4}, {-8, -6, 3, 5})), (Floats{-3, 5, 1}));
}

TEST(Builder, Indexes) {
  const Builder b;
  const ValueRef x = b.input("x", DType::kFloat32, {2, 3});
  const ValueRef y = ops::index(x, {-1, ops::NewAxis(), ops::Slice{.stop = 0, .step = -1}});
  EXPECT_EQ(y.shape(), (std::vector<Dimension>{1, 2}));
  EXPECT_EQ(run(b, y, Tensor::of<float>({2, 3}, {0, 1, 2, 3, 4, 5})), (Floats{5, 4}));
}

TEST(Builder, BodiesCapture) {
  const Builder b;
  const ValueRef x = b.input("x", DType::kFloat32, {});
  const auto body = [&](const ValueRef& trip, const ops::Results& states) -> Arguments {
    const auto add = [&] { return Arguments{states[0] + x}; };
    const auto multiply = [&] { return Arguments{states[0] * x}; };
    return {ops::if_(trip < 2, add, multiply)[0]};
  };
  EXPECT_EQ(run(b, ops::loop(body, {x}, {.trips = 4})[0], Tensor::of<float>({}, {3})), Floats{81});
}

TEST(Builder, HasTheSpeculativeAndAscendOperators) {
  const Builder b;
  const ValueRef x = b.input("x", DType::kFloat32, {1, 2});
  const ValueRef scores = ops::speculative::top_p_candidates(x, {1.0}, Tensor::of<int32_t>({1}, {0}),
                                                             {.candidates_len = 2, .max_seq_len = 1})
                              .verify_scores;
  // With one key, attention gives its value.
  const ValueRef token = ops::unsqueeze(scores, 0);
  EXPECT_EQ(run(b, ops::ascend::prompt_flash_attention(token, token, token, 1),
                Tensor::of<float>({1, 2}, {0.25, 0.75})),
            (Floats{0.75, 0.25}));
}

TEST(Builder, AScopeLastsAsLongAsItsHandle) {
  const Builder b;
  const ValueRef x = b.input("x", DType::kFloat32, {});
  {
    const Builder::Scope scope = b.scope("layer");
    EXPECT_EQ(ops::relu(x).name(), "layer/Relu_0");
  }
  EXPECT_EQ(ops::relu(x).name(), "Relu_1");
}

TEST(Builder, ARefusedCallChangesNothing) {
  const Builder b;
  const ValueRef x = b.input("x", DType::kFloat32, {3});
  const std::string before = b.graph().to_bytes();
  EXPECT_THROW((x + Argument{1, 2}), Error);
  EXPECT_EQ(b.graph().to_bytes(), before);
}

}  // namespace
}  // namespace tensorgraft
