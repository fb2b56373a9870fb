#include "kernels/vector/mask_math.h"

#include <algorithm>
#include <cstring>

#include "kernels/simd/simd.h"

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/vector/mask_math.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
#include "kernels/simd/vector-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace tensorgraft::HWY_NAMESPACE {
namespace {

using Integers = hn::RebindToSigned<Floats>;

/// Integers that sort as the floats do, with both zeros equal and NaN above all. None is INT32_MIN.
HWY_INLINE hn::Vec<Integers> sort_keys(Vector x) {
  const auto bits = hn::BitCast(Integers(), hn::Add(x, splat(0)));
  const auto most = hn::Set(Integers(), INT32_MAX);
  return hn::IfThenElse(hn::RebindMask(Integers(), hn::Eq(x, x)),
                        hn::Xor(bits, hn::And(hn::BroadcastSignBit(bits), most)), most);
}

}  // namespace

void apply_keep_leaf(KeepMode mode, const uint8_t* keep, float* scores, int64_t count) {
  const float fill = mode == KeepMode::kZeroesProduct ? 0 : -INFINITY;
  const bool adds = mode == KeepMode::kAddsMinusInfinity;
  int64_t i = 0;
  for (; i + kLanes <= count; i += kLanes) {
    const auto flags = hn::PromoteTo(Integers(), hn::LoadU(hn::Rebind<uint8_t, Floats>(), keep + i));
    const auto hidden = hn::RebindMask(Floats(), hn::Eq(flags, hn::Zero(Integers())));
    const Vector x = load(scores + i);
    store(hn::IfThenElse(hidden, adds ? hn::Add(x, splat(fill)) : splat(fill), x), scores + i);
  }
  for (; i < count; ++i) {
    if (keep[i] == 0) scores[i] = adds ? scores[i] + fill : fill;
  }
}

Interval trim_low_leaf(const float* row, Interval part, float limit) {
  const auto all_low = [&](int64_t i)
                           HWY_ATTR { return hn::AllTrue(Floats(), hn::Le(load(row + i), splat(limit))); };
  while (part.size() >= kLanes && all_low(part.start)) part.start += kLanes;
  while (part.size() > 0 && row[part.start] <= limit) ++part.start;
  while (part.size() >= kLanes && all_low(part.end - kLanes)) part.end -= kLanes;
  while (part.size() > 0 && row[part.end - 1] <= limit) --part.end;
  return part;
}

void find_largest_leaf(const float* row, int64_t size, int64_t count, int32_t* room, int64_t* positions) {
  const Integers d;
  const auto taken = hn::Set(d, INT32_MIN);
  auto best = taken;
  for (int64_t i = 0; i < size; i += kLanes) {
    const auto keys = i + kLanes <= size ? sort_keys(load(row + i))
                                         : hn::IfThenElse(hn::FirstN(d, size - i),
                                                          sort_keys(load_first(row + i, size - i)), taken);
    hn::StoreU(keys, d, room + i);
    best = hn::Max(best, keys);
  }
  // Nothing branches on the data, as each branch would be a guess.
  const auto nowhere = hn::Set(d, INT32_MAX);
  const auto step = hn::Set(d, kLanes);
  const auto lanes = hn::Iota(d, 0);
  for (int64_t rank = 0; rank < count; ++rank) {
    best = hn::MaxOfLanes(d, best);
    auto found = nowhere;
    auto position = lanes;
    for (int64_t i = 0; i < size; i += kLanes, position = hn::Add(position, step)) {
      found = hn::Min(found, hn::IfThenElse(hn::Eq(hn::LoadU(d, room + i), best), position, nowhere));
    }
    found = hn::MinOfLanes(d, found);
    positions[rank] = hn::GetLane(found);
    best = taken;
    position = lanes;
    for (int64_t i = 0; i < size && rank + 1 < count; i += kLanes, position = hn::Add(position, step)) {
      const auto keys = hn::IfThenElse(hn::Eq(position, found), taken, hn::LoadU(d, room + i));
      hn::StoreU(keys, d, room + i);
      best = hn::Max(best, keys);
    }
  }
}

}  // namespace tensorgraft::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensorgraft {

void apply_keep(KeepMode mode, const uint8_t* keep, float* scores, int64_t count) {
  TENSORGRAFT_DISPATCH(apply_keep_leaf)(mode, keep, scores, count);
}

Interval trim_zeros(const uint8_t* row, Interval part) {
  constexpr int64_t kWord = sizeof(uint64_t);
  const auto all_zero = [&](int64_t i) {
    uint64_t word = 0;
    std::memcpy(&word, row + i, kWord);
    return word == 0;
  };
  while (part.size() >= kWord && all_zero(part.start)) part.start += kWord;
  while (part.size() > 0 && row[part.start] == 0) ++part.start;
  while (part.size() >= kWord && all_zero(part.end - kWord)) part.end -= kWord;
  while (part.size() > 0 && row[part.end - 1] == 0) --part.end;
  return part;
}

Interval trim_low(const float* row, Interval part, float limit) {
  return TENSORGRAFT_DISPATCH(trim_low_leaf)(row, part, limit);
}

void find_largest(const float* row, int64_t size, int64_t count, int32_t* room, int64_t* positions) {
  TENSORGRAFT_DISPATCH(find_largest_leaf)(row, size, count, room, positions);
}

}  // namespace tensorgraft
#endif
