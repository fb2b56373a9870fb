#include <gtest/gtest.h>
#include <tensorgraft/batching.h>
#include <tensorgraft/ops.h>

#include <atomic>
#include <thread>
#include <vector>

namespace tensorgraft {
namespace {

/// The running sum of the rows, after a product that adds up each.
Graph running_sums() {
  const Builder b;
  const ValueRef x = b.input("x", DType::kFloat32, {"n", 2});
  b.output("y", ops::cumsum(ops::matmul(x, Tensor::of<float>({2, 1}, {1, 1})), Tensor::of<int64_t>({}, {0})));
  return b.graph();
}

TEST(Batching, ThreadsGetTheirOwnRows) {
  const BatchingSession session(running_sums());
  EXPECT_TRUE(session.joins());
  EXPECT_THROW(session.run({}), Error);
  std::vector<std::jthread> threads;
  for (int rows = 1; rows <= 6; ++rows) {
    threads.emplace_back([&session, rows] {
      const Tensor x = Tensor::of({rows, 2}, std::vector<float>(2 * rows, rows));
      for (int repeat = 0; repeat < 100; ++repeat) {
        const Tensor y = session.run({{"x", x}}).tensor("y");
        ASSERT_EQ(y.shape(), (Shape{rows, 1}));
        EXPECT_EQ(y.data<float>().back(), 2 * rows * rows);
      }
    });
  }
}

TEST(Batching, EveryRequestIsAnsweredOnceEvenAtTheEnd) {
  std::atomic<int> answers = 0;
  {
    const BatchingSession session(running_sums());
    for (int request = 0; request < 500; ++request) {
      const auto count = [&](const Outputs& outputs, const std::exception_ptr& error) {
        EXPECT_EQ(outputs.empty(), error != nullptr);
        ++answers;
      };
      session.submit({{"x", Tensor::zeros(DType::kFloat32, {1, 2})}}, count,
                     [request] { return request % 2; });
    }
  }
  EXPECT_EQ(answers, 500);
}

}  // namespace
}  // namespace tensorgraft
