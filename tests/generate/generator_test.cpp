#include <gtest/gtest.h>
#include <tensorgraft/generate.h>
#include <tensorgraft/ops.h>

#include <thread>

namespace tensorgraft {
namespace {

constexpr int64_t kVocabulary = 16;

/// Its attention gives each token the same weight, and it answers with the commonest token so far, plus one.
Graph counting_decoder() {
  Tensor ones = Tensor::zeros(DType::kFloat32, {kVocabulary, kVocabulary});
  for (int64_t i = 0; i < kVocabulary; ++i) ones.data<float>()[i * kVocabulary + (i + 1) % kVocabulary] = 1;
  const Builder b;
  const ValueRef x = b.node("Gather", {b.constant(ones), b.input("input_ids", DType::kInt64, {"b", "n"})})[0];
  const auto past = [&](const char* name) {
    return b.input(name, DType::kFloat32, {"b", 1, "p", kVocabulary});
  };
  const std::vector<ValueRef> results =
      b.node("Attention", {x * 0.0, x, x, {}, past("past.0.key"), past("past.0.value")},
             {{"q_num_heads", int64_t{1}}, {"kv_num_heads", int64_t{1}}, {"is_causal", int64_t{1}}}, 3);
  b.output("logits", results[0]);
  b.output("present.0.key", results[1]);
  b.output("present.0.value", results[2]);
  return b.graph();
}

TEST(Generator, ThreadsSubmitStreamAndCancel) {
  const Generator generator(counting_decoder(), std::nullopt,
                            {.session = {.threads = 2}, .max_batch = 3, .chunk_tokens = 20});
  std::vector<std::thread> threads;
  for (int64_t token = 0; token < 6; ++token) {
    threads.emplace_back([&generator, token] {
      const Tokens prompt(60 + token, token);
      const Tokens expected(10, token + 1);
      const GenerateOptions options = {.max_new_tokens = 10, .logprobs = 1};
      const Request endless = generator.submit({prompt}, {.max_new_tokens = 1 << 20});
      endless.cancel();
      EXPECT_EQ(endless.result().ending, Ending::kCancelled);

      const Request request = generator.submit({prompt}, options, [] {});
      Tokens streamed;
      while (const std::optional<Update> update = request.next()) {
        EXPECT_EQ(update->logprobs.size(), update->tokens.size());
        streamed.insert(streamed.end(), update->tokens.begin(), update->tokens.end());
      }
      EXPECT_EQ(streamed, expected);
      EXPECT_EQ(generator.generate({prompt}, options).tokens[0], expected);
      Generation generation = generator.start({prompt}, options);
      while (!generation.is_done()) generation.step();
      EXPECT_EQ(generation.progress().tokens[0], expected);
      EXPECT_EQ(generation.progress().cached_tokens[0], std::ssize(prompt) - 16);
    });
  }
  for (std::thread& thread : threads) thread.join();
}

}  // namespace
}  // namespace tensorgraft
