#include "kernels/attention/attention.h"

#include <cmath>
#include <cstring>

#include "core/arrays/shape.h"
#include "each_bfloat16_kernel.h"
#include "each_target.h"
#include "kernels/simd/transpose.h"

namespace tensorgraft {
namespace {

TEST(Transpose, MovesEveryWordOfUnalignedRowsAndNoOther) {
  for_each_target([] {
    for (const int64_t rows : {1, 3, 4, 7, 8, 15, 16, 17, 35}) {
      for (const int64_t columns : {1, 4, 5, 64, 67}) {
        const int64_t row_bytes = 4 * columns + 3;
        const std::vector<float> from = random_floats(rows * columns);
        std::vector<char> bytes(rows * row_bytes);
        std::vector<float> expected(columns * (rows + 1), 7);
        std::vector<float> actual = expected;
        for (int64_t i = 0; i < rows; ++i) {
          std::memcpy(&bytes[i * row_bytes + 3], &from[i * columns], 4 * columns);
          for (int64_t j = 0; j < columns; ++j) expected[j * (rows + 1) + i] = from[i * columns + j];
        }
        transpose_words(&bytes[3], row_bytes, rows, columns, actual.data(), rows + 1);
        ASSERT_EQ(actual, expected) << rows << " x " << columns;
      }
    }
  });
}

constexpr int64_t kHead = 11;
constexpr int64_t kValue = 15;
constexpr int64_t kGrid = 7;

/// One head with a mask, a factored bias, holes and a range of keys; or with none of them.
struct Case {
  Case(int64_t queries, int64_t keys, bool is_plain)
      : queries(queries), keys(keys), is_plain(is_plain), keep(queries * keys), ends(queries) {
    for (int64_t i = 0; i < queries * keys; ++i) keep[i] = i % keys == 0 || mask[i] < 0.5F ? 1 : 0;
    for (int64_t i = 0; i < queries; ++i) ends[i] = 1 + i * 37 % keys;
  }

  std::vector<float> run(bool allows_bfloat16 = false) const {
    const int64_t count = piece_length > 0 ? divide_up(keys, piece_length) : 0;
    std::vector<int64_t> pieces(count);
    for (int64_t i = 0; i < count; ++i) pieces[i] = count - 1 - i;
    const auto pooled = [&](const std::vector<float>& rows, int64_t stride) {
      const int64_t size = piece_length * stride;
      std::vector<float> pool(count * size, NAN);
      for (int64_t i = 0; count > 0 && i < std::ssize(rows); ++i)
        pool[pieces[i / size] * size + i % size] = rows[i];
      return count > 0 ? pool : rows;
    };
    const std::vector<float> k_pool = pooled(k, kHead + 2);
    const std::vector<float> v_pool = pooled(v, kValue + 1);
    std::vector<float> out(queries * kValue);
    const Attention attention = {
        .heads = 1,
        .queries = queries,
        .keys = keys,
        .head_size = kHead,
        .value_size = kValue,
        .grid_width = kGrid,
        .out = {kValue},
        .q = {kHead},
        .k = {kHead + 2},
        .v = {kValue + 1},
        .mask = {keys},
        .coarse = {keys / kGrid},
        .fine = {kGrid},
        .keep = {keys},
        .ends = {1},
        .scale = 2,
        .allows_bfloat16 = allows_bfloat16,
        .pieces = {piece_length, piece_length * (kHead + 2), piece_length * (kValue + 1)}};
    Attention::Head head = {out.data(), q.data(), k_pool.data(), v_pool.data()};
    if (!is_plain)
      head = {head.out,      head.q,      head.k,      head.v,  mask.data(),
              coarse.data(), fine.data(), keep.data(), nullptr, ends.data()};
    if (count > 0) head.k_pieces = head.v_pieces = pieces.data();
    attention.run([&](int64_t) { return head; }, Threads(3));
    return out;
  }

  double weight(int64_t i, int64_t j) const {
    double score = 0;
    for (int64_t d = 0; d < kHead; ++d) score += 2.0 * q[i * kHead + d] * k[j * (kHead + 2) + d];
    if (is_plain) return std::exp(score);
    if (keep[i * keys + j] == 0 || j >= ends[i]) return 0;
    return std::exp(score + mask[i * keys + j] + coarse[(i * keys + j) / kGrid] +
                    fine[i * kGrid + j % kGrid]);
  }

