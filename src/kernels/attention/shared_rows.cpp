#include "kernels/attention/shared_rows.h"

#include <algorithm>

#include "kernels/simd/simd.h"

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/attention/shared_rows.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
#include "kernels/simd/sum_four-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace tensorgraft::HWY_NAMESPACE {
namespace {

/// With four sums for each, they take 12 of 16 registers, or 16 of 32.
constexpr int kMostQueries = HWY_TARGET == HWY_AVX2 ? 3 : 4;
constexpr int kSums = 4;
constexpr int64_t kLineFloats = 16;

#define TENSORGRAFT_EACH_QUERY _Pragma("GCC unroll 4") for (int i = 0; i < kQueries; ++i)

/// Asks for the rows' lines in order, a few at each call, so that the memory works while the arithmetic does.
class Fetcher {
 public:
  /// For `calls` calls of `fetch`.
  Fetcher(const FloatRows& rows, int64_t calls) : next_(rows.data), size_(rows.size), stride_(rows.stride) {
    if (rows.count == 0 || calls == 0) return;
    end_ = rows.data + rows.count * stride_;
    rows_per_call_ = (rows.count + calls - 1) / calls;
  }

  HWY_INLINE void fetch() {
    for (int64_t row = 0; row < rows_per_call_ && next_ != end_; ++row, next_ += stride_) {
      for (int64_t k = 0; k < size_; k += kLineFloats) __builtin_prefetch(next_ + k, 0, 3);
    }
  }

 private:
  const float* next_;
  const float* end_ = nullptr;
  int64_t size_;
  int64_t stride_;
  int64_t rows_per_call_ = 0;
};

template <int kQueries>
void score_rows(const FloatRows keys, const float* const* queries, float scale, float* scores, int64_t stride,
                Fetcher& fetcher) {
  Fetcher own = fetcher;
  const float* q[kQueries];
  TENSORGRAFT_EACH_QUERY q[i] = queries[i];
  for (int64_t first = 0; first < keys.count; first += kSums) {
    own.fetch();
    const float* rows[kSums];
    Vector sums[kQueries][kSums];
#pragma GCC unroll 4
    for (int j = 0; j < kSums; ++j) {
      rows[j] = keys.data + std::min(first + j, keys.count - 1) * keys.stride;
      TENSORGRAFT_EACH_QUERY sums[i][j] = splat(0);
    }
    const auto add = [&](auto read) HWY_ATTR {
      Vector x[kQueries];
      TENSORGRAFT_EACH_QUERY x[i] = read(q[i]);
#pragma GCC unroll 4
      for (int j = 0; j < kSums; ++j) {
        const Vector key = read(rows[j]);
        TENSORGRAFT_EACH_QUERY sums[i][j] = hn::MulAdd(x[i], key, sums[i][j]);
      }
    };
    int64_t k = 0;
    for (; k + kLanes <= keys.size; k += kLanes)
      add([&](const float* row) HWY_ATTR { return load(row + k); });
    if (k < keys.size) add([&](const float* row) HWY_ATTR { return load_first(row + k, keys.size - k); });
    TENSORGRAFT_EACH_QUERY sum_four(sums[i], scale, scores + i * stride + first);
  }
  fetcher = own;
}

/// `kUsed` vectors of columns, or if that is 0 the `values.size` columns that do not fill one.
template <int kQueries, int kUsed>
void weigh_columns(const FloatRows values, const float* weights, int64_t stride, float* out,
                   int64_t out_stride, bool goes_on, Fetcher& fetcher) {
  constexpr int kVectors = std::max(kUsed, 1);
  Fetcher own = fetcher;
  const auto read = [&](const float* row, int j) HWY_ATTR {
    return kUsed == 0 ? load_first(row, values.size) : load(row + j * kLanes);
  };
  Vector sums[kQueries][kVectors];
#define TENSORGRAFT_EACH_VECTOR _Pragma("GCC unroll 4") for (int j = 0; j < kVectors; ++j)
  TENSORGRAFT_EACH_QUERY TENSORGRAFT_EACH_VECTOR sums[i][j] =
      goes_on ? read(out + i * out_stride, j) : splat(0);
  const float* row = values.data;
  for (int64_t n = 0; n < values.count; ++n, row += values.stride) {
    if (n % kSums == 0) own.fetch();
    Vector weight[kQueries];
    TENSORGRAFT_EACH_QUERY weight[i] = splat(weights[i * stride + n]);
    TENSORGRAFT_EACH_VECTOR {
      const Vector value = read(row, j);
      TENSORGRAFT_EACH_QUERY sums[i][j] = hn::MulAdd(weight[i], value, sums[i][j]);
    }
  }
  TENSORGRAFT_EACH_QUERY TENSORGRAFT_EACH_VECTOR {
    float* to = out + i * out_stride + j * kLanes;
    kUsed == 0 ? store_first(sums[i][j], to, values.size) : store(sums[i][j], to);
  }
#undef TENSORGRAFT_EACH_VECTOR
  fetcher = own;
}

template <int kQueries>
void weigh_rows(FloatRows values, const float* weights, int64_t stride, float* out, int64_t out_stride,
                bool goes_on, Fetcher& fetcher) {
  static constexpr decltype(&weigh_columns<1, 0>) kByVectors[] = {
      weigh_columns<kQueries, 0>, weigh_columns<kQueries, 1>, weigh_columns<kQueries, 2>,
      weigh_columns<kQueries, 3>, weigh_columns<kQueries, 4>};
  while (values.size > 0) {
    const int64_t vectors = std::min<int64_t>(values.size / kLanes, kSums);
    kByVectors[vectors](values, weights, stride, out, out_stride, goes_on, fetcher);
    const int64_t done = vectors > 0 ? vectors * kLanes : values.size;
    values.data += done;
    values.size -= done;
    out += done;
  }
}

#undef TENSORGRAFT_EACH_QUERY

constexpr int64_t passes_for(int64_t count, int64_t most) { return (count + most - 1) / most; }

}  // namespace

