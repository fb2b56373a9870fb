#include <gtest/gtest.h>
#include <tensorgraft/ops.h>

#include <array>
#include <cmath>
#include <random>

#include "session/stateful_session.h"

namespace tensorgraft {
namespace {

constexpr int64_t kHeads = 2;
constexpr int64_t kSize = 8;
constexpr int64_t kWidth = kHeads * kSize;
constexpr int64_t kRows = 3;

/// Each token is its own query and key, and its negative is its value. `shows_keys` has another node read
/// those.
Graph attention_model(bool shows_keys) {
  const Builder b;
  const ValueRef x = b.input("x", DType::kFloat32, {"rows", "tokens", kWidth});
  const auto past = [&](const char* name) {
    return b.input(name, DType::kFloat32, {"rows", kHeads, "past", kSize});
  };
  const std::vector<ValueRef> results =
      b.node("GroupQueryAttention",
             {x, x, b.node("Neg", {x})[0], past("keys"), past("values"),
              b.input("last", DType::kInt32, {"rows"}), b.input("total", DType::kInt32, {1})},
             {{"num_heads", kHeads}, {"kv_num_heads", kHeads}, {"scale", 1.0F}}, 3, "com.microsoft");
  b.output("y", results[0]);
  b.output("more_keys", results[1]);
  b.output("more_values", results[2]);
  if (shows_keys) b.output("shown", b.node("Abs", {b.node("Identity", {results[1]})[0]})[0]);
  return b.graph();
}

/// Rows that are fed random tokens, and whose results are checked against the formula.
class Batch {
 public:
  Batch(Engine engine, bool shows_keys)
      : session_(attention_model(shows_keys), {{"keys", "more_keys"}, {"values", "more_values"}},
                 {.threads = 2, .engine = engine}) {
    for (State& state : states) state = State(DType::kFloat32, {kRows, kHeads, 0, kSize}, 2);
  }

  void feed(int64_t first_row, int64_t rows, int64_t tokens) {
    std::vector<float> x(rows * tokens * kWidth);
    for (float& value : x) value = std::uniform_real_distribution<float>(-1, 1)(random_);
    std::vector<int32_t> last;
    int64_t past = 0;
    for (int64_t i = 0; i < rows; ++i) {
      std::vector<float>& text = texts_[first_row + i];
      past = std::max(past, std::ssize(text) / kWidth);
      text.insert(text.end(), &x[i * tokens * kWidth], &x[i * tokens * kWidth] + tokens * kWidth);
      last.push_back(static_cast<int32_t>(text.size() / kWidth) - 1);
    }
    const Feeds feeds = {{"x", Tensor::of({rows, tokens, kWidth}, x)},
                         {"last", Tensor::of({rows}, last)},
                         {"total", Tensor::of<int32_t>({1}, {static_cast<int32_t>(past + tokens)})}};
    const Tensor y = session_.run(feeds, states, {first_row, rows, past, tokens}).tensor("y");
    for (int64_t i = 0; i < rows; ++i) {
      for (State& state : states) state.set_length(first_row + i, last[i] + 1);
      for (int64_t token = 0; token < tokens; ++token) {
        check(texts_[first_row + i], last[i] + 1 - tokens + token,
              &y.data<float>()[(i * tokens + token) * kWidth]);
      }
    }
  }

  /// A run in which the model puts a token at the start of a row.
  void feed_at_start(int64_t row) {
    const int64_t past = states[0].length(row);
    session_.run({{"x", Tensor::zeros(DType::kFloat32, {1, 1, kWidth})},
                  {"last", Tensor::of<int32_t>({1}, {0})},
                  {"total", Tensor::of<int32_t>({1}, {static_cast<int32_t>(past + 1)})}},
                 states, {row, 1, past, 1});
  }

  void shorten(int64_t row, int64_t length) {
    for (State& state : states) length > 0 ? state.set_length(row, length) : state.clear(row);
    texts_[row].resize(length * kWidth);
  }

  void share(int64_t row, int64_t source, int64_t length) {
    for (State& state : states) state.share(row, source, length);
    texts_[row].assign(texts_[source].begin(), texts_[source].begin() + length * kWidth);
  }

  Ints pieces(int64_t row) const {
    const Tensor table = states[0].table(row, 1, states[0].length(row));
    return {table.data<int64_t>().begin(), table.data<int64_t>().end() - 1};
  }

  std::array<State, 2> states;

 private:
  static void check(const std::vector<float>& text, int64_t query, const float* actual) {
    for (int64_t first = 0; first < kWidth; first += kSize) {
      std::array<double, kSize> sums = {};
      double total = 0;
      for (int64_t key = 0; key <= query; ++key) {
        const float* entry = &text[key * kWidth + first];
        double score = 0;
        for (int64_t i = 0; i < kSize; ++i) score += double{entry[i]} * text[query * kWidth + first + i];
        total += std::exp(score);
        for (int64_t i = 0; i < kSize; ++i) sums[i] -= std::exp(score) * entry[i];
      }
      for (int64_t i = 0; i < kSize; ++i)
        ASSERT_NEAR(actual[first + i], sums[i] / total, 1e-5) << "token " << query;
    }
  }

  StatefulSession session_;
  std::array<std::vector<float>, kRows> texts_;
  std::mt19937 random_{1};
};

TEST(State, RowsJoinLeaveAndShareAPrefix) {
  for (const auto& [engine, shows_keys] :
       {std::pair(Engine::kTuned, false), {Engine::kTuned, true}, {Engine::kReference, false}}) {
    Batch batch(engine, shows_keys);
    batch.feed(0, 1, 200);
    batch.feed(1, 1, 94);
    for (int step = 0; step < 3; ++step) batch.feed(0, 2, 1);
    batch.share(2, 0, 150);
    batch.feed_at_start(2);
    batch.feed(0, 3, 2);
    // The first row goes back into a piece that the third still has.
    batch.shorten(0, 50);
    batch.feed(0, 3, 60);
    batch.shorten(1, 0);
    batch.feed(1, 1, 5);
    batch.feed(0, 3, 1);
    EXPECT_EQ(batch.states[0].has_short_pieces(), engine == Engine::kTuned && !shows_keys);
  }
}

TEST(State, OnlyAPieceThatIsWrittenIsCopiedAndFreePiecesAreUsedAgain) {
  Batch batch(Engine::kTuned, false);
  batch.feed(0, 1, 200);
  const Ints first = batch.pieces(0);
  batch.share(1, 0, 200);
  EXPECT_EQ(batch.pieces(1), first);
  batch.feed(1, 1, 1);
  const Ints second = batch.pieces(1);
  EXPECT_EQ(second, (Ints{first[0], first[1], second[2]}));
  EXPECT_NE(second[2], first[2]);

  const std::byte* pool = batch.states[0].pool().bytes();
  batch.shorten(0, 0);
  for (int round = 0; round < 10; ++round) {
    batch.feed(2, 1, 100);
    batch.shorten(2, 0);
  }
  batch.feed(1, 1, 1);
  EXPECT_EQ(batch.pieces(1), second);
  EXPECT_EQ(batch.states[0].pool().bytes(), pool);
}

}  // namespace
}  // namespace tensorgraft
