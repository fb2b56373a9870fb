#include <gtest/gtest.h>
#include <tensorgraft/ops.h>

#include <array>
#include <cmath>
#include <random>

#include "ir/clone.h"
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
      : session(clone(attention_model(shows_keys).model()),
                {{"keys", "more_keys", true}, {"values", "more_values", true}},
                {.threads = 2, .engine = engine}) {}

  /// Adds `tokens` to each of some rows. Packed, each token is a lane.
  void feed(const Ints& some, int64_t tokens, bool is_packed = false) {
    std::vector<float> x(some.size() * tokens * kWidth);
    for (float& value : x) value = std::uniform_real_distribution<float>(-1, 1)(random_);
    StatefulSession::Window window = {.added = is_packed ? 1 : tokens, .is_packed = is_packed};
    std::vector<int32_t> last;
    auto next = x.begin();
    for (const int64_t row : some) {
      texts_[row].insert(texts_[row].end(), next, next + tokens * kWidth);
      next += tokens * kWidth;
      for (int64_t start = rows[row].length(); start < rows[row].length() + tokens; start += window.added) {
        window.lanes.push_back({&rows[row], start});
        window.past = std::max(window.past, start);
        last.push_back(static_cast<int32_t>(start + window.added) - 1);
      }
    }
    const Tensor y = run(Tensor::of({std::ssize(last), window.added, kWidth}, x), last, window);
    const float* actual = y.data<float>().data();
    for (const int64_t row : some) {
      for (int64_t i = 0; i < tokens; ++i, actual += kWidth)
        check(texts_[row], rows[row].length() + i, actual);
      rows[row].extend(tokens);
    }
  }

  /// A run in which the model puts a token at the start of a row.
  void feed_at_start(int64_t row) {
    run(Tensor::zeros(DType::kFloat32, {1, 1, kWidth}), {0},
        {{{&rows[row], rows[row].length()}}, rows[row].length(), 1});
  }

  void shorten(int64_t row, int64_t length) {
    rows[row].shorten(length);
    texts_[row].resize(length * kWidth);
  }

  void share(int64_t row, int64_t source, int64_t length) {
    rows[row] = rows[source].prefix(length);
    texts_[row].assign(texts_[source].begin(), texts_[source].begin() + length * kWidth);
  }

  const Tensor& pool() { return session.store().pools()[0].datum.tensor(); }

  StatefulSession session;
  std::array<CachedRow, kRows> rows;

 private:
  Tensor run(const Tensor& x, const std::vector<int32_t>& last, const StatefulSession::Window& window) {
    const auto total = static_cast<int32_t>(window.past + window.added);
    const Feeds feeds = {{"x", x},
                         {"last", Tensor::of({std::ssize(last)}, last)},
                         {"total", Tensor::of<int32_t>({1}, {total})}};
    return session.run(feeds, window).tensor("y");
  }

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

  std::array<std::vector<float>, kRows> texts_;
  std::mt19937 random_{1};
};

TEST(State, RowsJoinLeaveAndShareAPrefix) {
  for (const auto& [engine, shows_keys] :
       {std::pair(Engine::kTuned, false), {Engine::kTuned, true}, {Engine::kReference, false}}) {
    Batch batch(engine, shows_keys);
    batch.feed({0}, 200);
    batch.feed({1}, 94);
    for (int step = 0; step < 3; ++step) batch.feed({0, 1}, 1);
    batch.share(2, 0, 150);
    batch.feed_at_start(2);
    batch.feed({0, 1, 2}, 2);
    // The first row goes back into a piece that the third still has.
    batch.shorten(0, 50);
    batch.feed({2, 0, 1}, 60);
    batch.shorten(1, 0);
    batch.feed({1}, 5);
    batch.feed({0, 1, 2}, 1);
    EXPECT_EQ(batch.session.can_pack(), engine == Engine::kTuned && !shows_keys);
  }
}

TEST(State, PackedTokensSeeTheirOwnRowsEarlierOnes) {
  Batch batch(Engine::kTuned, false);
  batch.feed({0}, 90, /*is_packed=*/true);
  batch.share(1, 0, 40);
  for (const int64_t tokens : {1, 15, 16, 70}) batch.feed({1, 2, 0}, tokens, /*is_packed=*/true);
}

TEST(State, OnlyAPieceThatIsWrittenIsCopiedAndFreePiecesAreUsedAgain) {
  Batch batch(Engine::kTuned, false);
  batch.feed({0}, 200);
  const Ints first = batch.rows[0].pieces();
  batch.share(1, 0, 200);
  EXPECT_EQ(batch.rows[1].pieces(), first);
  batch.feed({1}, 1);
  const Ints second = batch.rows[1].pieces();
  EXPECT_EQ(second, (Ints{first[0], first[1], second[2]}));
  EXPECT_NE(second[2], first[2]);

  batch.shorten(0, 0);
  for (int round = 0; round < 10; ++round) {
    batch.feed({2}, 100);
    EXPECT_EQ(batch.rows[2].pieces(), (Ints{2, 4}));
    batch.shorten(2, 0);
  }
  batch.feed({1}, 1);
  EXPECT_EQ(batch.rows[1].pieces(), second);
}

TEST(State, CompactingGivesBackMemoryAndKeepsTheRows) {
  Batch batch(Engine::kTuned, false);
  PieceStore& store = batch.session.store();
  store.set_usual_bytes(1 << 16);
  store.reserve(batch.rows[2], 2000 * PieceStore::kPieceLength);
  batch.feed({0}, 200);
  batch.share(1, 0, 100);
  batch.shorten(2, 0);
  store.compact();
  EXPECT_LE(2 * batch.pool().byte_size(), size_t{1} << 16);
  batch.feed({0, 1}, 3, /*is_packed=*/true);
}

}  // namespace
}  // namespace tensorgraft
