// Mainly for ThreadSanitizer: runs that share a Session's caches, arenas and pool.

#include <gtest/gtest.h>
#include <tensorgraft/ops.h>
#include <tensorgraft/session.h>

#include <cmath>
#include <thread>

namespace tensorgraft {
namespace {

constexpr int64_t kChannels = 16;

Tensor waves(Shape shape) {
  Tensor tensor(DType::kFloat32, std::move(shape));
  float angle = 0;
  for (float& value : tensor.data<float>()) value = std::sin(angle += 1) / 4;
  return tensor;
}

/// A convolution, and then attention among its pixels.
Graph small_model() {
  const Builder b;
  const ValueRef x = b.input("x", DType::kFloat32, {1, kChannels, "height", 8});
  const ValueRef image = ops::relu(ops::conv(x, waves({kChannels, kChannels, 3, 3})));
  const ValueRef keys = ops::reshape(image, Argument{int64_t{1}, kChannels, int64_t{-1}});
  const ValueRef tokens =
      b.node("MatMul", {ops::transpose(keys, {.perm = {0, 2, 1}}), waves({kChannels, kChannels})})[0];
  b.output("y", b.node("MatMul", {ops::softmax(b.node("MatMul", {tokens, keys})[0]), tokens})[0]);
  b.output("image", image);
  return b.graph();
}

TEST(SharedSession, ThreadsRunItAtChangingSizes) {
  // More sizes than a Session keeps bound, so that some are dropped while in use.
  constexpr int kSizes = 12;
  constexpr int kCallers = 4;
  const Graph graph = small_model();
  const Session reference(graph, {.threads = 1, .engine = Engine::kReference});
  std::vector<Feeds> feeds;
  std::vector<Tensor> expected;
  for (int i = 0; i < kSizes; ++i) {
    feeds.push_back({{"x", waves({1, kChannels, 3 + i, 8})}});
    expected.push_back(reference.run(feeds.back()).tensor("y"));
  }

  const Session session(graph, {.threads = 3});
  std::vector<std::jthread> callers(kCallers);
  for (int caller = 0; caller < kCallers; ++caller) {
    callers[caller] = std::jthread([&, caller] {
      RunOptions options = {.outputs = {"y"}};
      if (caller == 0) options.outputs.emplace_back("x");
      if (caller == 1) options.memory_limit = 100'000'000;
      for (int run = 0; run < 2 * kSizes; ++run) {
        const int size = (run + 5 * caller) % kSizes;
        const Tensor y = session.run(feeds[size], options).tensor("y");
        ASSERT_EQ(y.shape(), expected[size].shape());
        for (int64_t i = 0; i < y.size(); ++i)
          ASSERT_NEAR(y.data<float>()[i], expected[size].data<float>()[i], 1e-4);
      }
    });
  }
}

}  // namespace
}  // namespace tensorgraft