  std::vector<double> expected() const {
    std::vector<double> out(queries * kValue);
    for (int64_t i = 0; i < queries; ++i) {
      double total = 0;
      for (int64_t j = 0; j < keys; ++j) {
        const double w = weight(i, j);
        total += w;
        for (int64_t e = 0; e < kValue; ++e) out[i * kValue + e] += w * v[j * (kValue + 1) + e];
      }
      for (int64_t e = 0; e < kValue; ++e) out[i * kValue + e] /= total;
    }
    return out;
  }

  int64_t queries;
  int64_t keys;
  bool is_plain;
  int64_t piece_length = 0;  ///< If not 0, the keys and values lie in pieces, the last first.
  std::vector<float> q = random_floats(queries * kHead, 1);
  std::vector<float> k = random_floats(keys * (kHead + 2) - 2, 2);
  std::vector<float> v = random_floats(keys * (kValue + 1) - 1, 3);
  std::vector<float> mask = random_floats(queries * keys, 4);
  std::vector<float> coarse = random_floats(queries * keys / kGrid, 5);
  std::vector<float> fine = random_floats(queries * kGrid, 6);
  std::vector<uint8_t> keep;
  std::vector<int64_t> ends;
};

TEST(Attention, AgreesWithTheFormulaAroundEachEdge) {
  for (const int64_t queries : {1, 3, 4, 8, 9, 17, 33, 49, 64, 65, 600}) {
    for (const int64_t keys : {7, 28, 91, 98, 203}) {
      for (const bool is_plain : {true, false}) {
        const Case head(queries, keys, is_plain);
        const std::vector<double> expected = head.expected();
        for_each_target([&] {
          const std::vector<float> actual = head.run();
          for (size_t i = 0; i < actual.size(); ++i)
            ASSERT_NEAR(actual[i], expected[i], 1e-5) << queries << " x " << keys << " at " << i;
        });
      }
    }
  }
}

TEST(Attention, ReadsKeysAndValuesInPieces) {
  for (const int64_t queries : {1, 3, 17, 65}) {
    for (const int64_t piece_length : {5, 96, 300}) {
      // A huge value sends the rows the plain way.
      for (const float largest : {1.0F, 1e10F}) {
        for (const bool is_plain : {true, false}) {
          Case head(queries, 203, is_plain);
          head.piece_length = piece_length;
          head.v[100 * (kValue + 1)] = largest;
          const std::vector<double> expected = head.expected();
          for_each_target([&] {
            const std::vector<float> actual = head.run();
            for (size_t i = 0; i < actual.size(); ++i) {
              ASSERT_NEAR(actual[i], expected[i], 1e-5 * std::max(1.0, std::abs(expected[i])))
                  << queries << " in pieces of " << piece_length << " at " << i;
            }
          });
        }
      }
    }
  }
}

TEST(Attention, InBFloat16OnlyTheWeightsAreRoundedAgain) {
  for (const int64_t queries : {8, 17, 33, 65, 600}) {
    for (const int64_t keys : {7, 91, 98, 203}) {
      for (const bool is_plain : {true, false}) {
        Case head(queries, keys, is_plain);
        head.piece_length = keys == 203 ? 96 : 0;
        for (std::vector<float>* operand : {&head.q, &head.k, &head.v}) {
          for (float& x : *operand) x = static_cast<float>(rounded_to_bfloat16(x));
        }
        const std::vector<double> expected = head.expected();
        // Rounding moves each weight by at most one part in 256.
        Case magnitudes = head;
        for (float& x : magnitudes.v) x = std::abs(x);
        const std::vector<double> bounds = magnitudes.expected();
        for_each_bfloat16_kernel([&] {
          const std::vector<float> actual = head.run(true);
          ASSERT_NE(actual, head.run());
          for (size_t i = 0; i < actual.size(); ++i)
            ASSERT_NEAR(actual[i], expected[i], bounds[i] / 256 + 1e-5)
                << queries << " x " << keys << " at " << i;
        });
      }
    }
  }
}

}  // namespace
}  // namespace tensorgraft