void score_shared_rows_leaf(const SharedRows& s, const float* const* q, float scale) {
  static constexpr decltype(&score_rows<1>) kByQueries[] = {score_rows<1>, score_rows<2>, score_rows<3>,
                                                            score_rows<kMostQueries>};
  Fetcher fetcher(s.upcoming, passes_for(s.queries, kMostQueries) * passes_for(s.rows.count, kSums));
  for (int64_t i = 0; i < s.queries; i += kMostQueries) {
    kByQueries[std::min<int64_t>(s.queries - i, kMostQueries) - 1](
        s.rows, q + i, scale, s.scores + i * s.score_stride, s.score_stride, fetcher);
  }
}

void weigh_shared_rows_leaf(const SharedRows& s, float* out, int64_t out_stride, bool goes_on) {
  static constexpr decltype(&weigh_rows<1>) kByQueries[] = {weigh_rows<1>, weigh_rows<2>, weigh_rows<3>,
                                                            weigh_rows<kMostQueries>};
  Fetcher fetcher(s.upcoming, passes_for(s.queries, kMostQueries) * passes_for(s.rows.size, kSums * kLanes) *
                                  passes_for(s.rows.count, kSums));
  for (int64_t i = 0; i < s.queries; i += kMostQueries) {
    kByQueries[std::min<int64_t>(s.queries - i, kMostQueries) - 1](s.rows, s.scores + i * s.score_stride,
                                                                   s.score_stride, out + i * out_stride,
                                                                   out_stride, goes_on, fetcher);
  }
}

}  // namespace tensorgraft::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensorgraft {

void score_shared_rows(const SharedRows& keys, const float* const* q, float scale) {
  TENSORGRAFT_DISPATCH(score_shared_rows_leaf)(keys, q, scale);
}

void weigh_shared_rows(const SharedRows& values, float* out, int64_t out_stride, bool goes_on) {
  TENSORGRAFT_DISPATCH(weigh_shared_rows_leaf)(values, out, out_stride, goes_on);
}

}  // namespace tensorgraft
#endif
