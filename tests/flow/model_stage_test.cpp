#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "tensorgraft/error.h"
#include "tensorgraft/flow.h"

namespace tensorgraft::flow {
namespace {

using namespace std::chrono_literals;

std::string field(int number, const std::string& bytes) {
  return std::string{static_cast<char>(number << 3 | 2), static_cast<char>(bytes.size())} + bytes;
}

/// y = Neg(x) in float32, at opset 17.
Graph negation() {
  const std::string type = field(2, field(1, "\x08\x01"));
  const std::string node = field(1, "x") + field(2, "y") + field(4, "Neg");
  const std::string graph =
      field(1, node) + field(11, field(1, "x") + type) + field(12, field(1, "y") + type);
  return load_bytes("\x08\x08" + field(7, graph) + field(8, "\x10\x11"));
}

TEST(Flow, ModelStageRunsTensorsWhichAreNotCopied) {
  const Session session(negation());
  Plan plan;
  const Port x = plan.input();
  EXPECT_THROW(plan.add("two", session, {x, x}), Error);
  plan.output(plan.add("negate", session, {x}, {.replicas = 2})[0]);
  plan.output(x);
  Pipeline pipeline(plan);
  const Tensor fed = Tensor::of<float>({2}, {1, -2});
  pipeline.feed({7});
  pipeline.feed({fed});
  EXPECT_EQ(pipeline.fetch(30s).value().failure->message, "the item for input 'x' is not a Tensor");
  const Result result = pipeline.fetch(30s).value();
  ASSERT_FALSE(result.failure) << result.failure->message;
  const auto y = std::any_cast<const Tensor&>(result.items[0]).data<float>();
  EXPECT_EQ(std::vector(y.begin(), y.end()), (std::vector<float>{-1, 2}));
  EXPECT_EQ(std::any_cast<const Tensor&>(result.items[1]).bytes(), fed.bytes());
}

}  // namespace
}  // namespace tensorgraft::flow
